package kustomization

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/tree"
)

// Fields are those of a Kustomization's spec whose whole effect shows in the objects that this package returns.
var Fields = []string{
	"path", "targetNamespace", "namePrefix", "nameSuffix", "patches", "patchesStrategicMerge", "patchesJson6902", "images",
	"components", "ignoreMissingComponents", "postBuild", "commonMetadata",
}

// ChangesObjects reports whether a Kustomization does more than apply its path.
func ChangesObjects(k *inventory.Object) bool {
	return slices.ContainsFunc(Fields, func(key string) bool {
		return key != "path" && !manifest.IsNull(manifest.Get(k.Read(), "spec", key))
	})
}

// inputs are what a Kustomization's path holds, as paths of the tree.
type inputs struct {
	// own is the path's kustomization.yaml. Without one, the controller lists the files and the overlays below it.
	own             *overlay.Kustomization
	files, overlays []string
}

// scan reads a Kustomization's path as the controller's generator does.
func (j *job) scan(artifact *packing.Artifact) (in inputs) {
	kustomizationAt := func(dir string) *overlay.Kustomization {
		if k := j.repo.Graph.At(dir); k != nil && artifact.Omits(k.File.Path) == nil {
			return k
		}
		return nil
	}
	in.own = kustomizationAt(j.dir)
	if in.own != nil {
		return in
	}
	for _, name := range j.files {
		if !tree.Within(name, j.dir) {
			continue
		}
		outermost := ""
		for dir := path.Dir(name); dir != j.dir; dir = path.Dir(dir) {
			if kustomizationAt(dir) != nil {
				outermost = dir
			}
		}
		switch ending := path.Ext(name); {
		case outermost != "" && !slices.Contains(in.overlays, outermost):
			in.overlays = append(in.overlays, outermost)
		case outermost != "" || (ending != ".yaml" && ending != ".yml"):
		case artifact.Omits(name) == nil && !j.repo.Excludes(name) && j.holdsManifests(name):
			in.files = append(in.files, name)
		}
	}
	return in
}

// holdsManifests records a failure for a file that the generator cannot decode. fluxd passed over many of those.
func (j *job) holdsManifests(name string) bool {
	f := j.repo.Tree.Parse(name)
	if f.Err != nil {
		j.failAt(name, f.Err.Line, "its path holds this file, which is no valid YAML")
		return false
	}
	for _, doc := range f.Docs {
		id := manifest.IDOf(doc)
		empty := manifest.IsNull(doc) || (manifest.IsMap(doc) && len(doc.Content) == 0)
		if !empty && (id.Kind == "" || (id.Name == "" && !strings.HasSuffix(id.Kind, "List"))) {
			j.failAt(name, doc.Line, "its path holds this file, which is no Kubernetes manifest")
			return false
		}
	}
	return true
}

// generate returns the kustomization.yaml that the controller writes into the path. The Kustomization's fields join
// those of the path's own file, so its patches run before that file's namespace and affixes take effect.
func (j *job) generate(in inputs) *manifest.File {
	name, root := path.Join(j.dir, "kustomization.yaml"), manifest.Map()
	key := func(name string) string { return name }
	if in.own != nil {
		name, root, key = in.own.File.Path, manifest.Expand(in.own.Node), in.own.Key
	}
	add := func(field string, item *manifest.Node) {
		manifest.Set(root, key(field), manifest.Seq(append(manifest.Items(root, key(field)), item)...))
	}
	for _, input := range slices.Sorted(slices.Values(slices.Concat(in.files, in.overlays))) {
		add("resources", manifest.String("./"+tree.Rel(j.dir, input)))
	}
	for _, names := range [][2]string{{"targetNamespace", "namespace"}, {"namePrefix", "namePrefix"}, {"nameSuffix", "nameSuffix"}} {
		if value := manifest.Str(j.spec, names[0]); value != "" {
			manifest.Set(root, key(names[1]), manifest.String(value))
		}
	}
	for _, patch := range manifest.Items(j.spec, "patches") {
		text := strings.TrimSpace(manifest.Str(patch, "patch"))
		if strings.HasPrefix(text, "[") && !json.Valid([]byte(text)) { // The build here reads it as YAML, and would accept it.
			j.fail("a patch that starts with [ must be JSON, with its keys in double quotes")
		}
		add("patches", patchEntry(manifest.Str(patch, "patch"), patch))
	}
	for _, component := range j.components() {
		add("components", manifest.String(component))
	}
	for _, patch := range manifest.Items(j.spec, "patchesStrategicMerge") {
		add("patchesStrategicMerge", manifest.String(asJSON(patch)))
	}
	for _, patch := range manifest.Items(j.spec, "patchesJson6902") {
		add("patchesJson6902", patchEntry(asJSON(manifest.Get(patch, "patch")), patch))
	}
	for _, image := range manifest.Items(j.spec, "images") {
		entries := manifest.Items(root, key("images"))
		i := slices.IndexFunc(entries, func(e *manifest.Node) bool { return manifest.Str(e, "name") == manifest.Str(image, "name") })
		if i < 0 {
			add("images", manifest.Expand(image))
		} else {
			*entries[i] = *j.overrideImage(entries[i], manifest.Expand(image))
		}
	}
	return manifest.Parse(name, []byte(manifest.Encode(root)))
}

// components returns those of the spec that count, as it spells them.
func (j *job) components() (names []string) {
	for _, item := range manifest.Items(j.spec, "components") {
		if name := manifest.Str(item); j.repo.Tree.Exists(path.Join(j.dir, name)) || !fluxmodel.IsTrue(j.spec, "ignoreMissingComponents") {
			names = append(names, name)
		}
	}
	return names
}

func patchEntry(text string, from *manifest.Node) *manifest.Node {
	entry := manifest.Map(manifest.StringPair("patch", text))
	if target := manifest.Get(from, "target"); manifest.IsMap(target) {
		manifest.Set(entry, "target", manifest.Expand(target))
	}
	return entry
}

func asJSON(n *manifest.Node) string {
	raw, _ := json.Marshal(manifest.Data(n)) // What cannot be encoded is empty, and fails the build.
	return string(raw)
}

// overrideImage returns the entry for an image that both the kustomization.yaml and the Kustomization name.
func (j *job) overrideImage(own, override *manifest.Node) *manifest.Node {
	if !j.target.Has(fluxapi.MergesImageEntries) {
		return override
	}
	if manifest.Str(override, "newTag")+manifest.Str(override, "digest") != "" {
		manifest.Take(own, "newTag")
		manifest.Take(own, "digest")
	}
	return manifest.MergePatch(own, override)
}

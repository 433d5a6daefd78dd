package imageauto

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/tree"
)

// tagField is a value in a file that holds a tag.
type tagField struct {
	overlay.Place
	shape images.Shape
	// reaches holds each field that gets the value, and users those of them that a policy could update.
	reaches []imageKey
	users   []*automatedImage
	// strangers holds, for a policy and an image, the first field reached that does not follow them, or nil.
	strangers map[followed]*imageKey
}

// followed is the tags that an image follows.
type followed struct {
	policy images.Policy
	image  string
}

// stranger returns the first field that gets the value and does not follow the same tags as an image, or nil.
func (s *tagField) stranger(a *automatedImage) *imageKey {
	tags := followed{a.Policy, a.Name}
	if key, known := s.strangers[tags]; known {
		return key
	}
	follows := map[imageKey]bool{}
	for _, other := range s.users {
		if (followed{other.Policy, other.Name}) == tags {
			follows[other.key()] = true
		}
	}
	s.strangers[tags] = nil
	if i := slices.IndexFunc(s.reaches, func(key imageKey) bool { return !follows[key] }); i >= 0 {
		s.strangers[tags] = &s.reaches[i]
	}
	return s.strangers[tags]
}

// tagPlaces returns the values that could be where an image's tag comes from. It leaves out inline patches and lists
// of JSON operations, in which Flux reads no marker.
func tagPlaces(a *automatedImage) (found []overlay.Place) {
	search := func(f *manifest.File, root *manifest.Node, key string) {
		images.Walk(root, nil, func(n *manifest.Node, at images.Path) bool {
			holdsTag := manifest.IsScalar(n) && (n.Value == a.Tag || strings.HasSuffix(n.Value, ":"+a.Tag))
			if holdsTag && len(at) > 0 && at[len(at)-1] == key {
				found = append(found, overlay.Place{File: f, Node: n})
			}
			return true
		})
	}
	o, key := a.object, a.Field[len(a.Field)-1]
	search(o.Origin.File, o.Origin.Node, key)
	for _, entry := range o.FluxPatch {
		search(entry.File, entry.Node, key)
	}
	if o.Built == nil {
		return found
	}
	for _, step := range o.Built.Steps {
		if step.Patch != nil && step.Patch.Body.Host.Node == nil && !step.Patch.Body.IsJSON() {
			search(step.Patch.Body.File, step.Patch.Body.Node, key)
		}
	}
	if o.Overlay == nil { // Only a Flux Kustomization builds it.
		return found
	}
	for _, l := range o.Overlay.Layers {
		if len(l.Spec.Images) > 0 {
			search(l.File, manifest.Get(l.Node, l.Key("images")), "newTag")
		}
		for _, t := range l.Transformers {
			search(t.File, t.Node, "newTag")
		}
	}
	return found
}

var probeTag = regexp.MustCompile(`migrateprobe(\d+)x`)

// findTagFields finds the value that gives each image its tag, and all else that the value reaches. It gives each likely
// value a tag of its own and builds the tree, so that Kustomize itself says which one wins.
func findTagFields(state *inventory.Repository, found []*automatedImage) map[*automatedImage]*tagField {
	fields, probed := probe(state.Tree, found)
	byKey := map[imageKey]*automatedImage{}
	for _, a := range found {
		byKey[a.key()] = a
	}
	fieldOf := map[*automatedImage]*tagField{}
	for _, o := range state.Later(probed).Objects {
		images.Walk(applied(o), nil, func(n *manifest.Node, at images.Path) bool {
			if !strings.Contains(n.Value, "migrateprobe") {
				return true
			}
			for _, m := range probeTag.FindAllStringSubmatch(n.Value, -1) {
				if i, err := strconv.Atoi(m[1]); err == nil && i < len(fields) {
					key := imageKey{keyOf(o), at.String()}
					fields[i].reaches = append(fields[i].reaches, key)
					if a := byKey[key]; a != nil {
						fields[i].users, fieldOf[a] = append(fields[i].users, a), fields[i]
					}
				}
			}
			return true
		})
	}
	return fieldOf
}

// probe returns the likely fields, and a tree in which each holds a probeTag with its index.
func probe(t *tree.Tree, found []*automatedImage) (fields []*tagField, probed *tree.Tree) {
	editor, seen := edit.New(t), map[*manifest.Node]bool{}
	for _, a := range found {
		for _, at := range tagPlaces(a) {
			n := editor.Draft(at.File).Node(at.Node)
			if n == nil || seen[at.Node] {
				continue
			}
			seen[at.Node] = true
			field := &tagField{Place: at, strangers: map[followed]*imageKey{}}
			if at.Node.Value == a.Tag {
				field.shape = images.TagOnly
			}
			n.Value = fmt.Sprintf("%smigrateprobe%dx", strings.TrimSuffix(n.Value, a.Tag), len(fields))
			manifest.Quote(n)
			fields = append(fields, field)
		}
	}
	changes, _ := editor.Print() // A field that cannot be edited is then no image's.
	return fields, t.With(changes)
}

// obstacle says why a marker on the field would not update an image, or would update more. It is "" if all is well.
func (s *tagField) obstacle(repo *inventory.Repository, a *automatedImage) string {
	if s == nil {
		return "its tag is set by an inline patch, a JSON patch or a replacement, where Flux reads no marker"
	}
	name := s.File.Path
	switch ending := path.Ext(name); {
	case s.File.IsJSON() || (ending != ".yaml" && ending != ".yml" && name != inventory.StreamName):
		return "Flux reads markers only in YAML files that end in .yaml or .yml, and the tag is in " + name
	case !s.File.StoresAsIs(s.Node.Value):
		return name + " is not UTF-8, or the tag has escapes"
	case edit.IsEncrypted(s.File):
		return name + " is encrypted with SOPS"
	case repo.Excludes(name):
		return name + " is excluded"
	case repo.Tree.IsNested(name):
		return name + " is in a submodule"
	case s.shape == images.Whole && s.Node.Value != a.Name+":"+a.Tag:
		return "Kustomize renames the image in " + name
	}
	if key := s.stranger(a); key != nil {
		return fmt.Sprintf("the tag in %s also sets %s of %s, which does not follow the same tags", name, key.field, key.describe())
	}
	return ""
}

func (k objectKey) describe() string {
	if k.overlay == "" {
		return k.name
	}
	return k.name + " in " + k.overlay
}

// isLoneList reports whether a file is one List. Flux would write each of its items to a new file.
func isLoneList(f *manifest.File) bool {
	isContent := func(doc *manifest.Node) bool { return !manifest.IsNull(doc) }
	first := slices.IndexFunc(f.Docs, isContent)
	return first >= 0 && !slices.ContainsFunc(f.Docs[first+1:], isContent) &&
		slices.Contains([]string{"List", "ResourceList"}, manifest.Str(f.Docs[first], "kind"))
}

// splitList makes a document of each item of such a file.
func splitList(editor *edit.Editor, f *manifest.File) {
	d, at := editor.Draft(f), slices.IndexFunc(f.Docs, manifest.IsMap)
	for _, item := range manifest.Items(f.Docs[at], "items") {
		d.AddBefore(at, d.Node(item))
	}
	d.Remove(manifest.Object{File: f, Node: f.Docs[at], Doc: at})
}

// pinTags gives images a patch in their own overlay that repeats their tag, so that a marker there reaches no other.
func pinTags(editor *edit.Editor, all []*automatedImage) {
	patches := map[*inventory.Object]*manifest.Node{}
	for _, image := range all {
		o := image.object
		if patches[o] == nil {
			id := manifest.IDOf(o.Origin.Node)
			for _, step := range o.Built.Steps {
				if step.Patch == nil && step.Order < o.Overlay.Layers[0].Patched {
					id = step.Apply(id)
				}
			}
			metadata := manifest.Map(manifest.StringPair("name", id.Name), manifest.StringPair("namespace", id.Namespace))
			patches[o] = manifest.Map(manifest.StringPair("apiVersion", id.APIVersion), manifest.StringPair("kind", id.Kind),
				manifest.Pair("metadata", metadata))
			root := o.Overlay.Root
			f := editor.Create(path.Join(root.Dir, edit.Name(edit.Words(id.Name), edit.MaxName)+"-image.yaml"), root.File)
			editor.Draft(f, o).Append(patches[o])
			editor.List(root, overlay.FieldPatches, manifest.Map(manifest.StringPair("path", path.Base(f.Path))), o)
		}
		images.Pin(patches[o], image.node, image.Field)
	}
}

// canPin reports whether pinTags can serve an image.
func canPin(repo *inventory.Repository, a *automatedImage) bool {
	return a.object.Built != nil && !edit.IsEncrypted(a.object.Origin.File) && !repo.IsReadOnly(a.object.Overlay.Root.File.Path) &&
		images.Pin(manifest.Map(), a.node, a.Field)
}

// reparsed readies changed files for more edits. As they come, they share nodes, and so lines, with their originals.
func reparsed(changes []tree.Change) []tree.Change {
	return parallel.Map(changes, func(c tree.Change) tree.Change {
		if c.After != nil {
			c.After = manifest.Parse(c.Path, c.After.Bytes())
		}
		return c
	})
}

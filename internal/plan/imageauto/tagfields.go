package imageauto

import (
	"bytes"
	"fmt"
	"maps"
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

// tagSite is a value in a file that holds a tag.
type tagSite struct {
	overlay.Place
	shape images.Shape
	// reaches holds each field that gets the value, and users those of them that a policy could update.
	reaches []imageKey
	users   []*automated
}

// tagPlaces returns the values that could be where an image's tag comes from. It leaves out inline patches and lists
// of JSON operations, in which Flux reads no marker.
func tagPlaces(a *automated) (found []overlay.Place) {
	search := func(f *manifest.File, root *manifest.Node, key string) {
		images.Walk(root, nil, func(n *manifest.Node, at images.Path) bool {
			if len(at) > 0 && at[len(at)-1] == key && manifest.IsScalar(n) && (n.Value == a.Tag || strings.HasSuffix(n.Value, ":"+a.Tag)) {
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
	for _, l := range o.Overlay.Layers {
		search(l.File, manifest.Get(l.Node, l.Key("images")), "newTag")
		for _, t := range l.Transformers {
			search(t.File, t.Node, "newTag")
		}
	}
	return found
}

var probeTag = regexp.MustCompile(`migrateprobe(\d+)x`)

// traceTags finds the value that gives each image its tag, and all else that the value reaches. It gives each likely
// value a tag of its own and builds the tree, so that Kustomize itself says which one wins.
func traceTags(state *inventory.Repository, found []*automated) map[*automated]*tagSite {
	var sites []*tagSite
	drafts, seen := map[*manifest.File]*manifest.Draft{}, map[*manifest.Node]bool{}
	byKey := map[imageKey]*automated{}
	for _, a := range found {
		byKey[a.key()] = a
		for _, at := range tagPlaces(a) {
			if seen[at.Node] {
				continue
			}
			if seen[at.Node] = true; drafts[at.File] == nil {
				drafts[at.File] = at.File.Edit()
			}
			site := &tagSite{Place: at}
			if at.Node.Value == a.Tag {
				site.shape = images.TagOnly
			}
			if n := drafts[at.File].Node(at.Node); n != nil {
				n.Value = fmt.Sprintf("%smigrateprobe%dx", strings.TrimSuffix(n.Value, a.Tag), len(sites))
				manifest.Quote(n)
				sites = append(sites, site)
			}
		}
	}
	var changes []tree.Change
	for f, d := range drafts {
		if result, problems := d.Result(); problems == nil {
			changes = append(changes, tree.Change{Path: f.Path, After: result})
		}
	}
	traced := map[*automated]*tagSite{}
	for _, o := range state.Later(state.Tree.With(changes)).Objects {
		images.Walk(applied(o), nil, func(n *manifest.Node, at images.Path) bool {
			if !strings.Contains(n.Value, "migrateprobe") {
				return true
			}
			for _, m := range probeTag.FindAllStringSubmatch(n.Value, -1) {
				if i, err := strconv.Atoi(m[1]); err == nil && i < len(sites) {
					key := imageKey{keyOf(o), at.String()}
					if sites[i].reaches = append(sites[i].reaches, key); byKey[key] != nil {
						sites[i].users, traced[byKey[key]] = append(sites[i].users, byKey[key]), sites[i]
					}
				}
			}
			return true
		})
	}
	return traced
}

// obstacle says why a marker on the site would not update an image, or would update more. It is "" if all is well.
func (s *tagSite) obstacle(t *tree.Tree, a *automated) string {
	if s == nil {
		return "its tag is set by an inline patch, a JSON patch or a replacement, where Flux reads no marker"
	}
	name := s.File.Path
	switch ending := path.Ext(name); {
	case s.File.IsJSON() || (ending != ".yaml" && ending != ".yml" && name != inventory.StreamName):
		return "Flux reads markers only in YAML files that end in .yaml or .yml, and the tag is in " + name
	case !bytes.Contains(s.File.Bytes(), []byte(s.Node.Value)):
		return name + " is not UTF-8, or the tag has escapes"
	case edit.IsEncrypted(s.File):
		return name + " is encrypted with SOPS"
	case t.IsNested(name):
		return name + " is in a submodule"
	case s.shape == images.Whole && s.Node.Value != a.Name+":"+a.Tag:
		return "Kustomize renames the image in " + name
	}
	for _, key := range s.reaches {
		if !slices.ContainsFunc(s.users, func(other *automated) bool {
			return other.key() == key && other.Policy == a.Policy && other.Name == a.Name
		}) {
			return fmt.Sprintf("the tag in %s also sets %s of %s, which does not follow the same tags", name, key.field, key.describe())
		}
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
	docs := slices.DeleteFunc(slices.Clone(f.Docs), manifest.IsNull)
	return len(docs) == 1 && slices.Contains([]string{"List", "ResourceList"}, manifest.Str(docs[0], "kind"))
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
func pinTags(editor *edit.Editor, all []*automated) {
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
			patches[o] = manifest.Map(manifest.StringPair("apiVersion", id.APIVersion), manifest.StringPair("kind", id.Kind),
				manifest.Pair("metadata", manifest.Map(manifest.StringPair("name", id.Name), manifest.StringPair("namespace", id.Namespace))))
			root := o.Overlay.Root
			f := editor.Create(path.Join(root.Dir, edit.Name(edit.Words(id.Name), edit.MaxName)+"-image.yaml"), root.File)
			editor.Draft(f).Append(patches[o])
			editor.List(root, overlay.FieldPatches, manifest.Map(manifest.StringPair("path", path.Base(f.Path))))
		}
		images.Pin(patches[o], image.node, image.Field)
	}
}

// canPin reports whether pinTags can serve an image.
func canPin(t *tree.Tree, a *automated) bool {
	return a.object.Built != nil && !edit.IsEncrypted(a.object.Origin.File) && !t.IsNested(a.object.Overlay.Root.File.Path) &&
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

// overlaid returns the first changes with the second on top.
func overlaid(first, second []tree.Change) []tree.Change {
	byPath := map[string]tree.Change{}
	for _, c := range slices.Concat(first, second) {
		byPath[c.Path] = c
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b tree.Change) int { return strings.Compare(a.Path, b.Path) })
}

package releases

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/place"
)

// writeCopies adds the ConfigMaps of --localize-values. One goes beside its release's definition, and so wherever that
// goes. Where overlays differ in it, or rename it, each overlay gets its own.
func (a *attempt) writeCopies() {
	relatives := map[*manifest.Node][]*release{}
	for _, r := range a.releases {
		relatives[r.Origin.Node] = append(relatives[r.Origin.Node], r)
	}
	files := map[string]*manifest.File{}
	for _, r := range a.releases {
		all := relatives[r.Origin.Node]
		for _, c := range r.copies {
			full := r.Origin.List == nil && r.Origin.File.IsJSON() && !a.repo.Stream // No second object fits in the file.
			switch c.builtName = c.name; {
			case full && r.Built == nil:
				a.editor.Draft(a.copiesFile(r, path.Dir(r.Origin.File.Path), nil, files), r.Object).Append(c.object(r.Namespace()))
			case full || slices.ContainsFunc(all, func(other *release) bool { return !other.takesBeside(c, r) }):
				a.writeInOverlay(r, c, files)
			case r == all[0]:
				a.editor.Draft(r.Origin.File, objectsOf(all)...).AddAfter(r.Origin, c.object(r.copyNamespace()))
			}
		}
	}
}

// copyNamespace is the namespace to write on a copy beside the release. It is empty where a kustomization sets it.
func (r *release) copyNamespace() string {
	if own := manifest.IDOf(r.Origin.Node).Namespace; own != "" || r.ID.Namespace != "" {
		return own
	}
	return r.Namespace()
}

// takesBeside reports whether a copy beside the shared definition would reach r as it needs it.
func (r *release) takesBeside(c *valuesCopy, owner *release) bool {
	if r.Built == nil {
		return true
	}
	own := r.copyFor(c.source)
	return own != nil && own.name == c.name && own.text == c.text &&
		renamed(r.Built.Layer, owner.copyNamespace(), c.name) == manifest.ID{Namespace: r.Namespace(), Name: c.name}
}

func renamed(l *overlay.Layer, namespace, name string) manifest.ID {
	return place.Rename(l.Renames(), manifest.ID{Namespace: namespace, Name: name})
}

func (a *attempt) writeInOverlay(r *release, c *valuesCopy, files map[string]*manifest.File) {
	root := rootOf(r.Built.Layer)
	// The overlay may include the definition twice, under two names.
	own, renames := *c, r.Built.Layer.Renames()
	own.name = place.Rename(renames[:len(renames)-len(root.Renames())], manifest.ID{Name: c.name}).Name
	c.builtName = renamed(root, r.Namespace(), own.name).Name
	a.editor.Draft(a.copiesFile(r, root.Dir, root.Kustomization, files), r.Object).Append(own.object(r.Namespace()))
}

// copiesFile returns a folder's new file of copies, which its kustomization lists unless that is nil.
func (a *attempt) copiesFile(r *release, dir string, k *overlay.Kustomization, files map[string]*manifest.File) *manifest.File {
	if files[dir] == nil {
		files[dir] = a.editor.Create(path.Join(dir, "copied-values.yaml"), r.Origin.File)
		if k != nil {
			a.editor.List(k, "resources", manifest.String(path.Base(files[dir].Path)), r.Object)
		}
	}
	return files[dir]
}

func (c *valuesCopy) object(namespace string) *manifest.Node {
	metadata := manifest.Map(manifest.StringPair("name", c.name))
	if namespace != "" {
		manifest.Set(metadata, "namespace", manifest.String(namespace))
	}
	manifest.Set(metadata, "annotations", manifest.Map(manifest.StringPair("kubernetes.io/description", "A copy of "+c.origin)))
	text := manifest.Literal(strings.ReplaceAll(c.text, "\r\n", "\n"))
	data := manifest.Pair("data", manifest.Map(manifest.Pair(c.key, text)))
	return manifest.Map(manifest.StringPair("apiVersion", "v1"), manifest.StringPair("kind", "ConfigMap"), manifest.Pair("metadata", metadata), data)
}

package convert

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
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
				a.draft(a.copiesFile(r, path.Dir(r.Origin.File.Path), nil, files), r).Append(c.object(r.Namespace()))
			case full || slices.ContainsFunc(all, func(other *release) bool { return !other.takesBeside(c, r) }):
				a.writeInOverlay(r, c, files)
			case r == all[0]:
				a.draft(r.Origin.File, all...).AddAfter(r.Origin, c.object(r.copyNamespace()))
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
	return arrival{renames: l.Renames()}.rename(manifest.ID{Namespace: namespace, Name: name})
}

func (a *attempt) writeInOverlay(r *release, c *valuesCopy, files map[string]*manifest.File) {
	root := rootOf(r.Built.Layer)
	// The overlay may include the definition twice, under two names.
	own, renames := *c, r.Built.Layer.Renames()
	own.name = arrival{renames: renames[:len(renames)-len(root.Renames())]}.rename(manifest.ID{Name: c.name}).Name
	c.builtName = renamed(root, r.Namespace(), own.name).Name
	a.draft(a.copiesFile(r, root.Dir, root.Kustomization, files), r).Append(own.object(r.Namespace()))
}

// copiesFile returns a folder's new file of copies, which its kustomization lists unless that is nil.
func (a *attempt) copiesFile(r *release, dir string, k *overlay.Kustomization, files map[string]*manifest.File) *manifest.File {
	if files[dir] == nil {
		name := path.Join(dir, "copied-values.yaml")
		for n := 2; a.repo.Tree.Exists(name); n++ {
			name = path.Join(dir, fmt.Sprintf("copied-values-%d.yaml", n))
		}
		if k != nil {
			a.list(k, "resources", manifest.String(path.Base(name)), r)
		}
		files[dir] = a.create(name, r.Origin.File)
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

package inventory

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/manifest"
)

// ValuesAt returns what a URL of values serves: as given or downloaded, else as a file of the tree has it.
func (r *Repository) ValuesAt(address string) config.Values {
	known := r.Config.Values[address]
	if known.From != "" {
		return known
	}
	if f := r.FileForURL(address); f != nil {
		return config.Values{Text: f.Text(), From: f.Path}
	}
	return known
}

// ConfigMapFor returns one key of a ConfigMap as each of a release's clusters has it, and one object that holds it.
// It returns no object if a cluster lacks the key, or if they disagree.
func (r *Repository) ConfigMapFor(release *Object, namespace, name, key string) (text string, holder *Object) {
	var named []*Object
	for _, o := range r.Objects {
		if o.ID.Name == name && o.ID.Kind == "ConfigMap" && o.ID.APIVersion == "v1" && o.Namespace() == namespace {
			named = append(named, o)
		}
	}
	for _, c := range release.Clusters {
		applied := slices.DeleteFunc(slices.Clone(named), func(o *Object) bool { return !slices.Contains(o.Clusters, c) })
		if len(applied) == 0 && c.Assumed { // With no known paths, what holds no releases may belong with any.
			applied = slices.DeleteFunc(slices.Clone(named), func(o *Object) bool { return o.Overlay != nil && o.Overlay.HasReleases() })
		}
		if len(applied) == 0 {
			return "", nil
		}
		for _, o := range applied {
			n := o.Read()
			for _, entry := range o.FluxPatch {
				n = manifest.MergePatch(n, entry.Node)
			}
			value := manifest.Get(n, "data", key)
			if !manifest.IsScalar(value) || manifest.Get(n, "sops") != nil || (holder != nil && value.Value != text) {
				return "", nil
			}
			text, holder = value.Value, cmp.Or(holder, o)
		}
	}
	return text, holder
}

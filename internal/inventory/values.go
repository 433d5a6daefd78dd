package inventory

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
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
	named := subset.Where(r.Named("ConfigMap", namespace+"/"+name), func(o *Object) bool { return o.ID.APIVersion == "v1" })
	for _, c := range release.Clusters {
		applied := subset.Where(named, func(o *Object) bool { return slices.Contains(o.Clusters, c) })
		if len(applied) == 0 && c.Assumed { // With no known paths, what holds no releases may belong with any.
			applied = subset.Where(named, func(o *Object) bool { return o.Overlay == nil || !o.Overlay.HasReleases() })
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
			if !manifest.IsScalar(value) || manifest.HasSOPS(n) || (holder != nil && value.Value != text) {
				return "", nil
			}
			text, holder = value.Value, cmp.Or(holder, o)
		}
	}
	return text, holder
}

// valuesOf merges the values of a release of fluxd or the operator as far as the objects hold them, and reports whether
// that is all. They are needed before any cluster is known.
func (r *Repository) valuesOf(o *Object, all []*Object) (values *manifest.Node, complete bool) {
	n := o.Read()
	if !fluxapi.IsLegacy(o.ID) {
		return manifest.Get(n, "spec", "values"), len(manifest.Items(n, "spec", "valuesFrom")) == 0
	}
	spec, complete := legacy.Read(n), true
	for _, ref := range spec.ValuesFrom {
		f := r.FileForURL(ref.URL)
		if ref.URL == "" {
			f = valuesInObject(o, ref, all)
		}
		if f == nil || f.Err != nil {
			complete = false
			continue
		}
		for _, doc := range f.Docs {
			if manifest.IsMap(doc) {
				values = manifest.MergePatch(values, manifest.AsFluxV1(doc))
			}
		}
	}
	if manifest.IsMap(spec.Values) {
		values = manifest.MergePatch(values, spec.Values)
	}
	return values, complete
}

// FileForURL returns the file of the tree in which a URL's path ends, the longest if there are several, or nil.
// One that Git ignores does not count: no URL of the repository serves it, and it may hold secrets.
func (r *Repository) FileForURL(address string) *manifest.File {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	for rest, more := u.Path, true; more; _, rest, more = strings.Cut(rest, "/") {
		if f := r.Tree.Parse(rest); f != nil && !r.Tree.IsIgnored(rest) && (strings.Contains(rest, "/") || !r.isOtherRepository(address)) {
			return f
		}
	}
	return nil
}

// isOtherRepository reports whether fluxd's Git URL is known and an address lacks its name. Many repositories have a
// values.yaml at their root.
func (r *Repository) isOtherRepository(address string) (other bool) {
	for _, c := range r.Clusters {
		if own := c.Fluxd.Flag("git-url"); own != "" {
			if strings.Contains(strings.ToLower(address), "/"+path.Base(RepositoryKey(own))) {
				return false
			}
			other = true
		}
	}
	return other
}

// valuesInObject returns the values of a ConfigMap or Secret beside a release, or nil if they cannot be told.
func valuesInObject(release *Object, ref legacy.ValuesRef, all []*Object) *manifest.File {
	kind := map[legacy.RefKind]string{legacy.ConfigMap: "ConfigMap", legacy.Secret: "Secret"}[ref.Kind]
	var found *manifest.File
	for _, o := range all {
		if o.ID.Kind != kind || o.ID.Name != ref.Name || o.ID.Namespace != cmp.Or(ref.Namespace, release.ID.Namespace) ||
			o.Overlay != release.Overlay {
			continue
		}
		n, key := o.Read(), cmp.Or(ref.Key, "values.yaml")
		text := manifest.Str(n, "data", key)
		if kind == "Secret" {
			decoded, _ := base64.StdEncoding.DecodeString(text)
			text = cmp.Or(manifest.Str(n, "stringData", key), string(decoded))
		}
		if text == "" || manifest.HasSOPS(n) || (found != nil && found.Text() != text) {
			return nil
		}
		found = manifest.Parse("", []byte(text))
	}
	return found
}

package chartcheck

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// sources finds the chart of a release that is on Flux v2 already.
type sources struct {
	target   fluxapi.Target
	releases []*inventory.Object
	named    map[fluxmodel.Reference][]*inventory.Object
	// private holds the HelmRepositories that have credentials.
	private []*inventory.Object
}

func newSources(repo *inventory.Repository) *sources {
	s := &sources{target: fluxmodel.TargetOf(repo), named: map[fluxmodel.Reference][]*inventory.Object{}}
	for _, o := range repo.Objects {
		switch {
		case fluxapi.IsRelease(o.ID) && o.Origin.File != nil:
			s.releases = append(s.releases, o)
		case fluxapi.IsSource(o.ID):
			s.named[fluxmodel.ReferenceTo(o)] = append(s.named[fluxmodel.ReferenceTo(o)], o)
			if o.ID.Kind == fluxapi.HelmRepository && hasCredentials(o) {
				s.private = append(s.private, o)
			}
		}
	}
	return s
}

func hasCredentials(source *inventory.Object) bool {
	spec := manifest.Get(source.Read(), "spec")
	usesCloud := cmp.Or(manifest.Str(spec, "provider"), "generic") != "generic"
	return usesCloud || manifest.Get(spec, "secretRef") != nil || manifest.Get(spec, "certSecretRef") != nil
}

// follow returns the object that a sourceRef or a chartRef names, or nil. One in the same cluster comes first.
func (s *sources) follow(ref *manifest.Node, from *inventory.Object) *inventory.Object {
	namespace := cmp.Or(manifest.Str(ref, "namespace"), from.Namespace())
	found := s.named[fluxmodel.Reference{Kind: manifest.Str(ref, "kind"), Namespace: namespace, Name: manifest.Str(ref, "name")}]
	if len(found) == 0 {
		return nil
	}
	return found[max(slices.IndexFunc(found, from.SharesCluster), 0)]
}

// resolve sets a release's chart, and what is known of its credentials. The chart has no kind if its source is not found.
func (s *sources) resolve(u *user) {
	spec := manifest.Get(u.Read(), "spec")
	holder, chart := u.Object, manifest.Get(spec, "chart", "spec")
	source := s.follow(manifest.Get(spec, "chartRef"), holder)
	if source != nil && source.ID.Kind == fluxapi.HelmChart {
		holder, chart = source, manifest.Get(source.Read(), "spec")
	}
	if chart != nil {
		source = s.follow(manifest.Get(chart, "sourceRef"), holder)
	}
	if source == nil {
		u.chart = fluxmodel.Chart{Name: cmp.Or(manifest.Str(chart, "chart"), manifest.Str(spec, "chartRef", "name"))}
		return
	}
	// A kind of source that the model does not know is answered as not checked.
	release, _ := fluxmodel.Release{Object: u.Object, Target: s.target}.WithChart(chart, source)
	u.chart, u.HasSecret = release.Chart, hasCredentials(source)
	u.chart.Name = cmp.Or(u.chart.Name, manifest.Str(chart, "chart"), source.ID.Name)
	if source.ID.Kind == "OCIRepository" {
		u.chart = cmp.Or(s.inRegistry(manifest.Get(source.Read(), "spec")), u.chart)
	}
	u.Private = func(url string) bool {
		return slices.ContainsFunc(s.private, func(o *inventory.Object) bool {
			sameURL := strings.TrimRight(manifest.Str(o.Read(), "spec", "url"), "/") == strings.TrimRight(url, "/")
			return sameURL && o.Namespace() == source.Namespace()
		})
	}
}

// inRegistry returns the chart of an OCIRepository, or a zero one unless its ref is a version or a range.
func (s *sources) inRegistry(spec *manifest.Node) fluxmodel.Chart {
	version, tag := manifest.Str(spec, "ref", "semver"), manifest.Str(spec, "ref", "tag")
	if version == "" && !packing.IsRange(tag) {
		version = tag
	}
	if version == "" || manifest.Str(spec, "ref", "digest") != "" {
		return fluxmodel.Chart{}
	}
	registry, name := path.Split(manifest.Str(spec, "url"))
	return fluxmodel.Chart{
		Kind: fluxapi.HelmRepository, URL: registry, Name: name, Version: version,
		Insecure: fluxmodel.IsTrue(spec, "insecure"), Packer: packing.Packer{Target: s.target},
	}
}

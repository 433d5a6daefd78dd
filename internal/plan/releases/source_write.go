package releases

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
)

// sourcesFile holds the new sources of a folder.
const sourcesFile = "flux-sources.yaml"

var sourcesFilePattern = regexp.MustCompile(`^flux-sources(-\d+)?\.yaml$`)

// isSourcesFile reports whether an earlier conversion wrote an object.
func isSourcesFile(o *inventory.Object) bool {
	return sourcesFilePattern.MatchString(path.Base(o.Origin.File.Path))
}

func (a *attempt) sourceObject(s *source) *manifest.Node {
	var interval, timeout time.Duration
	for _, r := range s.users {
		own := r.operator.Interval
		if s.kind == fluxapi.GitRepository {
			own, timeout = r.operator.GitInterval, max(timeout, r.operator.GitTimeout)
		}
		interval = min(cmp.Or(interval, own), own)
	}
	spec := manifest.Map(manifest.StringPair("interval", edit.Duration(interval)))
	if strings.HasPrefix(s.url, "oci://") {
		manifest.Set(spec, "type", manifest.String("oci"))
	}
	manifest.Set(spec, "url", manifest.String(s.address))
	if s.refKind != "" {
		manifest.Set(spec, "ref", manifest.Map(manifest.StringPair(s.refKind, s.ref)))
	}
	if s.secretName != "" {
		manifest.Set(spec, "secretRef", manifest.Map(manifest.StringPair("name", s.secretName)))
	}
	if timeout > 0 { // This field takes no hours.
		manifest.Set(spec, "timeout", manifest.String(fmt.Sprintf("%gs", timeout.Seconds())))
	}
	return edit.Object(a.target, s.kind, a.sourceNamespace, s.name, spec)
}

// writeSources adds sources to a place's file, in the order of their names.
func (a *attempt) writeSources(at *place.Folder, list []*source) {
	users := a.suppliers[at]
	var f *manifest.File
	if a.repo.Stream {
		f = a.repo.Tree.Parse(inventory.StreamName)
	} else {
		f = a.sourcesFileAt(at, users)
	}
	d, present := a.editor.Draft(f, objectsOf(users)...), f.Objects()
	for _, s := range list {
		next := slices.IndexFunc(present, func(o manifest.Object) bool { return o.List == nil && manifest.IDOf(o.Node).Name > s.name })
		if next >= 0 && !a.repo.Stream {
			d.AddBefore(present[next].Doc, a.sourceObject(s))
		} else {
			d.Append(a.sourceObject(s))
		}
	}
	if a.repo.Stream {
		return
	}
	assumed := at.IsAssumed()
	switch {
	case assumed && at.Kustomization == nil && at != a.places.Given:
		a.findings = append(a.findings, place.PathsUnknown.At(f.Path, 1, "no sync paths are known for these releases, so their sources go in their deepest common folder"))
	case assumed && count(a.repo.Clusters, func(c *inventory.Cluster) bool { return c.Assumed && a.hasReleases[c] }) > 1:
		a.findings = append(a.findings, place.PathsUnknown.At(f.Path, 1, "each overlay is taken to be a cluster of its own"))
	}
	if slices.ContainsFunc(list, func(s *source) bool { return s.kind == fluxapi.HelmRepository && s.secretName == "" }) &&
		slices.ContainsFunc(users, func(r *release) bool { return r.operator.Daemon == nil || r.operator.Daemon.ImportsRepositories }) {
		a.findings = append(a.findings, repositoryLogin.At(f.Path, 1, "the new HelmRepositories have no credentials"))
	}
}

// sourcesFileAt returns the file that an earlier step wrote for a place, or else a new one.
func (a *attempt) sourcesFileAt(at *place.Folder, users []*release) *manifest.File {
	for n := 1; ; n++ {
		name := path.Join(at.Dir, sourcesFile)
		if n > 1 {
			name = path.Join(at.Dir, fmt.Sprintf("flux-sources-%d.yaml", n))
		}
		if a.editor.FreeName(name) == name {
			if at.Kustomization != nil {
				a.editor.List(at.Kustomization, "resources", manifest.String(path.Base(name)), objectsOf(users)...)
			}
			return a.editor.Create(name, users[0].Origin.File)
		}
		if f := a.repo.Tree.Parse(name); at.CanAddTo(f, a.repo.Graph) {
			return f
		}
	}
}

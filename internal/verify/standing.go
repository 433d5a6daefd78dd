package verify

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// Problem is what can be wrong with a Flux v2 object, whatever it was before.
type Problem int

// The problems.
const (
	// Invalid is refused by every Flux.
	Invalid Problem = iota
	// Unserved is an API version or a field that the target lacks, and another Flux has.
	Unserved
	// NoSource is a reference to a source that the cluster does not get from this repository.
	NoSource
	// SourceTwice is a source that is applied from two places together.
	SourceTwice
	// SourceMaybeTwice is a source with two definitions, which may be for different clusters or Kustomizations.
	SourceMaybeTwice
	// ReleaseTwice is a release that shares its name, its Helm release or its HelmChart with another.
	ReleaseTwice
)

// Fault is one problem of a Flux v2 release or source.
type Fault struct {
	Problem Problem
	// Object is the release or the source.
	Object *inventory.Object
	File   string
	Line   int
	// Message shows no value. It names Object only if that is a source.
	Message string
	// Cause is the same for faults that one change brings about: an API version, a field, or a source's name.
	Cause string
	// DefinedIn is a file that has the source which the cluster lacks, or "".
	DefinedIn string
}

// Standing checks the Flux v2 releases and sources of one state of a repository. Its methods may be called concurrently.
type Standing struct {
	*comparison
	// twins holds, for a release or a source, an earlier one that is applied along with it under one of its names.
	twins map[*inventory.Object]*inventory.Object
	// likelyTwins is the same for sources of which that is not certain.
	likelyTwins map[*inventory.Object]*inventory.Object
}

// NewStanding indexes a state.
func NewStanding(state *kustomization.State, target fluxapi.Target) *Standing {
	c := &comparison{after: state.Repository, later: state, byHand: true, target: target}
	c.sources = newSourceIndex(c)
	s := &Standing{comparison: c, twins: map[*inventory.Object]*inventory.Object{}, likelyTwins: map[*inventory.Object]*inventory.Object{}}
	s.findTwins()
	s.findLikelyTwins()
	return s
}

// Source returns the faults of a source or a HelmChart.
func (s *Standing) Source(o *inventory.Object) []Fault {
	faults := s.schemaFaults(o)
	for i := range faults {
		faults[i].Message = describe(o) + ": " + faults[i].Message
	}
	ref := fluxmodel.ReferenceTo(o).String()
	if twin := s.twins[o]; twin != nil {
		faults = append(faults, faultAt(SourceTwice, o, nil, ref, "%s is applied from both %s and %s", ref, fileOf(twin), fileOf(o)))
	} else if twin := s.likelyTwins[o]; twin != nil {
		faults = append(faults, faultAt(SourceMaybeTwice, o, nil, ref, "%s is defined in both %s and %s", ref, fileOf(twin), fileOf(o)))
	}
	return faults
}

// Release returns the faults of a release, and the HelmCharts and sources that it uses in its clusters.
func (s *Standing) Release(o *inventory.Object) (faults []Fault, used []*inventory.Object) {
	spec := manifest.Get(o.Read(), "spec")
	if s.isUnlisted(o) && manifest.Get(spec, "chartRef") == nil && manifest.Get(spec, "chart", "spec", "sourceRef") == nil {
		return nil, nil // It is a patch that is no longer in use.
	}
	faults = s.schemaFaults(o)
	if twin := s.twins[o]; twin != nil {
		const text = "%s in %s has its name, or manages the same Helm release"
		faults = append(faults, faultAt(ReleaseTwice, o, []string{"metadata"}, "", text, describe(twin), fileOf(twin)))
	}
	for _, v := range s.sources.views(o) {
		from, field := o, specField("chart.spec.sourceRef")
		if manifest.IsMap(manifest.Get(spec, "chartRef")) {
			field = specField("chartRef")
		} else if other := v.chartClash(o); other != nil {
			const text = "its HelmChart gets the name that %s in %s needs"
			faults = append(faults, faultAt(ReleaseTwice, o, specField("chart"), "", text, describe(other), fileOf(other)))
		}
		for range 2 { // A chartRef may lead to a HelmChart, and that to its source.
			ref := referenceIn(manifest.Get(from.Read(), field...), from)
			if ref.Kind == "" || ref.Name == "" || hasVariable(ref.String()) {
				break
			}
			source := s.follow(v, ref, from, o)
			if source == nil {
				f := faultAt(NoSource, from, field, ref.String(), "it needs %s, which %s does not apply", ref, v)
				if f.Object, f.DefinedIn = o, s.sources.definedIn(ref); f.DefinedIn != "" {
					f.Message += "; " + f.DefinedIn + " defines it"
				}
				if !s.syncsFrom(o, ref) {
					faults = append(faults, f)
				}
				break
			}
			used = append(used, source)
			from, field = source, specField("sourceRef")
		}
	}
	return faults, used
}

// follow returns the source that a release gets for a reference, or nil.
func (s *Standing) follow(v clusterView, ref fluxmodel.Reference, from, release *inventory.Object) *inventory.Object {
	for _, o := range v.find(ref, from) {
		if release.Overlay == nil || !s.isBesideKustomization(o) {
			return o
		}
	}
	return nil
}

// isBesideKustomization reports whether the kustomization in a manifest's own folder leaves it out.
func (s *Standing) isBesideKustomization(o *inventory.Object) bool {
	return o.Overlay == nil && !s.synced(o) && s.after.Graph.At(o.Folder()) != nil && !s.after.Graph.Lists(o.File())
}

// isUnlisted is isBesideKustomization for the folders above too.
func (s *Standing) isUnlisted(o *inventory.Object) bool {
	if o.Overlay != nil || s.synced(o) {
		return false
	}
	dir := o.Folder()
	for dir != "." && s.after.Graph.At(dir) == nil {
		dir = path.Dir(dir)
	}
	return s.after.Graph.At(dir) != nil
}

func (s *Standing) schemaFaults(o *inventory.Object) (faults []Fault) {
	if manifest.HasSOPS(o.Read()) { // Any of its fields may be encrypted.
		return nil
	}
	for _, r := range s.validate(o) {
		isUnknown := s.isInHiddenField(Difference{Aspect: Validity, Object: o, Field: r.field})
		if isUnknown || (len(r.field) > 0 && hasVariable(manifest.Str(o.Read(), r.field...))) {
			continue
		}
		f := faultAt(Invalid, o, r.field, "", "%s", r.message)
		if r.byTarget {
			f.Problem, f.Cause = Unserved, r.message
		}
		faults = append(faults, f)
	}
	return faults
}

// hasVariable reports whether a Kustomization, which may be in another repository, is to fill in a part of a text.
func hasVariable(text string) bool { return strings.Contains(text, "${") }

func faultAt(problem Problem, o *inventory.Object, field []string, cause, format string, args ...any) Fault {
	var n recorder
	d := n.add(Validity, o, field, format, args...)
	return Fault{Problem: problem, Object: o, File: d.File, Line: d.Line, Message: d.Message, Cause: cause}
}

// batch is what is certain to be applied together: by one Kustomization, to one cluster, or from one folder.
type batch struct {
	kustomization *inventory.Object
	cluster       *inventory.Cluster
	folder        string
}

func (s *Standing) batchesOf(o *inventory.Object) (all []batch) {
	for _, k := range s.later.Of(o).By {
		all = append(all, batch{kustomization: k})
	}
	if len(all) > 0 || s.isBesideKustomization(o) {
		return all
	}
	for _, c := range o.Clusters {
		if c.Assumed && o.Overlay == nil {
			return []batch{{folder: o.Folder()}}
		}
		all = append(all, batch{cluster: c})
	}
	return all
}

func (s *Standing) findTwins() {
	type name struct {
		batch
		fluxmodel.Reference
	}
	first := map[name]*inventory.Object{}
	for _, o := range s.after.Objects {
		if !fluxapi.IsSource(o.ID) && (!fluxapi.IsRelease(o.ID) || s.isUnlisted(o)) {
			continue
		}
		names := []fluxmodel.Reference{fluxmodel.ReferenceTo(o)}
		if fluxapi.IsRelease(o.ID) && manifest.Get(o.Read(), "spec", "kubeConfig") == nil {
			id := fluxmodel.ReadIdentity(o, o.Namespace(), s.target)
			names = append(names, fluxmodel.Reference{Namespace: id.Storage, Name: id.Name})
		}
		for _, b := range s.batchesOf(o) {
			for _, ref := range names {
				if earlier := cmp.Or(first[name{b, ref}], o); earlier.Origin != o.Origin {
					s.twins[o] = earlier
				} else {
					first[name{b, ref}] = earlier
				}
			}
		}
	}
}

// findLikelyTwins finds the sources that two Kustomizations of one cluster apply, and those in two folders of which not
// each looks like a cluster with releases or Kustomizations of its own.
func (s *Standing) findLikelyTwins() {
	mark := func(twins []*inventory.Object) {
		for _, o := range twins[1:] {
			if o.Origin != twins[0].Origin {
				s.likelyTwins[o] = twins[0]
			}
		}
	}
	for _, index := range s.sources.ofSync {
		for _, twins := range index {
			mark(twins)
		}
	}
	holdsUser := map[string]bool{}
	for _, o := range s.after.Objects {
		for dir := o.Folder(); (o.IsRelease() || fluxapi.IsKustomization(o.ID)) && !holdsUser[dir]; dir = path.Dir(dir) {
			holdsUser[dir] = true
		}
	}
	for ref, all := range s.sources.shared {
		twins := subset.Where(all, func(o *inventory.Object) bool {
			return o.Overlay == nil && o.Clusters[0].Assumed && !s.synced(o) && !s.isBesideKustomization(o)
		})
		if len(twins) < 2 || ref.Kind == fluxapi.HelmChart {
			continue
		}
		files := make([]string, len(twins))
		for i, o := range twins {
			files[i] = o.File()
		}
		top := tree.CommonDir(files)
		if slices.ContainsFunc(files, func(file string) bool {
			branch, _, _ := strings.Cut(tree.Rel(top, file), "/")
			return !holdsUser[path.Join(top, branch)]
		}) {
			mark(twins)
		}
	}
}

// BrokenBuilds returns what builds in the earlier state and not in the later one: overlays, and Flux v2's Kustomizations.
func BrokenBuilds(earlier, later *kustomization.State) []Difference {
	c := &comparison{before: earlier.Repository, after: later.Repository, earlier: earlier, later: later}
	return slices.Concat(c.builds(), c.failedKustomizations())
}

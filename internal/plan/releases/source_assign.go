package releases

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	noPlace = rules.Declare(rules.Rule{
		ID: "no-place-for-source", Severity: report.Blocker,
		Title:  "No folder gives each cluster a source exactly once",
		Why:    "A source outside a cluster's paths is never applied, and one that it gets twice fails the whole sync.",
		Remedy: "Add a folder that each of these clusters syncs once, and pass it to --sources-dir.",
	})
	// SourcesDirNotApplied declares that a release may lack its source.
	SourcesDirNotApplied = rules.Declare(rules.Rule{
		ID: "sources-dir-not-applied", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "A release's cluster or overlay does not apply --sources-dir",
		Why:    "Until something applies its source, the release gets no chart and is not handed over.",
		Remedy: "Add the folder to what Flux v2 syncs there, or leave out --sources-dir.",
	})
	sourceRenamed = rules.Declare(rules.Rule{
		ID: "source-transformed", Severity: report.Note,
		Title:  "Kustomize renames or moves a source",
		Why:    "The overlay has no place that its namespace or name prefix does not reach, so sourceRef names the built object.",
		Remedy: "If you change the overlay's namespace or prefix, change sourceRef with it.",
	})
	sourceReused = rules.Declare(rules.Rule{
		ID: "source-reused", Severity: report.Note,
		Title:  "A release uses a source that is there already",
		Why:    "It has the same URL and ref, and the same cluster applies it.",
		Remedy: "Nothing.",
	})
)

// sourceAssigner decides in one pass which source each release names, and which folders get the new ones.
type sourceAssigner struct {
	*conversion
	// needed holds the folders that get new sources, in the order in which they were chosen.
	needed   []*folderSources
	byFolder map[*place.Folder]*folderSources
}

// folderSources is the new sources of one folder, in the order of their names, and the selected releases that need them.
type folderSources struct {
	*place.Folder
	sources []*source
	users   []*release
}

// assignSources plans for unselected releases too, so that converting in steps puts each source where converting at
// once would. It writes only what a selected release needs.
func assignSources(c *conversion) {
	a := &sourceAssigner{conversion: c, byFolder: map[*place.Folder]*folderSources{}}
	byName := func(x, y *source) int {
		return cmp.Or(cmp.Compare(x.name, y.name), cmp.Compare(x.kind.objectKind(), y.kind.objectKind()))
	}
	// The source of a dependency depends on the namespace of its chart's GitRepository, which therefore comes first.
	byKind := func(x, y *source) int {
		return cmp.Or(cmp.Compare(x.kind.objectKind(), y.kind.objectKind()), byName(x, y))
	}
	for _, s := range slices.SortedFunc(maps.Values(c.sources.wanted), byKind) {
		users := slices.DeleteFunc(slices.Clone(s.users), func(r *release) bool { return r.group.blocked || a.reuse(s, r) })
		if slices.ContainsFunc(users, func(r *release) bool { return r.group.selected }) {
			a.placeSource(s, users)
		}
	}
	if !c.failed() {
		for _, folder := range a.needed {
			slices.SortFunc(folder.sources, byName)
			writeSources(c, folder)
		}
	}
}

// use makes a source the one that a release names. It names none of those that serve its chart's dependencies.
func (r *release) use(s *source, id manifest.ID) {
	if !s.servesDependencyOf(r) {
		r.pass.source = id
	}
}

// reuse points a release at an existing source that all its clusters apply, if there is one.
func (a *sourceAssigner) reuse(s *source, r *release) bool {
	fitting := slices.DeleteFunc(slices.Clone(a.sources.existing[s.location()]), func(o *inventory.Object) bool {
		// Someone who names a namespace may keep tenants apart. Only the release's own overlay moves a source out of it.
		allowed := o.ID.Namespace == a.sourceNamespace || (r.Overlay != nil && o.Overlay == r.Overlay && isSourcesFile(o)) ||
			(a.repo.Config.SourceNamespace == "" && !isSourcesFile(o))
		if s.servesDependencyOf(r) {
			allowed = o.ID.Namespace == r.pass.source.Namespace || (allowed && isSourcesFile(o))
		}
		return !allowed || !a.sources.fits(s, o)
	})
	slices.SortStableFunc(fitting, func(x, y *inventory.Object) int { return a.distance(r, x) - a.distance(r, y) })
	for _, o := range fitting {
		lacksIt := func(c *inventory.Cluster) bool {
			return !slices.ContainsFunc(fitting, func(same *inventory.Object) bool { return same.ID == o.ID && place.AppliedBy(same, c) })
		}
		if slices.ContainsFunc(r.Clusters, lacksIt) {
			continue
		}
		r.use(s, s.id(o.ID.Namespace, o.ID.Name))
		if r.group.selected && !isSourcesFile(o) {
			r.note(sourceReused, inSpec("chart"), "it uses %s %s of %s", o.ID.Kind, o.ID, o.Origin.File.Path)
		} else if r.group.selected {
			noteSecrets(s, r, o.ID.Namespace)
		}
		if r.group.selected && r.Clusters[0].Assumed && r.Overlay == nil {
			a.findings = append(a.findings, place.PathsUnknown.At(o.Origin.File.Path, 1,
				"the cluster of these releases is taken to apply this file"))
		}
		return true
	}
	return false
}

// distance counts the ways in which an existing source is further from a release than a new one would be.
func (a *sourceAssigner) distance(r *release, o *inventory.Object) (n int) {
	if o.Overlay != r.Overlay {
		n++
	}
	if o.ID.Namespace != a.sourceNamespace {
		n++
	}
	return n
}

// placeSource chooses where a source goes.
func (a *sourceAssigner) placeSource(s *source, users []*release) {
	id := s.id(a.sourceNamespace, s.name)
	taken := map[place.Slot]bool{}
	for _, o := range a.sources.existing[s.location()] {
		if manifest.IDOf(o.Origin.Node).Name != s.name {
			continue
		}
		taken[place.Slot{Overlay: o.Overlay}] = true
		for _, c := range o.Clusters {
			taken[place.Slot{Cluster: c, ID: s.id(o.ID.Namespace, o.ID.Name)}] = true
		}
	}
	for _, r := range users {
		r.use(s, id)
	}
	hasIt := func(c *inventory.Cluster) bool { return taken[place.Slot{Cluster: c, ID: id}] }
	demands := place.Demands(users, func(r *release) (*inventory.Object, []*inventory.Cluster) {
		return r.Object, slices.DeleteFunc(slices.Clone(r.Clusters), hasIt)
	})
	if given := a.folders.Given; given != nil {
		a.assign(s, id, []*place.Candidate{a.override(given, id, demands)}, demands)
		return
	}
	chosen, ok := place.Choose(a.folders.Candidates(id, demands), demands, taken)
	if !ok {
		for _, r := range users {
			r.add(noPlace, inSpec("chart"), "it needs %s %s", id.Kind, s.name)
		}
		return
	}
	a.assign(s, id, chosen, demands)
}

// override serves every demand from --sources-dir, on the user's word.
func (a *sourceAssigner) override(at *place.Folder, id manifest.ID, demands []*place.Demand) *place.Candidate {
	o := cmp.Or(at.Candidate(id, demands), &place.Candidate{Folder: at, Serves: map[*place.Demand]manifest.ID{}})
	for _, d := range demands {
		if o.Meets(d) {
			continue
		}
		o.Serves[d] = id
		for _, r := range a.index.releasesOf(d.Users) {
			r.pass.declared = append(r.pass.declared, verify.Sources)
			if (!d.Cluster.Assumed || d.Overlay != nil) && r.group.selected {
				r.noteAt(path.Join(at.Dir, sourcesFile), 1, SourcesDirNotApplied, "%s does not apply this file", d.Cluster.Name)
			}
		}
	}
	return o
}

// assign points each user at the copy of the source in the first chosen folder that serves it.
func (a *sourceAssigner) assign(s *source, id manifest.ID, chosen []*place.Candidate, demands []*place.Demand) {
	serving := place.Serving(chosen)
	for _, d := range demands {
		candidate := serving[d][0]
		for _, r := range a.index.releasesOf(d.Users) {
			built := nearest(candidate, d, r, id)
			if built != id {
				r.use(s, built)
			}
			if !r.group.selected {
				continue
			}
			a.need(candidate.Folder, s, r)
			if built != id {
				r.note(sourceRenamed, inSpec("chart"), "its source is built as %s %s", id.Kind, built)
			}
			noteSecrets(s, r, built.Namespace)
		}
	}
}

func (a *sourceAssigner) need(folder *place.Folder, s *source, r *release) {
	own := a.byFolder[folder]
	if own == nil {
		own = &folderSources{Folder: folder}
		a.byFolder[folder], a.needed = own, append(a.needed, own)
	}
	if n := len(own.sources); n == 0 || own.sources[n-1] != s {
		own.sources = append(own.sources, s)
	}
	own.users = append(own.users, r)
}

// nearest returns the name of the copy that is built along with a release, as a base included twice gives two.
func nearest(o *place.Candidate, d *place.Demand, r *release, id manifest.ID) manifest.ID {
	for _, a := range o.Routes {
		if a.Layer != nil && a.Overlay == d.Overlay && r.Built.Layer.Within(a.Layer) {
			return a.Rename(id)
		}
	}
	return o.Serves[d]
}

// Package releases is the first stage of a plan. It converts legacy releases with their patches, and writes the sources
// of their charts. It reads only what it is handed: no disk, network or clock.
//
// [Plan] shows the order of the work. The files are named for their part in it:
//
//   - release*.go: one release as it is deployed, the index of them all, and the groups that convert together.
//   - check_*.go: findings that lead to no edit.
//   - spec_*.go and values_*.go: what each legacy setting becomes, with its findings.
//   - source*.go: the kinds of chart source, and their names, folders and files.
//   - document_*.go, patch_*.go, replacement*.go and ignore.go: the edits that write those settings.
//   - conversion*.go: one pass of all the edits, and the check of its result.
//
// Facts about Flux v2 come from fluxapi and never from fluxmodel. That model judges the result, and can catch a
// mistake here only if it does not share it.
package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// Result is what the stage has decided.
type Result struct {
	Changes []tree.Change
	// Owners holds, for a changed path, the releases for whose sake it changes.
	Owners map[string][]*inventory.Object
	// Selected holds the legacy releases that the user asked about, and those that must convert along with them.
	Selected map[*inventory.Object]bool
	// Releases has a row for each of those, and for each Flux v2 release that the user asked about.
	Releases []report.Release
	Findings []report.Finding
}

// options are what every decision may depend on. Nothing changes them.
type options struct {
	repo   *inventory.Repository
	target fluxapi.Target
	// preserve is true if the output spells out the operator's defaults.
	preserve        bool
	sourceNamespace string
	namespaces      inventory.Namespaces
}

// Plan converts the selected releases of a repository, apart from those that a finding blocks. The renderer must hold
// every chart that is to be rendered.
func Plan(repo *inventory.Repository, target fluxapi.Target, renderer *render.Renderer) Result {
	opt := &options{
		repo: repo, target: target, sourceNamespace: edit.SourceNamespace(repo.Config),
		preserve: !strings.EqualFold(repo.Config.Defaults, config.FluxDefaults), namespaces: repo.Namespaces(),
	}
	x := findReleases(repo)
	parallel.Map(x.all, func(r *release) *release { return checkRelease(opt, r) })
	checkUnmatched(x, x.formGroups())
	checkFluxPatches(x)
	checkUnusedMoves(x)
	references := findReferences(x)
	shareChartStyle(x.all)
	checkCollisions(x)
	x.selectGroups()
	if repo.Config.KeepHeritage {
		parallel.Map(x.all, func(r *release) *release { return keepHeritage(renderer, r) })
	}
	parallel.Map(x.all, func(r *release) *release { return keepFiles(opt, renderer, r) })
	parallel.Map(x.all, func(r *release) *release { return findAccess(renderer, r) })
	c := &conversion{
		options: opt, index: x, references: references, sources: nameSources(opt, x.all), uneditable: map[string]bool{},
		folders: place.Find(repo, func(o *inventory.Object) bool { return x.byObject[o] != nil }),
	}
	// Each pass that fails blocks a release, gives up a file or tries one of two ways to mend a chart's version, so the passes end.
	for {
		x.blockGroups()
		changes, ok := c.edit()
		if ok && (len(changes) == 0 || c.verify(changes, renderer)) {
			return c.result(changes)
		}
	}
}

// checkRelease reads a release, and raises the findings that it has by itself. It changes no other release.
func checkRelease(opt *options, r *release) *release {
	r.read(opt.repo)
	if r.unbuilt {
		return r
	}
	useLive(opt.repo.Live, r)
	checkDocuments(opt.repo, r)
	checkIdentity(r)
	checkChart(opt, r)
	checkValues(opt, r)
	checkBehaviour(opt, r)
	checkHelm(opt, r)
	checkLive(opt.repo.Live, r)
	return r
}

// Legacy returns every legacy release of a repository, also those in an overlay that does not build.
func Legacy(repo *inventory.Repository) []*inventory.Object { return objectsOf(findReleases(repo).all) }

// Selected returns the releases that Plan may convert, so that their charts can be downloaded before it runs.
func Selected(repo *inventory.Repository) []*inventory.Object {
	x := findReleases(repo)
	for _, r := range x.all {
		r.read(repo)
	}
	checkUnmatched(x, x.formGroups())
	findReferences(x) // Like checkUnmatched, it may join groups.
	x.selectGroups()
	return objectsOf(slices.DeleteFunc(x.all, func(r *release) bool { return !r.group.selected }))
}

package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var notEquivalent = rules.Declare(rules.Rule{
	ID: "not-equivalent", Severity: report.Blocker,
	Title:  "The converted release would not do the same",
	Why:    "Every conversion is built and compared with the original. This one differed in a way that no finding explains.",
	Remedy: "Simplify what the message names, or convert this release by hand and check it with `migrate verify --before-ref HEAD`.",
})

// planner makes one plan.
type planner struct {
	repo   *inventory.Repository
	target fluxapi.Target
	// preserve is true if the output spells out the operator's defaults.
	preserve        bool
	sourceNamespace string

	// releases holds every legacy release, whether selected or not.
	releases []*release
	byObject map[*inventory.Object]*release
	// migrated holds the Flux v2 releases that are there already.
	migrated []*inventory.Object
	// hits holds the objects that each patch changes.
	hits map[*overlay.Patch][]*inventory.Object
	// removals holds the releases that each `$patch: delete` removes from some overlay.
	removals   map[*overlay.Patch][]*release
	references []*reference
	sources    *sources
	places     *place.Folders
	// hasReleases holds the clusters with a legacy release.
	hasReleases map[*inventory.Cluster]bool
	// findings concern no one release.
	findings []report.Finding
	// untouchable holds the files in which an edit of something else than a release has failed.
	untouchable map[string]bool
	// renderer renders the releases whose charts are at hand.
	renderer *render.Renderer
	// last is the attempt that became the plan.
	last *attempt
}

func newPlanner(repo *inventory.Repository, target fluxapi.Target) *planner {
	return &planner{
		repo: repo, target: target,
		preserve:        !strings.EqualFold(repo.Config.Defaults, config.FluxDefaults),
		sourceNamespace: edit.SourceNamespace(repo.Config),
		byObject:        map[*inventory.Object]*release{},
		hits:            PatchHits(repo),
		removals:        map[*overlay.Patch][]*release{},
		hasReleases:     map[*inventory.Cluster]bool{},
		untouchable:     map[string]bool{},
	}
}

// run converts, checks the result, and starts again without whatever failed, until nothing does.
func (p *planner) run() []tree.Change {
	p.findReleases()
	parallel.Map(p.releases, p.examine)
	p.formFamilies()
	p.checkReferences()
	p.shareChartStyle()
	p.checkCollisions()
	p.selectFamilies()
	p.findHeritage()
	p.sources = p.nameSources()
	p.places = place.Find(p.repo, func(o *inventory.Object) bool { return p.byObject[o] != nil })
	for {
		p.settleFamilies()
		p.last = p.newAttempt()
		changes, ok := p.last.make()
		if ok && (len(changes) == 0 || p.check(changes)) {
			return changes
		}
	}
}

// examine raises the findings that a release has by itself.
func (p *planner) examine(r *release) *release {
	r.read(p.repo)
	if r.unbuilt {
		return r
	}
	p.useLive(r)
	p.checkDocuments(r)
	p.checkIdentity(r)
	p.checkChart(r)
	p.checkValues(r)
	p.checkBehaviour(r)
	p.checkLive(r)
	return r
}

// check compares the changed tree with the original, and blocks what differs undeclared.
func (p *planner) check(changes []tree.Change) bool {
	after := p.repo.Later(p.repo.Tree.WithShared(changes))
	result := verify.Converted(p.repo, after)
	differences := slices.DeleteFunc(result.Differences, func(d verify.Difference) bool {
		r := p.byObject[d.Release]
		return r != nil && (slices.Contains(r.declared, d.Aspect) || slices.Contains(p.last.declared[r], d.Aspect))
	})
	if p.withdrawAnnotations(differences) {
		return false
	}
	// Blame as few as may be at fault: the release itself, else those in its file or overlay, else all.
	if p.blameOwners(differences) {
		return false
	}
	for _, suspect := range []func(verify.Difference, *release) bool{
		func(d verify.Difference, r *release) bool {
			return slices.ContainsFunc(p.last.editor.Owners[d.File], func(o *inventory.Object) bool { return p.byObject[o].family == r.family })
		},
		func(d verify.Difference, r *release) bool {
			return r.Overlay != nil && (d.Overlay == r.Overlay || (d.Release != nil && d.Release.Overlay == r.Overlay))
		},
	} {
		if p.blame(differences, suspect) {
			return false
		}
	}
	if len(differences) == 0 {
		return p.checkRendering(after, result.Pairs)
	}
	if !p.blame(differences[:1], func(verify.Difference, *release) bool { return true }) {
		for _, c := range changes {
			p.untouchable[c.Path] = true
		}
	}
	return false
}

// withdrawAnnotations gives up the edits of other objects than releases, where those may have caused a difference.
func (p *planner) withdrawAnnotations(differences []verify.Difference) (found bool) {
	for _, d := range differences {
		for _, file := range p.last.annotated {
			reads := func(l *overlay.Layer) bool { return slices.Contains(l.Files(), file) }
			if d.Release == nil && (d.File == file || (d.Overlay != nil && slices.ContainsFunc(d.Overlay.Layers, reads))) {
				p.untouchable[file], found = true, true
			}
		}
	}
	return found
}

func (p *planner) blameOwners(differences []verify.Difference) (found bool) {
	for _, d := range differences {
		if p.converts(d.Release) {
			p.byObject[d.Release].add(notEquivalent, nil, "%s: %s", d.Aspect, d.Message)
			found = true
		}
	}
	return found
}

func (p *planner) blame(differences []verify.Difference, suspect func(verify.Difference, *release) bool) (found bool) {
	for _, d := range differences {
		for _, r := range p.last.releases {
			if suspect(d, r) {
				r.add(notEquivalent, nil, "%s: %s", d.Aspect, d.Message)
				found = true
			}
		}
	}
	return found
}

package releases

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	sharesBlocked = rules.Declare(rules.Rule{
		ID: "shares-blocked-document", Severity: report.Blocker,
		Title:  "A release shares a document with one that is blocked",
		Why:    "A base and its patches convert together for every overlay, or not at all.",
		Remedy: "Clear the other release's blocker.",
	})
	// SelectsNothing says that a run has nothing to convert.
	SelectsNothing = rules.Declare(rules.Rule{
		ID: "selects-nothing", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A pattern selects no release",
		Why:    "Nothing is converted for it.",
		Remedy: "Write it as namespace/name, such as `shop/*`. `migrate inspect --verbose` lists the releases.",
	})
)

// releaseGroup is the releases that share documents, and so convert together or not at all.
type releaseGroup struct {
	members  []*release
	selected bool
	blocked  bool
}

// formGroups joins releases that share a definition, or a patch that names what it patches. A patch with a selector
// joins none: it can be split. It returns one release of each such document.
func (x *index) formGroups() map[*manifest.Node]*release {
	byDocument := map[*manifest.Node]*release{}
	for _, r := range x.all {
		r.group = &releaseGroup{members: []*release{r}}
		for _, doc := range r.documents {
			if doc.step.Patch != nil && doc.step.Patch.Target != nil {
				continue
			}
			if other := byDocument[doc.node]; other != nil {
				joinGroups(other.group, r.group)
			}
			byDocument[doc.node] = r
		}
	}
	return byDocument
}

// selectGroups selects each group of which the user asked for one release.
func (x *index) selectGroups() {
	for _, r := range x.all {
		inPaths := func(doc document) bool { return x.repo.Selects(doc.file.Path) }
		withinPaths := slices.ContainsFunc(r.documents, inPaths) || x.repo.WithinPaths(r.Object)
		r.group.selected = r.group.selected || (withinPaths && x.repo.MatchesSelect(r.Object))
	}
	for _, pattern := range x.repo.Config.Select {
		if !slices.ContainsFunc(x.repo.Objects, func(o *inventory.Object) bool { return o.Matches(pattern) }) {
			x.report(SelectsNothing.At("", 0, "nothing matches %q", pattern))
		}
	}
}

func joinGroups(into, other *releaseGroup) {
	if into == other {
		return
	}
	for _, r := range other.members {
		r.group, into.members = into, append(into.members, r)
	}
}

// blockGroups blocks the whole group of each blocked release.
func (x *index) blockGroups() {
	for _, r := range x.all {
		if r.group.blocked || !r.blocked() {
			continue
		}
		r.group.blocked = true
		where := r.Key()
		if r.Overlay != nil {
			where += " in " + r.Overlay.Root.Dir
		}
		for _, other := range r.group.members {
			if !other.blocked() {
				other.add(sharesBlocked, nil, "%s is blocked", where)
			}
		}
	}
}

func (g *releaseGroup) converts() bool { return g.selected && !g.blocked }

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
	selectsNothing = rules.Declare(rules.Rule{
		ID: "selects-nothing", Severity: report.Warning,
		Title:  "A pattern selects no release",
		Why:    "Nothing is converted for it.",
		Remedy: "Write it as namespace/name, such as `shop/*`. `migrate inspect --verbose` lists the releases.",
	})
)

// family is the releases that share documents, and so convert together.
type family struct {
	members  []*release
	selected bool
	blocked  bool
}

// formFamilies joins releases that share a definition, or a patch that names what it patches. A patch with a selector
// joins none: it can be split.
func (p *planner) formFamilies() {
	byDocument := map[*manifest.Node]*release{}
	for _, r := range p.releases {
		r.family = &family{members: []*release{r}}
		for _, s := range r.stages {
			if s.step.Patch != nil && s.step.Patch.Target != nil {
				continue
			}
			if other := byDocument[s.node]; other != nil {
				join(other.family, r.family)
			}
			byDocument[s.node] = r
		}
	}
	p.checkUnmatched(byDocument)
}

// selectFamilies selects each family of which the user asked for one release.
func (p *planner) selectFamilies() {
	for _, r := range p.releases {
		r.family.selected = r.family.selected || (p.withinPaths(r) && p.repo.MatchesSelect(r.Object))
	}
	for _, pattern := range p.repo.Config.Select {
		if !slices.ContainsFunc(p.repo.Objects, func(o *inventory.Object) bool { return o.Matches(pattern) }) {
			p.findings = append(p.findings, selectsNothing.At("", 0, "nothing matches %q", pattern))
		}
	}
}

func join(into, other *family) {
	if into == other {
		return
	}
	for _, r := range other.members {
		r.family, into.members = into, append(into.members, r)
	}
}

// withinPaths reports whether the user's paths hold one of a release's documents, or the overlay that builds it.
func (p *planner) withinPaths(r *release) bool {
	return slices.ContainsFunc(r.stages, func(s stage) bool { return p.repo.Selects(s.file.Path) }) || p.repo.WithinPaths(r.Object)
}

// settleFamilies blocks every relative of a blocked release.
func (p *planner) settleFamilies() {
	for _, r := range p.releases {
		if r.family.blocked || !r.blocked() {
			continue
		}
		r.family.blocked = true
		where := r.Key()
		if r.Overlay != nil {
			where += " in " + r.Overlay.Root.Dir
		}
		for _, relative := range r.family.members {
			if !relative.blocked() {
				relative.add(sharesBlocked, nil, "%s is blocked", where)
			}
		}
	}
}

func (f *family) converts() bool { return f.selected && !f.blocked }

// converts reports whether an object is a legacy release that this plan converts.
func (p *planner) converts(o *inventory.Object) bool {
	r := p.byObject[o]
	return r != nil && r.family.converts()
}

package review

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/migrated"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// Converted returns the findings about a repository's Flux v2 objects, for Review. result returns the repository after a
// conversion, which may mend some. It is nil if there is no conversion.
func Converted(repo *inventory.Repository, result func() *inventory.Repository) ([]migrated.Finding, error) {
	check := migrated.New(repo)
	found := check.Manifests()
	if len(found) > 0 && result != nil {
		type text struct{ rule, release, message string }
		remains := map[text]bool{}
		for _, f := range migrated.New(result()).Manifests() {
			remains[text{f.Rule, f.Finding.Release, f.Message}] = true
		}
		found = slices.DeleteFunc(found, func(f migrated.Finding) bool { return !remains[text{f.Rule, f.Finding.Release, f.Message}] })
	}
	charts, err := check.Charts()
	return append(found, charts...), err
}

// Converted is the function of that name for a change: what that has broken, and what the releases that it affects had before.
func (c *Change) Converted() ([]migrated.Finding, error) {
	err := c.checkCharts()
	ofNoRelease := func(f migrated.Finding) bool { return f.Release == nil }
	return slices.Concat(c.broken, slices.DeleteFunc(slices.Clone(c.inherited), ofNoRelease)), err
}

// addConverted gives each finding to its release, and leaves out those of a release that the report lacks.
func addConverted(r *report.Report, found []migrated.Finding) {
	if len(found) == 0 {
		return
	}
	rows := map[identity]*report.Release{}
	for i, row := range r.Releases {
		rows[identifyRow(row)] = &r.Releases[i]
	}
	// The plan may have the same finding, with an answer to its question.
	answered := map[report.Finding]report.Finding{}
	for _, f := range r.Findings {
		if bare := f; f.Answer != "" {
			bare.Answer, bare.Settle = "", ""
			answered[bare] = f
		}
	}
	var added []report.Finding
	for _, f := range found {
		f.Finding = cmp.Or(answered[f.Finding], f.Finding)
		if f.Release == nil {
			added = append(added, f.Finding)
		} else if row := rows[identify(f.Release)]; row != nil && !slices.Contains(row.Findings, f.Finding) {
			added, row.Findings = append(added, f.Finding), append(row.Findings, f.Finding)
			// A release that Flux v2 refuses is not on Flux v2.
			if f.Severity == report.Blocker && (row.Status != report.Migrated || audit.Invalid.Raised(f.Finding)) {
				row.Status = report.Blocked
				row.BlockedBy = subset.SortedSet(append(slices.Clip(row.BlockedBy), f.Rule))
			}
		}
	}
	r.Findings = releases.Unique(append(slices.DeleteFunc(r.Findings, explainedBy(found)), added...))
}

// explainedBy returns a test for the warnings whose cause a blocker names, and whose advice would mislead.
func explainedBy(found []migrated.Finding) func(report.Finding) bool {
	type place struct {
		file string
		line int
	}
	brokenOverlays, blocked := map[string]bool{}, map[place]string{}
	for _, f := range found {
		switch {
		case f.Severity != report.Blocker:
			continue
		case audit.OverlayBroken.Raised(f.Finding):
			brokenOverlays[f.File] = true
		case migrated.LatePatch.Raised(f.Finding):
			brokenOverlays[f.Release.Overlay.Root.File.Path] = true
		}
		blocked[place{f.File, f.Line}] = f.Message
	}
	return func(f report.Finding) bool {
		message, isBlocked := blocked[place{f.File, f.Line}]
		return (inventory.IsBuildFailure(f) && brokenOverlays[f.File]) || (releases.UnmatchedPatch.Raised(f) && isBlocked) ||
			(releases.UnservedAPI.Raised(f) && message == f.Message)
	}
}

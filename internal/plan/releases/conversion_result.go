package releases

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// result describes the last pass.
func (c *conversion) result(changes []tree.Change) Result {
	result := Result{Changes: changes, Owners: c.editor.Owners, Selected: map[*inventory.Object]bool{}}
	relevant, causes := map[string]bool{"": true}, map[*releaseGroup][]string{}
	for _, r := range c.index.all {
		if !r.group.selected {
			continue
		}
		result.Selected[r.Object] = true
		findings, status := r.outcome()
		result.Findings = append(result.Findings, findings...)
		if r.group.blocked && causes[r.group] == nil {
			causes[r.group] = r.group.causes()
		}
		row := Row(r.Object)
		row.HelmName, row.Status, row.Findings, row.BlockedBy = r.helmName(), status, Unique(findings), slices.Clone(causes[r.group])
		result.Releases = append(result.Releases, row)
		for _, l := range layersOf(r.Object) {
			relevant[l.File.Path] = true
		}
	}
	var migrated []*inventory.Object
	for _, o := range c.index.migrated {
		if c.repo.WithinPaths(o) && c.repo.MatchesSelect(o) {
			migrated = append(migrated, o)
			row := Row(o)
			row.HelmName, row.Status = verify.HelmName(c.repo, o), report.Migrated
			result.Releases = append(result.Releases, row)
		}
	}
	SortRows(result.Releases)
	for _, f := range slices.Concat(c.repo.Findings, c.index.findings) {
		settled := c.respelled[f.File] && inventory.BarePatches.Raised(f)
		if !settled && (relevant[f.File] || c.repo.Selects(f.File)) {
			result.Findings = append(result.Findings, f)
		}
	}
	result.Findings = slices.Concat(result.Findings, c.findings, checkTarget(c.options, c.releases, migrated))
	return result
}

// outcome returns what a person must know of a release. Of a blocked one, that is what blocks it.
func (r *release) outcome() ([]report.Finding, report.Status) {
	findings := slices.Concat(r.findings, r.pass.notes)
	switch {
	case r.group.blocked:
		// A misspelt key may be the cause.
		irrelevant := func(f report.Finding) bool { return f.Severity != report.Blocker && !unknownField.Raised(f) }
		findings = slices.DeleteFunc(findings, irrelevant)
		if i := slices.IndexFunc(findings, fluxItself.Raised); i >= 0 {
			findings = findings[i : i+1]
		}
		return findings, report.Blocked
	case slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Severity == report.Warning }):
		return findings, report.Check
	}
	return findings, report.Ready
}

// causes returns the rules that block the group.
func (g *releaseGroup) causes() []string {
	var ids []string
	for _, r := range g.members {
		findings, _ := r.outcome()
		for _, finding := range findings {
			if finding.Severity == report.Blocker && !sharesBlocked.Raised(finding) {
				ids = append(ids, finding.Rule)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Row returns the part of a report's row that says which release it is.
func Row(o *inventory.Object) report.Release {
	file, line := o.Position()
	row := report.Release{Namespace: o.Namespace(), Name: o.ID.Name, APIVersion: o.ID.APIVersion, File: file, Line: line}
	for _, c := range o.Clusters {
		row.Clusters = append(row.Clusters, c.Name)
	}
	if o.Overlay != nil {
		row.Overlay = o.Overlay.Root.Dir
	}
	return row
}

// SortRows orders a report's rows by namespace and name.
func SortRows(rows []report.Release) {
	slices.SortStableFunc(rows, func(a, b report.Release) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// Unique drops each finding that repeats an earlier one.
func Unique(findings []report.Finding) []report.Finding {
	seen := map[report.Finding]bool{}
	return slices.DeleteFunc(findings, func(f report.Finding) bool {
		repeated := seen[f]
		seen[f] = true
		return repeated
	})
}

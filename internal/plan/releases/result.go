package releases

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// result describes the last attempt.
func (p *planner) result(changes []tree.Change) Result {
	result := Result{Changes: changes, Owners: p.last.editor.Owners, Selected: map[*inventory.Object]bool{}}
	relevant := map[string]bool{"": true}
	for _, r := range p.releases {
		if !r.family.selected {
			continue
		}
		result.Selected[r.Object] = true
		findings, status := p.outcome(r)
		result.Findings = append(result.Findings, findings...)
		row := Row(r.Object)
		row.HelmName, row.Status, row.Findings, row.BlockedBy = r.helmName(), status, Unique(findings), p.causes(r.family)
		result.Releases = append(result.Releases, row)
		if r.Built != nil {
			for l := r.Built.Layer; l != nil; l = l.Parent {
				relevant[l.File.Path] = true
			}
		}
	}
	for _, o := range p.migrated {
		if p.repo.WithinPaths(o) && p.repo.MatchesSelect(o) {
			row := Row(o)
			row.HelmName, row.Status = migratedHelmName(o), report.Migrated
			result.Releases = append(result.Releases, row)
		}
	}
	slices.SortStableFunc(result.Releases, func(a, b report.Release) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, f := range slices.Concat(p.repo.Findings, p.findings) {
		if relevant[f.File] || p.repo.Selects(f.File) {
			result.Findings = append(result.Findings, f)
		}
	}
	result.Findings = slices.Concat(result.Findings, p.last.findings, p.checkTarget(p.last.releases))
	return result
}

// outcome returns what a person must know of a release. Of a blocked one, that is what blocks it.
func (p *planner) outcome(r *release) ([]report.Finding, report.Status) {
	findings := slices.Concat(r.findings, p.last.notes[r])
	switch {
	case r.family.blocked:
		// A misspelt key may be the cause.
		findings = slices.DeleteFunc(findings, func(f report.Finding) bool { return f.Severity != report.Blocker && f.Rule != unknownField.ID })
		if i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Rule == fluxItself.ID }); i >= 0 {
			findings = findings[i : i+1]
		}
		return findings, report.Blocked
	case slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Severity == report.Warning }):
		return findings, report.Check
	}
	return findings, report.Ready
}

// causes returns the rules that block a family.
func (p *planner) causes(f *family) []string {
	if !f.blocked {
		return nil
	}
	var ids []string
	for _, r := range f.members {
		findings, _ := p.outcome(r)
		for _, finding := range findings {
			if finding.Severity == report.Blocker && finding.Rule != sharesBlocked.ID {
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

// Unique drops each finding that repeats an earlier one.
func Unique(findings []report.Finding) []report.Finding {
	seen := map[report.Finding]bool{}
	return slices.DeleteFunc(findings, func(f report.Finding) bool {
		repeated := seen[f]
		seen[f] = true
		return repeated
	})
}

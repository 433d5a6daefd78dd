package convert

import (
	"cmp"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var sharedChange = rules.Declare(rules.Rule{
	ID: "reaches-several-clusters", Severity: report.Note,
	Title:  "A changed file reaches more than one cluster",
	Why:    "Once it is merged, each of them gets the change at its next sync.",
	Remedy: "Hand over all of these clusters before you merge.",
})

// summary describes the last attempt.
func (p *planner) summary(changes []tree.Change) *report.Report {
	r := &report.Report{Command: "convert", Target: &report.Target{Flux: p.target.Name, Kubernetes: p.target.Kubernetes}}
	relevant := map[string]bool{"": true}
	for _, own := range p.releases {
		if !own.family.selected {
			continue
		}
		findings, status := p.outcome(own)
		r.Findings = append(r.Findings, findings...)
		entry := row(own.Object, own.helmName(), status)
		entry.Findings, entry.BlockedBy = unique(findings), p.causes(own.family)
		r.Releases = append(r.Releases, entry)
		if own.Built != nil {
			for l := own.Built.Layer; l != nil; l = l.Parent {
				relevant[l.File.Path] = true
			}
		}
	}
	for _, o := range p.migrated {
		if p.repo.WithinPaths(o) && p.repo.MatchesSelect(o) {
			r.Releases = append(r.Releases, row(o, migratedHelmName(o), report.Migrated))
		}
	}
	slices.SortStableFunc(r.Releases, func(a, b report.Release) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, f := range slices.Concat(p.repo.Findings, p.findings) {
		if relevant[f.File] || p.repo.Selects(f.File) {
			r.Findings = append(r.Findings, f)
		}
	}
	r.Findings = slices.Concat(r.Findings, p.last.findings, p.checkTarget(p.last.releases))
	p.describeImages(r)
	p.describeChanges(r, changes)
	p.describeLive(r)
	p.sequel.describe(r)
	r.Findings = unique(r.Findings)
	r.Rules = rules.Named(r.Findings)
	return r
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

func row(o *inventory.Object, helmName string, status report.Status) report.Release {
	file, line := o.Position()
	r := report.Release{
		Namespace: o.Namespace(), Name: o.ID.Name, APIVersion: o.ID.APIVersion, HelmName: helmName,
		File: file, Line: line, Clusters: names(o.Clusters), Status: status,
	}
	if o.Overlay != nil {
		r.Overlay = o.Overlay.Root.Dir
	}
	return r
}

func names(clusters []*inventory.Cluster) []string {
	list := make([]string, len(clusters))
	for i, c := range clusters {
		list[i] = c.Name
	}
	return list
}

func unique(findings []report.Finding) []report.Finding {
	seen := map[report.Finding]bool{}
	return slices.DeleteFunc(findings, func(f report.Finding) bool {
		defer func() { seen[f] = true }()
		return seen[f]
	})
}

// describeChanges says which clusters each changed file reaches.
func (p *planner) describeChanges(r *report.Report, changes []tree.Change) {
	appliers := map[string]map[*inventory.Cluster]bool{}
	add := func(file string, clusters []*inventory.Cluster) {
		if appliers[file] == nil {
			appliers[file] = map[*inventory.Cluster]bool{}
		}
		for _, c := range clusters {
			appliers[file][c] = true
		}
	}
	for _, o := range p.repo.Objects {
		if o.Overlay == nil {
			add(o.Origin.File.Path, o.Clusters)
		}
	}
	for _, o := range p.repo.Overlays {
		for _, k := range o.Root.Reach() {
			for _, file := range k.Files() {
				add(file, o.Clusters)
			}
		}
	}
	reached := map[*inventory.Cluster]bool{}
	for _, c := range changes {
		for _, editor := range p.last.editors[c.Path] {
			add(c.Path, editor.Clusters)
		}
		clusters := slices.DeleteFunc(slices.Clone(p.repo.Clusters), func(cluster *inventory.Cluster) bool {
			return !appliers[c.Path][cluster] && (p.repo.Tree.IsFile(c.Path) || !cluster.Scans(c.Path))
		})
		for _, cluster := range clusters {
			reached[cluster] = true
		}
		r.Changes = append(r.Changes, report.Change{File: c.Path, Action: action(p.repo.Tree, c), Clusters: names(clusters)})
		if len(clusters) > 1 && p.repo.Tree.IsFile(c.Path) {
			r.Findings = append(r.Findings, sharedChange.At(c.Path, 1, "the change reaches %s", rules.List(names(clusters))))
		}
	}
	hasRows := map[string]bool{}
	for _, release := range r.Releases {
		for _, name := range release.Clusters {
			hasRows[name] = true
		}
	}
	for _, c := range p.repo.Clusters {
		if !c.Assumed || reached[c] || hasRows[c.Name] {
			r.Clusters = append(r.Clusters, report.Cluster{Name: c.Name, Paths: c.Paths, Assumed: c.Assumed, Reached: reached[c]})
		}
	}
}

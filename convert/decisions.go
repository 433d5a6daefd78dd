package convert

import (
	"slices"

	"fluxmigrate/internal/fleet"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// answerTarget gives the questions about the target the answer that `migrate plan` has.
func (s *stages) answerTarget(r *report.Report) {
	if !slices.ContainsFunc(r.Findings, releases.RulesOutTarget) {
		return
	}
	answer, settle := fleet.AdviseTarget(s.repo, s.target)
	for i, f := range r.Findings {
		if releases.RulesOutTarget(f) {
			r.Findings[i].Answer, r.Findings[i].Settle = answer, settle
		}
	}
}

// describeTouched names, on each release, the decisions that bear on it and whose findings are not its own.
func (s *stages) describeTouched(r *report.Report, appliers map[string]map[*inventory.Cluster]bool) {
	byImage := map[rowKey][]string{}
	for o, ids := range s.images.Touched() {
		byImage[keyOf(releases.Row(o))] = ids
	}
	for _, rule := range r.Rules {
		if rule.Question == "" {
			continue
		}
		found := subset.Where(r.Findings, func(f report.Finding) bool { return f.Rule == rule.ID && f.Release == "" })
		if len(found) == 0 {
			continue
		}
		clusters := s.clustersOf(found, appliers)
		for i, row := range r.Releases {
			touches := slices.ContainsFunc(row.Clusters, func(name string) bool { return clusters[name] })
			if rule.Harm == report.StopsUpdates { // It bears only on releases with such an image.
				touches = slices.Contains(byImage[keyOf(row)], rule.ID)
			}
			if touches {
				r.Releases[i].TouchedBy = append(r.Releases[i].TouchedBy, rule.ID)
			}
		}
	}
}

// clustersOf returns the names of the clusters that some findings are about: those of the fluxd that a finding's place defines,
// or else those that apply its file. Where nothing tells, it is about all.
func (s *stages) clustersOf(findings []report.Finding, appliers map[string]map[*inventory.Cluster]bool) map[string]bool {
	type place struct {
		file string
		line int
	}
	byFluxd := map[place][]string{}
	for _, c := range s.repo.Clusters {
		if c.Fluxd != nil {
			file, line := c.Fluxd.Object.Position()
			byFluxd[place{file, line}] = append(byFluxd[place{file, line}], c.Name)
		}
	}
	names := map[string]bool{}
	for _, f := range findings {
		own := byFluxd[place{f.File, f.Line}]
		if name, ok := s.sync.Clusters[f.File]; ok {
			own = []string{name}
		}
		if len(own) == 0 {
			for c := range appliers[f.File] {
				own = append(own, c.Name)
			}
		}
		if len(own) == 0 {
			own = inventory.Names(s.repo.Clusters)
		}
		for _, name := range own {
			names[name] = true
		}
	}
	return names
}

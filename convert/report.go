package convert

import (
	"maps"
	"slices"

	"fluxmigrate/internal/fleet"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/syncmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/fluxsync"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var sharedChange = rules.Declare(rules.Rule{
	ID: "reaches-several-clusters", Severity: report.Note, Scope: report.ScopeRepository,
	Title:  "A changed file reaches more than one cluster",
	Why:    "Once it is merged, each of them gets the change at its next sync.",
	Remedy: "Hand over all of these clusters before you merge.",
})

// report joins what the stages have found.
func (s *stages) report() *report.Report {
	r := &report.Report{
		Command: "convert", Target: &report.Target{Flux: s.target.Name, Kubernetes: s.target.Kubernetes},
		Releases: s.releases.Releases, Findings: slices.Concat(s.releases.Findings, s.templates.Findings),
	}
	s.describeImages(r)
	appliers := s.describeChanges(r)
	s.describeChangedFiles(r)
	s.describeLive(r)
	s.describeSync(r)
	s.describeReach(r)
	s.describeModel(r)
	r.Findings = append(r.Findings, fleet.CheckVersions(s.repo, s.target)...)
	r.Findings = releases.Unique(r.Findings)
	r.Rules = rules.Named(r.Findings)
	s.answerTarget(r)
	s.describeTouched(r, appliers)
	return r
}

// describeModel adds what Flux v2 will refuse or change when it applies the repository.
func (s *stages) describeModel(r *report.Report) {
	synced := s.repo
	if s.repo.Config.Sync || s.repo.Config.RemoveFluxV1 { // Otherwise only releases have changed, which the check leaves out.
		synced = s.repo.Later(s.repo.Tree.With(s.sync.Changes))
	}
	r.Findings = append(r.Findings, syncmodel.Check(synced, s.target)...)
	if s.repo.Config.Inspecting {
		r.Findings = append(r.Findings, fluxsync.Preview(s.repo)...)
	}
	for _, change := range syncmodel.Patches(s.repo, s.target) {
		if fluxapi.IsToolkit(change.Object.ID) || s.sync.Settles(change.Finding) {
			continue
		}
		r.Findings = append(r.Findings, change.Finding)
		file, line := change.Object.Position()
		for i, row := range r.Releases {
			if row.File == file && row.Line == line && row.Overlay == change.Object.OverlayDir() && row.Status != report.Blocked {
				r.Releases[i].Status, r.Releases[i].Findings = report.Check, append(slices.Clip(row.Findings), change.Finding)
			}
		}
	}
}

// describeImages adds that stage's findings, and has each release with a warning among them checked.
func (s *stages) describeImages(r *report.Report) {
	r.Findings = append(r.Findings, s.images.Findings...)
	type release struct{ file, key string }
	warned := map[release]bool{}
	for _, f := range s.images.Findings {
		if f.Severity == report.Warning {
			warned[release{f.File, f.Release}] = true
		}
	}
	for i, row := range r.Releases {
		if row.Status == report.Ready && warned[release{row.File, row.Namespace + "/" + row.Name}] {
			r.Releases[i].Status = report.Check
		}
	}
}

// describeChanges says which clusters each changed file reaches. It returns the clusters that apply each file.
func (s *stages) describeChanges(r *report.Report) map[string]map[*inventory.Cluster]bool {
	appliers := map[string]map[*inventory.Cluster]bool{}
	add := func(file string, clusters []*inventory.Cluster) {
		if appliers[file] == nil {
			appliers[file] = map[*inventory.Cluster]bool{}
		}
		for _, c := range clusters {
			appliers[file][c] = true
		}
	}
	for _, o := range s.repo.Objects {
		if o.Overlay == nil {
			add(o.Origin.File.Path, o.Clusters)
		}
	}
	for _, o := range s.repo.Overlays {
		for _, k := range o.Root.Reach() {
			for _, file := range k.Files() {
				add(file, o.Clusters)
			}
		}
	}
	reached, order := map[*inventory.Cluster]bool{}, map[*inventory.Cluster]int{}
	for i, c := range s.repo.Clusters {
		order[c] = i
	}
	for _, c := range s.sync.Changes {
		for _, owner := range slices.Concat(s.releases.Owners[c.Path], s.images.Owners[c.Path]) {
			add(c.Path, owner.Clusters)
		}
		if !s.repo.Tree.IsFile(c.Path) {
			add(c.Path, s.repo.Scanners(c.Path))
		}
		clusters := slices.SortedFunc(maps.Keys(appliers[c.Path]), func(a, b *inventory.Cluster) int { return order[a] - order[b] })
		clusters = slices.DeleteFunc(clusters, func(cluster *inventory.Cluster) bool { return !s.repo.Exists(cluster) })
		names := make([]string, len(clusters))
		for i, cluster := range clusters {
			names[i], reached[cluster] = cluster.Name, true
		}
		r.Changes = append(r.Changes, report.Change{File: c.Path, Action: s.repo.Tree.Action(c), Clusters: names})
		if len(clusters) > 1 && s.repo.Tree.IsFile(c.Path) {
			r.Findings = append(r.Findings, sharedChange.At(c.Path, 1, "the change reaches %s", rules.List(names)))
		}
	}
	hasRows := map[string]bool{}
	for _, release := range r.Releases {
		for _, name := range release.Clusters {
			hasRows[name] = true
		}
	}
	for _, c := range s.repo.Clusters {
		if !c.Assumed || reached[c] || hasRows[c.Name] {
			r.Clusters = append(r.Clusters, report.Cluster{Name: c.Name, Paths: c.Paths, Assumed: c.Assumed, Reached: reached[c]})
		}
	}
	return appliers
}

// rowKey tells the releases of a report apart.
type rowKey struct {
	file, overlay, namespace, name string
	line                           int
}

func keyOf(r report.Release) rowKey { return rowKey{r.File, r.Overlay, r.Namespace, r.Name, r.Line} }

// describeChangedFiles gives each release the files that change for its sake.
func (s *stages) describeChangedFiles(r *report.Report) {
	files := map[rowKey][]string{}
	for _, c := range r.Changes {
		for _, owner := range slices.Concat(s.releases.Owners[c.File], s.images.Owners[c.File]) {
			key := keyOf(releases.Row(owner))
			files[key] = append(files[key], c.File)
		}
	}
	for i, release := range r.Releases {
		r.Releases[i].ChangedFiles = slices.Compact(files[keyOf(release)])
	}
}

// describeLive adds the cluster's facts to a report.
func (s *stages) describeLive(r *report.Report) {
	l := s.repo.Live
	if l == nil {
		return
	}
	facts := map[rowKey]*inventory.Running{}
	for o, running := range l.Releases {
		facts[keyOf(releases.Row(o))] = running
	}
	for i, release := range r.Releases {
		if running := facts[keyOf(release)]; running != nil {
			r.Releases[i].Live = &running.LiveRelease
		}
	}
	summary := l.Summary
	r.Live, r.Findings = &summary, append(r.Findings, l.Findings...)
}

// describeSync adds that stage's findings, and takes out the releases and findings that it has dealt with.
func (s *stages) describeSync(r *report.Report) {
	r.Releases = slices.DeleteFunc(r.Releases, func(row report.Release) bool { return s.sync.Removed[row.Namespace+"/"+row.Name] })
	r.Findings = append(slices.DeleteFunc(r.Findings, s.sync.Settles), s.sync.Findings...)
	for i, c := range r.Changes {
		if name, ok := s.sync.Clusters[c.File]; ok {
			r.Changes[i].Clusters = []string{name}
			if j := slices.IndexFunc(r.Clusters, func(c report.Cluster) bool { return c.Name == name }); j >= 0 {
				r.Clusters[j].Reached = true
			}
		}
	}
}

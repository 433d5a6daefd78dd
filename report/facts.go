package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// fact is one labelled line of a summary.
type fact struct{ Label, Text string }

// The page shows these facts in places of their own.
const sourceLabel, effortLabel = "Source", "Effort"

// outlook returns what a reader wants to know right after the counts.
func (r *Report) outlook() []fact {
	var all []fact
	if r.converts() && r.count(Blocked) == 0 && len(r.Releases) > 0 && r.standing().Blockers > 0 { // The counts look as if all were well.
		all = append(all, fact{"Found", r.faults()})
	}
	if len(r.Removed) > 0 {
		all = append(all, fact{"Removed", abridge(r.Removed, 200)})
	}
	if r.converts() && r.count(Check) > 0 {
		all = append(all, fact{effortLabel, r.looks().describe()})
	}
	if files := r.unsynced(); len(files) == 1 {
		all = append(all, fact{"At risk", "1 file stops syncing unless someone acts: " + files[0]})
	} else if len(files) > 1 {
		all = append(all, fact{"At risk", fmt.Sprintf("%d files stop syncing unless someone acts: %s", len(files), abridge(files, 60))})
	}
	if p := r.progress(); p != nil {
		all = append(all, fact{"Progress", p.describe()})
	}
	return all
}

// facts returns what every format says of the report's scope and of the cluster.
func (r *Report) facts() []fact {
	var all []fact
	if r.Repository != nil {
		all = append(all, fact{sourceLabel, r.Repository.describe()})
	}
	if r.Since != "" && len(r.Releases) > 0 {
		all = append(all, fact{"Scope", "only the releases that changes since " + r.Since + " affect"})
	}
	if n := len(ordered(r.Accepted)); n > 0 {
		all = append(all, fact{"Accepted", plural(n, "finding")})
	}
	if r.NotDeployed != nil {
		all = append(all, fact{"Outside", r.NotDeployed.describe()})
	}
	if r.Live != nil {
		all = append(all, r.liveFacts()...)
	}
	return all
}

// overview is outlook and facts, with those that text words in its own way.
func (r *Report) overview() []fact {
	all := r.outlook()
	if r.Target != nil {
		all = append(all, fact{"Target", fmt.Sprintf("Flux %s, which needs Kubernetes %s or later", r.Target.Flux, r.Target.Kubernetes)})
	}
	if len(r.Changes) > 0 && r.Plan == nil {
		all = append(all, fact{"Changes", plural(len(r.Changes), "file")})
	}
	known := r.rulesByID()
	for _, a := range r.actionsOf(Blocker) {
		if known[a.Rule].Last {
			all = append(all, fact{"For last", a.Title + " (" + plural(a.Releases, "release") + ")"})
		}
	}
	return append(all, r.facts()...)
}

func (r *Repository) describe() string {
	switch {
	case r.Commit == "":
		return r.Name
	case r.Name == "":
		return "a checkout of commit " + r.shortCommit()
	}
	return "a checkout of " + r.Name + " at commit " + r.shortCommit()
}

func (r *Repository) shortCommit() string { return string(first([]rune(r.Commit), 12)) }

func (r *Report) liveFacts() []fact {
	live := r.Live
	source := live.Source
	if live.Kubernetes != "" {
		source += ", Kubernetes " + live.Kubernetes
	}
	if live.Flux != "" {
		source += ", Flux " + live.Flux
	}
	if len(live.Clusters) > 0 {
		source += ", which syncs " + strings.Join(live.Clusters, ", ")
	}
	all := []fact{{"Live", source}}
	for _, t := range live.Tillers {
		state := "not running"
		if t.Running {
			state = "running"
		}
		text := fmt.Sprintf("%s in %s storage of %s, %s", plural(t.Releases, "release"), t.Storage, t.Namespace, state)
		if !t.Supported {
			text += "; its records cannot be read"
		}
		all = append(all, fact{"Tiller", text})
	}
	held := map[Holder]int{}
	for _, release := range r.Releases {
		if release.Live != nil {
			held[release.Live.Helm]++
		}
	}
	var parts []string
	for _, h := range []Holder{HeldByV2, HeldByV3, HeldByBoth, HeldByNone, HolderUnknown} {
		if held[h] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", held[h], h.describe()))
		}
	}
	if len(live.Unowned) > 0 {
		parts = append(parts, fmt.Sprintf("%d more with no manifest", len(live.Unowned)))
	}
	if len(parts) > 0 {
		all = append(all, fact{"Storage", strings.Join(parts, ", ")})
	}
	return all
}

func (r *Report) unseen() []string {
	all := slices.Clone(r.Unseen)
	if r.Live != nil {
		for _, gap := range r.Live.Unseen {
			all = append(all, strings.TrimSuffix(gap, ".")+".")
		}
	}
	return all
}

func (r *Report) unowned() []string {
	if r.Live == nil {
		return nil
	}
	return each(r.Live.Unowned, StoredRelease.describe)
}

func (h Holder) describe() string {
	return cmp.Or(map[Holder]string{
		HeldByV2: "in Helm v2", HeldByV3: "in Helm v3", HeldByBoth: "in both Helms", HeldByNone: "not installed",
	}[h], "not known")
}

func (s StoredRelease) describe() string {
	name := strings.TrimPrefix(s.Namespace+"/"+s.Name, "/")
	text := fmt.Sprintf("%s %s (%s), revision %d, %s", name, s.Helm.describe(), s.StorageNamespace, s.Revision, s.Status)
	if s.Chart != "" {
		text += ", chart " + strings.TrimSpace(s.Chart+" "+s.ChartVersion)
	}
	return text
}

func (l *LiveRelease) describe() string {
	parts := each(l.Stored, StoredRelease.describe)
	if len(parts) == 0 {
		parts = []string{l.Helm.describe()}
	}
	if len(l.ValuesNotInGit) > 0 {
		parts = append(parts, "values not in Git: "+strings.Join(l.ValuesNotInGit, ", "))
	}
	return strings.Join(parts, "; ")
}

// facts describes one release.
func (r Release) facts() []fact {
	all := []fact{
		{"Defined at", Finding{File: r.File, Line: r.Line}.position()},
		{"Overlay", r.Overlay},
		{"Clusters", strings.Join(r.Clusters, ", ")},
		{"Helm name", r.HelmName},
		{"API", r.APIVersion},
	}
	if r.Live != nil {
		all = append(all, fact{"Live", r.Live.describe()})
	}
	if v := r.Verification; v != nil && v.Rendered {
		all = append(all, fact{"Rendered", v.Detail})
	} else if v != nil {
		all = append(all, fact{"Not rendered", v.Detail})
	}
	return slices.DeleteFunc(all, func(f fact) bool { return f.Text == "" })
}

package report

import (
	"fmt"
	"slices"
	"strings"
)

// Plan answers what a team asks before it starts: which target, in which order, and what each cluster must have.
type Plan struct {
	// RuledOut is set if the evidence speaks against the report's target.
	RuledOut *RuledOut `json:"ruledOut,omitempty"`
	// Targets holds every supported Flux, newest first.
	Targets []PlanTarget `json:"targets"`
	// RemovedAPIs are the manifests that the Kubernetes of some target refuses.
	RemovedAPIs []RemovedAPI `json:"removedAPIs"`
	Waves       []Wave       `json:"waves"`
	// Done names the clusters with no legacy release left to convert, and no fluxd left to replace.
	Done      []string `json:"done"`
	Checklist []Task   `json:"checklist"`
}

// RuledOut says why a target cannot be used, and what to do.
type RuledOut struct {
	Why    string `json:"why"`
	Advice string `json:"advice"`
	// Setting is the line for .migrate.yaml. It is empty if no other target is better.
	Setting string `json:"setting,omitempty"`
}

// PlanTarget is one Flux that could be the target.
type PlanTarget struct {
	Target
	// Fits is false if the clusters cannot run it as they are.
	Fits     bool     `json:"fits"`
	FixFirst []string `json:"fixFirst"`
}

// RemovedAPI is a manifest whose API version Kubernetes no longer serves.
type RemovedAPI struct {
	File      string `json:"file"`
	Line      int    `json:"line"`
	API       string `json:"api"`
	RemovedIn string `json:"removedIn"`
}

// Wave is some clusters that are converted in one change.
type Wave struct {
	Clusters []string `json:"clusters"`
	// Releases counts the legacy releases of its clusters, and Blocked those of them that do not convert yet.
	Releases int `json:"releases"`
	Blocked  int `json:"blocked"`
	// Together holds those of its clusters that cannot be parted.
	Together []Together `json:"together"`
	Command  string     `json:"command"`
}

// Together is some clusters that must move at once, because they sync the same folders.
type Together struct {
	Clusters []string `json:"clusters"`
	Folders  []string `json:"folders"`
}

// Task is one thing that some clusters must have before their hand-over.
type Task struct {
	// Kind is kubernetes, controllers, secret, sops, identity, copy, charts, storage, images or settings.
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Command is to be run once for each of the clusters. Its words in capitals are to be filled in.
	Command  string   `json:"command"`
	Clusters []string `json:"clusters"`
}

// planView is a plan in the words that every format shows. Its fields are exported for the page's template.
type planView struct {
	RuledOut *RuledOut
	Targets  []targetRow
	// Blockers are to be cleared whatever the target is.
	Blockers []string
	Removed  []string
	Waves    []waveView
	Done     string
	Lists    []taskList
	Caveat   string
}

type targetRow struct {
	Flux, Kubernetes, Fix string
	Chosen, Fits          bool
}

type waveView struct {
	Title, Command string
	Reasons        []string
}

// taskList is the tasks that the same clusters have.
type taskList struct {
	Title    string
	Tasks    []Task
	clusters []string
}

// planView returns nil for a report with no plan.
func (r *Report) planView() *planView {
	p := r.Plan
	if p == nil {
		return nil
	}
	v := &planView{RuledOut: p.RuledOut, Lists: p.taskLists(), Done: strings.Join(p.Done, ", ")}
	for i, t := range p.Targets {
		row := targetRow{Flux: t.Flux, Kubernetes: t.Kubernetes, Fix: strings.Join(t.FixFirst, "; "), Fits: t.Fits}
		row.Chosen = r.Target != nil && r.Target.Flux == t.Flux
		if row.Fix == "" {
			row.Fix = "nothing"
		} else if i > 0 && slices.Equal(t.FixFirst, p.Targets[i-1].FixFirst) {
			row.Fix = "the same"
		}
		v.Targets = append(v.Targets, row)
	}
	known := r.rulesByID()
	for _, a := range r.actions() {
		if a.Severity == Blocker && !known[a.Rule].Last {
			v.Blockers = append(v.Blockers, fmt.Sprintf("%s (%s): `migrate explain %s`", a.Title, plural(a.Releases, "release"), a.Rule))
		}
	}
	if len(v.Blockers) > 0 {
		v.Caveat = "Blocked releases may add to this list once they convert."
	}
	v.Removed = each(p.RemovedAPIs, func(old RemovedAPI) string {
		return fmt.Sprintf("%s: %s, removed in %s", Finding{File: old.File, Line: old.Line}.position(), old.API, old.RemovedIn)
	})
	v.Waves = each(p.Waves, func(w Wave) waveView { return w.view(p.size() == 1) })
	return v
}

// size counts the clusters.
func (p *Plan) size() int {
	n := len(p.Done)
	for _, w := range p.Waves {
		n += len(w.Clusters)
	}
	return n
}

func (w Wave) view(onlyCluster bool) waveView {
	size := plural(w.Releases, "release")
	if w.Blocked > 0 {
		size += fmt.Sprintf(", %d blocked", w.Blocked)
	}
	who := strings.Join(w.Clusters, ", ")
	if onlyCluster {
		who = "The one cluster"
	}
	v := waveView{Title: fmt.Sprintf("%s (%s)", who, size), Command: w.Command}
	for _, t := range w.Together {
		names := strings.Join(t.Clusters, ", ")
		if len(t.Clusters) == len(w.Clusters) {
			names = "They"
		}
		v.Reasons = append(v.Reasons, fmt.Sprintf("%s must move together, since they sync %s.", names, strings.Join(t.Folders, ", ")))
	}
	return v
}

// taskLists puts the tasks of the most clusters first, so that each stands once.
func (p *Plan) taskLists() (lists []taskList) {
	for _, task := range p.Checklist {
		i := slices.IndexFunc(lists, func(list taskList) bool { return slices.Equal(list.clusters, task.Clusters) })
		if i < 0 {
			i, lists = len(lists), append(lists, taskList{Title: strings.Join(task.Clusters, ", "), clusters: task.Clusters})
		}
		if p.size() == 1 {
			lists[i].Title = "The one cluster"
		} else if len(task.Clusters) == p.size() {
			lists[i].Title = "Every cluster"
		}
		lists[i].Tasks = append(lists[i].Tasks, task)
	}
	slices.SortStableFunc(lists, func(a, b taskList) int { return len(b.clusters) - len(a.clusters) })
	return lists
}

// forJSON returns a copy in which no list is nil.
func (p *Plan) forJSON() *Plan {
	if p == nil {
		return nil
	}
	full := Plan{RuledOut: p.RuledOut, Targets: list(p.Targets), Waves: list(p.Waves), Done: list(p.Done), Checklist: list(p.Checklist)}
	full.RemovedAPIs = list(p.RemovedAPIs)
	for i := range full.Targets {
		full.Targets[i].FixFirst = list(full.Targets[i].FixFirst)
	}
	for i := range full.Waves {
		full.Waves[i].Together = list(full.Waves[i].Together)
	}
	return &full
}

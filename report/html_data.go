package report

import (
	"cmp"
	"fmt"
	"slices"
)

// pageData is what the page's script draws. Every text in it is inert. Its lists refer to each other by index.
type pageData struct {
	States   []pageState   `json:"states"`
	Releases []pageRelease `json:"releases"`
	Items    []pageItem    `json:"items"`
	Files    []pageFile    `json:"files"`
	Charts   []pageChart   `json:"charts"`
	Stored   pageStored    `json:"stored"`
	// Tables names the filters by which a table of counts says more than the total does.
	Tables []string `json:"tables"`
	// PlanClusters holds the clusters of each wave of a plan, and then of each of its checklists.
	PlanClusters [][]string `json:"planClusters"`
}

type pageState struct {
	State Status `json:"state"`
	Label string `json:"label"`
	// Before is the count in the baseline, if there is one.
	Before *int `json:"before,omitempty"`
}

type pageRelease struct {
	// ID stands for the release in the page's address. It holds no line, so that a link also fits a later report.
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	State     Status   `json:"state"`
	Label     string   `json:"label"`
	Namespace string   `json:"namespace"`
	Overlay   string   `json:"overlay"`
	File      string   `json:"file"`
	Clusters  []string `json:"clusters"`
	// Look says whether it needs a look of its own, "needed" or "none". It is empty for a release that does not convert.
	Look      string      `json:"look"`
	Facts     [][2]string `json:"facts"`
	BlockedBy []string    `json:"blockedBy"`
	Documents []Span      `json:"documents"`
	// Changes are the changes to its documents, and then the other files that change for it.
	Changes []pageChange `json:"changes"`
}

type pageChart struct {
	Label    string   `json:"label"`
	State    string   `json:"state"`
	URL      string   `json:"url"`
	Detail   string   `json:"detail"`
	Releases []string `json:"releases"`
}

// pageStored is the Helm releases that have no manifest.
type pageStored struct {
	Releases []StoredRelease `json:"releases"`
	Clusters []string        `json:"clusters"`
	// Rule has a note on each of them that is installed. The list takes the place of those notes.
	Rule Rule `json:"rule"`
	// Unsure is true if the object that stands for one may be among those that were not seen.
	Unsure bool `json:"unsure"`
}

// pageIDs counts the uses of each ID.
type pageIDs map[string]int

// add returns an ID, with a number after it if it is taken.
func (taken pageIDs) add(id string) string {
	taken[id]++
	if taken[id] == 1 {
		return id
	}
	return fmt.Sprint(id, "~", taken[id])
}

// unownedRule is the ID of pageStored's rule.
const unownedRule = "release-without-owner"

func (r *Report) pageData(todo agenda) pageData {
	data := pageData{
		States: r.pageStates(), Releases: r.pageReleases(), Items: r.pageItems(todo), Stored: r.pageStored(),
		Tables: each(r.usefulBreakdowns(), func(b breakdown) string { return b.Title }), PlanClusters: r.planClusters(),
	}
	data.Charts = each(r.Charts, func(c Chart) pageChart {
		return pageChart{inert(c.label()), inert(c.State), inert(c.URL), inert(c.Detail), each(c.Releases, inert)}
	})
	files, byRelease := r.pageChanges()
	data.Files = files
	for i, changes := range byRelease {
		data.Releases[i].Changes = changes
	}
	return data
}

func (r *Report) pageStates() []pageState {
	all := make([]pageState, len(states))
	for i, state := range states {
		all[i] = pageState{State: state, Label: r.labels()[i]}
		if r.Baseline != nil && r.Baseline.labels() == r.labels() {
			all[i].Before = new(r.Baseline.tally()[i])
		}
	}
	return all
}

func (r *Report) pageReleases() []pageRelease {
	taken := pageIDs{}
	return each(r.Releases, func(release Release) pageRelease {
		own := pageRelease{
			ID:   taken.add(inert(release.key() + "@" + cmp.Or(release.Overlay, release.File))),
			Name: inert(release.key()), State: r.state(release), Label: r.label(release),
			Namespace: inert(release.Namespace), Overlay: inert(release.Overlay), File: inert(release.File),
			Clusters: each(release.Clusters, inert), BlockedBy: list(release.BlockedBy),
			Facts:     each(release.facts(), func(f fact) [2]string { return [2]string{f.Label, inert(f.Text)} }),
			Documents: each(release.Documents, func(s Span) Span { return Span{inert(s.File), s.Line, s.EndLine} }),
		}
		if r.converts() && release.converts() {
			own.Look = "none"
			if release.needsLook() {
				own.Look = "needed"
			}
		}
		return own
	})
}

func (r *Report) pageStored() pageStored {
	live := cmp.Or(r.Live, &Live{})
	return pageStored{
		Clusters: each(live.Clusters, inert), Rule: r.rulesByID()[unownedRule], Unsure: len(live.Unseen) > 0,
		Releases: each(live.Unowned, func(s StoredRelease) StoredRelease {
			for _, text := range []*string{&s.Namespace, &s.Name, &s.StorageNamespace, &s.Status, &s.Chart, &s.ChartVersion} {
				*text = inert(*text)
			}
			return s
		}),
	}
}

func (r *Report) planClusters() [][]string {
	plan := cmp.Or(r.Plan, &Plan{})
	return list(slices.Concat(
		each(plan.Waves, func(w Wave) []string { return each(w.Clusters, inert) }),
		each(plan.taskLists(), func(l taskList) []string { return each(l.clusters, inert) }),
	))
}

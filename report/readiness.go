package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// tally counts releases by state, in the order of states.
type tally [4]int

var states = [4]Status{Ready, Check, Blocked, Migrated}

// The columns of a tally.
const readyColumn, checkColumn, blockedColumn, migratedColumn = 0, 1, 2, 3

// state is the release's status or, for a comparison, the status whose place and colour its outcome takes.
func (r *Report) state(release Release) Status {
	switch {
	case r.Command != "verify" || release.Status == Migrated:
		return release.Status
	case release.Verification == nil:
		return Check
	case release.Verification.Same:
		return Ready
	}
	return Blocked
}

func (r *Report) labels() [4]string {
	if r.Command == "verify" {
		return [4]string{"no difference found", "not converted", "different", "on Flux v2 before"}
	}
	return [4]string{"ready", "to check", "blocked", "already on Flux v2"}
}

func (r *Report) label(release Release) string {
	if r.Command == "verify" {
		return strings.TrimPrefix(outcomeNames[release.outcome()].label, "with ")
	}
	return r.labels()[r.column(release)]
}

func (r *Report) column(release Release) int {
	return max(slices.Index(states[:], r.state(release)), 0)
}

func (r *Report) tally() (t tally) {
	for _, release := range r.Releases {
		t[r.column(release)]++
	}
	return t
}

func (r *Report) title() string {
	switch r.Command {
	case "verify":
		return "Flux v2 migration check"
	case "plan":
		return "Flux v2 migration plan"
	case "convert", "resolve":
		return "Flux v2 conversion"
	case ChartsCheck:
		return "Charts for Flux v2"
	}
	return "Flux v2 readiness"
}

func (r *Report) headline() string {
	switch {
	case len(r.Releases) == 0 && r.Command == "resolve":
		return "The merge brings no new Helm release."
	case len(r.Releases) == 0 && r.Since != "" && r.faults() != "":
		return "What has changed since " + r.Since + " has " + r.faults() + "."
	case len(r.Releases) == 0 && len(r.Removed) > 0:
		return "The change since " + r.Since + " removes " + plural(len(r.Removed), "Helm release") + "."
	case len(r.Releases) == 0 && r.Since != "":
		return "No Helm release has changed since " + r.Since + "."
	case len(r.Releases) == 0 && r.NotDeployed != nil:
		return "No declared cluster deploys a Helm release from here."
	case len(r.Releases) == 0 && r.Live != nil:
		return "No manifest defines a Helm release."
	case len(r.Releases) == 0:
		return "No Helm releases found."
	case r.Command == ChartsCheck:
		return r.chartsHeadline()
	}
	return plural(len(r.Releases), "release") + ": " + strings.Join(r.totals(), ", ")
}

// faults counts the open blockers and warnings in words. It is "" if there are none.
func (r *Report) faults() string {
	s := r.standing()
	switch {
	case s.Blockers > 0 && s.Warnings > 0:
		return plural(s.Blockers, "blocker") + " and " + plural(s.Warnings, "warning")
	case s.Blockers > 0:
		return plural(s.Blockers, "blocker")
	case s.Warnings > 0:
		return plural(s.Warnings, "warning")
	}
	return ""
}

// totals counts the releases in words.
func (r *Report) totals() (parts []string) {
	if r.Command == "verify" {
		return r.outcomes().parts()
	}
	for i, n := range r.tally() {
		parts = append(parts, fmt.Sprintf("%d %s", n, r.labels()[i]))
	}
	return parts
}

// byUrgency returns the releases with the blocked ones first.
func (r *Report) byUrgency() []Release {
	rank := map[Status]int{Blocked: 0, Check: 1, Ready: 2, Migrated: 3}
	releases := slices.Clone(r.Releases)
	slices.SortStableFunc(releases, func(a, b Release) int { return rank[r.state(a)] - rank[r.state(b)] })
	return releases
}

// breakdown counts the releases of each cluster, overlay or namespace.
type breakdown struct {
	Title string
	Rows  []breakdownRow
}

type breakdownRow struct {
	Name   string
	Counts tally
}

func (r *Report) breakdowns() [3]breakdown {
	return [3]breakdown{
		r.countBy("Cluster", func(release Release) []string { return release.Clusters }),
		r.countBy("Overlay", func(release Release) []string { return []string{release.Overlay} }),
		r.countBy("Namespace", func(release Release) []string { return []string{release.Namespace} }),
	}
}

// usefulBreakdowns returns the breakdowns that say more than the total does.
func (r *Report) usefulBreakdowns() []breakdown {
	all := r.breakdowns()
	if slices.EqualFunc(all[0].Rows, all[1].Rows, func(a, b breakdownRow) bool { return a.Counts == b.Counts }) {
		all[1].Rows = nil // Each cluster is one overlay.
	}
	return slices.DeleteFunc(all[:], func(b breakdown) bool { return len(b.Rows) < 2 })
}

// countBy puts the rows with the most work left first.
func (r *Report) countBy(title string, names func(Release) []string) breakdown {
	counts := map[string]tally{}
	for _, release := range r.Releases {
		for _, name := range names(release) {
			t := counts[name]
			t[r.column(release)]++
			counts[name] = t
		}
	}
	delete(counts, "")
	b := breakdown{Title: title, Rows: []breakdownRow{}}
	for name, t := range counts {
		b.Rows = append(b.Rows, breakdownRow{name, t})
	}
	slices.SortFunc(b.Rows, func(x, y breakdownRow) int {
		blocked, check := y.Counts[blockedColumn]-x.Counts[blockedColumn], y.Counts[checkColumn]-x.Counts[checkColumn]
		return cmp.Or(blocked, check, cmp.Compare(x.Name, y.Name))
	})
	return b
}

// action is clearing one rule everywhere.
type action struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Title    string   `json:"title"`
	Remedy   string   `json:"remedy"`
	// Releases is how many the rule holds back, and Clears how many have nothing else of its severity once this
	// action and those before it are done.
	Releases int `json:"releases"`
	Clears   int `json:"clears"`
}

// actions orders the work: each time, the blocker that frees the most releases; after the blockers, the warnings.
func (r *Report) actions() []action {
	known, all := r.rulesByID(), slices.Concat(r.actionsOf(Blocker), r.actionsOf(Warning))
	last := slices.DeleteFunc(slices.Clone(all), func(a action) bool { return !known[a.Rule].Last })
	return list(append(slices.DeleteFunc(all, func(a action) bool { return known[a.Rule].Last }), last...))
}

func (r *Report) actionsOf(severity Severity) (all []action) {
	known := r.rulesByID()
	waiting := each(r.Releases, func(release Release) []string { return release.heldBy(severity) })
	for slices.ContainsFunc(waiting, func(ids []string) bool { return len(ids) > 0 }) {
		a := bestAction(waiting)
		a.Severity, a.Title, a.Remedy = severity, cmp.Or(known[a.Rule].Title, a.Rule), known[a.Rule].Remedy
		all = append(all, a)
		for i := range waiting {
			waiting[i] = slices.DeleteFunc(waiting[i], func(id string) bool { return id == a.Rule })
		}
	}
	return all
}

func (r Release) heldBy(severity Severity) []string {
	var ids []string
	if (severity == Blocker) != (r.Status == Blocked) {
		return nil
	}
	for _, f := range r.Findings {
		if f.Severity == severity {
			ids = append(ids, f.Rule)
		}
	}
	if len(r.BlockedBy) > 0 {
		ids = slices.Clone(r.BlockedBy)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// bestAction takes the rules that hold back each release, of which there must be some.
func bestAction(waiting [][]string) action {
	byRule := map[string]action{}
	for _, ids := range waiting {
		for _, id := range ids {
			a := byRule[id]
			a.Rule, a.Releases = id, a.Releases+1
			if len(ids) == 1 {
				a.Clears++
			}
			byRule[id] = a
		}
	}
	return slices.MinFunc(slices.Collect(maps.Values(byRule)), func(a, b action) int {
		return cmp.Or(b.Clears-a.Clears, b.Releases-a.Releases, cmp.Compare(a.Rule, b.Rule))
	})
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }

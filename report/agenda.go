package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// agenda is what people have to do about a report. Each finding is in exactly one of its items.
type agenda struct {
	// Decisions are made once, for the repository or for a cluster.
	Decisions []*item
	// First can be done before anything is converted, and brings no new warning. Later is the other work, and Last waits for
	// all of it. A blocker is never first, since a release gets its warnings only once it converts.
	First, Later, Last []*item
	Notes              []*item
}

// section is the items under one heading.
type section struct {
	title string
	items []*item
}

// sections returns the decisions and the work, without the parts that are empty.
func (a agenda) sections() []section {
	all := []section{{"Decisions", a.Decisions}, {"Do first", a.First}, {a.laterTitle(), a.Later}, {"Last", a.Last}}
	return slices.DeleteFunc(all, func(s section) bool { return len(s.items) == 0 })
}

func (a agenda) laterTitle() string {
	if len(a.First) == 0 {
		return "Work"
	}
	return "Then"
}

// agenda takes time in proportion to the number of findings, apart from sorting them. A writer calls it once.
func (r *Report) agenda() agenda { return agendaOf(r.items()) }

func agendaOf(items []*item) (a agenda) {
	for _, it := range items {
		switch {
		case it.Rule.Severity == Note:
			a.Notes = append(a.Notes, it)
		case it.Rule.Last:
			a.Last = append(a.Last, it)
		case it.Question != "":
			a.Decisions = append(a.Decisions, it)
		case it.Rule.First:
			a.First = append(a.First, it)
		default:
			a.Later = append(a.Later, it)
		}
	}
	return a
}

// items returns the most harmful first.
func (r *Report) items() []*item {
	owners, touched := map[Finding][]int{}, map[string][]int{}
	for i, release := range r.Releases {
		for _, f := range release.Findings {
			owners[f] = append(owners[f], i)
		}
		for _, rule := range release.TouchedBy {
			touched[rule] = append(touched[rule], i)
		}
	}
	all := r.itemsByRule(r.Findings, owners)
	// Blockers keep the order of the actions, since what each unblocks counts on those before it.
	turn, unblocks := map[string]int{}, map[string]int{}
	for i, a := range r.actionsOf(Blocker) {
		turn[a.Rule], unblocks[a.Rule] = math.MaxInt32-i, a.Clears
	}
	for _, it := range all {
		if it.Rule.Severity == Blocker && !it.Rule.Last && r.converts() {
			it.unblocks = unblocks[it.Rule.ID]
		}
		if it.Rule.Scope.isWide() && it.Rule.Severity != Note {
			it.Releases = sortedSet(append(it.Releases, touched[it.Rule.ID]...))
			it.ask()
		}
	}
	slices.SortStableFunc(all, func(a, b *item) int {
		return cmp.Or(
			b.urgency()-a.urgency(),
			turn[b.Rule.ID]-turn[a.Rule.ID],
			b.Rule.Harm.rank()-a.Rule.Harm.rank(),
			len(b.Releases)-len(a.Releases),
			cmp.Compare(a.Question, b.Question),
		)
	})
	return all
}

// itemsByRule groups findings, most serious first. owners holds the releases that list each.
func (r *Report) itemsByRule(findings []Finding, owners map[Finding][]int) []*item {
	type kind struct {
		rule       string
		severity   Severity
		isDecision bool
	}
	known, byKind := r.rulesByID(), map[kind]*item{}
	var all []*item
	for _, f := range ordered(findings) {
		key := kind{f.Rule, f.Severity, f.scope().isWide() && known[f.Rule].Question != ""}
		if byKind[key] == nil {
			rule := known[f.Rule]
			rule.ID, rule.Severity, rule.Scope, rule.Title = f.Rule, f.Severity, f.scope(), cmp.Or(rule.Title, f.Rule)
			byKind[key] = &item{Rule: rule}
			all = append(all, byKind[key])
		}
		it := byKind[key]
		it.Findings = append(it.Findings, f)
		if !f.scope().isWide() {
			it.Rule.Scope = ScopeRelease
		}
	}
	for _, it := range all {
		it.findFixes(owners)
	}
	return all
}

// urgency puts blockers before warnings, and before both what stops files from syncing, since nothing else tells of that.
func (it *item) urgency() int {
	if it.Rule.Harm == StopsSync && it.Rule.Severity != Note {
		return Blocker.rank() + 1
	}
	return it.Rule.Severity.rank()
}

// scope also serves a finding that was made without one.
func (f Finding) scope() Scope {
	if f.Scope == "" && f.Release == "" {
		return ScopeRepository
	}
	return cmp.Or(f.Scope, ScopeRelease)
}

func (r Release) converts() bool { return r.Status == Ready || r.Status == Check }

// needsLook reports whether a release has a blocker or a warning for its own owners.
func (r Release) needsLook() bool {
	return r.Status == Blocked ||
		slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity.AtLeast(Warning) && !f.scope().isWide() })
}

// looks counts the releases that convert, and those of them that need no look of their own.
type looks struct {
	Convertible int `json:"convertible"`
	NoLook      int `json:"needNoLook"`
}

func (r *Report) looks() (n looks) {
	for _, release := range r.Releases {
		if release.converts() {
			n.Convertible++
			if !release.needsLook() {
				n.NoLook++
			}
		}
	}
	return n
}

func (n looks) describe() string {
	if n.Convertible == 1 {
		return map[int]string{0: "the release that converts needs a look", 1: "the release that converts needs no look of its own"}[n.NoLook]
	}
	verb := "need no look of their own"
	if n.NoLook == 1 {
		verb = "needs no look of its own"
	}
	return fmt.Sprintf("%d of the %d releases that convert %s", n.NoLook, n.Convertible, verb)
}

// converts reports whether the statuses say how far releases convert, and not how they compare or whether charts are served.
func (r *Report) converts() bool { return r.Command != "verify" && r.Command != ChartsCheck }

// unsynced returns the files that stop syncing unless someone acts.
func (r *Report) unsynced() (files []string) {
	known := r.rulesByID()
	for _, f := range r.Findings {
		if known[f.Rule].Harm == StopsSync && f.Severity != Note && f.Subject != "" {
			files = append(files, f.Subject)
		}
	}
	return sortedSet(files)
}

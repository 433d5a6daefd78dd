package report

import (
	"cmp"
	"maps"
	"slices"
)

// agenda is what people have to do about a report. Each blocker and warning is in exactly one of its items.
type agenda struct {
	// Decisions are made once, for the repository or for a cluster.
	Decisions []*item
	// First can be done before anything is converted, and brings no new warning. Later is the other work, and Last waits for
	// all of it. A blocker is never first, since a release gets its warnings only once it converts.
	First, Later, Last []*item
}

// item is the blockers or warnings of one rule: a decision, or some work.
type item struct {
	// Rule has the severity and the scope of these findings.
	Rule Rule
	// Question and Answer are set for a decision. Settle holds its commands, or lines of .migrate.yaml.
	Question, Answer string
	Settle           []string
	// Releases holds the indexes in Report.Releases of those that it touches, in order.
	Releases []int
	Findings []Finding
	// Fixes divides the findings by the thing to fix. Those that touch the most releases come first.
	Fixes []*fix
}

// fix is the findings with one cause and one remedy.
type fix struct {
	// Subject names the thing to fix. Without one, the findings have the same message.
	Subject  string
	Remedy   string
	Releases []int
	Findings []Finding
}

// agenda takes time in proportion to the number of findings, apart from sorting them. A writer calls it once.
func (r *Report) agenda() agenda {
	var a agenda
	for _, it := range r.items() {
		switch {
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
	known, byKind := r.rulesByID(), map[Rule]*item{}
	var all []*item
	for _, f := range ordered(r.Findings) {
		if f.Severity == Note {
			break
		}
		kind := Rule{ID: f.Rule, Severity: f.Severity, Scope: f.scope()}
		if byKind[kind] == nil {
			rule := known[f.Rule]
			rule.ID, rule.Severity, rule.Scope, rule.Title = kind.ID, kind.Severity, kind.Scope, cmp.Or(rule.Title, f.Rule)
			byKind[kind] = &item{Rule: rule}
			all = append(all, byKind[kind])
		}
		byKind[kind].Findings = append(byKind[kind].Findings, f)
	}
	for _, it := range all {
		it.divide(owners)
		if it.Rule.Scope.isWide() {
			it.Releases = sortedSet(append(it.Releases, touched[it.Rule.ID]...))
			it.ask()
		}
	}
	slices.SortStableFunc(all, func(a, b *item) int {
		return cmp.Or(b.urgency()-a.urgency(), b.Rule.Harm.rank()-a.Rule.Harm.rank(), len(b.Releases)-len(a.Releases))
	})
	return all
}

// urgency puts blockers before warnings, and before both what stops files from syncing, since nothing else tells of that.
func (it *item) urgency() int {
	if it.Rule.Harm == StopsSync {
		return Blocker.rank() + 1
	}
	return it.Rule.Severity.rank()
}

// divide fills in Fixes and Releases. owners holds the releases that list each finding.
func (it *item) divide(owners map[Finding][]int) {
	byCause := map[[2]string]*fix{}
	for _, f := range it.Findings {
		cause := [2]string{f.Subject, ""}
		if f.Subject == "" {
			cause = [2]string{f.Message, f.Remedy}
		}
		if byCause[cause] == nil {
			byCause[cause] = &fix{Subject: f.Subject, Remedy: f.Remedy}
			it.Fixes = append(it.Fixes, byCause[cause])
		}
		own := byCause[cause]
		own.Findings, own.Releases = append(own.Findings, f), append(own.Releases, owners[f]...)
		it.Releases = append(it.Releases, owners[f]...)
	}
	for _, own := range it.Fixes {
		own.Releases = sortedSet(own.Releases)
	}
	it.Releases = sortedSet(it.Releases)
	slices.SortStableFunc(it.Fixes, func(a, b *fix) int { return len(b.Releases) - len(a.Releases) })
}

// ask makes a decision of an item whose rule has a question.
func (it *item) ask() {
	if it.Rule.Question == "" {
		return
	}
	settle := map[string]bool{}
	for _, f := range it.Findings {
		it.Answer = cmp.Or(it.Answer, f.Answer)
		settle[cmp.Or(f.Settle, it.Rule.Settle)] = true
	}
	delete(settle, "")
	it.Question, it.Answer, it.Settle = it.Rule.Question, cmp.Or(it.Answer, it.Rule.Answer), slices.Sorted(maps.Keys(settle))
}

// Heading is the question of a decision, or the title of some work.
func (it *item) Heading() string { return cmp.Or(it.Question, it.Rule.Title) }

// Extent counts what an item touches, as in "80 releases".
func (it *item) Extent() string {
	if len(it.Releases) == 0 {
		return plural(len(it.Findings), "finding")
	}
	return plural(len(it.Releases), "release")
}

func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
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

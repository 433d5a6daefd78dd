package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// item is the findings of one rule and severity: a decision, some work, or notes.
type item struct {
	// Rule has the severity of these findings, and the narrowest of their scopes.
	Rule Rule
	// Question and Answer are set for a decision. Settle holds its commands, or lines of .migrate.yaml.
	Question, Answer string
	Settle           []string
	// Releases holds the indexes in Report.Releases of those that it touches, in order.
	Releases []int
	Findings []Finding
	// Fixes divides the findings by the thing to fix. Those that touch the most releases come first.
	Fixes []*fix
	// unblocks is, for a blocker, how many releases convert once it and the blockers before it are cleared.
	unblocks int
}

// fix is the findings with one cause and one remedy.
type fix struct {
	// Subject names the thing to fix. Without one, the findings have the same message.
	Subject  string
	Remedy   string
	Releases []int
	Findings []Finding
}

// divide groups findings in the order in which each group first comes. With bySubject unset, only their words count.
func divide(findings []Finding, bySubject bool) (all []*fix) {
	type cause struct{ subject, message, remedy string }
	byCause := map[cause]*fix{}
	for _, f := range findings {
		key := cause{message: f.Message, remedy: f.Remedy}
		if bySubject && f.Subject != "" {
			key = cause{subject: f.Subject}
		}
		if byCause[key] == nil {
			byCause[key] = &fix{Subject: key.subject, Remedy: f.Remedy}
			all = append(all, byCause[key])
		}
		byCause[key].Findings = append(byCause[key].Findings, f)
	}
	return all
}

// findFixes fills in Fixes and Releases. owners holds the releases that list each finding.
func (it *item) findFixes(owners map[Finding][]int) {
	it.Fixes = divide(it.Findings, true)
	for _, own := range it.Fixes {
		for _, f := range own.Findings {
			own.Releases = append(own.Releases, owners[f]...)
		}
		own.Releases = sortedSet(own.Releases)
		it.Releases = append(it.Releases, own.Releases...)
	}
	it.Releases = sortedSet(it.Releases)
	slices.SortStableFunc(it.Fixes, func(a, b *fix) int { return len(b.Releases) - len(a.Releases) })
}

// byMessage divides the findings by their words, with those of one thing to fix side by side.
func (it *item) byMessage() []*fix {
	var findings []Finding
	for _, own := range it.Fixes {
		findings = append(findings, own.Findings...)
	}
	return divide(findings, false)
}

// ask makes a decision of an item whose rule has a question. A finding's own answer, line or command goes before the rule's.
func (it *item) ask() {
	if it.Rule.Question == "" {
		return
	}
	settle := map[string]bool{}
	for _, f := range it.Findings {
		it.Answer = cmp.Or(it.Answer, f.Answer)
		if f.Settle == "" && commandStart.MatchString(f.Remedy) {
			f.Settle = f.Remedy
		}
		settle[cmp.Or(f.Settle, it.Rule.Settle)] = true
	}
	delete(settle, "")
	it.Question, it.Answer = it.Rule.Question, cmp.Or(it.Answer, it.Rule.Answer)
	it.Settle = joinLists(slices.Sorted(maps.Keys(settle)))
}

var listSetting = regexp.MustCompile(`^(\w+: \[)(.*)\]$`)

// joinLists makes one of the sorted lines that set the same list, since .migrate.yaml can have a key only once.
func joinLists(lines []string) (joined []string) {
	for _, line := range lines {
		last, parts := len(joined)-1, listSetting.FindStringSubmatch(line)
		if parts != nil && last >= 0 && strings.HasPrefix(joined[last], parts[1]) {
			joined[last] = strings.TrimSuffix(joined[last], "]") + ", " + parts[2] + "]"
		} else {
			joined = append(joined, line)
		}
	}
	return joined
}

func (it *item) isSettledBy(remedy string) bool {
	_, found := slices.BinarySearch(it.Settle, remedy)
	return found
}

// isSetting tells a line of .migrate.yaml from a command.
var isSetting = regexp.MustCompile(`^\w+: `).MatchString

// Heading is the question of a decision, or the title of some work.
func (it *item) Heading() string { return cmp.Or(it.Question, it.Rule.Title) }

// why also says what has happened, where the heading is a question.
func (it *item) why() string {
	if it.Question == "" {
		return it.Rule.Why
	}
	return it.Rule.Title + ". " + it.Rule.Why
}

// remedy is the one that all the findings have, or else the rule's.
func (it *item) remedy() string {
	own := it.Findings[0].Remedy
	if slices.ContainsFunc(it.Findings, func(f Finding) bool { return f.Remedy != own }) {
		return it.Rule.Remedy
	}
	return cmp.Or(own, it.Rule.Remedy)
}

// Extent counts what an item touches, as in "15 images, 80 releases".
func (it *item) Extent() string {
	var parts []string
	lacksSubject := func(own *fix) bool { return own.Subject == "" }
	if it.Rule.Unit != "" && !slices.ContainsFunc(it.Fixes, lacksSubject) {
		parts = append(parts, plural(len(it.Fixes), it.Rule.Unit))
	}
	switch n := len(it.Releases); {
	case n == 0 && len(parts) == 0:
		return plural(len(it.Findings), "finding")
	case n == 0:
	case it.unblocks >= n:
		parts = append(parts, "unblocks "+plural(it.unblocks, "release"))
	case it.unblocks > 0:
		parts = append(parts, fmt.Sprintf("unblocks %d of its %d releases", it.unblocks, n))
	default:
		parts = append(parts, plural(n, "release"))
	}
	return strings.Join(parts, ", ")
}

// subjects names as many of the things to fix as fit a width, each with the number of its releases if it has several.
func (it *item) subjects(width int) string {
	return abridge(each(it.Fixes, func(own *fix) string {
		name := cmp.Or(own.Subject, own.Findings[0].place(), own.Findings[0].Message)
		if len(own.Releases) > 1 {
			name += fmt.Sprintf(" (%d)", len(own.Releases))
		}
		return name
	}), width)
}

func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

// sentence is an item on one line.
func (it *item) sentence() string {
	text := fmt.Sprintf("%s (%s) [%s]", it.Heading(), it.Extent(), it.Rule.ID)
	if it.Question != "" {
		text += " Likely: " + it.Answer + " Settle: " + abridge(it.Settle, 400)
	}
	return text
}

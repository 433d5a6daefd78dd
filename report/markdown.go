package report

import (
	"fmt"
	"io"
	"strings"
)

// A comment on GitHub holds 65,536 characters. These limits count bytes, which are never fewer, and the last leaves
// room to say what is missing. Each part may fill the comment up to its limit, so that it cannot crowd out the next.
const (
	summaryLimit  = 14000
	findingsLimit = 36000
	releasesLimit = 44000
	commentLimit  = 64000
)

const leftOutNotice = "\n**Left out to fit a comment:** %s. The formats `html` and `json` have everything.\n"

// comment is Markdown that stays within a size.
type comment struct {
	*Report
	text    strings.Builder
	limit   int
	missing []string
}

// add appends a part if all of it fits.
func (c *comment) add(part string) bool {
	part = escapeCICommands(part)
	if c.text.Len()+len(part) > c.limit {
		return false
	}
	c.text.WriteString(part)
	return true
}

// section adds as many items as fit between a head and a tail, and returns how many did not.
func (c *comment) section(head string, items []string, tail string) (left int) {
	c.limit -= len(tail)
	started := false
	for _, item := range items {
		if !started {
			item = head + item
		}
		if c.add(item) {
			started = true
		} else {
			left++
		}
	}
	c.limit += len(tail)
	if started {
		c.add(tail)
	}
	return left
}

func (c *comment) omit(n int, noun string) {
	if n > 0 {
		c.missing = append(c.missing, plural(n, noun))
	}
}

func each[T, R any](items []T, format func(T) R) []R {
	all := make([]R, len(items))
	for i, item := range items {
		all[i] = format(item)
	}
	return all
}

func writeMarkdown(w io.Writer, r *Report) error {
	c := &comment{Report: r, limit: summaryLimit}
	c.summary()
	c.limit = (summaryLimit + findingsLimit) / 2
	c.charts()
	c.limit = findingsLimit
	c.findings()
	c.limit = releasesLimit
	c.releases()
	c.limit = commentLimit
	c.diffs()
	if len(c.missing) > 0 {
		fmt.Fprintf(&c.text, leftOutNotice, strings.Join(c.missing, ", "))
	}
	_, err := io.WriteString(w, c.text.String())
	return err
}

func (c *comment) summary() {
	c.add("## " + c.title() + "\n\n**" + plain(c.headline()) + "**\n")
	facts := c.overview()
	for _, gap := range c.unseen() {
		facts = append(facts, fact{"Not seen", gap})
	}
	lines := each(facts, func(f fact) string { return "- " + f.Label + ": " + prose(f.Text) + "\n" })
	c.limit = summaryLimit / 3
	left := c.section("\n", lines, "")
	c.limit = summaryLimit
	left += c.section("\n### Do first\n\n", each(c.firstActions(), func(a action) string {
		return fmt.Sprintf("1. **%s** (%s). %s\n", prose(a.Title), a.Gain(), prose(a.Remedy))
	}), "")
	left += c.section("\n### Next steps\n\n", each(c.NextSteps, func(step string) string { return "1. " + prose(step) + "\n" }), "")
	c.omit(left, "summary line")
	tables, labels := c.usefulBreakdowns(), c.labels()
	for i, b := range tables {
		c.limit = c.text.Len() + (summaryLimit-c.text.Len())/(len(tables)-i)
		noun := strings.ToLower(b.Title)
		head := openDetails("By "+noun) + "| " + b.Title + " | " + strings.Join(labels[:], " | ") + " |\n" +
			"| --- | --: | --: | --: | --: |\n"
		c.omit(c.section(head, each(b.Rows, func(s breakdownRow) string {
			return fmt.Sprintf("| %s | %d | %d | %d | %d |\n", code(s.Name), s.Counts[0], s.Counts[1], s.Counts[2], s.Counts[3])
		}), closeDetails), noun)
	}
}

func (c *comment) findings() {
	groups, left := c.groups(), 0
	if len(groups) > 0 {
		c.add("\n### Findings\n")
	}
	for i, g := range groups {
		// Each rule gets an equal share of what is left, and a blocker more.
		room := (findingsLimit - c.text.Len()) / (len(groups) - i)
		if g.rule.Severity == Blocker {
			room *= 2
		}
		c.limit = min(findingsLimit, c.text.Len()+room)
		title := entities(inert(strings.ReplaceAll(g.rule.Title, "`", "")), "")
		head := openDetails(fmt.Sprintf("<b>%s</b>: %s (%d)", g.rule.Severity, title, g.count))
		if g.rule.Severity == Blocker {
			head = strings.Replace(head, "<details>", "<details open>", 1)
		}
		head += "Why: " + prose(g.rule.Why) + "\n\nFix: " + prose(g.rule.Remedy) + " (" + code(g.rule.ID) + ")\n\n"
		var items []string
		for _, m := range g.messages {
			for _, f := range m.findings {
				item := "- " + where(f) + ": " + plain(f.Message) + "\n"
				if f.Remedy != g.rule.Remedy && f.Remedy != "" {
					item += "  - Fix: " + advice(f.Remedy) + "\n"
				}
				items = append(items, item)
			}
		}
		left += c.section(head, items, closeDetails)
	}
	c.omit(left, "finding")
	c.limit = findingsLimit + 2000
	accepted := ordered(c.Accepted)
	c.omit(c.section(openDetails(plural(len(accepted), "accepted warning")), each(accepted, func(f Finding) string {
		return "- " + code(f.Rule) + " at " + where(f) + ": " + plain(f.Reason) + "\n"
	}), closeDetails), "accepted warning")
}

func where(f Finding) string {
	if text := strings.TrimSpace(code(f.position()) + " " + code(f.Release)); text != "" {
		return text
	}
	return "This run"
}

func (c *comment) releases() {
	columns, rule := "| Release | State | Where |", "| --- | --- | --- |"
	if c.Live != nil {
		columns, rule = columns+" Live |", rule+" --- |"
	}
	head := openDetails(plural(len(c.Releases), "release")) + columns + "\n" + rule + "\n"
	c.omit(c.section(head, each(c.byUrgency(), func(r Release) string {
		row := "| " + code(r.key()) + " | " + c.label(r) + " | " + code(Finding{File: r.File, Line: r.Line}.position())
		if r.Overlay != "" {
			row += " in " + code(r.Overlay)
		}
		if r.Live != nil {
			row += " | " + plain(r.Live.describe())
		}
		return row + " |\n"
	}), closeDetails), "release")
	c.limit += 2000
	c.omit(c.section(openDetails("Helm releases with no manifest"), each(c.unowned(), func(text string) string {
		return "- " + code(text) + "\n"
	}), closeDetails), "unowned Helm release")
}

func (c *comment) diffs() {
	var items []string
	for _, change := range c.Changes {
		if change.Diff != "" {
			added, removed := strings.Count(change.Diff, "\n+"), strings.Count(change.Diff, "\n-")
			name := entities(clip(inert(change.File), maxInline), ":@")
			summary := fmt.Sprintf("<code>%s</code> (+%d −%d)", name, added, removed)
			items = append(items, openDetails(summary)+fenced("diff", change.Diff)+closeDetails)
		}
	}
	c.omit(c.section("\n### Changes\n\nThese diffs are for reading only. They leave out values and comments, unless `--show-values` is given.\n", items, ""), "diff")
}

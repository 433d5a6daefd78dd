package report

import (
	"fmt"
	"io"
	"slices"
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

// fewFindings is the most that a blocker may have and still be open at first.
const fewFindings = 10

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
	a := r.agenda()
	c.summary(a)
	c.limit = (summaryLimit + findingsLimit) / 2
	c.charts()
	c.limit = findingsLimit
	c.findings(a)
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

func (c *comment) summary(a agenda) {
	c.add("## " + c.title() + "\n\n**" + plain(c.headline()) + "**\n")
	facts := c.overview()
	for _, gap := range c.unseen() {
		facts = append(facts, fact{"Not seen", gap})
	}
	lines := each(facts, func(f fact) string { return "- " + f.Label + ": " + prose(f.Text) + "\n" })
	c.limit = summaryLimit / 3
	left := c.section("\n", lines, "")
	c.limit = summaryLimit
	// They come first, as one of them may say not to merge.
	left += c.section("\n### Next steps\n\n", each(c.NextSteps, func(step string) string { return "1. " + prose(step) + "\n" }), "")
	for _, part := range a.sections() {
		left += c.section("\n### "+part.title+"\n\n", each(part.items, markdownItem), "")
	}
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

// markdownItem is a decision or some work, in a numbered list.
func markdownItem(it *item) string {
	text := "1. **" + prose(it.Heading()) + "** (" + it.Extent() + ")"
	if it.Rule.Severity == Blocker && !it.Rule.Last {
		text = "1. Blocker: " + strings.TrimPrefix(text, "1. ")
	}
	if it.Question == "" {
		if it.Fixes[0].Subject != "" {
			text += "\n   - In: " + plain(it.subjects(200))
		}
		return text + "\n   - Fix: " + advice(it.remedy()) + "\n"
	}
	text += "\n   - Likely: " + prose(it.Answer) + "\n"
	const few = 4
	for _, line := range first(it.Settle, few) {
		text += "   - Settle: " + code(line)
		if isSetting(line) {
			text += " in `.migrate.yaml`"
		}
		text += "\n"
	}
	if len(it.Settle) > few {
		text += fmt.Sprintf("   - And %d more, which the findings below give\n", len(it.Settle)-few)
	}
	return text
}

func (c *comment) findings(a agenda) {
	all, left := slices.Concat(a.Decisions, a.First, a.Later, a.Last, a.Notes), 0
	if len(all) > 0 {
		c.add("\n### Findings\n")
	}
	for i, it := range all {
		// Each rule gets an equal share of what is left, and a blocker more.
		room, blocks := (findingsLimit-c.text.Len())/(len(all)-i), it.Rule.Severity == Blocker && !it.Rule.Last
		if blocks {
			room *= 2
		}
		c.limit = min(findingsLimit, c.text.Len()+room)
		title := entities(inert(strings.ReplaceAll(it.Rule.Title, "`", "")), "")
		head := openDetails(fmt.Sprintf("<b>%s</b>: %s (%d)", it.Rule.Severity, title, len(it.Findings)))
		if blocks && len(it.Findings) <= fewFindings {
			head = strings.Replace(head, "<details>", "<details open>", 1)
		}
		head += "Why: " + prose(it.Rule.Why) + "\n\nFix: " + prose(it.Rule.Remedy) + " (" + code(it.Rule.ID) + ")\n\n"
		var lines []string
		said := ""
		for _, m := range it.byMessage() {
			for _, f := range m.Findings {
				line := "- " + where(f) + ": " + plain(f.Message) + "\n"
				if f.Remedy != it.Rule.Remedy && f.Remedy != "" && f.Remedy != said {
					line += "  - Fix: " + advice(f.Remedy) + "\n"
				}
				lines, said = append(lines, line), f.Remedy
			}
		}
		left += c.section(head, lines, closeDetails)
	}
	c.omit(left, "finding")
	c.limit = findingsLimit + 2000
	accepted := ordered(c.Accepted)
	c.omit(c.section(openDetails(plural(len(accepted), "accepted finding")), each(accepted, func(f Finding) string {
		return "- " + code(f.Rule) + " at " + where(f) + ": " + plain(f.Reason) + "\n"
	}), closeDetails), "accepted finding")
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

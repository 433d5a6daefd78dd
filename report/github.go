package report

import (
	"fmt"
	"io"
	"strings"
)

var (
	commandData     = strings.NewReplacer("%", "%25", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	annotationLevel = map[Severity]string{Blocker: "error", Warning: "warning", Note: "notice"}
)

// writeGitHub writes workflow commands. GitHub shows only the first few of each level, so one finding of each item leads.
func writeGitHub(w io.Writer, r *Report) error {
	var b strings.Builder
	var leading, rest []Finding
	items := r.items()
	for _, it := range items {
		leading, rest = append(leading, it.Findings[0]), append(rest, it.Findings[1:]...)
	}
	known := r.rulesByID()
	for _, f := range append(leading, rest...) {
		b.WriteString("::" + annotationLevel[f.level(known[f.Rule])] + " ")
		if r.has(f.File) {
			b.WriteString("file=" + commandProperty.Replace(inert(r.fromGitRoot(f.File))) + ",")
			if f.Line > 0 {
				fmt.Fprintf(&b, "line=%d,", f.Line)
			}
		}
		title := strings.TrimSpace(known[f.Rule].Title + " [" + f.Rule + "]")
		message := clip(inert(r.annotation(f)), 2000)
		if f.Remedy != "" {
			message += "\nFix: " + clip(inert(f.Remedy), 2000)
		}
		if f.scope().isWide() {
			message += "\nScope: " + string(f.scope())
		}
		b.WriteString("title=" + commandProperty.Replace(inert(title)) + "::" + commandData.Replace(message) + "\n")
	}
	summary := strings.Join(r.summaryLines(items), "\n") + "\n"
	_, err := io.WriteString(w, bracketed.Replace(b.String())+escapeCICommands(summary))
	return err
}

// summaryLines is the summary for formats that have only a log or a free text for it.
func (r *Report) summaryLines(items []*item) []string {
	lines := []string{inert(r.headline())}
	for _, f := range r.overview() {
		lines = append(lines, f.Label+": "+inert(f.Text))
	}
	for _, gap := range r.unseen() {
		lines = append(lines, "Not seen: "+inert(gap))
	}
	for _, part := range agendaOf(items).sections() {
		for _, it := range part.items {
			lines = append(lines, inert(strings.TrimSuffix(part.title, "s")+": "+it.sentence()))
		}
	}
	return lines
}

package storage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// jsonVersion rises only if a field changes its meaning or goes.
const jsonVersion = 1

var states = []State{ToConvert, ToDelete, ToRestore, Converted, Deleted, Restored, Unchanged, Continued, Interrupted, Blocked}

// Report returns the findings with their rules.
func (r *Result) Report() *report.Report {
	return &report.Report{Command: r.Command, Findings: r.Findings, Rules: rules.Named(r.Findings), NextSteps: r.NextSteps}
}

// Print writes the result as text or JSON.
func (r *Result) Print(w io.Writer, opts report.Options) error {
	if opts.Format == report.JSON {
		return r.printJSON(w)
	}
	var text strings.Builder
	text.WriteString(r.headline() + "\n")
	r.table(&text, opts.Verbose)
	if len(r.Actions) > 0 {
		text.WriteString("\n")
	}
	for _, action := range r.Actions {
		text.WriteString(rules.Inert(action) + "\n")
	}
	// The report's first paragraph counts a repository's releases; the headline and the table stand in for it.
	var findings strings.Builder
	if err := r.Report().Write(&findings, opts); err != nil {
		return err
	}
	if _, rest, found := strings.Cut(findings.String(), "\n\n"); found {
		text.WriteString("\n" + rest)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (r *Result) headline() string {
	var counts []string
	for _, state := range states {
		if n := r.Count(state); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, strings.ReplaceAll(string(state), "-", " ")))
		}
	}
	line := fmt.Sprintf("%d Helm v2 releases: %s.", len(r.Releases), strings.Join(counts, ", "))
	switch {
	case len(r.Releases) == 1:
		line = strings.Replace(line, "releases", "release", 1)
	case len(r.Releases) > 0:
	case len(r.Helm3) > 0:
		line = fmt.Sprintf("Helm v3 releases with removed APIs: %d.", len(r.Helm3))
	case r.Command == "storage move-config" && len(r.Actions) == 0:
		return "Nothing to carry over."
	case r.Command == "storage move-config":
		line = fmt.Sprintf("Repositories and starters for Helm v3: %d.", len(r.Actions))
	default:
		line = "No records of Helm v2 releases match."
	}
	if !r.Write {
		line += " Nothing was changed."
	}
	return line
}

func (r *Result) table(w io.Writer, verbose bool) {
	const screenful = 40
	if len(r.Releases) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nRELEASE\tTILLER\tSTATUS\tRECORDS\tSTATE\tREVISIONS")
	hidden := 0
	for i, o := range r.Releases {
		if !verbose && i >= screenful && o.State != Blocked {
			hidden++
			continue
		}
		work := cmp.Or(spans(o.Revisions), "-")
		if o.Adopted > 0 {
			work += fmt.Sprintf(" (objects to adopt: %d)", o.Adopted)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n",
			rules.Inert(o.ID()), rules.Inert(o.Tiller.String()), o.Status, o.Stored, o.State, work)
	}
	// The writer is a strings.Builder.
	_ = table.Flush()
	if hidden > 0 {
		fmt.Fprintf(w, "and %d more; --verbose lists them\n", hidden)
	}
}

func (r *Result) printJSON(w io.Writer) error {
	full := *r
	full.Releases, full.Actions = append([]Outcome{}, r.Releases...), append([]string{}, r.Actions...)
	full.Findings = append([]report.Finding{}, r.Findings...)
	slices.SortStableFunc(full.Findings, func(a, b report.Finding) int {
		order := []report.Severity{report.Blocker, report.Warning, report.Note}
		return cmp.Or(slices.Index(order, a.Severity)-slices.Index(order, b.Severity),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Release, b.Release))
	})
	summary := map[State]int{}
	for _, o := range r.Releases {
		summary[o.State]++
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(struct {
		Version int           `json:"version"`
		Summary map[State]int `json:"summary"`
		Result
		Rules []report.Rule `json:"rules"`
	}{jsonVersion, summary, full, rules.Named(r.Findings)})
}

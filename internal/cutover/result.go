package cutover

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// jsonVersion rises only if a field changes its meaning or goes.
const jsonVersion = 1

// Result is what a command found, did, or is about to do.
type Result struct {
	Command string `json:"command"`
	// Cluster is the API server's address.
	Cluster string        `json:"cluster"`
	Phase   journal.Phase `json:"phase"`
	Paths   []string      `json:"paths,omitempty"`
	Merged  string        `json:"merged,omitempty"`
	// Run says who holds the Lease.
	Run         string       `json:"run,omitempty"`
	Backups     []string     `json:"backups,omitempty"`
	Releases    []Release    `json:"releases"`
	Controllers []Controller `json:"controllers,omitempty"`
	// Actions are what would be done, in order.
	Actions   []string         `json:"actions,omitempty"`
	Estimate  *Estimate        `json:"estimate,omitempty"`
	Findings  []report.Finding `json:"findings"`
	NextSteps []string         `json:"nextSteps,omitempty"`
	// Changed is true if this command has changed the cluster, and Error says why it stopped.
	Changed bool   `json:"changed"`
	Error   string `json:"error,omitempty"`

	// The text has shown these findings and backups as the command went. JSON is one report, and has them all.
	confirmed []report.Finding
	written   []string
}

// Release is where one release stands.
type Release struct {
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	HelmName  string        `json:"helmName"`
	State     journal.State `json:"state"`
	// Helm is the one that the operator used: "v2" or "v3".
	Helm string `json:"helm,omitempty"`
	// Before is the operator's last revision, and After the one that adopted the release.
	Before int `json:"before,omitempty"`
	After  int `json:"after,omitempty"`
	// Flux is the reason of the HelmRelease's Ready condition, or "suspended".
	Flux  string `json:"flux,omitempty"`
	Ready bool   `json:"ready,omitempty"`
	// FluxV1 marks a release of Flux v1 itself.
	FluxV1 bool     `json:"fluxV1,omitempty"`
	Steps  []string `json:"steps,omitempty"`
	// Chart says what was rendered to find the Effects.
	Chart   string           `json:"chart,omitempty"`
	Effects []effects.Effect `json:"effects,omitempty"`
}

// Controller is something that the hand-over stops.
type Controller struct {
	kube.Ref
	Role string `json:"role"`
	// State is "running", "stopped" or "removed".
	State string `json:"state"`
}

func rowOf(e *journal.Entry) Release {
	r := Release{Namespace: e.Namespace, Name: e.Name, HelmName: e.Helm, State: e.State, Helm: "v3", Before: e.Before, After: e.After}
	if e.Tiller != nil {
		r.Helm = "v2"
	}
	return r
}

func (r *Result) addEntries(entries []*journal.Entry) {
	for _, e := range entries {
		r.Releases = append(r.Releases, rowOf(e))
	}
}

func (r *Result) addLegacy(objects []*object) {
	for _, o := range objects {
		r.Releases = append(r.Releases, Release{Namespace: o.GetNamespace(), Name: o.GetName(),
			HelmName: legacyIdentity(o).name, State: journal.Legacy, FluxV1: isFluxV1(o)})
	}
}

// Report returns the findings with their rules.
func (r *Result) Report() *report.Report {
	return &report.Report{Command: r.Command, Findings: r.Findings, Rules: rules.Named(r.Findings)}
}

// Print writes the result as text or JSON.
func (r *Result) Print(w io.Writer, opts report.Options) error {
	if opts.Format == report.JSON {
		full := *r
		full.Releases = append([]Release{}, r.Releases...)
		full.Findings = append([]report.Finding{}, slices.Concat(r.confirmed, r.Findings)...)
		full.Backups = slices.Concat(r.Backups, r.written)
		enc := json.NewEncoder(w)
		enc.SetIndent("", "  ")
		return enc.Encode(struct {
			Version int `json:"version"`
			Result
			Rules []report.Rule `json:"rules"`
		}{jsonVersion, full, rules.Named(full.Findings)})
	}
	var out strings.Builder
	fmt.Fprintf(&out, "Cluster %s: %s.\n", rules.Inert(r.Cluster), r.Phase)
	line := func(label string, values ...string) {
		if value := strings.Join(values, ", "); value != "" {
			fmt.Fprintf(&out, "%s: %s\n", label, rules.Inert(value))
		}
	}
	line("Paths", r.Paths...)
	line("Lease", r.Run)
	line("Backups", r.Backups...)
	for _, c := range r.Controllers {
		line(capitalize(c.Role), c.Key(), c.State)
	}
	r.table(&out, opts.Verbose)
	r.effects(&out, opts.Verbose)
	if !rules.Blocks(r.Findings) {
		numbered(&out, "In order:", r.Actions)
		if r.Estimate != nil {
			fmt.Fprintf(&out, "\n%s\n", r.Estimate)
		}
	}
	if err := r.findings(&out, opts); err != nil {
		return err
	}
	numbered(&out, "Next:", r.NextSteps)
	_, err := io.WriteString(w, out.String())
	return err
}

func (r *Result) table(out *strings.Builder, verbose bool) {
	rows := slices.DeleteFunc(slices.Clone(r.Releases), func(r Release) bool { return r.State == journal.Legacy && !verbose })
	if len(rows) > 0 {
		var cells strings.Builder
		table := tabwriter.NewWriter(&cells, 0, 0, 2, ' ', 0)
		last := ""
		if slices.ContainsFunc(rows, func(r Release) bool { return len(r.Steps) > 0 }) {
			last = "STEPS"
		} else if slices.ContainsFunc(rows, func(r Release) bool { return r.Flux != "" }) {
			last = "FLUX V2"
		}
		fmt.Fprintf(table, "\nRELEASE\tHELM\tREVISION\tSTATE\t%s\n", last)
		for _, row := range rows {
			revision := "-"
			if row.After > 0 {
				revision = fmt.Sprintf("%d to %d", row.Before, row.After)
			} else if row.Before > 0 {
				revision = strconv.Itoa(row.Before)
			}
			detail := rules.Inert(row.Flux) + strings.Join(row.Steps, ", ")
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", rules.Inert(row.Namespace+"/"+row.Name), row.Helm, revision, row.State, detail)
		}
		_ = table.Flush() // The writer is a strings.Builder.
		for line := range strings.Lines(cells.String()) {
			out.WriteString(strings.TrimRight(line, " \n") + "\n")
		}
	}
	if hidden := len(r.Releases) - len(rows); hidden > 0 {
		fmt.Fprintf(out, "\nLeft with the operator: %s; --verbose names them.\n", plural(hidden, "legacy release"))
	}
}

func (r *Result) effects(out *strings.Builder, verbose bool) {
	var lines []string
	quiet := 0
	for _, row := range r.Releases {
		if row.Chart != "" && len(row.Effects) == 0 {
			quiet++
		}
		if row.Chart != "" && verbose {
			lines = append(lines, fmt.Sprintf("%s/%s renders %s", row.Namespace, row.Name, row.Chart))
		}
		for _, e := range row.Effects {
			lines = append(lines, fmt.Sprintf("%s/%s %s", row.Namespace, row.Name, e))
		}
	}
	if quiet > 0 {
		lines = append(lines, "changes only labels and annotations of "+plural(quiet, "release"))
	}
	if len(lines) > 0 {
		out.WriteString("\nThe first upgrade:\n")
	}
	for _, line := range lines {
		out.WriteString("  " + rules.Inert(line) + "\n")
	}
}

// findings are all listed, grouped by rule: each is a reason to stop or to think.
func (r *Result) findings(out *strings.Builder, opts report.Options) error {
	if len(r.Findings) == 0 {
		return nil
	}
	var all strings.Builder
	opts.Verbose = true
	if err := r.Report().Write(&all, opts); err != nil {
		return err
	}
	// The report's first paragraph counts a repository's releases.
	_, rest, _ := strings.Cut(all.String(), "\n\n")
	out.WriteString("\n" + rest)
	return nil
}

func numbered(out *strings.Builder, heading string, lines []string) {
	if len(lines) > 0 {
		out.WriteString("\n" + heading + "\n")
	}
	for i, line := range lines {
		fmt.Fprintf(out, "  %d. %s\n", i+1, rules.Inert(line))
	}
}

func capitalize(words string) string { return strings.ToUpper(words[:1]) + words[1:] }

func plural(n int, noun string) string { return rules.Count(n, noun, noun+"s") }

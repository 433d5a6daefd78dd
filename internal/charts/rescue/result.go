package rescue

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// jsonVersion rises only if a field changes its meaning or goes.
const jsonVersion = 1

// State is where an archive stands in a folder or a registry.
type State string

// The states.
const (
	ToWrite State = "to-write"
	Written State = "written"
	// Unchanged was there already, with the same bytes.
	Unchanged State = "unchanged"
)

// Chart is a rescued chart.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Digest is that of the archive.
	Digest string `json:"digest"`
	// LeftOut names the subcharts that it lacks, all of which its releases have turned off.
	LeftOut   []string `json:"leftOut,omitempty"`
	File      string   `json:"file,omitempty"`
	FileState State    `json:"fileState,omitempty"`
	Pushed    *Pushed  `json:"pushed,omitempty"`
}

// Pushed is a chart in a registry, as a release names it.
type Pushed struct {
	Repository string `json:"repository"`
	Name       string `json:"name"`
	Version    string `json:"version"`
	State      State  `json:"state"`
}

// Release is what became of one release's chart.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Helm is "v2" or "v3".
	Helm  string        `json:"helm"`
	Store cluster.Store `json:"store"`
	// Revision is the deployed one, or 0.
	Revision     int    `json:"revision"`
	Chart        string `json:"chart"`
	ChartVersion string `json:"chartVersion"`
	// Digest is that of its archive, or "" if it has none.
	Digest     string     `json:"digest,omitempty"`
	Comparison Comparison `json:"comparison"`
}

// Result is the report of a run.
type Result struct {
	Version  int       `json:"version"`
	Command  string    `json:"command"`
	Write    bool      `json:"write"`
	Charts   []Chart   `json:"charts"`
	Releases []Release `json:"releases"`
	// MovedCharts is the YAML for .migrate.yaml.
	MovedCharts string           `json:"movedCharts"`
	Findings    []report.Finding `json:"findings"`
	Rules       []report.Rule    `json:"rules"`
	NextSteps   []string         `json:"nextSteps,omitempty"`
}

func newResult(releases []*release, archives []*archive, opts Options) *Result {
	result := &Result{
		Version: jsonVersion, Command: "charts rescue", Write: opts.Write,
		Charts: []Chart{}, Releases: []Release{}, Findings: []report.Finding{},
	}
	for _, a := range archives {
		result.Charts = append(result.Charts, a.Chart)
	}
	for _, r := range releases {
		row := Release{
			Name: r.Name, Namespace: r.Namespace, Helm: "v3", Store: r.Store, Revision: r.Deployed,
			Chart: r.Chart, ChartVersion: r.ChartVersion, Comparison: r.comparison,
		}
		if r.tiller {
			row.Helm = "v2"
		}
		if r.archive != nil {
			row.Digest = r.archive.Digest
		}
		result.Releases, result.Findings = append(result.Releases, row), append(result.Findings, r.findings...)
	}
	return result
}

// Report returns the findings with their rules.
func (r *Result) Report() *report.Report {
	return &report.Report{Command: r.Command, Findings: r.Findings, Rules: r.Rules, NextSteps: r.NextSteps}
}

// Print writes the result as text or JSON.
func (r *Result) Print(w io.Writer, opts report.Options) error {
	if opts.Format == report.JSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	var text, findings strings.Builder
	text.WriteString(r.headline() + "\n")
	r.tables(&text)
	if r.MovedCharts != "" {
		fmt.Fprintf(&text, "\nThese entries of %s point the releases at the rescued charts:\n\n%s", config.FileName, r.MovedCharts)
	}
	// The report's first paragraph counts a repository's releases. The headline stands in for it.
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
	deployed, rescued, same := 0, 0, 0
	for _, release := range r.Releases {
		deployed += min(release.Revision, 1)
		if release.Digest != "" {
			rescued++
		}
		if release.Comparison.Verdict == Same {
			same++
		}
	}
	if len(r.Releases) == 0 {
		return "No records of Helm releases match."
	}
	line := fmt.Sprintf("Deployed releases: %d. With a rescued chart: %d. Rendered as stored: %d. Archives: %d.",
		deployed, rescued, same, len(r.Charts))
	if !r.Write {
		line += " Nothing was written."
	}
	return line
}

func (r *Result) tables(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = rules.Inert(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	places := map[string]string{}
	if len(r.Charts) > 0 {
		fmt.Fprintln(table, "\nARCHIVE\tSTATE")
	}
	for _, c := range r.Charts {
		lacks := ""
		if len(c.LeftOut) > 0 {
			lacks = ", without " + rules.List(c.LeftOut)
		}
		if c.Pushed != nil {
			places[c.Digest] = c.Pushed.Repository + "/" + c.Pushed.Name + ":" + c.Pushed.Version
			row(places[c.Digest], words(c.Pushed.State)+lacks)
		}
		if c.File != "" {
			places[c.Digest] = filepath.Base(c.File)
			row(c.File, words(c.FileState)+lacks)
		}
	}
	if len(r.Releases) > 0 {
		fmt.Fprintln(table, "\nRELEASE\tHELM\tREVISION\tARCHIVE\tRENDERS")
	}
	for _, release := range r.Releases {
		revision := "-"
		if release.Revision > 0 {
			revision = fmt.Sprint(release.Revision)
		}
		row(strings.TrimPrefix(release.Namespace+"/"+release.Name, "/"), release.Helm, revision,
			cmp.Or(places[release.Digest], "-"), release.Comparison.String())
	}
	_ = table.Flush() // The writer is a strings.Builder.
}

func words[T ~string](word T) string { return strings.ReplaceAll(string(word), "-", " ") }

func (c Comparison) String() string {
	text := words(c.Verdict)
	if c.Verdict != Same {
		return text
	}
	text = fmt.Sprintf("the same objects (%d)", c.Objects)
	if varying := len(c.Random) + len(c.TimeDependent); varying > 0 {
		text += fmt.Sprintf(", but for random or time-dependent fields (%d)", varying)
	}
	return text
}

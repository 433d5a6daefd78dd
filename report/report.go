package report

import (
	"fmt"
	"io"
	"slices"
)

// Report is the result of one command.
type Report struct {
	// Command is the command that made the report, such as "convert".
	Command string `json:"command"`
	// Root is the path from the Git root to the folder from which files count. It is empty where they are the same.
	Root string `json:"root,omitempty"`
	// Repository is nil outside a Git checkout.
	Repository *Repository `json:"repository,omitempty"`
	// Baseline is an earlier report, read from its JSON. If it is set, the report shows the progress since.
	Baseline *Report `json:"-"`
	// Absent is true for each file that the report names and the checkout lacks, such as one that a conversion would create.
	// Formats for a code host place no finding there.
	Absent map[string]bool `json:"-"`
	// Since is a Git revision, if the report covers only the releases that have changed since.
	Since string `json:"since,omitempty"`
	// Removed names the releases that are gone since that revision, each with its overlay or file.
	Removed []string `json:"removed,omitempty"`
	// Target is nil for a command that has no target Flux.
	Target   *Target   `json:"target,omitempty"`
	Clusters []Cluster `json:"clusters"`
	Releases []Release `json:"releases"`
	// Findings holds those of every release, and those that concern none.
	Findings []Finding `json:"findings"`
	// Accepted holds the warnings that a person has accepted and, with Since, the findings that the change has only
	// inherited. They are not among Findings.
	Accepted []Finding `json:"accepted"`
	// NotDeployed is set if clusters are declared, and something lies outside them all.
	NotDeployed *NotDeployed `json:"notDeployed,omitempty"`
	// Unseen says what was not looked at, and so may hold more.
	Unseen []string `json:"unseen"`
	// Rules explains each rule that a finding names.
	Rules   []Rule   `json:"rules"`
	Changes []Change `json:"changes"`
	// Charts is set by ChartsCheck, with those of one state together and the most urgent first.
	Charts []Chart `json:"charts,omitempty"`
	// Live is set if a cluster or a dump was read.
	Live *Live `json:"live,omitempty"`
	// Plan is set by the command plan.
	Plan *Plan `json:"plan,omitempty"`
	// NextSteps is what to do once the changes are written, in order.
	NextSteps []string `json:"nextSteps,omitempty"`
}

// Repository names what a report is about.
type Repository struct {
	// Name is the host and path of the Git remote "origin". It is empty if there is none.
	Name string `json:"name"`
	// Commit is the hash of HEAD. The files may have been edited since.
	Commit string `json:"commit,omitempty"`
}

// Target is the Flux version that the output is for.
type Target struct {
	Flux string `json:"flux"`
	// Kubernetes is the oldest version on which that Flux runs.
	Kubernetes string `json:"kubernetes"`
}

// Cluster is a set of paths that one Flux applies.
type Cluster struct {
	Name  string   `json:"name"`
	Paths []string `json:"paths"`
	// Assumed is true where no setting names the paths.
	Assumed bool `json:"assumed"`
	// Reached is true if a changed file is among those that the cluster applies.
	Reached bool `json:"reached"`
}

// Status says how far a release is.
type Status string

// The states of a release.
const (
	// Ready converts with no warning.
	Ready Status = "ready"
	// Check converts, with a warning.
	Check Status = "check"
	// Blocked does not convert.
	Blocked Status = "blocked"
	// Migrated is on Flux v2 already.
	Migrated Status = "migrated"
)

// Release is one release as it is deployed. A base that three overlays use gives three.
type Release struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	APIVersion string `json:"apiVersion"`
	// HelmName is the name under which Helm keeps the release.
	HelmName string `json:"helmName"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Overlay is the folder whose kustomization builds the release, if one does.
	Overlay  string   `json:"overlay,omitempty"`
	Clusters []string `json:"clusters"`
	Status   Status   `json:"status"`
	// Findings and Accepted are this release's part of the report's.
	Findings []Finding `json:"findings"`
	Accepted []Finding `json:"accepted,omitempty"`
	// BlockedBy names the rules to clear before it converts, also in releases that share a document with it.
	BlockedBy []string `json:"blockedBy,omitempty"`
	// TouchedBy names the rules of findings about its clusters or the repository that bear on it, and are not among Findings.
	TouchedBy []string `json:"touchedBy,omitempty"`
	// Documents are its definition, and then its patches.
	Documents []Span `json:"documents,omitempty"`
	// ChangedFiles names those of the report's Changes that are made for its sake.
	ChangedFiles []string `json:"changedFiles,omitempty"`
	// Live is set if a cluster or a dump was read, and the release belongs to that cluster.
	Live *LiveRelease `json:"live,omitempty"`
	// Verification is set by the command verify, for a release that it compared.
	Verification *Verification `json:"verification,omitempty"`
}

// Span is some lines of a file, both ends included.
type Span struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	EndLine int    `json:"endLine"`
}

// Verification is what comparing a release before and after its migration showed.
type Verification struct {
	// Same is true if no difference was found.
	Same     bool `json:"same"`
	Rendered bool `json:"rendered"`
	// Unknown is true if the chart was at hand, but rendering it did not settle what the first upgrade does: a template
	// failed, or some values, a subchart or a schema were not to be had.
	Unknown bool `json:"unknown"`
	// Detail says where the rendered chart is from, or why it was not rendered.
	Detail string `json:"detail"`
}

// Change is a file that a conversion creates, edits or deletes.
type Change struct {
	File string `json:"file"`
	// Action is "create", "edit" or "delete".
	Action string `json:"action"`
	// Clusters names the clusters that apply the file.
	Clusters []string `json:"clusters"`
	// Diff is the hunks of a unified diff, for reading only: values and comments may be left out.
	Diff string `json:"diff,omitempty"`
}

// Fails reports whether any finding is as serious as threshold, or more. One that has to wait for the rest of the
// migration does not count, since it would fail every run until then.
func (r *Report) Fails(threshold Severity) bool {
	known := r.rulesByID()
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity.AtLeast(threshold) && !known[f.Rule].Last })
}

func (r *Report) count(status Status) int {
	n := 0
	for _, release := range r.Releases {
		if release.Status == status {
			n++
		}
	}
	return n
}

// Format names a way to write a report.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
	// Markdown fits a pull request comment.
	Markdown Format = "markdown"
	// SARIF is version 2.1.0, for code scanning.
	SARIF Format = "sarif"
	// HTML is one page that needs no network.
	HTML Format = "html"
	// GitHub is workflow commands that annotate a pull request.
	GitHub Format = "github"
	// JUnit is a test report with a case for each release.
	JUnit Format = "junit"
)

// Options choose how a report is written. The zero value is plain text.
type Options struct {
	Format Format
	// Color adds terminal colours to text.
	Color bool
	// Verbose lists every finding in text, where a long report would be shortened.
	Verbose bool
	// FailOn is the least severity that fails a JUnit case. Unset, it is Blocker.
	FailOn Severity
}

// Write writes the report. The same report always gives the same bytes.
func (r *Report) Write(w io.Writer, opts Options) error {
	switch opts.Format {
	case Text, "":
		if r.Plan != nil {
			return writePlanText(w, r, opts)
		}
		return writeText(w, r, opts)
	case JSON:
		return writeJSON(w, r)
	case Markdown:
		if r.Plan != nil {
			return writePlanMarkdown(w, r)
		}
		return writeMarkdown(w, r)
	case SARIF:
		return writeSARIF(w, r)
	case HTML:
		return writeHTML(w, r)
	case GitHub:
		return writeGitHub(w, r)
	case JUnit:
		return writeJUnit(w, r, opts)
	default:
		return fmt.Errorf("unknown report format %q", opts.Format)
	}
}

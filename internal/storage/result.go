package storage

import (
	"cmp"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// State is where a release stands after a command.
type State string

// The states. The first three are what a plan shows.
const (
	ToConvert State = "to-convert"
	ToDelete  State = "to-delete"
	ToRestore State = "to-restore"
	Converted State = "converted"
	Deleted   State = "deleted"
	Restored  State = "restored"
	// Unchanged needs nothing done.
	Unchanged State = "unchanged"
	// Continued was converted earlier, and Helm v3 has changed it since.
	Continued State = "continued"
	// Blocked has a blocker among the findings.
	Blocked State = "blocked"
	// Interrupted was not finished, or not verified. Another run does that.
	Interrupted State = "interrupted"
)

// Outcome is what a command did with one release, or would do.
type Outcome struct {
	Name string `json:"name"`
	// Namespace is empty if no record could be read.
	Namespace string        `json:"namespace"`
	Tiller    cluster.Store `json:"tiller"`
	State     State         `json:"state"`
	// Status is the newest revision's, and Deployed the deployed revision or 0.
	Status   release.Status `json:"status"`
	Deployed int            `json:"deployed"`
	// Stored is the number of Tiller's records.
	Stored int `json:"stored"`
	// Revisions are those that the command writes or deletes.
	Revisions []int `json:"revisions"`
	// Adopted is the number of live objects that get ownership metadata.
	Adopted int `json:"adopted"`
}

// ID is the release as findings name it.
func (o *Outcome) ID() string {
	if o.Namespace == "" {
		return o.Name
	}
	return o.Namespace + "/" + o.Name
}

// Result is the report of one command.
type Result struct {
	Command string `json:"command"`
	// Write is false for a plan.
	Write bool `json:"write"`
	// Partial is true if the cluster was changed, or may have been, and the work is not complete.
	Partial  bool      `json:"partial"`
	Releases []Outcome `json:"releases"`
	// Helm3 are the releases with removed APIs in records that Helm v3 has made itself. Their Tiller is the store of those.
	Helm3 []Outcome `json:"helm3,omitempty"`
	// Actions are the changes that concern no release, such as a Tiller's removal.
	Actions []string `json:"actions"`
	// Backup is the file that was written.
	Backup    string           `json:"backup,omitempty"`
	Findings  []report.Finding `json:"findings"`
	NextSteps []string         `json:"nextSteps,omitempty"`
}

// Count returns the number of releases in a state.
func (r *Result) Count(state State) int {
	n := 0
	for _, o := range r.Releases {
		if o.State == state {
			n++
		}
	}
	return n
}

// job is the work on one release. One goroutine at a time has it.
type job struct {
	Outcome
	index    *cluster.History
	findings []report.Finding
	// file and line place the release in a dump.
	file string
	line int
	// touched is true once a write may have reached the server, and unfinished if another was then refused.
	touched, unfinished bool
	// written is what the read-back must find, by record name.
	written map[string]digest
}

func (j *job) raise(rule *rules.Rule, format string, args ...any) {
	j.findings = append(j.findings, rule.At(j.file, j.line, format, args...))
}

func (j *job) blocked() bool { return rules.Blocks(j.findings) }

// collect adds the jobs to the result. err is what ended the run early, or nil.
func (r *Result) collect(jobs []*job, err error) {
	for _, j := range jobs {
		if j.blocked() {
			j.State = Blocked
		}
		r.Partial = r.Partial || (j.touched && (err != nil || j.unfinished))
		j.Revisions = append([]int{}, j.Revisions...)
		slices.Sort(j.Revisions)
		r.Releases = append(r.Releases, j.Outcome)
		for _, f := range j.findings {
			f.Release = j.ID()
			r.Findings = append(r.Findings, f)
		}
	}
	slices.SortStableFunc(r.Releases, func(a, b Outcome) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

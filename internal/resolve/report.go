package resolve

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"fluxmigrate/internal/merge"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	trueConflict = rules.Declare(rules.Rule{
		ID: "resolve-conflict", Severity: report.Blocker,
		Title: "Main and an edit by hand have changed the same thing",
		Why:   "Only a person can tell which is right. The rest of the file is merged, and both sides of each marker are converted.",
		Remedy: "After --write, edit the file at its markers, and `git add` it. " +
			"`git checkout --ours FILE` or `--theirs` takes one side of them all.",
	})
	otherConflict = rules.Declare(rules.Rule{
		ID: "resolve-other-conflict", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A conflict has nothing to do with the conversion",
		Why:    "No conversion changes the file, so it stays as Git left it.",
		Remedy: "Settle it as you would in any merge.",
	})
	fileLeft = rules.Declare(rules.Rule{
		ID: "resolve-file-left", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A file was edited after the merge, and is left as it is",
		Why:    "Writing it would lose that work. It differs from main converted with the branch's edits.",
		Remedy: "If you have settled it, nothing. Otherwise set your edit aside, run `git checkout HEAD -- FILE`, and resolve again.",
	})
	fileSettled = rules.Declare(rules.Rule{
		ID: "resolve-file-settled", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "A file follows the fresh conversion of main",
		Why:    "Git's merge of the text had a conflict there, or left a legacy release, or gave something else.",
		Remedy: "After --write, review it with `git diff --cached`.",
	})
	editKept = rules.Declare(rules.Rule{
		ID: "resolve-edit-kept", Severity: report.Note,
		Title:  "An edit by hand is carried over",
		Why:    "The branch differs there from what its conversion wrote.",
		Remedy: "Nothing. If a flag made that difference, pass the flag, so that main's new releases get it too.",
	})
	optionsShown = rules.Declare(rules.Rule{
		ID: "resolve-options-found", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "The branch was converted with options that are not in .migrate.yaml",
		Why:    "With them, a conversion of the commit that the branch started from comes closest to the branch. Main gets them too.",
		Remedy: "Put them in .migrate.yaml, so that every run has them.",
	})
)

// newReport says what is new with this merge. What the branch's own conversion has reported is not repeated.
func newReport(c *checkout, earlier, fresh *conversion, files []*file, checked []report.Finding) *report.Report {
	r := *fresh.report
	r.Command, r.Changes, r.Accepted, r.NextSteps = "resolve", nil, nil, nil
	type standing struct {
		id     releaseID
		status report.Status
	}
	standingOf := func(row report.Release) standing { return standing{idOfRow(row), row.Status} }
	r.Releases = without(r.Releases, earlier.report.Releases, standingOf)
	r.Findings = without(r.Findings, earlier.report.Findings, subjectOf)
	for _, row := range r.Releases { // Another cluster may have had a release of that name, with the same findings.
		r.Findings = append(r.Findings, without(row.Findings, r.Findings, func(f report.Finding) report.Finding { return f })...)
	}
	r.Findings = append(r.Findings, checked...)
	if len(fresh.shown) > 0 {
		r.Findings = append(r.Findings, optionsShown.At("", 0, "%s", strings.Join(fresh.shown, " ")))
	}
	own := map[string]bool{}
	for _, f := range files {
		own[f.path], r.Findings = true, append(r.Findings, f.findings(c)...)
		if f.state == toWrite {
			r.Changes = append(r.Changes, report.Change{File: f.path, Action: f.action(c), Clusters: clustersOf(fresh, f.path)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.index)) {
		if c.index[name].Unmerged && !own[name] {
			r.Findings = append(r.Findings, otherConflict.At(name, 0, "it is still unmerged"))
		}
	}
	r.Clusters = slices.Clone(r.Clusters)
	for i, cluster := range r.Clusters {
		reaches := func(c report.Change) bool { return slices.Contains(c.Clusters, cluster.Name) }
		r.Clusters[i].Reached = slices.ContainsFunc(r.Changes, reaches)
	}
	r.Rules = rules.Named(r.Findings)
	return &r
}

func clustersOf(fresh *conversion, name string) []string {
	if i := slices.Index(fresh.changed, name); i >= 0 {
		return fresh.report.Changes[i].Clusters
	}
	return []string{}
}

func (f *file) action(c *checkout) string {
	switch {
	case f.text(c.reversed) == nil:
		return "delete"
	case c.current(f.path) == nil:
		return "create"
	}
	return "edit"
}

var actionWords = map[string]string{"delete": "it is deleted", "create": "it is new", "edit": "it is written anew"}

func (f *file) findings(c *checkout) (found []report.Finding) {
	switch {
	case f.state == editedSince:
		return []report.Finding{fileLeft.At(f.path, 0, "it has an edit that neither side of the merge has")}
	case f.state == toWrite && len(f.Conflicts) == 0:
		found = append(found, fileSettled.At(f.path, 0, "%s", actionWords[f.action(c)]))
	}
	lines := markerLines(f.text(c.reversed))
	for i, conflict := range f.Conflicts {
		found = append(found, trueConflict.At(f.path, lines[min(i, len(lines)-1)], "%s", describe(conflict)))
	}
	for _, document := range f.Carried {
		if len(f.From) > 0 {
			document += ", with what moved from " + rules.List(f.From)
		}
		found = append(found, editKept.At(f.path, 0, "in %s", document))
	}
	return found
}

// markerLines returns the line at which each conflict starts, or else 0.
func markerLines(text []byte) (numbers []int) {
	for i, line := range bytes.Split(text, lf) {
		if bytes.HasPrefix(line, []byte("<<<<<<< ")) {
			numbers = append(numbers, i+1)
		}
	}
	if numbers == nil {
		return []int{0}
	}
	return numbers
}

// describe names a conflict. It shows no value.
func describe(c merge.Conflict) string {
	what := c.Document
	if c.Setting != "" {
		what = c.Setting + " of " + what
	}
	switch c.Kind {
	case merge.DeletedInFresh:
		return "the branch has changed " + what + ", which main no longer has"
	case merge.DeletedInEdited:
		return "main has changed " + what + ", which the branch no longer has"
	case merge.Comments:
		return "the comments of both do not fit together in " + what
	}
	return "both have changed " + what
}

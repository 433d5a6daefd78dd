// Package review makes a report fit for a pull request: it narrows it to what changed, applies what people have
// accepted, and adds diffs and what was not seen. It raises no finding about a conversion, and changes no file.
//
// With --since it is also a gate. base.go decides which settings count, change.go finds the releases that a change
// affects, gate.go what it has broken, and removed.go what it takes away.
package review

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/mask"
	"fluxmigrate/internal/migrated"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// Review is what one report is completed from.
type Review struct {
	// Repository holds the report's releases.
	Repository *inventory.Repository
	// Current is the tree on disk, if Repository is an earlier state of it. Its comments are the ones that count.
	Current *inventory.Repository
	// Change is nil unless the report is to cover only what has changed.
	Change *Change
	// Converted holds what the function of that name returns.
	Converted []migrated.Finding
	// KeepRelatives keeps the releases that the change does not affect, but that convert along with one that it does.
	KeepRelatives bool
	// Diff returns a changed file's hunks. It is nil where no format shows them.
	Diff func(file string) string
}

// Complete edits the report in place. It shares no list with the original afterwards.
func (v Review) Complete(r *report.Report) {
	r.Releases, r.Findings, r.Changes = slices.Clone(r.Releases), slices.Clone(r.Findings), slices.Clone(r.Changes)
	if prefix := v.Repository.Tree.GitPrefix(); prefix != "." {
		r.Root = prefix
	}
	locate(v.Repository, r.Releases)
	assignFindings(r)
	if v.Change != nil {
		v.Change.narrow(r, v.KeepRelatives)
		v.Change.reportAdded(r)
	}
	addConverted(r, v.Converted)
	v.setAsideUndeployed(r)
	if v.Change != nil {
		v.Change.hold(r)
		r.Findings = append(r.Findings, v.Change.told...)
	}
	r.Unseen = append(slices.Clone(r.Unseen), unseen(v.Repository, r)...)
	v.accept(r)
	outside := cmp.Or(r.NotDeployed, &report.NotDeployed{})
	r.Rules = rules.Named(slices.Concat(r.Findings, r.Accepted, outside.Findings))
	maskMessages(r)
	if v.Diff != nil {
		r.Changes = parallel.Map(r.Changes, func(c report.Change) report.Change {
			c.Diff = v.Diff(c.File)
			return c
		})
	}
}

// assignFindings gives each finding that only names a release to those of that name: if it lies in the documents of some, to
// them alone.
func assignFindings(r *report.Report) {
	owned, byKey := map[report.Finding]bool{}, map[string][]*report.Release{}
	for i := range r.Releases {
		own := &r.Releases[i]
		own.Findings = slices.Clone(own.Findings)
		byKey[key(*own)] = append(byKey[key(*own)], own)
		for _, f := range own.Findings {
			owned[f] = true
		}
	}
	for _, f := range r.Findings {
		if owned[f] {
			continue
		}
		owned[f] = true
		owners := subset.Where(byKey[f.Release], func(own *report.Release) bool { return covers(own.Documents, f) })
		if len(owners) == 0 {
			owners = byKey[f.Release]
		}
		for _, own := range owners {
			own.Findings = append(own.Findings, f)
		}
	}
}

func key(r report.Release) string { return r.Namespace + "/" + r.Name }

func covers(spans []report.Span, f report.Finding) bool {
	return slices.ContainsFunc(spans, func(s report.Span) bool { return s.File == f.File && s.Line <= f.Line && f.Line <= s.EndLine })
}

// maskMessages hides the credentials of a URL that got into a finding, although each rule is to keep values out of its messages.
func maskMessages(r *report.Report) {
	masked := map[string]string{}
	text := func(s string) string {
		if _, done := masked[s]; !done {
			masked[s] = rules.RedactURL(s)
		}
		return masked[s]
	}
	lists := [][]report.Finding{r.Findings, r.Accepted}
	if r.NotDeployed != nil {
		lists = append(lists, r.NotDeployed.Findings)
	}
	for _, own := range r.Releases {
		lists = append(lists, own.Findings, own.Accepted)
	}
	for _, findings := range lists {
		for i, f := range findings {
			findings[i].Message, findings[i].Remedy, findings[i].Reason = text(f.Message), text(f.Remedy), text(f.Reason)
		}
	}
}

// unseen says what the report could not take into account.
func unseen(repo *inventory.Repository, r *report.Report) []string {
	var all, gaps []string
	if r.Live == nil && r.Command == "verify" {
		all = append(all, "No cluster was read.")
	} else if r.Live == nil && r.Command != report.ChartsCheck {
		all = append(all, "Helm's storage and the cluster; add `--cluster` or `--from`.")
	}
	for _, kind := range inventory.Unseen {
		found := map[report.Finding]bool{}
		for _, f := range r.Findings {
			if kind.Rule.Raised(f) {
				found[f] = true
			}
		}
		if len(found) > 0 {
			gaps = append(gaps, fmt.Sprintf("%s (%d)", kind.What, len(found)))
		}
	}
	if len(gaps) > 0 {
		all = append(all, "In the repository, "+rules.List(gaps)+".")
	}
	if len(repo.Config.Exclude) > 0 {
		all = append(all, "The excluded paths "+strings.Join(repo.Config.Exclude, ", ")+".")
	}
	return all
}

// Changes lists the manifests that differ between two states of a repository, with a function for Review.Diff.
func Changes(before, after *inventory.Repository, showValues bool) ([]report.Change, func(string) string) {
	var names []string
	for _, repo := range []*inventory.Repository{before, after} {
		for _, f := range repo.Files {
			names = append(names, f.Path)
		}
		for _, k := range repo.Graph.All {
			names = append(names, k.Files()...)
		}
	}
	slices.Sort(names)
	var changes []report.Change
	for _, name := range slices.Compact(names) {
		switch {
		case !differs(before.Tree, after.Tree, name) || !after.Selects(name):
		case !before.Tree.IsFile(name):
			changes = append(changes, report.Change{File: name, Action: "create"})
		case !after.Tree.IsFile(name):
			changes = append(changes, report.Change{File: name, Action: "delete"})
		default:
			changes = append(changes, report.Change{File: name, Action: "edit"})
		}
	}
	return changes, func(name string) string {
		if showValues {
			return mask.Hunks(textOf(before.Tree, name), textOf(after.Tree, name))
		}
		return mask.Diff(name, textOf(before.Tree, name), textOf(after.Tree, name))
	}
}

// textOf has LF line ends, because a checkout may have converted those that Git stores.
func textOf(t *tree.Tree, name string) string {
	raw, _ := t.Read(name) // What cannot be read is reported as that.
	return strings.ReplaceAll(manifest.Text(raw), "\r\n", "\n")
}

func differs(before, after *tree.Tree, name string) bool {
	was, _ := before.Read(name)
	is, _ := after.Read(name)
	return before.IsFile(name) != after.IsFile(name) || (!bytes.Equal(was, is) && textOf(before, name) != textOf(after, name))
}

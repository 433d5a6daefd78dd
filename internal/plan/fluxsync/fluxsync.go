// Package fluxsync is the last stage of a plan. With --sync it writes the objects that replace each cluster's fluxd, and
// with --remove-flux-v1 it deletes Flux v1 from the repository.
package fluxsync

import (
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// sequel is the work that follows the conversion of releases. Each part of it reads the tree that the last one left.
type sequel struct {
	// repo is the repository as it is on disk.
	repo            *inventory.Repository
	target          fluxapi.Target
	sourceNamespace string

	changes []tree.Change
	// now is the repository with the changes made.
	now   *inventory.Repository
	found []report.Finding
	// removed holds the objects of Flux v1 that are deleted, and patched the patch files of fluxd that are now in force.
	removed []*inventory.Object
	patched map[string]bool
	// fluxds are those among the deleted objects. fluxdGone is also true if a remote base with one is no longer listed.
	fluxds    []*inventory.Daemon
	fluxdGone bool
	// syncs holds the name of the cluster that each file of sync objects is for.
	syncs map[string]string
}

// Result is what the stage has decided.
type Result struct {
	// Changes are those of the earlier stages, with this one's on top.
	Changes  []tree.Change
	Findings []report.Finding
	// Clusters holds the name of the cluster that each new file of sync objects is for.
	Clusters map[string]string
	// Removed holds the "namespace/name" of each fluxd and operator that is deleted.
	Removed map[string]bool
	// deleted holds the files that are gone, and patched the patch files of fluxd that are now in force.
	deleted, patched map[string]bool
}

// Settles reports whether this stage has dealt with a finding of an earlier one.
func (r Result) Settles(f report.Finding) bool {
	return r.Removed[f.Release] ||
		(r.deleted[f.File] && !releases.MergeUninstalls.Raised(f)) ||
		(r.patched[f.File] && releases.FluxPatchNotApplied.Raised(f))
}

// Plan adds the changes of --remove-flux-v1 and --sync to those of the earlier stages.
func Plan(repo *inventory.Repository, target fluxapi.Target, changes []tree.Change) Result {
	if !repo.Config.Sync && !repo.Config.RemoveFluxV1 {
		return Result{Changes: changes}
	}
	now := repo
	if len(changes) > 0 {
		now = repo.Later(repo.Tree.With(changes))
	}
	begin := func() *sequel {
		return &sequel{
			repo: repo, target: target, sourceNamespace: edit.SourceNamespace(repo.Config),
			changes: changes, now: now, patched: map[string]bool{}, syncs: map[string]string{},
		}
	}
	s := begin()
	if repo.Config.RemoveFluxV1 {
		s.removeFluxV1()
	}
	if repo.Config.Sync {
		s.sync()
		if blockers := s.unreplaced(); len(blockers) > 0 { // Start again, with Flux v1 left in place.
			s = begin()
			s.found = blockers
			s.sync()
		}
	}
	return s.result()
}

// commit makes an editor's changes, unless that changes what is applied. It returns why not.
// With unpatched set, the result must be right without fluxd's patch files of those names.
func (s *sequel) commit(editor *edit.Editor, unpatched map[string]bool) (problem string) {
	changes, problems := editor.Print()
	if len(problems) > 0 {
		return "a file cannot be edited without changing its meaning"
	}
	if len(changes) == 0 {
		return ""
	}
	next := s.now.Later(s.now.Tree.With(changes))
	for _, o := range next.Objects {
		if o.Overlay != nil && o.Overlay.FluxPatch != nil && unpatched[o.Overlay.FluxPatch.Path] {
			o.FluxPatch = nil
		}
	}
	for _, d := range verify.ByHand(s.now, next).Differences {
		expected := len(s.removed) > 0 && strings.HasSuffix(d.Message, " is gone") && slices.ContainsFunc(s.removed, func(o *inventory.Object) bool {
			return strings.HasPrefix(d.Message, o.ID.Kind+" "+o.ID.String()+" ")
		})
		expected = expected || (unpatched != nil && strings.Contains(d.Message, " changed: apiVersion: ")) // forKustomize's, and reported.
		if (d.Aspect == verify.Build || d.Aspect == verify.OtherObjects) && !expected {
			return d.Message
		}
	}
	s.now = next
	s.record(changes)
	return ""
}

// record adds changes to those of the plan, of which they may replace some.
func (s *sequel) record(changes []tree.Change) {
	for _, c := range changes {
		s.changes = slices.DeleteFunc(slices.Clone(s.changes), func(earlier tree.Change) bool { return earlier.Path == c.Path })
		if c.After != nil || s.repo.Tree.IsFile(c.Path) {
			s.changes = append(s.changes, c)
		}
	}
	slices.SortFunc(s.changes, func(a, b tree.Change) int { return strings.Compare(a.Path, b.Path) })
}

// add records a finding, and returns it so that its remedy can be changed.
func (s *sequel) add(f report.Finding) *report.Finding {
	s.found = append(s.found, f)
	return &s.found[len(s.found)-1]
}

func (s *sequel) result() Result {
	r := Result{
		Changes: s.changes, Findings: s.found, Clusters: s.syncs, patched: s.patched,
		Removed: map[string]bool{}, deleted: map[string]bool{},
	}
	for _, o := range s.removed {
		if inventory.IsFluxV1(o) {
			r.Removed[o.Key()] = true
		}
	}
	for _, c := range s.changes {
		r.deleted[c.Path] = c.After == nil
	}
	return r
}

// Package fluxsync is the last stage of a plan. With --sync it writes the objects that replace each cluster's fluxd, and
// with --remove-flux-v1 it deletes Flux v1 from the repository.
//
// It assumes that the releases are converted already. Each edit is built and compared before the next step reads the
// tree, and one that would change what a cluster applies is dropped with a finding. It reads no disk and no network.
package fluxsync

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// findings collects what a step has to report.
type findings []report.Finding

// add records a finding, and returns it so that its remedy can be changed.
func (all *findings) add(f report.Finding) *report.Finding {
	*all = append(*all, f)
	return &(*all)[len(*all)-1]
}

// stage holds the edits so far. Each step reads the tree that the last one left.
type stage struct {
	// repo is the repository as it is on disk, and now is the same with the changes made.
	repo, now *inventory.Repository
	target    fluxapi.Target
	// offered is true once a Kustomization has been found in which pruning could be turned on.
	offered bool
	Result
	findings
}

// Result is what the stage has decided.
type Result struct {
	// Changes are those of the earlier stages, with this one's on top.
	Changes  []tree.Change
	Findings []report.Finding
	// Clusters holds the name of the cluster that each new file of sync objects is for.
	Clusters map[string]string
	// Removed holds the "namespace/name" of each fluxd and operator that is deleted. It is nil unless Flux v1 is removed.
	Removed map[string]bool
	// patched holds the patch files of fluxd that are now in force, and deleted the files that are gone.
	patched, deleted map[string]bool
	// deduplicated holds the files that no longer repeat a key, and respelled those that no longer have bare patches.
	deduplicated, respelled map[string]bool
}

// Settles reports whether this stage has dealt with a finding of an earlier one.
func (r Result) Settles(f report.Finding) bool {
	return r.Removed[f.Release] ||
		(r.deleted[f.File] && !releases.MergeUninstalls.Raised(f)) ||
		(r.deduplicated[f.File] && inventory.IsRepeatedKey(f)) ||
		(r.respelled[f.File] && inventory.BarePatches.Raised(f)) ||
		(r.patched[f.File] && releases.FluxPatchNotApplied.Raised(f))
}

// Plan adds the changes of --remove-flux-v1 and --sync to those of the earlier stages.
func Plan(repo *inventory.Repository, target fluxapi.Target, changes []tree.Change) Result {
	if !repo.Config.Sync && !repo.Config.RemoveFluxV1 && !repo.Config.EnablePruning {
		return Result{Changes: changes}
	}
	now := repo
	if len(changes) > 0 {
		now = repo.Later(repo.Tree.With(changes))
	}
	begin := func() *stage {
		result := Result{Changes: changes, Clusters: map[string]string{}, patched: map[string]bool{}, deleted: map[string]bool{}}
		result.deduplicated, result.respelled = map[string]bool{}, map[string]bool{}
		return &stage{repo: repo, now: now, target: target, Result: result}
	}
	s := begin()
	var removed removedFluxds
	if repo.Config.RemoveFluxV1 {
		removed = s.removeFluxV1()
	}
	if repo.Config.Sync {
		s.sync()
		if blockers := s.unreplaced(removed); len(blockers) > 0 { // Start again, with Flux v1 left in place.
			s = begin()
			s.findings = blockers
			s.sync()
		}
	}
	if s.Removed != nil {
		s.finish()
	}
	if repo.Config.EnablePruning && !s.offered {
		s.add(pruningRefused.At("", 0, "Flux v1 is not removed, or no cluster has sync objects"))
	}
	for _, c := range s.Changes {
		s.deleted[c.Path] = c.After == nil
	}
	s.Findings = s.findings
	return s.Result
}

// intent says how an edit is meant to change what is applied. The zero value allows no change.
type intent struct {
	removed []*inventory.Object
	// patchFiles are some of fluxd's. The overlays must now give the same result without fluxd applying them.
	patchFiles map[string]bool
}

func (i intent) allows(d verify.Difference) bool {
	switch {
	case d.Aspect != verify.Build && d.Aspect != verify.OtherObjects:
		return true
	case d.Change == verify.Removed:
		return d.Object != nil && slices.ContainsFunc(i.removed, func(o *inventory.Object) bool { return o.ID == d.Object.ID })
	}
	return len(i.patchFiles) > 0 && d.At("apiVersion") // That is forKustomize's doing, and is reported.
}

// commit makes an editor's changes, unless they do more than is meant. It returns why not.
func (s *stage) commit(editor *edit.Editor, meant intent) (problem string) {
	changes, problems := editor.Print()
	if len(problems) > 0 {
		return "a file cannot be edited without changing its meaning"
	}
	if len(changes) == 0 {
		return ""
	}
	if i := slices.IndexFunc(changes, func(c tree.Change) bool { return s.repo.Excludes(c.Path) }); i >= 0 {
		return changes[i].Path + " would have to change, and is excluded"
	}
	next := s.now.Later(s.now.Tree.With(changes))
	for _, o := range next.Objects {
		if o.FluxPatch != nil && meant.patchFiles[o.Overlay.FluxPatch.Path] {
			o.FluxPatch = nil
		}
	}
	for _, d := range verify.ByHand(s.now, next).Differences {
		if !meant.allows(d) {
			return d.Message
		}
	}
	s.now = next
	// A file that an earlier step made and this one deletes is no change at all.
	s.Changes = subset.Where(edit.Merge(s.Changes, changes), func(c tree.Change) bool { return c.After != nil || s.repo.Tree.IsFile(c.Path) })
	return ""
}

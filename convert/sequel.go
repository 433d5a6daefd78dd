package convert

import (
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// sequel is the work that follows the conversion of releases. Each part of it reads the tree that the last one left.
type sequel struct {
	*planner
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

// follow adds the changes of --remove-flux-v1 and --sync.
func (p *planner) follow(changes []tree.Change) []tree.Change {
	if !p.repo.Config.Sync && !p.repo.Config.RemoveFluxV1 {
		return changes
	}
	now := p.repo
	if len(changes) > 0 {
		now = p.repo.Later(p.repo.Tree.With(changes))
	}
	begin := func() *sequel {
		p.sequel = &sequel{planner: p, changes: changes, now: now, patched: map[string]bool{}, syncs: map[string]string{}}
		return p.sequel
	}
	s := begin()
	if p.repo.Config.RemoveFluxV1 {
		s.removeFluxV1()
	}
	if p.repo.Config.Sync {
		s.sync()
		if blockers := s.unreplaced(); len(blockers) > 0 { // Start again, with Flux v1 left in place.
			s = begin()
			s.found = blockers
			s.sync()
		}
	}
	return s.changes
}

// editor returns an attempt that converts nothing, for its drafts of the tree as it is now.
func (s *sequel) editor() *attempt { return newPlanner(s.now, s.target).newAttempt() }

// commit makes an editor's changes and deletes some files, unless that changes what is applied. It returns why not.
// With unpatched set, the result must be right without fluxd's patch files of those names.
func (s *sequel) commit(a *attempt, deleted []string, unpatched map[string]bool) (problem string) {
	changes, ok := a.print()
	if !ok {
		return "a file cannot be edited without changing its meaning"
	}
	for name, f := range a.created { // One that began as a copy may have needed no edit.
		if !slices.ContainsFunc(changes, func(c tree.Change) bool { return c.Path == name }) {
			changes = append(changes, tree.Change{Path: name, After: f})
		}
	}
	changes = slices.DeleteFunc(changes, func(c tree.Change) bool { return slices.Contains(deleted, c.Path) })
	for _, name := range deleted {
		changes = append(changes, tree.Change{Path: name})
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

// describe adds the sequel's findings to a report, and takes out those that it has dealt with.
func (s *sequel) describe(r *report.Report) {
	if s == nil {
		return
	}
	gone := map[string]bool{}
	for _, o := range s.removed {
		if inventory.IsFluxV1(o) {
			gone[o.Key()] = true
		}
	}
	r.Releases = slices.DeleteFunc(r.Releases, func(release report.Release) bool { return gone[release.Namespace+"/"+release.Name] })
	r.Findings = slices.DeleteFunc(r.Findings, func(f report.Finding) bool {
		deleted := s.repo.Tree.IsFile(f.File) && !s.now.Tree.IsFile(f.File)
		return gone[f.Release] || (deleted && f.Rule != mergePrunes.ID) || (f.Rule == fluxPatchLeft.ID && s.patched[f.File])
	})
	r.Findings = append(r.Findings, s.found...)
	for i, c := range r.Changes {
		if name, ok := s.syncs[c.File]; ok {
			r.Changes[i].Clusters = []string{name}
			if j := slices.IndexFunc(r.Clusters, func(c report.Cluster) bool { return c.Name == name }); j >= 0 {
				r.Clusters[j].Reached = true
			}
		}
	}
}

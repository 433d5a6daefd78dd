package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/subset"
)

// planBranchSources serves a cluster that Kustomizations synced before this round, so that no sync objects are new.
func (m *merge) planBranchSources(ctx context.Context) error {
	j := m.journal
	if m.SyncBranch != "" && j.Branch == "" {
		sources, err := m.syncedSources(ctx)
		sources = subset.Where(sources, func(r ref) bool { return !slices.Contains(j.Created, r) && j.BranchSource(r) == nil })
		for _, r := range sources {
			o, failed := m.client.Get(ctx, r)
			if o != nil {
				failed = m.plan.addBranchSource(o)
			}
			err = errors.Join(err, failed)
		}
		if err != nil {
			return err
		}
	}
	return m.plan.checkBranchSources()
}

// addBranchSource notes in the journal how a live source is, before --sync-branch changes it.
func (p *mergePlan) addBranchSource(o *object) error {
	source := journal.BranchSource{Ref: kube.RefOf(o), Branch: branchOf(o), Round: p.journal.Round}
	overridesBranch := func(key string) bool { return kube.Text(o, "spec", "ref", key) != "" }
	pinned := slices.ContainsFunc([]string{"commit", "name", "semver", "tag"}, overridesBranch)
	if !isGitRepository(source.Ref) || source.Branch == "" || pinned {
		return fmt.Errorf("%s follows no branch, so --sync-branch cannot point it at another", source.Ref)
	}
	if value, ok := o.GetAnnotations()[kube.SkipByFlux]; ok {
		source.Skip = &value
	}
	p.journal.BranchSources = append(p.journal.BranchSources, source)
	fetched := kube.CommitOf(kube.StatusOf(o).Artifact)
	if fetched == "" {
		return nil
	}
	// Every Kustomization of this source would go back in time, and prune what has been added since.
	found, err := p.commits.Contains(p.commit, fetched)
	if !found {
		p.raise(ruleRevision, "%s lacks %s, which %s has fetched; merge %s into %s first",
			short(p.commit), short(fetched), source.Ref, source.Branch, p.SyncBranch)
	}
	return err
}

func (p *mergePlan) checkBranchSources() error {
	if p.SyncBranch != "" && (len(p.sources)+len(p.journal.BranchSources) == 0 || p.keepsFluxd()) {
		return errors.New("fluxd cannot follow a branch, so --sync-branch needs the objects of `migrate convert --sync` in the revision")
	}
	for _, source := range p.journal.BranchSources {
		if slices.Contains(kube.RefsOf(p.sources), source.Ref) {
			continue
		}
		branch := cmp.Or(p.SyncBranch, source.Branch)
		if err := p.checkBranch(branch); err != nil {
			return err
		}
		p.announce("point %s at %s, and wait until it has fetched %s", source.Ref, branch, short(p.commit))
	}
	return nil
}

// pointSources points the journal's sources at the migration branch, or with "" back at their own.
func (s *session) pointSources(ctx context.Context, branch string) error {
	for _, source := range s.journal.BranchSources {
		skip := source.Skip
		if branch != "" {
			skip = new("disabled")
		}
		o, err := s.client.Get(ctx, source.Ref)
		if o != nil {
			spec := kube.Fields{"ref": kube.Fields{"branch": cmp.Or(branch, source.Branch)}}
			err = s.client.Patch(ctx, source.Ref, spec, kube.Fields{kube.SkipByFlux: skip})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

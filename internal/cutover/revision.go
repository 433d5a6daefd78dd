package cutover

import (
	"context"
	"fmt"
	"slices"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

var ruleRevision = rules.Declare(rules.Rule{
	ID: "revision-does-not-fit", Severity: blocker, Scope: clusterScope,
	Title:  "The revision does not fit the cluster",
	Why:    "Syncing it would give a release two owners or none, or make Flux v2 uninstall it.",
	Remedy: "Push the commit that the hand-over needs to the branch that the cluster syncs, run `git fetch`, and name that commit.",
})

// revisionCheck judges the commit of --merged or --reverted, and the later ones that a sync may apply in its place. It
// reads Git, and makes no request.
type revisionCheck struct {
	*command
	commits commits
	commit  string
	// check raises what does not fit in a revision.
	check func(v *view, commit string)
	// helmReleases are the cluster's, and kustomizations the journal's as they are now.
	helmReleases   []*object
	kustomizations kube.Snapshot
}

func (s *session) observeRevision(ctx context.Context) (c *revisionCheck, err error) {
	c = &revisionCheck{command: s.command}
	if c.commits, c.commit, err = openCommitsAt(s.Checkout.Tree.Dir(), s.Revision); err != nil {
		return nil, err
	}
	if c.helmReleases, err = s.client.List(ctx, kube.HelmRelease); err != nil {
		return nil, err
	}
	if c.kustomizations, err = s.client.GetAll(ctx, s.journal.Refs(journal.Kustomization)...); err != nil {
		return nil, err
	}
	return c, s.readSyncs(ctx, nil, fluxmodel.TargetOf(s.Checkout))
}

// prunable reports whether the sync would uninstall a live HelmRelease that left Git.
func (c *revisionCheck) prunable(r ref) bool {
	i := slices.IndexFunc(c.helmReleases, func(o *object) bool { return kube.RefOf(o) == r })
	if i < 0 || kube.Suspended(c.helmReleases[i]) {
		return false
	}
	if name, applied := kube.AppliedBy(kube.Kustomization, c.helmReleases[i]); applied {
		k := c.kustomizations[name]
		return k != nil && kube.IsTrue(k, "spec", "prune")
	}
	// The journal does not know whether fluxd collects garbage.
	return kube.SyncedByFluxd(c.helmReleases[i]) && c.journal.WasRunning(journal.Fluxd)
}

// checkEarlierRounds raises what would undo an earlier round, whose HelmReleases are active.
func (c *revisionCheck) checkEarlierRounds(v *view, commit string) {
	operated := v.legacyReleases()
	for _, e := range c.journal.Earlier {
		legacy := operated[entryIdentity(e)]
		for _, r := range e.Legacy {
			// Tiller finds a release by its name alone.
			if same := v.byRef[r]; e.Tiller != nil && same != nil && operated[identity{r.Namespace, e.Helm}] == same {
				legacy = same
			}
		}
		if legacy != nil {
			c.raiseFor(e, ruleRevision, "%s defines %s, which an earlier round handed over", short(commit), refIn(legacy))
		} else if !v.definesAny(e.Ref()) && c.prunable(e.Ref()) {
			c.raiseFor(e, ruleRevision, "%s lacks %s of an earlier round, which the sync would uninstall; if it is to go, "+
				"delete it by hand first",
				short(commit), e.Ref())
		}
	}
}

// checkDescendant reports whether a commit has the revision among its ancestors, and checks what it has changed since.
func (c *revisionCheck) checkDescendant(tip string) (bool, error) {
	found, err := c.commits.Contains(tip, c.commit)
	if !found || tip == c.commit {
		return found, err
	}
	v, err := c.viewAt(c.commits, tip)
	if err == nil {
		c.check(v, tip)
	}
	return true, err
}

func (c *revisionCheck) checkBranch(branch string) error {
	tip := c.commits.tip(branch)
	if tip == "" {
		return nil
	}
	found, err := c.checkDescendant(tip)
	if !found && err == nil {
		c.raise(ruleRevision, "the cluster syncs %s, which at the last fetch did not have %s", branch, short(c.commit))
	}
	return err
}

// awaitRevision comes before a Kustomization runs, so that it never applies an earlier revision. The caller has
// asked the sources to fetch.
func (s *session) awaitRevision(ctx context.Context, c *revisionCheck, sources []ref) error {
	for _, r := range subset.Where(sources, isGitRepository) {
		err := s.client.Await(ctx, 0, func() (string, error) {
			fetched, err := s.client.AwaitArtifact(ctx, r)
			if err != nil {
				return "", err
			}
			if found, err := c.checkDescendant(kube.CommitOf(fetched)); found || err != nil {
				return "", err
			}
			return fmt.Sprintf("%s to fetch %s; it has %s", r, short(c.commit), short(kube.CommitOf(fetched))), nil
		})
		if err != nil {
			return err
		}
	}
	return s.blocked()
}

func isGitRepository(r ref) bool { return r.Kind == fluxapi.GitRepository }

func sourceOf(kustomization *object) ref { return kube.SourceOf(kustomization, "spec", "sourceRef") }

// syncedSources returns those of the Kustomizations that were running.
func (s *session) syncedSources(ctx context.Context) (all []ref, err error) {
	live, err := s.client.GetAll(ctx, s.journal.Refs(journal.Kustomization)...)
	for _, c := range s.journal.With(journal.Kustomization) {
		if k := live[c.Ref]; k != nil && c.Replicas > 0 {
			all = appendNew(all, sourceOf(k))
		}
	}
	return all, err
}

// syncedBranches are those that the stopped controllers follow.
func (s *session) syncedBranches(ctx context.Context) (all []string, err error) {
	j := s.journal
	for _, c := range j.With(journal.Fluxd) {
		if c.Replicas > 0 {
			all = append(all, c.Branch)
		}
	}
	sources, err := s.syncedSources(ctx)
	for _, r := range subset.Where(sources, isGitRepository) {
		o, err := s.client.Get(ctx, r)
		if err != nil {
			return nil, err
		}
		if before := j.BranchSource(r); before != nil && j.FollowsSinceThisRound() {
			all = append(all, before.Branch)
		} else if o != nil && branchOf(o) != "" {
			all = append(all, branchOf(o))
		}
	}
	return subset.SortedSet(all), err
}

func branchOf(source *object) string { return kube.Text(source, "spec", "ref", "branch") }

// awaitKustomizations waits until each has applied what its source has.
func (s *session) awaitKustomizations(ctx context.Context, all []ref) error {
	for _, r := range all {
		err := s.client.AwaitObject(ctx, r, func(k *object) (string, error) {
			if kube.Suspended(k) {
				return "", nil
			}
			source, err := s.client.Get(ctx, sourceOf(k))
			status := kube.StatusOf(k)
			if source != nil && status.HasApplied(kube.StatusOf(source).Artifact) {
				s.say("%s has applied %s.", r, short(kube.CommitOf(kube.StatusOf(source).Artifact)))
				return "", nil
			}
			return fmt.Sprintf("%s to apply what its source has (%s); see %s", r, status.Reason(), kube.Describe(r)), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

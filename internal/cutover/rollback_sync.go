package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

var ruleMergeFound = rules.Declare(rules.Rule{
	ID: "merged-before-rollback", Severity: warning, Scope: clusterScope,
	Title:  "The migration has been merged",
	Why:    "A sync would bring the HelmReleases back and prune the legacy objects, so it stays down until the revert.",
	Remedy: "Let this rollback finish. Then revert the merge, push, and run `migrate cutover rollback --reverted REV`.",
})

var ruleSyncStopped = rules.Declare(rules.Rule{
	ID: "sync-left-stopped", Severity: warning, Scope: clusterScope,
	Title: "The operator has its releases again, and nothing syncs the cluster",
	Why: "The sync has not shown that Git still defines the legacy objects. If it pruned one later, the operator would " +
		"uninstall its release.",
	Remedy: "Mend the sync or its controllers, and run `migrate cutover rollback` again, which starts it safely.",
})

// checkGit judges the revision that the sync will apply once it runs again.
func (r *rollback) checkGit(ctx context.Context) error {
	if r.Revision == "" {
		return r.lookForMerge(ctx)
	}
	revert, err := r.observeRevision(ctx)
	if err != nil {
		return err
	}
	r.plan.revert, revert.check = revert, r.plan.checkReverted
	v, err := r.viewAt(revert.commits, revert.commit)
	if err != nil {
		return err
	}
	r.plan.checkReverted(v, revert.commit)
	branches, err := r.syncedBranches(ctx)
	for _, branch := range branches {
		err = errors.Join(err, revert.checkBranch(branch))
	}
	return err
}

// checkReverted raises what in a revision would give a returned release two owners or none.
func (p *rollbackPlan) checkReverted(v *view, commit string) {
	for _, e := range p.journal.Releases {
		if v.definesAny(e.Ref()) {
			p.raiseFor(e, ruleRevision, "%s still defines %s", short(commit), e.Ref())
		} else if len(e.Legacy) > 0 && !v.definesAny(e.Legacy...) {
			p.raiseFor(e, ruleRevision, "%s does not define %s", short(commit), e.Legacy[0])
		}
	}
	p.revert.checkEarlierRounds(v, commit)
	operated := v.legacyReleases()
	for _, o := range p.revert.helmReleases {
		r := kube.RefOf(o)
		id, local := localIdentity(o)
		known := slices.ContainsFunc(p.journal.AllRounds(), func(e *journal.Entry) bool { return e.Ref() == r })
		switch {
		case known || !local || operated[id] == nil:
		case v.definesAny(r):
			p.raise(ruleRevision, "%s defines both %s and %s", short(commit), r, refIn(operated[id]))
		default:
			p.neverAdopted = appendNew(p.neverAdopted, r)
		}
	}
}

// lookForMerge looks for a merge that the journal does not know of, as far as the last fetch shows. The sync would
// otherwise find it by applying it.
func (r *rollback) lookForMerge(ctx context.Context) error {
	if r.Checkout == nil || r.journal.Merged != "" {
		return nil
	}
	history, err := openCommits(r.Checkout.Tree.Dir())
	if err != nil {
		return nil //nolint:nilerr // A rollback needs no checkout.
	}
	branches, err := r.syncedBranches(ctx)
	// The checkout may be of another repository, whose faults are none of the rollback's.
	err = errors.Join(err, r.readSyncs(ctx, nil, fluxmodel.TargetOf(r.Checkout)))
	silent := &command{Options: r.Options, journal: r.journal, result: &Result{}, syncs: r.syncs}
	for _, branch := range branches {
		if tip := history.tip(branch); tip != "" {
			if v, unread := silent.viewAt(history, tip); unread == nil {
				r.plan.noteMerge(v, branch, tip)
			}
		}
	}
	return err
}

// noteMerge takes the newest commit of a synced branch.
func (p *rollbackPlan) noteMerge(v *view, branch, tip string) {
	if slices.ContainsFunc(p.journal.Releases, func(e *journal.Entry) bool { return v.definesAny(e.Ref()) }) {
		p.journal.Merged = tip
		p.raise(ruleMergeFound, "%s had the HelmReleases at the last fetch (%s)", branch, short(tip))
	}
}

var errMerged = errors.New("the merge has happened")

// restartSync comes before the operator starts. Had the merge happened after all, the sync would prune what the operator
// then uninstalls.
func (r *rollback) restartSync(ctx context.Context) error {
	controllers, err := r.client.GetAll(ctx, r.journal.Refs(journal.AllRoles...)...)
	if err != nil || (stoppedNothing(r.journal, controllers) && r.Revision == "") {
		return err
	}
	// It still runs if a run ended before its turn, and runs again after a rollback that left the sync stopped.
	if err := r.stop(ctx, journal.Operator); err != nil {
		return err
	}
	// The revert would prune them while they are active.
	if err := r.deleteKeepingReleases(ctx, r.plan.neverAdopted...); err != nil {
		return err
	}
	for _, hr := range r.plan.neverAdopted {
		r.say("Withdrew %s; its release stays.", hr)
	}
	found := inOrder(ctx, r.requireSyncControllers, r.refetchSources, r.forgetEarlierSyncs, r.startSync)
	r.journal.SyncStopped = errors.Is(found, kube.ErrGaveUp)
	if r.journal.SyncStopped {
		found = r.leaveSyncStopped(ctx, found)
	}
	if !errors.Is(found, errMerged) {
		return found
	}
	r.journal.SyncStopped = false
	// The journal did not know of the merge. Its revert is safe only once the releases are returned again.
	r.journal.Merged = cmp.Or(r.journal.Merged, "unknown")
	if err := inOrder(ctx, r.save, r.returnReleases); err != nil {
		return err
	}
	return cmp.Or(r.enter(ctx, journal.AwaitingRevert), found)
}

// stoppedNothing is true after a run that ended before its first stop, such as at a chart. The sync then owes no proof.
func stoppedNothing(j *journal.Journal, controllers kube.Snapshot) bool {
	touched := slices.ContainsFunc(j.Controllers, func(c journal.Controller) bool {
		o := controllers[c.Ref]
		return o != nil && (kube.Replicas(o) < c.Replicas || o.GetAnnotations()[kube.SkipByFlux] != c.Annotations[kube.SkipByFlux])
	})
	return !touched && !slices.ContainsFunc(j.Releases, func(e *journal.Entry) bool { return e.State != journal.Pending })
}

// requireSyncControllers spares the wait for a Kustomization that nothing would reconcile.
func (r *rollback) requireSyncControllers(ctx context.Context) error {
	sources, err := r.syncedSources(ctx)
	for _, name := range []string{"source-controller", "kustomize-controller"} {
		if len(sources) > 0 && isDown(r.plan.seen.deployments, name) {
			return fmt.Errorf("%w, since %s is down", kube.ErrGaveUp, name)
		}
	}
	return err
}

// leaveSyncStopped lets the operator start without proof of what Git defines: a sync that is stopped prunes nothing.
func (r *rollback) leaveSyncStopped(ctx context.Context, why error) error {
	if err := r.stop(ctx, journal.Kustomization, journal.Fluxd); err != nil {
		return err
	}
	live, err := r.client.GetAll(ctx, releaseObjects(r.journal)...)
	if err != nil {
		return err
	}
	if _, err := checkSynced(r.journal, live); err != nil {
		return err
	}
	r.raise(ruleSyncStopped, "the rollback %v", why)
	return r.save(ctx)
}

// startStoppedSync is a rollback after one that has left the sync stopped.
func (r *rollback) startStoppedSync(ctx context.Context) (err error) {
	if r.plan.seen.deployments, err = r.listIfAllowed(ctx, kube.Deployment); err != nil {
		return err
	}
	if r.Revision != "" {
		if err := r.checkGit(ctx); err != nil {
			return err
		}
	}
	r.announce("stop the Helm Operator, start the sync, and start the operator once the sync has applied the legacy objects")
	if err := r.require(ctx, r.controlPermissions()); err != nil || r.DryRun {
		return err
	}
	if err := r.confirm(); err != nil {
		return err
	}
	// Any merge that the journal knew of has been reverted.
	r.journal.Merged = ""
	if err := r.enter(ctx, journal.RollingBack); err != nil {
		return err
	}
	return inOrder(ctx, r.restartSync, r.deleteConvertedRecords, r.finish)
}

// refetchSources keeps a Kustomization from vouching for Git with an artifact from before a merge or a revert.
func (r *rollback) refetchSources(ctx context.Context) error {
	sources, err := r.syncedSources(ctx)
	if err != nil {
		return err
	}
	for _, source := range sources {
		if err := r.client.Refetch(ctx, source); err != nil {
			return err
		}
	}
	if r.plan.revert == nil {
		return nil
	}
	return r.awaitRevision(ctx, r.plan.revert, sources)
}

// forgetEarlierSyncs takes fluxd's annotation off the legacy objects, so that only a sync from now on can vouch for Git.
// A fluxd that runs has been started by an earlier attempt, after this.
func (r *rollback) forgetEarlierSyncs(ctx context.Context) error {
	fluxds, err := r.client.GetAll(ctx, r.journal.Refs(journal.Fluxd)...)
	isStopped := func(c journal.Controller) bool {
		return r.plan.restarts(c) && fluxds[c.Ref] != nil && kube.Replicas(fluxds[c.Ref]) == 0
	}
	if err != nil || !slices.ContainsFunc(r.journal.With(journal.Fluxd), isStopped) {
		return err
	}
	legacy, err := r.client.List(ctx, cluster.LegacyKinds...)
	if err != nil {
		return err
	}
	ours := sets.New(releaseObjects(r.journal)...)
	for _, o := range subset.Where(legacy, func(o *object) bool { return ours.Has(kube.RefOf(o)) && kube.SyncedByFluxd(o) }) {
		if err := r.client.Patch(ctx, kube.RefOf(o), nil, kube.Fields{kube.SyncChecksums[0]: nil, kube.SyncChecksums[1]: nil}); err != nil {
			return err
		}
	}
	return nil
}

func (r *rollback) startSync(ctx context.Context) error {
	if err := r.start(ctx, journal.Kustomization, journal.Fluxd); err != nil {
		return err
	}
	if err := r.awaitKustomizations(ctx, r.journal.Refs(journal.Kustomization)); err != nil {
		return err
	}
	return r.client.Await(ctx, 0, func() (string, error) {
		live, err := r.client.GetAll(ctx, releaseObjects(r.journal)...)
		if err != nil {
			return "", err
		}
		return checkSynced(r.journal, live)
	})
}

// checkSynced takes the releaseObjects after the sync has started. It fails with errMerged if they show the merge.
func checkSynced(j *journal.Journal, live kube.Snapshot) (waitingFor string, err error) {
	var expected []*object
	for _, e := range j.Releases {
		if live[e.Ref()] != nil {
			return "", fmt.Errorf("the sync has brought %s back, so %w", e.Ref(), errMerged)
		}
		for _, r := range e.Legacy {
			if live[r] == nil {
				return "", fmt.Errorf("the sync has pruned %s, so either it was taken out of Git or %w", r, errMerged)
			}
			if e.Synced && !kube.IgnoredByFluxd(live[r]) {
				expected = append(expected, live[r])
			}
		}
	}
	if len(expected) > 0 && !slices.ContainsFunc(expected, kube.SyncedByFluxd) && j.WasRunning(journal.Fluxd) {
		return "fluxd to apply the legacy objects", nil
	}
	return "", nil
}

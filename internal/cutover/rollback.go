package cutover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
)

// Rollback gives the releases of the latest round back to the operator.
func Rollback(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	return locked(ctx, live, "rollback", opts, rollBack)
}

// rollback carries out a rollbackPlan that has no blocker, under the Lease. It deletes no object of a release.
type rollback struct {
	*session
	plan *rollbackPlan
	// minor is that of Kubernetes. It is 0 until the first record is decoded.
	minor int
}

func rollBack(ctx context.Context, s *session) error {
	if err := s.openBackup(ctx); err != nil {
		return err
	}
	r := &rollback{session: s, plan: &rollbackPlan{command: s.command}}
	switch phase := s.journal.Phase; {
	case s.journal.SyncStopped && phase != journal.Finalized:
		return r.startStoppedSync(ctx)
	case phase == journal.NotStarted:
		if err := s.requireNothingStopped(ctx); err != nil {
			return err
		}
		fallthrough
	case phase == journal.RolledBack:
		s.result.NextSteps = []string{"Nothing to roll back."}
		return nil
	}
	if err := mayRollBack(s.journal.Phase); err != nil {
		return err
	}
	if err := inOrder(ctx, s.forgetUninstalled, r.observeObjects, r.observeRecords, r.makePlan); err != nil || s.DryRun {
		return err
	}
	if err := s.confirm(); err != nil {
		return err
	}
	if err := r.undoRun(ctx); err != nil {
		return err
	}
	if r.plan.awaitsRevert() {
		return s.conclude(ctx, journal.AwaitingRevert, nil)
	}
	return inOrder(ctx, r.restartSync, r.deleteConvertedRecords, r.finish)
}

func (r *rollback) observeObjects(ctx context.Context) (err error) {
	j, seen := r.journal, &r.plan.seen
	named := slices.Concat(j.Created, releaseObjects(j), j.Refs(journal.AllRoles...))
	if seen.live, err = r.client.GetAll(ctx, named...); err != nil {
		return err
	}
	if seen.deployments, err = r.listIfAllowed(ctx, kube.Deployment); err != nil {
		return err
	}
	if len(seen.deployments) > 0 {
		found, err := cluster.FindControllers(ctx, r.client.Live, "")
		if err != nil {
			return err
		}
		seen.tillers = found.Tillers
		r.checkOperatorsStart(found.Operators, found.Tillers)
	}
	kustomizations, err := r.client.GetAll(ctx, kube.KustomizationsOf(r.plan.ownObjects()...)...)
	if err != nil {
		return err
	}
	maps.Copy(seen.live, kustomizations)
	for _, legacy := range releaseObjects(j) {
		if legacy.GroupKind() == kube.HelmRelease || slices.Contains(seen.unserved, legacy.GroupKind()) {
			continue
		}
		if _, err := r.client.Resource(ctx, legacy.GroupKind()); apierrors.IsNotFound(err) {
			seen.unserved = append(seen.unserved, legacy.GroupKind())
		} else if err != nil {
			return err
		}
	}
	return nil
}

// releaseObjects names the HelmRelease and the legacy objects of each release.
func releaseObjects(j *journal.Journal) (refs []ref) {
	for _, e := range j.Releases {
		refs = append(append(refs, e.Ref()), e.Legacy...)
	}
	return refs
}

func (r *rollback) observeRecords(ctx context.Context) error {
	seen := &r.plan.seen
	seen.records = map[string]releaseRecords{}
	helm2, helm3, err := r.allHistories(ctx)
	if err != nil {
		return err
	}
	for _, e := range r.journal.Releases {
		records := releaseRecords{helm3: historyIn(helm3, e.Helm, helm3Store(e))}
		if e.Tiller != nil {
			records.helm2, records.helm2Unread = historyIn(helm2, e.Helm, *e.Tiller), !r.client.Reads(*e.Tiller)
		}
		if r.backup != nil {
			records.backedUp = historyIn(r.backup.histories, e.Helm, helm3Store(e))
		}
		if r.plan.mayHaveOnlyRecords(e, records.helm3) {
			if records.objectsGone, err = r.objectsAreGone(ctx, e, records.helm3); err != nil {
				return err
			}
		}
		for _, legacy := range r.plan.missingLegacy(e) {
			kept, err := r.copyOf(ctx, legacy)
			if err != nil {
				return err
			}
			if kept != nil || seen.live[legacy] != nil {
				records.copies = append(records.copies, legacy)
			}
		}
		seen.records[e.Key()] = records
	}
	return nil
}

func (r *rollback) makePlan(ctx context.Context) error {
	r.plan.decideControllers()
	if err := r.checkGit(ctx); err != nil {
		return err
	}
	r.plan.decideReleases()
	r.plan.describe()
	sources, err := r.syncedSources(ctx)
	if err != nil {
		return err
	}
	if err := r.require(ctx, append(r.plan.permissions(), onKindsOf("patch", sources)...)); err != nil || r.blocked() != nil {
		return err
	}
	return r.checkRestorable(ctx)
}

// checkRestorable creates each missing legacy object in a dry run. A later refusal would leave its release with no owner.
func (r *rollback) checkRestorable(ctx context.Context) error {
	for _, steps := range r.plan.releases {
		for _, legacy := range steps.restore {
			o, err := r.copyOf(ctx, legacy)
			if o != nil && r.plan.seen.live[legacy] == nil {
				err = r.client.DryRunCreate(ctx, o)
			}
			switch why := kube.Rejection(err); {
			case kube.TakesNoDryRun(err) || apierrors.IsAlreadyExists(err):
			case why != "":
				r.raiseFor(steps.Entry, ruleRejected, "%s: %s", legacy, why)
			case err != nil:
				return err
			}
		}
	}
	return nil
}

// undoRun takes back what the hand-over did to the cluster, except for stopping the controllers and converting records.
func (r *rollback) undoRun(ctx context.Context) error {
	if err := r.enter(ctx, journal.RollingBack); err != nil {
		return err
	}
	if r.plan.returnsReleases() {
		if err := r.returnReleases(ctx); err != nil {
			return err
		}
	}
	if r.journal.FollowsSinceThisRound() {
		if err := r.pointSources(ctx, ""); err != nil {
			return err
		}
	}
	// A Kustomization among them is suspended by now, so it prunes nothing.
	return r.client.Delete(ctx, r.journal.Created...)
}

func (r *rollback) returnReleases(ctx context.Context) error {
	if err := r.stop(ctx, journal.AllRoles...); err != nil {
		return err
	}
	var helmReleases []ref
	for _, e := range r.journal.Releases {
		helmReleases = append(helmReleases, e.Ref())
	}
	if err := r.noteAdoptionsBySync(ctx); err != nil {
		return err
	}
	if err := r.deleteKeepingReleases(ctx, helmReleases...); err != nil {
		return err
	}
	// Only now is it certain what helm-controller has done.
	if err := inOrder(ctx, r.observeRecords, r.repairAll, r.unmapStoredAPIs); err != nil {
		return err
	}
	for _, e := range r.journal.Releases {
		for _, legacy := range e.Legacy {
			if err := r.restoreLegacy(ctx, legacy); err != nil {
				return err
			}
		}
		e.State = journal.Returned
		r.say("Returned %s.", e.Key())
	}
	return r.save(ctx)
}

// noteAdoptionsBySync is for a merge whose HelmReleases a sync has applied. helm-controller may have left those releases
// half upgraded too.
func (r *rollback) noteAdoptionsBySync(ctx context.Context) error {
	helmReleases, err := r.client.List(ctx, kube.HelmRelease)
	if err != nil {
		return err
	}
	noted := false
	for _, o := range helmReleases {
		if e := r.journal.Entry(kube.RefOf(o).Key()); e != nil && !wasWithFlux(e) {
			e.State, noted = journal.Adopting, true
		}
	}
	if !noted {
		return nil
	}
	return r.save(ctx)
}

func (r *rollback) restoreLegacy(ctx context.Context, legacy ref) error {
	o, err := r.client.Get(ctx, legacy)
	if o != nil && o.GetDeletionTimestamp() != nil {
		o, err = nil, r.finishDeleting(ctx, o)
	}
	if o != nil || err != nil {
		return err
	}
	if o, err = r.copyOf(ctx, legacy); o == nil {
		return cmp.Or(err, fmt.Errorf("%s is gone; pass the run's backup as --from-backup", legacy))
	}
	// The annotation comes back when fluxd applies the object, which shows that Git still defines it.
	for _, key := range kube.SyncChecksums {
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", key)
	}
	return r.client.Put(ctx, o, false)
}

// finishDeleting lets a legacy object go, since a deletion cannot be taken back. Its copy keeps the finalizers.
func (r *rollback) finishDeleting(ctx context.Context, legacy *object) error {
	if err := r.keepCopy(ctx, legacy); err != nil {
		return err
	}
	if err := r.requireStopped(ctx, journal.Operator); err != nil {
		return err
	}
	if err := r.client.PatchMetadata(ctx, kube.RefOf(legacy), kube.Fields{"finalizers": nil}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// deleteConvertedRecords deletes Helm v3's records of the releases that go back to Tiller.
// Until the sync has run, a HelmRelease can come back, and would install without them.
func (r *rollback) deleteConvertedRecords(ctx context.Context) error {
	if r.journal.SyncStopped {
		return nil
	}
	helm2, helm3, err := r.allHistories(ctx)
	if err != nil {
		return err
	}
	var records []ref
	for _, e := range r.journal.Releases {
		if r.journal.HasConverted(e) && (historyIn(helm2, e.Helm, *e.Tiller) != nil || !r.client.Reads(*e.Tiller)) {
			records = append(records, recordsOf(historyIn(helm3, e.Helm, helm3Store(e)))...)
		}
	}
	return r.deleteRecords(ctx, records)
}

// deleteRecords backs them up first. It takes each release's oldest first, and deletes its newest first.
func (r *rollback) deleteRecords(ctx context.Context, records []ref) error {
	if len(records) == 0 {
		return nil
	}
	if err := r.backUp(ctx, records); err != nil {
		return err
	}
	if err := r.save(ctx); err != nil {
		return err
	}
	slices.Reverse(records)
	return r.client.Delete(ctx, records...)
}

func (r *rollback) finish(ctx context.Context) error {
	j := r.journal
	if err := r.startOperator(ctx, j.Earlier); err != nil {
		return err
	}
	_, helm3, err := r.allHistories(ctx)
	if err != nil {
		return err
	}
	for _, e := range j.Releases {
		r.plan.checkReturned(e, historyIn(helm3, e.Helm, helm3Store(e)))
		e.State = journal.Returned
	}
	if j.FollowsSinceThisRound() {
		j.Branch, j.BranchSources = "", nil
	}
	r.result.addEntries(j.Releases)
	if j.SyncStopped {
		r.result.NextSteps = []string{syncStoppedAdvice}
	}
	return r.enter(ctx, journal.RolledBack)
}

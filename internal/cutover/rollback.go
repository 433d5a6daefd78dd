package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
)

var (
	ruleLeftFailed = rules.Declare(rules.Rule{
		ID: "returned-release-failed", Severity: warning,
		Title:  "A returned release's newest revision is not deployed",
		Why:    "The operator leaves such a release alone, and its objects may be half upgraded.",
		Remedy: "Run the `helm rollback` that the message names.",
	})
)

// Rollback gives the releases of the latest round back to the operator.
func Rollback(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	return locked(ctx, live, "rollback", opts, (*session).rollback)
}

func (s *session) rollback(ctx context.Context) error {
	j := s.journal
	switch j.Phase {
	case NotStarted, RolledBack:
		s.result.NextSteps = []string{"Nothing to roll back."}
		return nil
	case Finalized:
		return errors.New("the hand-over is finalized, and Flux v1 is gone; finalize's backup has its objects")
	}
	r := &retreat{session: s, idle: true}
	if err := r.plan(ctx); err != nil {
		return err
	}
	if s.DryRun {
		return nil
	}
	if err := s.confirm(); err != nil {
		return err
	}
	if err := s.enter(ctx, RollingBack); err != nil {
		return err
	}
	if !r.idle {
		if err := r.giveBack(ctx); err != nil {
			return err
		}
	}
	if j.followsSinceThisRound() {
		if err := s.unfollow(ctx); err != nil {
			return err
		}
	}
	// A Kustomization among them is suspended by now, so it prunes nothing.
	if err := s.discard(ctx, j.Created...); err != nil {
		return err
	}
	if r.awaitsRevert() {
		err := s.enter(ctx, AwaitingRevert)
		s.result.addEntries(j.Releases)
		s.result.NextSteps = s.nextSteps()
		return err
	}
	if err := r.resync(ctx); errors.Is(err, errMerged) {
		return r.undoSync(ctx, err)
	} else if err != nil {
		return err
	}
	// Until now, a HelmRelease could have come back, and would have installed without these records.
	if err := r.dropCopies(ctx); err != nil {
		return err
	}
	if err := r.startOperator(ctx, j.Earlier); err != nil {
		return err
	}
	for _, e := range j.Releases {
		if err := r.checkUsable(ctx, e); err != nil {
			return err
		}
		e.State = Returned
	}
	if j.followsSinceThisRound() {
		j.Branch, j.Followers = "", nil
	}
	s.result.addEntries(j.Releases)
	return s.enter(ctx, RolledBack)
}

func (r *retreat) giveBack(ctx context.Context) error {
	if err := r.stop(ctx, allRoles...); err != nil {
		return err
	}
	for _, e := range r.journal.Releases {
		if err := r.withdraw(ctx, e.ref()); err != nil {
			return err
		}
		for _, ref := range e.Legacy {
			if err := r.restore(ctx, ref); err != nil {
				return err
			}
		}
		e.State = Returned
		r.say("Returned %s; its objects stay.", e.key())
	}
	return r.save(ctx)
}

// dropCopies deletes Helm v3's records of releases that go back to Tiller. Helm is not involved, so no object goes.
func (r *retreat) dropCopies(ctx context.Context) error {
	var copies []*cluster.History
	for _, e := range r.journal.Releases {
		if e.convertedFrom() == nil {
			continue
		}
		h, err := r.historyOf(ctx, e, nil)
		if err != nil {
			return err
		}
		if h != nil {
			copies = append(copies, h)
		}
	}
	if len(copies) == 0 {
		return nil
	}
	name, err := r.backUp(ctx, nil, copies)
	if err != nil {
		return err
	}
	r.journal.Backups = append(r.journal.Backups, name+" by "+r.Holder)
	if err := r.save(ctx); err != nil {
		return err
	}
	var records []Ref
	for _, h := range copies {
		for _, e := range slices.Backward(h.Entries) {
			records = append(records, Ref{Kind: "Secret", Namespace: h.Store.Namespace, Name: e.Key})
		}
	}
	return r.discard(ctx, records...)
}

// restore leaves the object without fluxd's annotation, whose return shows that Git still defines it.
func (r *retreat) restore(ctx context.Context, ref Ref) error {
	o, err := r.get(ctx, ref)
	if err != nil {
		return err
	}
	if o != nil {
		if !syncedByFluxd(o) {
			return nil
		}
		return r.patch(ctx, ref, nil, map[string]*string{syncMarks[0]: nil, syncMarks[1]: nil})
	}
	if o, err = r.copyOf(ctx, ref); o == nil {
		return cmp.Or(err, fmt.Errorf("%s is gone; pass the run's backup as --from-backup", ref))
	}
	annotations := o.GetAnnotations()
	for _, key := range syncMarks {
		delete(annotations, key)
	}
	o.SetAnnotations(annotations)
	return r.put(ctx, o, false)
}

func (r *retreat) checkUsable(ctx context.Context, e *entry) error {
	h, err := r.historyOf(ctx, e, nil)
	if h != nil && h.Latest().Status != release.StatusDeployed {
		if deployed, ok := h.Deployed(); ok {
			r.flag(e, ruleLeftFailed, "revision %d is %s; run `helm -n %s rollback %s %d`", h.Latest().Version, h.Latest().Status, e.Storage, e.Helm, deployed.Version)
		}
	}
	return err
}

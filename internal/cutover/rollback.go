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
	"fluxmigrate/report"
)

var (
	ruleBackToTiller = rules.Declare(rules.Rule{
		ID: "back-to-helm2", Severity: report.Note,
		Title: "A release goes back to Helm v2",
		Why: "The operator goes on from Tiller's records, which know nothing of Flux v2's upgrades. The objects stay as " +
			"they are. Helm v3's records are backed up and deleted, so that there is one history.",
		Remedy: "If Flux v2 changed the release, compare `helm get manifest` under Helm v2 with the live objects.",
	})
	ruleNoWayBack = rules.Declare(rules.Rule{
		ID: "no-way-back", Severity: blocker,
		Title:  "What the operator needs of a release is gone",
		Why:    "An operator that finds no records installs anew, fails on the existing objects, and deletes and recreates them.",
		Remedy: "Put Tiller's records back with `migrate storage restore`. For a legacy object, pass the run's backup as --from-backup.",
	})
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

type retreat struct {
	*session
	// revert is nil if nothing was merged.
	revert *handback
	// idle is true if there is nothing to undo, but perhaps to start.
	idle bool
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
		return r.undoSync(ctx)
	} else if err != nil {
		return err
	}
	// Until now, a HelmRelease could have come back, and would have installed without these records.
	if err := r.dropCopies(ctx); err != nil {
		return err
	}
	if err := r.start(ctx, j.with(roleOperator)); err != nil {
		return err
	}
	for _, e := range j.Releases {
		if err := r.checkUsable(ctx, e); err != nil {
			return err
		}
		e.State = Returned
	}
	if len(j.Earlier) == 0 {
		j.Branch = ""
	}
	s.result.addEntries(j.Releases)
	return s.enter(ctx, RolledBack)
}

func (r *retreat) awaitsRevert() bool { return r.journal.Merged != "" && r.Revision == "" }

var errMerged = errors.New("the sync has brought the HelmReleases back, so the merge has happened")

// undoSync makes it safe to revert a merge that the journal did not know of.
func (r *retreat) undoSync(ctx context.Context) error {
	r.journal.Merged = cmp.Or(r.journal.Merged, "unknown")
	if err := r.save(ctx); err != nil {
		return err
	}
	if err := r.giveBack(ctx); err != nil {
		return err
	}
	return cmp.Or(r.enter(ctx, AwaitingRevert), errMerged)
}

func (r *retreat) plan(ctx context.Context) error {
	j := r.journal
	for _, ref := range j.Created {
		if ref.Kind == kustomization {
			o, err := r.get(ctx, ref)
			if err != nil {
				return err
			}
			if o != nil {
				j.enlist(o, roleKustomization, "")
				r.idle = false
			}
		}
	}
	if err := r.checkRevert(); err != nil {
		return err
	}
	// The operator is stopped after all the others.
	down := false
	for _, c := range j.with(roleOperator) {
		o, err := r.get(ctx, c.Ref)
		if err != nil {
			return err
		}
		down = down || (o != nil && replicasOf(o) == 0)
	}
	needed := r.toControl()
	for _, e := range j.Releases {
		row := e.row()
		o, err := r.get(ctx, e.ref())
		if err != nil {
			return err
		}
		if o != nil {
			row.Steps, needed = append(row.Steps, "suspend and delete the HelmRelease"), append(needed, permission{"patch delete", anyLike(e.ref())})
		}
		if e.Tiller != nil {
			tillers, err := r.historyOf(ctx, e, e.Tiller)
			helms, helmErr := r.historyOf(ctx, e, nil)
			if err = errors.Join(err, helmErr); err != nil {
				return err
			}
			if tillers == nil || (!e.Continued && tillers.Latest().Version < e.Before) {
				r.flag(e, ruleNoWayBack, "the operator's last revision of %s is no longer in %s", e.Helm, e.Tiller)
			} else if helms != nil && !e.Continued {
				r.flag(e, ruleBackToTiller, "%s goes on from Tiller's revision %d; Helm v3 is at %d", e.Helm, tillers.Latest().Version, helms.Latest().Version)
				row.Steps, needed = append(row.Steps, "delete Helm v3's records"), append(needed, permission{"delete", Ref{Kind: "Secret", Namespace: e.Storage}})
			}
		} else if h, err := r.historyOf(ctx, e, nil); err != nil {
			return err
		} else if h == nil && e.State != Pending {
			r.flag(e, ruleNoWayBack, "Helm v3 has no records of %s in %s; the run's backup has them", e.Helm, e.Storage)
		}
		for _, ref := range e.Legacy {
			needed = append(needed, permission{"create patch", anyLike(ref)})
			if o, err := r.get(ctx, ref); err != nil {
				return err
			} else if o != nil {
				continue
			}
			kept, err := r.copyOf(ctx, ref)
			if err != nil {
				return err
			}
			if row.Steps = append(row.Steps, "restore the legacy object"); kept == nil {
				r.flag(e, ruleNoWayBack, "%s is gone, and so is its copy, %s", ref, r.copyRef(ref))
			}
		}
		r.idle = r.idle && len(row.Steps) == 0 && (!down || e.State == Returned)
		r.result.Releases = append(r.result.Releases, row)
	}
	r.act("take each release through its steps, with the old controllers down")
	if len(j.Created) > 0 {
		r.act("delete the other objects that the hand-over created")
	}
	for _, ref := range j.Created {
		needed = append(needed, permission{"delete", anyLike(ref)})
	}
	for _, c := range j.with(allRoles...) {
		if c.Replicas > 0 && !slices.Contains(j.Created, c.Ref) && !r.awaitsRevert() {
			r.act("start %s", c)
		}
	}
	if r.awaitsRevert() {
		r.idle = false
		r.act("wait for the revert of the merge")
	}
	return r.require(ctx, needed)
}

func (r *retreat) flag(e *entry, rule *rules.Rule, format string, args ...any) {
	f := rule.At("", 0, format, args...)
	f.Release = e.key()
	r.add(f)
}

func (r *retreat) checkRevert() (err error) {
	if r.Revision == "" {
		return nil
	}
	if r.revert, err = r.newHandback(); err != nil {
		return err
	}
	r.revert.check = func(v *view, commit string) {
		for _, e := range r.journal.Releases {
			if v.byRef[e.ref()] != nil {
				r.flag(e, ruleRevision, "%s still defines %s", short(commit), e.ref())
			} else if len(e.Legacy) > 0 && !slices.ContainsFunc(e.Legacy, func(ref Ref) bool { return v.byRef[ref] != nil }) {
				r.flag(e, ruleRevision, "%s does not define %s", short(commit), e.Legacy[0])
			}
		}
	}
	v, err := r.viewAt(r.revert.commits, r.revert.commit)
	if err != nil {
		return err
	}
	r.revert.check(v, r.revert.commit)
	for _, c := range r.journal.with(roleFluxd) {
		if c.Replicas > 0 {
			err = errors.Join(err, r.revert.checkBranch(c.Branch))
		}
	}
	return err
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

// resync comes before the operator starts. Had the merge happened after all, the sync would prune what it then uninstalls.
func (r *retreat) resync(ctx context.Context) error {
	j := r.journal
	if r.revert != nil {
		sources, err := r.sources(ctx)
		if err == nil {
			err = r.revert.awaitSources(ctx, sources)
		}
		if err != nil {
			return err
		}
	}
	if err := r.start(ctx, j.with(roleKustomization, roleFluxd)); err != nil {
		return err
	}
	for _, c := range j.with(roleKustomization) {
		if err := r.awaitKustomization(ctx, c.Ref); err != nil {
			return err
		}
	}
	return r.await(ctx, r.Timeout, func() (string, error) { return r.unsynced(ctx) })
}

func (r *retreat) unsynced(ctx context.Context) (string, error) {
	expected, seen := false, false
	for _, e := range r.journal.Releases {
		back, err := r.get(ctx, e.ref())
		if err != nil {
			return "", err
		}
		gone := false
		for _, ref := range e.Legacy {
			o, err := r.get(ctx, ref)
			if err != nil {
				return "", err
			}
			if gone = gone || o == nil; o != nil && e.Synced && !ignoredByFluxd(o) {
				expected, seen = true, seen || syncedByFluxd(o)
			}
		}
		if back != nil || gone {
			return "", errMerged
		}
	}
	if expected && !seen && running(r.journal.with(roleFluxd)) {
		return "fluxd to apply the legacy objects", nil
	}
	return "", nil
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

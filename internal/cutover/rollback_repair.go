package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/labels"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tiller"
)

var ruleNotPutBack = rules.Declare(rules.Rule{
	ID: "object-not-put-back", Severity: warning,
	Title:  "An object is not as the release's last deployed revision has it",
	Why:    "The operator compares revisions and not live objects, so it may never notice.",
	Remedy: "Compare the object with `helm get manifest` for the deployed revision, and correct or delete it by hand.",
})

// repair is what a rollback does for a release that Flux v2 has left in a bad state. The first two are named as steps.
type repair string

const (
	repairFailed     repair = "undo the failed upgrade"
	repairLost       repair = "create its missing objects"
	repairNone       repair = ""
	repairImpossible repair = "impossible"
)

// wasWithFlux is false for a release that Flux v2 never had, or that the operator has again.
func wasWithFlux(e *journal.Entry) bool {
	return e.State != journal.Pending && e.State != journal.Returned
}

func (records releaseRecords) repairOf(e *journal.Entry) repair {
	switch h := records.helm3; {
	case !wasWithFlux(e):
		return repairNone
	case records.objectsGone:
		return repairLost
	// A restore that was cut short has written some records, and the deployed one comes last.
	case isLost(h) || (!hasDeployed(h) && h.Latest().Version <= e.Before):
		if hasDeployed(records.toRestore(e)) {
			return repairLost
		}
		return repairImpossible
	case hasDeployed(h) && len(failedRevisions(e, h).Entries) > 0:
		return repairFailed
	}
	return repairNone
}

// toRestore is the history that a lost release goes back to, or nil.
func (records releaseRecords) toRestore(e *journal.Entry) *cluster.History {
	switch {
	case records.objectsGone:
		return records.helm3
	case e.ConvertedFrom() != nil:
		return records.helm2
	}
	return records.backedUp
}

// failedRevisions are those that Flux v2 has made since the last deployed one.
func failedRevisions(e *journal.Entry, h *cluster.History) *cluster.History {
	deployed, _ := h.Deployed()
	later := subset.Where(h.Entries, func(r cluster.Entry) bool { return r.Version > max(e.Before, deployed.Version) })
	return &cluster.History{Store: h.Store, Name: h.Name, Entries: later}
}

// repairAll runs with no controller at work on the releases. Objects come before records, so it can be repeated.
func (r *rollback) repairAll(ctx context.Context) error {
	for _, e := range r.journal.Releases {
		records := r.plan.seen.records[e.Key()]
		err := r.nameKeptChanges(ctx, e, records)
		if err != nil {
			return err
		}
		switch records.repairOf(e) {
		case repairFailed:
			err = r.undoUpgrade(ctx, e, records.helm3)
		case repairLost:
			err = r.restoreRelease(ctx, e, records)
		case repairImpossible: // It was still there when the plan was made.
			if !r.allows(e.Key()) {
				err = fmt.Errorf("%s has been uninstalled; %s", e.Key(), lostAdvice)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nameKeptChanges is for a release that goes back to Tiller after an upgrade that worked. Tiller knows nothing of that
// upgrade, so the operator's next one does not undo it.
func (r *rollback) nameKeptChanges(ctx context.Context, e *journal.Entry, records releaseRecords) error {
	if !wasWithFlux(e) || e.ConvertedFrom() == nil || !hasDeployed(records.helm2) || !hasDeployed(records.helm3) {
		return nil
	}
	was, _ := records.helm2.Deployed()
	now, _ := records.helm3.Deployed()
	if now.Version <= e.Before {
		return nil
	}
	before, err := r.objectsOf(ctx, e, records.helm2.Store, was.Key)
	if err != nil {
		return err
	}
	after, err := r.objectsOf(ctx, e, records.helm3.Store, now.Key)
	if err != nil || len(before) == 0 || len(after) == 0 {
		return err
	}
	for _, effect := range effects.Compare(before, after, nil, 0) {
		if effect.Kind != effects.Creates && effect.Kind != effects.Deletes {
			effect.Kind = effects.Changes
		}
		r.raiseFor(e, ruleNotPutBack, "Flux v2's revision %d %s, which Tiller does not undo", now.Version, effect)
	}
	return nil
}

// undoUpgrade puts the objects back, and deletes the failed records, with which the operator would not go on.
func (r *rollback) undoUpgrade(ctx context.Context, e *journal.Entry, h *cluster.History) error {
	deployed, _ := h.Deployed()
	failed, findings := failedRevisions(e, h), len(r.result.Findings)
	var created []ref
	for _, attempt := range slices.Backward(failed.Entries) {
		// Each attempt gets objects of its own, since putBack changes them.
		want, err := r.objectsOf(ctx, e, h.Store, deployed.Key)
		if err != nil {
			return err
		}
		applied, err := r.objectsOf(ctx, e, h.Store, attempt.Key)
		if err != nil || len(want) == 0 {
			return err
		}
		for _, o := range applied {
			if !slices.ContainsFunc(want, func(w *object) bool { return effects.ID(w) == effects.ID(o) }) {
				created = appendNew(created, effects.ID(o))
			}
		}
		if _, err := r.putBack(ctx, e, want, applied); err != nil {
			return err
		}
	}
	undone := len(r.result.Findings) == findings
	for _, left := range created {
		if o, err := r.client.Get(ctx, left); o != nil || err != nil {
			r.raiseFor(e, ruleNotPutBack, "the failed upgrade may have created %s, which stays", left)
		}
	}
	if !undone {
		return nil
	}
	r.say("Put the objects of %s back as revision %d has them.", e.Key(), deployed.Version)
	if e.ConvertedFrom() != nil {
		return nil // All of its Helm v3 records go later.
	}
	return r.deleteRecords(ctx, recordsOf(failed))
}

// restoreRelease creates what an uninstall has deleted.
func (r *rollback) restoreRelease(ctx context.Context, e *journal.Entry, records releaseRecords) error {
	h := records.toRestore(e)
	deployed, _ := h.Deployed()
	var want, kept []*object
	var err error
	if e.ConvertedFrom() != nil || records.objectsGone {
		want, err = r.objectsOf(ctx, e, h.Store, deployed.Key)
	} else if kept, err = r.backedUpRecords(ctx, e, h); err == nil {
		payload, _ := dataOf(kept[len(kept)-1], "release")
		stored, _ := tiller.DecodeV3([]byte(payload))
		want = r.manifestOf(e, stored, deployed.Key)
	}
	if err != nil {
		return err
	}
	if !isSurelyAdopted(e) && r.hasAnyOf(ctx, want) {
		return nil
	}
	created, err := r.putBack(ctx, e, want, nil)
	if created > 0 {
		r.say("Created %s of %s again, as revision %d has them.", plural(created, "object"), e.Key(), deployed.Version)
	}
	if err == nil && records.objectsGone {
		err = r.deleteRecords(ctx, recordsOf(failedRevisions(e, h)))
	}
	if err != nil || len(kept) == 0 {
		return err
	}
	if err := r.deleteRecords(ctx, recordsOf(records.helm3)); err != nil {
		return err
	}
	for _, record := range kept {
		if err := r.client.Put(ctx, record, false); err != nil {
			return err
		}
	}
	return nil
}

// isSurelyAdopted is false where a journal from a backup cannot tell a release that has lost its converted records from
// one that never had them.
func isSurelyAdopted(e *journal.Entry) bool { return e.ConvertedFrom() == nil || e.Digest != "" }

// hasAnyOf reports whether the cluster may have one of these objects that an uninstall would have deleted.
func (r *rollback) hasAnyOf(ctx context.Context, objects []*object) bool {
	return slices.ContainsFunc(objects, func(o *object) bool {
		live, err := r.client.Get(ctx, effects.ID(o))
		return (live != nil || err != nil) && goesWithRelease(o)
	})
}

func goesWithRelease(o *object) bool { return o.GetAnnotations()["helm.sh/resource-policy"] != "keep" }

// objectsAreGone takes a history with a deployed revision.
func (r *rollback) objectsAreGone(ctx context.Context, e *journal.Entry, h *cluster.History) (bool, error) {
	deployed, _ := h.Deployed()
	record, err := r.client.Record(ctx, h.Store, deployed.Key)
	stored, unreadable := tiller.DecodeV3(record.Payload)
	if err != nil || unreadable != nil {
		return false, err
	}
	objects := subset.Where(r.manifestOf(e, stored, deployed.Key), goesWithRelease)
	return len(objects) > 0 && !r.hasAnyOf(ctx, objects), nil
}

// backedUpRecords returns those of a history in the file of --from-backup, the deployed one last. It leaves out
// the failed revisions that the backup of a resumed run may have, with which the operator would not go on.
func (r *rollback) backedUpRecords(ctx context.Context, e *journal.Entry, h *cluster.History) ([]*object, error) {
	var all []*object
	var last *object
	deployed, _ := h.Deployed()
	failed := recordsOf(failedRevisions(e, h))
	refs := subset.Where(recordsOf(h), func(record ref) bool { return !slices.Contains(failed, record) })
	err := r.readOwnBackup(ctx, func(o *object) {
		if slices.Contains(refs, kube.RefOf(o)) && o.GetName() == deployed.Key {
			last = o
		} else if slices.Contains(refs, kube.RefOf(o)) {
			all = append(all, o)
		}
	})
	if err != nil || last == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s has changed while it was in use", r.FromBackup))
	}
	return append(all, last), nil
}

// objectsOf reads the manifest of a record in the cluster.
func (r *rollback) objectsOf(ctx context.Context, e *journal.Entry, store cluster.Store, key string) ([]*object, error) {
	record, err := r.client.Record(ctx, store, key)
	if err != nil {
		return nil, err
	}
	if r.minor == 0 {
		server, err := r.client.Server(ctx)
		if err != nil {
			return nil, err
		}
		r.minor, _ = server.Minor()
	}
	stored, _ := decodeRecord(record, r.minor)
	return r.manifestOf(e, stored, key), nil
}

// decodeRecord returns nil for one that cannot be read. Its manifest has the APIs that Kubernetes 1.minor serves.
func decodeRecord(record cluster.Record, minor int) (rel *release.Release, mapped []hazard.Mapped) {
	decode := tiller.Decode
	if record.Labels["owner"] == "helm" {
		decode = tiller.DecodeV3
	}
	rel, _ = decode(record.Payload)
	if rel != nil {
		rel.Manifest, mapped = hazard.MapAPIs(rel.Manifest, minor)
	}
	return rel, mapped
}

func (r *rollback) manifestOf(e *journal.Entry, stored *release.Release, key string) []*object {
	if stored == nil {
		r.raiseFor(e, ruleNotPutBack, "the record %s cannot be read, so its objects are not known", key)
		return nil
	}
	return effects.Objects(render.Manifest(stored.Manifest), e.Storage)
}

// putBack creates each object of want that is missing, and reverts each that the manifest applied has too. An object that
// the server refuses is named, and holds up nothing else.
func (r *rollback) putBack(ctx context.Context, e *journal.Entry, want, applied []*object) (created int, err error) {
	for _, o := range want {
		id := kube.RefOf(o)
		live, err := r.client.GetAs(ctx, id, o.GroupVersionKind().Version)
		i := slices.IndexFunc(applied, func(other *object) bool { return effects.ID(other) == effects.ID(o) })
		switch {
		case err != nil:
		case live == nil:
			if err = r.client.Put(ctx, withHelmMarks(o, e), false); err == nil {
				created++
			}
		case i >= 0:
			err = r.client.Revert(ctx, applied[i], o, live)
		}
		if why := kube.Rejection(err); why != "" {
			r.raiseFor(e, ruleNotPutBack, "%s: %s", id, why)
		} else if err != nil {
			return created, err
		}
	}
	return created, nil
}

// withHelmMarks adds what Helm v3 adds to each object that it creates.
func withHelmMarks(o *object, e *journal.Entry) *object {
	if e.ConvertedFrom() == nil {
		o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{managedByLabel: "Helm"}))
		o.SetAnnotations(labels.Merge(o.GetAnnotations(), labels.Set{releaseNameKey: e.Helm, releaseNamespaceKey: e.Storage}))
	}
	return o
}

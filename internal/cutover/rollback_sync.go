package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

var errMerged = errors.New("the merge has happened")

// undoSync makes it safe to revert a merge that the journal did not know of.
func (r *retreat) undoSync(ctx context.Context, found error) error {
	r.journal.Merged = cmp.Or(r.journal.Merged, "unknown")
	if err := r.save(ctx); err != nil {
		return err
	}
	if err := r.giveBack(ctx); err != nil {
		return err
	}
	return cmp.Or(r.enter(ctx, AwaitingRevert), found)
}

// resync comes before the operator starts. Had the merge happened after all, the sync would prune what it then uninstalls.
func (r *retreat) resync(ctx context.Context) error {
	j := r.journal
	if err := r.refreshSources(ctx); err != nil {
		return err
	}
	// The revert would prune them while they are active.
	for _, ref := range r.strays {
		if err := r.withdraw(ctx, ref); err != nil {
			return err
		}
		r.say("Withdrew %s; its release stays.", ref)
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
		if back != nil {
			return "", fmt.Errorf("the sync has brought %s back, so %w", e.ref(), errMerged)
		}
		for _, ref := range e.Legacy {
			o, err := r.get(ctx, ref)
			if err != nil {
				return "", err
			}
			if o == nil {
				return "", fmt.Errorf("the sync has pruned %s, so either it was taken out of Git or %w", ref, errMerged)
			}
			if e.Synced && !ignoredByFluxd(o) {
				expected, seen = true, seen || syncedByFluxd(o)
			}
		}
	}
	if expected && !seen && running(r.journal.with(roleFluxd)) {
		return "fluxd to apply the legacy objects", nil
	}
	return "", nil
}

// refreshSources keeps a Kustomization from vouching for Git with an artifact from before a merge or a revert.
func (r *retreat) refreshSources(ctx context.Context) error {
	sources, err := r.sources(ctx)
	if err != nil {
		return err
	}
	for _, ref := range sources {
		if err := r.refetch(ctx, ref); err != nil {
			return err
		}
	}
	if r.revert == nil {
		return nil
	}
	return r.revert.awaitSources(ctx, sources)
}

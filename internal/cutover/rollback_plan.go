package cutover

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
	ruleFluxV1Gone = rules.Declare(rules.Rule{
		ID: "flux-v1-gone", Severity: blocker,
		Title:  "A part of Flux v1 has been removed",
		Why:    "Nothing would manage the releases that the rollback takes from Flux v2.",
		Remedy: "Create it again, a Deployment with 0 replicas. The backup of `finalize` has all that it removed.",
	})
	ruleNoWayBack = rules.Declare(rules.Rule{
		ID: "no-way-back", Severity: blocker,
		Title:  "What the operator needs of a release is gone",
		Why:    "An operator that finds no records installs anew, fails on the existing objects, and deletes and recreates them.",
		Remedy: "Put Tiller's records back with `migrate storage restore`. For a legacy object, pass the run's backup as --from-backup.",
	})
)

type retreat struct {
	*session
	// revert is nil if nothing was merged.
	revert *handback
	// strays are HelmReleases that the merge brought for releases which were never handed over.
	strays []Ref
	// idle is true if there is nothing to undo, but perhaps to start.
	idle bool
}

func (r *retreat) awaitsRevert() bool { return r.journal.Merged != "" && r.Revision == "" }

func (r *retreat) plan(ctx context.Context) error {
	j := r.journal
	for _, step := range []func(context.Context) error{r.forgetUninstalled, r.enlistAppliers, r.checkControllers, r.checkGit} {
		if err := step(ctx); err != nil {
			return err
		}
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
	for _, c := range j.with(roleKustomization) {
		if !r.idle || r.awaitsRevert() {
			r.act("suspend %s", c)
		}
	}
	r.act("take each release through its steps, with the old controllers down")
	for _, ref := range r.strays {
		needed = append(needed, permission{"patch delete", anyLike(ref)})
		r.act("suspend and delete %s, whose release was never handed over", ref)
	}
	for _, f := range j.Followers {
		if j.followsSinceThisRound() {
			needed = append(needed, permission{"patch", f.Ref})
			r.act("point %s back at %s", f.Ref, f.Branch)
		}
	}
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

// enlistAppliers adds the Kustomizations that have come since the run. One that went on would bring a HelmRelease back,
// and answer the revert by uninstalling it.
func (r *retreat) enlistAppliers(ctx context.Context) error {
	j := r.journal
	refs := slices.Clone(j.Created)
	for _, e := range j.Releases {
		refs = append(refs, e.ref())
	}
	for _, ref := range refs {
		o, err := r.get(ctx, ref)
		if err != nil {
			return err
		}
		if o == nil {
			continue
		}
		if ref.Kind == kustomization {
			j.enlist(o, roleKustomization, "")
			r.idle = false
		}
		if applier, applied := applierOf(o); applied {
			if o, err = r.get(ctx, applier); err != nil {
				return err
			} else if o != nil {
				j.enlist(o, roleKustomization, "")
			}
		}
	}
	return nil
}

// checkControllers refuses to give releases to nobody, as after a finalize that stopped partway.
func (r *retreat) checkControllers(ctx context.Context) error {
	j := r.journal
	replaced := slices.ContainsFunc(j.with(roleKustomization), func(c controller) bool { return c.Replicas > 0 && !slices.Contains(j.Created, c.Ref) })
	for _, c := range j.with(roleFluxd, roleOperator) {
		o, err := r.get(ctx, c.Ref)
		switch {
		case err != nil:
			return err
		case o != nil || c.Replicas == 0:
		case c.Role == roleFluxd && replaced:
			j.Controllers = slices.DeleteFunc(j.Controllers, func(other controller) bool { return other.Ref == c.Ref })
		default:
			r.raise(ruleFluxV1Gone, "%s is not in the cluster", c)
		}
	}
	var kinds []schema.GroupKind
	for _, e := range j.Releases {
		for _, ref := range e.Legacy {
			if !slices.Contains(kinds, ref.groupKind()) {
				kinds = append(kinds, ref.groupKind())
			}
		}
	}
	for _, kind := range kinds {
		if _, err := r.Resource(ctx, kind); apierrors.IsNotFound(err) {
			r.raise(ruleFluxV1Gone, "the cluster does not serve %s", kind)
		} else if err != nil {
			return err
		}
	}
	return nil
}

package cutover

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/syncmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var ruleSyncUnseen = rules.Declare(rules.Rule{
	ID: "sync-objects-not-read", Severity: report.Note, Scope: report.ScopeCluster,
	Title:  "Some objects that Flux v2 will take over could not be read",
	Why:    "It is not known whether the first syncs remove fields from them.",
	Remedy: "Plan once as a user who may get these kinds.",
})

// checkSync says what Flux v2 will refuse or change, once it applies the checkout in fluxd's place.
func (p *planner) checkSync(ctx context.Context) error {
	repo := p.plan.checkout.repo
	target := fluxmodel.TargetOf(repo)
	model := syncmodel.NewLive(repo, target)
	p.addAll(model.WithoutCluster())
	forbidden := map[string]bool{}
	p.waitingFor("the objects that fluxd applies")
	for _, o := range model.Objects() {
		if forbidden[o.ID.Kind] {
			continue
		}
		live, err := p.client.GetAs(ctx, refIn(o), o.ID.Version())
		if err == nil && live == nil {
			err = p.checkServed(ctx, o)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil: // The releases can be handed over all the same.
			forbidden[o.ID.Kind] = true
		case live != nil:
			p.addAll(model.Compare(o, live))
		}
	}
	if len(forbidden) > 0 {
		p.raise(ruleSyncUnseen, "cannot get %s", rules.List(slices.Sorted(maps.Keys(forbidden))))
	}
	return nil
}

// checkServed reports an object whose API the cluster lacks. fluxd passed over such a manifest.
func (p *planner) checkServed(ctx context.Context, o *inventory.Object) error {
	definesKind := func(crd *inventory.Object) bool {
		return crd.ID.Kind == "CustomResourceDefinition" && manifest.Str(crd.Node(), "spec", "names", "kind") == o.ID.Kind
	}
	_, err := p.client.Resource(ctx, refIn(o).GroupKind())
	unserved := apierrors.IsNotFound(err)
	if err == nil {
		var inOtherVersion *object
		inOtherVersion, err = p.client.Get(ctx, refIn(o))
		unserved = inOtherVersion != nil
	}
	if !unserved {
		return err
	}
	if file, line := o.Position(); !slices.ContainsFunc(p.plan.checkout.objects, definesKind) {
		p.add(inventory.SyncWillFail.At(file, line, "%s %s: the cluster does not serve that kind in %s", o.ID.Kind, o.ID, o.ID.APIVersion))
	}
	return nil
}

func (p *planner) addAll(findings []report.Finding) {
	for _, f := range findings {
		p.add(f)
	}
}

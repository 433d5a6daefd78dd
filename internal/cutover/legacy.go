package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/rules"
)

var ruleLegacyIsBack = rules.Declare(rules.Rule{
	ID: "legacy-object-is-back", Severity: blocker,
	Title:  "A legacy object names a release that Flux v2 has",
	Why:    "The operator would undo Flux v2's upgrades, and uninstall the release when that object is deleted.",
	Remedy: "Stop whatever applies it. Make sure that the Helm Operator has no pod, and only then delete the legacy object.",
})

// identity is the namespace and name of a Helm release.
type identity struct{ namespace, name string }

// identityOf returns the release that a Flux manages for a HelmRelease. Only the later ones shorten a long name.
func identityOf(hr *helmv2.HelmRelease, flux fluxapi.Target) identity {
	id := fluxmodel.IdentityOf(hr, flux)
	return identity{id.Namespace, id.Name}
}

func entryIdentity(e *journal.Entry) identity { return identity{e.Storage, e.Helm} }

// legacyIdentities has the release that a legacy object's spec names, and then the one in its status if that differs.
func legacyIdentities(legacy *object) (all []identity) {
	use := cluster.UseOf(legacy, nil)
	for _, name := range use.Names {
		all = append(all, identity{use.Namespace, name})
	}
	return all
}

func legacyIdentity(legacy *object) identity { return legacyIdentities(legacy)[0] }

// isFluxV1 reports whether a legacy object is a release of fluxd's or the operator's own chart.
func isFluxV1(legacy *object) bool {
	repo := asRepository(legacy)
	return slices.ContainsFunc(repo.Objects, repo.IsSurelyFluxV1)
}

// removeLegacy deletes the legacy objects of adopted releases. Each is copied first, and goes only while no operator runs.
func (s *session) removeLegacy(ctx context.Context, adopted []*journal.Entry) error {
	deployments, err := s.client.List(ctx, kube.Deployment)
	if err != nil {
		return err
	}
	statefulSets, err := s.listIfAllowed(ctx, kube.StatefulSet)
	if err != nil {
		return err
	}
	strangers := s.strangers(slices.Concat(deployments, statefulSets))
	for _, e := range adopted {
		for _, r := range e.Legacy {
			if err := s.removeLegacyObject(ctx, r, strangers); err != nil {
				return err
			}
		}
		e.State = journal.HandedOver
	}
	return nil
}

func (s *session) removeLegacyObject(ctx context.Context, r ref, strangers []*object) error {
	removed := false
	err := s.client.AwaitObject(ctx, r, func(o *object) (string, error) {
		if o.GetDeletionTimestamp() != nil {
			return fmt.Sprintf("the finalizers %v to let %s go", o.GetFinalizers(), r), nil
		}
		if err := s.keepCopy(ctx, o); err != nil {
			return "", err
		}
		if err := cmp.Or(requireNoStranger(strangers, o), s.requireStopped(ctx, journal.Operator)); err != nil {
			return "", err
		}
		if err := s.client.DeleteIfUnchanged(ctx, o); err != nil {
			return "", err
		}
		removed = true
		if o, err := s.client.Get(ctx, r); o == nil {
			return "", err
		}
		return r.String() + " to go", nil
	})
	if err == nil && removed {
		s.say("Removed %s.", r)
	}
	return err
}

// checkOneOwner raises each legacy object that names the release of an entry whose HelmRelease is in the cluster.
func (c *command) checkOneOwner(legacy []*object, handed []*journal.Entry, helmReleases []*object) {
	live := kube.RefsOf(helmReleases)
	for _, o := range legacy {
		names, r := legacyIdentities(o), kube.RefOf(o)
		i := slices.IndexFunc(handed, func(e *journal.Entry) bool {
			// Tiller finds a release by its name alone.
			viaTiller := e.Tiller != nil && names[0].name == e.Helm && slices.Contains(e.Legacy, r)
			return viaTiller || slices.Contains(names, entryIdentity(e))
		})
		if i >= 0 && slices.Contains(live, handed[i].Ref()) {
			c.raiseFor(handed[i], ruleLegacyIsBack, "%s names the release %s", kube.RefOf(o), handed[i].Helm)
		}
	}
}

// startOperator first takes a last look for what would give one of these releases two owners.
func (s *session) startOperator(ctx context.Context, handed []*journal.Entry) error {
	legacy, err := s.client.List(ctx, cluster.LegacyKinds...)
	var helmReleases []*object
	if err == nil && len(handed) > 0 {
		helmReleases, err = s.client.List(ctx, kube.HelmRelease)
	}
	if err != nil {
		return err
	}
	s.checkOneOwner(legacy, handed, helmReleases)
	if err := s.blocked(); err != nil {
		return err
	}
	return s.start(ctx, journal.Operator)
}

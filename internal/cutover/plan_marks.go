package cutover

import (
	"cmp"
	"context"
	"slices"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/render"
)

// The metadata by which Helm v3 knows that an object is a release's.
const (
	managedByLabel      = "app.kubernetes.io/managed-by"
	releaseNameKey      = "meta.helm.sh/release-name"
	releaseNamespaceKey = "meta.helm.sh/release-namespace"
)

func helmMarks(e *journal.Entry) kube.Fields {
	return kube.Fields{
		"labels":      kube.Fields{managedByLabel: "Helm"},
		"annotations": kube.Fields{releaseNameKey: e.Helm, releaseNamespaceKey: e.Storage},
	}
}

// mayNeedMarks names the objects that Helm takes for new ones, and so refuses if they exist without its marks: those
// whose API version changes, and those that the deployed revision lacks.
// after is nil if the upgrade is not known; the core API has only ever had one version.
func (p *plan) mayNeedMarks(rel *plannedRelease, before, after []*object) (all []ref) {
	if p.target(rel).Has(fluxapi.TakesOwnership) && !rel.typed.GetUpgrade().DisableTakeOwnership {
		return nil
	}
	for _, was := range before {
		id := effects.ID(was)
		changes := slices.ContainsFunc(after, func(o *object) bool {
			return effects.ID(o) == id && o.GetAPIVersion() != was.GetAPIVersion()
		})
		if changes || (after == nil && id.Group != "") {
			all = append(all, id)
		}
	}
	for _, o := range after {
		id := effects.ID(o)
		if id.Name != "" && !slices.ContainsFunc(before, func(was *object) bool { return effects.ID(was) == id }) {
			all = append(all, id)
		}
	}
	return all
}

// findUnmarked notes which objects the run adopts for helm-controller.
func (p *previewer) findUnmarked(ctx context.Context, rel *plannedRelease, before, after []*object) error {
	needed := p.plan.mayNeedMarks(rel, before, after)
	if len(needed) == 0 {
		return nil
	}
	left, err := p.objectsOfFailedRevisions(ctx, rel)
	if err != nil {
		return err
	}
	own := slices.Concat(before, left)
	for _, r := range needed {
		isOwn := slices.ContainsFunc(own, func(o *object) bool { return effects.ID(o) == r })
		live, err := p.reader.GetAs(ctx, r, "")
		switch {
		case cluster.Refused(err) && isOwn:
			rel.unmarked = append(rel.unmarked, r) // The check of permissions says what is missing.
		case err != nil && !cluster.Refused(err):
			return err
		case live != nil:
			p.plan.checkMarks(rel, r, live, isOwn)
		}
	}
	return nil
}

// objectsOfFailedRevisions reads the revisions after the deployed one, which may have created some of their objects.
func (p *previewer) objectsOfFailedRevisions(ctx context.Context, rel *plannedRelease) (all []*object, err error) {
	deployed, _ := rel.history.Deployed()
	for _, revision := range rel.history.Entries {
		if revision.Version <= deployed.Version {
			continue
		}
		record, err := p.client.Record(ctx, rel.history.Store, revision.Key)
		if err != nil {
			return nil, err
		}
		if stored, _ := decodeRecord(record, p.minor); stored != nil {
			all = append(all, effects.Objects(render.Manifest(stored.Manifest), rel.Storage)...)
		}
	}
	return all, nil
}

// checkMarks takes a live object. Unless a revision of the release has it, it may be anybody's, and an uninstall would delete it.
func (p *plan) checkMarks(rel *plannedRelease, r ref, live *object, isOwn bool) {
	name, namespace := live.GetAnnotations()[releaseNameKey], live.GetAnnotations()[releaseNamespaceKey]
	switch {
	case cmp.Or(name, rel.Helm) != rel.Helm || cmp.Or(namespace, rel.Storage) != rel.Storage:
		p.raiseAt(rel, ruleTwoOwners, "%s belongs to the release %s in %s", r, name, namespace)
	case name != "" && namespace != "" && live.GetLabels()[managedByLabel] == "Helm":
	case isOwn || p.allows(rel.Key()):
		rel.unmarked = append(rel.unmarked, r)
	default:
		p.raiseAt(rel, ruleDestructive, "it fails on %s, which exists and is not the release's; --allow gives it to the release", r)
	}
}

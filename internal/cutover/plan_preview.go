package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
)

var (
	ruleDestructive = rules.Declare(rules.Rule{
		ID: "upgrade-destructive", Severity: blocker,
		Title: "The first upgrade would delete an object, or fail",
		Why:   "It has no revision to roll back to, so a failure leaves the release half upgraded.",
		Remedy: "Correct the chart or the values; for the word Tiller, convert with --keep-heritage. To accept it, " +
			"pass --allow NAMESPACE/NAME.",
	})
	ruleNoPreview = rules.Declare(rules.Rule{
		ID: "upgrade-not-previewed", Severity: blocker,
		Title: "What the first upgrade would do is not known",
		Why:   "It may restart pods, delete objects or fail.",
		Remedy: "Make the chart available with --fetch-charts or --charts. To go without a preview, pass --allow NAMESPACE/NAME, " +
			"or --allow-unpreviewed for all.",
	})
	ruleSuspended = rules.Declare(rules.Rule{
		ID: "handed-over-suspended", Severity: blocker,
		Title: "A HelmRelease is suspended in the checkout",
		Why:   "Its first upgrade would come when someone resumes it, with nothing watching and the legacy object gone.",
		Remedy: "Take `suspend` out. Or pass --allow NAMESPACE/NAME, " +
			"and after resuming it check that its Ready reason is UpgradeSucceeded.",
	})
)

// preview is what a release's first upgrade would do.
type preview struct {
	effects []effects.Effect
	// chart says what was rendered, and version is its version alone.
	chart, version string
	// objects counts those of the deployed revision, and holdsData is true if losing one may lose data.
	objects   int
	holdsData bool
}

// previewer renders first upgrades as helm-controller would in this cluster.
type previewer struct {
	plan         *plan
	client       *kube.Client
	reader       *kube.Reader
	renderer     *render.Previewer
	capabilities *chartutil.Capabilities
	minor        int
	// records are those that came with the facts.
	records map[recordVersion]*cluster.Record
}

type recordVersion struct {
	store                cluster.Store
	key, resourceVersion string
}

func newPreviewer(planner *planner) (*previewer, error) {
	p := &previewer{plan: planner.plan, client: planner.client, reader: planner.reader, capabilities: chartutil.DefaultCapabilities.Copy()}
	p.records = map[recordVersion]*cluster.Record{}
	for _, rel := range slices.Concat(p.plan.facts.V2, p.plan.facts.V3) {
		if rel.Record != nil {
			p.records[recordVersion{rel.Store, rel.Record.Name, rel.Record.ResourceVersion}] = rel.Record
		}
	}
	server := p.plan.facts.Server
	p.minor, _ = server.Minor()
	p.capabilities.KubeVersion = chartutil.KubeVersion{Version: server.Version, Major: "1", Minor: fmt.Sprint(p.minor)}
	p.capabilities.APIVersions = slices.Clone(server.APIs)
	client, err := discovery.NewDiscoveryClientForConfig(p.client.Config())
	if err != nil {
		return nil, err
	}
	// As Helm does, go on without an aggregated API that is down.
	_, lists, err := client.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("cannot list the cluster's APIs: %w", err)
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			p.capabilities.APIVersions = append(p.capabilities.APIVersions, list.GroupVersion+"/"+r.Kind)
		}
	}
	p.renderer, err = render.NewPreviewer(p.plan.checkout.repo)
	return p, err
}

// deployed returns the revision that an upgrade starts from once its APIs are mapped, or nil if it cannot be read.
func (p *previewer) deployed(ctx context.Context, rel *plannedRelease) (*release.Release, error) {
	current, ok := rel.history.Deployed()
	if !ok {
		return nil, nil
	}
	record := p.records[recordVersion{rel.history.Store, current.Key, current.ResourceVersion}]
	if record == nil {
		read, err := p.client.Record(ctx, rel.history.Store, current.Key)
		if err != nil {
			return nil, err
		}
		record = &read
	}
	stored, mapped := decodeRecord(*record, p.minor)
	p.plan.planMapping(rel, mapped)
	return stored, nil
}

func (p *previewer) preview(ctx context.Context, rel *plannedRelease, values map[string]any) error {
	stored, err := p.deployed(ctx, rel)
	if err != nil {
		return err
	}
	if stored == nil {
		p.plan.raiseAt(rel, ruleNoRelease, "the deployed revision of %s cannot be read", rel.Helm)
		return nil
	}
	before := effects.Objects(render.Manifest(stored.Manifest), rel.Storage)
	p.plan.checkUpgradable(rel, before)
	rel.preview.objects, rel.preview.holdsData = len(before), slices.ContainsFunc(before, holdsData)
	after, unrendered := p.renderer.Upgrade(p.upgradeOf(rel, stored, values))
	if unrendered != nil {
		p.plan.setEffects(rel, effects.Effect{Kind: effects.Unknown, Detail: unrendered.Error()})
		return p.findUnmarked(ctx, rel, before, nil)
	}
	rel.preview.chart, rel.preview.version = after.Chart+" "+after.Version+", "+after.Origin, after.Version
	if len(after.Failures) > 0 {
		p.plan.setEffects(rel, effectsOf(effects.Fails, after.Failures)...)
		return nil
	}
	objects := effects.Objects(after.Objects, rel.Storage)
	live, err := p.reader.GetAll(ctx, effects.Workloads(objects)...)
	if err != nil {
		return err
	}
	all, upgrade := effects.Compare(before, objects, live, p.minor), rel.typed.GetUpgrade()
	if upgrade.Force {
		all = append(all, effects.Effect{Kind: effects.Replaces, Detail: "every object, because upgrade.force is set"})
	}
	hooks := effects.Hooks(effects.Objects(after.Hooks, rel.Storage), !upgrade.DisableHooks, rel.typed.GetTest().Enable)
	p.plan.setEffects(rel, slices.Concat(all, hooks, effectsOf(effects.Unknown, after.Unchecked))...)
	return p.findUnmarked(ctx, rel, before, objects)
}

func effectsOf(kind effects.Kind, details []string) (all []effects.Effect) {
	for _, detail := range details {
		all = append(all, effects.Effect{Kind: kind, Detail: detail})
	}
	return all
}

func (p *previewer) upgradeOf(rel *plannedRelease, stored *release.Release, values map[string]any) render.Upgrade {
	u := render.Upgrade{
		Name: rel.Helm, Namespace: rel.Storage, Revision: rel.history.Latest().Version + 1, Stored: stored.Chart, Values: values,
		Chart:        p.plan.chartOf(rel),
		Capabilities: p.capabilities,
		Release: fluxmodel.PostRendering{
			Spec: manifest.Get(rel.origin.Read(), "spec"), Namespace: rel.Namespace, Name: rel.Name, Target: p.plan.target(rel),
		},
	}
	// A record has no subcharts, also none that the chart holds without naming them.
	ofSubchart := func(o hazard.Object) bool { return strings.Contains(o.Template, "/charts/") }
	if slices.ContainsFunc(hazard.Objects(stored.Manifest), ofSubchart) {
		u.Stored = nil
	}
	if c := rel.chart; c != nil {
		u.ValuesFiles, _, _ = unstructured.NestedStringSlice(c.Object, "spec", "valuesFiles")
		u.IgnoreMissingFiles = kube.IsTrue(c, "spec", "ignoreMissingValuesFiles")
	}
	if rel.typed.GetUpgrade().PreserveValues {
		u.Values = helmvalues.Merge(stored.Config, values)
	}
	return u
}

// checkUpgradable takes the objects of the deployed revision.
func (p *plan) checkUpgradable(rel *plannedRelease, deployed []*object) {
	for _, c := range p.journal.Controllers {
		if slices.ContainsFunc(deployed, func(o *object) bool { return effects.ID(o) == c.Ref }) {
			p.raiseAt(rel, ruleOwnRelease, "it holds %s", c)
		}
	}
	if rel.typed.Spec.Suspend && !p.allows(rel.Key()) {
		p.raiseAt(rel, ruleSuspended, "%s would get no upgrade now", rel.Key())
	}
}

// setEffects blocks the release for each effect that needs a consent which was not given.
func (p *plan) setEffects(rel *plannedRelease, all ...effects.Effect) {
	rel.preview.effects = all
	for i, e := range all {
		all[i].Object, all[i].Detail = p.redact(e.Object), p.redact(e.Detail)
		switch {
		case p.allows(rel.Key()):
		case e.Kind == effects.Unknown && !p.AllowUnpreviewed:
			p.raiseAt(rel, ruleNoPreview, "%s", e.Detail)
		case e.Kind.Destructive():
			p.raiseAt(rel, ruleDestructive, "it %s", e)
		}
	}
}

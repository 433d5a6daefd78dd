package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/internal/verify"
)

var (
	ruleDestructive = rules.Declare(rules.Rule{
		ID: "upgrade-destructive", Severity: blocker,
		Title:  "The first upgrade would delete an object, or fail",
		Why:    "It has no revision to roll back to, so a failure leaves the release half upgraded.",
		Remedy: "Correct the chart or the values; for the word Tiller, convert with --keep-heritage. To accept it, pass --allow NAMESPACE/NAME.",
	})
	ruleNoPreview = rules.Declare(rules.Rule{
		ID: "upgrade-not-previewed", Severity: blocker,
		Title:  "What the first upgrade would do is not known",
		Why:    "It may restart pods, delete objects or fail.",
		Remedy: "Make the chart available with --fetch-charts or --charts. To go without a preview, pass --allow NAMESPACE/NAME, or --allow-unpreviewed for all.",
	})
	ruleSuspended = rules.Declare(rules.Rule{
		ID: "handed-over-suspended", Severity: blocker,
		Title:  "A HelmRelease is suspended in the checkout",
		Why:    "Its first upgrade would come when someone resumes it, with nothing watching and the legacy object gone.",
		Remedy: "Take `suspend` out. Or pass --allow NAMESPACE/NAME, and after resuming it check that its Ready reason is UpgradeSucceeded.",
	})
)

// preview is what a release's first upgrade would do.
type preview struct {
	effects []Effect
	// chart says what was rendered, and version is its version alone.
	chart, version string
}

type previewer struct {
	*survey
	renderer     *render.Renderer
	capabilities *chartutil.Capabilities
	minor        int
}

func (s *survey) newPreviewer() (*previewer, error) {
	p := &previewer{survey: s, capabilities: chartutil.DefaultCapabilities.Copy()}
	p.minor, _ = s.facts.Server.Minor()
	p.capabilities.KubeVersion = chartutil.KubeVersion{Version: s.facts.Server.Version, Major: "1", Minor: fmt.Sprint(p.minor)}
	p.capabilities.APIVersions = slices.Clone(s.facts.Server.APIs)
	client, err := discovery.NewDiscoveryClientForConfig(s.Config())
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
	p.renderer, err = render.New(s.repo)
	return p, err
}

// deployed returns the revision that an upgrade starts from, or nil if it cannot be read.
func (s *session) deployed(ctx context.Context, h *cluster.History, minor int) (*release.Release, error) {
	current, ok := h.Deployed()
	if !ok {
		return nil, nil
	}
	record, err := s.Record(ctx, h.Store, current.Key)
	if err != nil {
		return nil, err
	}
	if record.Labels["owner"] == "helm" {
		rel, _ := tiller.DecodeV3(record.Payload)
		return rel, nil
	}
	rel, _ := tiller.Decode(record.Payload)
	if rel != nil {
		rel.Manifest, _ = hazard.MapAPIs(rel.Manifest, minor)
	}
	return rel, nil
}

func (p *previewer) preview(ctx context.Context, it *item, values map[string]any) error {
	stored, err := p.deployed(ctx, it.history, p.minor)
	if err != nil {
		return err
	}
	if stored == nil {
		p.flag(it, ruleNoRelease, "the deployed revision of %s cannot be read", it.Helm)
		return nil
	}
	before := objectsOf(render.Manifest(stored.Manifest), it.Storage)
	for _, c := range p.journal.Controllers {
		if slices.ContainsFunc(before, func(o *object) bool { return idOf(o) == c.Ref }) {
			p.flag(it, ruleOwnRelease, "it holds %s", c)
		}
	}
	allowed := slices.Contains(p.Allow, it.key())
	if it.spec.Spec.Suspend && !allowed {
		p.flag(it, ruleSuspended, "%s would get no upgrade now", it.key())
	}
	u := render.Upgrade{
		Name: it.Helm, Namespace: it.Storage, Revision: it.history.Latest().Version + 1, Stored: stored.Chart, Values: values,
		Chart:         verify.Chart{Kind: it.source.GetKind(), URL: text(it.source, "spec", "url")},
		PostRenderers: manifest.Items(it.origin.Read(), "spec", "postRenderers"), Capabilities: p.capabilities,
	}
	// A record has no subcharts, also none that the chart holds without naming them.
	if slices.ContainsFunc(hazard.Objects(stored.Manifest), func(o hazard.Object) bool { return strings.Contains(o.Template, "/charts/") }) {
		u.Stored = nil
	}
	if c := it.chart; c != nil {
		u.Chart.Name, u.Chart.Version = strings.TrimPrefix(text(c, "spec", "chart"), "./"), cmp.Or(text(c, "spec", "version"), "*")
		u.Chart.FollowsCommits = text(c, "spec", "reconcileStrategy") == "Revision"
		u.ValuesFiles, _, _ = unstructured.NestedStringSlice(c.Object, "spec", "valuesFiles")
		u.IgnoreMissingFiles = isTrue(c, "spec", "ignoreMissingValuesFiles")
	}
	upgrade := it.spec.GetUpgrade()
	if upgrade.PreserveValues {
		u.Values = map[string]any{}
		render.MergeValues(u.Values, stored.Config)
		render.MergeValues(u.Values, values)
	}
	after, unrendered := p.renderer.Upgrade(u)
	if unrendered != nil {
		it.preview.effects = []Effect{{Unknown, "", unrendered.Error()}}
		if !allowed && !p.AllowUnpreviewed {
			p.flag(it, ruleNoPreview, "%v", unrendered)
		}
		return nil //nolint:nilerr // It is a finding.
	}
	it.preview.chart, it.preview.version = after.Chart+" "+after.Version+", "+after.Origin, after.Version
	objects := objectsOf(after.Objects, it.Storage)
	live, err := p.workloads(ctx, objects)
	if err != nil {
		return err
	}
	effects := compare(before, objects, live, p.minor)
	if upgrade.Force {
		effects = append(effects, Effect{Replaces, "", "every object, because upgrade.force is set"})
	}
	it.preview.effects = slices.Concat(effects, hooks(objectsOf(after.Hooks, it.Storage), !upgrade.DisableHooks, it.spec.GetTest().Enable))
	for _, e := range it.preview.effects {
		if e.Kind.destructive() && !allowed {
			p.flag(it, ruleDestructive, "it %s", e)
		}
	}
	return nil
}

// workloads returns the live ones among the objects. An upgrade also undoes what was changed in them by hand.
func (p *previewer) workloads(ctx context.Context, objects []*object) (map[Ref]*object, error) {
	live := map[Ref]*object{}
	for _, o := range objects {
		if r := idOf(o); r.Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, r.Kind) {
			found, err := p.get(ctx, r)
			if err != nil {
				return nil, err
			}
			live[r] = found
		}
	}
	return live, nil
}

package cutover

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/rules"
)

var (
	ruleMissing = rules.Declare(rules.Rule{
		ID: "reference-missing", Severity: blocker,
		Title:  "Something that a release refers to is missing",
		Why:    "Flux v2 could not fetch the chart or compose the values.",
		Remedy: "Create it in the cluster, or define it in this cluster's paths. An encrypted Secret must be in the cluster already.",
	})
	ruleDiffers = rules.Declare(rules.Rule{
		ID: "live-object-differs", Severity: blocker,
		Title:  "The cluster has another version of an object that a release needs",
		Why:    "The release would be upgraded with the cluster's version now, and again with the checkout's after the merge.",
		Remedy: "Apply the checkout's version first, or give it another name.",
	})
)

// checkReferences finds everything that a release refers to, and returns its values.
func (p *planner) checkReferences(ctx context.Context, rel *plannedRelease) (map[string]any, error) {
	if _, err := p.dryRun(ctx, rel, rel.want); err != nil {
		return nil, err
	}
	if err := p.findChart(ctx, rel); err != nil {
		return nil, err
	}
	p.plan.checkDependencies(rel)
	if name := rel.typed.Spec.ServiceAccountName; name != "" {
		if _, err := p.find(ctx, rel, ref{Kind: "ServiceAccount", Namespace: rel.Namespace, Name: name}, false); err != nil {
			return nil, err
		}
	}
	found := kube.Snapshot{}
	for _, from := range rel.typed.Spec.ValuesFrom {
		r := ref{Kind: from.Kind, Namespace: rel.Namespace, Name: from.Name}
		o, err := p.find(ctx, rel, r, from.Optional)
		if err != nil {
			return nil, err
		}
		found[r] = o
	}
	return p.plan.composeValues(rel, found, p.plan.target(rel)), nil
}

// composeValues passes over an object that is missing, which has been raised already.
func (p *plan) composeValues(rel *plannedRelease, found kube.Snapshot, target fluxapi.Target) map[string]any {
	var layers []fluxmodel.Layer
	objectOf := func(l fluxmodel.Layer) ref { return ref{Kind: l.Kind, Namespace: rel.Namespace, Name: l.Name} }
	for _, from := range rel.typed.Spec.ValuesFrom {
		l := fluxmodel.Layer{Kind: from.Kind, Name: from.Name, Key: from.GetValuesKey(), TargetPath: from.TargetPath,
			Literal: from.Literal, Optional: from.Optional}
		if found[objectOf(l)] != nil {
			layers = append(layers, l)
		}
	}
	read := func(l fluxmodel.Layer) (string, bool) { return dataOf(found[objectOf(l)], l.Key) }
	values, skipped := fluxmodel.ComposeValues(layers, rel.typed.GetValues(), target, read)
	for _, s := range skipped {
		switch r := objectOf(s.Layer); {
		case s.Why == fluxmodel.BadTargetPath:
			p.raiseAt(rel, ruleMissing, "the key %s of %s does not fit its targetPath", s.Key, r)
		case s.Why == fluxmodel.NotAMap:
			p.raiseAt(rel, ruleMissing, "the key %s of %s is no YAML mapping", s.Key, r)
		case !s.Optional:
			p.raiseAt(rel, ruleMissing, "%s has no key %s", r, s.Key)
		}
	}
	return values
}

// dataOf reads a key of a ConfigMap or a Secret.
func dataOf(o *object, key string) (string, bool) {
	if content, ok := kube.Field(o, "stringData", key).(string); ok {
		return content, true
	}
	content, ok := kube.Field(o, "data", key).(string)
	if o.GetKind() == kube.Secret.Kind {
		raw, _ := base64.StdEncoding.DecodeString(content) // The server has checked it.
		content = string(raw)
	}
	return content, ok
}

// checkDependencies finds what the first upgrade would wait for in vain, with the old controllers down.
func (p *plan) checkDependencies(rel *plannedRelease) {
	if rel.typed.Spec.Suspend {
		return
	}
	for _, r := range rel.dependencies() {
		planned := slices.IndexFunc(p.releases, func(other *plannedRelease) bool { return other.Ref() == r })
		live := slices.IndexFunc(p.facts.HelmReleases, func(o *object) bool { return kube.RefOf(o) == r })
		switch {
		case planned >= 0 && p.releases[planned].typed.Spec.Suspend:
			p.raiseAt(rel, ruleMissing, "it depends on %s, which is suspended; resume that, or take it out of dependsOn", r)
		case planned >= 0:
		case live < 0:
			p.raiseAt(rel, ruleMissing, "it depends on %s, which is neither in the cluster nor in this run", r)
		case !kube.StatusOf(p.facts.HelmReleases[live]).IsReady():
			p.raiseAt(rel, ruleMissing, "it depends on %s, which is not Ready; mend that, or take it out of dependsOn", r)
		}
	}
}

// chartRef is what the HelmRelease itself refers to for its chart: the source of its inline template, or its chartRef.
func (rel *plannedRelease) chartRef() ref {
	if rel.typed.Spec.Chart != nil {
		return kube.SourceOf(rel.want, "spec", "chart", "spec", "sourceRef")
	}
	return kube.SourceOf(rel.want, "spec", "chartRef")
}

// findChart sets the release's chart and source, and finds their Secrets.
func (p *planner) findChart(ctx context.Context, rel *plannedRelease) (err error) {
	source := rel.chartRef()
	switch {
	case rel.typed.Spec.Chart != nil:
		served, err := p.client.Resource(ctx, kube.Kind{Group: fluxapi.SourceGroup, Kind: fluxapi.HelmChart})
		if apierrors.IsNotFound(err) {
			p.plan.raiseAt(rel, ruleNoFlux, "the cluster does not serve HelmCharts")
			return nil
		}
		if err != nil {
			return err
		}
		rel.chart = rel.probe(served.GroupVersion().String())
		rel.needs = append(rel.needs, rel.chart)
	case source.Kind == fluxapi.HelmChart:
		if rel.chart, err = p.find(ctx, rel, source, false); rel.chart == nil {
			return err
		}
		source = kube.SourceOf(rel.chart, "spec", "sourceRef")
	}
	if rel.blocked {
		return nil
	}
	if rel.source, err = p.find(ctx, rel, source, false); rel.source == nil {
		return err
	}
	for _, r := range slices.Concat(kube.SecretsOf(rel.source), kube.SecretsOf(rel.chart)) {
		if _, err := p.find(ctx, rel, r, false); err != nil {
			return err
		}
	}
	return nil
}

const probePrefix = journal.Name + "-probe-"

func isProbe(r ref) bool { return strings.HasPrefix(r.Name, probePrefix) }

// probe is a HelmChart like the one that helm-controller makes from an inline template. It shows that the chart can be
// fetched before the HelmRelease exists.
func (rel *plannedRelease) probe(apiVersion string) *object {
	source, sum := rel.chartRef(), sha256.Sum256([]byte(rel.Key()))
	name := fmt.Sprintf("%s%x", probePrefix, sum[:6])
	o := journal.NewObject(apiVersion, ref{Kind: fluxapi.HelmChart, Namespace: source.Namespace, Name: name})
	// A sharded source-controller goes by these labels.
	own, _, _ := unstructured.NestedStringMap(rel.want.Object, "spec", "chart", "metadata", "labels")
	o.SetLabels(labels.Merge(o.GetLabels(), own))
	spec, _, _ := unstructured.NestedMap(rel.want.Object, "spec", "chart", "spec")
	if spec == nil {
		spec = map[string]any{}
	}
	spec["interval"] = "10m"
	spec["sourceRef"] = map[string]any{"kind": source.Kind, "name": source.Name}
	o.Object["spec"] = spec
	return o
}

// find returns an object that a release refers to: the cluster's, or else the checkout's, which is then to be applied.
func (p *planner) find(ctx context.Context, rel *plannedRelease, r ref, optional bool) (live *object, err error) {
	var want *object
	version := ""
	if defined := p.plan.checkout.byRef[r]; defined != nil {
		if want, err = toApply(defined); err != nil {
			return nil, err
		}
		version = want.GroupVersionKind().Version
		p.plan.checkApplied(rel, defined)
	}
	if r.Name != "" {
		if live, err = p.reader.GetAs(ctx, r, version); err != nil {
			return nil, err
		}
	}
	switch referenceStateOf(want, live, slices.Contains(p.journal.Created, r)) {
	case referenceMissing:
		if !optional {
			p.plan.raiseAt(rel, ruleMissing, "%s is not in the cluster, and the checkout has no plain copy for it", r)
		}
	case referenceToApply:
		rel.needs = append(rel.needs, want)
		_, err = p.dryRun(ctx, rel, want)
		return want, err
	case referenceInBoth:
		// The server's defaults are no difference.
		if r.Group != "" {
			want, err = p.dryRun(ctx, rel, want)
		}
		if want != nil {
			p.plan.compareWithLive(rel, want, live)
		}
	}
	return live, err
}

// referenceState is where an object is that a release refers to.
type referenceState string

const (
	referenceMissing referenceState = "missing"
	referenceLive    referenceState = "live"
	referenceToApply referenceState = "to apply"
	referenceInBoth  referenceState = "in both"
)

// referenceStateOf takes the checkout's version and the cluster's, and whether the hand-over has created the second.
func referenceStateOf(want, live *object, created bool) referenceState {
	usable := want != nil && want.Object["sops"] == nil
	switch {
	case usable && (live == nil || created):
		return referenceToApply
	case live == nil:
		return referenceMissing
	case !usable || (kube.RefOf(want).Group != "" && live.GetAnnotations()[kube.SkipByFlux] != ""):
		return referenceLive
	}
	return referenceInBoth
}

// compareWithLive compares the spec of a source, and of a ConfigMap or Secret the keys that the release reads.
func (p *plan) compareWithLive(rel *plannedRelease, want, live *object) {
	r := kube.RefOf(want)
	if r.Group != "" && !reflect.DeepEqual(want.Object["spec"], live.Object["spec"]) {
		p.raiseAt(rel, ruleDiffers, "%s has another spec in the cluster", r)
	}
	for _, from := range rel.typed.Spec.ValuesFrom {
		ours, defined := dataOf(want, from.GetValuesKey())
		theirs, _ := dataOf(live, from.GetValuesKey())
		if defined && from.Kind == r.Kind && from.Name == r.Name && ours != theirs {
			p.raiseAt(rel, ruleDiffers, "the key %s of %s has other content in the cluster", from.GetValuesKey(), r)
		}
	}
}

var ruleRejected = rules.Declare(rules.Rule{
	ID: "object-rejected", Severity: blocker,
	Title: "The server rejects a new object",
	Why:   "A dry run failed, so the hand-over would stop at it.",
	Remedy: "Correct the object, or remove the cause that the message names. " +
		"`kubectl apply --server-side --dry-run=server` shows the server's own words.",
})

var ruleNoDryRun = rules.Declare(rules.Rule{
	ID: "dry-run-not-possible", Severity: warning,
	Title:  "An admission webhook takes no dry run",
	Why:    "The server may reject the object during the run. If the cluster has another version of it, that goes unnoticed.",
	Remedy: "If the webhook has no side effects, set `sideEffects: None` in its configuration.",
})

// dryRun returns the object as it would be. It is nil if the dry run fails, or was made before.
func (p *planner) dryRun(ctx context.Context, rel *plannedRelease, o *object) (*object, error) {
	r := kube.RefOf(o)
	if p.accepted[r] {
		return nil, nil
	}
	if !slices.Contains(p.plan.facts.Server.APIs, o.GetAPIVersion()) {
		p.plan.raiseAt(rel, ruleNoFlux, "the cluster does not serve %s, which %s uses", o.GetAPIVersion(), r)
		return nil, nil
	}
	after, err := p.client.DryRun(ctx, o)
	if kube.TakesNoDryRun(err) {
		p.accepted[r] = true
		p.plan.raiseAt(rel, ruleNoDryRun, "%s is not checked", r)
		return nil, nil
	}
	if why := kube.Rejection(err); why != "" {
		p.plan.raiseAt(rel, ruleRejected, "%s: %s", r, why)
		return nil, nil
	}
	p.accepted[r] = err == nil
	return after, err
}

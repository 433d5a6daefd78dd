package cutover

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/render"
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

// checkNeeds finds everything that a release refers to, and returns its values.
func (s *survey) checkNeeds(ctx context.Context, it *item) (map[string]any, error) {
	if _, err := s.accept(ctx, it, it.want); err != nil {
		return nil, err
	}
	if err := s.checkChart(ctx, it); err != nil {
		return nil, err
	}
	s.checkDependencies(it)
	if name := it.spec.Spec.ServiceAccountName; name != "" {
		if _, err := s.need(ctx, it, Ref{Kind: "ServiceAccount", Namespace: it.Namespace, Name: name}, false); err != nil {
			return nil, err
		}
	}
	values := map[string]any{}
	for _, from := range it.spec.Spec.ValuesFrom {
		r, key := Ref{Kind: from.Kind, Namespace: it.Namespace, Name: from.Name}, cmp.Or(from.ValuesKey, "values.yaml")
		o, err := s.need(ctx, it, r, from.Optional)
		if err != nil {
			return nil, err
		}
		if o == nil {
			continue
		}
		content, found := dataOf(o, key)
		layer, invalid := chartutil.ReadValues([]byte(content))
		switch {
		case !found && from.Optional:
		case !found:
			s.flag(it, ruleMissing, "%s has no key %s", r, key)
		case from.TargetPath != "":
			if invalid = setValue(values, from.TargetPath, content); invalid != nil {
				s.flag(it, ruleMissing, "the key %s of %s does not fit its targetPath", key, r)
			}
		case invalid != nil:
			s.flag(it, ruleMissing, "the key %s of %s is no YAML mapping", key, r)
		default:
			render.MergeValues(values, layer)
		}
	}
	render.MergeValues(values, it.spec.GetValues())
	return values, nil
}

// checkDependencies finds what the first upgrade would wait for in vain, with the old controllers down.
func (s *survey) checkDependencies(it *item) {
	for _, d := range it.spec.Spec.DependsOn {
		r := Ref{fluxapi.HelmGroup, fluxapi.HelmRelease, cmp.Or(d.Namespace, it.Namespace), d.Name}
		if !it.spec.Spec.Suspend && !slices.ContainsFunc(s.items, func(other *item) bool { return other.ref() == r }) &&
			!slices.ContainsFunc(s.facts.HelmReleases, func(o *object) bool { return refOf(o) == r }) {
			s.flag(it, ruleMissing, "it depends on %s, which is neither in the cluster nor in this run", r)
		}
	}
}

func setValue(values map[string]any, path, content string) error {
	for _, quote := range []string{"'", `"`} {
		if strings.HasPrefix(content, quote) && strings.HasSuffix(content, quote) {
			return strvals.ParseIntoString(path+"="+strings.Trim(content, `'"`), values)
		}
	}
	return strvals.ParseInto(path+"="+content, values)
}

func dataOf(o *object, key string) (string, bool) {
	if content, ok, _ := unstructured.NestedString(o.Object, "stringData", key); ok {
		return content, true
	}
	content, ok, _ := unstructured.NestedString(o.Object, "data", key)
	if o.GetKind() == "Secret" {
		raw, _ := base64.StdEncoding.DecodeString(content) // The server has checked it.
		content = string(raw)
	}
	return content, ok
}

func sourceOf(o *object, path ...string) Ref {
	field := func(name string) string { return text(o, append(slices.Clone(path), name)...) }
	return Ref{fluxapi.SourceGroup, field("kind"), cmp.Or(field("namespace"), o.GetNamespace()), field("name")}
}

func (s *survey) checkChart(ctx context.Context, it *item) (err error) {
	source := sourceOf(it.want, "spec", "chartRef")
	switch {
	case it.spec.Spec.Chart != nil:
		source = sourceOf(it.want, "spec", "chart", "spec", "sourceRef")
		if it.chart, err = s.probe(ctx, it, source); err != nil {
			return err
		}
	case source.Kind == fluxapi.HelmChart:
		if it.chart, err = s.need(ctx, it, source, false); it.chart == nil {
			return err
		}
		source = sourceOf(it.chart, "spec", "sourceRef")
	}
	if it.blocked {
		return nil
	}
	if it.source, err = s.need(ctx, it, source, false); it.source == nil {
		return err
	}
	for _, r := range slices.Concat(secretsOf(it.source), secretsOf(it.chart)) {
		if _, err := s.need(ctx, it, r, false); err != nil {
			return err
		}
	}
	return nil
}

func secretsOf(o *object) (all []Ref) {
	if o == nil {
		return nil
	}
	for _, field := range []string{"secretRef", "certSecretRef", "proxySecretRef", "verify.secretRef", "decryption.secretRef"} {
		if name := text(o, strings.Split("spec."+field+".name", ".")...); name != "" {
			all = append(all, Ref{Kind: "Secret", Namespace: o.GetNamespace(), Name: name})
		}
	}
	return all
}

const probePrefix = journalName + "-probe-"

// probe is a HelmChart like the one that helm-controller makes from an inline template. It shows that the chart can be
// fetched before the HelmRelease exists.
func (s *survey) probe(ctx context.Context, it *item, source Ref) (*object, error) {
	resource, err := s.Resource(ctx, Ref{Group: fluxapi.SourceGroup, Kind: fluxapi.HelmChart}.groupKind())
	if apierrors.IsNotFound(err) {
		s.flag(it, ruleNoFlux, "the cluster does not serve HelmCharts")
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(it.key()))
	o := own(resource.GroupVersion().String(), Ref{Kind: fluxapi.HelmChart, Namespace: source.Namespace, Name: fmt.Sprintf("%s%x", probePrefix, sum[:6])})
	// A sharded source-controller goes by these labels.
	labels, _, _ := unstructured.NestedStringMap(it.want.Object, "spec", "chart", "metadata", "labels")
	for key, value := range labels {
		_ = unstructured.SetNestedField(o.Object, value, "metadata", "labels", key)
	}
	spec, _, _ := unstructured.NestedMap(it.want.Object, "spec", "chart", "spec")
	if spec == nil {
		spec = map[string]any{}
	}
	spec["interval"], spec["sourceRef"] = "10m", map[string]any{"kind": source.Kind, "name": source.Name}
	o.Object["spec"] = spec
	it.needs = append(it.needs, o)
	return o, nil
}

// need returns an object that a release refers to: the cluster's, or else the checkout's, which is then to be applied.
func (s *survey) need(ctx context.Context, it *item, r Ref, optional bool) (*object, error) {
	var want, live *object
	var err error
	version := ""
	if defined := s.byRef[r]; defined != nil {
		if want, err = toApply(defined); err != nil {
			return nil, err
		}
		if version = want.GroupVersionKind().Version; want.Object["sops"] != nil {
			want = nil
		}
	}
	if r.Name != "" {
		if live, err = s.getAs(ctx, r, version); err != nil {
			return nil, err
		}
	}
	switch {
	case want == nil && live == nil && !optional:
		s.flag(it, ruleMissing, "%s is not in the cluster, and the checkout has no plain copy for it", r)
	case want != nil && (live == nil || slices.Contains(s.journal.Created, r)):
		it.needs = append(it.needs, want)
		_, err = s.accept(ctx, it, want)
		return want, err
	case want != nil && r.Group != "" && live.GetAnnotations()[skipByFlux] == "":
		after, err := s.accept(ctx, it, want)
		if after != nil && !reflect.DeepEqual(after.Object["spec"], live.Object["spec"]) {
			s.flag(it, ruleDiffers, "%s has another spec in the cluster", r)
		}
		return live, err
	case want != nil && r.Group == "":
		for _, from := range it.spec.Spec.ValuesFrom {
			key := cmp.Or(from.ValuesKey, "values.yaml")
			theirs, _ := dataOf(live, key)
			if ours, ok := dataOf(want, key); ok && from.Kind == r.Kind && from.Name == r.Name && ours != theirs {
				s.flag(it, ruleDiffers, "the key %s of %s has other content in the cluster", key, r)
			}
		}
	}
	return live, nil
}

// digest tells whether the checkout has changed what a release's first upgrade depends on.
func (it *item) digest() string {
	sum := sha256.New()
	for _, o := range []*object{it.want, it.chart, it.source} {
		if o != nil {
			_ = json.NewEncoder(sum).Encode(o.Object["spec"]) // It came from JSON.
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

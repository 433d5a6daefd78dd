package hazard

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/report"
)

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct {
		manifest string
		minor    int
		want     []string
	}{
		"API still served": {"{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}", 24, nil},
		"API removed": {"{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}", 25,
			[]string{"removed-api: CronJob a uses batch/v1beta1, which Kubernetes 1.25 removed; its successor is batch/v1"}},
		"successor removed too, in a List": {
			"{kind: List, items: [{apiVersion: extensions/v1beta1, kind: PodSecurityPolicy, metadata: {name: a}}]}", Newest,
			[]string{"removed-api: PodSecurityPolicy a uses extensions/v1beta1, which Kubernetes 1.16 removed; the kind has no successor"}},
		"selector through an alias, and a claim": {`
kind: StatefulSet
metadata: {name: a, labels: &l {heritage: Tiller, name: tiller}}
spec:
  selector: {matchLabels: *l}
  template: {metadata: {labels: *l}}
  volumeClaimTemplates: [{metadata: {labels: {app.kubernetes.io/managed-by: tiller}}}]`, Newest, []string{
			"immutable-heritage: StatefulSet a has Tiller in spec.selector.matchLabels.heritage",
			"immutable-heritage: StatefulSet a has Tiller in spec.volumeClaimTemplates[0].metadata.labels.app.kubernetes.io/managed-by"}},
		"selector by default": {"{kind: Deployment, metadata: {name: a}, spec: {template: {metadata: {labels: {heritage: Tiller}}}}}", 15,
			[]string{"immutable-heritage: Deployment a has Tiller in spec.template.metadata.labels.heritage"}},
		"content marked as immutable": {"{kind: ConfigMap, metadata: {name: a}, immutable: true, data: {by: Tiller}}", 30,
			[]string{"immutable-heritage: ConfigMap a has Tiller in data.by"}},
		"mutable labels": {"{kind: Deployment, spec: {selector: {}, template: {metadata: {labels: {heritage: Tiller}}}}}", 15, nil},
		"hook Job":       {"{kind: Job, metadata: {annotations: {helm.sh/hook: pre-install}}, spec: {template: {a: Tiller}}}", 15, nil},
		"hooks and CRDs": {`
{kind: CustomResourceDefinition, metadata: {name: a, annotations: {helm.sh/hook: "pre-install, crd-install"}}}
---
{kind: CustomResourceDefinition, metadata: {name: b}}
---
{kind: CustomResourceDefinition, metadata: {name: c, annotations: {helm.sh/resource-policy: keep}}}
---
{kind: Pod, metadata: {name: d, annotations: {helm.sh/hook: test-failure}}}`, Newest, []string{
			"crd-install-hook: CustomResourceDefinition a is a crd-install hook",
			"crd-in-manifest: CustomResourceDefinition b is deleted, with all its objects, if a later chart no longer renders it",
			"test-failure-hook: Pod d is a test-failure hook"}},
		"bad document hides no other": {"---\n# Source: c/a.yaml\na: *hunter2\n---\r\nkind: Pod\r\nmetadata: {name: a}\r\nspec: {c: [{x: 1, x: 2, x: 3}]}\r\n", Newest,
			[]string{"manifest-unreadable: document 1 of the manifest does not parse (c/a.yaml)",
				"manifest-repeated-key: Pod a has spec.c[0].x more than once"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, h := range Check(c.manifest, c.minor) {
				got = append(got, h.Rule.ID+": "+h.Message)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEachRuleGivesAFinding(t *testing.T) {
	hook := func(event string) string {
		return "{kind: Pod, metadata: {annotations: {helm.sh/hook: " + event + "}}}"
	}
	for manifest, want := range map[string]rulestest.Want{
		"{apiVersion: batch/v1beta1, kind: CronJob}": rulestest.Raises("removed-api"),
		"{kind: Job, spec: {selector: {a: Tiller}}}": rulestest.Raises("immutable-heritage"),
		"kind: CustomResourceDefinition":             rulestest.Raises("crd-in-manifest"),
		"{kind: Pod, kind: Pod}":                     rulestest.Raises("manifest-repeated-key"),
		"kind: [":                                    rulestest.Raises("manifest-unreadable"),
		hook("crd-install"):                          rulestest.Raises("crd-install-hook"),
		hook("test-failure"):                         rulestest.Raises("test-failure-hook"),
		hook("test"):                                 {},
	} {
		var findings []report.Finding
		for _, h := range Check(manifest, Newest) {
			findings = append(findings, h.Finding("release.yaml", 1))
		}
		want.Check(t, findings)
	}
}

func TestDocuments(t *testing.T) {
	want := []string{"a: |\n  ---\n", "--- # b\r\nb: 1\n", "---\n", "---c: 1"}
	if diff := cmp.Diff(want, Documents(strings.Join(want, ""))); diff != "" {
		t.Error(diff)
	}
}

func TestMapAPIsChangesOnlyTheVersion(t *testing.T) {
	const kept = `---
# Source: c/ingress.yaml
kind: Ingress
metadata: {name: a}

apiVersion: "extensions/v1beta1" # old
---
apiVersion: v1
kind: ConfigMap
data:
  text: |
    apiVersion: extensions/v1beta1
    kind: Ingress
`
	got, mapped := MapAPIs(kept+"---\napiVersion: policy/v1beta1\nkind: PodSecurityPolicy\n", 30)
	if diff := cmp.Diff(strings.Replace(kept, "extensions/v1beta1", "networking.k8s.io/v1", 1), got); diff != "" {
		t.Error(diff)
	}
	if len(mapped) != 2 || mapped[0].Object.Template != "c/ingress.yaml" || mapped[1].To != "" {
		t.Errorf("mapped = %+v", mapped)
	}
}

func TestMapAPIsInsideAList(t *testing.T) {
	got, _ := MapAPIs(`kind: List
items:
- {apiVersion: policy/v1beta1, kind: PodSecurityPolicy}
- {apiVersion: policy/v1beta1, kind: PodDisruptionBudget}
`, Newest)
	if diff := cmp.Diff([]Object{{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"}}, Objects(got)); diff != "" {
		t.Error(diff)
	}
}

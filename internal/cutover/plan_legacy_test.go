package cutover

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
)

func parsed(t *testing.T, apiVersion, kind, spec string) *object {
	t.Helper()
	o := &object{}
	document := "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: web, namespace: shop}\nspec: " + spec
	if err := yaml.Unmarshal([]byte(document), o); err != nil {
		t.Fatal(err)
	}
	return o
}

func viewOf(t *testing.T, document string) (*session, *view) {
	t.Helper()
	s := &session{journal: &journal{Paths: []string{"cluster"}}, result: &Result{}, Options: Options{Checkout: &inventory.Repository{Paths: []string{"."}}}}
	v, err := s.view(tree.InMemory(map[string][]byte{"cluster/web.yaml": []byte(document)}, nil))
	if err != nil {
		t.Fatal(err)
	}
	return s, v
}

func TestDeparture(t *testing.T) {
	for _, c := range []struct{ legacy, want string }{
		{"{chart: {version: v1.2.0}, values: {tag: a, unset: null}}", ""},
		{"{chart: {version: ~1.1}, values: {tag: a}}", ""},
		{"{values: [{name: tag, value: a}]}", ""},
		{"{chart: {version: 1.3.0}, values: {tag: a}}", "spec.chart.version"},
		{"{values: {tag: b}}", "spec.values.tag"},
		{"{values: {tag: a, added: 1}}", "spec.values.added"},
	} {
		it := &item{
			want:   parsed(t, "helm.toolkit.fluxcd.io/v2", "HelmRelease", "{values: {tag: a}}"),
			chart:  parsed(t, "source.toolkit.fluxcd.io/v1", "HelmChart", "{version: 1.2.0}"),
			legacy: []*object{parsed(t, "helm.fluxcd.io/v1", "HelmRelease", c.legacy)},
		}
		if got, _, _ := strings.Cut(it.departure(), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.legacy, got, c.want)
		}
	}
}

func TestKustomizationChangesRelease(t *testing.T) {
	for _, c := range []struct{ kustomization, tag, differs, want string }{
		{kustomization: "{postBuild: {}}", tag: "a"},
		{kustomization: "{}", tag: "${TAG}"},
		{kustomization: "{postBuild: {}}", tag: "${TAG}", want: "HelmRelease shop/web has variables, which Kustomization shop/web fills in"},
		{kustomization: "{targetNamespace: shop}"},
		{kustomization: "{targetNamespace: ops}", want: "Kustomization shop/web moves HelmRelease shop/web to the namespace ops"},
		{kustomization: "{nameSuffix: -eu}", want: "Kustomization shop/web renames HelmRelease shop/web"},
		{kustomization: "{patches: [{target: {kind: HelmRelease}}]}"},
		{kustomization: "{patches: [{target: {kind: Deployment}}]}", differs: "a value differs"},
		{kustomization: "{patches: [{target: {kind: HelmRelease}}]}", differs: "a value differs", want: "a value differs, which Kustomization shop/web patches"},
	} {
		s, v := viewOf(t, "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web, namespace: shop}\n")
		it := &item{entry: &entry{}, origin: v.objects[0], want: parsed(t, "helm.toolkit.fluxcd.io/v2", "HelmRelease", "{values: {tag: '"+c.tag+"'}}")}
		(&survey{session: s, view: v}).checkTransform(it, parsed(t, "kustomize.toolkit.fluxcd.io/v1", "Kustomization", c.kustomization), c.differs)
		got := ""
		for _, f := range s.result.Findings {
			got += f.Message
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.kustomization, got, c.want)
		}
	}
}

// The operator must start for a legacy release that came with the merge, also before the sync has applied it.
func TestNewLegacyReleaseRemains(t *testing.T) {
	s, v := viewOf(t, "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: new, namespace: shop}\n")
	if got := (&merge{handback: &handback{session: s}, view: v}).remaining(nil); got != 1 {
		t.Errorf("got %d, want 1", got)
	}
}

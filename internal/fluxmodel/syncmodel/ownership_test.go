package syncmodel_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/fluxmodel/syncmodel"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/report"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(text))
	must(t, err)
	o := &unstructured.Unstructured{}
	must(t, o.UnmarshalJSON(raw))
	return o
}

func compareLive(t *testing.T, manifest string, live *unstructured.Unstructured) []report.Finding {
	t.Helper()
	model := syncmodel.NewLive(repository(t, map[string]string{"a.yaml": manifest}), target(t, "2.9"))
	return model.Compare(model.Objects()[0], live)
}

func TestLiveObjects(t *testing.T) {
	const replicas, paused = `"f:replicas": {}`, `"f:paused": {}`
	owner := func(manager, subresource, field string) string {
		return "{manager: " + manager + ", operation: Update, subresource: '" + subresource + `', fieldsV1: {"f:spec": {` + field + "}}},"
	}
	resets := rulestest.Raises("sync-resets-fields")
	for name, c := range map[string]struct {
		annotations, owners string
		want                rulestest.Want
	}{
		"no record":                {want: resets.Saying(`loses spec.replicas$`)},
		"the creator's replicas":   {owners: owner("kubectl", "", replicas+","+paused), want: resets.Saying(`loses spec.replicas$`)},
		"an earlier apply":         {owners: owner("before-first-apply", "", replicas), want: resets.Saying(`loses spec.replicas$`)},
		"edited by hand":           {owners: owner("kubectl-edit", "", paused), want: resets.Saying(`loses spec.paused$`)},
		"scaled":                   {owners: owner("kubectl", "scale", replicas)},
		"shared with a controller": {owners: owner("kubectl", "", replicas) + owner("tuner", "", replicas)},
		"told to merge":            {annotations: "kustomize.toolkit.fluxcd.io/ssa: Merge"},
		"ignored by fluxd":         {annotations: `fluxcd.io/ignore: "true"`, want: rulestest.Raises("sync-changes-object")},
		"ignored by both":          {annotations: `fluxcd.io/ignore: "true", kustomize.toolkit.fluxcd.io/reconcile: disabled`},
	} {
		t.Run(name, func(t *testing.T) {
			live := parse(t, object("apps/v1", "Deployment", "  annotations: {fluxcd.io/sync-checksum: a, "+c.annotations+"}\n"+
				"  managedFields: ["+c.owners+"]\nspec: {replicas: 5, paused: true}"))
			c.want.Check(t, compareLive(t, deployment("", "", ""), live))
		})
	}
}

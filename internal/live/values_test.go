package live

import (
	"fmt"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
)

func TestRunningValuesAgainstTheirSources(t *testing.T) {
	const objects = `apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata: {name: db, namespace: shop}
spec:
  chart: {git: "https://git.example/config", path: db}
  values: {a: inline}
  valuesFrom: [%s]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: shop}, data: {values.yaml: "{a: weak, b: 2}"}}
`
	for sources, want := range map[string]string{
		"":                                "differing [b], unknown []",
		"{configMapKeyRef: {name: site}}": "differing [], unknown []",
		"{secretKeyRef: {name: site}}":    "differing [], unknown [b]",
		"{configMapKeyRef: {name: site}}, {chartFileRef: {path: a.yaml, optional: true}}": "differing [], unknown [b]",
	} {
		repo := inventory.FromStream(fmt.Appendf(nil, objects, sources), config.Config{})
		differing, unknown := compareValues(repo, repo.Objects[0], map[string]any{"a": "inline", "b": 2})
		if got := fmt.Sprintf("differing %v, unknown %v", differing, unknown); got != want {
			t.Errorf("%s: %s, want %s", sources, got, want)
		}
	}
}

func TestALongReleaseNameIsLookedUpShortened(t *testing.T) {
	object := "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: %s}, spec: {targetNamespace: shop}}"
	repo := inventory.FromStream(fmt.Appendf(nil, object, strings.Repeat("a", 50)), config.Config{})
	if id := identityOf(repo.Objects[0], "ops"); len(id.name) != 53 || id.namespace != "shop" {
		t.Errorf("the release is %s", id)
	}
}

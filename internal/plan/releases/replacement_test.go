package releases

import (
	"testing"
)

func TestTranslatePath(t *testing.T) {
	_, r := releaseWith(t, "valueFileSecrets: [{name: a}], valuesFrom: [{chartFileRef: {path: b}}, {configMapKeyRef: {name: c}}]")
	for path, want := range map[string]string{
		"metadata.name":                          "metadata.name",
		"spec.values.image.tag":                  "spec.values.image.tag",
		"spec.chart.version":                     "spec.chart.spec.version",
		"spec.valueFileSecrets.0.name":           "spec.valuesFrom.0.name",
		"spec.valuesFrom[1].configMapKeyRef.key": "spec.valuesFrom.1.valuesKey",
		"spec.valuesFrom.*.secretKeyRef.name":    "spec.valuesFrom.*.name",
		// These have no field with the same value.
		"apiVersion":                          "",
		"spec.timeout":                        "",
		"spec.chart.repository":               "",
		"spec.valuesFrom.0.chartFileRef.path": "",
	} {
		if got, ok := translatePath(path, r.spec); ok != (want != "") || (ok && got != want) {
			t.Errorf("translatePath(%q) = %q, %t; want %q", path, got, ok, want)
		}
	}
}

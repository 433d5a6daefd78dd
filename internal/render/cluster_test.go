package render

import (
	"testing"

	"helm.sh/helm/v3/pkg/chart"
)

func TestAsksCluster(t *testing.T) {
	for template, want := range map[string]bool{
		`{{- if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" }}`:         true,
		`{{ if $.Capabilities.APIVersions.Has "autoscaling.k8s.io/v1" }}`:            true,
		`{{ if .Capabilities.APIVersions.Has .Values.api }}`:                         true,
		`{{- $old := (lookup "v1" "Secret" "a" "b") }}`:                              true,
		`{{ if lookup "v1" "Secret" "a" "b" }}`:                                      true,
		`{{ if .Capabilities.APIVersions.Has "networking.k8s.io/v1/Ingress" }}`:      false,
		`{{ if .Capabilities.APIVersions.Has "policy/v1" }}`:                         false,
		"# The lookup table\nname: {{ .Values.lookup }}\ncommand: nslookup {{ .a }}": false,
	} {
		parent := &chart.Chart{}
		parent.AddDependency(&chart.Chart{Templates: []*chart.File{{Data: []byte(template)}}})
		if got := AsksCluster(parent); got != want {
			t.Errorf("%s: got %t", template, got)
		}
	}
}

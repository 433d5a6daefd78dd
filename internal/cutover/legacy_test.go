package cutover

import (
	"testing"

	"sigs.k8s.io/yaml"
)

// finalize drops the legacy object of Flux v1's own release, so another chart of that name must not pass for it.
func TestOnlyFluxsOwnChartIsFluxV1(t *testing.T) {
	for spec, want := range map[string]bool{
		`{chart: {repository: "https://charts.fluxcd.io", name: flux}}`:                                            true,
		`{chart: {git: "https://github.com/fluxcd/helm-operator", path: chart/helm-operator}}`:                     true,
		`{chart: {repository: "https://mirror.example.com", name: flux}, values: {git: {url: "ssh://git/fleet"}}}`: true,
		`{chart: {repository: "https://charts.example.com", name: flux}, values: {retention: 30d}}`:                false,
		`{chart: {repository: "https://charts.fluxcd.io", name: flux}, values: {motd: "\x7f"}}`:                    true,
		`{chart: {repository: "https://charts.fluxcd.io", name: podinfo}}`:                                         false,
	} {
		o := &object{}
		if err := yaml.Unmarshal([]byte(`{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, metadata: {name: a, namespace: b}, spec: `+spec+`}`), &o.Object); err != nil {
			t.Fatal(err)
		}
		if got := isFluxV1(o); got != want {
			t.Errorf("%s: got %t", spec, got)
		}
	}
}

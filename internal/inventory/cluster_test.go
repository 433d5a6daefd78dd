package inventory

import (
	"fmt"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/tree"
)

func TestClustersAndOperatorsComeFromTheirDeployments(t *testing.T) {
	deployment := func(image, args string) []byte {
		const text = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: d}\n" +
			"spec: {template: {spec: {containers: [{image: %s, args: [%s]}]}}}\n"
		return fmt.Appendf(nil, text, image, args)
	}
	release := []byte("apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: web}\n")
	r, err := New(tree.InMemory(map[string][]byte{
		"prod/flux.yaml":     deployment("fluxcd/flux", "--git-url=x, --git-path=prod, --git-path=shared, --k8s-default-namespace=shop"),
		"prod/operator.yaml": deployment("fluxcd/helm-operator", "--enabled-helm-versions=v3"),
		"test/flux.yaml":     deployment("fluxcd/flux", "--git-url=x, --git-path=test, --git-path=shared"),
		"test/operator.yaml": deployment("fluxcd/helm-operator", ""),
		"prod/web.yaml":      release, "shared/web.yaml": release, "unused/web.yaml": release,
	}, nil), config.Config{}, []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{`shop/web [prod] "v3" []`, `shop/web [prod test] "" [helm-version]`,
		`default/web [unused] "" [helm-version]`} {
		o := r.Releases()[i]
		operator := r.OperatorOf(o)
		if got := fmt.Sprintf("%s %s %q %s", o.Key(), Names(o.Clusters), operator.HelmVersion, operator.Conflicts); got != want {
			t.Errorf("%s: got %s, want %s", o.File(), got, want)
		}
	}
}

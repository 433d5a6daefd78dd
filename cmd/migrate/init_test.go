package main

import (
	"os"
	"testing"
	"testing/fstest"

	"fluxmigrate/internal/kubetest"
)

func TestInitDescribesARunningCluster(t *testing.T) {
	s := kubetest.Start(t)
	t.Setenv("KUBECONFIG", s.Kubeconfig)
	const fluxd = "'--git-url=https://bot:hunter2@git.example/config', --git-path=prod, --git-branch=live, --sync-interval=2m"
	s.CreateYAML(t, "default", controller("flux", "fluxcd/flux:1.25.4", fluxd)+
		controller("helm-operator", "fluxcd/helm-operator:1.4.4", "--charts-sync-interval=7m, --enabled-helm-versions=v3")+
		controller("helm-controller", "ghcr.io/fluxcd/helm-controller:v1.0.1", ""))
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.CopyFS(dir, fstest.MapFS{"prod/shop.yaml": {Data: []byte(legacyRelease("name: shop, namespace: shop", ""))}}); err != nil {
		t.Fatal(err)
	}

	printed, _ := liveRun(t, "init --cluster --name production", 0)
	mentions(t, printed, "name: production", "branch: live", `kubeVersion: "1.`, `fluxVersion: "2.3"`, "helmVersion: v3", "interval: 7m")

	// The file then stands in for the cluster.
	liveRun(t, "init --cluster --name production --write", 0)
	patch, findings := liveRun(t, "convert --sync", 0)
	mentions(t, patch, "flux-sync/production/flux-sync.yaml", "branch: live", "interval: 2m", "interval: 7m", "name: flux-sync-login")
	mentions(t, findings, "Flux 2.3", "!sync-settings-assumed", "!helm-2-storage")
}

//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/peertest"
)

const buildsOverlay = "version: 1\ncommandUpdated:\n  generators:\n    - command: kubectl kustomize .\n"

var twoClustersFiles = map[string]string{
	".migrate.yaml":           "clusters:\n  - {name: dev, paths: [dev, cluster]}\n  - {name: prod, paths: [prod]}\n",
	"base/kustomization.yaml": "resources: [web.yaml, metrics.yaml]\n",
	"dev/.flux.yaml":          buildsOverlay,
	"dev/kustomization.yaml":  "resources: [../base]\n",
	"prod/.flux.yaml":         buildsOverlay,
	"prod/kustomization.yaml": "resources: [../base, revision.yaml]\n",
	"prod/revision.yaml":      "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: revision, namespace: shop}\ndata: {wave: none}\n",
}

// twoClusters makes the world's cluster dev, one of two that build from one base.
var twoClusters = layout{fluxdArgs: []string{"--git-path=dev", "--manifest-generation"}, arrange: func(w *world) {
	for name, content := range twoClustersFiles {
		w.write(filepath.Join(w.checkout, name), content)
	}
	for _, r := range []legacy{web, metrics} {
		w.must(os.Rename(filepath.Join(w.checkout, r.file()), filepath.Join(w.checkout, "base", r.name+".yaml")))
	}
}}

// startProd starts a second API server, with a fluxd that syncs the same branch and prunes. It has no CRD of Flux v2, so
// that fluxd would fail on any such object.
func (w *world) startProd(t *testing.T) *world {
	t.Helper()
	prod := &world{t: t, Server: kubetest.Start(t), flux: w.flux}
	prod.programs = peertest.New(t, prod.Server)
	peertest.InstallCRDs(t, prod.Server, "helm-operator")
	for _, name := range []string{"shop", "ops"} {
		w.must(prod.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	fluxd, err := prod.programs.Start(prod.programs.Command("fluxd", "--git-url="+w.gitURL(), "--git-path=prod", "--git-label=prod",
		"--manifest-generation", "--git-poll-interval=2s", "--sync-garbage-collection", "--registry-disable-scanning",
		"--registry-ecr-region=none", "--listen="+peertest.FreeAddress(t)))
	w.must(err)
	t.Cleanup(fluxd.Stop)
	return prod
}

// One of two clusters is handed over from a shared base, while the other's fluxd goes on syncing the same branch.
func TestOneOfTwoClusters(t *testing.T) {
	w := twoClusters.start(t, web, metrics)
	prod := w.startProd(t)
	wave := func() string { return at(prod.get("v1", "ConfigMap", "shop", "revision"), "data", "wave") }
	prodReleases := func() (states []string) {
		for _, r := range []legacy{web, metrics} {
			states = append(states, at(prod.legacyObject(r), "metadata", "uid")+" "+at(prod.legacyObject(r), "metadata", "generation"))
		}
		return states
	}
	prod.eventually("prod's first sync", "none", wave)
	prod.eventually("prod's release", "1", func() string { return at(prod.legacyObject(web), "metadata", "generation") })
	uids, before := w.uids(web, metrics), prodReleases()

	w.convert("dev-first", "--sync", "--for-cluster", "dev")
	w.cutover(0, "run --yes --timeout 1m", "Paths: cluster, dev")
	w.edit("prod/revision.yaml", "wave: none", "wave: first")
	w.commit("Mark the first wave")
	w.merge("dev-first")
	w.cutover(0, "run --yes --merged master --timeout 1m")
	w.requireHandedOver(web, metrics)
	w.equal("dev's objects", uids, w.uids(web, metrics))
	prod.eventually("prod's sync of the merge", "first", wave)
	w.equal("prod's releases", before, prodReleases())

	// A change to the base reaches prod by its fluxd, and dev once the fork has it too.
	w.edit("base/metrics.yaml", "greeting: hi", "greeting: hello")
	w.says(w.migrate(0, "inspect", "--for-cluster", "dev"), "fork-behind")
	w.migrate(0, "convert", "--write", "--for-cluster", "dev")
	w.commit("Greet otherwise")
	w.git("push", "origin", "master")
	prod.eventually("prod's greeting", "hello", func() string { return at(prod.legacyObject(metrics), "spec", "values", "greeting") })
	w.eventually("dev's greeting", "hello", func() string { return at(w.helmRelease(metrics), "spec", "values", "greeting") })
	if log := string(prod.programs.Log("fluxd")); strings.Contains(log, "toolkit.fluxcd.io") || strings.Contains(log, "kubectl delete") {
		t.Errorf("prod's fluxd has met an object of Flux v2, or has deleted something:\n%s", log)
	}
}

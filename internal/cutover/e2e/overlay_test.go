//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// overlayFiles give web a tag in fluxd's patch file and a generated ConfigMap, and search's chart a CRD, a subchart and a Job.
var overlayFiles = map[string]string{
	"base/kustomization.yaml": "resources: [web.yaml, search.yaml, metrics.yaml]\n",
	"prod/.flux.yaml":         "version: 1\npatchUpdated:\n  generators:\n    - command: kubectl kustomize .\n  patchFile: flux-patch.yaml\n",
	"prod/flux-patch.yaml":    "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata:\n  name: web\n  namespace: shop\nspec:\n  values:\n    greeting: patched\n",
	"prod/kustomization.yaml": "resources: [../base]\nconfigurations: [names.yaml]\n" +
		"configMapGenerator:\n  - {name: web-port, namespace: shop, files: [values.yaml=port.txt]}\n",
	"prod/port.txt": "port: 8080\n",
	"prod/names.yaml": "nameReference:\n  - kind: ConfigMap\n    version: v1\n    fieldSpecs:\n" +
		"      - {kind: HelmRelease, path: spec/valuesFrom/configMapKeyRef/name}\n",
	"cluster/index.yaml": "apiVersion: example.com/v1\nkind: Index\nmetadata: {name: products, namespace: shop}\n",
	"charts/app/crds/index.yaml": `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: indexes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Index, plural: indexes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`,
	"charts/app/charts/cache/Chart.yaml":            "apiVersion: v1\nname: cache\nversion: 1.0.0\n",
	"charts/app/charts/cache/templates/config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: cache}\n",
	"charts/app/templates/job.yaml": `apiVersion: batch/v1
kind: Job
metadata:
  name: reindex
  annotations: {helm.sh/hook: post-upgrade}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: app, image: example.com/app:1.0}]
`,
}

var overlays = layout{fluxdArgs: []string{"--git-path=prod", "--manifest-generation"}, arrange: func(w *world) {
	for name, content := range overlayFiles {
		w.write(filepath.Join(w.checkout, name), content)
	}
	w.edit(web.file(), "  valuesFrom:\n", "  valuesFrom:\n    - configMapKeyRef:\n        name: web-port\n")
	for _, r := range []legacy{web, search, metrics} {
		w.must(os.Rename(filepath.Join(w.checkout, r.file()), filepath.Join(w.checkout, "base", r.name+".yaml")))
	}
}}

// completeJob stands in for the Job controller.
func (w *world) completeJob(namespace, name string) {
	const status = `{"status": {"succeeded": 1, "startTime": "2020-01-01T00:00:00Z", "completionTime": "2020-01-01T00:00:00Z",
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`
	var loop sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	loop.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			_, _ = w.Clientset.BatchV1().Jobs(namespace).Patch(ctx, name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
		}
	})
	w.t.Cleanup(func() { cancel(); loop.Wait() })
}

func (w *world) kustomization(name string) *unstructured.Unstructured {
	return w.get("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", name)
}

// Two sync paths, one of them an overlay that .flux.yaml builds.
func TestOverlays(t *testing.T) {
	all := []legacy{web, search, metrics}
	w := overlays.start(t, all...)
	w.completeJob("shop", "reindex")
	uids := w.uids(all...)
	settings := func() string {
		return at(w.get("v1", "ConfigMap", "shop", "shop-web"), "data", "greeting") + " " + at(w.get("v1", "Service", "shop", "shop-web"), "spec", "ports")
	}
	w.convert("first", "--sync", "--select", "shop/*")
	w.cutover(2, "run --yes --select shop/typo", "--select shop/typo matches no Flux v2 HelmRelease")

	// An image tag moves on while the branch waits for its review.
	w.git("checkout", "master")
	w.edit("prod/flux-patch.yaml", "greeting: patched", "greeting: newer")
	w.commit("Release a new tag")
	w.git("push", "origin", "master")
	w.eventually("the greeting", "newer", func() string { return at(w.get("v1", "ConfigMap", "shop", "shop-web"), "data", "greeting") })
	w.eventually("the history", "1 superseded, 2 deployed", func() string { return w.history(web) })
	before := settings()
	w.says(before, "port:8080")
	w.git("checkout", "first")
	w.cutover(2, "run --yes", "checkout-behind", "spec.values.greeting is otherwise in legacy HelmRelease shop/web")
	w.git("merge", "--no-edit", "master")

	w.cutover(0, "run --yes --timeout 1m", "Paths: cluster, prod", "shop/search runs the hook Job reindex (post-upgrade)")
	w.equal("the settings", before, settings())
	w.git("push", "origin", "first")
	w.cutover(0, "run --yes --merged first --sync-branch first --timeout 1m", "following-branch", "flux-sync-cluster has applied")
	w.says(at(w.kustomization("flux-sync-cluster"), "spec", "dependsOn"), "flux-sync-prod")
	w.requireHandedOver(web, search)

	// Flux is bootstrapped from the folder of the sync objects, and would bring them back.
	w.create(ownSync(w.gitURL(), "first", "flux-sync"))
	w.eventually("the bootstrap", "True ReconciliationSucceeded", func() string { return ready(w.kustomization("own")) })
	w.cutover(0, "rollback --yes --timeout 1m", "Stopped Kustomization flux-system/own", "If first has been merged")
	w.must(w.Client.Delete(t.Context(), w.kustomization("own")))
	synced := w.awaitOperator(web)
	w.cutover(0, "rollback --yes --timeout 1m --reverted master", "rolled-back")
	synced()
	w.requireReturned(all...)
	w.equal("the sync objects", "absent", at(w.kustomization("flux-sync-prod")))
	w.equal("the settings", before, settings())
	w.equal("the objects", uids, w.uids(all...))
}

// ownSync is a Kustomization that prunes, and that the user has made.
func ownSync(url, branch, path string) string {
	return "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: own, namespace: flux-system}\n" +
		"spec: {interval: 2s, url: '" + url + "', ref: {branch: " + branch + "}}\n---\n" +
		"apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: own, namespace: flux-system}\n" +
		"spec: {interval: 1m, prune: true, path: " + path + ", sourceRef: {kind: GitRepository, name: own}}\n"
}

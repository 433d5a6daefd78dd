//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// replaceFluxd puts the Kustomization flux-system/own in fluxd's place.
func replaceFluxd(w *world) {
	fluxd := w.get("apps/v1", "Deployment", "flux", "flux")
	w.patch(fluxd, `{"spec": {"replicas": 0}}`)
	w.awaitPods("flux", 0)
	w.must(w.Client.Delete(context.Background(), fluxd))
	w.must(os.Remove(filepath.Join(w.checkout, "cluster", "flux-v1.yaml")))
	w.commit("Retire fluxd")
	w.git("push", "origin", "master")
	w.create(ownSync(w.gitURL(), "master", "cluster"))
	w.eventually("the Kustomization", "True ReconciliationSucceeded", func() string { return ready(w.kustomization("own")) })
}

// A team that has replaced fluxd already, and whose Kustomization applies the legacy objects and prunes.
func TestKustomizationInFluxdsPlace(t *testing.T) {
	w := newWorld(t, web, cart)
	uids := w.uids(web, cart)
	replaceFluxd(w)

	w.convert("migration")
	w.cutover(0, "run --yes --timeout 1m", "Paths: cluster", "Stopped Kustomization flux-system/own. Stopped the Helm Operator")
	w.merge("migration")
	w.cutover(0, "run --yes --merged master --timeout 1m", "Kustomization flux-system/own has applied", "complete")
	w.requireHandedOver(web, cart)
	w.equal("the operator's replicas", "0", w.replicas("helm-operator"))
	w.equal("pruning", "true", at(w.kustomization("own"), "spec", "prune"))
	w.equal("the objects", uids, w.uids(web, cart))
}

// The hand-over must apply just what kustomize-controller applies after the merge, or that upgrades the release again.
func TestKustomizationPatchesAndVariables(t *testing.T) {
	const word = "whispered-word"
	w := newWorld(t, web)
	replaceFluxd(w)
	w.create("{apiVersion: v1, kind: Secret, metadata: {name: site, namespace: flux-system}, stringData: {WORD: " + word + "}}")
	// Flux 0.41 has no commonMetadata, so there the server drops it.
	w.patch(w.kustomization("own"), `{"spec": {
		"commonMetadata": {"labels": {"site": "north"}},
		"postBuild": {"substitute": {"COUNT": "7"}, "substituteFrom": [{"kind": "Secret", "name": "site"}]},
		"patches": [{
			"target": {"group": "helm.toolkit.fluxcd.io", "kind": "HelmRelease"},
			"patch": "- {op: add, path: /spec/values/greeting, value: '${WORD}'}\n- {op: add, path: /spec/maxHistory, value: '${COUNT}'}"
		}]
	}}`)
	w.convert("migration")

	undo := w.edit(web.file(), "releaseName: shop-web", "releaseName: shop-web\n  serviceAccountName: ${WORD}")
	out := w.migrate(2, "cutover", "run", "--yes")
	w.says(out, "spec.serviceAccountName has the variable WORD, from Secret flux-system/site")
	undo()
	out += w.migrate(0, "cutover", "run", "--yes", "--timeout", "1m")
	handedOver, history := w.helmRelease(web), w.history(web)
	w.equal("the value", word, at(handedOver, "spec", "values", "greeting"))
	w.equal("whether it has the label", w.flux.Name != "0.41", handedOver.GetLabels()["site"] == "north")

	w.merge("migration")
	out += w.migrate(0, "cutover", "run", "--yes", "--merged", "master", "--timeout", "1m")
	w.equal("the Kustomization of the release", "own", w.helmRelease(web).GetLabels()["kustomize.toolkit.fluxcd.io/name"])
	w.equal("the spec", at(handedOver, "spec"), at(w.helmRelease(web), "spec"))
	w.equal("the history", history, w.history(web))
	if strings.Contains(out, word) {
		t.Errorf("the output shows the Secret's value:\n%s", out)
	}
}

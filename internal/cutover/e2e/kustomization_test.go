//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// A team that has replaced fluxd already, and whose Kustomization applies the legacy objects and prunes.
func TestKustomizationInFluxdsPlace(t *testing.T) {
	w := newWorld(t, web, cart)
	uids := w.uids(web, cart)
	fluxd := w.get("apps/v1", "Deployment", "flux", "flux")
	w.patch(fluxd, `{"spec": {"replicas": 0}}`)
	w.awaitPods("flux", 0)
	w.must(w.Client.Delete(t.Context(), fluxd))
	w.must(os.Remove(filepath.Join(w.checkout, "cluster", "flux-v1.yaml")))
	w.commit("Retire fluxd")
	w.git("push", "origin", "master")
	w.create(ownSync(w.gitURL(), "master", "cluster"))
	w.eventually("the Kustomization", "True ReconciliationSucceeded", func() string { return ready(w.kustomization("own")) })

	w.convert("migration")
	w.cutover(0, "run --yes --timeout 1m", "Paths: cluster", "Stopped Kustomization flux-system/own. Stopped the Helm Operator")
	w.merge("migration")
	w.cutover(0, "run --yes --merged master --timeout 1m", "Kustomization flux-system/own has applied", "complete")
	w.requireHandedOver(web, cart)
	w.equal("the operator's replicas", "0", w.replicas("helm-operator"))
	w.equal("pruning", "true", at(w.kustomization("own"), "spec", "prune"))
	w.equal("the objects", uids, w.uids(web, cart))
}

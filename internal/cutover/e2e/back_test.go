//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// elsewhere returns the world for someone who has no checkout.
func (w *world) elsewhere() *world {
	away := *w
	away.checkout = w.t.TempDir()
	return &away
}

// Going back under a Kustomization that prunes, where each wrong revision would uninstall something.
func TestRollbackUnderPruning(t *testing.T) {
	all := []legacy{web, metrics, search}
	w := newWorld(t, all...)
	uids := w.uids(all...)
	w.convert("first", "--sync", "--select", "shop/web")
	// Only a request makes the source look at Git again.
	w.edit(w.git("ls-files", "flux-sync"), "interval: 2s", "interval: 1h")
	w.git("commit", "-a", "--amend", "--no-edit")
	w.cutover(0, "run --yes")
	w.merge("first")
	first := w.git("rev-parse", "HEAD")
	synced := w.awaitOperator(search)
	w.cutover(0, "run --yes --merged master --timeout 1m", "complete")
	synced()
	w.patch(w.get("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", "flux-sync"), `{"spec": {"prune": true}}`)

	w.convert("second")
	backup := filepath.Join(w.dir, "second.jsonl")
	w.cutover(0, "run --yes --select ops/metrics --backup "+backup, "shop/search: it stays the operator's")
	w.cutover(0, "rollback --dry-run", "restore the legacy object", "start the Helm Operator")
	w.equal("whether a dry run changes something", false, w.report("rollback", "--dry-run").Changed)
	w.requireHandedOver(metrics)

	// A merge that drops the first round's release.
	w.git("checkout", "-b", "careless")
	w.git("checkout", "master", "--", search.file())
	w.must(os.Remove(filepath.Join(w.checkout, web.file())))
	w.commit("Lose a release")
	w.cutover(3, "run --yes --merged careless", "lacks HelmRelease shop/web of an earlier round")
	w.must(os.Remove(filepath.Join(w.checkout, metrics.file())))
	w.commit("Lose another")
	w.cutover(3, "run --yes --merged careless", "does not define HelmRelease ops/metrics")

	// The merge is not announced. Its checkout shows it; without one, only a fresh artifact does.
	w.merge("second")
	w.cutover(0, "rollback --dry-run", "merged-before-rollback", "wait for the revert")
	w.deleteCopies()
	w.elsewhere().cutover(3, "rollback --yes", "no-way-back", "--from-backup")
	w.elsewhere().cutover(3, "rollback --yes --timeout 1m --from-backup "+backup, "the merge has happened")
	w.equal("the operator's replicas", "0", w.replicas("helm-operator"))
	w.eventually("the HelmRelease that came with the merge", "True UpgradeSucceeded", func() string { return ready(w.helmRelease(search)) })

	w.git("revert", "-m", "1", "--no-edit", "HEAD")
	w.git("push", "origin", "master")
	w.git("checkout", "-b", "too-far")
	w.git("revert", "-m", "1", "--no-edit", first)
	w.cutover(3, "rollback --yes --reverted too-far", "defines legacy HelmRelease shop/web, which an earlier round handed over")
	w.git("checkout", "master")
	synced = w.awaitOperator(search)
	w.cutover(0, "rollback --yes --timeout 1m --reverted master", "Withdrew HelmRelease shop/search", "rolled-back")
	synced()
	for _, r := range []legacy{metrics, search} {
		w.equal("the objects of "+r.name, "absent "+r.name, at(w.helmRelease(r))+" "+at(w.legacyObject(r), "metadata", "name"))
	}
	w.requireHandedOver(web)
	w.equal("the objects", uids, w.uids(all...))
}

// deleteCopies removes the copies of the legacy objects from the cluster.
func (w *world) deleteCopies() {
	w.t.Helper()
	w.must(w.Clientset.CoreV1().Secrets("flux-system").DeleteCollection(w.t.Context(), metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=migrate-cutover"}))
}

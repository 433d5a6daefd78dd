//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"
)

// A first upgrade fails, a release is uninstalled, and Flux v2 goes away. Each time there is a way back.
func TestWayBackFromAnything(t *testing.T) {
	probe := legacy{name: "probe", value: "unset: {key: null}"}
	all := []legacy{web, cart, probe}
	base := newWorld(t, all...)
	base.convert("migration")
	check := base.cases(t)
	greeting := func(w *world, r legacy) string {
		return at(w.get("v1", "ConfigMap", "shop", r.helmName()), "data", "greeting")
	}
	rollBack := func(w *world, r legacy, flags string, phrases ...string) {
		w.t.Helper()
		synced := w.awaitOperator(r)
		w.cutover(0, "rollback --yes --timeout 1m "+flags, phrases...)
		w.requireReturned(all...)
		synced()
	}
	// remediateByUninstalling takes the setting out again where the run has to refuse it.
	remediateByUninstalling := func(w *world, r legacy) {
		w.t.Helper()
		undo := w.edit(r.file(), "  upgrade:\n", "  upgrade:\n    remediation: {strategy: uninstall, retries: 1}\n")
		if w.flux.isV2beta1() {
			w.cutover(2, "run --yes --select "+r.key(), "remediation-during-adoption", "Nothing was changed")
			undo()
		}
	}
	// The ConfigMap changes, and then the Service is refused.
	failAndRollBack := func(w *world, r legacy, remediates bool) {
		w.t.Helper()
		uids := w.uids(all...)
		undo := w.edit(r.file(), r.value, r.value+"\n    greeting: bad\n    port: 99999")
		if remediates {
			remediateByUninstalling(w, r)
		}
		w.cutover(3, "run --yes --select "+r.key(), r.key()+" failed its first upgrade")
		w.equal("the objects", uids, w.uids(all...))
		w.equal("the greeting", "bad", greeting(w, r))
		undo()
		rollBack(w, r, "")
		w.equal("the greeting", "hello", greeting(w, r))
	}

	check("a failed upgrade that would be uninstalled", func(w *world) { failAndRollBack(w, web, true) })
	check("a failed upgrade of Helm v2", func(w *world) { failAndRollBack(w, cart, false) })
	check("someone deletes the active HelmReleases", func(w *world) {
		backup := filepath.Join(w.dir, "backup.jsonl")
		w.cutover(0, "run --yes --select shop/web --select shop/cart --backup "+backup)
		for _, r := range []legacy{web, cart} {
			w.must(w.Client.Delete(t.Context(), w.helmRelease(r)))
			w.eventually("the HelmRelease", "absent", func() string { return at(w.helmRelease(r)) })
			w.equal("the greeting", "absent", greeting(w, r))
		}
		w.cutover(3, "rollback --yes", "has been uninstalled", "backup.jsonl")
		rollBack(w, web, "--kubeconfig "+w.Kubeconfig+" --from-backup "+backup,
			"release-uninstalled", "Created 3 objects of shop/web", "Created 3 objects of shop/cart")
		w.equal("the greetings", "hello hello", greeting(w, web)+" "+greeting(w, cart))
	})

	// The release probe gets its own remediation after its one upgrade, and keeps a null through fluxd's apply.
	check("a merge, and then Flux v2 and the journal are gone", func(w *world) {
		uids := w.uids(all...)
		remediateByUninstalling(w, probe)
		w.git("commit", "-a", "--amend", "--no-edit")
		backup := filepath.Join(w.dir, "again.jsonl")
		w.cutover(0, "run --yes --backup "+backup)
		retries := at(w.helmRelease(probe), "spec", "upgrade", "remediation", "retries")
		w.equal("whether it has its remediation", !w.flux.isV2beta1(), retries == "1")
		history := w.history(probe)
		w.merge("migration")
		w.cutover(0, "run --yes --merged master", "complete")
		w.requireHandedOver(all...)
		w.equal("the values", "map[unset:map[key:<nil>]]", at(w.helmRelease(probe), "spec", "values"))
		w.equal("the history", history, w.history(probe))

		for _, name := range []string{"helm-controller", "source-controller", "kustomize-controller"} {
			w.deleteDeployment("flux-system", name)
		}
		w.deleteJournal()
		w.cutover(2, "rollback --yes", "--from-backup")
		w.cutover(0, "rollback --yes --from-backup "+backup, "awaiting-revert")
		w.git("revert", "-m", "1", "--no-edit", "HEAD")
		w.git("push", "origin", "master")
		rollBack(w, web, "--reverted master", "rolled-back")
		w.equal("the objects", uids, w.uids(all...))
	})
}

func (w *world) deleteDeployment(namespace, name string) {
	w.t.Helper()
	w.must(w.Client.Delete(w.t.Context(), w.get("apps/v1", "Deployment", namespace, name)))
	w.awaitPods(name, 0)
}

// deleteJournal removes what `flux uninstall` takes of a hand-over: the journal and the copies.
func (w *world) deleteJournal() {
	w.t.Helper()
	w.deleteCopies()
	w.must(w.Client.Delete(w.t.Context(), w.get("v1", "ConfigMap", "flux-system", "migrate-cutover")))
}

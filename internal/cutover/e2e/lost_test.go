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
	w := newWorld(t, all...)
	w.convert("migration")
	uids := w.uids(all...)
	greeting := func(r legacy) string { return at(w.get("v1", "ConfigMap", "shop", r.helmName()), "data", "greeting") }
	rollBack := func(r legacy, flags string, phrases ...string) {
		t.Helper()
		synced := w.awaitOperator(r)
		w.cutover(0, "rollback --yes --timeout 1m "+flags, phrases...)
		w.requireReturned(all...)
		synced()
	}
	const uninstalls = "  upgrade:\n    remediation: {strategy: uninstall, retries: 1}\n"

	// The ConfigMap changes, and then the Service is refused.
	for _, r := range []legacy{web, cart} {
		undo := w.edit(r.file(), r.value, r.value+"\n    greeting: bad\n    port: 99999")
		w.edit(r.file(), "  upgrade:\n", uninstalls)
		w.cutover(3, "run --yes --select "+r.key(), r.key()+" failed its first upgrade")
		w.equal("the objects", uids, w.uids(all...))
		w.equal("the greeting", "bad", greeting(r))
		undo()
		rollBack(r, "", "Put the objects of "+r.key()+" back")
		w.equal("the greeting", "hello", greeting(r))
	}

	// Someone deletes the active HelmReleases.
	backup := filepath.Join(w.dir, "backup.jsonl")
	w.cutover(0, "run --yes --select shop/web --select shop/cart --backup "+backup)
	for _, r := range []legacy{web, cart} {
		w.must(w.Client.Delete(t.Context(), w.helmRelease(r)))
		w.eventually("the HelmRelease", "absent", func() string { return at(w.helmRelease(r)) })
		w.equal("the greeting", "absent", greeting(r))
	}
	w.cutover(3, "rollback --yes", "has been uninstalled", "backup.jsonl")
	rollBack(web, "--kubeconfig "+w.Kubeconfig+" --from-backup "+backup, "release-uninstalled", "Created 3 objects of shop/web", "Created 3 objects of shop/cart")
	w.equal("the greetings", "hello hello", greeting(web)+" "+greeting(cart))
	uids = w.uids(all...)

	// A release gets its own remediation after its one upgrade, and keeps a null through fluxd's apply.
	w.edit(probe.file(), "  upgrade:\n", uninstalls)
	w.git("commit", "-a", "--amend", "--no-edit")
	backup = filepath.Join(w.dir, "again.jsonl")
	w.cutover(0, "run --yes --backup "+backup, "adopt shop/probe alone")
	w.equal("the remediation", "1", at(w.helmRelease(probe), "spec", "upgrade", "remediation", "retries"))
	history := w.history(probe)
	w.merge("migration")
	w.cutover(0, "run --yes --merged master", "complete")
	w.requireHandedOver(all...)
	w.equal("the values", "map[unset:map[key:<nil>]]", at(w.helmRelease(probe), "spec", "values"))
	w.equal("the history", history, w.history(probe))

	// Flux v2's controllers and the journal are gone.
	for _, name := range []string{"helm-controller", "source-controller", "kustomize-controller"} {
		w.must(w.Client.Delete(t.Context(), w.get("apps/v1", "Deployment", "flux-system", name)))
		w.awaitPods(name, 0)
	}
	w.deleteCopies()
	w.must(w.Client.Delete(t.Context(), w.get("v1", "ConfigMap", "flux-system", "migrate-cutover")))
	w.cutover(2, "rollback --yes", "--from-backup")
	w.cutover(0, "rollback --yes --from-backup "+backup, "awaiting-revert")
	w.git("revert", "-m", "1", "--no-edit", "HEAD")
	w.git("push", "origin", "master")
	rollBack(web, "--reverted master", "rolled-back")
	w.equal("the objects", uids, w.uids(all...))
}

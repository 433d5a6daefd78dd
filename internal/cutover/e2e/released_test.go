//go:build e2e && released

package e2e

import (
	"path/filepath"
	"testing"
)

// released returns the world for a user of the first release, which `make e2e-released` builds from Git's history.
func (w *world) released() *world {
	earlier := *w
	earlier.program = "migrate-first"
	return &earlier
}

// The first release converts the repository and begins each hand-over. This one ends it.
func TestBegunByTheFirstRelease(t *testing.T) {
	all := []legacy{web, cart}
	base := newWorld(t, all...)
	base.released().convert("migration")
	uids := base.uids(all...)
	check := base.cases(t, func(w *world) { w.equal("the objects", uids, w.uids(all...)) })
	rollBack := func(w *world, flags string) {
		w.t.Helper()
		syncedWeb, syncedCart := w.awaitOperator(web), w.awaitOperator(cart)
		w.cutover(0, "rollback --yes --timeout 1m "+flags, "rolled-back")
		w.requireReturned(all...)
		syncedWeb()
		syncedCart()
	}

	for _, s := range []step{
		{"converting storage", "POST", "/namespaces/shop/secrets"},
		{"applying a release", "PATCH", "/helmreleases/"},
		{"removing a legacy object", "DELETE", "/helm.fluxcd.io/"},
	} {
		check("killed while "+s.name+", and resumed", func(w *world) {
			w.released().killAt(s.method, s.path, "run --yes")
			w.cutover(0, "run --yes --timeout 1m", "awaiting-merge")
			w.requireHandedOver(all...)
			rollBack(w, "")
		})
	}
	check("killed, and rolled back", func(w *world) {
		w.released().killAt("PATCH", "/helmreleases/", "run --yes")
		rollBack(w, "")
	})
	check("rolled back with its journal and copies", func(w *world) {
		w.released().cutover(0, "run --yes", "awaiting-merge")
		rollBack(w, "")
	})
	check("rolled back with its backup alone", func(w *world) {
		backup := filepath.Join(w.dir, "backup.jsonl")
		w.released().cutover(0, "run --yes --backup "+backup, "awaiting-merge")
		w.deleteJournal()
		rollBack(w, "--from-backup "+backup)
	})
	check("merged", func(w *world) {
		w.released().cutover(0, "run --yes", "awaiting-merge")
		histories := []string{w.history(web), w.history(cart)}
		w.merge("migration")
		w.cutover(0, "run --yes --timeout 1m --merged master", "complete")
		w.requireHandedOver(all...)
		w.equal("the histories", histories, []string{w.history(web), w.history(cart)})
	})
	check("Tiller's records, cleaned up and restored", func(w *world) {
		records := func() string { return at(w.get("v1", "ConfigMap", "kube-system", cart.helmName()+".v1"), "data") }
		backup, before := filepath.Join(w.dir, "tiller.jsonl"), records()
		w.released().migrate(0, "storage", "cleanup", "--write", "--backup", backup)
		w.equal("the record", "absent", records())
		w.migrate(0, "storage", "restore", "--write", backup)
		w.equal("the record", before, records())
	})
}

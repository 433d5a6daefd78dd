//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"
)

// Parts of the cluster are gone after a run, and the rollback works or refuses.
func TestRollbackWithPartsMissing(t *testing.T) {
	for name, test := range map[string]func(w *world, backup string){
		"helm-controller": func(w *world, _ string) {
			w.deleteDeployment("flux-system", "helm-controller")
			w.cutover(0, "rollback --yes --timeout 1m", "rolled-back")
			w.requireReturned(web, cart)
		},
		"the journal": func(w *world, backup string) {
			w.deleteJournal()
			w.cutover(0, "rollback --yes --timeout 1m --from-backup "+backup)
			w.requireReturned(web, cart)
		},
		"Tiller": func(w *world, _ string) {
			w.deleteDeployment("kube-system", "tiller")
			w.cutover(3, "rollback --yes --timeout 1m", "tiller-not-running", "This command changed nothing")
			w.requireHandedOver(web, cart)
			w.equal("the history", "1 superseded, 2 deployed", w.history(cart))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, web, cart)
			uids, backup := w.uids(web, cart), filepath.Join(w.dir, "backup.jsonl")
			w.convert("migration")
			w.cutover(0, "run --yes --backup "+backup)
			test(w, backup)
			w.equal("the objects", uids, w.uids(web, cart))
		})
	}
}

func TestRollbackUnderAKustomizationThatIsNeverReady(t *testing.T) {
	w := newWorld(t, web)
	replaceFluxd(w)
	w.patch(w.kustomization("own"), `{"spec": {"timeout": "30s",
		"healthChecks": [{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "missing"}]}}`)
	w.eventually("the health checks", "Unknown Progressing", func() string { return condition(w.kustomization("own"), "Healthy") })
	w.convert("migration")
	out := w.migrate(0, "cutover", "run", "--yes", "--timeout", "1m")
	synced := w.awaitOperator(web)
	w.cutover(0, "rollback --yes --timeout 1m", "rolled-back")
	synced()
	w.equal("the Kustomization's suspension", "<nil>", at(w.kustomization("own"), "spec", "suspend"))
	w.says(out, "Kustomization flux-system/own is not Ready")
}

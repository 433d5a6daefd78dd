//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

// An old cluster has what earlier years have left: a failed revision with an object of its own, records in a store that
// Tiller no longer uses, and a finalizer whose controller is gone.
func TestLeftovers(t *testing.T) {
	till := legacy{name: "till", helm2: true, value: "extra: false"}
	w := layout{tillerArgs: []string{"--storage=secret"}}.start(t, till)
	stale := w.get("v1", "Secret", "kube-system", till.helmName()+".v1")
	w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + stale.GetName() + ", namespace: kube-system, labels: " +
		"{OWNER: TILLER, NAME: shop-till, STATUS: DEPLOYED, VERSION: '1'}}, data: {release: stale}}")
	w.edit(till.file(), "extra: false", "extra: true\n    heritage: selector")
	w.commit("Add a Service, and change a selector")
	w.git("push", "origin", "master")
	w.eventually("the newest revision", "FAILED", func() string {
		return at(w.get("v1", "Secret", "kube-system", till.helmName()+".v2"), "metadata", "labels", "STATUS")
	})
	w.patch(w.legacyObject(till), `{"metadata": {"finalizers": ["example.com/audit"]}}`)
	uids := w.uids(till)
	w.convert("migration")
	w.edit(till.file(), "    heritage: selector\n", "")
	w.commit("Leave the selector")

	// The documented roles have no rights to the objects of a release.
	admin := " --kubeconfig " + w.Kubeconfig
	w.cutover(3, "run --yes --timeout 20s"+admin, "legacy-object-has-finalizer", "an upgrade from revision 2 to 3", "example.com/audit")
	w.cutover(0, "rollback --yes --timeout 1m", "rolled-back")
	w.patch(w.legacyObject(till), `{"metadata": {"finalizers": null}}`)
	w.equal("the legacy object", "till", at(w.legacyObject(till), "metadata", "name"))

	// What is set for the run alone goes with the merge.
	undo := w.edit(till.file(), "extra: true", "extra: true\n    greeting: for the run")
	w.cutover(0, "run --yes --timeout 1m"+admin, "awaiting-merge")
	undo()
	w.merge("migration")
	w.cutover(0, "run --yes --timeout 1m --merged master", "complete")
	w.equal("whether it has the run's value", false, strings.Contains(at(w.helmRelease(till), "spec", "values"), "greeting"))
	w.equal("the objects", uids, w.uids(till))
}

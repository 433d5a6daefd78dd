//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/kubetest"
)

// signalAt runs a command, and sends it a signal once the server has carried out the first write that matches.
// After SIGKILL the command never learns that it did.
func (w *world) signalAt(signal os.Signal, method, path, line string) (exit int, output string) {
	w.t.Helper()
	var process atomic.Pointer[os.Process]
	var sent atomic.Bool
	proxy := w.Proxy(w.t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if kubetest.IsWrite(r) && r.Method == method && strings.Contains(r.URL.Path, path) && !sent.Swap(true) {
			if signal == os.Kill {
				forward.ServeHTTP(httptest.NewRecorder(), r)
				defer kubetest.Cut()
				_ = process.Load().Signal(signal)
				return
			}
			_ = process.Load().Signal(signal)
		}
		forward.ServeHTTP(rw, r)
	})
	cmd := w.user(strings.Fields("cutover " + line + " --kubeconfig " + w.kubeconfigFor(proxy.Host))...)
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	w.must(cmd.Start())
	process.Store(cmd.Process)
	_ = cmd.Wait()
	if !sent.Load() {
		w.t.Fatalf("%s made no request %s %s:\n%s", line, method, path, &out)
	}
	return cmd.ProcessState.ExitCode(), out.String()
}

func (w *world) killAt(method, path, line string) {
	w.t.Helper()
	exit, _ := w.signalAt(os.Kill, method, path, line)
	w.equal("the exit code of a killed run", -1, exit)
	w.shortenLease()
}

// shortenLease spares the next run most of its wait for a dead one.
func (w *world) shortenLease() {
	w.patch(w.get("coordination.k8s.io/v1", "Lease", "flux-system", "migrate-cutover"), `{"spec": {"leaseDurationSeconds": 1}}`)
}

type step struct{ name, method, path string }

func TestKilledRunRollsBack(t *testing.T) {
	killEachStep(t, func(*world) {})
}

func TestKilledRunResumes(t *testing.T) {
	killEachStep(t, func(w *world) {
		w.cutover(0, "run --yes", "awaiting-merge")
		w.requireHandedOver(web, cart)
	})
}

// killEachStep kills a run after each step in turn, lets then go on, and rolls back, which also sets up the next kill.
func killEachStep(t *testing.T, then func(*world)) {
	t.Helper()
	w := newWorld(t, web, cart)
	w.convert("migration")
	uids := w.uids(web, cart)
	for _, s := range []step{
		{"backup", "POST", "/namespaces/flux-system/configmaps"},
		{"stop fluxd", "PATCH", "/deployments/flux"},
		{"stop the operator", "PATCH", "/deployments/helm-operator"},
		{"convert storage", "POST", "/namespaces/shop/secrets"},
		{"apply a chart", "PATCH", "/helmcharts/"},
		{"apply a release", "PATCH", "/helmreleases/"},
		{"remove a legacy object", "DELETE", "/helm.fluxcd.io/"},
	} {
		if !t.Run(s.name, func(t *testing.T) {
			w := w.in(t)
			w.killAt(s.method, s.path, "run --yes")
			w.equal("the phase", journal.HandingOver, w.report("status").Phase)
			then(w)
			w.equal("the objects", uids, w.uids(web, cart))
			stopped := w.replicas("helm-operator") == "0"
			syncedWeb, syncedCart := w.awaitOperator(web), w.awaitOperator(cart)
			w.cutover(0, "rollback --yes --timeout 1m", "rolled-back")
			w.requireReturned(web, cart)
			if stopped {
				syncedWeb()
				syncedCart()
			}
			w.equal("the objects", uids, w.uids(web, cart))
		}) {
			return
		}
	}
}

// The commands that follow a run are killed too.
func TestKilledRollbackAndMerge(t *testing.T) {
	w := newWorld(t, web, cart, metrics)
	w.write(w.checkout+"/flux-sync/other/flux-sync.yaml", "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: other}\nspec: {path: ./other}\n")
	w.convert("migration", "--select", "shop/*")
	// In the files' order, cart would wait for ever in the first batch.
	w.edit(cart.file(), "  releaseName:", "  dependsOn: [{name: web}]\n  releaseName:")
	w.git("commit", "-a", "--amend", "--no-edit")
	uids := w.uids(web, cart, metrics)
	w.cutover(0, "run --yes --batch-size 1 --timeout 1m")
	for _, s := range []step{
		{"suspend", "PATCH", "/helm.toolkit.fluxcd.io/"},
		{"delete a HelmRelease", "DELETE", "/helm.toolkit.fluxcd.io/"},
		{"restore", "POST", "/helm.fluxcd.io/"},
		{"start fluxd", "PATCH", "/deployments/flux"},
		{"delete a record", "DELETE", "/secrets/"},
	} {
		w.killAt(s.method, s.path, "rollback --yes")
		w.equal("the operator's replicas after the step "+s.name, "0", w.replicas("helm-operator"))
	}
	w.cutover(3, "run --yes", "rolling-back, which must be finished first")
	syncedWeb, syncedCart := w.awaitOperator(web), w.awaitOperator(cart)
	w.cutover(0, "rollback --yes --timeout 1m")
	w.requireReturned(web, cart)
	syncedWeb()
	syncedCart()

	w.cutover(0, "run --yes")
	w.merge("migration")
	// A rollback after an unannounced merge must not start the operator.
	w.elsewhere().cutover(3, "rollback --yes --timeout 1m", "the merge has happened", "--reverted REV")
	w.equal("the old controllers' replicas", "0 0", w.replicas("flux")+" "+w.replicas("helm-operator"))
	w.git("revert", "-m", "1", "--no-edit", "HEAD")
	w.git("push", "origin", "master")
	syncedWeb, syncedCart = w.awaitOperator(web), w.awaitOperator(cart)
	w.cutover(0, "rollback --yes --timeout 1m --reverted master")
	w.requireReturned(web, cart)
	syncedWeb()
	syncedCart()
	w.equal("the objects", uids, w.uids(web, cart, metrics))

	w.git("revert", "--no-edit", "HEAD")
	w.cutover(0, "run --yes")
	w.git("push", "origin", "master")
	w.killAt("PATCH", "/deployments/flux", "run --yes --merged master")
	w.equal("the operator's replicas", "0", w.replicas("helm-operator"))
	synced := w.awaitOperator(metrics)
	w.killAt("PATCH", "/deployments/helm-operator", "run --yes --merged master --timeout 1m")
	w.cutover(0, "run --yes --merged master", "sync-objects-unused", "complete")
	synced()
	w.requireHandedOver(web, cart)
	w.equal("the objects", uids, w.uids(web, cart, metrics))
	w.cutover(0, "run --yes", "complete", "Nothing to hand over")
	w.create(w.manifest(web))
	w.cutover(0, "run --yes --merged master", "Stopped the Helm Operator", "Removed legacy HelmRelease shop/web", "Started the Helm Operator")

	// A Kustomization that has come since would answer the revert by uninstalling.
	w.create(ownSync(w.gitURL(), "master", "cluster"))
	w.eventually("the Kustomization", "True ReconciliationSucceeded", func() string { return ready(w.kustomization("own")) })
	w.cutover(0, "rollback --yes --timeout 1m", "Stopped Kustomization flux-system/own", "awaiting-revert")
	w.equal("the HelmRelease", "absent", at(w.helmRelease(web)))
	w.equal("the objects", uids, w.uids(web, cart, metrics))
}

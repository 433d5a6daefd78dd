//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fluxmigrate/internal/cutover"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/kubetest"
)

// Each mistake or accident gives a clear stop, and loses nothing.
func TestStops(t *testing.T) {
	pinned := legacy{name: "pinned", helm2: true, value: "heritage: selector"}
	moved, gone := legacy{name: "moved"}, legacy{name: "gone"}
	all := []legacy{web, metrics, pinned, moved}
	base := newWorld(t, append(all, cart, mail, gone, search)...)
	base.convert("migration")
	uids, history := base.uids(all...), base.history(web)
	check := base.cases(t, func(w *world) { w.equal("the objects", uids, w.uids(all...)) })
	refused := func(w *world, r legacy, phrases ...string) {
		w.t.Helper()
		w.cutover(2, "run --yes --select "+r.key(), append(phrases, "Nothing was changed")...)
		w.requireReturned(all...)
		w.equal("the history", history, w.history(web))
		w.equal("the phase", journal.NotStarted, w.report("status").Phase)
	}
	// An operator without Tiller's records would recreate the objects.
	refusedWithoutTiller := func(w *world, r legacy) {
		w.t.Helper()
		record := w.get("v1", "ConfigMap", "kube-system", r.helmName()+".v1")
		w.must(w.Client.Delete(w.t.Context(), record))
		w.cutover(3, "rollback --yes", "no-way-back")
		w.equal("the operator's replicas", "0", w.replicas("helm-operator"))
		record.SetResourceVersion("")
		w.must(w.Client.Create(w.t.Context(), record))
	}

	check("wrong releaseName", func(w *world) {
		defer w.edit(web.file(), "releaseName: shop-web", "releaseName: web")()
		w.cutover(1, "plan", "release-identity-differs")
		refused(w, web, "the release that runs needs shop-web, shop and shop")
	})
	check("wrong storageNamespace", func(w *world) {
		defer w.edit(metrics.file(), "storageNamespace: monitoring", "storageNamespace: ops")()
		refused(w, metrics, "storageNamespace ops; the release that runs needs ops-monitoring-metrics, monitoring and monitoring")
	})
	check("missing Secret", func(w *world) {
		defer w.edit(web.file(), "name: web-values", "name: lost")()
		refused(w, web, "Secret shop/lost is not in the cluster")
	})
	check("rejected object", func(w *world) {
		defer w.edit(web.file(), "  releaseName:", "  colour: "+password+"\n  releaseName:")()
		refused(w, web, "its API has no field .spec.colour")
	})
	check("API not served", func(w *world) {
		other := "helm.toolkit.fluxcd.io/v2beta1"
		if !w.flux.Has(fluxapi.ChartRef) {
			other = "helm.toolkit.fluxcd.io/v2"
		}
		if _, err := w.Clientset.Discovery().ServerResourcesForGroupVersion(other); err == nil {
			w.t.Skipf("Flux %s serves every version of HelmRelease", w.flux.Name)
		}
		defer w.edit(web.file(), w.flux.APIVersion(fluxapi.HelmRelease), other)()
		refused(w, web, "does not serve "+other)
	})
	check("deletion without consent", func(w *world) {
		defer w.edit(web.file(), "hook: true", "extra: false")()
		refused(w, web, "it deletes Service shop-web")
		w.cutover(0, "plan --select shop/web --allow shop/web", "shop/web deletes Service shop-web")
	})
	check("an object that someone else has made", func(w *world) {
		w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: shop}}")
		template := filepath.Join(w.checkout, "charts", "app", "templates", "theirs.yaml")
		w.write(template, "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}")
		refused(w, search, "it fails on ConfigMap shop/theirs, which exists")
		w.must(os.Remove(template))
	})
	check("values that fail the schema", func(w *world) {
		defer w.edit(web.file(), "hook: true", "extra: "+password)()
		refused(w, web, "it fails on the chart's schema: /extra has the type string, not boolean")
	})
	check("a dependency that stays with the operator", func(w *world) {
		defer w.edit(web.file(), "  releaseName:", "  dependsOn: [{name: cart}]\n  releaseName:")()
		refused(w, web, "it depends on HelmRelease shop/cart, which is neither in the cluster nor in this run")
	})
	check("no consent", func(w *world) {
		w.says(w.onTerminal(2, "run --select shop/web", "y"), "shop/web runs the hook", "Type yes", "Nothing was changed")
		w.requireReturned(all...)
	})
	check("operator not recognised", func(w *world) {
		operator := w.get("apps/v1", "Deployment", "flux", "helm-operator")
		image := func(name string) {
			w.jsonPatch(operator, `{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "`+name+`"}`)
		}
		image("example.com/our-build:7")
		defer image("fluxcd/helm-operator:1.4.4")
		refused(w, web, "operator-not-found")
		w.cutover(0, "plan --select shop/web --operator flux/helm-operator", "stop the Helm Operator flux/helm-operator")
	})
	check("operator confined to another namespace", func(w *world) {
		operator := w.get("apps/v1", "Deployment", "flux", "helm-operator")
		w.jsonPatch(operator, `{"op": "add", "path": "/spec/template/spec/containers/0/args/0", "value": "--allow-namespace=ops"}`)
		defer w.jsonPatch(operator, `{"op": "remove", "path": "/spec/template/spec/containers/0/args/0"}`)
		// The operator of ops/metrics is found first, and must not pass for that of shop/web.
		w.cutover(1, "plan --select ops/metrics --select shop/web", "no Deployment is known to act on legacy HelmRelease shop/web")
	})
	check("fluxd and the operator in one pod", func(w *world) {
		fluxd := w.get("apps/v1", "Deployment", "flux", "flux")
		w.jsonPatch(fluxd, `{"op": "add", "path": "/spec/template/spec/containers/1", "value": {"name": "operator", "image": "fluxcd/helm-operator:1.4.4"}}`)
		defer w.jsonPatch(fluxd, `{"op": "remove", "path": "/spec/template/spec/containers/1"}`)
		refused(w, web, "Deployment flux/flux runs both")
	})
	check("helm-controller confined for tenants", func(w *world) {
		controller := w.get("apps/v1", "Deployment", "flux-system", "helm-controller")
		with := func(flag string, test func()) {
			w.jsonPatch(controller, `{"op": "add", "path": "/spec/template/spec/containers/0/args/0", "value": "`+flag+`"}`)
			defer w.jsonPatch(controller, `{"op": "remove", "path": "/spec/template/spec/containers/0/args/0"}`)
			test()
		}
		source := "HelmChart flux-system/shop-web"
		if !w.flux.Has(fluxapi.ChartRef) {
			source = "HelmRepository flux-system/"
		}
		with("--no-cross-namespace-refs", func() { refused(w, web, "the release refers to "+source) })
		with("--watch-all-namespaces=false", func() { refused(w, web, "it watches only the namespace flux-system") })
		with("--default-service-account=tenant", func() { w.cutover(0, "plan --select shop/web", "it is upgraded as shop/tenant") })
	})
	check("another team's fluxd", func(w *world) {
		w.create(deployment("ops", "theirs", "fluxcd/flux:1.25.4", "--git-url=ssh://git@example.com/theirs", "--git-path=deploy"))
		plan := w.migrate(0, "cutover", "plan", "--select", "shop/web", "--git-url", w.gitURL())
		w.says(plan, "stop fluxd flux/flux")
		w.equal("whether theirs is stopped", false, strings.Contains(plan, "ops/theirs"))
		w.must(w.Client.Delete(w.t.Context(), w.get("apps/v1", "Deployment", "ops", "theirs")))
	})
	check("suspended in the checkout", func(w *world) {
		defer w.edit(web.file(), "  releaseName:", "  suspend: true\n  releaseName:")()
		refused(w, web, "handed-over-suspended")
		w.cutover(0, "plan --select shop/web --allow shop/web", "apply it suspended", "shop/web runs the hook")
	})
	check("chart without preview", func(w *world) {
		defer w.edit(web.file(), "version: 1.0.0", "version: 2.0.0")()
		refused(w, web, "upgrade-not-previewed")
		w.cutover(3, "run --yes --select shop/web --allow-unpreviewed --timeout 30s", "HelmChart flux-system/", " has failed")
		w.equal("the old controllers' replicas", "1 1", w.replicas("flux")+" "+w.replicas("helm-operator"))
		w.equal("the HelmRelease", "absent", at(w.helmRelease(web)))
		w.cutover(0, "rollback --yes --timeout 1m")
	})

	// meanwhile runs up to the operator's stop, and makes a change once it has no pod.
	meanwhile := func(w *world, r legacy, change func()) {
		w.t.Helper()
		once, stopping := sync.OnceFunc(change), atomic.Bool{}
		proxy := w.Proxy(w.t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if kubetest.IsWrite(r) && strings.HasSuffix(r.URL.Path, "/helm-operator") {
				stopping.Store(true)
			} else if stopping.Load() && strings.HasSuffix(r.URL.Path, "helmreleases") {
				once()
			}
			forward.ServeHTTP(rw, r)
		})
		cmd := w.user("cutover", "run", "--yes", "-o", "json", "--select", r.key(), "--kubeconfig", w.kubeconfigFor(proxy.Host))
		out, _ := cmd.Output()
		var result cutover.Result
		w.must(json.Unmarshal(out, &result))
		w.equal("the outcome", "3 true converted-not-selected", fmt.Sprint(cmd.ProcessState.ExitCode(), result.Changed, " ", result.Findings[0].Rule))
		w.says(result.Error, "the legacy object of "+r.key()+" has changed since the plan was made")
		w.says(result.Backups[0], ".jsonl by ")
	}
	check("a legacy object edited after the plan", func(w *world) {
		o := w.legacyObject(metrics)
		meanwhile(w, metrics, func() {
			_ = w.Client.Patch(w.t.Context(), o, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"values": {"greeting": "`+password+`"}}}`)))
		})
		w.cutover(0, "plan --select ops/metrics", "legacy-settings-differ", "spec.values.greeting")
		w.patch(o, `{"spec": {"values": {"greeting": "hi"}}}`)
		w.cutover(0, "rollback --yes --timeout 1m")
	})
	check("a release uninstalled after the plan", func(w *world) {
		o := w.legacyObject(gone)
		meanwhile(w, gone, func() {
			_ = w.Client.Delete(w.t.Context(), o)
			_ = w.Clientset.CoreV1().Secrets("shop").Delete(w.t.Context(), "sh.helm.release.v1.shop-gone.v1", metav1.DeleteOptions{})
		})
		w.must(os.Remove(filepath.Join(w.checkout, gone.file())))
		w.commit("Drop a release")
		w.git("checkout", "master")
		w.git("rm", gone.file())
		w.commit("Drop a release")
		w.git("push", "origin", "master")
		w.git("checkout", "migration")
		w.git("merge", "--no-edit", "master")
		w.cutover(0, "rollback --yes --timeout 1m", "shop/gone was uninstalled before its turn", "rolled-back")
	})
	check("two generations, one of them on Helm v3", func(w *world) {
		w.migrate(0, "storage", "convert", "--write", mail.helmName())
		newer := legacy{name: mail.name}
		synced := w.awaitOperator(newer)
		w.create(w.manifest(newer))
		synced()
		w.cutover(0, "run --yes --select shop/mail", "Removed legacy HelmRelease shop/mail. Removed legacy HelmRelease shop/mail.")
		w.equal("the newer legacy object", "absent", at(w.legacyObject(newer)))
		w.requireHandedOver(mail)
		w.cutover(0, "rollback --yes --timeout 1m")
		w.says(w.history(mail), "1 superseded")
	})

	check("failed upgrade of Helm v2", func(w *world) {
		w.cutover(2, "run --yes --select shop/pinned", "spec.selector.matchLabels.heritage is immutable")
		w.cutover(3, "run --yes --select shop/pinned --allow shop/pinned --fetch-charts", "failed its first upgrade", "migrate cutover rollback")
		w.equal("suspend", "true", at(w.helmRelease(pinned), "spec", "suspend"))
		w.equal("the history", "1 deployed, 2 failed", w.history(pinned))
		w.equal("the legacy object", "pinned", at(w.legacyObject(pinned), "metadata", "name"))
		refusedWithoutTiller(w, pinned)
		synced := w.awaitOperator(pinned)
		w.cutover(0, "rollback --yes --timeout 1m", "back-to-helm2")
		synced()
		w.requireReturned(all...)
	})
	check("Helm v3 has gone on from an earlier conversion", func(w *world) {
		w.migrate(0, "storage", "convert", "--write", cart.helmName())
		w.patch(w.get("v1", "Secret", "shop", "sh.helm.release.v1.shop-cart.v1"), `{"metadata": {"labels": {"modifiedAt": "1"}}}`)
		w.cutover(0, "run --yes --select shop/cart")
		refusedWithoutTiller(w, cart)
		synced := w.awaitOperator(cart)
		w.cutover(0, "rollback --yes --timeout 1m")
		synced()
		w.equal("the history", "1 superseded, 2 deployed", w.history(cart))
	})
	check("failed upgrade, mended and resumed", func(w *world) {
		undo := w.edit(web.file(), "hook: true", "port: 99999")
		w.cutover(3, "run --yes --select shop/web", "shop/web failed its first upgrade")
		w.cutover(0, "status", "failed suspended")
		undo()
		w.says(w.onTerminal(0, "run --select shop/web", "yes"), "Withdrew the earlier HelmRelease", "Waiting for the upgrade of shop/web", "\x1b[KAdopted shop/web")
		w.requireHandedOver(web)
	})

	check("operator started again", func(w *world) {
		operator := w.get("apps/v1", "Deployment", "flux", "helm-operator")
		// The first list of legacy objects after the charts comes once the controllers are stopped.
		var fetching atomic.Bool
		proxy := w.Proxy(w.t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if kubetest.IsWrite(r) && strings.Contains(r.URL.Path, "/helmcharts/") {
				fetching.Store(true)
			} else if fetching.Load() && strings.HasSuffix(r.URL.Path, "helmreleases") {
				_ = w.Client.Patch(w.t.Context(), operator, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 1}}`)))
			}
			forward.ServeHTTP(rw, r)
		})
		w.cutover(3, "run --yes --select ops/metrics --kubeconfig "+w.kubeconfigFor(proxy.Host), "has been started again")
		w.equal("the HelmRelease", "absent", at(w.helmRelease(metrics)))
	})
	check("a refusal that quotes a value", func(w *world) {
		proxy := w.Proxy(w.t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if !kubetest.IsWrite(r) || !strings.Contains(r.URL.Path, "/helmreleases/") {
				forward.ServeHTTP(rw, r)
				return
			}
			rw.Header().Set("Content-Type", "application/json")
			rw.WriteHeader(http.StatusForbidden)
			_, _ = rw.Write([]byte(`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 403,
				"message": "admission webhook \"policy.example.com\" denied the request: ` + password + ` is too short"}`))
		})
		w.cutover(3, "run --yes --select ops/metrics --kubeconfig "+w.kubeconfigFor(proxy.Host), `the admission webhook "policy.example.com" denies it`)
	})
	check("lost connection", func(w *world) {
		proxy := w.Proxy(w.t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			forward.ServeHTTP(rw, r)
			if kubetest.IsWrite(r) && strings.Contains(r.URL.Path, "/helmcharts/") {
				_ = r.Context().Value(http.ServerContextKey).(*http.Server).Close()
			}
		})
		w.cutover(3, "run --yes --timeout 5s --select ops/metrics --kubeconfig "+w.kubeconfigFor(proxy.Host), "stopped partway", "To go on", "To go back")
		w.equal("the legacy object", "metrics", at(w.legacyObject(metrics), "metadata", "name"))
	})
	// This one waits out the Lease that the lost run could not give up.
	check("Ctrl-C", func(w *world) {
		exit, out := w.signalAt(os.Interrupt, "PATCH", "/helmreleases/", "run --yes --select ops/metrics")
		w.equal("the exit code", 3, exit)
		w.says(out, "Waiting up to 15s", "interrupted", "To go on")
		w.equal("the Lease", "", w.report("status").Run)
	})
	check("second run", func(w *world) {
		reached, proceed := make(chan struct{}), make(chan struct{})
		reach := sync.OnceFunc(func() { close(reached) })
		proxy := w.Proxy(w.t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if r.Method == http.MethodDelete {
				reach()
				<-proceed
			}
			forward.ServeHTTP(rw, r)
		})
		first := w.user("cutover", "run", "--yes", "--select", "ops/metrics", "--kubeconfig", w.kubeconfigFor(proxy.Host))
		done := make(chan error, 1)
		go func() { done <- first.Run() }()
		select {
		case <-reached:
		case err := <-done:
			w.t.Fatalf("the first run ends early: %v", err)
		}
		func() {
			defer close(proceed)
			w.cutover(2, "run --yes", "another run is at work")
			w.cutover(2, "rollback --yes", "another run is at work")
		}()
		w.must(<-done)
		w.requireHandedOver(web, metrics)
	})
	check("a chart that has moved to an OCI registry", func(w *world) {
		if !w.flux.Has(fluxapi.ChartRef) {
			w.t.Skipf("a HelmRelease of Flux %s cannot name an OCIRepository", w.flux.Name)
		}
		defer w.edit(moved.file(), "chartRef:\n    kind: HelmChart", "chartRef:\n    kind: OCIRepository")()
		w.cutover(3, "run --yes --select shop/moved", "OCIRepository flux-system/shop-moved is not in the cluster")
		w.edit(moved.file(), "\n---\n", "\n---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {name: shop-moved, namespace: flux-system}\n"+
			"spec: {interval: 1h, insecure: true, url: '"+w.pushChart()+"', ref: {tag: 1.0.0}, layerSelector: {operation: copy}}\n---\n")
		w.cutover(0, "run --yes --select shop/moved --allow-unpreviewed --timeout 1m", "Adopted shop/moved")
		w.requireHandedOver(moved)
	})
	check("the word Tiller, kept by a post-renderer", func(w *world) {
		template := at(w.workload(pinned), "spec", "template")
		w.git("checkout", "master")
		w.convert("kept", "--keep-heritage", "--fetch-charts")
		w.cutover(0, "run --yes --select shop/pinned", "changes only labels and annotations of 1 release")
		w.requireHandedOver(pinned)
		w.equal("the pod template", template, at(w.workload(pinned), "spec", "template"))
	})
}

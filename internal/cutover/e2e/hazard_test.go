//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/fluxapi"
)

// leavePending adds the record of an upgrade that was cut off.
func (w *world) leavePending(r legacy) {
	w.t.Helper()
	records := storage.Init(driver.NewSecrets(w.Clientset.CoreV1().Secrets(r.storage())))
	last, err := records.Last(r.helmName())
	w.must(err)
	last.Version++
	last.SetStatus(release.StatusPendingUpgrade, "Preparing upgrade")
	w.must(records.Create(last))
}

// What the real controllers do without migrate. The order of its steps and its checks rest on these.
func TestHazards(t *testing.T) {
	named := func(name string) legacy { return legacy{name: name} }
	old := func(name string) legacy { return legacy{name: name, helm2: true} }
	pruned, pruned2, fought, quiet, lost := named("pruned"), old("pruned2"), named("fought"), named("quiet"), old("lost")
	agreed, failing, paused, unconverted := named("agreed"), named("failing"), named("paused"), old("unconverted")
	corrected, replaced := legacy{name: "corrected", target: "monitoring"}, legacy{name: "replaced", target: "monitoring"}
	retimed, locked, wiped := named("retimed"), named("locked"), named("wiped")
	base := newWorld(t, pruned, pruned2, fought, quiet, lost, agreed, failing, paused, unconverted, corrected, replaced, retimed, locked, wiped)
	scale := func(w *world, name string, replicas int) {
		w.patch(w.get("apps/v1", "Deployment", "flux", name), fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas))
		w.awaitPods(name, replicas)
	}
	scale(base, "flux", 0)
	base.create("apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: charts, namespace: shop}\nspec: {interval: 1h, url: '" + base.url + "/charts'}\n" +
		"---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmChart\nmetadata: {name: app, namespace: shop}\nspec: {interval: 1h, chart: app, sourceRef: {kind: HelmRepository, name: charts}}\n")
	base.eventually("the chart", "True ChartPullSucceeded", func() string { return ready(base.get("source.toolkit.fluxcd.io/v1", "HelmChart", "shop", "app")) })
	chart := "chartRef: {kind: HelmChart, name: app}"
	if !base.flux.Has(fluxapi.ChartRef) {
		chart = "chart: {spec: {chart: app, sourceRef: {kind: HelmRepository, name: charts}}}"
	}
	// onlyOwn keeps an install or an upgrade from taking over objects, as an older Flux never does.
	onlyOwn := func(action string) string {
		if base.flux.Has(fluxapi.DisableTakeOwnership) {
			return ", " + action + ": {disableTakeOwnership: true}"
		}
		return ""
	}
	offer := func(w *world, r legacy, fields, want string) {
		w.t.Helper()
		o := parse(w.t, fmt.Sprintf("apiVersion: %s\nkind: HelmRelease\nmetadata: {name: %s, namespace: shop}\n"+
			"spec: {interval: 1h, %s, releaseName: %s, targetNamespace: %s, %s}\n",
			w.flux.APIVersion(fluxapi.HelmRelease), r.name, chart, r.helmName(), r.storage(), fields))[0]
		// Helm 3 waits for a Deployment's ReplicaSet, which nothing makes here.
		for _, action := range []string{"install", "upgrade", "rollback"} {
			w.must(unstructured.SetNestedField(o.Object, true, "spec", action, "disableWait"))
		}
		w.must(w.Client.Create(w.t.Context(), o))
		w.eventually(r.name, want, func() string { return ready(w.helmRelease(r)) })
	}
	remove := func(w *world, r legacy, suspended bool) {
		w.t.Helper()
		w.patch(w.helmRelease(r), fmt.Sprintf(`{"spec": {"suspend": %t}}`, suspended))
		w.must(w.Client.Delete(w.t.Context(), w.helmRelease(r)))
		w.eventually("the HelmRelease", "absent", func() string { return at(w.helmRelease(r)) })
	}
	uid := func(w *world, r legacy) string { return at(w.workload(r), "metadata", "uid") }
	recreated := func(w *world, r legacy, was string) {
		w.t.Helper()
		w.eventually("recreated", "true", func() string { now := uid(w, r); return fmt.Sprint(now != was && now != "absent") })
	}
	check := func(name string, test func(w *world)) { t.Run(name, func(t *testing.T) { test(base.in(t)) }) }
	const same, upgraded = "values: {greeting: hi}", "True UpgradeSucceeded"

	check("a running operator uninstalls, also after adoption and through Tiller", func(w *world) {
		w.migrate(0, "storage", "convert", "--write", pruned2.helmName())
		for _, r := range []legacy{pruned, pruned2} {
			offer(w, r, same+onlyOwn("upgrade"), upgraded)
			w.must(w.Client.Delete(w.t.Context(), w.legacyObject(r)))
			w.eventually("the Deployment", "absent", func() string { return uid(w, r) })
			w.equal("the HelmRelease", upgraded, ready(w.helmRelease(r)))
		}
	})
	check("with equal values, two controllers add no revision", func(w *world) {
		offer(w, agreed, same, upgraded)
		history := w.history(agreed)
		scale(w, "helm-operator", 0)
		synced := w.awaitOperator(agreed)
		scale(w, "helm-operator", 1)
		synced()
		w.equal("the history", history, w.history(agreed))
	})
	check("an operator that finds Tiller's records gone recreates the objects, and two controllers fight", func(w *world) {
		scale(w, "helm-operator", 0)
		wasLost, wasQuiet := uid(w, lost), uid(w, quiet)
		greeting := func() string { return at(w.get("v1", "ConfigMap", "shop", fought.helmName()), "data", "greeting") }
		w.must(w.Client.Delete(w.t.Context(), w.get("v1", "ConfigMap", "kube-system", lost.helmName()+".v1")))
		w.must(w.Client.Delete(w.t.Context(), w.legacyObject(quiet)))
		offer(w, fought, "values: {greeting: flux}", upgraded)
		w.equal("the greeting", "flux", greeting())
		scale(w, "helm-operator", 1)
		w.eventually("the greeting", "hi", greeting)
		w.patch(w.helmRelease(fought), `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "now"}}}`)
		w.eventually("the greeting", "flux", greeting)
		w.eventually("the Deployment is gone or new", "true", func() string { return fmt.Sprint(uid(w, lost) != wasLost) })
		w.equal("a release whose object was deleted while the operator was stopped", wasQuiet, uid(w, quiet))
	})
	scale(base, "helm-operator", 0)
	check("a failed first upgrade is rolled back only before Flux 2.2, and deleting its HelmRelease uninstalls", func(w *world) {
		offer(w, failing, "values: {port: 99999}, upgrade: {remediation: {retries: 1}}", "False UpgradeFailed")
		end := "MissingRollbackTarget"
		if w.flux.isV2beta1() {
			end = "upgrade retries exhausted"
		}
		w.eventually(end, "true", func() string { return fmt.Sprint(strings.Contains(at(w.helmRelease(failing), "status"), end)) })
		rolledBack := condition(w.helmRelease(failing), "Remediated") == "True RollbackSucceeded"
		w.equal("whether it is rolled back", w.flux.isV2beta1(), rolledBack)
		w.says(w.history(failing), "deployed", "failed")
		remove(w, failing, false)
		w.equal("the Deployment", "absent", uid(w, failing))
	})
	check("deleting a suspended HelmRelease keeps the release", func(w *world) {
		was, history := uid(w, paused), w.history(paused)
		offer(w, paused, "suspend: true", "none")
		remove(w, paused, true)
		w.equal("the history", history, w.history(paused))
		for range 2 {
			offer(w, paused, same, upgraded)
			remove(w, paused, true)
		}
		w.equal("the Deployment", was, uid(w, paused))
	})
	check("a wrong storageNamespace installs, and from Flux 2.2 correcting it recreates", func(w *world) {
		was := uid(w, corrected)
		offer(w, corrected, same+onlyOwn("install"), "True InstallSucceeded")
		w.equal("the Deployment", was, uid(w, corrected))
		w.patch(w.helmRelease(corrected), `{"spec": {"storageNamespace": "monitoring"}}`)
		if w.flux.isV2beta1() {
			w.eventually("the HelmRelease", upgraded, func() string { return ready(w.helmRelease(corrected)) })
			w.equal("the Deployment", was, uid(w, corrected))
			return
		}
		recreated(w, corrected, was)
	})
	check("replacing a suspended HelmRelease mends a wrong storageNamespace", func(w *world) {
		was := uid(w, replaced)
		offer(w, replaced, same, "True InstallSucceeded")
		remove(w, replaced, true)
		offer(w, replaced, same+", storageNamespace: monitoring", upgraded)
		w.equal("the Deployment", was, uid(w, replaced))
	})
	check("an unconverted Helm v2 release is installed over, unless that is forbidden", func(w *world) {
		was := uid(w, unconverted)
		if w.flux.Has(fluxapi.DisableTakeOwnership) || !w.flux.Has(fluxapi.TakesOwnership) {
			offer(w, unconverted, same+onlyOwn("install"), "False InstallFailed")
			remove(w, unconverted, true)
		}
		if w.flux.Has(fluxapi.TakesOwnership) {
			offer(w, unconverted, same, "True InstallSucceeded")
		}
		w.equal("the Deployment", was, uid(w, unconverted))
	})
	check("a new setting costs an upgrade only before Flux 2.2", func(w *world) {
		offer(w, retimed, same, upgraded)
		history := w.history(retimed)
		w.patch(w.helmRelease(retimed), `{"spec": {"timeout": "4m"}}`)
		w.eventually("the HelmRelease", upgraded, func() string { return ready(w.helmRelease(retimed)) })
		w.equal("whether it is upgraded", w.flux.isV2beta1(), history != w.history(retimed))
	})
	check("a pending release is unlocked only from Flux 2.2", func(w *world) {
		w.leavePending(locked)
		if w.flux.isV2beta1() {
			offer(w, locked, same, "False UpgradeFailed")
			w.says(w.history(locked), "pending-upgrade")
		} else {
			offer(w, locked, same, upgraded)
		}
	})
	check("remediation by uninstalling acts on a first upgrade", func(w *world) {
		offer(w, wiped, "values: {port: 99999}, upgrade: {remediation: {remediateLastFailure: true, strategy: uninstall}}, suspend: true", "none")
		was := uid(w, wiped)
		w.patch(w.helmRelease(wiped), `{"spec": {"suspend": false}}`)
		w.eventually("the Deployment is gone or new", "true", func() string { return fmt.Sprint(uid(w, wiped) != was) })
	})
}

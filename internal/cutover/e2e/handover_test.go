//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fluxmigrate/internal/cutover"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/kubetest"
)

// Every generation, both Helms, a targetNamespace and Git charts, with fluxd going on afterwards.
func TestHandOver(t *testing.T) {
	all := []legacy{web, cart, metrics, search, mail, blog}
	w := newWorld(t, all...)
	w.convert("migration")
	w.patch(w.workload(metrics), `{"spec": {"replicas": 4, "template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "noon"}}}}}`)
	uids, templates := w.uids(all...), map[string]string{}
	for _, r := range all {
		templates[r.name] = at(w.workload(r), "spec", "template")
	}

	watched := w.Proxy(t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if kubetest.IsWrite(r) {
			t.Errorf("the plan makes the request %s %s", r.Method, r.URL)
		}
		forward.ServeHTTP(rw, r)
	})
	w.cutover(0, "plan --kubeconfig "+w.kubeconfigFor(watched.Host), fmt.Sprintf("has Flux %s on Kubernetes 1.%d", w.flux.Name, w.Minor))
	w.cutover(1, "plan --kubeconfig "+w.users["plan"], "patch deployments.apps in namespace flux", "shop/cart restarts")
	plan, effects := w.report("plan"), []string{}
	for _, r := range plan.Releases {
		for _, e := range r.Effects {
			effects = append(effects, fmt.Sprint(r.Name, " ", e))
		}
	}
	w.equal("the effects", []string{
		"cart restarts the pods of Deployment shop-cart (spec.template.metadata.labels.heritage)",
		"metrics scales Deployment ops-monitoring-metrics (from 4 to 1)",
		"web runs the hook Secret shop-web-hook (pre-upgrade)",
	}, effects)

	w.cutover(2, "run", "pass --yes")
	w.cutover(2, "run --yes --backup missing/backup.jsonl", "nothing is done without it", "Nothing was changed")
	w.equal("fluxd's replicas", "1", w.replicas("flux"))
	backup := filepath.Join(w.dir, "backup.jsonl")
	w.cutover(0, "run --yes --backup "+backup, "awaiting-merge")
	info, err := os.Stat(backup)
	w.must(err)
	w.equal("the backup's mode", os.FileMode(0o600), info.Mode())
	w.equal("the old controllers' replicas", "0 0", w.replicas("flux")+" "+w.replicas("helm-operator"))
	w.requireHandedOver(all...)
	w.cutover(0, "status", "awaiting-merge", "Operator: flux/helm-operator, stopped")

	if full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0); err == nil {
		again := w.user("cutover", "run", "--yes")
		again.Stdout = full
		_, _ = again.Run(), full.Close()
		w.equal("the exit code of a run that cannot write its report", 3, again.ProcessState.ExitCode())
	}

	w.cutover(3, "run --yes --merged master", "still defines legacy HelmRelease shop/web")
	w.cutover(3, "run --yes --merged migration", "the cluster syncs master, which at the last fetch did not have")
	w.merge("migration")
	w.cutover(0, "run --yes --merged origin/master", "fluxd has synced the merge", "complete")
	w.equal("the old controllers' replicas", "1 0", w.replicas("flux")+" "+w.replicas("helm-operator"))

	w.requireHandedOver(all...)
	w.equal("the objects", uids, w.uids(all...))
	w.equal("the replicas of metrics", "1", at(w.workload(metrics), "spec", "replicas"))
	w.equal("the hook", "shop-web-hook", at(w.get("v1", "Secret", "shop", "shop-web-hook"), "metadata", "name"))
	status := w.report("status")
	w.equal("the releases in the status", len(all), len(status.Releases))
	for _, r := range all {
		row := status.Releases[slices.IndexFunc(status.Releases, func(row cutover.Release) bool { return row.Name == r.name })]
		w.equal("the status of "+r.name, fmt.Sprint(journal.HandedOver, true, row.Before+1), fmt.Sprint(row.State, row.Ready, row.After))
		w.says(w.history(r), "1 superseded", fmt.Sprint(row.Before, " superseded, ", row.After, " "))
		w.equal("whether the pods of "+r.name+" restart", r == cart, templates[r.name] != at(w.workload(r), "spec", "template"))
	}
	w.cutover(2, "finalize --yes", "no Ready Kustomization syncs cluster", "the checkout defines Deployment flux/helm-operator")

	// Going back is still possible. The revert comes once nothing can prune an active HelmRelease.
	// Here a sync that was under way undoes fluxd's stop once.
	var undone atomic.Bool
	racing := w.Proxy(t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		forward.ServeHTTP(rw, r)
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/deployments/flux") && !undone.Swap(true) {
			_, _ = w.Clientset.AppsV1().Deployments("flux").Patch(t.Context(), "flux", types.MergePatchType, []byte(`{"spec": {"replicas": 1}}`), metav1.PatchOptions{})
		}
	})
	w.cutover(0, "rollback --yes --kubeconfig "+w.kubeconfigFor(racing.Host), "awaiting-revert", "Revert the merge in Git")
	w.equal("the old controllers' replicas", "0 0", w.replicas("flux")+" "+w.replicas("helm-operator"))
	w.cutover(3, "rollback --yes --reverted master", "still defines HelmRelease shop/web")
	w.git("revert", "-m", "1", "--no-edit", "HEAD")
	w.cutover(3, "rollback --yes --reverted master", "at the last fetch did not have")
	w.git("push", "origin", "master")
	w.cutover(0, "rollback --yes --reverted master --timeout 1m", "rolled-back")
	w.requireReturned(all...)
	w.equal("the objects", uids, w.uids(all...))
}

// kubeconfigFor returns a kubeconfig for a proxy.
func (w *world) kubeconfigFor(server string) string {
	name := filepath.Join(w.dir, "proxy"+server[strings.LastIndex(server, ":")+1:])
	w.write(name, "clusters: [{name: c, cluster: {server: '"+server+"'}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n")
	return name
}

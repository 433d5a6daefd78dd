//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

// Two rounds with kustomize-controller in fluxd's place, the first by way of the migration branch, and then the end.
func TestPartialThenComplete(t *testing.T) {
	all := []legacy{web, cart, search}
	w := newWorld(t, all...)
	uids := w.uids(all...)
	source := func() string {
		return at(w.get("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "flux-sync"), "spec", "ref", "branch")
	}

	w.says(w.migrate(0, "inspect", "--cluster", "--fail-on", "never"), "shop/cart")
	w.convert("first", "--sync", "--select", "shop/web")
	w.says(w.migrate(0, "verify", "--before-ref", "master"), " 0 different, ")
	w.says(w.migrate(0, "storage", "convert"), "1 to convert", "Nothing was changed")
	w.cutover(0, "run --yes", "Left with the operator: 2 legacy releases")
	w.git("push", "origin", "first")
	synced := w.awaitOperator(search)
	w.cutover(0, "run --yes --merged first --sync-branch first --timeout 1m", "following-branch")
	w.equal("the branch", "first", source())
	w.equal("the old controllers' replicas", "0 1", w.replicas("flux")+" "+w.replicas("helm-operator"))
	w.equal("pruning", "false", at(w.get("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", "flux-sync"), "spec", "prune"))
	synced()
	w.cutover(2, "run --yes --merged first", "the cluster syncs master")
	w.merge("first")
	w.cutover(0, "run --yes --merged master --timeout 1m", "complete", "Convert more releases")
	w.equal("the branch", "master", source())
	w.requireHandedOver(web)
	w.equal("the HelmRelease of cart", "absent", at(w.helmRelease(cart)))
	w.cutover(2, "finalize --yes", "legacy HelmRelease shop/cart is in the cluster")

	// The second round is given back once, and then made in two runs.
	w.convert("second", "--chart-style", "inline")
	w.cutover(0, "run --yes --select shop/cart", "Stopped Kustomization flux-system/flux-sync")
	w.git("checkout", "-b", "only-cart")
	w.git("checkout", "master", "--", search.file())
	w.commit("Leave search for later")
	w.git("push", "origin", "only-cart")
	w.cutover(0, "run --yes --merged only-cart --sync-branch only-cart --timeout 1m", "following-branch")
	w.equal("the branch", "only-cart", source())
	w.git("checkout", "second")
	w.cutover(0, "rollback --yes --timeout 1m", "point GitRepository flux-system/flux-sync back at master", "If only-cart has been merged")
	w.equal("the branch", "master", source())
	synced = w.awaitOperator(cart)
	w.cutover(0, "rollback --yes --timeout 1m --reverted master", "Started Kustomization flux-system/flux-sync", "Started the Helm Operator")
	synced()
	w.equal("the legacy object of cart", "cart", at(w.legacyObject(cart), "metadata", "name"))
	w.cutover(0, "run --yes --select shop/cart", "shop/search: it stays the operator's")
	w.merge("second")
	w.cutover(3, "run --yes --merged master", "defines HelmRelease shop/search, which was not handed over")
	w.cutover(0, "run --yes", "Adopted shop/search")
	// A pipeline applies the first round's legacy object again, which would have the operator started.
	w.create(w.manifest(web))
	w.cutover(3, "run --yes --merged master", "legacy-object-is-back", "legacy HelmRelease shop/web names the release shop-web")
	w.must(w.Client.Delete(t.Context(), w.legacyObject(web)))
	w.git("checkout", "-b", "twice")
	w.write(w.checkout+"/cluster/twin.yaml", "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: twin, namespace: shop}\nspec: {releaseName: shop-cart}\n")
	w.commit("Copy a release")
	w.cutover(3, "run --yes --merged twice", "HelmRelease shop/twin as a second HelmRelease for the release shop-cart")
	w.git("checkout", "master")
	w.eventually("the fetched revision", "master@sha1:"+w.git("rev-parse", "HEAD"), func() string {
		return at(w.get("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "flux-sync"), "status", "artifact", "revision")
	})
	w.cutover(3, "run --yes --merged second --sync-branch second", "merge master into second first")
	w.git("push", "origin", "master:second")
	w.cutover(0, "run --yes --merged origin/second --sync-branch second --timeout 1m", "following-branch")
	w.cutover(0, "run --yes --merged master --timeout 1m", "complete", "--remove-flux-v1")
	w.equal("the branch", "master", source())
	w.equal("the hold on the source", "", w.get("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "flux-sync").GetAnnotations()["kustomize.toolkit.fluxcd.io/reconcile"])
	w.equal("the old controllers' replicas", "0 0", w.replicas("flux")+" "+w.replicas("helm-operator"))
	w.requireHandedOver(all...)
	w.equal("the objects", uids, w.uids(all...))

	w.cutover(2, "finalize --yes", "the checkout defines Deployment flux/flux")
	w.convert("last", "--remove-flux-v1")
	w.merge("last")
	w.patch(w.get("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "flux-sync"), `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "now"}}}`)
	w.eventually("the synced revision", "master@sha1:"+w.git("rev-parse", "HEAD"), func() string {
		return at(w.get("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", "flux-sync"), "status", "lastAppliedRevision")
	})
	w.says(strings.Join(w.report("finalize", "--dry-run").Actions, ", "), "remove Deployment flux/helm-operator")
	w.killAt("DELETE", "/customresourcedefinitions/", "finalize --yes --backup ../last.jsonl")
	w.cutover(2, "rollback --yes", "flux-v1-gone", "the Helm Operator flux/helm-operator is not in the cluster")
	w.cutover(0, "finalize --yes --backup ../last.jsonl", "last-2.jsonl", "Turn pruning on")
	for _, gone := range [][4]string{
		{"apps/v1", "Deployment", "flux", "flux"}, {"apps/v1", "Deployment", "flux", "helm-operator"}, {"apps/v1", "Deployment", "kube-system", "tiller"},
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "helmreleases.helm.fluxcd.io"},
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "helmreleases.flux.weave.works"},
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "fluxhelmreleases.helm.integrations.flux.weave.works"},
	} {
		w.equal(gone[3], "absent", at(w.get(gone[0], gone[1], gone[2], gone[3])))
	}
	w.equal("Tiller's record", "shop-cart.v1", at(w.get("v1", "ConfigMap", "kube-system", "shop-cart.v1"), "metadata", "name"))
	w.migrate(0, "storage", "cleanup", "--drop-history", "--write")
	w.equal("Tiller's record", "absent", at(w.get("v1", "ConfigMap", "kube-system", "shop-cart.v1")))
	w.equal("the objects", uids, w.uids(all...))
	w.cutover(0, "status", "finalized")

	// What the hand-over applied is now Git's: a field that is taken out there goes.
	w.edit(web.file(), "    hook: true\n", "    greeting: bye\n")
	w.commit("Say goodbye")
	w.git("push", "origin", "master")
	w.eventually("the values of web", "map[greeting:bye]", func() string { return at(w.helmRelease(web), "spec", "values") })
}

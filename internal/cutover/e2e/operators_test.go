//go:build e2e

package e2e

import "testing"

// twoOperators has the real operator for the namespace shop, and a Deployment for ops. Git gives both this image. The
// real one has started before that, and goes on watching every namespace.
func twoOperators(t *testing.T, image, shop string) *world {
	t.Helper()
	w := layout{arrange: func(w *world) {
		w.edit("cluster/flux-v1.yaml", "fluxcd/helm-operator:1.4.4\n          args:",
			image+"\n          args:\n            - --allow-namespace="+shop)
	}}.start(t, web, metrics)
	w.create(deployment("ops", "second", image, "--allow-namespace=ops"))
	w.convert("migration")
	return w
}

func TestOnlyOneOfTwoOperatorsIsNamed(t *testing.T) {
	w := twoOperators(t, "example.com/our-build:7", "shop")
	uids := w.uids(web, metrics)
	w.cutover(2, "run --yes --operator ops/second", "Deployment flux/helm-operator", "Nothing was changed")
	w.cutover(0, "run --yes --operator ops/second --operator flux/helm-operator")
	w.requireHandedOver(web, metrics)
	w.equal("the objects", uids, w.uids(web, metrics))
}

func TestAnOperatorWhoseNamespaceIsAVariable(t *testing.T) {
	w := twoOperators(t, "fluxcd/helm-operator:1.4.4", "$(NAMESPACE)")
	uids := w.uids(web, metrics)
	w.cutover(0, "run --yes --operator ops/second")
	w.equal("the operator's replicas", "0", w.replicas("helm-operator"))
	w.equal("the objects", uids, w.uids(web, metrics))
}

func TestAnUpgradeInFlightOutsideTheRound(t *testing.T) {
	w := newWorld(t, web, metrics)
	w.convert("migration", "--select", web.key())
	w.leavePending(metrics)
	w.cutover(0, "run --yes --timeout 30s", "release-left-pending", metrics.helmName())
}

// Tiller never moves a release, so it stays where an earlier manifest had it.
func TestATillerReleaseInAnotherNamespace(t *testing.T) {
	w := newWorld(t, web)
	w.must(w.helm2("install", "--name", mail.helmName(), "--namespace", "monitoring", "--set", "greeting=hi"))
	w.write(w.checkout+"/"+mail.file(), w.manifest(mail))
	w.commit("Move the mail")
	w.git("push", "origin", "master")
	w.eventually("the legacy object", mail.name, func() string { return at(w.legacyObject(mail), "metadata", "name") })
	uid := func() string {
		return at(w.get("apps/v1", "Deployment", "monitoring", mail.helmName()), "metadata", "uid")
	}
	was := uid()
	w.convert("migration")

	refusal := w.migrate(2, "cutover", "run", "--yes")
	w.edit(mail.file(), "  releaseName:", "  targetNamespace: monitoring\n  storageNamespace: monitoring\n  releaseName:")
	w.cutover(0, "run --yes")
	w.requireHandedOver(mail)
	w.equal("the Deployment", was, uid())
	w.equal("a second Deployment", "absent", at(w.workload(mail)))
	w.says(refusal, "monitoring", "Nothing was changed")
}

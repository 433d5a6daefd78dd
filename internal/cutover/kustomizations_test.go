package cutover

import (
	"strings"
	"testing"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules/rulestest"
)

const fromSite = "postBuild: {substituteFrom: [{kind: Secret, name: site}]}"

func syncOfCluster(fields string) string {
	return "spec: {path: ./cluster, sourceRef: {kind: GitRepository, name: flux-system}, " + fields + "}"
}

// planUnder has the first release of the documents, in a cluster with this Kustomization and the Secret shop/site.
func planUnder(t *testing.T, live *object, documents ...string) (*plan, *plannedRelease) {
	t.Helper()
	p := &plan{command: newCommand(), facts: &cluster.Facts{}}
	p.syncs = &liveSyncs{target: fluxapi.Newest(), variables: map[fluxmodel.Reference]*manifest.Node{
		{Kind: "Secret", Namespace: "shop", Name: "site"}: asRepository(obj("Secret", "site", "data: {WORD: c2VzYW1l}")).Objects[0].Read(),
		{Kind: "Secret", Namespace: "shop", Name: "gone"}: nil,
	}}
	if live != nil {
		p.syncs.kustomizations = objects(live)
	}
	p.checkout = viewOf(t, p.command, documents...)
	releases, _, err := p.definedReleases()
	must(t, err)
	p.checkApplied(releases[0], releases[0].origin)
	return p, releases[0]
}

func TestKustomizationChangesRelease(t *testing.T) {
	changes := rulestest.Raises("kustomization-changes-release")
	const patch = `patches: [{target: {kind: HelmRelease}, patch: '- {op: %s, path: /spec/values/tag, value: b}'}]`
	for _, c := range []struct {
		kustomization, release string
		// applied is the release's key and values.
		applied string
		want    rulestest.Want
	}{
		{kustomization: "prune: true", release: "values: {tag: '${TAG}'}", applied: "shop/web map[tag:${TAG}]"},
		{kustomization: "postBuild: {substitute: {TAG: a}}", release: "values: {tag: '${TAG}'}", applied: "shop/web map[tag:a]"},
		{kustomization: fromSite, release: "values: {tag: '${WORD}'}", applied: "shop/web map[tag:sesame]"},
		{kustomization: "targetNamespace: ops, nameSuffix: -eu", release: "values: {}", applied: "ops/web-eu map[]"},
		{kustomization: strings.Replace(patch, "%s", "add", 1), release: "values: {tag: a}", applied: "shop/web map[tag:b]"},
		{strings.Replace(patch, "%s", "test", 1), "values: {tag: a}", "shop/web map[tag:a]", changes.Saying("shop/apps applies nothing")},
		{fromSite, "values: {tag: '${TAG}'}", "shop/web map[tag:${TAG}]", changes.Saying(`variable not set .*"TAG"`)},
		{fromSite, "values: {}, releaseName: '${WORD}'", "shop/web map[]", changes.Saying("spec.releaseName has the variable WORD")},
		{strings.Replace(fromSite, "site", "gone", 1), "values: {}", "shop/web map[]", changes.Saying("Secret shop/gone, .* does not exist")},
	} {
		p, rel := planUnder(t, obj("Kustomization", "apps", syncOfCluster(c.kustomization)), doc("HelmRelease", "web", "spec: {"+c.release+"}"))
		c.want.Check(t, p.result.Findings)
		equal(t, []any{c.applied}, []any{rel.Key(), kube.Field(rel.want, "spec", "values")})
		if rel.Helm == "sesame" {
			t.Error("the journal would hold a Secret's value")
		}
	}
}

func TestKustomizationOfTheCheckoutCounts(t *testing.T) {
	release := doc("HelmRelease", "web", "spec: {values: {tag: '${TAG}'}}")
	with := func(tag string) string { return syncOfCluster("postBuild: {substitute: {TAG: " + tag + "}}") }
	for want, live := range map[string]*object{
		"merged":   obj("Kustomization", "apps", byKustomization, with("live")),
		"by-fluxd": obj("Kustomization", "apps", byFluxd, with("live")),
		"new":      nil,
	} {
		_, rel := planUnder(t, live, release, doc("Kustomization", "apps", with(want)))
		equal(t, want, kube.Text(rel.want, "spec", "values", "tag"))
	}
}

func TestSecretVariablesAreRedacted(t *testing.T) {
	p, rel := planUnder(t, obj("Kustomization", "apps", syncOfCluster(fromSite)), doc("HelmRelease", "web", "spec: {values: {a: '${WORD}'}}"))
	p.setEffects(rel, effects.Effect{Kind: effects.Deletes, Object: "Ingress shop/sesame"})
	equal(t, "Ingress shop/(masked)", rel.preview.effects[0].Object)
	equal(t, "it deletes Ingress shop/(masked)", p.result.Findings[0].Message)
}

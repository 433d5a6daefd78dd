package cutover

import (
	"testing"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules/rulestest"
)

func TestFinalizeWaitsUntilNothingNeedsFluxV1(t *testing.T) {
	const ready = "conditions: [{type: Ready, status: 'True'}]"
	web, inUse := doc("HelmRelease", "web"), rulestest.Raises("flux-v1-in-use")
	for name, c := range map[string]struct {
		checkout, status string
		legacy           []*object
		want             rulestest.Want
	}{
		"nothing does":    {checkout: web, status: ready},
		"Flux's own":      {checkout: web, status: ready, legacy: objects(obj("legacy", "flux", "spec: {chart: {repository: 'https://charts.fluxcd.io', name: flux}}"))},
		"a legacy object": {web, ready, objects(obj("legacy", "cart")), inUse.Saying("shop/cart is in the cluster")},
		"legacy in Git":   {doc("legacy", "cart"), ready, nil, inUse.Saying("the checkout defines HelmRelease")},
		"fluxd in Git":    {doc("Deployment", "flux"), ready, nil, inUse.Saying("the checkout defines Deployment")},
		"not yet synced":  {web, ready + ", inventory: {entries: [{id: shop_flux_apps_Deployment}]}", nil, inUse.Saying("still applies Deployment shop/flux")},
		"nothing syncs":   {web, "", nil, inUse.Saying("no Ready Kustomization syncs cluster")},
	} {
		t.Run(name, func(t *testing.T) {
			p := &finalizePlan{command: newCommand()}
			p.toRemove = p.candidates(nil, nil)
			p.kustomizations = objects(obj("Kustomization", "apps", "spec: {path: ./cluster}", "status: {"+c.status+"}"))
			p.checkLegacy(c.legacy)
			p.checkGit(viewOf(t, p.command, c.checkout), nil)
			c.want.Check(t, p.result.Findings)
		})
	}
}

func TestFinalizeSparesAnotherTeamsFluxd(t *testing.T) {
	p := &finalizePlan{command: newCommand()}
	p.journal.Round = 1
	all := p.candidates([]fluxd{{deployment: obj("Deployment", "theirs")}}, nil)
	equal(t, "[Deployment shop/operator Deployment shop/flux]", all[:len(all)-len(cluster.LegacyKinds)])
}

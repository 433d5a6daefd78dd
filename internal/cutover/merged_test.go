package cutover

import (
	"fmt"
	"testing"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tree"
)

func newMergePlan(t *testing.T, documents ...string) *mergePlan {
	t.Helper()
	web := entry("web", journal.HandedOver)
	web.Chart = "app"
	c := newCommand(web)
	return &mergePlan{revisionCheck: &revisionCheck{command: c, commit: "abc"}, merged: viewOf(t, c, documents...), flux: fluxapi.Newest()}
}

func TestMergedRevision(t *testing.T) {
	web, misfit := doc("HelmRelease", "web", namesWeb), rulestest.Raises("revision-does-not-fit")
	for revision, want := range map[string]rulestest.Want{
		web + doc("legacy", "cart") + doc("HelmRelease", "new"): {},
		"":                                        misfit.Saying("^abc does not define HelmRelease shop/web$"),
		web + doc("legacy", "web"):                misfit.Saying("still defines legacy"),
		web + doc("legacy", "www", namesWeb):      misfit.Saying("still defines legacy"),
		doc("HelmRelease", "web"):                 misfit.Saying("changes the releaseName"),
		doc("HelmRelease", "web", "spec: [1]"):    misfit.Saying("has no valid"),
		web + doc("HelmRelease", "www", namesWeb): misfit.Saying("second HelmRelease"),
		web + doc("HelmRelease", "cart"):          misfit.Saying("legacy release of that name"),
		web + doc("HelmRelease", "basket", "spec: {releaseName: shop-cart}"):                   misfit.Saying("which was not handed over"),
		doc("HelmRelease", "web", "spec: {releaseName: shop-web, chart: {spec: {chart: db}}}"): misfit.Saying("from app to db"),
	} {
		p := newMergePlan(t, revision)
		p.legacy = objects(obj("legacy", "cart"))
		p.checkMerged(p.merged, p.commit)
		want.Check(t, p.result.Findings)
	}
}

func TestRevisionKeepsEarlierRounds(t *testing.T) {
	pruned := rulestest.Raises("revision-does-not-fit").Saying("would uninstall")
	for name, c := range map[string]struct {
		revision, kustomization string
		live                    *object
		want                    rulestest.Want
	}{
		"legacy again":    {revision: doc("legacy", "db"), live: obj("HelmRelease", "db"), want: rulestest.Raises("revision-does-not-fit")},
		"still defined":   {revision: doc("HelmRelease", "db"), live: obj("HelmRelease", "db", byFluxd)},
		"fluxd may prune": {live: obj("HelmRelease", "db", byFluxd), want: pruned},
		"pruning on":      {kustomization: "spec: {prune: true}", live: obj("HelmRelease", "db", byKustomization), want: pruned},
		"pruning off":     {live: obj("HelmRelease", "db", byKustomization, byFluxd)},
		"suspended":       {live: obj("HelmRelease", "db", byFluxd, suspended)},
		"deleted by hand": {live: obj("HelmRelease", "other", byFluxd)},
	} {
		t.Run(name, func(t *testing.T) {
			p := newMergePlan(t, c.revision)
			p.journal.Earlier = []*journal.Entry{entry("db", journal.HandedOver)}
			p.helmReleases, p.kustomizations = objects(c.live), snapshot(obj("Kustomization", "apps", c.kustomization))
			p.checkEarlierRounds(p.merged, p.commit)
			c.want.Check(t, p.result.Findings)
		})
	}
}

func TestKustomizationTakesFluxdsPlace(t *testing.T) {
	const spec = "spec: {path: ./cluster, prune: true, sourceRef: {kind: GitRepository, name: fleet}}"
	k, source := doc("Kustomization", "apps", spec), doc("GitRepository", "fleet")
	for name, c := range map[string]struct {
		revision, applies, stops, starts string
		live                             kube.Snapshot
		want                             rulestest.Want
	}{
		"new":          {k + source, "[GitRepository shop/fleet Kustomization shop/apps]", "[kustomization fluxd]", "[kustomization]", nil, rulestest.Want{}},
		"no source":    {k, "[Kustomization shop/apps]", "[kustomization fluxd]", "[kustomization]", nil, rulestest.Raises("reference-missing")},
		"there before": {k + source, "[]", "[kustomization]", "[kustomization fluxd]", snapshot(obj("Kustomization", "apps")), rulestest.Want{}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newMergePlan(t, c.revision)
			all, err := p.chooseKustomizations()
			must(t, err)
			must(t, p.addKustomization(all[0], obj("Kustomization", "apps", spec), c.live))
			c.want.Check(t, p.result.Findings)
			equal(t, fmt.Sprint(c.applies, " ", c.stops, " ", c.starts), fmt.Sprint(kube.RefsOf(p.syncObjects()), p.toStop(), p.toStart()))
			for _, o := range p.newKustomizations {
				equal(t, false, kube.Field(o, "spec", "prune"))
			}
		})
	}
}

func TestSyncObjectsOfAnotherCluster(t *testing.T) {
	p := newMergePlan(t)
	var err error
	p.merged, err = p.view(tree.InMemory(map[string][]byte{
		"cluster/web.yaml":            []byte(doc("HelmRelease", "web")),
		"flux-sync/us/flux-sync.yaml": []byte(doc("Kustomization", "us", "spec: {path: ./us}")),
	}, nil))
	must(t, err)
	_, err = p.chooseKustomizations()
	must(t, err)
	rulestest.Raises("sync-objects-unused").Check(t, p.result.Findings)
}

func TestSyncObjectThatCannotBeApplied(t *testing.T) {
	p := newMergePlan(t)
	must(t, p.checkSyncObject(obj("Kustomization", "apps", "spec: {decryption: {secretRef: {name: key}}}"), "spec.interval is wrong", nil))
	rulestest.Raises("object-rejected").Saying("^Kustomization shop/apps: spec.interval").Check(t, p.result.Findings)
	rulestest.Raises("reference-missing").Saying("^Secret shop/key").Check(t, p.result.Findings)
}

func TestSyncBranchNeedsASourceThatFollowsABranch(t *testing.T) {
	p := newMergePlan(t)
	p.SyncBranch = "migration"
	fails(t, "fluxd cannot follow a branch", p.checkBranchSources())
	fails(t, "follows no branch", p.addBranchSource(obj("GitRepository", "fleet", "spec: {ref: {branch: main, tag: v1}}")))
	must(t, p.addBranchSource(obj("GitRepository", "fleet", "spec: {ref: {branch: main}}")))
	equal(t, "main", p.journal.BranchSource(refTo("GitRepository", "fleet")).Branch)
}

func TestOperatorAfterTheMerge(t *testing.T) {
	// It must start for a legacy release that came with the merge, also before the sync has applied it.
	p := newMergePlan(t, doc("legacy", "new"))
	equal(t, 1, p.leftToOperator(nil))
	// It must be down for a legacy object that was handed over and has come back.
	p.legacy = objects(obj("legacy", "web"), obj("legacy", "new"), obj("legacy", "cart"))
	equal(t, 2, p.leftToOperator(p.legacy))
	equal(t, "[kustomization operator]", p.toStop())
}

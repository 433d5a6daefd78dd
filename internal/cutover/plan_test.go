package cutover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tree"
)

func TestChooseReleases(t *testing.T) {
	web, legacy := doc("HelmRelease", "web", namesWeb), obj("legacy", "web", "spec: {helmVersion: v3}")
	for name, c := range map[string]struct {
		checkout, selected string
		live               *object
		history            *cluster.History
		want               rulestest.Want
	}{
		"as converted":      {checkout: web, history: history(deployed)},
		"a failed upgrade":  {checkout: web, history: history(deployed, failed)},
		"another name":      {checkout: doc("HelmRelease", "web"), want: rulestest.Raises("release-identity-differs").Saying("needs shop-web, shop and shop$")},
		"another storage":   {checkout: doc("HelmRelease", "web", "spec: {releaseName: shop-web, storageNamespace: ops}"), want: rulestest.Raises("release-identity-differs")},
		"another cluster":   {checkout: doc("HelmRelease", "web", "spec: {releaseName: shop-web, kubeConfig: {}}"), want: rulestest.Raises("release-identity-differs").Saying("kubeConfig")},
		"no records":        {checkout: web, want: rulestest.Raises("nothing-to-adopt").Saying("neither Helm")},
		"never deployed":    {checkout: web, history: history(failed), want: rulestest.Raises("nothing-to-adopt").Saying("revision 1 .* failed")},
		"pending":           {checkout: web, history: history(deployed, release.StatusPendingUpgrade), want: rulestest.Raises("nothing-to-adopt")},
		"legacy in Git":     {checkout: web + doc("legacy", "web"), want: rulestest.Raises("release-has-two-owners").Saying("still defines")},
		"twice in Git":      {checkout: web + doc("HelmRelease", "www", namesWeb), want: rulestest.Raises("release-has-two-owners").Saying("same release")},
		"live already":      {checkout: web, live: obj("HelmRelease", "web"), want: rulestest.Raises("release-has-two-owners").Saying("in the cluster")},
		"live by a new one": {checkout: web, live: obj("HelmRelease", "www", namesWeb), want: rulestest.Raises("release-has-two-owners").Saying("shop/www")},
		"live elsewhere":    {checkout: web, history: history(deployed), live: obj("HelmRelease", "www", "spec: {releaseName: shop-web, kubeConfig: {}}")},
		"not selected":      {checkout: web + doc("HelmRelease", "cart"), selected: "shop/cart", want: rulestest.Raises("converted-not-selected")},
	} {
		t.Run(name, func(t *testing.T) {
			p := &plan{command: newCommand(), facts: &cluster.Facts{Legacy: objects(legacy)}}
			p.Checkout.Config.Select = strings.Fields(c.selected)
			p.checkout = viewOf(t, p.command, c.checkout)
			if c.live != nil {
				p.facts.HelmReleases = objects(c.live)
			}
			if c.history != nil {
				p.helm3 = map[string][]*cluster.History{"shop-web": {c.history}}
			}
			must(t, p.chooseReleases())
			c.want.Check(t, p.result.Findings)
		})
	}
}

func TestChooseHistory(t *testing.T) {
	for _, c := range []struct {
		helmVersion       string
		helm3, fromTiller bool
	}{{"v2", true, true}, {"v3", true, false}, {"v3", false, true}} {
		p, rel := newPlan(t, namesWeb)
		rel.legacy = objects(obj("legacy", "web", "spec: {helmVersion: "+c.helmVersion+"}"))
		p.facts.V2 = []cluster.Release{{Name: "shop-web", Namespace: "shop", Store: tillerStore}}
		p.helm2 = map[string][]*cluster.History{"shop-web": {{Store: tillerStore}}}
		if c.helm3 {
			p.helm3 = map[string][]*cluster.History{"shop-web": {history(deployed)}}
		}
		p.chooseHistory(rel, nil)
		equal(t, c.fromTiller, len(p.toConvert()) == 1)
	}
}

// Records stay behind when a Tiller changes its storage, or a release moves to another Tiller.
func TestTheHistoryIsThatOfTheOperatorsTiller(t *testing.T) {
	store := func(name string) cluster.Store {
		namespace, driver, _ := strings.Cut(name, "/")
		return cluster.Store{Namespace: namespace, Driver: cluster.Driver(driver)}
	}
	const inMaps, inSecrets, inTeam, inSQL = "kube-system/configmap", "kube-system/secret", "team/configmap", "team/sql"
	for name, c := range map[string]struct {
		calls, chosen    string
		records, tillers []string
		want             rulestest.Want
	}{
		"from Secrets to ConfigMaps": {records: []string{inMaps, inSecrets}, tillers: []string{inMaps}, chosen: inMaps},
		"from ConfigMaps to Secrets": {records: []string{inMaps, inSecrets}, tillers: []string{inSecrets}, chosen: inSecrets},
		"the default Tiller":         {calls: "kube-system", records: []string{inMaps, inTeam}, tillers: []string{inMaps, inTeam}, chosen: inMaps},
		"a named Tiller":             {calls: "team", records: []string{inMaps, inTeam}, tillers: []string{inMaps, inTeam}, chosen: inTeam},
		"the one that runs":          {records: []string{inMaps, inTeam}, tillers: []string{inMaps}, chosen: inMaps},
		"the only records":           {records: []string{inTeam}, tillers: []string{inMaps}, chosen: inTeam},
		"either": {
			records: []string{inMaps, inTeam}, tillers: []string{inMaps, inTeam},
			want: rulestest.Raises("history-not-readable").Saying("kube-system/configmaps and team/configmaps"),
		},
		"a database that is not connected": {
			calls: "team", records: []string{inMaps}, tillers: []string{inMaps, inSQL},
			want: rulestest.Raises("history-not-readable").Saying("--storage=sql"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, rel := newPlan(t, namesWeb)
			rel.legacy, p.helm2 = objects(obj("legacy", "web")), kube.Histories{}
			p.facts.Operators = []cluster.Operator{{TillerNamespace: c.calls}}
			for _, name := range c.records {
				p.facts.V2 = append(p.facts.V2, cluster.Release{Name: "shop-web", Namespace: "shop", Store: store(name)})
				p.helm2["shop-web"] = append(p.helm2["shop-web"], &cluster.History{Store: store(name)})
			}
			for _, name := range c.tillers {
				tiller := cluster.Tiller{Store: store(name), Deployment: obj("Deployment", "tiller"), Unreadable: name == inSQL}
				tiller.Deployment.SetNamespace(tiller.Store.Namespace)
				p.facts.Tillers = append(p.facts.Tillers, tiller)
			}
			p.chooseHistory(rel, nil)
			p.checkTillers(rel)
			c.want.Check(t, p.result.Findings)
			if c.chosen != "" {
				equal(t, store(c.chosen), rel.Tiller)
			}
		})
	}
}

func TestATillerThatCannotBeReadBlocksItsReleases(t *testing.T) {
	unread := rulestest.Raises("history-not-readable").Saying("--storage=sql, and its database is not connected")
	for name, c := range map[string]struct {
		helmVersion       string
		helm3, fromTiller bool
		want              rulestest.Want
	}{
		"no records":           {helmVersion: "v2", want: unread},
		"an earlier copy":      {helmVersion: "v2", helm3: true, want: unread},
		"with another Tiller":  {helmVersion: "v2", fromTiller: true},
		"a release of Helm v3": {helmVersion: "v3", helm3: true},
	} {
		t.Run(name, func(t *testing.T) {
			p, rel := newPlan(t, namesWeb)
			rel.legacy = objects(obj("legacy", "web", "spec: {helmVersion: "+c.helmVersion+"}"))
			p.facts.Tillers = []cluster.Tiller{{Store: cluster.Store{Driver: cluster.SQL}, Deployment: obj("Deployment", "tiller"), Unreadable: true}}
			p.helm2 = map[string][]*cluster.History{"shop-web": {{Store: tillerStore}}}
			if c.fromTiller {
				p.facts.V2 = []cluster.Release{{Name: "shop-web", Namespace: "shop", Store: tillerStore}}
			}
			if c.helm3 {
				p.helm3 = map[string][]*cluster.History{"shop-web": {history(deployed)}}
			}
			p.chooseHistory(rel, nil)
			p.checkTillers(rel)
			c.want.Check(t, p.result.Findings)
		})
	}
}

func TestDependenciesComeFirst(t *testing.T) {
	p := &plan{command: newCommand(), facts: &cluster.Facts{}}
	p.checkout = viewOf(t, p.command, doc("HelmRelease", "a", "spec: {dependsOn: [{name: c}]}"), doc("HelmRelease", "b"),
		doc("HelmRelease", "c", "spec: {dependsOn: [{name: a}, {name: absent}]}"))
	must(t, p.chooseReleases())
	equal(t, "c a b", p.releases[0].Name+" "+p.releases[1].Name+" "+p.releases[2].Name)
	p.checkDependencies(p.releases[0])
	rulestest.Raises("reference-missing").Saying("depends on HelmRelease shop/absent").Check(t, p.result.Findings)
}

func TestADependencyThatWillNotBeReady(t *testing.T) {
	const ready = "status: {conditions: [{type: Ready, status: 'True'}]}"
	missing := rulestest.Raises("reference-missing")
	for name, want := range map[string]rulestest.Want{"ready": {}, "failing": missing.Saying("not Ready"), "paused": missing.Saying("suspended")} {
		p := &plan{command: newCommand(), facts: &cluster.Facts{}}
		p.facts.HelmReleases = objects(obj("HelmRelease", "ready", ready), obj("HelmRelease", "failing"))
		p.checkout = viewOf(t, p.command, doc("HelmRelease", "a", "spec: {dependsOn: [{name: "+name+"}]}"), doc("HelmRelease", "paused", suspended))
		var err error
		p.releases, _, err = p.definedReleases()
		must(t, err)
		p.checkDependencies(p.releases[0])
		want.Check(t, p.result.Findings)
	}
}

func TestAddControllers(t *testing.T) {
	operator, flux := obj("Deployment", "operator", running), obj("Deployment", "flux", running)
	for name, c := range map[string]struct {
		watches, mark, ready string
		fluxd                *object
		stops                string
		want                 rulestest.Want
	}{
		"fluxd":           {mark: byFluxd, fluxd: flux, stops: "[fluxd shop/flux the Helm Operator shop/operator]"},
		"a Kustomization": {mark: byKustomization, stops: "[Kustomization shop/apps the Helm Operator shop/operator]"},
		"never Ready": {
			mark: byKustomization, ready: "False", stops: "[Kustomization shop/apps the Helm Operator shop/operator]", want: rulestest.Raises("sync-not-ready"),
		},
		"confined": {watches: "ops", mark: byFluxd, fluxd: flux, stops: "[fluxd shop/flux]", want: rulestest.Raises("operator-not-found")},
		"a finalizer": {
			mark: byFluxd + ", finalizers: [example.com/audit]", fluxd: flux, stops: "[fluxd shop/flux the Helm Operator shop/operator]",
			want: rulestest.Raises("legacy-object-has-finalizer").Saying("example.com/audit"),
		},
		"unseen fluxd": {mark: byFluxd, stops: "[the Helm Operator shop/operator]", want: rulestest.Raises("fluxd-not-found")},
		"by hand":      {stops: "[the Helm Operator shop/operator]", want: rulestest.Raises("applier-unknown")},
		"one pod": {
			fluxd: operator, stops: "[fluxd shop/operator the Helm Operator shop/operator]", want: rulestest.Raises("controllers-share-a-pod"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newPlan(t)
			p.journal.Controllers, p.kustomizations = nil, snapshot(obj("Kustomization", "apps", "status: {conditions: [{type: Ready, status: '"+cmp.Or(c.ready, "True")+"'}]}"))
			p.facts.Operators = []cluster.Operator{{Deployment: parse(deployment("operator", "fluxcd/helm-operator", "--allow-namespace="+c.watches))}}
			var fluxds []fluxd
			if c.fluxd != nil {
				fluxds = append(fluxds, fluxdOf(c.fluxd))
			}
			p.addControllers(nil, fluxds, objects(obj("legacy", "web", c.mark)))
			c.want.Check(t, p.result.Findings)
			equal(t, c.stops, p.journal.With(journal.AllRoles...))
		})
	}
}

func TestGaps(t *testing.T) {
	for gap, want := range map[cluster.Gap]rulestest.Want{
		{Topic: cluster.TopicControllers}:                    rulestest.Raises("cluster-not-readable"),
		{Topic: cluster.TopicV3, Permission: "list secrets"}: rulestest.Raises("cluster-not-readable"),
		{Topic: cluster.TopicV2, Reason: "SQL"}:              {},
	} {
		p, _ := newPlan(t)
		p.facts.Gaps = []cluster.Gap{gap}
		p.checkGaps()
		want.Check(t, p.result.Findings)
	}
}

func TestOverlayThatDoesNotBuild(t *testing.T) {
	c := newCommand()
	_, err := c.view(tree.InMemory(map[string][]byte{
		"cluster/kustomization.yaml": []byte("resources: [web.yaml]\npatches: [{target: {kind: HelmRelease}, path: patch.json}]\n"),
		"cluster/patch.json":         []byte(`[{"op": "remove", "path": "/spec/absent"}]`),
		"cluster/web.yaml":           []byte(doc("HelmRelease", "web")),
	}, nil))
	must(t, err)
	equal(t, "cluster/kustomization.yaml", rulestest.Raises("sync-path-not-built").Check(t, c.result.Findings).File)
}

func TestHelmControllersFlags(t *testing.T) {
	controller := func(pods int, args string) *object {
		return obj("Deployment", "helm-controller", "spec: {template: {spec: {containers: [{args: ["+args+"]}]}}}",
			fmt.Sprintf("status: {availableReplicas: %d}", pods))
	}
	confined := controller(1, "--no-cross-namespace-refs, --log-level=info")
	elsewhere := controller(1, "--watch-all-namespaces=false")
	elsewhere.SetNamespace("ops")
	for name, c := range map[string]struct {
		deployments []*object
		want        rulestest.Want
	}{
		"open":              {deployments: objects(controller(1, "--no-cross-namespace-refs=false, --watch-all-namespaces"))},
		"down":              {objects(controller(0, "")), rulestest.Raises("flux-not-ready").Saying("helm-controller")},
		"no other refs":     {objects(confined), rulestest.Raises("helm-controller-confined").Saying("HelmChart flux-system/web")},
		"another namespace": {objects(elsewhere), rulestest.Raises("helm-controller-confined").Saying("only the namespace ops")},
		"another shard":     {objects(controller(1, "--watch-label-selector=shard=a")), rulestest.Raises("helm-controller-confined").Saying("labels shard=a")},
		"the main shard":    {deployments: objects(controller(1, "--watch-label-selector=!shard"))},
		"one is willing":    {deployments: objects(confined, controller(1, ""))},
		"an account":        {objects(controller(1, "--default-service-account, tenant")), rulestest.Raises("default-service-account").Saying("shop/tenant")},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newPlan(t, "spec: {chartRef: {kind: HelmChart, name: web, namespace: flux-system}}")
			p.requireFlux(c.deployments, "helm-controller")
			p.checkLockdown(c.deployments)
			c.want.Check(t, p.result.Findings)
		})
	}
}

func TestTheInstalledFluxNamesTheRelease(t *testing.T) {
	tooNew := rulestest.Raises("target-does-not-fit-cluster").Saying("helm-controller v9.0.0, which is newer")
	for tag, c := range map[string]struct {
		length int
		want   rulestest.Want
	}{"v0.36.2": {length: 64}, "v0.37.4": {length: 53}, "v9.0.0": {53, tooNew}} {
		p, _ := newPlan(t, "spec: {targetNamespace: "+strings.Repeat("n", 60)+"}")
		p.facts.Flux = &cluster.Flux{Controllers: map[string]string{"helm-controller": tag}}
		p.checkFluxVersion()
		c.want.Check(t, p.result.Findings)
		releases, _, err := p.definedReleases()
		must(t, err)
		equal(t, c.length, len(releases[0].Helm))
	}
}

func TestReferenceState(t *testing.T) {
	source, skipped := obj("GitRepository", "a"), obj("GitRepository", "a", "metadata.annotations: {"+kube.SkipByFlux+": disabled}")
	secret, encrypted := obj("Secret", "a"), obj("Secret", "a", "sops: {}")
	for _, c := range []struct {
		defined, live *object
		created       bool
		want          referenceState
	}{
		{nil, nil, false, referenceMissing}, {encrypted, nil, false, referenceMissing},
		{nil, source, true, referenceLive}, {encrypted, secret, false, referenceLive}, {source, skipped, false, referenceLive},
		{source, nil, false, referenceToApply}, {source, source, true, referenceToApply},
		{source, source, false, referenceInBoth}, {secret, secret, false, referenceInBoth},
	} {
		equal(t, c.want, referenceStateOf(c.defined, c.live, c.created))
	}
}

func TestCompareWithLive(t *testing.T) {
	for _, c := range []struct {
		kind, defined, live string
		want                rulestest.Want
	}{
		{"GitRepository", "spec: {url: a}", "spec: {url: a}", rulestest.Want{}},
		{"GitRepository", "spec: {url: a}", "spec: {url: b}", rulestest.Raises("live-object-differs").Saying("another spec")},
		{"Secret", "stringData: {values.yaml: a, other: b}", "data: {values.yaml: YQ==}", rulestest.Want{}},
		{"Secret", "stringData: {values.yaml: b}", "data: {values.yaml: YQ==}", rulestest.Raises("live-object-differs").Saying("key values.yaml")},
	} {
		p, rel := newPlan(t, "spec: {valuesFrom: [{kind: Secret, name: a}]}")
		p.compareWithLive(rel, obj(c.kind, "a", c.defined), obj(c.kind, "a", c.live))
		c.want.Check(t, p.result.Findings)
	}
}

func TestComposeValues(t *testing.T) {
	found := snapshot(obj("ConfigMap", "a", `data: {values.yaml: "{tag: old, size: 2}", quoted: "'true'", text: plain, list: "a,b"}`))
	for from, c := range map[string]struct {
		values string
		want   rulestest.Want
	}{
		"optional: false":                   {values: `{"size":2,"tag":"new"}`},
		"valuesKey: quoted, targetPath: x":  {values: `{"tag":"new","x":"true"}`},
		"valuesKey: absent, optional: true": {values: `{"tag":"new"}`},
		"valuesKey: absent":                 {`{"tag":"new"}`, rulestest.Raises("reference-missing").Saying("has no key absent")},
		"valuesKey: text, optional: true":   {`{"tag":"new"}`, rulestest.Raises("reference-missing").Saying("no YAML mapping")},
		"valuesKey: list, targetPath: tag":  {`{"tag":"new"}`, rulestest.Raises("reference-missing").Saying("targetPath")},
	} {
		p, rel := newPlan(t, "spec: {values: {tag: new}, valuesFrom: [{kind: ConfigMap, name: a, "+from+"}]}")
		got, _ := json.Marshal(p.composeValues(rel, found, fluxapi.Newest()))
		equal(t, c.values, string(got))
		c.want.Check(t, p.result.Findings)
	}
}

// Each of these blocks a release, unless --allow names it.
func TestConsent(t *testing.T) {
	effect := func(kind effects.Kind) func(*plan, *plannedRelease) {
		return func(p *plan, rel *plannedRelease) { p.setEffects(rel, effects.Effect{Kind: kind, Detail: "x"}) }
	}
	behind := func(p *plan, rel *plannedRelease) { p.raiseDifference(rel, "a value differs", "main") }
	for name, c := range map[string]struct {
		decide        func(*plan, *plannedRelease)
		want, allowed rulestest.Want
	}{
		"restarts":  {decide: effect(effects.Restarts)},
		"deletes":   {decide: effect(effects.Deletes), want: rulestest.Raises("upgrade-destructive")},
		"fails":     {decide: effect(effects.Fails), want: rulestest.Raises("upgrade-destructive")},
		"unknown":   {decide: effect(effects.Unknown), want: rulestest.Raises("upgrade-not-previewed")},
		"suspended": {decide: func(p *plan, rel *plannedRelease) { p.checkUpgradable(rel, nil) }, want: rulestest.Raises("handed-over-suspended")},
		"behind":    {behind, rulestest.Raises("checkout-behind"), rulestest.Raises("legacy-settings-differ")},
	} {
		t.Run(name, func(t *testing.T) {
			p, rel := newPlan(t, suspended)
			c.decide(p, rel)
			c.want.Check(t, p.result.Findings)
			p, rel = newPlan(t, suspended)
			p.Allow = []string{"shop/web"}
			c.decide(p, rel)
			c.allowed.Check(t, p.result.Findings)
			equal(t, false, rel.blocked)
		})
	}
}

func TestNoConsentForAReleaseThatHoldsTheOperator(t *testing.T) {
	p, rel := newPlan(t)
	p.Allow = []string{"shop/web"}
	p.checkUpgradable(rel, objects(obj("Deployment", "operator")))
	rulestest.Raises("release-runs-flux-v1").Saying("the Helm Operator shop/operator").Check(t, p.result.Findings)
}

func TestLegacyDifference(t *testing.T) {
	for legacy, want := range map[string]string{
		"{chart: {version: v1.2.0}, values: {tag: a, unset: null}}": "",
		"{chart: {version: ~1.1}, values: {tag: a}}":                "",
		"{values: [{name: tag, value: a}]}":                         "",
		"{chart: {version: 1.3.0}, values: {tag: a}}":               "spec.chart.version",
		"{values: {tag: b}}":                                        "spec.values.tag",
		"{values: {tag: a, added: 1}}":                              "spec.values.added",
	} {
		_, rel := newPlan(t, "spec: {values: {tag: a}}")
		rel.chart, rel.legacy = obj("HelmChart", "web", "spec: {version: 1.2.0}"), objects(obj("legacy", "web", "spec: "+legacy))
		got, _, _ := strings.Cut(rel.legacyDifference(), " ")
		equal(t, want, got)
	}
}

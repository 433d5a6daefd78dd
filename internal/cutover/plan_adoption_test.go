package cutover

import (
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
)

// planOn is newPlan in a cluster with this Flux.
func planOn(t *testing.T, flux string, fields ...string) (*plan, *plannedRelease) {
	t.Helper()
	p, rel := newPlan(t, fields...)
	p.facts.Flux = &cluster.Flux{Version: flux}
	return p, rel
}

// Whatever the checkout says and whichever Flux runs, the HelmRelease is refused, or is created with nothing that remediates.
func TestNoRemediationActsDuringAdoption(t *testing.T) {
	for remediation, acts := range map[string]bool{
		"{strategy: uninstall, retries: 1}": true, "{retries: -1, remediateLastFailure: false}": true, "{remediateLastFailure: true}": true,
		"{strategy: uninstall}": false, "{retries: 0, ignoreTestFailures: true}": false,
	} {
		for flux, putsOff := range map[string]bool{"0.41.2": false, "2.1.2": false, "2.2.0": true, "2.9.0": true} {
			p, rel := planOn(t, flux, "spec: {upgrade: {remediation: "+remediation+"}}")
			own, _ := json.Marshal(rel.want)
			p.checkRemediation(rel)
			if acts && !putsOff {
				rulestest.Raises("remediation-during-adoption").Check(t, p.result.Findings)
				continue
			}
			rulestest.Want{}.Check(t, p.result.Findings)
			must(t, kube.Decode(p.forAdoption(rel), &rel.typed))
			created := rel.typed.GetUpgrade().GetRemediation()
			equal(t, "0 false", fmt.Sprint(created.GetRetries(), created.MustRemediateLastFailure()))
			equal(t, strings.Contains(remediation, "ignoreTestFailures"), created.MustIgnoreTestFailures(false))
			after, _ := json.Marshal(rel.want)
			equal(t, string(own), string(after))
		}
	}
}

func TestAnEarlierAttemptGetsItsRemedy(t *testing.T) {
	pending, nothing := history(deployed, release.StatusPendingUpgrade), rulestest.Raises("nothing-to-adopt")
	for _, c := range []struct {
		flux    string
		history *cluster.History
		want    rulestest.Want
	}{
		{"2.9.0", nil, nothing.Saying("has been uninstalled; `migrate cutover rollback --from-backup")},
		{"2.9.0", history(superseded, release.StatusUninstalled), nothing.Saying("has been uninstalled")},
		{"0.41.2", pending, nothing.Saying("never clears; run `helm -n shop rollback shop-web 1`")},
		{flux: "2.2.0", history: pending},
	} {
		p, rel := planOn(t, c.flux, namesWeb)
		rel.State, rel.Before, rel.history = journal.Failed, 1, c.history
		p.checkHistory(rel)
		c.want.Check(t, p.result.Findings)
	}
}

func TestWhichObjectsAreAdoptedForHelmController(t *testing.T) {
	budget := func(version string) *object {
		return parse("{apiVersion: policy/" + version + ", kind: PodDisruptionBudget, metadata: {name: a, namespace: shop}}")
	}
	before := objects(budget("v1beta1"), obj("Deployment", "a"), obj("ConfigMap", "a"))
	after := objects(budget("v1"), obj("Deployment", "a"), obj("ConfigMap", "a"))
	for _, c := range []struct {
		flux, spec string
		after      []*object
		want       string
	}{
		{"0.41.2", "{}", after, "[PodDisruptionBudget shop/a]"},
		{"2.3.0", "{}", after, "[PodDisruptionBudget shop/a]"},
		{"2.3.0", "{}", before, "[]"},
		{"2.3.0", "{}", nil, "[PodDisruptionBudget shop/a Deployment shop/a]"},
		// A failed revision may have created it.
		{"2.3.0", "{}", append(objects(obj("Service", "new")), before...), "[Service shop/new]"},
		{"2.4.0", "{}", after, "[]"},
		{"2.9.0", "{upgrade: {disableTakeOwnership: true}}", after, "[PodDisruptionBudget shop/a]"},
	} {
		p, rel := planOn(t, c.flux, "spec: "+c.spec)
		equal(t, c.want, p.mayNeedMarks(rel, before, c.after))
	}
	p, rel := newPlan(t, namesWeb)
	marked := func(name string) *object {
		return obj("ConfigMap", "a", "metadata.labels: {"+managedByLabel+": Helm}",
			"metadata.annotations: {"+releaseNameKey+": "+name+", "+releaseNamespaceKey+": shop}")
	}
	p.checkMarks(rel, refTo("ConfigMap", "own"), marked("shop-web"), false)
	p.checkMarks(rel, refTo("ConfigMap", "bare"), obj("ConfigMap", "a"), true)
	p.checkMarks(rel, refTo("ConfigMap", "theirs"), marked("other"), true)
	equal(t, "[ConfigMap shop/bare]", rel.unmarked)
	rulestest.Raises("release-has-two-owners").Saying("theirs belongs to the release other").Check(t, p.result.Findings)
}

func TestAnObjectOfNoRevisionIsTakenOnlyWithConsent(t *testing.T) {
	p, rel := newPlan(t, namesWeb)
	p.checkMarks(rel, refTo("Secret", "theirs"), obj("Secret", "theirs"), false)
	equal(t, "[]", rel.unmarked)
	rulestest.Raises("upgrade-destructive").Saying("Secret shop/theirs, which exists").Check(t, p.result.Findings)

	p.Allow = []string{"shop/web"}
	p.checkMarks(rel, refTo("Secret", "theirs"), obj("Secret", "theirs"), false)
	equal(t, "[Secret shop/theirs]", rel.unmarked)
}

func TestTheLeastRiskyReleaseGoesFirstAndAlone(t *testing.T) {
	p := &plan{command: newCommand(), facts: &cluster.Facts{}}
	p.BatchSize = 2
	p.checkout = viewOf(t, p.command, doc("HelmRelease", "db"), doc("HelmRelease", "api", "spec: {dependsOn: [{name: db}]}"),
		doc("HelmRelease", "restarts"), doc("HelmRelease", "quiet"), doc("HelmRelease", "off", suspended))
	var err error
	p.releases, _, err = p.definedReleases()
	must(t, err)
	p.addTo(p.journal)
	p.releases[0].preview.holdsData, p.releases[2].preview.effects = true, []effects.Effect{{Kind: effects.Restarts}}
	p.leastRiskyFirst()
	next := func(running int) (names []string) {
		for _, rel := range p.nextToAdopt(p.unadopted(), running) {
			names = append(names, rel.Name)
		}
		return names
	}
	equal(t, "[quiet] []", fmt.Sprint(next(0), " ", next(1)))
	p.first.State, p.first.After = journal.Adopted, 2
	equal(t, "[db restarts] [db] []", fmt.Sprint(next(0), " ", next(1), " ", next(2)))
	p.journal.Entry("shop/db").State = journal.Adopted
	equal(t, "[api restarts]", next(0))
}

func TestEachLegacyObjectIsMatchedToItsOperator(t *testing.T) {
	const official, private = "fluxcd/helm-operator", "example.com/ours"
	operator := func(name, image, namespace string) *object {
		return parse(deployment(name, image, "--allow-namespace="+namespace))
	}
	unseen, ops := rulestest.Raises("operator-not-found"), operator("ops", private, "ops")
	for name, c := range map[string]struct {
		named, other *object
		none         bool
		stops        string
		want         rulestest.Want
	}{
		"only the other is named": {named: ops, other: operator("a", private, "shop"), stops: "[Deployment shop/ops]", want: unseen.Saying("no Deployment")},
		"its own is named":        {named: operator("a", private, "shop"), other: ops, stops: "[Deployment shop/a]"},
		"a variable may watch":    {named: ops, other: operator("a", official, "$(WATCH)"), stops: "[Deployment shop/ops Deployment shop/a]"},
		"two that may watch": {
			named: operator("a", private, "$(WATCH)"), other: operator("b", private, "$(WATCH)"),
			stops: "[Deployment shop/a]", want: unseen.Saying("shop/b has an operator's flags"),
		},
		"another program": {named: operator("a", private, "shop"), other: operator("b", private, "shop"), none: true, stops: "[Deployment shop/a]"},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newPlan(t)
			p.journal.Controllers, p.deployments, p.Operators = nil, objects(c.named, c.other), []string{"shop/" + c.named.GetName()}
			if c.none {
				p.Operators = append(p.Operators, "none")
			}
			if containersOf(c.other)[0].ImageName == "helm-operator" {
				p.facts.Operators = []cluster.Operator{{Deployment: c.other}}
			}
			legacy := obj("legacy", "web")
			p.addOperators(objects(c.named), objects(legacy))
			c.want.Check(t, p.result.Findings)
			equal(t, c.stops, p.journal.Refs(journal.Operator))
			equal(t, p.blocked() == nil, requireNoStranger(p.strangers(p.deployments), legacy) == nil)
		})
	}
}

func TestAnOperatorInAStatefulSetIsNotOverlooked(t *testing.T) {
	p, _ := newPlan(t)
	known, other := parse(deployment("operator", "fluxcd/helm-operator")), parse(deployment("other", "fluxcd/helm-operator"))
	other.SetKind("StatefulSet")
	p.deployments, p.statefulSets = objects(known), objects(other)
	p.addOperators(nil, objects(obj("legacy", "web")))
	rulestest.Raises("operator-not-found").Saying("StatefulSet shop/other").Check(t, p.result.Findings)
}

func TestATillerReleaseInAnotherNamespace(t *testing.T) {
	const there = "spec: {releaseName: shop-web, targetNamespace: ops, storageNamespace: ops}"
	for spec, want := range map[string]rulestest.Want{
		namesWeb: rulestest.Raises("release-identity-differs").Saying("needs shop-web, ops and ops$"), there: {},
	} {
		legacy, stored := obj("legacy", "web"), history(deployed)
		stored.Store = tillerStore
		p := &plan{command: newCommand(), helm2: kube.Histories{"shop-web": {stored}}}
		p.facts = &cluster.Facts{Legacy: objects(legacy), V2: []cluster.Release{{Name: "shop-web", Namespace: "ops", Store: tillerStore}}}
		p.checkout = viewOf(t, p.command, doc("HelmRelease", "web", spec))
		must(t, p.chooseReleases())
		want.Check(t, p.result.Findings)
		if spec == there {
			equal(t, 1, len(p.toConvert()))
			p.checkOneOwner(objects(legacy), []*journal.Entry{p.releases[0].Entry}, objects(obj("HelmRelease", "web")))
			rulestest.Raises("legacy-object-is-back").Check(t, p.result.Findings)
		}
	}
}

func TestAJournalThatWouldNotFit(t *testing.T) {
	p, _ := newPlan(t)
	for i := range 20000 {
		p.journal.Releases = append(p.journal.Releases, entry(fmt.Sprint("release-", i), journal.Pending))
	}
	p.checkJournalFits()
	rulestest.Raises("journal-too-large").Saying("20001 releases").Check(t, p.result.Findings)
}

func TestAnOperatorIsToldByAnyOfItsOwnFlags(t *testing.T) {
	for flag, want := range map[string]bool{
		"--log-release-diffs": true, "--update-chart-deps=false": true, "--helm-repository-import=v3:/a": true, "--git-default-ref=main": true,
		"--status-update-interval=1m": false, "--tiller-namespace=a": false, "--workers=4": false,
	} {
		equal(t, want, len(newCommand().strangers(objects(parse(deployment("a", "example.com/ours", flag))))) == 1)
	}
}

func TestThePlanSaysThatAControllerWillStayStopped(t *testing.T) {
	p, _ := newPlan(t)
	p.journal.Controllers[1].Replicas = 0
	p.describe()
	equal(t, "[stop fluxd shop/flux leave the Helm Operator shop/operator stopped, as it was; no later command starts it]", p.result.Actions[2:4])
}

// A mirrored image may have any tag, and no label of Flux's.
func TestAFluxOfUnknownVersionIsTakenForTheOldestThatItMayBe(t *testing.T) {
	for _, c := range []struct{ served, written, configured, want string }{
		{served: "v2beta1", written: "v2beta1", want: "0.41"},
		{served: "v2beta1", written: "v2beta1", configured: "2.3", want: "0.41"},
		{served: "v2beta1", written: "v2beta1", configured: "2.1", want: "2.1"},
		{served: "v2beta1 v2beta2 v2", written: "v2", want: "2.3"},
		{served: "v2beta1 v2beta2 v2", written: "v2", configured: "2.5", want: "2.5"},
	} {
		p, rel := newPlan(t)
		p.checkout.repo.Config.FluxVersion, rel.origin.ID.APIVersion = c.configured, fluxapi.HelmGroup+"/"+c.written
		for version := range strings.FieldsSeq(c.served) {
			p.facts.Server.APIs = append(p.facts.Server.APIs, fluxapi.HelmGroup+"/"+version)
		}
		equal(t, c.want, p.target(rel).Name)
	}
}

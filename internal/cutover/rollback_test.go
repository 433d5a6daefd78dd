package cutover

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

var runningTiller = []cluster.Tiller{{Store: tillerStore, Deployment: obj("Deployment", "tiller", running)}}

func decideRollback(c *command, seen rollbackFacts) *rollbackPlan {
	p := &rollbackPlan{command: c, seen: seen}
	p.decideControllers()
	p.decideReleases()
	p.describe()
	return p
}

func TestRollbackOfARelease(t *testing.T) {
	const (
		deletes  = "suspend and delete the HelmRelease"
		restores = "restore the legacy object"
	)
	hr, legacy, one, two := obj("HelmRelease", "web"), obj("legacy", "web"), history(deployed), history(superseded, deployed)
	copies := []ref{kube.RefOf(legacy)}
	noWayBack := rulestest.Raises("no-way-back")
	for name, c := range map[string]struct {
		tiller, continued bool
		live              []*object
		records           releaseRecords
		steps             string
		want              rulestest.Want
	}{
		"adopted":       {live: objects(hr, legacy), records: releaseRecords{helm3: two}, steps: deletes},
		"handed over":   {live: objects(hr), records: releaseRecords{helm3: two, copies: copies}, steps: deletes + ", " + restores},
		"no copy":       {records: releaseRecords{helm3: two}, steps: restores, want: noWayBack.Saying("so is its copy")},
		"no records":    {live: objects(legacy), want: noWayBack.Saying("Helm v3 has no records")},
		"Tiller's gone": {tiller: true, live: objects(legacy), records: releaseRecords{helm3: two}, want: noWayBack.Saying("last revision")},
		"half upgraded": {live: objects(hr, legacy), records: releaseRecords{helm3: history(deployed, failed)}, steps: deletes + ", undo the failed upgrade"},
		"uninstalled": {
			live: objects(legacy), records: releaseRecords{backedUp: one}, steps: "create its missing objects", want: rulestest.Raises("release-uninstalled"),
		},
		"an unread database": {
			true, false, objects(legacy), releaseRecords{helm2Unread: true, helm3: two}, "delete Helm v3's records", rulestest.Raises("back-to-helm2"),
		},
		"never reached":  {tiller: true, live: objects(legacy), records: releaseRecords{helm2: one}},
		"Helm v3's own":  {tiller: true, continued: true, live: objects(legacy), records: releaseRecords{helm2: one, helm3: two}},
		"back to Tiller": {true, false, objects(legacy), releaseRecords{helm2: one, helm3: two}, "delete Helm v3's records", rulestest.Raises("back-to-helm2")},
	} {
		t.Run(name, func(t *testing.T) {
			e := entry("web", journal.Adopted)
			if name == "never reached" {
				e.State = journal.Pending
			}
			if c.tiller {
				e.Tiller, e.Continued = &tillerStore, c.continued
			}
			live := snapshot(append(c.live, obj("Deployment", "flux", running), obj("Deployment", "operator", running))...)
			p := decideRollback(newCommand(e), rollbackFacts{live: live, tillers: runningTiller, records: map[string]releaseRecords{"shop/web": c.records}})
			c.want.Check(t, p.result.Findings)
			equal(t, c.steps, strings.Join(p.result.Releases[0].Steps, ", "))
			if p.blocked() == nil {
				equal(t, c.steps != "", p.returnsReleases())
			}
		})
	}
}

func TestRollbackOfControllers(t *testing.T) {
	const steps = "take each release through its steps, with the old controllers down; "
	flux, operator, k := obj("Deployment", "flux", stopped), obj("Deployment", "operator", stopped), obj("Kustomization", "apps")
	for name, c := range map[string]struct {
		prepare func(*journal.Journal, *rollbackFacts)
		live    []*object
		actions string
		want    rulestest.Want
	}{
		"before the merge": {live: objects(flux, operator), actions: steps + "start fluxd shop/flux; start the Helm Operator shop/operator"},
		"after the merge": {
			prepare: func(j *journal.Journal, _ *rollbackFacts) { j.Merged, j.Created = "abc", []ref{kube.RefOf(k)} },
			live:    objects(flux, operator, k),
			actions: "suspend Kustomization shop/apps; " + steps + "delete the other objects that the hand-over created; wait for the revert of the merge",
		},
		"a Kustomization has taken the place of a fluxd that is gone": {
			live:    objects(operator, k, obj("HelmRelease", "web", byKustomization)),
			actions: "suspend Kustomization shop/apps; " + steps + "start Kustomization shop/apps; start the Helm Operator shop/operator",
		},
		"no fluxd":    {live: objects(operator), want: rulestest.Raises("flux-v1-gone").Saying("^fluxd")},
		"no operator": {live: objects(flux), want: rulestest.Raises("flux-v1-gone").Saying("^the Helm Operator")},
		"no CRD": {
			prepare: func(_ *journal.Journal, seen *rollbackFacts) { seen.unserved = cluster.LegacyKinds[2:] },
			live:    objects(flux, operator), want: rulestest.Raises("flux-v1-gone").Saying("does not serve"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			command, seen := newCommand(entry("web", journal.Pending)), rollbackFacts{live: snapshot(append(c.live, obj("legacy", "web"))...)}
			if c.prepare != nil {
				c.prepare(command.journal, &seen)
			}
			p := decideRollback(command, seen)
			c.want.Check(t, p.result.Findings)
			if p.blocked() == nil {
				equal(t, c.actions, strings.Join(p.result.Actions, "; "))
				equal(t, true, p.returnsReleases())
			}
		})
	}
}

func TestRevertedRevision(t *testing.T) {
	web, cart, misfit := doc("legacy", "web"), doc("legacy", "cart"), rulestest.Raises("revision-does-not-fit")
	for revision, c := range map[string]struct {
		neverAdopted int
		want         rulestest.Want
	}{
		web:                                     {},
		web + cart:                              {neverAdopted: 1},
		"":                                      {want: misfit.Saying("does not define legacy")},
		web + doc("HelmRelease", "web"):         {want: misfit.Saying("still defines")},
		web + cart + doc("HelmRelease", "cart"): {want: misfit.Saying("defines both")},
	} {
		p := &rollbackPlan{command: newCommand(entry("web", journal.Returned))}
		p.revert = &revisionCheck{command: p.command, helmReleases: objects(obj("HelmRelease", "cart", "spec: {releaseName: shop-cart}"))}
		p.checkReverted(viewOf(t, p.command, revision), "abc")
		c.want.Check(t, p.result.Findings)
		equal(t, c.neverAdopted, len(p.neverAdopted))
	}
}

func TestRollbackNoticesAMergeInGit(t *testing.T) {
	p := &rollbackPlan{command: newCommand(entry("web", journal.HandedOver))}
	p.noteMerge(viewOf(t, p.command, doc("legacy", "web")), "main", "abc")
	equal(t, false, p.awaitsRevert())
	p.noteMerge(viewOf(t, p.command, doc("HelmRelease", "web")), "main", "abc")
	equal(t, true, p.awaitsRevert())
	rulestest.Raises("merged-before-rollback").Check(t, p.result.Findings)
}

func TestOperatorWaitsUntilTheSyncShowsNoMerge(t *testing.T) {
	web := entry("web", journal.Returned)
	web.Synced = true
	for _, c := range []struct {
		live          kube.Snapshot
		waits, merged bool
	}{
		{live: snapshot(obj("legacy", "web", byFluxd))},
		{live: snapshot(obj("legacy", "web", "metadata.annotations: {fluxcd.io/ignore: 'true'}"))},
		{live: snapshot(obj("legacy", "web")), waits: true},
		{live: snapshot(obj("legacy", "web", byFluxd), obj("HelmRelease", "web")), merged: true},
		{merged: true},
	} {
		waitingFor, err := checkSynced(newCommand(web).journal, c.live)
		equal(t, fmt.Sprint(c.waits, c.merged), fmt.Sprint(waitingFor != "", errors.Is(err, errMerged)))
	}
}

func TestReturnedReleaseThatTheOperatorLeavesAlone(t *testing.T) {
	for h, want := range map[*cluster.History]rulestest.Want{
		nil: {}, history(superseded, deployed): {},
		history(deployed, failed): rulestest.Raises("returned-release-failed").Saying("helm -n shop rollback shop-web 1`"),
	} {
		p := &rollbackPlan{command: newCommand()}
		p.checkReturned(entry("web", journal.Returned), h)
		want.Check(t, p.result.Findings)
	}
}

func TestRollbackNeedsTiller(t *testing.T) {
	gone := rulestest.Raises("tiller-not-running")
	for name, c := range map[string]struct {
		tiller *object
		state  journal.State
		allow  []string
		want   rulestest.Want
	}{
		"removed":     {state: journal.Adopted, want: gone},
		"scaled to 0": {tiller: obj("Deployment", "tiller", stopped), state: journal.Adopted, want: gone},
		"its pod does not start": {
			tiller: obj("Deployment", "tiller", running, "status: {unavailableReplicas: 1}"), state: journal.Adopted, want: gone,
		},
		"the operator's own": {tiller: obj("Deployment", "operator", stopped), state: journal.Adopted},
		"outside":            {state: journal.Adopted, allow: []string{"shop/web"}},
		"never adopted":      {state: journal.Pending},
	} {
		t.Run(name, func(t *testing.T) {
			e := entry("web", c.state)
			e.Tiller = &tillerStore
			command := newCommand(e)
			command.Allow = c.allow
			seen := rollbackFacts{
				live:    snapshot(obj("legacy", "web"), obj("Deployment", "flux"), obj("Deployment", "operator")),
				records: map[string]releaseRecords{"shop/web": {helm2: history(deployed), helm3: history(superseded, deployed)}},
			}
			if c.tiller != nil {
				seen.tillers = []cluster.Tiller{{Store: tillerStore, Deployment: c.tiller}}
			}
			findings := decideRollback(command, seen).result.Findings
			c.want.Check(t, subset.Where(findings, func(f report.Finding) bool { return f.Severity == blocker }))
		})
	}
}

func TestASyncThatWasNeverStoppedOwesNoProof(t *testing.T) {
	up, down := obj("Deployment", "flux", running), obj("Deployment", "flux", stopped)
	equal(t, true, stoppedNothing(newCommand(entry("web", journal.Pending)).journal, snapshot(up)))
	equal(t, false, stoppedNothing(newCommand(entry("web", journal.Pending)).journal, snapshot(down)))
	equal(t, false, stoppedNothing(newCommand(entry("web", journal.Returned)).journal, snapshot(up)))
}

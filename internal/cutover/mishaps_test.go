package cutover

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/storage"
)

// These are states that two mishaps in a row lead to. Package sequencetest plays many more, at random.

func scaledDown(document string) *object {
	return parse(strings.Replace(document, "replicas: 1", "replicas: 0", 1))
}

// held is a Deployment as a hand-over leaves it.
func held(document string) *object {
	o := scaledDown(document)
	o.SetAnnotations(map[string]string{kube.SkipByFlux: "disabled", kube.SkipByFluxd: "true"})
	return o
}

func TestARunRefusesControllersThatALostJournalHasStopped(t *testing.T) {
	refused := rulestest.Raises("journal-gone")
	operator, flux := held(deployment("operator", "fluxcd/helm-operator")), held(deployment("flux", "fluxcd/flux"))
	for name, c := range map[string]struct {
		deployment, kustomization *object
		want                      rulestest.Want
	}{
		"the operator":            {deployment: operator, want: refused.Saying("shop/operator is held")},
		"fluxd":                   {deployment: flux, want: refused.Saying("shop/flux is held")},
		"a fluxd that was let go": {deployment: flux, kustomization: obj("Kustomization", "apps")},
		"another team's operator": {deployment: held(deployment("theirs", "fluxcd/helm-operator", "--allow-namespace=theirs"))},
		"one scaled down by hand": {deployment: scaledDown(deployment("a", "fluxcd/helm-operator"))},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newPlan(t)
			p.journal.Phase, p.deployments = journal.NotStarted, objects(c.deployment)
			p.journal.AddController(c.kustomization, journal.Kustomization, "")
			p.addControllers(nil, nil, nil)
			c.want.Check(t, p.result.Findings)
		})
	}
}

func TestRollbackWithNoJournalNamesAStoppedFluxd(t *testing.T) {
	s := newShop(t)
	must(t, s.client.Put(t.Context(), held(deployment("flux", "fluxcd/flux")), false))
	_, err := s.rollBack()
	fails(t, "shop/flux was stopped by a hand-over", err)
	status, err := Status(t.Context(), s.live(s.Config), s.opts)
	must(t, err)
	rulestest.Raises("journal-gone").Saying("shop/flux is held").Check(t, status.Findings)
	equal(t, "[]", status.NextSteps)
}

func TestNoCommandGoesOnWithAnAdoptedReleaseThatIsGone(t *testing.T) {
	gone := rulestest.Raises("adopted-release-gone").Saying("shop-web has been uninstalled")
	for name, c := range map[string]struct {
		records []*cluster.History
		allow   []string
		want    rulestest.Want
	}{
		"installed":      {records: []*cluster.History{history(superseded, deployed)}},
		"uninstalled":    {want: gone},
		"installed anew": {records: []*cluster.History{history(deployed)}, want: gone},
		"allowed":        {allow: []string{"shop/web"}},
	} {
		t.Run(name, func(t *testing.T) {
			command := newCommand(entry("web", journal.HandedOver))
			command.Allow, command.journal.Releases[0].After = c.allow, 2
			command.checkStillInstalled(kube.Histories{"shop-web": c.records})
			c.want.Check(t, command.result.Findings)
		})
	}
}

func TestRollbackCreatesTheObjectsAfterStorageRestore(t *testing.T) {
	s := newShop(t)
	file := s.handOver()
	s.remove(refTo("ConfigMap", "settings"), refTo("Secret", recordName(1)))
	restored, err := storage.Restore(t.Context(), s.live(s.Config), storage.RestoreOptions{Backup: file, Write: true})
	must(t, err)
	equal(t, true, strings.Contains(fmt.Sprint(restored.NextSteps), "Only records are back"))
	rulestest.Raises("release-uninstalled").Check(t, s.requireReturned().confirmed)
	equal(t, "hello", s.at("ConfigMap", "settings", "data", "greeting"))
}

func TestRollbackRestoresNoFailedRevisionFromAResumedRun(t *testing.T) {
	s := newShop(t)
	s.handOver()
	s.create(record(2, failed, settings("bad")))
	resumed, records := s.open(s.Config), []ref{refTo("Secret", recordName(1)), refTo("Secret", recordName(2))}
	must(t, resumed.backUp(t.Context(), records))
	s.remove(append(records, refTo("ConfigMap", "settings"))...)
	s.opts.FromBackup = resumed.Backup
	rulestest.Want{}.Check(t, s.requireReturned().Findings)
	equal(t, "hello absent", s.at("ConfigMap", "settings", "data", "greeting")+" "+s.at("Secret", recordName(2)))
}

func TestRollbackSaysThatTheSyncIsGone(t *testing.T) {
	s := newShop(t)
	s.handOver(func(j *journal.Journal) { j.AddController(obj("Kustomization", "apps"), journal.Kustomization, "") })
	rulestest.Raises("sync-gone").Saying("Kustomization shop/apps").Check(t, s.requireReturned().confirmed)
}

// change saves the journal with a change.
func (s *shop) change(change func(*journal.Journal)) {
	s.t.Helper()
	session := s.open(s.Config)
	change(session.journal)
	must(s.t, session.save(s.t.Context()))
}

func TestRollbackUndoesAnUpgradeThatASyncOfTheMergeBegan(t *testing.T) {
	s := newShop(t)
	s.handOver()
	s.change(func(j *journal.Journal) { j.Releases[0].State = journal.Returned })
	s.create(record(2, failed, settings("bad")))
	must(t, s.client.Put(t.Context(), parse(settings("bad")), true))
	s.requireReturned()
	equal(t, "hello", s.at("ConfigMap", "settings", "data", "greeting"))
}

// A run has stopped fluxd, and ended before the operator's turn. Had someone merged since, fluxd would prune.
func TestRollbackStartsNoSyncWhileTheOperatorRuns(t *testing.T) {
	s := newShop(t)
	operator, flux := deployment("operator", "fluxcd/helm-operator"), deployment("flux", "fluxcd/flux")
	s.create(operator, doc("legacy", "web", byFluxd), record(1, deployed, ""))
	must(t, s.client.Put(t.Context(), held(flux), false))
	s.change(func(j *journal.Journal) {
		j.Phase, j.Releases = journal.HandingOver, []*journal.Entry{entry("web", journal.Pending)}
		j.Releases[0].Synced = true
		j.AddController(parse(flux), journal.Fluxd, "main")
		j.AddController(parse(operator), journal.Operator, "")
	})
	whileSyncing := ""
	s.opts.Timeout, s.opts.Waiting = time.Second, func(what string) {
		if strings.Contains(what, "fluxd to apply") {
			whileSyncing = s.at("Deployment", "operator", "spec", "replicas")
		}
	}
	// The annotation from before the run proves nothing.
	rulestest.Raises("sync-left-stopped").Check(t, s.requireReturned().Findings)
	equal(t, "0", whileSyncing)
}

func TestARollbackThatStopsTheOperatorIsUnfinishedUntilItRuns(t *testing.T) {
	s := newShop(t)
	s.handOver()
	s.requireReturned()
	s.change(func(j *journal.Journal) { j.SyncStopped, j.Merged = true, "reverted" })
	cut := s.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if kubetest.IsWrite(r) && strings.HasSuffix(r.URL.Path, "/operator") {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "no more", http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	})
	result, err := Rollback(t.Context(), s.live(cut), s.opts)
	fails(t, "run the rollback again", err)
	equal(t, "rolling-back 0", fmt.Sprint(result.Phase, " ", s.at("Deployment", "operator", "spec", "replicas")))
	s.requireReturned()
}

func TestConvertedRecordsThatAStoppedSyncHasKeptGoWithTheNextRollback(t *testing.T) {
	web := entry("web", journal.Returned)
	web.Tiller = &tillerStore
	p := &rollbackPlan{command: newCommand(web)}
	p.checkReturned(web, history(deployed, failed))
	rulestest.Want{}.Check(t, p.result.Findings)

	p.journal.Phase, p.journal.SyncStopped = journal.RolledBack, true
	next := p.journal.Next()
	web.Continued = true
	equal(t, "true false", fmt.Sprint(next.HasConverted(web), p.journal.HasConverted(web)))
}

// A killed run has deleted a chart, which source-controller has not let go yet.
func TestAnObjectThatIsBeingDeletedIsAppliedOnceItIsGone(t *testing.T) {
	s := newShop(t)
	for _, kind := range []string{"HelmChart", "HelmRelease"} {
		s.create(doc(kind, "web", withFinalizer))
		must(t, s.Client.Delete(t.Context(), obj(kind, "web")))
	}
	fails(t, "HelmRelease shop/web is being deleted", s.client.Apply(t.Context(), obj("HelmRelease", "web")))
	client := s.open(s.Config).client
	client.Waiting = func(string) {
		must(t, s.client.PatchMetadata(t.Context(), refTo("HelmChart", "web"), kube.Fields{"finalizers": nil}))
	}
	must(t, client.Apply(t.Context(), obj("HelmChart", "web")))
	equal(t, "<nil>", s.at("HelmChart", "web", "metadata", "deletionTimestamp"))
}

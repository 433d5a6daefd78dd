package cutover

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/storage"
	"fluxmigrate/internal/tiller/tillertest"
)

// No controller runs in these tests, so each also shows that a rollback needs none.

func TestRollbackWithTheBackupAlone(t *testing.T) {
	for _, hasJournal := range []bool{true, false} {
		t.Run(fmt.Sprint("with a journal in it: ", hasJournal), func(t *testing.T) {
			s := newShop(t)
			file := s.handOver()
			if !hasJournal {
				file = withoutJournal(t, file)
			}
			s.remove(journal.Ref("shop"), (&command{Options: s.opts}).copyRef(refTo("legacy", "web")))
			_, err := s.rollBack()
			fails(t, "shop/operator was stopped by a hand-over, whose journal is not in shop", err)
			s.opts.Namespace, s.opts.FromBackup = fmt.Sprint("uninstalled-", hasJournal), file
			rulestest.Want{}.Check(t, s.requireReturned().Findings)
		})
	}
}

// withoutJournal returns the backup as the first release of migrate wrote it.
func withoutJournal(t *testing.T, name string) string {
	t.Helper()
	var all []*object
	header, err := backup.Cutover.ReadFile(name, func(o *object) { all = append(all, o) })
	must(t, err)
	file, err := backup.Cutover.Create(name+".old", header.Cluster)
	must(t, err)
	for _, o := range slices.DeleteFunc(all, journal.IsJournal) {
		must(t, file.Add(o))
	}
	must(t, file.Close())
	return name + ".old"
}

func TestRollbackRestoresAnUninstalledRelease(t *testing.T) {
	s := newShop(t)
	file := s.handOver()
	s.remove(refTo("ConfigMap", "settings"), refTo("Secret", recordName(1)))
	result, err := s.rollBack()
	fails(t, "blockers", err)
	rulestest.Raises("no-way-back").Saying("has been uninstalled.*backup.jsonl").Check(t, result.Findings)

	s.opts.FromBackup = file
	rulestest.Raises("release-uninstalled").Check(t, s.requireReturned().confirmed)
	equal(t, "hello", s.at("ConfigMap", "settings", "data", "greeting"))
	equal(t, "shop-web", s.at("ConfigMap", "settings", "metadata", "annotations", releaseNameKey))
	equal(t, deployed, s.at("Secret", recordName(1), "metadata", "labels", "status"))
}

func TestStorageRestoreReadsTheBackupOfARun(t *testing.T) {
	s := newShop(t)
	opts := storage.RestoreOptions{Backup: s.handOver(), Write: true}
	s.remove(refTo("Secret", recordName(1)))
	s.create(record(2, deployed, ""))
	for _, want := range []string{"absent", "deployed"} {
		result, err := storage.Restore(t.Context(), s.live(s.Config), opts)
		must(t, err)
		rulestest.Want{}.Check(t, result.Findings)
		equal(t, want, s.at("Secret", recordName(1), "metadata", "labels", "status"))
		s.remove(refTo("Secret", recordName(2)))
	}
}

func TestRollbackUndoesAFailedUpgrade(t *testing.T) {
	bad := doc("ConfigMap", "settings", "data: {greeting: bad, added: bad}")
	fail := func(s *shop) {
		s.handOver()
		s.create(record(2, failed, bad+doc("ConfigMap", "new")+doc("ConfigMap", "never-made")), doc("ConfigMap", "new"))
		must(s.t, s.client.Put(s.t.Context(), obj("ConfigMap", "settings", "data: {greeting: bad, added: bad, by-hand: kept}"), true))
	}
	t.Run("the objects are put back", func(t *testing.T) {
		s := newShop(t)
		fail(s)
		result := s.requireReturned()
		equal(t, "map[by-hand:kept greeting:hello] absent", s.at("ConfigMap", "settings", "data")+" "+s.at("Secret", recordName(2)))
		rulestest.Raises("object-not-put-back").Saying("ConfigMap shop/new, which stays").Check(t, result.Findings)
		equal(t, 1, len(result.Findings))
	})
	t.Run("or each is named", func(t *testing.T) {
		s := newShop(t)
		fail(s)
		session := s.open(s.User(t, map[string][]rbacv1.PolicyRule{"": {kubetest.Allow("get list", "", "configmaps secrets")}}))
		r := &rollback{session: session, plan: &rollbackPlan{command: session.command}}
		must(t, inOrder(t.Context(), r.observeRecords, r.repairAll))
		rulestest.Raises("object-not-put-back").Saying("ConfigMap shop/settings: the permission to patch").Check(t, r.result.Findings)
		equal(t, failed, s.at("Secret", recordName(2), "metadata", "labels", "status"))
	})
}

// Someone has deleted the active HelmRelease. A helm-controller that came back would uninstall its release.
func TestRollbackSuspendsAHelmReleaseThatIsBeingDeleted(t *testing.T) {
	s := newShop(t)
	s.handOver()
	must(t, s.Client.Delete(t.Context(), obj("HelmRelease", "web")))
	s.requireReturned()
}

func TestRollbackLeavesASyncStoppedThatGivesNoProof(t *testing.T) {
	s := newShop(t)
	k := doc("Kustomization", "apps", "spec: {sourceRef: {kind: GitRepository, name: a}}")
	s.create(k)
	s.handOver(func(j *journal.Journal) { j.AddController(parse(k), journal.Kustomization, "") })
	rulestest.Raises("sync-left-stopped").Saying("source-controller is down").Check(t, s.requireReturned().Findings)
	equal(t, "true", s.at("Kustomization", "apps", "spec", "suspend"))

	// Its controllers are up, and it never applies anything.
	for _, name := range []string{"source-controller", "kustomize-controller"} {
		d := s.CreateYAML(t, "shop", deployment(name, name))[0]
		d.Object["status"] = map[string]any{"replicas": int64(1), "readyReplicas": int64(1), "availableReplicas": int64(1)}
		must(t, s.Client.Status().Update(t.Context(), d))
	}
	s.opts.Timeout = 2 * time.Second
	rulestest.Raises("sync-left-stopped").Saying("Kustomization shop/apps to apply").Check(t, s.requireReturned().Findings)
	equal(t, "true", s.at("Kustomization", "apps", "spec", "suspend"))

	// With nothing left to wait for, the rollback is complete.
	s.remove(refTo("Kustomization", "apps"))
	rulestest.Want{}.Check(t, s.requireReturned().Findings)
	equal(t, "[Nothing to roll back.]", s.requireReturned().NextSteps)
}

func TestABackupThatAKillHasLeftIsNumbered(t *testing.T) {
	s := newShop(t)
	must(t, s.open(s.Config).backUp(t.Context(), []ref{{Kind: "Namespace", Name: "shop"}}))
	whole, err := os.ReadFile(s.opts.Backup)
	must(t, err)
	for i, left := range [][]byte{whole, whole[:len(whole)-100], nil} {
		must(t, os.WriteFile(s.opts.Backup, left, 0o600))
		session := s.open(s.Config)
		must(t, session.backUp(t.Context(), nil))
		equal(t, fmt.Sprintf("-%d.jsonl", i+2), session.Backup[len(session.Backup)-8:])
	}
	must(t, os.WriteFile(s.opts.Backup, []byte("someone's notes"), 0o600))
	fails(t, "file exists", s.open(s.Config).backUp(t.Context(), nil))
}

// A finalizer has held up the run's deletion. Once its owner let go, the restarted operator would uninstall the release.
func TestRollbackReplacesALegacyObjectThatIsBeingDeleted(t *testing.T) {
	s := newShop(t)
	s.handOver()
	s.create(doc("legacy", "web", "metadata.finalizers: [example.com/audit]"))
	t.Cleanup(func() {
		must(t, s.client.PatchMetadata(context.Background(), refTo("legacy", "web"), kube.Fields{"finalizers": nil}))
	})
	must(t, s.Client.Delete(t.Context(), obj("legacy", "web")))
	s.requireReturned()
	equal(t, "<nil>", s.at("legacy", "web", "metadata", "deletionTimestamp"))
	equal(t, "[example.com/audit]", s.at("legacy", "web", "metadata", "finalizers"))
}

// refusing is a connection on which the server gives this answer to each write of a resource.
func (s *shop) refusing(resource string, code int, message string) *cluster.Live {
	live := s.live(s.Proxy(s.t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Method == http.MethodGet || !strings.Contains(r.URL.Path, resource) {
			forward.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "message": %q}`, code, message)
	}))
	live.Retries = 0
	return live
}

func TestRollbackChangesNothingIfALegacyObjectCannotComeBack(t *testing.T) {
	s := newShop(t)
	s.handOver()
	s.opts.Timeout = 2 * time.Second
	policy := s.refusing("/helm.fluxcd.io/", http.StatusBadRequest, `admission webhook "policy.example" denied the request`)
	result, err := Rollback(t.Context(), policy, s.opts)
	fails(t, "blockers", err)
	rulestest.Raises("object-rejected").Saying("legacy HelmRelease shop/web: the admission webhook").Check(t, result.Findings)
	equal(t, "false web", fmt.Sprint(result.Changed, " ", s.at("HelmRelease", "web", "metadata", "name")))
}

// The webhook may be the very thing that the failed upgrade has broken.
func TestAWebhookThatIsDownHoldsUpNoRollback(t *testing.T) {
	s := newShop(t)
	s.handOver()
	s.create(record(2, failed, settings("bad")))
	s.opts.Timeout = 2 * time.Second
	down := s.refusing("/configmaps/settings", http.StatusInternalServerError,
		`Internal error occurred: failed calling webhook "policy.example": no endpoints available`)
	session := s.open(down.Config())
	r := &rollback{session: session, plan: &rollbackPlan{command: session.command}}
	must(t, inOrder(t.Context(), r.observeRecords, r.repairAll))
	rulestest.Raises("object-not-put-back").Saying(`settings: the webhook "policy.example" does not answer`).Check(t, r.result.Findings)
}

func TestRollbackWhileTheJournalsNamespaceIsBeingDeleted(t *testing.T) {
	s := newShop(t)
	s.opts.FromBackup, s.opts.Namespace = s.handOver(), s.Namespace(t, "uninstalled")
	must(t, s.Client.Delete(t.Context(), parse("{apiVersion: v1, kind: Namespace, metadata: {name: "+s.opts.Namespace+"}}")))
	_, err := s.rollBack()
	fails(t, "is being deleted; wait until it is gone, or pass another --journal-namespace", err)
	s.opts.Namespace += "-other"
	s.requireReturned()
}

// Tiller compares its own manifests, so the operator's next upgrade leaves what Flux v2 has changed.
func TestRollbackToTillerNamesWhatAnUpgradeThatWorkedHasChanged(t *testing.T) {
	s := newShop(t)
	tillers := tillertest.Revision("shop", "shop-web", 1, hapi.Status_DEPLOYED)
	tillers.Manifest = settings("hello") + doc("ConfigMap", "same")
	s.Create(t, tillertest.ConfigMap("shop", tillers))
	s.create(record(2, deployed, settings("bad")+doc("ConfigMap", "same")))
	session, web := s.open(s.Config), entry("web", journal.HandedOver)
	web.Tiller, session.journal.Releases = &cluster.Store{Namespace: "shop", Driver: cluster.ConfigMaps}, []*journal.Entry{web}
	r := &rollback{session: session, plan: &rollbackPlan{command: session.command}}
	must(t, inOrder(t.Context(), r.observeRecords, r.repairAll))
	rulestest.Raises("object-not-put-back").Saying(`changes ConfigMap settings \(data.greeting\)`).Check(t, r.result.Findings)
	equal(t, 1, len(r.result.Findings))
}

// The operator connects to Tiller before it does anything, whichever Helm its releases use.
func TestRollbackWarnsOfAnOperatorThatWillWaitForTiller(t *testing.T) {
	s := newShop(t)
	s.handOver()
	s.opts.DryRun = true
	for _, c := range []struct {
		flag string
		want rulestest.Want
	}{{"--workers=2", rulestest.Raises("operator-waits-for-tiller").Saying("shop/operator")}, {flag: "--enabled-helm-versions=v3"}} {
		must(t, s.client.Put(t.Context(), held(deployment("operator", "fluxcd/helm-operator", c.flag)), true))
		result, err := s.rollBack()
		must(t, err)
		c.want.Check(t, result.Findings)
	}
}

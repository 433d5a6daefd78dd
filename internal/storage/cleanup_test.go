package storage_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/storage"
	"fluxmigrate/internal/tiller/tillertest"
)

func (f *fixture) cleanupOptions() storage.CleanupOptions {
	return storage.CleanupOptions{Settings: f.opts.Settings, Write: true, Backup: filepath.Join(f.t.TempDir(), "backup.jsonl")}
}

func (f *fixture) cleanup(opts storage.CleanupOptions) *storage.Result {
	f.t.Helper()
	r, err := storage.Cleanup(f.t.Context(), f.live, opts)
	f.must(err)
	return r
}

func (f *fixture) restore(backup string) *storage.Result {
	f.t.Helper()
	r, err := storage.Restore(f.t.Context(), f.live, storage.RestoreOptions{Backup: backup, Write: true})
	f.must(err)
	return r
}

func TestCleanupDeletesOnlyWhatIsVerified(t *testing.T) {
	f := newFixture(t)
	f.release("limited", superseded, deployed)
	f.release("behind", deployed)
	f.release("deleted-since", deployed)
	f.Create(t, tillertest.Secret(f.tiller, tillertest.Revision(f.apps, "done", 1, deployed)))
	f.opts.MaxRevisions = 1
	f.convert()
	f.release("behind", superseded, deployed)
	f.release("deleted-since", hapi.Status_DELETED)
	f.release("never", deployed)
	before, converted := f.snapshot(f.tiller, false), f.snapshot(f.apps, true)
	states := func(done, limited string) []string {
		return list("behind blocked", "deleted-since blocked", "done "+done, "limited "+limited, "never blocked")
	}

	opts := f.cleanupOptions()
	opts.Write = false
	expect(t, f.cleanup(opts), states("to-delete", "blocked"), rulestest.Raises("history-not-converted"), rulestest.Raises("release-not-converted"))
	equal(t, before, f.snapshot(f.tiller, false))

	opts.Write, opts.DropHistory = true, true
	expect(t, f.cleanup(opts), states("deleted", "deleted"), rulestest.Raises("release-not-converted"))
	equal(t, len(before)-3, len(f.snapshot(f.tiller, false)))
	equal(t, converted, f.snapshot(f.apps, true))
	info, err := os.Stat(opts.Backup)
	f.must(err)
	equal(t, 0o600, info.Mode().Perm())

	expect(t, f.restore(opts.Backup), list("done restored", "limited restored"))
	expect(t, f.restore(opts.Backup), list("done unchanged", "limited unchanged"))
	equal(t, before, f.snapshot(f.tiller, false))

	if _, err := storage.Cleanup(t.Context(), f.live, opts); err == nil || !strings.Contains(err.Error(), "cannot create the backup") {
		t.Errorf("an existing backup: err = %v", err)
	}
	equal(t, before, f.snapshot(f.tiller, false))
	f.release("limited", failed)
	expect(t, f.restore(opts.Backup), list("done unchanged", "limited blocked"), rulestest.Raises("restore-conflict"))
}

// The operator upgrades each release after a rollback, and Tiller then supersedes the revision that the backup has.
func TestRestoreLeavesAReleaseThatTillerHasUpgradedSince(t *testing.T) {
	f := newFixture(t)
	f.release("web", superseded, deployed)
	f.convert()
	opts := f.cleanupOptions()
	_, err := storage.Cleanup(t.Context(), f.live, opts)
	f.must(err)
	// No record of the backup is in the way of this one, which belongs to another install.
	reinstalled := tillertest.Revision(f.apps, "web", 3, deployed)
	reinstalled.Info.FirstDeployed.Seconds++
	f.store(reinstalled)
	expect(t, f.restore(opts.Backup), list("web blocked"), rulestest.Raises("restore-conflict").Saying("web.v3 is of another install"))

	f.release("web", superseded, superseded, deployed)
	before := f.snapshot(f.tiller, true)
	expect(t, f.restore(opts.Backup), list("web unchanged"))
	equal(t, before, f.snapshot(f.tiller, true))
}

func TestCleanupAfterHelmV3HasPrunedEveryCopy(t *testing.T) {
	f := newFixture(t)
	f.installShop(unedited)
	f.convert()
	for build := range 2 {
		_, err := f.upgrade(build, 2)
		f.must(err)
	}
	equal(t, list("3 superseded", "4 deployed"), f.history("web"))
	expect(t, f.convert(), list("web continued"))
	opts := f.cleanupOptions()
	expect(t, f.cleanup(opts), list("web blocked"), rulestest.Raises("history-not-converted"))
	opts.DropHistory = true
	expect(t, f.cleanup(opts), list("web deleted"))
}

func TestCleanupRefusesWhileALegacyObjectUsesHelmV2(t *testing.T) {
	for name, c := range map[string]struct {
		object string
		want   storage.State
	}{
		"generation 1": {"apiVersion: helm.integrations.flux.weave.works/v1alpha2, kind: FluxHelmRelease", storage.Blocked},
		"generation 2": {"apiVersion: flux.weave.works/v1beta1, kind: HelmRelease, spec: {helmVersion: v3}", storage.Blocked},
		"unset":        {"apiVersion: helm.fluxcd.io/v1, kind: HelmRelease", storage.Blocked},
		"Helm v3":      {"apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, spec: {helmVersion: v3}", storage.Deleted},
		"another name": {"apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, spec: {releaseName: other}", storage.Deleted},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.InstallLegacyCRDs(t)
			f.CreateYAML(t, f.apps, fmt.Sprintf("{metadata: {name: web}, %s}", c.object))
			f.release(f.apps+"-web", deployed)
			f.convert()
			r := f.cleanup(f.cleanupOptions())
			equal(t, c.want, r.Releases[0].State)
			if c.want == storage.Blocked {
				rulestest.Raises("release-used-through-helm2").Check(t, r.Findings)
			}
			equal(t, c.want == storage.Blocked, len(f.snapshot(f.tiller, false)) == 1)
		})
	}
}

func TestTillerGoesOnlyOnceItHoldsNothingUnconverted(t *testing.T) {
	f := newFixture(t)
	f.CreateYAML(t, f.tiller, tillerDeployment("")+`---
{apiVersion: v1, kind: Service, metadata: {name: tiller-deploy}, spec: {selector: {app: helm, name: tiller}, ports: [{port: 44134}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: other}, spec: {selector: {app: helm}, ports: [{port: 80}]}}`)
	cleanup := func() *storage.Result {
		opts := f.cleanupOptions()
		opts.RemoveTiller = true
		return f.cleanup(opts)
	}
	f.release("first", deployed)
	f.convert()
	f.release("second", deployed)
	r := cleanup()
	expect(t, r, list("first deleted", "second blocked"), rulestest.Raises("release-not-converted"), rulestest.Raises("tiller-kept"))
	equal(t, nil, r.Actions)

	f.convert()
	r = cleanup()
	objects := func(verb string) []string {
		return list(verb+" Service "+f.tiller+"/tiller-deploy", verb+" Deployment "+f.tiller+"/tiller-deploy")
	}
	equal(t, objects("removed"), r.Actions)
	equal(t, objects("created"), f.restore(r.Backup).Actions)
	equal(t, nil, f.restore(r.Backup).Actions)
}

func TestRestoreRefusesADamagedBackup(t *testing.T) {
	f := newFixture(t)
	f.release("web", deployed)
	f.convert()
	good, err := os.ReadFile(f.cleanup(f.cleanupOptions()).Backup)
	f.must(err)
	for want, data := range map[string][]byte{
		":1: not a backup":           []byte("kind: List\n"),
		":1: the backup has format":  bytes.Replace(good, []byte(`"version":1`), []byte(`"version":2`), 1),
		":3: the backup is damaged":  good[:bytes.LastIndex(good, []byte(`{"sha256"`))],
		":3: the checksum does not":  bytes.Replace(good, []byte("H4sI"), []byte("H4sJ"), 1),
		":4: more follows the end o": bytes.Repeat(good, 2),
	} {
		path := filepath.Join(t.TempDir(), "backup")
		f.must(os.WriteFile(path, data, 0o600))
		if _, err := storage.Restore(t.Context(), f.live, storage.RestoreOptions{Backup: path, Write: true}); err == nil || !strings.Contains(err.Error(), path+want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	equal(t, 0, len(f.snapshot(f.tiller, false)))
}

// Never change the file: it stands for the backups that users have.
func TestRestoreOpensFormatVersion1(t *testing.T) {
	f := newFixture(t)
	opts := storage.RestoreOptions{Backup: "testdata/backup-v1.jsonl"}
	if _, err := storage.Restore(t.Context(), f.live, opts); err == nil || !strings.Contains(err.Error(), "another cluster") {
		t.Fatalf("err = %v", err)
	}
	opts.OtherCluster = true
	r, err := storage.Restore(t.Context(), f.live, opts)
	f.must(err)
	expect(t, r, list("web to-restore"))
	equal(t, []int{1, 2}, r.Releases[0].Revisions)
}

func TestRemovingTillerWarnsOfAnOperatorThatWouldWaitForIt(t *testing.T) {
	f := newFixture(t)
	for _, o := range f.CreateYAML(t, f.tiller, tillerDeployment("")+`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: operator}, spec: {selector: {matchLabels: {a: b}}, template: {
  metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: fluxcd/helm-operator, args: [--tiller-namespace=`+f.tiller+`]}]}}}}`) {
		defer func() { _ = f.Client.Delete(t.Context(), o) }() // The server is shared.
	}
	opts := f.cleanupOptions()
	opts.RemoveTiller, opts.Write = true, false
	expect(t, f.cleanup(opts), nil, rulestest.Raises("operator-waits-for-tiller").Saying(f.tiller+"/operator"))
}

package storage_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/timestamppb"
	rbacv1 "k8s.io/api/rbac/v1"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/storage"
	"fluxmigrate/internal/tiller/tillertest"
)

func TestHistories(t *testing.T) {
	for name, c := range map[string]struct {
		statuses []hapi.Status_Code
		limit    int
		want     []string
		rules    []rulestest.Want
	}{
		"upgraded":         {[]hapi.Status_Code{superseded, deployed}, 0, list("1 superseded", "2 deployed"), nil},
		"several deployed": {[]hapi.Status_Code{deployed, failed, deployed}, 0, list("1 superseded", "2 failed", "3 deployed"), []rulestest.Want{rulestest.Raises("several-deployed")}},
		"pending":          {[]hapi.Status_Code{deployed, hapi.Status_PENDING_UPGRADE}, 0, list("1 deployed", "2 failed"), []rulestest.Want{rulestest.Raises("release-pending")}},
		"never deployed":   {[]hapi.Status_Code{failed}, 0, list("1 failed"), []rulestest.Want{rulestest.Raises("release-not-deployed")}},
		"deleted":          {[]hapi.Status_Code{superseded, hapi.Status_DELETED}, 0, list("1 superseded", "2 uninstalled"), nil},
		"limit of 3":       {[]hapi.Status_Code{superseded, deployed, failed, failed, failed}, 3, list("2 deployed", "4 failed", "5 failed"), []rulestest.Want{rulestest.Raises("history-limited")}},
		"limit of 1":       {[]hapi.Status_Code{deployed, failed, failed}, 1, list("1 deployed", "3 failed"), []rulestest.Want{rulestest.Raises("history-limited")}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.release("web", c.statuses...)
			f.opts.MaxRevisions = c.limit
			records := f.snapshot(f.tiller, true)

			plan, err := storage.Plan(t.Context(), f.live, f.opts)
			f.must(err)
			expect(t, plan, list("web to-convert"), c.rules...)
			equal(t, nil, f.history("web"))

			expect(t, f.convert(), list("web converted"), c.rules...)
			equal(t, c.want, f.history("web"))
			converted := f.snapshot(f.apps, true)
			expect(t, f.convert(), list("web unchanged"), c.rules...)
			equal(t, converted, f.snapshot(f.apps, true))
			equal(t, records, f.snapshot(f.tiller, true))
		})
	}
}

func TestSecretsGapsAndInterleavedNames(t *testing.T) {
	f := newFixture(t)
	f.Create(t, tillertest.Secret(f.tiller, tillertest.Revision(f.apps, "a", 1, superseded)),
		tillertest.Secret(f.tiller, tillertest.Revision(f.apps, "a.v2", 1, deployed)),
		tillertest.Secret(f.tiller, tillertest.Revision(f.apps, "a", 30, deployed)))
	for i := range 60 {
		f.release(fmt.Sprintf("page-%d", i), deployed)
	}
	f.opts.Names = list("a")
	expect(t, f.convert(), list("a converted"))
	equal(t, list("1 superseded", "30 deployed"), f.history("a"))
	f.opts.Names = list("page-7")
	expect(t, f.convert(), list("page-7 converted"))
	f.opts.Names = nil
	equal(t, 60, f.convert().Count(storage.Converted))

	f.opts.Names = list("paeg-7")
	if _, err := storage.Plan(t.Context(), f.live, f.opts); err == nil || !strings.Contains(err.Error(), `did you mean "page-7"`) {
		t.Errorf("err = %v", err)
	}
}

func TestHelmDriverConfigMap(t *testing.T) {
	f := newFixture(t)
	f.release("web", deployed)
	f.opts.Driver = cluster.ConfigMaps
	expect(t, f.convert(), list("web converted"))
	equal(t, "deployed", f.snapshot(f.apps, false)["configmap/sh.helm.release.v1.web.v1"].Labels["status"])
	expect(t, f.convert(), list("web unchanged"))
}

// oversize fits in Tiller's record and not in Helm v3's: base64 hides from gzip that the second file repeats the first.
func oversize(rel *hapi.Release) *hapi.Release {
	random := rand.NewChaCha8([32]byte{})
	for i := range 45 {
		noise := make([]byte, 10_000)
		_, _ = io.ReadFull(random, noise)
		rel.Chart.Files = append(rel.Chart.Files, &anypb.Any{TypeUrl: fmt.Sprint(i), Value: append(noise, noise...)})
	}
	return rel
}

func TestABadRecordBlocksOnlyItsRelease(t *testing.T) {
	f := newFixture(t)
	f.release("good", deployed)
	corrupt := func(name string, version int32, status hapi.Status_Code) {
		record := tillertest.ConfigMap(f.tiller, tillertest.Revision(f.apps, name, version, status))
		record.Data["release"] = base64.StdEncoding.EncodeToString([]byte("hunter2"))
		f.Create(t, record)
	}
	corrupt("old-corrupt", 1, superseded)
	corrupt("live-corrupt", 1, deployed)
	f.store(tillertest.Revision(f.apps, "old-corrupt", 2, deployed), tillertest.Revision(f.apps, "live-corrupt", 2, failed),
		oversize(tillertest.Revision(f.apps, "old-large", 1, superseded)), tillertest.Revision(f.apps, "old-large", 2, deployed),
		tillertest.Revision(f.apps, "live-large", 1, superseded), oversize(tillertest.Revision(f.apps, "live-large", 2, deployed)))

	r := f.convert()
	expect(t, r, list("good converted", "live-corrupt blocked", "live-large blocked", "old-corrupt blocked", "old-large blocked"),
		rulestest.Raises("helm3-record-too-large"), rulestest.Raises("tiller-record-corrupt"))
	equal(t, 1, len(f.snapshot(f.apps, false)))
	for _, name := range list("old-corrupt.v1", "live-corrupt.v1", "old-large.v1", "live-large.v2") {
		equal(t, true, strings.Contains(asJSON(t, r), name))
	}
	f.opts.SkipUnreadable = true
	expect(t, f.convert(), list("good unchanged", "live-corrupt blocked", "live-large blocked", "old-corrupt converted", "old-large converted"),
		rulestest.Raises("helm3-record-too-large"), rulestest.Raises("revision-left-out"), rulestest.Raises("tiller-record-corrupt"))
	equal(t, list("2 deployed"), f.history("old-large"))
}

func TestAnotherHelmV3ReleaseIsNeverOverwritten(t *testing.T) {
	for _, version := range []int32{1, 2, 9} {
		f := newFixture(t)
		other := tillertest.Revision(f.apps, "web", version, deployed)
		other.Info.FirstDeployed.Seconds++
		f.store(other)
		f.convert()
		f.must(f.Client.Delete(t.Context(), tillertest.ConfigMap(f.tiller, other)))
		before := f.snapshot(f.apps, true)

		f.store(tillertest.Revision(f.apps, "web", 2, superseded), tillertest.Revision(f.apps, "web", 3, deployed))
		expect(t, f.convert(), list("web blocked"), rulestest.Raises("helm3-release-exists"))
		equal(t, before, f.snapshot(f.apps, true))
	}
}

func TestCollisionsAndBadDestinations(t *testing.T) {
	f := newFixture(t)
	elsewhere := f.Namespace(t, "apps")
	f.release("twice", deployed)
	f.release("apart", deployed)
	f.store(tillertest.Revision("no-such-namespace", "lost", 1, deployed))
	f.Create(t, tillertest.Secret(f.tiller, tillertest.Revision(f.apps, "twice", 1, deployed)),
		tillertest.Secret(f.tiller, tillertest.Revision(elsewhere, "apart", 1, deployed)))
	expect(t, f.convert(), list("apart converted", "apart converted", "lost blocked", "twice blocked", "twice blocked"),
		rulestest.Raises("storage-access-refused"), rulestest.Raises("tiller-release-collision"))
	f.opts.Tiller.Driver, f.opts.Namespace = cluster.Secrets, f.apps
	expect(t, f.convert(), list("twice converted"))
}

// tillerDeployment has arguments such as "--storage=sql".
func tillerDeployment(args string) string {
	return `
apiVersion: apps/v1
kind: Deployment
metadata: {name: tiller-deploy, labels: {app: helm, name: tiller}}
spec:
  selector: {matchLabels: {app: helm, name: tiller}}
  template:
    metadata: {labels: {app: helm, name: tiller}}
    spec: {containers: [{name: tiller, image: "tiller:v2.17.0", args: [` + args + `]}]}
`
}

func TestARunningTillerMayStillFinish(t *testing.T) {
	f := newFixture(t)
	tiller := f.CreateYAML(t, f.tiller, tillerDeployment(""))[0]
	tiller.Object["status"] = map[string]any{"replicas": int64(1)}
	f.must(f.Client.Status().Update(t.Context(), tiller))
	pending := tillertest.Revision(f.apps, "web", 1, hapi.Status_PENDING_INSTALL)
	pending.Info.LastDeployed = timestamppb.Now()
	f.store(pending)
	expect(t, f.convert(), list("web blocked"), rulestest.Raises("tiller-busy"))
}

func TestSQLIsReportedWithoutItsPassword(t *testing.T) {
	f := newFixture(t)
	f.CreateYAML(t, f.tiller, tillerDeployment("--storage, sql, --sql-connection-string=hunter2"))
	r := f.convert()
	expect(t, r, nil, rulestest.Raises("tiller-storage-unsupported"))
	equal(t, false, strings.Contains(asJSON(t, r), "hunter2"))
}

func TestRecordsFromBeforeSQLAreNotTheHistory(t *testing.T) {
	f := newFixture(t)
	f.release("web", deployed)
	f.CreateYAML(t, f.tiller, tillerDeployment("--storage=sql"))
	expect(t, f.convert(), nil, rulestest.Raises("tiller-storage-unsupported"), rulestest.Raises("tiller-records-left-over"))
	facts, err := cluster.Read(t.Context(), f.live, cluster.Options{})
	f.must(err)
	equal(t, false, slices.ContainsFunc(facts.V2, func(r cluster.Release) bool { return r.Store.Namespace == f.tiller }))

	f.opts.Tiller.Driver = cluster.ConfigMaps
	expect(t, f.convert(), list("web converted"))
}

func TestTillerWritesMeanwhile(t *testing.T) {
	f := newFixture(t)
	f.release("web", deployed)
	var once sync.Once
	direct := f.live
	f.live = f.connect(f.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if kubetest.IsWrite(r) {
			once.Do(func() {
				f.release("web", superseded, deployed)
				f.release("new", deployed)
			})
		}
		forward.ServeHTTP(w, r)
	}))
	r := f.convert()
	expect(t, r, list("web blocked"), rulestest.Raises("tiller-wrote-meanwhile"))
	equal(t, 2, len(r.Findings))
	f.live = direct
	expect(t, f.convert(), list("new converted", "web converted"))
	equal(t, list("1 superseded", "2 deployed"), f.history("web"))
}

func TestReadBackNoticesAChangedWrite(t *testing.T) {
	f := newFixture(t)
	f.release("web", deployed)
	f.live = f.connect(f.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if kubetest.IsWrite(r) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte("H4sI"), []byte("XXXX"), 1)))
		}
		forward.ServeHTTP(w, r)
	}))
	r := f.convert()
	expect(t, r, list("web blocked"), rulestest.Raises("storage-read-back-differs"))
	equal(t, true, r.Partial)
}

// The rules are those of docs/storage.md.
func TestLeastPermissions(t *testing.T) {
	f := newFixture(t)
	f.InstallLegacyCRDs(t)
	f.release("web", superseded, deployed)
	allow := kubetest.Allow
	rules := map[string][]rbacv1.PolicyRule{f.tiller: {allow("list get", "", "configmaps")}}
	f.live = f.connect(f.User(t, rules))
	if _, err := storage.Plan(t.Context(), f.live, f.opts); err == nil || !strings.Contains(err.Error(), "permission to list secrets in namespace "+f.tiller) {
		t.Fatalf("err = %v", err)
	}

	f.opts.Tiller.Driver = cluster.ConfigMaps
	rules[f.apps] = []rbacv1.PolicyRule{allow("list get", "", "secrets")}
	f.live = f.connect(f.User(t, rules))
	r := f.convert()
	expect(t, r, list("web blocked"), rulestest.Raises("storage-access-refused"), rulestest.Raises("storage-check-skipped"))
	equal(t, true, strings.Contains(asJSON(t, r), "permission to create secrets in namespace "+f.apps))

	rules[f.apps] = []rbacv1.PolicyRule{allow("list get create", "", "secrets")}
	f.live = f.connect(f.User(t, rules))
	expect(t, f.convert(), list("web converted"), rulestest.Raises("storage-check-skipped"))

	rules[f.tiller] = []rbacv1.PolicyRule{allow("list get delete create", "", "configmaps")}
	opts := f.cleanupOptions()
	if _, err := storage.Cleanup(t.Context(), f.connect(f.User(t, rules)), opts); err == nil || !strings.Contains(err.Error(), "permission to list fluxhelmreleases") {
		t.Fatalf("err = %v", err)
	}
	for _, kind := range cluster.LegacyKinds {
		rules[""] = append(rules[""], allow("list", kind.Group, strings.ToLower(kind.Kind)+"s"))
	}
	f.live = f.connect(f.User(t, rules))
	expect(t, f.cleanup(opts), list("web deleted"), rulestest.Raises("storage-check-skipped"))
	expect(t, f.restore(opts.Backup), list("web restored"))
}

func TestAdoptFindsManyObjectsWithOrWithoutAList(t *testing.T) {
	f := newFixture(t)
	f.opts.Adopt, f.opts.Tiller.Driver = true, cluster.ConfigMaps
	for i := range 30 {
		f.release(fmt.Sprintf("app-%d", i), deployed)
		if i%2 == 0 {
			f.CreateYAML(t, f.apps, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app-%d}}", i))
		}
	}
	unlisted := f.connect(f.User(t, map[string][]rbacv1.PolicyRule{
		f.tiller: {kubetest.Allow("list get", "", "configmaps")},
		f.apps:   {kubetest.Allow("list get create", "", "secrets"), kubetest.Allow("get patch", "", "configmaps")},
	}))
	for _, live := range []*cluster.Live{f.live, unlisted} {
		r, err := storage.Plan(t.Context(), live, f.opts)
		f.must(err)
		adopted := 0
		for _, o := range r.Releases {
			adopted += o.Adopted
		}
		equal(t, 15, adopted)
	}
}

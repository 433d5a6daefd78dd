package fluxmodel

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

const (
	generation2 = "flux.weave.works/v1beta1"
	generation3 = "helm.fluxcd.io/v1"
	fluxV2      = "helm.toolkit.fluxcd.io/v2"
)

// repository holds the documents as its objects, in their order.
func repository(t *testing.T, docs ...string) *inventory.Repository {
	t.Helper()
	files := tree.InMemory(map[string][]byte{"all.yaml": []byte(strings.Join(docs, "\n---\n"))}, nil)
	r, err := inventory.New(files, config.Config{}, []string{"."})
	if err != nil || len(r.Objects) != len(docs) {
		t.Fatalf("cannot read %q: %v", docs, err)
	}
	return r
}

func release(apiVersion, name, spec string) string {
	return "{apiVersion: " + apiVersion + ", kind: HelmRelease, metadata: {name: " + name + ", namespace: ops}, spec: {" + spec + "}}"
}

func node(text string) *manifest.Node { return manifest.Parse("", []byte(text)).Docs[0] }

func target(t *testing.T, version string) fluxapi.Target {
	t.Helper()
	parsed, err := fluxapi.ParseTarget(version)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func expect[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestIdentity(t *testing.T) {
	long := strings.Repeat("a", 49)
	for _, c := range []struct {
		flux, object string
		want         Identity
	}{
		{"", release(generation3, "db", ""), Identity{"ops-db", "ops", "ops"}},
		{"", release(generation3, "db", "targetNamespace: ops"), Identity{"ops-db", "ops", "ops"}},
		{"", release(generation3, "db", "targetNamespace: shop"), Identity{"ops-shop-db", "shop", "shop"}},
		{"", release(generation2, "db", "targetNamespace: shop, releaseName: main"), Identity{"main", "ops", "ops"}},
		{"", release(fluxV2, "db", ""), Identity{"db", "ops", "ops"}},
		{"", release(fluxV2, "db", "targetNamespace: ops"), Identity{"ops-db", "ops", "ops"}},
		{"", release(fluxV2, "db", "targetNamespace: shop, storageNamespace: own, releaseName: main"), Identity{"main", "shop", "own"}},
		{"2.2", release(fluxV2, long, "targetNamespace: web"), Identity{"web-" + long, "web", "ops"}},
		{"2.1", release(fluxV2, long, "targetNamespace: shop"), Identity{"shop-" + long, "shop", "ops"}},
		{"2.2", release(fluxV2, long, "targetNamespace: shop"), Identity{"shop-" + long[:35] + "-654893e6860e", "shop", "ops"}},
	} {
		expect(t, c.want, ReadIdentity(repository(t, c.object).Objects[0], "ops", target(t, c.flux)))
	}
}

func TestLegacyChartAndLayers(t *testing.T) {
	r := repository(t, release(generation3, "db", `
  chart: {git: "https://git.example/config", path: ./charts/db/, secretRef: {name: login}},
  valuesFrom: [{chartFileRef: {path: prod.yaml}}, {secretKeyRef: {name: lost}, configMapKeyRef: {name: site, namespace: all}}],
  valueFileSecrets: [{name: first}]`))
	got := ReadLegacy(r, r.Objects[0])
	expect(t, Chart{
		Kind: fluxapi.GitRepository, URL: "https://git.example/config", Name: "charts/db", Dir: "charts/db", Ref: "master",
		FollowsCommits: true, Secret: Reference{Secret, "ops", "login"},
		Packer: packing.Packer{Refresh: packing.Update, PrunesArchives: true, Helm2ByDefault: true},
	}, got.Chart)
	expect(t, []Layer{
		{Kind: Secret, Namespace: "ops", Name: "first", Key: DefaultsFile},
		{Kind: ChartFile, Name: "charts/db/prod.yaml"},
		{Kind: ConfigMap, Namespace: "all", Name: "site", Key: DefaultsFile},
	}, got.Layers)
}

func TestKindsOfSource(t *testing.T) {
	spec := node(`{chart: ./db, reconcileStrategy: Revision, valuesFiles: [a.yaml]}`)
	for kind, c := range map[string]struct {
		want                 Chart
		buildMetadata, fails string
	}{
		fluxapi.GitRepository:  {Chart{Name: "db", Dir: "db", Ref: "refs/tags/v1", FollowsCommits: true}, SampleCommit + ".1", ""},
		fluxapi.HelmRepository: {Chart{Name: "./db", Version: "*"}, "1", ""},
		"Bucket":               {Chart{}, "1", "a Bucket is no known kind"},
	} {
		source := "{apiVersion: source.toolkit.fluxcd.io/v1, kind: " + kind + ", metadata: {name: s}, spec: {url: u, ref: {branch: b, tag: v1}}}"
		r := repository(t, release(fluxV2, "db", ""), source)
		got, err := Release{Object: r.Objects[0]}.WithChart(spec, r.Objects[1])
		if (err != nil) != (c.fails != "") || (err != nil && !strings.Contains(err.Error(), c.fails)) {
			t.Errorf("%s: error %v, want %q", kind, err, c.fails)
		}
		c.want.Kind, c.want.URL, c.want.ReplacesDefaults = kind, "u", true
		expect(t, c.want, got.Chart)
		expect(t, c.buildMetadata, got.Chart.BuildMetadata())
	}
}

func TestDefaultSettings(t *testing.T) {
	expect(t, Settings{
		Timeout: 5 * time.Minute, RollbackTimeout: 5 * time.Minute, TestTimeout: 5 * time.Minute,
		History: 10, InstallCRDs: "Create", UpgradeCRDs: "Skip",
	}, OperatorSettings(3, node("{}")))

	waits := Action{Waits: true, WaitsForJobs: true}
	want := Settings{
		Timeout: time.Hour, InstallTimeout: time.Hour, UpgradeTimeout: time.Hour, RollbackTimeout: time.Hour, TestTimeout: time.Hour,
		History: 5, InstallCRDs: "Create", UpgradeCRDs: "Skip", Install: waits, Upgrade: waits, Rollback: waits,
	}
	expect(t, want, ControllerSettings(node("timeout: 1h"), target(t, "2.1")))
	waits.TakesOwnership = true
	want.UpgradeCRDs, want.Install, want.Upgrade, want.Rollback = "Create", waits, waits, waits
	expect(t, want, ControllerSettings(node("timeout: 1h"), target(t, "2.7")))
	want.WaitsWithKstatus, want.Install.ServerSide = true, true
	expect(t, want, ControllerSettings(node("timeout: 1h"), target(t, "2.8")))
	want.PostRendersHooks = true
	expect(t, want, ControllerSettings(node("timeout: 1h"), target(t, "2.9")))
}

func TestOperatorRetries(t *testing.T) {
	for rollback, want := range map[string]int64{
		"{retry: true}": 0, "{enable: true, retry: true}": 5, "{enable: true, retry: true, maxRetries: 0}": unlimited,
	} {
		expect(t, want, OperatorSettings(3, node("rollback: "+rollback)).Retries)
	}
}

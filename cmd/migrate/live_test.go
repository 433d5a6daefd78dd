package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	rbacv1 "k8s.io/api/rbac/v1"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/tiller/tillertest"
	"fluxmigrate/report"
)

// liveRun runs migrate, checks its exit code, and that no output shows the value that stands for a secret.
func liveRun(t *testing.T, args string, wantCode int) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	root := newRoot()
	root.SetArgs(strings.Fields(args))
	root.SetOut(&out)
	root.SetErr(&errs)
	exit := &exitError{}
	if err := root.Execute(); err != nil {
		exit.code = exitCannotRun
		errors.As(err, &exit)
		errs.WriteString(err.Error())
	}
	if all := out.String() + errs.String(); exit.code != wantCode || strings.Contains(all, "hunter2") {
		t.Fatalf("%s: exit %d, want %d and no secret\n%s", args, exit.code, wantCode, all)
	}
	return out.String(), errs.String()
}

func liveReport(t *testing.T, args string, wantCode int) (r report.Report, holders map[string]report.Holder, findings []string) {
	t.Helper()
	out, _ := liveRun(t, args+" -o json", wantCode)
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		t.Fatal(err)
	}
	holders = map[string]report.Holder{}
	for _, row := range r.Releases {
		if row.Live != nil {
			holders[row.Namespace+"/"+row.Name] = row.Live.Helm
		}
	}
	for _, f := range r.Findings {
		findings = append(findings, fmt.Sprintf("[%s] %s: %s", f.Rule, f.Release, f.Message))
	}
	return r, holders, findings
}

// mentions checks that a text has each part, and none of those that begin with "!".
func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			t.Errorf("%q does not hold for\n%s", part, text)
		}
	}
}

func legacyRelease(metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {%s}\nspec:\n"+
		"  chart: {repository: 'https://charts.example', name: shop, version: 1.0.0}\n  %s\n", metadata, spec)
}

func controller(name, image, args string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}}, "+
		"template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: '%s', args: [%s]}]}}}}\n", name, image, args)
}

func TestInspectAndConvertWithACluster(t *testing.T) {
	s := kubetest.Start(t)
	s.InstallLegacyCRDs(t)
	t.Setenv("KUBECONFIG", s.Kubeconfig)
	s.CreateYAML(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	s.CreateYAML(t, "default",
		controller("flux", "fluxcd/flux:1.25.4", "'--git-url=git@git.example:team/config', --git-path=prod")+
			controller("helm-operator", "fluxcd/helm-operator:1.4.4", "--charts-sync-interval=7m")+
			controller("helm-controller", "ghcr.io/fluxcd/helm-controller:v1.0.1", "")+
			controller("tiller-deploy", "helm/tiller:v2.17.0", "--storage=sql"))
	s.CreateYAML(t, "shop",
		legacyRelease("name: old", "values: {build: 1}")+legacyRelease("name: new", "helmVersion: v3")+
			legacyRelease("name: renamed", "releaseName: first-name")+legacyRelease("name: homeless", "")+
			legacyRelease("name: twice", "")+
			"---\n{apiVersion: flux.weave.works/v1beta1, kind: HelmRelease, metadata: {name: stray}, spec: {values: {build: 1}, "+
			"chart: {repository: 'https://charts.example', name: shop, version: 1.0.0}}}")
	for _, name := range []string{"shop-old", "shop-twice", "shop-stray", "by-hand"} {
		s.Create(t, tillertest.ConfigMap("kube-system", tillertest.Revision("shop", name, 1, hapi.Status_DEPLOYED)))
	}
	s.Create(t, tillertest.Secret("shop", tillertest.Revision("shop", "shop-twice", 1, hapi.Status_DEPLOYED)))
	helm3 := storage.Init(driver.NewSecrets(s.Clientset.CoreV1().Secrets("shop")))
	for name, values := range map[string]map[string]any{
		"shop-new": {"replicas": 2, "db": map[string]any{"password": "hunter2", "port": 5432}}, "first-name": nil, "shop-homeless": nil,
	} {
		if err := helm3.Create(&release.Release{
			Name: name, Namespace: "shop", Version: 1, Config: values, Info: &release.Info{Status: release.StatusDeployed},
			Chart: &chart.Chart{Metadata: &chart.Metadata{Name: "shop", Version: "1.0.0"}},
		}); err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.CopyFS(dir, fstest.MapFS{
		"staging/old.yaml": {Data: []byte(legacyRelease("name: old, namespace: shop", ""))},
		"prod/all.yaml": {Data: []byte(legacyRelease("name: old, namespace: shop", "values: {build: 1}") +
			legacyRelease("name: new, namespace: shop", "values: {replicas: 3, db: {port: 5432}}") +
			legacyRelease("name: renamed, namespace: shop", "") + legacyRelease("name: homeless", "") +
			legacyRelease("name: twice, namespace: shop", "") + legacyRelease("name: never, namespace: shop", ""))},
	}); err != nil {
		t.Fatal(err)
	}

	t.Run("inspect", func(t *testing.T) {
		r, holders, findings := liveReport(t, "inspect --cluster", 1)
		// The Tiller with SQL may hold the one that is not found.
		if diff := cmp.Diff(map[string]report.Holder{
			"shop/old": "v2", "shop/new": "v3", "shop/renamed": "v3", "shop/homeless": "v3", "shop/twice": "v2", "shop/stray": "v2", "shop/never": "unknown",
		}, holders); diff != "" {
			t.Error(diff)
		}
		mentions(t, strings.Join(findings, "\n"),
			"[live-values-not-in-git] shop/new: the manifest lacks, or has another value for, db.password and replicas",
			"![live-values-not-in-git] shop/old", "[helm-2-storage] shop/old: the Tiller in kube-system", "![helm-2-storage] shop/new",
			"[live-identity-used] shop/renamed", "[two-live-releases] shop/twice", "[tillers-collide] : shop/shop-twice",
			"[object-not-in-git] shop/stray", "[tiller-not-readable]", "![namespace-assumed]", "[release-without-owner] : Helm v2 holds shop/by-hand")
		if len(r.Live.Unowned) != 1 || len(r.Live.Tillers) != 3 || r.Target.Flux != "2.3" || !slices.Equal(r.Live.Clusters, []string{"live"}) {
			t.Errorf("target %v, live %+v", r.Target, r.Live)
		}
		text, _ := liveRun(t, "inspect --cluster --verbose", 1)
		mentions(t, text, "db.password", "shop/by-hand", "--storage=sql")
	})

	t.Run("convert", func(t *testing.T) {
		patch, _ := liveRun(t, "convert prod --root . --cluster", 1)
		mentions(t, patch, "+  releaseName: first-name", "+  releaseName: shop-homeless", "+  interval: 7m", "+++ b/prod/flux-sources.yaml",
			"!releaseName: shop-twice", "!disableTakeOwnership")
		_, _, findings := liveReport(t, "convert prod --root . --cluster --flux-version 2.9", 1)
		mentions(t, strings.Join(findings, "\n"), "the cluster runs Flux 2.3, and the target is 2.9")
	})

	t.Run("convert prints the live objects", func(t *testing.T) {
		out, findings := liveRun(t, "convert --cluster --select old,stray", 0)
		mentions(t, out, "releaseName: shop-stray", "releaseName: shop-old", "kind: HelmRepository", "!managedFields", "!uid:", "!flux.weave.works/v1beta1")
		mentions(t, findings, "!stdin")
		_, refusal := liveRun(t, "convert --cluster --write", 2)
		mentions(t, refusal, "give its PATH")
	})

	t.Run("a missing permission is named", func(t *testing.T) {
		user := s.User(t, map[string][]rbacv1.PolicyRule{"": {kubetest.Allow("list", "apps", "deployments")}})
		as := " --as " + user.Impersonate.UserName
		r, holders, findings := liveReport(t, "inspect --cluster"+as, 0)
		mentions(t, strings.Join(findings, "\n"), "the permission to list secrets in all namespaces is missing", "![object-without-release]",
			"[helm-2-storage] shop/new")
		if holders["shop/new"] != report.HolderUnknown || len(r.Live.Unseen) == 0 {
			t.Errorf("holders %v, unseen %v", holders, r.Live.Unseen)
		}
		_, refusal := liveRun(t, "convert --cluster"+as, 2)
		mentions(t, refusal, "the permission to list")
	})
}

func TestInspectWithADumpOfRecords(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	corrupt := tillertest.ConfigMap("kube-system", tillertest.Revision("shop", "shop-corrupt", 1, hapi.Status_DEPLOYED))
	corrupt.Data["release"] = "AAAA"
	records, err := json.Marshal([]any{
		corrupt,
		tillertest.ConfigMap("kube-system", tillertest.Revision("shop", "shop-deleted", 1, hapi.Status_DELETED)),
		tillertest.ConfigMap("kube-system", tillertest.Revision("shop", "shop-secretive", 1, hapi.Status_DEPLOYED)),
		tillertest.ConfigMap("kube-system", tillertest.Revision("elsewhere", "moved", 1, hapi.Status_DEPLOYED)),
	})
	if err != nil {
		t.Fatal(err)
	}
	moved := legacyRelease("name: moved, namespace: shop", "releaseName: moved")
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.CopyFS(dir, fstest.MapFS{
		"records.json": {Data: records}, "objects.yaml": {Data: []byte(moved)},
		"repo/base/kustomization.yaml": {Data: []byte("resources: [moved.yaml]\n")},
		"repo/base/moved.yaml":         {Data: []byte(moved)},
		"repo/all.yaml": {Data: []byte(legacyRelease("name: corrupt, namespace: shop", "") + legacyRelease("name: deleted, namespace: shop", "") +
			legacyRelease("name: never, namespace: shop", "") + legacyRelease("name: three, namespace: shop", "helmVersion: v3") +
			legacyRelease("name: secretive, namespace: shop", "valuesFrom: [{secretKeyRef: {name: values}}]"))},
	}); err != nil {
		t.Fatal(err)
	}
	const from = " repo --from records.json --from objects.yaml"
	_, holders, findings := liveReport(t, "inspect"+from, 0)
	if diff := cmp.Diff(map[string]report.Holder{
		"shop/corrupt": "v2", "shop/deleted": "none", "shop/never": "none", "shop/three": "unknown", "shop/secretive": "v2", "shop/moved": "v2",
	}, holders); diff != "" {
		t.Error(diff)
	}
	mentions(t, strings.Join(findings, "\n"), "shop-corrupt.v1 is corrupt", "shop/shop-deleted was uninstalled", "there is no release shop/shop-never",
		"[live-values-not-compared] shop/secretive: the manifest itself does not set build", "no Helm v3 releases", "![release-without-owner]")
	patch, _ := liveRun(t, "convert"+from, 0)
	mentions(t, patch, "+  targetNamespace: elsewhere", "+  storageNamespace: elsewhere")
}

package cluster_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/tiller/tillertest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	kubetest.StopShared()
	os.Exit(code)
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func connect(t *testing.T, config *rest.Config) *cluster.Live {
	t.Helper()
	live, err := cluster.NewLive(config)
	if err != nil {
		t.Fatal(err)
	}
	return live
}

func read(t *testing.T, src cluster.Source) *cluster.Facts {
	t.Helper()
	facts, err := cluster.Read(t.Context(), src, cluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return facts
}

func deployment(name, labels, container string) string {
	return fmt.Sprintf(`
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: kube-system, labels: {%s}}, spec: {selector: {matchLabels: {a: b}},
 template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, %s}]}}}}`, name, labels, container)
}

func TestLiveAndDumpGiveTheSameFacts(t *testing.T) {
	s := kubetest.Shared(t)
	s.InstallLegacyCRDs(t)
	s.InstallCRD(t, "helm.toolkit.fluxcd.io", "v2", "HelmRelease")
	v3 := tillertest.Pack([]byte(`{"namespace":"default","info":{},"chart":{"metadata":{"name":"db"}},"config":{"size":3}}`))
	text := deployment("flux", "", `image: "fluxcd/flux:1.25.4"`) +
		deployment("helm-controller", "app.kubernetes.io/version: v2.3.0", `image: "fluxcd/helm-controller:v1.0.1"`) +
		deployment("helm-operator", "", `image: "fluxcd/helm-operator:1.4.4", args: [--enabled-helm-versions=v3]`) +
		deployment("other", "", `image: "nginx"`) + deployment("tiller", "", `image: "helm/tiller:v2.17.0"`) + `
---
{apiVersion: helm.integrations.flux.weave.works/v1alpha2, kind: FluxHelmRelease, metadata: {name: one}}
---
{apiVersion: flux.weave.works/v1beta1, kind: HelmRelease, metadata: {name: two}}
---
{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, metadata: {name: three}, spec: {targetNamespace: apps}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: new}}
---
{apiVersion: v1, kind: Secret, stringData: {release: "` + v3 + `"}, metadata: {name: sh.helm.release.v1.db.v4, labels: {owner: helm, status: deployed}}}`
	var objects []any
	for _, object := range s.CreateYAML(t, "default", text) {
		objects = append(objects, object)
	}
	for _, rel := range tillertest.History("apps", "web", hapi.Status_SUPERSEDED, hapi.Status_DEPLOYED, hapi.Status_FAILED) {
		s.Create(t, tillertest.ConfigMap("kube-system", rel))
		objects = append(objects, tillertest.ConfigMap("kube-system", rel))
	}
	twin := tillertest.Revision("apps", "web", 1, hapi.Status_DEPLOYED)
	s.Create(t, tillertest.Secret("default", twin))
	dumped, err := json.Marshal(append(objects, tillertest.Secret("default", twin)))
	if err != nil {
		t.Fatal(err)
	}

	live := read(t, connect(t, s.Config))
	minor, _ := live.Server.Minor()
	equal(t, s.Minor, minor)
	equal(t, true, slices.Contains(live.Server.APIs, "helm.toolkit.fluxcd.io/v2"))
	first, second := cluster.Store{Namespace: "default", Driver: cluster.Secrets}, cluster.Store{Namespace: "kube-system", Driver: cluster.ConfigMaps}
	for _, f := range []*cluster.Facts{live, read(t, open(t, string(dumped)))} {
		equal(t, []int{3, 1, 1, 1, 2, 2, 0}, []int{len(f.Legacy), len(f.HelmReleases), len(f.Fluxd), len(f.Operators), len(f.Tillers), len(f.V2), len(f.Gaps)})
		equal(t, &cluster.Flux{Namespace: "kube-system", Version: "v2.3.0", Controllers: map[string]string{"helm-controller": "v1.0.1"}}, f.Flux)
		equal(t, cluster.Tiller{Store: first}, f.Tillers[1])
		equal(t, cluster.Release{Name: "web", Namespace: "apps", Store: second, Revisions: []int{1, 2, 3}, Status: "failed", Deployed: 2,
			Chart: "shop", ChartVersion: "1.0.0", Values: map[string]any{"build": 2.0}}, f.V2[1])
		equal(t, []cluster.Release{{Name: "db", Namespace: "default", Store: first, Revisions: []int{4}, Status: "deployed", Deployed: 4,
			Chart: "db", Values: map[string]any{"size": 3.0}}}, f.V3)
		equal(t, []cluster.Collision{{Namespace: "apps", Name: "web", Stores: []cluster.Store{first, second}}}, f.Collisions)
		equal(t, cluster.Use{Names: []string{"default-apps-three"}, Namespace: "apps"}, cluster.UseOf(f.Legacy[2], f.Operators))
	}

	limited := read(t, connect(t, s.User(t, map[string][]rbacv1.PolicyRule{"kube-system": {kubetest.Allow("list get", "", "configmaps")}})))
	equal(t, live.V2[1:], limited.V2)
	equal(t, false, limited.Complete(cluster.TopicLegacy))
	equal(t, true, slices.Contains(limited.Gaps, cluster.Gap{Topic: cluster.TopicV3,
		Permission: "list secrets in all namespaces", Reason: "the permission to list secrets in all namespaces is missing"}))
}

func TestRetriesAreBounded(t *testing.T) {
	var requests, failures atomic.Int64
	live := connect(t, kubetest.Shared(t).Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if requests.Add(1); failures.Add(-1) >= 0 {
			http.Error(w, "busy", http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	live.Retries = 1
	failures.Store(100)
	_, err := cluster.Read(t.Context(), live, cluster.Options{})
	equal(t, true, err != nil)
	equal(t, 2, requests.Load())
	failures.Store(1)
	read(t, live)
}

func TestAListGoesOnAfterItsSnapshotExpires(t *testing.T) {
	s := kubetest.Shared(t)
	namespace := s.Namespace(t, "tiller")
	for _, rel := range tillertest.History("apps", "web", make([]hapi.Status_Code, 120)...) {
		s.Create(t, tillertest.ConfigMap(namespace, rel))
	}
	var requests atomic.Int64
	live := connect(t, s.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if requests.Add(1) == 2 {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusGone)
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410,"metadata":{"continue":%q}}`,
				"newer"+r.URL.Query().Get("continue"))
			return
		}
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "continue=newer", "continue=", 1)
		forward.ServeHTTP(w, r)
	}))
	seen := 0
	err := live.Records(t.Context(), cluster.Query{Store: cluster.Store{Namespace: namespace, Driver: cluster.ConfigMaps}},
		func(cluster.Record) error { seen++; return nil })
	equal(t, nil, err)
	equal(t, 120, seen)
	equal(t, 4, requests.Load())
}

func TestTillersStorage(t *testing.T) {
	for container, want := range map[string]string{
		`image: tiller`: "kube-system/configmaps",
		`image: tiller, command: [/tiller, --storage=secret]`:                                                  "kube-system/secrets",
		`image: "mirror/helm2@sha256:1", command: [/tiller], args: [-storage, secret]`:                         "kube-system/secrets",
		`image: tiller, command: [sh, -c, "exec /tiller --storage 'secret'"]`:                                  "kube-system/secrets",
		`image: tiller, args: ["--storage=$(S)"], env: [{name: S, value: secret}]`:                             "kube-system/secrets",
		`image: tiller, args: [--storage=sql, --storage=configmap], env: [{name: TILLER_NAMESPACE, value: x}]`: "x/configmaps",
	} {
		equal(t, want, read(t, open(t, deployment("t", "", container))).Tillers[0].Store.String())
	}
	equal(t, []cluster.Gap{{Topic: cluster.TopicV2, Reason: "Tiller kube-system/t runs with --storage=memory, which is not supported"}},
		read(t, open(t, deployment("t", "", "image: tiller, args: [--storage=memory]"))).Gaps)
}

func TestWhereAnOperatorLooksForTiller(t *testing.T) {
	for args, want := range map[string]string{
		"": "true kube-system", "--tiller-namespace=team": "true team", "--tiller-namespace=$(NS)": "true ",
		"--tiller-ip=localhost, --tiller-namespace=team": "true ", "--enabled-helm-versions=v3": "false kube-system",
	} {
		s := kubetest.Shared(t)
		namespace := s.Namespace(t, "operator")
		created := s.CreateYAML(t, namespace, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: fluxcd/helm-operator, args: [`+args+`]}]}}}}`)
		found, err := cluster.FindControllers(t.Context(), connect(t, s.Config), namespace)
		equal(t, nil, err)
		equal(t, want, fmt.Sprint(found.Operators[0].HelmV2, " ", found.Operators[0].TillerNamespace))
		equal(t, nil, s.Client.Delete(t.Context(), created[0]))
	}
}

package cutover

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/subset"
)

func TestMain(m *testing.M) {
	code := m.Run()
	kubetest.StopShared()
	os.Exit(code)
}

// shop is the namespace of that name on a real API server with no controller. It is emptied when its test ends.
type shop struct {
	*kubetest.Server
	t      *testing.T
	client *kube.Client
	opts   Options
}

var setUp sync.Once

func newShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{Server: kubetest.Shared(t), t: t}
	setUp.Do(func() {
		s.InstallLegacyCRDs(t)
		s.InstallCRD(t, fluxapi.HelmGroup, "v2", "HelmRelease")
		s.InstallCRD(t, fluxapi.KustomizeGroup, "v1", "Kustomization")
		s.InstallCRD(t, fluxapi.SourceGroup, "v1", "GitRepository")
		s.InstallCRD(t, fluxapi.SourceGroup, "v1", "HelmChart")
		must(t, s.Client.Create(t.Context(), parse("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")))
	})
	s.opts = Options{Namespace: "shop", Holder: "test", Backup: filepath.Join(t.TempDir(), "backup.jsonl"), Timeout: time.Minute}
	s.opts.Confirm = func(*Result) error { return nil }
	s.client = s.open(s.Config).client
	t.Cleanup(func() {
		kinds := []kube.Kind{refTo("legacy", "a").GroupKind(), refTo("HelmChart", "a").GroupKind(), refTo("GitRepository", "a").GroupKind(),
			kube.HelmRelease, kube.Kustomization, kube.Deployment, kube.Secret, {Kind: "ConfigMap"}}
		all, err := s.client.List(context.Background(), kinds...)
		must(t, err)
		all = subset.Where(all, func(o *object) bool { return o.GetNamespace() != "kube-system" })
		for _, o := range all {
			must(t, s.client.RemoveFluxFinalizer(context.Background(), o))
		}
		must(t, s.client.Delete(context.Background(), kube.RefsOf(all)...))
	})
	return s
}

func (s *shop) live(config *rest.Config) *cluster.Live {
	live, err := cluster.NewLive(config)
	must(s.t, err)
	return live
}

// open returns a session that may write without the Lease.
func (s *shop) open(config *rest.Config) *session {
	opened, err := readOnly(s.t.Context(), s.live(config), "test", s.opts)
	must(s.t, err)
	opened.client.BeforeWrite = func(context.Context) error { return nil }
	return opened
}

func (s *shop) create(documents ...string) {
	s.t.Helper()
	for _, document := range documents {
		must(s.t, s.client.Put(s.t.Context(), parse(document), false))
	}
}

// at shows a field of an object.
func (s *shop) at(kind, name string, path ...string) string {
	s.t.Helper()
	o, err := s.client.Get(s.t.Context(), refTo(kind, name))
	must(s.t, err)
	if o == nil {
		return "absent"
	}
	return fmt.Sprint(kube.Field(o, path...))
}

// setStatus stands in for an object's controller.
func (s *shop) setStatus(kind, name, status string) {
	s.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("status: " + status))
	must(s.t, err)
	must(s.t, s.Client.Status().Patch(s.t.Context(), obj(kind, name), client.RawPatch(types.MergePatchType, patch)))
}

// settled is a connection on which each Deployment that is read has been seen by its controller.
func (s *shop) settled() *rest.Config {
	return s.Proxy(s.t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Method == http.MethodGet && filepath.Base(filepath.Dir(r.URL.Path)) == "deployments" {
			deployments := s.Clientset.AppsV1().Deployments("shop")
			if d, err := deployments.Get(r.Context(), filepath.Base(r.URL.Path), metav1.GetOptions{}); err == nil {
				d.Status.ObservedGeneration = d.Generation
				_, _ = deployments.UpdateStatus(r.Context(), d, metav1.UpdateOptions{})
			}
		}
		forward.ServeHTTP(w, r)
	})
}

// record is a revision of the release shop-web, as Helm v3 stores it.
func record(version int, status release.Status, manifest string) string {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_ = json.NewEncoder(zip).Encode(release.Release{Name: "shop-web", Namespace: "shop", Version: version, Manifest: manifest,
		Info: &release.Info{Status: status}, Chart: &chart.Chart{Metadata: &chart.Metadata{Name: "web"}}})
	_ = zip.Close()
	return doc("Secret", recordName(version), "type: helm.sh/release.v1",
		fmt.Sprintf("metadata.labels: {owner: helm, name: shop-web, version: '%d', status: %s}", version, status),
		"stringData: {release: '"+base64.StdEncoding.EncodeToString(packed.Bytes())+"'}")
}

func recordName(version int) string { return fmt.Sprint("sh.helm.release.v1.shop-web.v", version) }

func settings(greeting string) string {
	return doc("ConfigMap", "settings", "data: {greeting: "+greeting+"}")
}

const withFinalizer = "metadata.finalizers: [finalizers.fluxcd.io]"

// handOver takes shop/web through a run's own steps, up to a HelmRelease with no first upgrade. It returns the backup.
func (s *shop) handOver(more ...func(*journal.Journal)) string {
	s.t.Helper()
	ctx := s.t.Context()
	s.create(deployment("operator", "fluxcd/helm-operator", "--enabled-helm-versions=v3"))
	s.create(doc("legacy", "web"), settings("hello"), record(1, deployed, settings("hello")))
	session := s.open(s.settled())
	seen, err := s.client.GetAll(ctx, refTo("Deployment", "operator"), refTo("legacy", "web"))
	must(s.t, err)
	session.journal.AddController(seen[refTo("Deployment", "operator")], journal.Operator, "")
	for _, change := range more {
		change(session.journal)
	}
	rel := &plannedRelease{Entry: entry("web", journal.Pending), want: obj("HelmRelease", "web"), legacy: objects(seen[refTo("legacy", "web")])}
	r := &run{session, &plan{command: session.command, releases: []*plannedRelease{rel}}}
	r.plan.helm2, r.plan.helm3, err = session.allHistories(ctx)
	must(s.t, err)
	must(s.t, inOrder(ctx, r.begin, r.stopControllers, r.finish))
	s.create(doc("HelmRelease", "web", withFinalizer, "spec: {releaseName: shop-web, chart: {spec: {sourceRef: {kind: GitRepository, name: a}}}}"),
		doc("HelmChart", "shop-web", withFinalizer))
	return session.Backup
}

func (s *shop) remove(refs ...ref) {
	s.t.Helper()
	must(s.t, s.client.Delete(s.t.Context(), refs...))
}

func (s *shop) rollBack() (*Result, error) {
	return Rollback(s.t.Context(), s.live(s.settled()), s.opts)
}

// requireReturned rolls back, and returns the result.
func (s *shop) requireReturned() *Result {
	s.t.Helper()
	result, err := s.rollBack()
	must(s.t, err)
	equal(s.t, "rolled-back 1 web absent absent", fmt.Sprint(result.Phase, " ", s.at("Deployment", "operator", "spec", "replicas"), " ",
		s.at("legacy", "web", "metadata", "name"), " ", s.at("HelmRelease", "web"), " ", s.at("HelmChart", "shop-web")))
	return result
}

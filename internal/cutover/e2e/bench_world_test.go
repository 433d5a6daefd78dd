//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	helmstorage "helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	hapichart "k8s.io/helm/pkg/proto/hapi/chart"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/peertest"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/internal/tiller/tillertest"
)

const benchNamespaces = 20

// newLargeWorld has so many releases of three revisions, half of them Tiller's, and a checkout that is converted.
// Flux v2's controllers are real. Nothing runs for fluxd and the operator, which would take hours to install so many.
func newLargeWorld(b *testing.B, count int) *world {
	b.Helper()
	w := &world{t: b, dir: b.TempDir(), Server: kubetest.Start(b)}
	w.programs = peertest.New(b, w.Server)
	peertest.InstallCRDs(b, w.Server, "helm-operator")
	w.installFlux()
	releases := make([]legacy, count)
	namespaces := map[string]bool{"flux": true, "flux-system": true}
	for i := range releases {
		// A Service each would use up the server's addresses.
		releases[i] = legacy{name: fmt.Sprint("app-", i), namespace: fmt.Sprint("team-", i/2%benchNamespaces), helm2: i%2 == 1, value: "extra: false"}
		namespaces[releases[i].namespace] = true
	}
	for name := range namespaces {
		w.must(w.Client.Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	w.serve()
	fluxV1 := deployment("flux", "idle-flux", "fluxcd/flux:1.25.4", "--git-url="+w.gitURL(), "--git-path=cluster") +
		deployment("flux", "idle-operator", "fluxcd/helm-operator:1.4.4", "--enabled-helm-versions=v2,v3")
	w.fillRepository(fluxV1, releases, nil)
	app := w.chart()
	var group errgroup.Group
	group.SetLimit(8)
	for _, r := range releases {
		group.Go(func() error { return w.seed(r, app) })
	}
	w.must(group.Wait())
	artifacts := peertest.FreeAddress(b)
	flux := func(name string, args ...string) string {
		return w.flux.deployment(name, append(args, "--metrics-addr=0", "--health-addr="+peertest.FreeAddress(b))...)
	}
	w.create(fluxV1 + flux("helm-controller") + flux("kustomize-controller") +
		flux("source-controller", "--storage-path=.", "--storage-addr="+artifacts, "--storage-adv-addr="+artifacts))
	w.runKubelet()
	peertest.AwaitListening(b, artifacts)
	w.convert("migration")
	return w
}

// seed creates what the operator would have left of a release: its legacy object, its objects and its records.
func (w *world) seed(r legacy, app *chart.Chart) error {
	ctx := w.t.Context()
	manifest, err := renderApp(r, app)
	if err != nil {
		return err
	}
	for _, o := range parse(w.t, manifest+"---\n"+w.manifest(r)) {
		o.SetNamespace(r.home())
		o.SetLabels(map[string]string{noKubelet: "true"})
		if err := w.Client.Create(ctx, o); err != nil {
			return err
		}
	}
	for _, revision := range tillertest.History(r.home(), r.helmName(), hapi.Status_SUPERSEDED, hapi.Status_SUPERSEDED, hapi.Status_DEPLOYED) {
		revision.Manifest, revision.Config.Raw, revision.Chart = manifest, r.value, storedChart(app)
		if err := w.storeRevision(r, tillertest.ConfigMap("kube-system", revision)); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) storeRevision(r legacy, record *corev1.ConfigMap) error {
	if r.helm2 {
		return w.Client.Create(w.t.Context(), record)
	}
	revision, err := tiller.Decode([]byte(record.Data["release"]))
	if err != nil {
		return err
	}
	return helmstorage.Init(driver.NewSecrets(w.Clientset.CoreV1().Secrets(r.home()))).Create(revision)
}

func renderApp(r legacy, app *chart.Chart) (string, error) {
	release := chartutil.ReleaseOptions{Name: r.helmName(), Namespace: r.home()}
	values, err := chartutil.ToRenderValues(app, chartutil.Values{"extra": false}, release, nil)
	if err != nil {
		return "", err
	}
	files, err := engine.Render(app, values)
	var manifest strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.TrimSpace(files[name]) != "" {
			fmt.Fprintf(&manifest, "---\n# Source: %s\n%s", name, files[name])
		}
	}
	return manifest.String(), err
}

func storedChart(app *chart.Chart) *hapichart.Chart {
	stored := &hapichart.Chart{
		Metadata: &hapichart.Metadata{ApiVersion: "v1", Name: app.Name(), Version: app.Metadata.Version},
		Values:   &hapichart.Config{Raw: chartFiles["values.yaml"]},
	}
	for _, file := range app.Templates {
		stored.Templates = append(stored.Templates, &hapichart.Template{Name: file.Name, Data: file.Data})
	}
	return stored
}

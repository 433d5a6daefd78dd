//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/charts/rescue"
	"fluxmigrate/internal/cutover/effects"
)

// umbrellaFiles make of the chart app one that has it as a subchart: once under an alias, and once turned off.
var umbrellaFiles = map[string]string{
	"Chart.yaml":  "apiVersion: v1\nname: umbrella\nversion: 2.0.0\n",
	"values.yaml": chartFiles["values.yaml"] + "spare: {enabled: false}\n",
	"requirements.yaml": "dependencies:\n  - {name: store, alias: orders, version: ^1.0.0}\n" +
		"  - {name: spare, version: 1.0.0, condition: spare.enabled}\n",
	"charts/store/Chart.yaml":  "apiVersion: v1\nname: store\nversion: 1.2.0\n",
	"charts/store/values.yaml": "image: example.com/store:3\n",
	"charts/store/templates/deployment.yaml": `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Chart.Name }} }
  template:
    metadata:
      labels: {app: {{ .Chart.Name }}, chart: {{ .Chart.Name }}-{{ .Chart.Version }} }
    spec:
      containers: [{name: store, image: {{ .Values.image | quote }} }]
`,
	"charts/spare/Chart.yaml": "apiVersion: v1\nname: spare\nversion: 1.0.0\n",
}

func TestRescueIntoGit(t *testing.T) {
	handOverRescued(t, func(w *world, rescueTo func(...string) rescue.Result) {
		for _, c := range rescueTo("--dir", "vendor").Charts {
			loaded, err := loader.Load(filepath.Join(w.checkout, c.File))
			w.must(err)
			for _, file := range loaded.Raw {
				w.equal("whether "+file.Name+" holds the password", false, strings.Contains(string(file.Data), password))
			}
		}
	})
}

func TestRescueIntoARegistry(t *testing.T) {
	handOverRescued(t, func(w *world, rescueTo func(...string) rescue.Result) {
		if w.flux.isV2beta1() {
			t.Skipf("a HelmRepository of Flux %s cannot name a registry without TLS", w.flux.Name)
		}
		rescueTo("--push", "oci://"+strings.TrimPrefix(w.url, "http://")+"/rescued")
	})
}

// handOverRescued has Tiller install a chart with a subchart and Helm v3 one without, from a repository that is then
// shut down. The function says where their rescued charts go.
func handOverRescued(t *testing.T, store func(w *world, rescueTo func(...string) rescue.Result)) {
	t.Helper()
	published := t.TempDir()
	repository := httptest.NewServer(http.FileServer(http.Dir(published)))
	t.Cleanup(repository.Close)
	tiller, helm3 := legacy{name: "cart", helm2: true, value: "heritage: pods\n    password: " + password}, legacy{name: "web", secret: true}
	w := layout{arrange: func(w *world) {
		w.publish(published, repository.URL)
		w.must(os.RemoveAll(filepath.Join(w.checkout, "charts")))
		for _, r := range []legacy{tiller, helm3} {
			w.edit(r.file(), w.url+"/charts/", repository.URL)
			w.edit(r.file(), "  wait: false\n", "  wait: false\n  resetValues: false\n")
		}
		w.edit(tiller.file(), "name: app\n    version: 1.0.0", "name: umbrella\n    version: 2.0.0")
	}}.start(t, tiller, helm3)

	// With resetValues: false, an upgrade stores the password among the chart's defaults.
	for _, r := range []legacy{tiller, helm3} {
		w.edit(r.file(), "  values:\n", "  values:\n    port: 81\n")
	}
	w.commit("Move to another port")
	w.git("push", "origin", "master")
	for _, r := range []legacy{tiller, helm3} {
		w.eventually("the upgrade of "+r.name, "true", func() string {
			upgraded := strings.Contains(at(w.get("v1", "Service", "shop", r.helmName()), "spec", "ports"), "port:81")
			return fmt.Sprint(upgraded && at(w.legacyObject(r), "status", "phase") == "Succeeded")
		})
	}
	repository.Close()
	uids, templates := w.everyUID(), w.podTemplates()
	w.equal("the workloads", []string{"shop-cart", "shop-cart-orders", "shop-web"}, slices.Sorted(maps.Keys(templates)))

	store(w, func(args ...string) (result rescue.Result) {
		out := w.migrate(0, append([]string{"charts", "rescue", "--cluster", "--write", "-o", "json"}, args...)...)
		w.must(json.Unmarshal([]byte(out), &result))
		w.equal("the archives", 2, len(result.Charts))
		for _, r := range result.Releases {
			w.equal("the rendering of "+r.Name, rescue.Same, r.Comparison.Verdict)
			w.says(out, `"release": "shop/`+r.Name+`"`, "rescue-defaults-restored")
		}
		w.write(filepath.Join(w.checkout, ".migrate.yaml"), result.MovedCharts)
		return result
	})
	w.commit("Keep the rescued charts")
	w.git("push", "origin", "master")

	answers, _, _ := strings.Cut(w.migrate(0, "charts", "check", "--fetch-charts"), "\n")
	w.equal("whether every chart is available: "+answers, true, regexp.MustCompile(`: \d available$`).MatchString(answers))
	w.convert("migration")
	w.says(w.migrate(0, "verify", "--before-ref", "master", "--fetch-charts", "-v"), "move-declared", "0 different")
	var restarts []string
	for _, r := range w.report("plan", "--fetch-charts").Releases {
		for _, e := range r.Effects {
			w.equal("the kind of effect on "+e.Object, effects.Restarts, e.Kind)
			restarts = append(restarts, strings.TrimPrefix(e.Object, "Deployment "))
		}
	}
	w.equal("the restarts in the plan", []string{"shop-cart"}, restarts)
	w.cutover(0, "run --yes --fetch-charts --backup "+filepath.Join(w.dir, "backup.jsonl"), "awaiting-merge")
	w.merge("migration")
	w.cutover(0, "run --yes --merged origin/master", "complete")

	w.requireHandedOver(tiller, helm3)
	w.equal("the objects", uids, w.everyUID())
	for name, template := range w.podTemplates() {
		w.equal("whether the pod template of "+name+" changes", slices.Contains(restarts, name), template != templates[name])
	}
}

// publish fills a chart repository with the charts app and umbrella.
func (w *world) publish(dir, url string) {
	umbrella := maps.Clone(chartFiles)
	maps.Copy(umbrella, umbrellaFiles)
	for _, files := range []map[string]string{chartFiles, umbrella} {
		var buffered []*loader.BufferedFile
		for name, text := range files {
			buffered = append(buffered, &loader.BufferedFile{Name: name, Data: []byte(text)})
		}
		chart, err := loader.LoadFiles(buffered)
		w.must(err)
		_, err = chartutil.Save(chart, dir)
		w.must(err)
	}
	index, err := repo.IndexDirectory(dir, url)
	w.must(err)
	w.must(index.WriteFile(filepath.Join(dir, "index.yaml"), 0o600))
}

func (w *world) inShop(apiVersion, kind string) []unstructured.Unstructured {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind + "List"}}
	w.must(w.Client.List(w.t.Context(), list))
	return slices.DeleteFunc(list.Items, func(o unstructured.Unstructured) bool { return o.GetNamespace() != "shop" })
}

// everyUID has that of each object of the kinds that the charts make.
func (w *world) everyUID() map[string]string {
	all := map[string]string{}
	for _, o := range slices.Concat(w.inShop("apps/v1", "Deployment"), w.inShop("v1", "Service"), w.inShop("v1", "ConfigMap")) {
		all[o.GetKind()+" "+o.GetName()] = string(o.GetUID())
	}
	return all
}

func (w *world) podTemplates() map[string]string {
	all := map[string]string{}
	for _, o := range w.inShop("apps/v1", "Deployment") {
		all[o.GetName()] = at(&o, "spec", "template")
	}
	return all
}

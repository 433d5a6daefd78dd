package rescue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	kubefake "helm.sh/helm/v3/pkg/kube/fake"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tiller/tillertest"
	"fluxmigrate/report"
)

// files is a chart's folder.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) below(dir string) files {
	moved := files{}
	for name, text := range f {
		moved[dir+"/"+name] = text
	}
	return moved
}

// plainChart has one ConfigMap, which shows the value `size`.
func plainChart(name, version string) files {
	return files{
		"Chart.yaml":  fmt.Sprintf("{apiVersion: v2, name: %s, version: %s}", name, version),
		"values.yaml": "size: 1\n",
		"templates/map.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-{{ .Chart.Name }}"},` +
			` data: {size: "{{ .Values.size }}"}}`,
	}
}

// records is a cluster's Helm v3 storage, which Helm's own library writes, and any other objects of a dump.
type records struct {
	t      *testing.T
	config *action.Configuration
	others []any
}

// jsonDriver keeps of a revision what a Secret does.
type jsonDriver struct{ *driver.Memory }

func (d jsonDriver) Create(key string, r *helmrelease.Release) error {
	stored, err := throughJSON(r)
	return errors.Join(err, d.Memory.Create(key, stored))
}

func (d jsonDriver) Update(key string, r *helmrelease.Release) error {
	stored, err := throughJSON(r)
	return errors.Join(err, d.Memory.Update(key, stored))
}

func throughJSON(r *helmrelease.Release) (*helmrelease.Release, error) {
	var stored helmrelease.Release
	payload, err := json.Marshal(r)
	return &stored, errors.Join(err, json.Unmarshal(payload, &stored))
}

func newRecords(t *testing.T) *records {
	t.Helper()
	memory := driver.NewMemory()
	memory.SetNamespace("shop")
	return &records{t: t, config: &action.Configuration{
		Releases: storage.Init(jsonDriver{memory}), KubeClient: &kubefake.PrintingKubeClient{Out: io.Discard},
		Capabilities: chartutil.DefaultCapabilities.Copy(), Log: func(string, ...any) {},
	}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, f files) *chart.Chart {
	t.Helper()
	var all []*loader.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(f)) {
		all = append(all, &loader.BufferedFile{Name: name, Data: []byte(f[name])})
	}
	c, err := loader.LoadFiles(all)
	must(t, err)
	return c
}

func parse(t *testing.T, text string) table {
	t.Helper()
	values, err := chartutil.ReadValues([]byte(text))
	must(t, err)
	return values
}

func (r *records) install(name string, f files, values string) {
	r.t.Helper()
	install := action.NewInstall(r.config)
	install.ReleaseName, install.Namespace = name, "shop"
	_, err := install.Run(load(r.t, f), parse(r.t, values))
	must(r.t, err)
}

func (r *records) upgrade(name string, f files, values string, reuse bool) {
	r.t.Helper()
	upgrade := action.NewUpgrade(r.config)
	upgrade.Namespace, upgrade.ReuseValues, upgrade.ResetValues = "shop", reuse, !reuse
	_, err := upgrade.Run(name, load(r.t, f), parse(r.t, values))
	must(r.t, err)
}

func (r *records) prune(name string, revision int) {
	r.t.Helper()
	_, err := r.config.Releases.Delete(name, revision)
	must(r.t, err)
}

// edit changes the first revision of a release, in ways that Helm may refuse.
func (r *records) edit(name string, change func(*helmrelease.Release)) {
	r.t.Helper()
	stored, err := r.config.Releases.Get(name, 1)
	must(r.t, err)
	change(stored)
}

func (r *records) legacy(name, chart string) {
	r.others = append(r.others, parse(r.t, fmt.Sprintf("{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, "+
		"metadata: {name: %[1]s, namespace: shop}, spec: {releaseName: %[1]s, chart: %s}}", name, chart)))
}

func (r *records) source() cluster.Source {
	r.t.Helper()
	all, err := r.config.Releases.ListReleases()
	must(r.t, err)
	objects := slices.Clone(r.others)
	for _, stored := range all {
		payload, err := json.Marshal(stored)
		must(r.t, err)
		objects = append(objects, cluster.SecretRecord(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", stored.Name, stored.Version),
				Labels: map[string]string{"owner": "helm", "name": stored.Name, "status": string(stored.Info.Status)},
			},
			Data: map[string][]byte{"release": []byte(tillertest.Pack(payload))},
		}).Object)
	}
	var dump bytes.Buffer
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		must(r.t, err)
		fmt.Fprintf(&dump, "---\n%s", text)
	}
	src, err := cluster.OpenDumps([]string{"-"}, &dump)
	must(r.t, err)
	return src
}

// rescue writes the archives, into a new folder unless the options name a place.
func (r *records) rescue(opts Options) *Result {
	r.t.Helper()
	if opts.Dir == "" && opts.Registry == nil {
		opts.Dir, opts.Write = r.t.TempDir(), true
	}
	result, err := Run(r.t.Context(), r.source(), opts)
	must(r.t, err)
	return result
}

// library holds some files as --charts does.
func library(t *testing.T, f files) *charts.Library {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	opened, err := charts.Open(dir, "")
	must(t, err)
	return opened
}

// only returns the one rescued chart, once Helm has found its dependencies and each release has rendered as stored.
func only(t *testing.T, result *Result) *chart.Chart {
	t.Helper()
	if len(result.Charts) != 1 || slices.ContainsFunc(result.Releases, func(r Release) bool { return r.Comparison.Verdict != Same }) {
		t.Fatalf("want one chart that renders as stored, got\n%s", printed(t, result))
	}
	c, err := loader.Load(result.Charts[0].File)
	must(t, err)
	must(t, action.CheckDependencies(c, c.Metadata.Dependencies))
	return c
}

func printed(t *testing.T, result *Result) string {
	t.Helper()
	var text strings.Builder
	must(t, result.Print(&text, reportOptions))
	return text.String()
}

func subcharts(c *chart.Chart) string {
	var names []string
	for _, sub := range c.Dependencies() {
		names = append(names, sub.Name()+" "+sub.Metadata.Version)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expect(t *testing.T, findings []report.Finding, wanted ...rulestest.Want) {
	t.Helper()
	for _, want := range wanted {
		want.Check(t, findings)
	}
}

// lacks fails if any file of a chart holds a text.
func lacks(t *testing.T, c *chart.Chart, text string) {
	t.Helper()
	for _, f := range c.Raw {
		if strings.Contains(string(f.Data), text) {
			t.Errorf("%s holds %q:\n%s", f.Name, text, f.Data)
		}
	}
}

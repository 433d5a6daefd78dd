//go:build peers

package oracle

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/peertest"
)

// fleet is some cases that are converted together. They share a Git repository and a namespace.
type fleet struct {
	*world
	t         *testing.T
	programs  *peertest.Programs
	options   conversion
	cases     []*testCase
	namespace string
	// before and after are checkouts, of the commit that the operator reads and of the one that Flux v2 reads.
	before, after string
	// repositories are the cases' Helm repositories. Helm 2 takes dependencies only from those that it was told of.
	repositories *repo.File
}

func newFleet(t *testing.T, w *world, options conversion, cases []*testCase) *fleet {
	t.Helper()
	return &fleet{
		world: w, t: t, programs: peertest.New(t, w.Server), options: options, cases: cases,
		namespace: w.Namespace(t, "fleet"), before: t.TempDir(), after: t.TempDir(), repositories: repo.NewFile(),
	}
}

func (f *fleet) run() {
	peertest.Git(f.t, f.before, "init", "-b", "master")
	for _, c := range f.cases {
		f.addCase(c)
	}
	f.push(f.before, f.namespace)
	f.convert()
	predictions := f.predict()

	was := f.installWithOperator()
	if slices.ContainsFunc(f.cases, func(c *testCase) bool { return c.helm == "v2" }) {
		f.migrate("storage", "convert", "--write", "--namespace", f.namespace)
	}
	f.push(f.after, f.namespace)
	is := f.upgradeWithFlux()

	for _, c := range f.cases {
		f.t.Run(c.name, func(t *testing.T) { f.tally.add(c, judge(t, c, predictions[c.name], was[c.name], is[c.name])) })
	}
}

func (f *fleet) migrate(args ...string) string {
	f.t.Helper()
	cmd := f.programs.Command("migrate", append(args, "--fail-on=never")...)
	cmd.Dir = f.after
	return peertest.Output(f.t, cmd)
}

// convert fills the later checkout. A release that is blocked for what its chart shows is converted with the charts
// hidden, so that the controllers can show whether the blocker was right.
func (f *fleet) convert() {
	peertest.Git(f.t, f.after, "clone", "--recurse-submodules", f.gitURL(f.namespace), ".")
	args := []string{"convert", "--write", "--flux-version", fluxVersion, "--sync-path", clusterDir, "--source-namespace", f.namespace}
	if f.options.Defaults != "" {
		args = append(args, "--defaults", f.options.Defaults)
	}
	if f.options.ChartStyle != "" {
		args = append(args, "--chart-style", f.options.ChartStyle)
	}
	if !f.options.WithoutCharts {
		f.migrate(append(args, "--fetch-charts")...)
	}
	apps, hidden := filepath.Join(f.after, appsDir), filepath.Join(f.t.TempDir(), appsDir)
	must(f.t, os.MkdirAll(apps, 0o700))
	must(f.t, os.Rename(apps, hidden))
	report := f.migrate(append(args, "--output=json")...)
	must(f.t, os.Rename(hidden, apps))

	for _, c := range f.cases {
		objects := f.load(f.after, clusterDir, c.name+".yaml")
		if slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return o.GroupVersionKind() == legacyKind }) {
			f.t.Fatalf("%s does not convert:\n%s", c.name, report)
		}
		if c.EditRelease != nil || c.EditChart != nil {
			f.edit(c, objects)
			f.save(filepath.Join(f.after, clusterDir, c.name+".yaml"), objects)
		}
	}
}

func (f *fleet) edit(c *testCase, objects []*unstructured.Unstructured) {
	for _, o := range objects {
		spec, _ := o.Object["spec"].(map[string]any)
		switch o.GroupVersionKind() {
		case chartKind:
			f.merge(c, spec, c.EditChart)
		case releaseKind:
			f.merge(c, spec, c.EditRelease)
			if spec["chart"] != nil && c.EditChart != nil {
				f.merge(c, spec, map[string]any{"chart": map[string]any{"spec": c.EditChart}})
			}
		}
	}
}

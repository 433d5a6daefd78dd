package storage_test

import (
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/storage"
	"fluxmigrate/internal/tiller/tillertest"
)

const (
	deployed   = hapi.Status_DEPLOYED
	superseded = hapi.Status_SUPERSEDED
	failed     = hapi.Status_FAILED
)

func TestMain(m *testing.M) {
	code := m.Run()
	kubetest.StopShared()
	os.Exit(code)
}

// fixture is a Tiller's namespace and a namespace for releases, on the shared server.
type fixture struct {
	*kubetest.Server
	t            *testing.T
	tiller, apps string
	live         *cluster.Live
	opts         storage.Options
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	s := kubetest.Shared(t)
	f := &fixture{Server: s, t: t, tiller: s.Namespace(t, "tiller"), apps: s.Namespace(t, "apps")}
	f.opts.Tiller.Namespace = f.tiller
	f.live = f.connect(s.Config)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) connect(config *rest.Config) *cluster.Live {
	live, err := cluster.NewLive(config)
	f.must(err)
	return live
}

// store writes revisions as Tiller would, over those that exist.
func (f *fixture) store(revisions ...*hapi.Release) {
	f.t.Helper()
	for _, rel := range revisions {
		if f.Client.Update(f.t.Context(), tillertest.ConfigMap(f.tiller, rel)) != nil {
			f.Create(f.t, tillertest.ConfigMap(f.tiller, rel))
		}
	}
}

func (f *fixture) release(name string, statuses ...hapi.Status_Code) {
	f.t.Helper()
	f.store(tillertest.History(f.apps, name, statuses...)...)
}

func (f *fixture) convert() *storage.Result {
	f.t.Helper()
	r, err := storage.Convert(f.t.Context(), f.live, f.opts)
	f.must(err)
	return r
}

// history is what Helm's own driver reads, as "1 superseded".
func (f *fixture) history(name string) []string {
	all, _ := driver.NewSecrets(f.Clientset.CoreV1().Secrets(f.apps)).Query(map[string]string{"owner": "helm", "name": name})
	var lines []string
	for _, rel := range all {
		equal(f.t, rel.Info.Status.String(), rel.Labels["status"])
		lines = append(lines, strconv.Itoa(rel.Version)+" "+rel.Info.Status.String())
	}
	slices.Sort(lines)
	return lines
}

type snapshot struct {
	Labels          map[string]string
	Payload         string
	ResourceVersion string
}

// snapshot returns a namespace's records. Unless exact, it leaves out the resource versions, which any write changes.
func (f *fixture) snapshot(namespace string, exact bool) map[string]snapshot {
	all := map[string]snapshot{}
	for _, d := range []cluster.Driver{cluster.ConfigMaps, cluster.Secrets} {
		f.must(f.live.Records(f.t.Context(), cluster.Query{Store: cluster.Store{Namespace: namespace, Driver: d}}, func(r cluster.Record) error {
			if !exact {
				r.ResourceVersion = ""
			}
			all[string(d)+"/"+r.Name] = snapshot{r.Labels, string(r.Payload), r.ResourceVersion}
			return nil
		}))
	}
	return all
}

func (f *fixture) forgetHelmV3() {
	f.must(f.Clientset.CoreV1().Secrets(f.apps).DeleteCollection(f.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

func equal[T any](tb testing.TB, want, got T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Errorf("-want +got:\n%s", diff)
	}
}

// expect checks the state of every release, as "name state", and the rules that were raised.
func expect(t *testing.T, r *storage.Result, states []string, rules ...rulestest.Want) {
	t.Helper()
	var gotStates, gotRules []string
	for _, o := range r.Releases {
		gotStates = append(gotStates, o.Name+" "+string(o.State))
	}
	for _, finding := range r.Findings {
		gotRules = append(gotRules, finding.Rule)
	}
	slices.Sort(gotStates)
	slices.Sort(gotRules)
	for _, want := range rules {
		want.Check(t, r.Findings)
	}
	if !slices.Equal(states, gotStates) || len(rules) != len(slices.Compact(gotRules)) {
		t.Fatalf("want %v %v, got %v %+v", states, rules, gotStates, r.Findings)
	}
}

func list(items ...string) []string { return items }

//go:build peers

package storage_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/peertest"
	"fluxmigrate/internal/tiller"
)

// run runs one of the programs that `make test-peers` builds.
func run(tb testing.TB, s *kubetest.Server, name string, args ...string) []byte {
	tb.Helper()
	return []byte(peertest.Output(tb, peertest.New(tb, s).Command(name, args...)))
}

// shopChart is a whole path, as each program runs in a folder of its own.
var shopChart = filepath.Join(peertest.Root, "internal", "storage", "testdata", "shop")

// startTiller returns a function that runs Helm v2 against a real Tiller.
func startTiller(f *fixture, driver cluster.Driver, flags ...string) func(succeeds bool, args ...string) {
	programs, address := peertest.New(f.t, f.Server), peertest.FreeAddress(f.t)
	cmd := programs.Command("tiller", append(flags, "-listen", address, "-probe=false", "-storage", string(driver))...)
	cmd.Env = append(cmd.Env, "TILLER_NAMESPACE="+f.tiller)
	programs.Run(cmd)
	peertest.AwaitListening(f.t, address)
	return func(succeeds bool, args ...string) {
		f.t.Helper()
		out, err := programs.Command("helm2", append(args, "--host", address)...).CombinedOutput()
		if (err == nil) != succeeds {
			f.t.Fatalf("helm %v: %v\n%s", args, err, out)
		}
	}
}

func helmReleases(t *testing.T, src cluster.Source, namespace string) map[string]*release.Release {
	t.Helper()
	all := map[string]*release.Release{}
	q := cluster.Query{Store: cluster.Store{Namespace: namespace, Driver: cluster.Secrets}, Selector: cluster.OwnedByHelm}
	err := src.Records(context.Background(), q, func(r cluster.Record) error {
		rel, err := tiller.DecodeV3(r.Payload)
		if err == nil {
			equal(t, fmt.Sprintf("%s %d %s", rel.Name, rel.Version, rel.Info.Status), r.Labels["name"]+" "+r.Labels["version"]+" "+r.Labels["status"])
		}
		all[r.Namespace+"/"+r.Name] = rel
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// compareWithPeer fails on any difference but those that docs/storage.md lists, and counts each of those.
func compareWithPeer(t *testing.T, theirs, ours map[string]*release.Release) map[string]int {
	t.Helper()
	if !slices.Equal(slices.Sorted(maps.Keys(theirs)), slices.Sorted(maps.Keys(ours))) || len(ours) == 0 {
		t.Fatalf("helm-2to3 has %v, and migrate %v", slices.Sorted(maps.Keys(theirs)), slices.Sorted(maps.Keys(ours)))
	}
	seen := map[string]int{}
	for key, want := range theirs {
		got := ours[key]
		later := func(match func(*release.Release) bool) bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(ours)), func(r *release.Release) bool {
				return r.Name == got.Name && r.Namespace == got.Namespace && r.Version > got.Version && match(r)
			})
		}
		allow := func(difference string, applies bool, change func()) {
			if applies {
				seen[difference]++
				change()
			}
		}
		allow("older deployed is superseded", want.Info.Status == release.StatusDeployed &&
			later(func(r *release.Release) bool { return r.Info.Status == release.StatusDeployed }),
			func() { want.Info.Status = release.StatusSuperseded })
		allow("newest pending is failed", want.Info.Status.IsPending() && !later(func(*release.Release) bool { return true }),
			func() { want.Info.Status = release.StatusFailed })
		allow("empty apiVersion is v1", want.Chart.Metadata.APIVersion == "", func() { want.Chart.Metadata.APIVersion = "v1" })
		allow("dependencies are filled", want.Chart.Metadata.Dependencies == nil && got.Chart.Metadata.Dependencies != nil,
			func() { want.Chart.Metadata.Dependencies = got.Chart.Metadata.Dependencies })
		allow("lock is filled", want.Chart.Lock == nil && got.Chart.Lock != nil, func() { want.Chart.Lock = got.Chart.Lock })
		for i, hook := range want.Hooks[:min(len(want.Hooks), len(got.Hooks))] {
			at := slices.Index(got.Hooks[i].Events, "test-failure")
			allow("test-failure is no test", at >= 0 && hook.Events[at] == release.HookTest, func() { hook.Events[at] = "test-failure" })
			allow("hook's run is kept", hook.LastRun.StartedAt.IsZero() && !got.Hooks[i].LastRun.StartedAt.IsZero(),
				func() { hook.LastRun = got.Hooks[i].LastRun })
		}
		equal(t, asJSON(t, want), asJSON(t, got))
	}
	t.Logf("%d revisions compared; listed differences: %v", len(ours), seen)
	return seen
}

func TestSamples(t *testing.T) {
	dir := os.Getenv("SAMPLES")
	if dir == "" {
		t.Fatal("run this with `make compare-2to3 SAMPLES=FOLDER`")
	}
	out := run(t, nil, "migrate", "storage", "convert", "--from", filepath.Join(dir, "records.yaml"))
	ours, err := cluster.OpenDumps([]string{"-"}, bytes.NewReader(out))
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := cluster.OpenDumps([]string{filepath.Join(dir, "helm-2to3.yaml")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	compareWithPeer(t, helmReleases(t, theirs, ""), helmReleases(t, ours, ""))
}

func TestPeersAgreeOnWhatARealTillerWrote(t *testing.T) {
	for _, driver := range []cluster.Driver{cluster.ConfigMaps, cluster.Secrets} {
		t.Run(string(driver), func(t *testing.T) {
			f := newFixture(t)
			helm2 := startTiller(f, driver)
			for _, name := range list("web", "gone", "stuck") {
				helm2(true, "install", shopChart, "--name", name, "--namespace", f.apps, "--set", "build=1")
			}
			helm2(true, "upgrade", "web", shopChart, "--set", "build=2,note=größe,big=9007199254740993")
			helm2(false, "upgrade", "web", shopChart, "--set", "build=3,port=0")
			helm2(true, "rollback", "web", "2")
			helm2(true, "delete", "gone")
			helm2(false, "upgrade", "stuck", shopChart, "--set", "port=0")
			before := f.snapshot(f.tiller, true)

			for _, name := range list("web", "gone", "stuck") {
				run(t, f.Server, "helm-2to3", "convert", name, "-t", f.tiller, "--tiller-out-cluster", "-s", driver.Resource())
			}
			theirs := helmReleases(t, f.live, f.apps)
			// What helm-2to3 wrote counts as converted.
			equal(t, 0, f.convert().Count("blocked"))
			f.forgetHelmV3()
			run(t, f.Server, "migrate", "storage", "convert", "-t", f.tiller, "--write")
			seen := compareWithPeer(t, theirs, helmReleases(t, f.live, f.apps))
			equal(t, list("dependencies are filled", "hook's run is kept", "test-failure is no test"), slices.Sorted(maps.Keys(seen)))
			equal(t, list("1 superseded", "2 superseded", "3 superseded", "4 deployed"), f.history("web"))
			equal(t, before, f.snapshot(f.tiller, true))

			// Tiller works again from a backup.
			backup := filepath.Join(t.TempDir(), "backup")
			run(t, f.Server, "migrate", "storage", "cleanup", "-t", f.tiller, "--write", "--backup", backup)
			helm2(false, "status", "web")
			run(t, f.Server, "migrate", "storage", "restore", "--write", backup)
			helm2(true, "status", "web")

			f.useHelmV3(4, 2)
		})
	}
}

//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/peertest"
)

// asAdministrator prepares a program of bin/ in the checkout.
func (w *world) asAdministrator(program string, args ...string) *exec.Cmd {
	cmd := w.programs.Command(program, args...)
	cmd.Dir = w.checkout
	return cmd
}

// BenchmarkLargeCluster plans and runs a hand-over of 1,000 releases, or of BENCH_RELEASES.
func BenchmarkLargeCluster(b *testing.B) {
	count, _ := strconv.Atoi(os.Getenv("BENCH_RELEASES"))
	w := newLargeWorld(b, cmp.Or(count, 1000))
	var requests atomic.Int64
	counted := w.Proxy(b, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		requests.Add(1)
		forward.ServeHTTP(rw, r)
	})
	began := time.Now()
	peertest.Output(b, w.asAdministrator("migrate", "cutover", "plan", "--kubeconfig", w.kubeconfigFor(counted.Host)))
	b.ReportMetric(time.Since(began).Seconds(), "s-plan")
	b.ReportMetric(float64(requests.Load()), "requests-plan")

	began = time.Now()
	downtime, peak := w.timeRun("migrate")
	b.ReportMetric(time.Since(began).Seconds(), "s-run")
	b.ReportMetric(downtime.Seconds(), "s-down")
	b.ReportMetric(peak, "MB-run")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkDowntime hands 100 releases over in three equal clusters: with this program, with that of the first release,
// and with nothing but helm-controller.
func BenchmarkDowntime(b *testing.B) {
	took := map[string]float64{}
	for _, program := range []string{"migrate", "migrate-first", "helm-controller"} {
		b.Run(program, func(b *testing.B) {
			w := newLargeWorld(b, 100)
			var downtime time.Duration
			if program == "helm-controller" {
				downtime = w.timeHelmController()
			} else {
				downtime, _ = w.timeRun(program)
			}
			took[program] = downtime.Seconds()
			b.ReportMetric(took[program], "s-down")
			b.ReportMetric(took["migrate"]/took[program], "migrate/this")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// stopWatch notes when a run says that it has stopped the first controller.
type stopWatch struct {
	said    []byte
	stopped time.Time
}

func (s *stopWatch) Write(text []byte) (int, error) {
	if s.stopped.IsZero() && bytes.Contains(text, []byte("Stopped fluxd")) {
		s.stopped = time.Now()
	}
	s.said = append(s.said, text...)
	return len(text), nil
}

func (w *world) timeRun(program string) (downtime time.Duration, peakMB float64) {
	cmd := w.asAdministrator(program, "cutover", "run", "--yes", "--backup", filepath.Join(w.dir, "backup.jsonl"))
	watch := &stopWatch{}
	cmd.Stdout, cmd.Stderr = watch, watch
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Logf("%s", watch.said[max(len(watch.said)-2000, 0):])
		}
	})
	peakMB = peertest.PeakMB(w.t, cmd)
	w.says(string(watch.said), "Stopped fluxd", "awaiting-merge")
	return time.Since(watch.stopped), peakMB
}

// timeHelmController converts the storage and fetches the charts, and then times creating all HelmReleases at once,
// until they are Ready.
func (w *world) timeHelmController() time.Duration {
	peertest.Output(w.t, w.asAdministrator("migrate", "storage", "convert", "--write"))
	files, err := filepath.Glob(filepath.Join(w.checkout, "cluster", "*.yaml"))
	w.must(err)
	byKind := map[string][]*unstructured.Unstructured{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		w.must(err)
		for _, o := range parse(w.t, string(text)) {
			byKind[o.GetKind()] = append(byKind[o.GetKind()], o)
		}
	}
	w.createUntilReady(byKind[fluxapi.HelmRepository])
	w.createUntilReady(byKind[fluxapi.HelmChart])
	began := time.Now()
	w.createUntilReady(byKind[fluxapi.HelmRelease])
	return time.Since(began)
}

// createUntilReady looks at one object at a time, so that it takes little of the processors from the controllers.
func (w *world) createUntilReady(all []*unstructured.Unstructured) {
	for _, o := range all {
		w.must(w.Client.Create(w.t.Context(), o))
	}
	for _, o := range all {
		w.eventually(o.GetName(), "true", func() string {
			state := ready(w.get(o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()))
			return fmt.Sprint(slices.Contains([]string{"True UpgradeSucceeded", "True Succeeded", "True ChartPullSucceeded"}, state))
		})
	}
}

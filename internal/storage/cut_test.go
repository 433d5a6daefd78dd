package storage_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/storage"
)

// cutEverywhere breaks the connection at each write of a command in turn, before the server gets it and after. It
// calls reset before each attempt and resume after it, and returns the number of writes.
func (f *fixture) cutEverywhere(reset func(), command func(*cluster.Live) (*storage.Result, error), resume func()) int64 {
	for n := int64(1); ; n++ {
		for _, delivered := range []bool{false, true} {
			reset()
			config, writes := f.CutAtWrite(f.t, n, delivered)
			live := f.connect(config)
			live.Retries = 0
			r, err := command(live)
			if writes.Load() < n {
				f.must(err)
				return n - 1
			}
			if err == nil || !r.Partial {
				f.t.Fatalf("cut at write %d: err = %v, result = %+v", n, err, r)
			}
			resume()
		}
	}
}

func TestConvertResumesAfterACutAtEveryWrite(t *testing.T) {
	f := newFixture(t)
	f.opts.Adopt = true
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.apps, Name: "b"}}
	f.Create(t, object.DeepCopy())
	var records map[string]snapshot
	// Release "ahead" was converted once, and Tiller has upgraded it since, so one write is an update.
	reset := func() {
		f.forgetHelmV3()
		f.must(f.Clientset.CoreV1().ConfigMaps(f.tiller).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		f.must(f.Client.Update(t.Context(), object.DeepCopy()))
		f.release("ahead", deployed)
		f.convert()
		f.release("ahead", superseded, deployed)
		f.release("a", superseded, deployed, failed)
		f.release("b", deployed, deployed, hapi.Status_PENDING_UPGRADE)
		records = f.snapshot(f.tiller, true)
	}
	reset()
	f.convert()
	want := f.snapshot(f.apps, false)

	writes := f.cutEverywhere(reset,
		func(live *cluster.Live) (*storage.Result, error) { return storage.Convert(t.Context(), live, f.opts) },
		func() {
			for _, name := range list("a", "b") {
				if history := f.history(name); len(history) > 0 && !slices.Contains(history, "2 deployed") {
					t.Errorf("%s is half usable: %v", name, history)
				}
			}
			equal(t, 0, f.convert().Count(storage.Blocked))
			equal(t, want, f.snapshot(f.apps, false))
			equal(t, records, f.snapshot(f.tiller, true))
		})
	equal(t, 9, writes)
}

func TestCleanupAndRestoreResumeAfterACutAtEveryWrite(t *testing.T) {
	f := newFixture(t)
	reset := func() { f.release("web", superseded, deployed, failed) }
	reset()
	f.convert()
	want := f.snapshot(f.tiller, false)
	var opts storage.CleanupOptions
	writes := f.cutEverywhere(reset,
		func(live *cluster.Live) (*storage.Result, error) {
			opts = f.cleanupOptions()
			return storage.Cleanup(t.Context(), live, opts)
		},
		func() {
			f.cleanup(f.cleanupOptions())
			equal(t, 0, len(f.snapshot(f.tiller, false)))
			f.restore(opts.Backup)
			equal(t, want, f.snapshot(f.tiller, false))
		})
	equal(t, 3, writes)

	writes = f.cutEverywhere(func() { f.cleanup(f.cleanupOptions()) },
		func(live *cluster.Live) (*storage.Result, error) {
			return storage.Restore(t.Context(), live, storage.RestoreOptions{Backup: opts.Backup, Write: true})
		},
		func() {
			f.restore(opts.Backup)
			equal(t, want, f.snapshot(f.tiller, false))
		})
	equal(t, 3, writes)
}

func TestALostAnswerIsRetried(t *testing.T) {
	f := newFixture(t)
	f.release("web", deployed)
	var writes atomic.Int64
	f.live = f.connect(f.Proxy(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if kubetest.IsWrite(r) && writes.Add(1) == 1 {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			kubetest.Cut()
		}
		forward.ServeHTTP(w, r)
	}))
	expect(t, f.convert(), list("web converted"))
	equal(t, 2, writes.Load())
}

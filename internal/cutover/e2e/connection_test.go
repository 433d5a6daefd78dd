//go:build e2e

package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"fluxmigrate/internal/kubetest"
)

// Each case runs through a proxy that it sets up. All end with a hand-over that is then rolled back.
func TestPoorConnections(t *testing.T) {
	all := []legacy{web, cart, metrics}
	base := newWorld(t, all...)
	base.convert("migration")
	uids := base.uids(all...)
	check := base.cases(t, func(w *world) {
		w.requireHandedOver(all...)
		synced := []func(){w.awaitOperator(web), w.awaitOperator(cart), w.awaitOperator(metrics)}
		w.cutover(0, "rollback --yes --timeout 1m", "rolled-back")
		for _, await := range synced {
			await()
		}
		w.equal("the objects", uids, w.uids(all...))
	})

	check("killed between the backup and the journal", func(w *world) {
		command := "run --yes --backup " + filepath.Join(w.dir, "backup.jsonl")
		w.killAt("POST", "/namespaces/flux-system/configmaps", command)
		w.deleteJournal()
		w.cutover(0, command)
	})
	check("each write loses its first answer", func(w *world) {
		w.cutover(0, "run --yes --kubeconfig "+w.kubeconfigFor(w.LoseFirstAnswers(w.t).Host))
	})
	check("the server fails for six seconds", func(w *world) {
		var downUntil atomic.Int64
		restarting := w.Proxy(w.t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if time.Now().UnixMilli() < downUntil.Load() {
				http.Error(rw, "etcd is away", http.StatusInternalServerError)
				return
			}
			if kubetest.IsWrite(r) && strings.HasSuffix(r.URL.Path, "/deployments/helm-operator") {
				downUntil.CompareAndSwap(0, time.Now().Add(6*time.Second).UnixMilli())
			}
			forward.ServeHTTP(rw, r)
		})
		w.cutover(0, "run --yes --kubeconfig "+w.kubeconfigFor(restarting.Host))
	})
	check("a shared source is read once", func(w *world) {
		var reads atomic.Int64
		counted := w.Proxy(w.t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
			if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/helmrepositories/") {
				reads.Add(1)
			}
			forward.ServeHTTP(rw, r)
		})
		w.cutover(0, "plan --kubeconfig "+w.kubeconfigFor(counted.Host))
		w.equal("the reads of the HelmRepository", int64(1), reads.Load())
		w.cutover(0, "run --yes")
	})
}

// A laptop sleeps in the middle of the storage conversion, and someone else rolls back.
func TestAFrozenRunWritesNothingMore(t *testing.T) {
	w := newWorld(t, mail)
	for range 2 {
		w.must(w.helm2("upgrade", "--reuse-values", mail.helmName()))
	}
	w.convert("migration")
	reached, frozen := make(chan struct{}), make(chan struct{})
	freeze := sync.OnceFunc(func() {
		close(reached)
		<-frozen
	})
	proxy := w.Proxy(t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if kubetest.IsWrite(r) && strings.HasSuffix(r.URL.Path, "/namespaces/shop/secrets") {
			freeze()
		}
		forward.ServeHTTP(rw, r)
	})
	run := w.user("cutover", "run", "--yes", "--kubeconfig", w.kubeconfigFor(proxy.Host))
	var out strings.Builder
	run.Stdout, run.Stderr = &out, &out
	w.must(run.Start())
	t.Cleanup(func() { _ = run.Process.Kill() }) // It has usually ended.
	ended := make(chan error, 1)
	go func() { ended <- run.Wait() }()
	select {
	case <-reached:
	case err := <-ended:
		t.Fatalf("the run ends early: %v\n%s", err, &out)
	}
	w.must(run.Process.Signal(syscall.SIGSTOP))
	close(frozen)

	w.cutover(0, "rollback --yes --timeout 1m", "rolled-back")
	w.must(run.Process.Signal(syscall.SIGCONT))
	if err := <-ended; err == nil {
		t.Errorf("the run ends well:\n%s", &out)
	}
	w.requireReturned(mail)
	w.says(out.String(), "another run has taken over the Lease")
}

package kubetest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// Proxy returns a connection that passes through intercept. It calls forward to let a request reach the server, or
// Cut to break the connection.
func (s *Server) Proxy(tb testing.TB, intercept func(w http.ResponseWriter, r *http.Request, forward http.Handler)) *rest.Config {
	tb.Helper()
	target, err := url.Parse(s.Config.Host)
	if err != nil {
		tb.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	if forward.Transport, err = rest.TransportFor(s.Config); err != nil {
		tb.Fatal(err)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, forward) }))
	tb.Cleanup(proxy.Close)
	return &rest.Config{Host: proxy.URL, QPS: -1}
}

// Cut closes the connection of the request that is being handled, with no answer.
func Cut() { panic(http.ErrAbortHandler) }

// IsWrite reports whether a request changes the cluster.
func IsWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "accessreviews") && !r.URL.Query().Has("dryRun")
}

// LoseFirstAnswers returns a connection on which each write reaches the server. The first of each method and path gets no answer.
func (s *Server) LoseFirstAnswers(tb testing.TB) *rest.Config {
	tb.Helper()
	var seen sync.Map
	return s.Proxy(tb, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if IsWrite(r) {
			if _, again := seen.LoadOrStore(r.Method+r.URL.Path, true); !again {
				forward.ServeHTTP(httptest.NewRecorder(), r)
				Cut()
			}
		}
		forward.ServeHTTP(w, r)
	})
}

// CutAtWrite returns a connection that breaks at its nth write, counted from 1, and stays broken. If delivered, that
// write reaches the server and only its answer is lost. The counter says how many writes were seen.
func (s *Server) CutAtWrite(tb testing.TB, n int64, delivered bool) (*rest.Config, *atomic.Int64) {
	tb.Helper()
	var writes atomic.Int64
	return s.Proxy(tb, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if writes.Load() >= n {
			Cut()
		}
		if IsWrite(r) && writes.Add(1) == n {
			if delivered {
				forward.ServeHTTP(httptest.NewRecorder(), r)
			}
			Cut()
		}
		forward.ServeHTTP(w, r)
	}), &writes
}

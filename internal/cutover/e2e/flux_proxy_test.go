//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
)

const renamedGroups = `((?:kustomize|source)\.toolkit\.fluxcd\.io)`

var (
	// The first two are matched against a request, and the others against an answer.
	newPath     = regexp.MustCompile(`^/apis/` + renamedGroups + `/v1(/|$)`)
	newVersion  = regexp.MustCompile(`"` + renamedGroups + `/v1"`)
	oldVersion  = regexp.MustCompile(`"` + renamedGroups + `/v1beta2"`)
	oldInGroups = regexp.MustCompile(`"versions":\[\{"groupVersion":"` + renamedGroups + `/v1beta2"`)
)

// renamingProxy lets controllers of Flux 2.9 work on Flux 0.41's CRDs. It returns a kubeconfig by which Kustomizations
// and sources are also served as v1. Everyone else sees only v1beta2.
func (w *world) renamingProxy() string {
	proxy := w.Proxy(w.t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		switch {
		case r.URL.Path == "/apis":
			askForPlainJSON(r)
			forward.ServeHTTP(&replacingWriter{ResponseWriter: rw, old: oldInGroups,
				new: `"versions":[{"groupVersion":"$1/v1","version":"v1"},{"groupVersion":"$1/v1beta2"`}, r)
		case r.URL.Path == "/api":
			askForPlainJSON(r)
			forward.ServeHTTP(rw, r)
		case newPath.MatchString(r.URL.Path):
			body, _ := io.ReadAll(r.Body) // The server refuses one that is cut short.
			body = newVersion.ReplaceAll(body, []byte(`"$1/v1beta2"`))
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			r.URL.Path = newPath.ReplaceAllString(r.URL.Path, "/apis/$1/v1beta2$2")
			r.Header.Del("Accept-Encoding")
			forward.ServeHTTP(&replacingWriter{ResponseWriter: rw, old: oldVersion, new: `"$1/v1"`}, r)
		default:
			forward.ServeHTTP(rw, r)
		}
	})
	return w.kubeconfigFor(proxy.Host)
}

// askForPlainJSON also rules out the aggregated form of discovery.
func askForPlainJSON(r *http.Request) {
	r.Header.Set("Accept", "application/json")
	r.Header.Del("Accept-Encoding")
}

// replacingWriter edits an answer line by line. The server ends each object and each event of a watch with a line break.
type replacingWriter struct {
	http.ResponseWriter
	old     *regexp.Regexp
	new     string
	pending []byte
}

func (w *replacingWriter) WriteHeader(code int) {
	w.Header().Del("Content-Length")
	w.ResponseWriter.WriteHeader(code)
	_ = http.NewResponseController(w.ResponseWriter).Flush() // The next write fails too.
}

func (w *replacingWriter) Write(data []byte) (int, error) {
	w.pending = append(w.pending, data...)
	end := bytes.LastIndexByte(w.pending, '\n') + 1
	lines := w.old.ReplaceAll(w.pending[:end], []byte(w.new))
	w.pending = w.pending[end:]
	if _, err := w.ResponseWriter.Write(lines); err != nil {
		return 0, err
	}
	return len(data), http.NewResponseController(w.ResponseWriter).Flush()
}

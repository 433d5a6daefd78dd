package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// chartServer NAME FILE... runs a Helm repository on loopback, and writes its URL for each <NAME> in the files. It has
// version 1.0.0 of the chart app, and of far, whose archive is on a second server. Below /login it wants the password
// hunter2, and below a number such as /404 it answers with that status.
func chartServer(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(".chart-server")
	file, err := chartutil.Save(&chart.Chart{Metadata: &chart.Metadata{APIVersion: "v2", Name: "app", Version: "1.0.0"}}, dir)
	ts.Check(err)
	archive := ts.ReadFile(file)
	other := httptest.NewServer(http.FileServer(http.Dir(dir)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		folder := strings.Split(r.URL.Path, "/")[1]
		status, _ := strconv.Atoi(folder)
		_, password, _ := r.BasicAuth()
		switch {
		case status != 0:
			w.WriteHeader(status)
		case folder == "login" && password != "hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/index.yaml"):
			const entry = "  %s: [{version: 1.0.0, digest: '%x', urls: [%q]}]\n"
			digest := sha256.Sum256([]byte(archive))
			fmt.Fprintf(w, "entries:\n"+entry+entry, "app", digest, "app.tgz", "far", digest, other.URL+"/"+filepath.Base(file))
		default:
			fmt.Fprint(w, archive)
		}
	}))
	ts.Defer(other.Close)
	ts.Defer(server.Close)
	ts.Setenv("XDG_CACHE_HOME", ts.MkAbs(".cache"))
	ts.Setenv("HOME", ts.MkAbs(".home"))
	for _, name := range args[1:] {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(strings.ReplaceAll(ts.ReadFile(name), "<"+args[0]+">", server.URL)), 0o600))
	}
}

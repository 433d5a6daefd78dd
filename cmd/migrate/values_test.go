package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestValuesAreDownloadedOnlyOnRequest(t *testing.T) {
	served := map[string]string{
		"/good": "\ufeffcolour: blue\r\n", "/secret": "password: hunter2\n", "/page": "<html>Sign in</html>", "/huge": strings.Repeat("# x\n", 1<<19),
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); served[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, served[r.URL.Path])
	}))
	defer server.Close()
	dir := t.TempDir()
	for _, name := range []string{"good", "secret", "page", "huge", "gone"} {
		text := fmt.Sprintf(`apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata: {name: %s, namespace: shop}
spec:
  chart: {repository: "https://charts.example.com", name: web, version: 1.0.0}
  valuesFrom:
  - externalSourceRef: {url: "%s/%[1]s?token=hunter2"}
`, name, server.URL)
		if err := os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	convert := func(args ...string) string {
		var out strings.Builder
		root := newRoot()
		root.SetOut(&out)
		root.SetArgs(append([]string{"convert", dir, "--localize-values", "--fail-on=never", "-o", "json"}, args...))
		if err := root.Execute(); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	if convert(); requests.Load() != 0 {
		t.Fatal("it downloaded without --fetch-values")
	}
	if convert("--fetch-values", "--select", "good"); requests.Load() != 1 {
		t.Fatalf("%d requests for one selected release", requests.Load())
	}
	if got := convert("--fetch-values", "--show-values"); !strings.Contains(got, `+    colour: blue\n`) {
		t.Fatalf("the values are not copied:\n%s", got)
	}
	got := convert("--fetch-values")
	for _, want := range []string{`"blocked": 4`, "seems to hold a secret", "no YAML mapping", "1 MiB", "404 Not Found"} {
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Fatalf("want %q and no secret in\n%s", want, got)
		}
	}
}

package rescue

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	helmregistry "helm.sh/helm/v3/pkg/registry"

	"fluxmigrate/internal/rules/rulestest"
)

func TestHelmPullsWhatIsPushed(t *testing.T) {
	var writes atomic.Int32
	backend := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != secret {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			writes.Add(1)
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	host, home := strings.TrimPrefix(server.URL, "http://"), t.TempDir()
	login := filepath.Join(home, "config.json")
	for name, value := range map[string]string{"HOME": home, "DOCKER_CONFIG": t.TempDir(), "HELM_REGISTRY_CONFIG": login} {
		t.Setenv(name, value)
	}
	target, err := NewRegistry("oci://"+host+"/charts/", false)
	must(t, err)
	r := newRecords(t)
	r.install("a", plainChart("app", "1.0.0+build.7"), "")
	r.install("b", plainChart("app", "1.0.0+build.7").with(files{"README.md": "edited"}), "")
	r.install("c", plainChart("Short", `"1.2"`), "")
	r.legacy("c", "{git: git@git.example:shop/charts, path: short}")

	refused := r.rescue(Options{Registry: target, Write: true})
	expect(t, refused.Findings, rulestest.Raises("rescue-not-pushed").Saying("401 Unauthorized"))
	equal(t, "the entries after a refusal", refused.MovedCharts, "")

	must(t, os.WriteFile(login, fmt.Appendf(nil, `{"auths": {%q: {"username": "me", "password": %q}}}`, host, secret), 0o600))
	r.rescue(Options{Registry: target})
	equal(t, "the writes of a plan", writes.Load(), 0)

	result := r.rescue(Options{Registry: target, Write: true})
	client, err := helmregistry.NewClient(helmregistry.ClientOptPlainHTTP(), helmregistry.ClientOptBasicAuth("me", secret))
	must(t, err)
	equal(t, "archives", len(result.Charts), 3)
	for _, c := range result.Charts {
		pulled, err := client.Pull(strings.TrimPrefix(c.Pushed.Repository, "oci://") + "/" + c.Pushed.Name + ":" + c.Pushed.Version)
		must(t, err)
		equal(t, "the digest of what Helm pulls", fmt.Sprintf("sha256:%x", sha256.Sum256(pulled.Chart.Data)), c.Digest)
	}
	want := `  - from: {git: "git@git.example:shop/charts", path: "short"}
    to: {repository: "oci://` + host + `/charts", name: "short", version: "1.2.0", insecure: true}
    releases: ["shop/c"]`
	if !strings.Contains(result.MovedCharts, want) {
		t.Errorf("the entries lack\n%s\nin\n%s", want, result.MovedCharts)
	}

	before := writes.Load()
	for _, name := range []string{"a", "b"} {
		again := r.rescue(Options{Registry: target, Write: true, Names: []string{name}})
		equal(t, "the state on a second run", again.Charts[0].Pushed.State, Unchanged)
	}
	equal(t, "the writes of a second run", writes.Load(), before)
}

func TestAWrongRegistryIsRefused(t *testing.T) {
	for _, address := range []string{"https://a.example", "oci://", "oci://me:" + secret + "@a.example", "oci://a.example/b:1"} {
		if _, err := NewRegistry(address, false); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s gives %v", address, err)
		}
	}
}

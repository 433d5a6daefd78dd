package convert

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"fluxmigrate/internal/config"
	"fluxmigrate/report"
)

func TestCheckRegistry(t *testing.T) {
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, r)
	}))
	defer hub.Close()
	host := strings.TrimPrefix(hub.URL, "http://")
	for i, tag := range []string{"app:1.0.0", "app:1.1.0", "old:1.9.0", "old:1.2.0"} {
		image, _ := mutate.CreatedAt(empty.Image, v1.Time{Time: time.Date(2021, 1, 1+i, 0, 0, 0, 0, time.UTC)})
		ref, _ := name.NewTag(host + "/" + tag)
		if err := remote.Write(ref, image, remote.WithAuth(&authn.Basic{Username: "me", Password: "hunter2"})); err != nil {
			t.Fatal(err)
		}
	}
	repository := files{"app.yaml": fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  annotations: {fluxcd.io/automated: "true", fluxcd.io/tag.a: "semver:^1", fluxcd.io/tag.b: "1.*", fluxcd.io/tag.c: "semver:^1"}
spec:
  template:
    spec:
      containers: [{name: a, image: "%[1]s/app:1.0.0"}, {name: b, image: "%[1]s/old:1.2.0"}, {name: c, image: "%[1]s/gone:1.0.0"}]
`, host)}
	expect := func(rule, text string) {
		t.Helper()
		plan, _ := repository.converted(t, config.Config{Images: true, CheckRegistry: true})
		says := func(f report.Finding) bool { return f.Rule == rule && strings.Contains(f.Message, text) }
		if !slices.ContainsFunc(plan.report.Findings, says) {
			t.Errorf("no %s says %q in %+v", rule, text, plan.report.Findings)
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("DOCKER_CONFIG", home)
	expect("image-tags-unknown", "401")

	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("me:hunter2")))
	if err := os.WriteFile(filepath.Join(home, "config.json"), []byte(login), 0o600); err != nil {
		t.Fatal(err)
	}
	expect("image-policy-picks", "would go from 1.0.0 to 1.1.0")
	expect("image-steps-back", "from 1.2.0 to 1.9.0, which was built earlier")
	expect("image-tags-unknown", "/gone")
}

//go:build peers

package convert

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"fluxmigrate/inspect"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/manifest"
)

func runIn(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// serveGit serves the bare repositories in a folder, and takes pushes.
func serveGit(t *testing.T, dir string) string {
	t.Helper()
	backend := &cgi.Handler{
		Path: filepath.Join(runIn(t, dir, "git", "--exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=flux"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // CGI takes no chunked body.
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func startImageController(t *testing.T, s *kubetest.Server, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(filepath.Join("..", "bin", program), append(args, "--metrics-addr=0", "--health-addr=127.0.0.1:0")...)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.Env = []string{"KUBECONFIG=" + s.Kubeconfig, "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir()}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run `make test-images`", err)
	}
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if t.Failed() {
			t.Logf("%s:\n%s", program, output.Bytes()[max(output.Len()-3000, 0):])
		}
	})
}

// scalarsAt returns every value in a commit, by its file, object and path.
func scalarsAt(t *testing.T, dir, revision string) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, file := range strings.Fields(runIn(t, dir, "git", "ls-tree", "-r", "--name-only", revision)) {
		f := manifest.Parse(file, []byte(runIn(t, dir, "git", "show", revision+":"+file)+"\n"))
		if f.Err != nil {
			t.Fatalf("%s: %v", file, f.Err)
		}
		for _, doc := range f.Docs {
			id := manifest.IDOf(doc)
			images.Walk(doc, nil, func(n *manifest.Node, at images.Path) bool {
				if manifest.IsScalar(n) {
					all[fmt.Sprintf("%s %s/%s %s", file, id.Kind, id.Name, at)] = fmt.Sprint(manifest.Data(n))
				}
				return true
			})
		}
	}
	return all
}

// TestPeersImageControllers has Flux's own controllers scan a registry and push to a Git server.
func TestPeersImageControllers(t *testing.T) {
	hub := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer hub.Close()
	host, work := strings.TrimPrefix(hub.URL, "http://"), t.TempDir()
	raw, err := os.ReadFile("testdata/automation.txtar")
	if err != nil {
		t.Fatal(err)
	}
	fixture := txtar.Parse(bytes.ReplaceAll(raw, []byte("REGISTRY"), []byte(host)))
	if err := txtar.Write(fixture, work); err != nil {
		t.Fatal(err)
	}
	for _, image := range strings.Fields(string(fixture.Files[0].Data)) {
		ref, err := name.NewTag(host + "/team/" + image)
		if err == nil {
			err = remote.Write(ref, empty.Image)
		}
		if err != nil {
			t.Fatal(err)
		}
	}

	dir := filepath.Join(work, "repo")
	runIn(t, dir, "git", "init", "-q", "-b", "main")
	inv, err := inspect.Load([]string{dir}, inspect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := NewPlan(inv, Options{Images: true})
	if err == nil {
		err = plan.Apply()
	}
	if err != nil {
		t.Fatal(err)
	}
	runIn(t, dir, "git", "add", ".")
	runIn(t, dir, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Convert")
	runIn(t, work, "git", "clone", "-q", "--bare", "repo", "deploy.git")
	bare, before := filepath.Join(work, "deploy.git"), scalarsAt(t, dir, "main")

	s := kubetest.Start(t)
	var crds []string
	for _, module := range []string{"source", "image-reflector", "image-automation"} {
		root := runIn(t, "../tools/flux", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/fluxcd/"+module+"-controller")
		if root == "" { // Only its CRDs are needed, so it may not have been built.
			runIn(t, "../tools/flux", "go", "mod", "download", "github.com/fluxcd/"+module+"-controller")
			root = runIn(t, "../tools/flux", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/fluxcd/"+module+"-controller")
		}
		crds = append(crds, filepath.Join(root, "config", "crd", "bases"))
	}
	if _, err := envtest.InstallCRDs(s.Config, envtest.CRDInstallOptions{Paths: crds}); err != nil {
		t.Fatal(err)
	}
	s.CreateYAML(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}")
	s.CreateYAML(t, "flux-system", fmt.Sprintf(
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-sync}, "+
			"spec: {interval: 1m, url: %q, ref: {branch: main}}}",
		serveGit(t, work)+"/deploy.git"))
	var policies []*unstructured.Unstructured
	for _, o := range inventory.Unwrap((*inventory.Handle)(plan.Result())).Objects {
		if o.ID.Group() != fluxapi.ImageGroup {
			continue
		}
		if created := s.CreateYAML(t, "", manifest.Encode(o.Read())); o.ID.Kind == fluxapi.ImagePolicy {
			policies = append(policies, created...)
		}
	}

	var want, wantTags, gotTags []string
	for line := range strings.Lines(string(fixture.Files[1].Data)) {
		want = append(want, strings.TrimSpace(line))
		wantTags = append(wantTags, strings.TrimSpace(line[strings.LastIndexAny(line, " :")+1:]))
	}
	startImageController(t, s, "image-reflector-controller",
		"--storage-path="+t.TempDir(), "--storage-value-log-file-size=1048576", "--requeue-dependency=1s")
	for _, policy := range policies {
		kubetest.Eventually(t, func() error {
			if err := s.Client.Get(t.Context(), client.ObjectKeyFromObject(policy), policy); err != nil {
				return err
			}
			tag, found, _ := unstructured.NestedString(policy.Object, "status", "latestRef", "tag")
			if !found {
				return fmt.Errorf("%s picks no tag: %v", policy.GetName(), policy.Object["status"])
			}
			gotTags = append(gotTags, tag)
			return nil
		})
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(wantTags)), slices.Sorted(slices.Values(gotTags))); diff != "" {
		t.Errorf("picked tags (-want +got):\n%s", diff)
	}

	startImageController(t, s, "image-automation-controller")
	kubetest.Eventually(t, func() error {
		if commits := runIn(t, bare, "git", "rev-list", "--count", "main"); commits == "1" {
			return fmt.Errorf("the automation has pushed nothing")
		}
		return nil
	})
	var got []string
	after := scalarsAt(t, bare, "main")
	for field, value := range after {
		if old, ok := before[field]; !ok || old != value {
			got = append(got, field+" "+value)
		}
	}
	if slices.Sort(got); len(after) != len(before) || !slices.Equal(got, want) {
		t.Errorf("%d values became %d; changed (-want +got):\n%s", len(before), len(after), cmp.Diff(want, got))
	}
	if commit := runIn(t, bare, "git", "log", "-1", "--format=%an: %B", "main"); commit != "Robot: Update images\n\n[ci skip]" {
		t.Errorf("the commit is %q", commit)
	}
	if text := runIn(t, bare, "git", "show", "main:apps/web.yaml"); !strings.Contains(text, "# keep in step with the CDN") {
		t.Errorf("a comment is lost:\n%s", text)
	}
}

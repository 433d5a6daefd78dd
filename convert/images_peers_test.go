//go:build peers

package convert

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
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

	"fluxmigrate/inspect"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/peertest"
)

// scalarsAt returns every value in a commit, by its file, object and path.
func scalarsAt(t *testing.T, dir, revision string) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, file := range strings.Fields(peertest.Git(t, dir, "ls-tree", "-r", "--name-only", revision)) {
		f := manifest.Parse(file, []byte(peertest.Git(t, dir, "show", revision+":"+file)+"\n"))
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
	peertest.Git(t, dir, "init", "-q", "-b", "main")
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
	peertest.Git(t, dir, "add", ".")
	peertest.Git(t, dir, "commit", "-qm", "Convert")
	peertest.Git(t, work, "clone", "-q", "--bare", "repo", "deploy.git")
	bare, before := filepath.Join(work, "deploy.git"), scalarsAt(t, dir, "main")

	s := kubetest.Start(t)
	peertest.InstallCRDs(t, s, "source-controller", "image-reflector-controller", "image-automation-controller")
	git := httptest.NewServer(peertest.GitHandler(t, work))
	t.Cleanup(git.Close)
	programs := peertest.New(t, s)
	start := func(controller string, args ...string) {
		programs.Run(programs.Command(controller, append(args, "--metrics-addr=0", "--health-addr=127.0.0.1:0")...))
	}
	s.CreateYAML(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}")
	s.CreateYAML(t, "flux-system", fmt.Sprintf(
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-sync}, "+
			"spec: {interval: 1m, url: %q, ref: {branch: main}}}",
		git.URL+"/git/deploy.git"))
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
	start("image-reflector-controller",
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

	start("image-automation-controller")
	kubetest.Eventually(t, func() error {
		if commits := peertest.Git(t, bare, "rev-list", "--count", "main"); commits == "1" {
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
	if commit := peertest.Git(t, bare, "log", "-1", "--format=%an: %B", "main"); commit != "Robot: Update images\n\n[ci skip]" {
		t.Errorf("the commit is %q", commit)
	}
	if text := peertest.Git(t, bare, "show", "main:apps/web.yaml"); !strings.Contains(text, "# keep in step with the CDN") {
		t.Errorf("a comment is lost:\n%s", text)
	}
}

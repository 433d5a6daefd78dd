//go:build peers

package syncmodel_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"fluxmigrate/internal/kubetest"
)

// cluster is a real API server with the real kustomize-controller. It stands in for source-controller, by serving each
// artifact itself, and for fluxd, by running kubectl as fluxd did.
type cluster struct {
	*kubetest.Server
	url       string
	artifacts sync.Map
}

var root, _ = filepath.Abs("../../..")

func startCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{Server: kubetest.Start(t)}
	var crds []string
	for _, name := range []string{"source", "kustomize"} {
		module := "github.com/fluxcd/" + name + "-controller"
		dir, err := exec.Command("go", "-C", filepath.Join(root, "tools", "flux"), "list", "-m", "-f", "{{.Dir}}", module).Output()
		must(t, err)
		crds = append(crds, filepath.Join(strings.TrimSpace(string(dir)), "config", "crd", "bases"))
	}
	_, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{Paths: crds, ErrorIfPathMissing: true, MaxTime: 2 * time.Minute})
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if archive, ok := c.artifacts.Load(r.URL.Path); ok {
			_, _ = w.Write(archive.([]byte))
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	home := t.TempDir()
	controller := exec.Command(filepath.Join(root, "bin", "kustomize-controller"), "--metrics-addr=0", "--health-addr=0")
	controller.Env = []string{"HOME=" + home, "TMPDIR=" + home, "KUBECONFIG=" + c.Kubeconfig, "AWS_EC2_METADATA_DISABLED=true"}
	must(t, controller.Start())
	t.Cleanup(func() {
		_ = controller.Process.Kill()
		_ = controller.Wait()
	})
	return c
}

// kubectl runs the one of the last fluxd, and returns its output as the error if it fails.
func (c *cluster) kubectl(stdin string, args ...string) error {
	args = append([]string{"--kubeconfig", c.Kubeconfig, "--cache-dir", filepath.Dir(c.Kubeconfig)}, args...)
	cmd := exec.Command(filepath.Join(root, "bin", "kubectl-1.21", "bin", "kubectl"), args...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), []string{}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("kubectl: %w: %s", err, out)
	}
	return nil
}

// sync has kustomize-controller apply one file, and returns what it has against it. name must be new.
func (c *cluster) sync(t *testing.T, name, file string) (refusal error) {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	must(t, files.AddFS(fstest.MapFS{"objects.yaml": {Data: []byte(file), Mode: 0o600}}))
	must(t, errors.Join(files.Close(), zipped.Close()))
	c.artifacts.Store("/"+name, archive.Bytes())

	source := parse(t, fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: %s, namespace: default},
 spec: {interval: 1h, url: "%s"}}`, name, c.url))
	must(t, c.Client.Create(t.Context(), source))
	source.Object["status"] = map[string]any{"artifact": map[string]any{
		"path": name, "url": c.url + "/" + name, "revision": "main@sha1:" + strings.Repeat("1", 40),
		"digest": fmt.Sprintf("sha256:%x", sha256.Sum256(archive.Bytes())), "lastUpdateTime": "2020-01-01T00:00:00Z",
	}}
	must(t, c.Client.Status().Update(t.Context(), source))
	k := parse(t, fmt.Sprintf(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %[1]s, namespace: default},
 spec: {interval: 1h, prune: false, sourceRef: {kind: GitRepository, name: %[1]s}}}`, name))
	must(t, c.Client.Create(t.Context(), k))
	kubetest.Eventually(t, func() error {
		must(t, c.Client.Get(t.Context(), client.ObjectKeyFromObject(k), k))
		conditions, _, _ := unstructured.NestedSlice(k.Object, "status", "conditions")
		for _, item := range conditions {
			if condition := item.(map[string]any); condition["type"] == "Ready" && condition["status"] != "Unknown" {
				if condition["status"] == "False" {
					refusal = errors.New(condition["message"].(string))
				}
				return nil
			}
		}
		return fmt.Errorf("kustomize-controller has not finished with %s: %v", name, conditions)
	})
	return refusal
}

// get returns the live object of a manifest, or nil.
func (c *cluster) get(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	named := parse(t, manifest)
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(named.GroupVersionKind())
	err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(named), o)
	must(t, client.IgnoreNotFound(err))
	if err != nil {
		return nil
	}
	return o
}

// content returns the spec and the data of a manifest's live object, or nil.
func (c *cluster) content(t *testing.T, manifest string) []any {
	t.Helper()
	if o := c.get(t, manifest); o != nil {
		return []any{o.Object["spec"], o.Object["data"]}
	}
	return nil
}

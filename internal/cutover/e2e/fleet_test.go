//go:build e2e

package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/peertest"
)

var chartFiles = map[string]string{
	"Chart.yaml":         "apiVersion: v1\nname: app\nversion: 1.0.0\n",
	"values.yaml":        "greeting: hello\nport: 80\nextra: true\n",
	"values.schema.json": `{"properties": {"extra": {"type": "boolean"}}}`,
	"templates/config.yaml": `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {heritage: {{ .Release.Service }} }
data:
  greeting: {{ .Values.greeting | quote }}
  password: {{ .Values.password | default "" | sha256sum | quote }}
`,
	"templates/service.yaml": `{{ if .Values.extra }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }} }
  ports: [{port: {{ .Values.port }} }]
{{ end }}
`,
	"templates/hook.yaml": `{{ if .Values.hook }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-hook
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: before-hook-creation}
{{ end }}
`,
	"templates/deployment.yaml": `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 1
  selector:
    matchLabels:
      app: {{ .Release.Name }}
      {{ if eq (.Values.heritage | default "") "selector" }}heritage: {{ .Release.Service }}{{ end }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
        {{ if .Values.heritage }}heritage: {{ .Release.Service }}{{ end }}
    spec:
      containers:
        - name: app
          image: example.com/app:1.0
          resources: {requests: {cpu: 0.5}}
`,
}

const (
	password     = "correct-horse-battery"
	valuesSecret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: web-values, namespace: shop}\nstringData: {values.yaml: 'password: " + password + "'}\n"
)

// legacy is one release. The zero values are the third generation, Helm v3, the namespace shop and a packaged chart.
type legacy struct {
	name, namespace, target string
	generation              int
	helm2, git, secret      bool
	// value is one "key: value".
	value string
}

var (
	web     = legacy{name: "web", secret: true, value: "hook: true"}
	cart    = legacy{name: "cart", helm2: true, value: "heritage: pods"}
	metrics = legacy{name: "metrics", namespace: "ops", target: "monitoring"}
	search  = legacy{name: "search", git: true}
	mail    = legacy{name: "mail", generation: 2, helm2: true}
	blog    = legacy{name: "blog", generation: 1, helm2: true, git: true}
)

func (r legacy) home() string    { return cmp.Or(r.namespace, "shop") }
func (r legacy) key() string     { return r.home() + "/" + r.name }
func (r legacy) storage() string { return cmp.Or(r.target, r.home()) }
func (r legacy) file() string    { return "cluster/" + r.name + ".yaml" }

func (r legacy) helmName() string {
	return strings.ReplaceAll(r.home()+"-"+r.target+"-"+r.name, "--", "-")
}

func (r legacy) kind() (apiVersion, kind string) {
	switch r.generation {
	case 1:
		return "helm.integrations.flux.weave.works/v1alpha2", "FluxHelmRelease"
	case 2:
		return "flux.weave.works/v1beta1", "HelmRelease"
	}
	return "helm.fluxcd.io/v1", "HelmRelease"
}

func (w *world) manifest(r legacy) string {
	apiVersion, kind := r.kind()
	text := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  namespace: %s\nspec:\n", apiVersion, kind, r.name, r.home())
	switch {
	case r.generation == 1:
		text += "  chartGitPath: app\n"
	case r.git:
		text += "  chart:\n    git: " + w.gitURL() + "\n    ref: master\n    path: charts/app\n"
	default:
		text += "  chart:\n    repository: " + w.url + "/charts/\n    name: app\n    version: 1.0.0\n"
	}
	if r.generation == 0 {
		text += "  wait: false\n  helmVersion: " + map[bool]string{true: "v2", false: "v3"}[r.helm2] + "\n"
	}
	if r.target != "" {
		text += "  targetNamespace: " + r.target + "\n"
	}
	if r.secret {
		text += "  valuesFrom:\n    - secretKeyRef:\n        name: web-values\n"
	}
	return text + "  values:\n    " + cmp.Or(r.value, "greeting: hi") + "\n"
}

func (w *world) gitURL() string { return w.url + "/git/fleet.git" }

func (w *world) serve() {
	mux := http.NewServeMux()
	mux.Handle("/charts/", http.FileServer(http.Dir(w.dir)))
	mux.Handle("/git/", peertest.GitHandler(w.t, w.dir))
	mux.Handle("/v2/", registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	server := httptest.NewServer(mux)
	w.t.Cleanup(server.Close)
	w.url = server.URL
}

// pushChart puts the packaged chart into the registry, and returns its URL there.
func (w *world) pushChart() string {
	raw, err := os.ReadFile(filepath.Join(w.dir, "charts", "app-1.0.0.tgz"))
	w.must(err)
	image, err := mutate.AppendLayers(empty.Image, static.NewLayer(raw, "application/vnd.cncf.helm.chart.content.v1.tar+gzip"))
	w.must(err)
	repository := strings.TrimPrefix(w.url, "http://") + "/app"
	tag, err := name.NewTag(repository + ":1.0.0")
	w.must(err)
	w.must(remote.Write(tag, image))
	return "oci://" + repository
}

func (w *world) git(args ...string) string {
	w.t.Helper()
	return peertest.Git(w.t, w.checkout, args...)
}

func (w *world) commit(message string) {
	w.t.Helper()
	w.git("add", "-A")
	w.git("commit", "-m", message)
}

// chart is the one that every release runs.
func (w *world) chart() *chart.Chart {
	app, err := loader.Load(filepath.Join(w.checkout, "charts", "app"))
	w.must(err)
	return app
}

// helm2 gives Tiller a command that ends with the chart.
func (w *world) helm2(args ...string) error {
	args = append(args, "--host", w.tiller, filepath.Join(w.checkout, "charts", "app"))
	if out, err := w.programs.Command("helm2", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (w *world) fillRepository(fluxV1 string, releases []legacy, arrange func(*world)) {
	w.checkout = filepath.Join(w.dir, "fleet")
	for name, content := range chartFiles {
		w.write(filepath.Join(w.checkout, "charts", "app", name), content)
	}
	archive, err := chartutil.Save(w.chart(), filepath.Join(w.dir, "charts"))
	w.must(err)
	raw, err := os.ReadFile(archive)
	w.must(err)
	w.write(filepath.Join(w.dir, "charts", "index.yaml"), fmt.Sprintf(
		"apiVersion: v1\nentries:\n  app:\n    - {apiVersion: v1, name: app, version: 1.0.0, digest: '%x', urls: ['%s/charts/app-1.0.0.tgz']}\n", sha256.Sum256(raw), w.url))
	w.write(filepath.Join(w.checkout, "cluster", "flux-v1.yaml"), fluxV1)
	for _, r := range releases {
		w.write(filepath.Join(w.checkout, r.file()), w.manifest(r))
	}
	if arrange != nil {
		arrange(w)
	}
	w.git("init", "--bare", "-b", "master", "../fleet.git")
	w.git("init", "-b", "master")
	w.git("remote", "add", "origin", "../fleet.git")
	w.commit("Deploy the shop")
	w.git("push", "-u", "origin", "master")
}

// awaitDeployed has Tiller install a release of the first two generations, whose operators no longer build.
func (w *world) awaitDeployed(r legacy) {
	w.t.Helper()
	kubetest.Eventually(w.t, func() error {
		o := w.legacyObject(r)
		if o == nil {
			return fmt.Errorf("fluxd has not applied %s", r.name)
		}
		if r.generation != 0 {
			return w.helm2("install", "--name", r.helmName(), "--namespace", r.home(), "--set", "greeting=hi")
		}
		if status := fmt.Sprint(o.Object["status"]); !strings.Contains(status, "phase:Succeeded") || !strings.Contains(status, "observedGeneration:") {
			return fmt.Errorf("the operator has not deployed %s: %s", r.name, status)
		}
		return nil
	})
}

// convert commits the conversion to a new branch.
func (w *world) convert(branch string, args ...string) {
	w.t.Helper()
	w.git("checkout", "-b", branch)
	w.migrate(0, append([]string{"convert", "--write", "--git-url", w.gitURL(), "--flux-version", w.flux.Name}, args...)...)
	w.commit("Convert to Flux v2")
}

func (w *world) merge(branch string) {
	w.t.Helper()
	w.git("checkout", "master")
	w.git("merge", "--no-ff", "-m", "Merge "+branch, branch)
	w.git("push", "origin", "master")
}

// edit changes a file of the checkout, and returns a function that undoes it.
func (w *world) edit(name, from, to string) func() {
	w.t.Helper()
	name = filepath.Join(w.checkout, name)
	raw, err := os.ReadFile(name)
	w.must(err)
	if !strings.Contains(string(raw), from) {
		w.t.Fatalf("%s has no %q:\n%s", name, from, raw)
	}
	w.write(name, strings.Replace(string(raw), from, to, 1))
	return func() { w.write(name, string(raw)) }
}

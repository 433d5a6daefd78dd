//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/peertest"
)

const versionLabel = "app.kubernetes.io/version"

// flux is the Flux v2 that takes the releases.
type flux struct {
	fluxapi.Target
	// version is what `flux install` puts into the version label.
	version string
	// programs is the folder of the controllers.
	programs string
	// newer names the controllers that are Flux 2.9's, although the CRDs are older. They get the kubeconfig proxy.
	newer []string
	proxy string
}

// installFlux defines the resources of the Flux that E2E_FLUX names: 2.9, which is the default, 0.41, or a folder.
func (w *world) installFlux() {
	bin := filepath.Join(peertest.Root, "bin")
	switch choice := os.Getenv("E2E_FLUX"); choice {
	case "", "2.9":
		w.flux = flux{version: "v2.9.0", programs: bin}
		peertest.InstallCRDs(w.t, w.Server, "helm-controller", "source-controller", "kustomize-controller")
	case "0.41":
		w.flux = flux{version: "v0.41.2", programs: filepath.Join(bin, "flux-0.41"), proxy: w.renamingProxy()}
		w.flux.newer = []string{"kustomize-controller"}
		w.installCRDs(w.oldCRDs())
	default:
		crds := w.readCRDs(filepath.Join(choice, "flux.yaml"))
		if len(crds) == 0 || crds[0].Labels[versionLabel] == "" {
			w.t.Fatalf("%s/flux.yaml has no CRD with the label %s; write it with `flux install --export`", choice, versionLabel)
		}
		w.flux = flux{version: crds[0].Labels[versionLabel], programs: choice}
		w.installCRDs(crds)
	}
	installed, err := version.ParseGeneric(w.flux.version)
	w.must(err)
	w.flux.Target = fluxapi.Nearest(installed)
}

func (w *world) readCRDs(path string) []*apiextensionsv1.CustomResourceDefinition {
	w.t.Helper()
	options := envtest.CRDInstallOptions{Paths: []string{path}, ErrorIfPathMissing: true}
	w.must(envtest.ReadCRDFiles(&options))
	return options.CRDs
}

func (w *world) installCRDs(crds []*apiextensionsv1.CustomResourceDefinition) {
	w.t.Helper()
	_, err := envtest.InstallCRDs(w.Config, envtest.CRDInstallOptions{CRDs: crds, MaxTime: 2 * time.Minute})
	w.must(err)
}

// deployment is that of a controller.
func (f flux) deployment(name string, args ...string) string {
	text := deployment("flux-system", name, "ghcr.io/fluxcd/"+name, args...)
	return strings.Replace(text, "metadata:\n", "metadata:\n  labels: {"+versionLabel+": "+f.version+"}\n", 1)
}

// adapt makes a command run this Flux's controller, if it is one.
func (f flux) adapt(cmd *exec.Cmd) *exec.Cmd {
	name := filepath.Base(cmd.Path)
	if slices.Contains(f.newer, name) {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+f.proxy)
	} else if strings.HasSuffix(name, "-controller") {
		cmd.Path = filepath.Join(f.programs, name)
	}
	return cmd
}

// served returns the API version in which this Flux has a kind. The tests name Flux's objects in the newest.
func (f flux) served(apiVersion, kind string) string {
	if apiVersion == fluxapi.Newest().APIVersion(kind) {
		return f.APIVersion(kind)
	}
	return apiVersion
}

// isV2beta1 reports whether helm-controller has its first reconciler.
func (f flux) isV2beta1() bool {
	return strings.HasSuffix(f.APIVersion(fluxapi.HelmRelease), "/v2beta1")
}

package kubetest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
)

const (
	defaultVersion = "1.34.3"
	etcdVersion    = "3.4.16"
	setupEnvtest   = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
)

// findAssets returns a folder with kube-apiserver and etcd: KUBEBUILDER_ASSETS, else one installed by micromamba, else by
// setup-envtest. KUBETEST_VERSION asks for one Kubernetes version, and then KUBEBUILDER_ASSETS is ignored.
func findAssets() (string, error) {
	version := os.Getenv("KUBETEST_VERSION")
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" && version == "" {
		if !complete(dir) {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS is %s, which lacks kube-apiserver or etcd", dir)
		}
		return dir, nil
	}
	version = cmp.Or(version, defaultVersion)
	dir, err := install(version)
	if err != nil {
		return "", fmt.Errorf("these tests need kube-apiserver %s and etcd. Set KUBEBUILDER_ASSETS to a folder that "+
			"has both, or put micromamba on PATH.\n%w", version, err)
	}
	return dir, nil
}

func complete(dir string) bool {
	_, server := exec.LookPath(filepath.Join(dir, "kube-apiserver"))
	_, etcd := exec.LookPath(filepath.Join(dir, "etcd"))
	return server == nil && etcd == nil
}

func install(version string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "fluxmigrate")
	if err := os.MkdirAll(cache, 0o750); err != nil {
		return "", err
	}
	// go test runs packages side by side.
	unlock, err := lockedfile.MutexAt(filepath.Join(cache, "lock")).Lock()
	if err != nil {
		return "", err
	}
	defer unlock()

	prefix := filepath.Join(cache, "kubernetes-"+version)
	bin, done := filepath.Join(prefix, "bin"), filepath.Join(prefix, "installed")
	if _, err := os.Stat(done); err == nil && complete(bin) { //nolint:gosec // Whoever runs the tests names the version.
		return bin, nil
	}
	_, conda := output("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--override-channels",
		"--channel", "conda-forge", "kubernetes-server="+version, "etcd="+etcdVersion)
	if conda == nil {
		return bin, os.WriteFile(done, nil, 0o600) //nolint:gosec // As above.
	}
	// setup-envtest does not have every patch release.
	minor := version[:max(strings.LastIndex(version, "."), 0)] + ".x"
	dir, envtest := output("go", "run", setupEnvtest, "use", minor, "--bin-dir", filepath.Join(cache, "envtest"), "--print", "path")
	if envtest != nil {
		return "", errors.Join(conda, envtest)
	}
	return dir, nil
}

func output(program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...) //nolint:gosec // The programs are named above.
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}

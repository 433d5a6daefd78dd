package kubetest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rogpeppe/go-internal/lockedfile"
)

const (
	defaultVersion = "1.34.3"
	etcdVersion    = "3.4.16"
)

// findAssets returns a folder with kube-apiserver and etcd: KUBEBUILDER_ASSETS, else one that micromamba installs.
// KUBETEST_VERSION asks for one Kubernetes version, and then KUBEBUILDER_ASSETS is ignored.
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
	cmd := exec.Command("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", //nolint:gosec // As above.
		"--channel", "conda-forge", "kubernetes-server="+version, "etcd="+etcdVersion)
	if said, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("micromamba: %w\n%s", err, said)
	}
	return bin, os.WriteFile(done, nil, 0o600) //nolint:gosec // As above.
}

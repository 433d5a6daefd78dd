package cluster_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"fluxmigrate/internal/cluster"
)

func TestFlagsOutrankHelmsVariables(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	equal(t, nil, os.WriteFile(kubeconfig, []byte(`
current-context: a
contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b}}]
clusters: [{name: a, cluster: {server: "https://a.invalid"}}, {name: b, cluster: {server: "https://b.invalid"}}]
`), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("HELM_KUBECONTEXT", "b")
	for args, want := range map[string]string{"--qps=5": "b", "--context=a": "a", "--kube-context=a": "a", "--kube-cluster=a": "a"} {
		set := pflag.NewFlagSet("", pflag.ContinueOnError)
		set.Bool("cluster", false, "")
		flags := cluster.AddFlags(set)
		equal(t, nil, set.Parse(strings.Fields(args)))
		config, err := flags.Config()
		equal(t, nil, err)
		equal(t, "https://"+want+".invalid", config.Host)
		equal(t, args == "--qps=5", config.RateLimiter != nil)
	}
}

func TestNoKubeconfigIsAnError(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if _, err := cluster.AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError)).Config(); err == nil || !strings.Contains(err.Error(), "no cluster is configured") {
		t.Errorf("err = %v", err)
	}
}

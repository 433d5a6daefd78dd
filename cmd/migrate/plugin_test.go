package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPluginGetsTheNamespaceThatHelmTook(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	const text = `{current-context: a, contexts: [{name: a, context: {cluster: c, namespace: usual}}], clusters: [{name: c, cluster: {server: "https://example.invalid"}}]}`
	if err := os.WriteFile(kubeconfig, []byte("---\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	for _, c := range []struct{ plugin, variable, args, want string }{
		{"migrate", "shop", "convert --write", "shop"},
		{"migrate", "default", "cleanup --write", "default"},
		{"migrate", "usual", "convert --write", ""},
		{"migrate", "usual", "cleanup --write", "refused"},
		{"migrate", "usual", "cleanup --write -nusual", "usual"},
		{"migrate", "usual", "cleanup --write web", ""},
		{"", "shop", "convert", ""},
	} {
		t.Setenv("HELM_PLUGIN_NAME", c.plugin)
		t.Setenv("HELM_NAMESPACE", c.variable)
		root := newRoot()
		root.SetErr(io.Discard)
		cmd, rest, err := root.Find(strings.Fields("storage " + c.args))
		if err != nil || cmd.ParseFlags(rest) != nil {
			t.Fatalf("%s does not parse: %v", c.args, err)
		}
		got := "refused"
		if root.PersistentPreRunE(cmd, cmd.Flags().Args()) == nil {
			got = cmd.Flag("namespace").Value.String()
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

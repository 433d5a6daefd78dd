package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/tiller/tillertest"
)

// storageRun runs `migrate storage` and checks the exit code, and that stdout or else stderr has each text.
func storageRun(t *testing.T, stdin, args string, wantCode int, want ...string) (stdout string) {
	t.Helper()
	var out, errs bytes.Buffer
	root := newRoot()
	root.SetArgs(strings.Fields("storage " + args))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errs)
	exit := &exitError{}
	if err := root.Execute(); err != nil {
		exit.code = exitCannotRun
		errors.As(err, &exit)
		errs.WriteString(err.Error())
	}
	all := out.String() + errs.String()
	if exit.code != wantCode || strings.Contains(all, "No Helm releases found") {
		t.Errorf("%s: exit %d, want %d\n%s", args, exit.code, wantCode, all)
	}
	for _, text := range want {
		if !strings.Contains(all, text) {
			t.Errorf("%s: no %q in\n%s", args, text, all)
		}
	}
	return out.String()
}

func TestStorageConvertFromADump(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	good := tillertest.Revision("apps", "web", 1, hapi.Status_DEPLOYED)
	good.Manifest = "apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: nightly}\n"
	data, err := json.Marshal([]any{
		tillertest.ConfigMap("kube-system", good),
		tillertest.ConfigMap("kube-system", tillertest.Revision("apps", "Bad\x1b[2J", 1, hapi.Status_DEPLOYED)),
	})
	if err != nil {
		t.Fatal(err)
	}
	dump := string(data)
	secrets := storageRun(t, dump, "convert --from -", 1, "2 Helm v2 releases: 1 to convert, 1 blocked.", "[removed-api]", `"apps/Bad\x1b[2J"`)
	if !strings.HasPrefix(secrets, "---\napiVersion: v1\n") || strings.Count(secrets, "type: helm.sh/release.v1") != 1 {
		t.Errorf("stdout is not one Secret:\n%s", secrets)
	}
	storageRun(t, dump, "convert web --from - --fail-on warning", 1)
	storageRun(t, dump, "convert web --from - --fail-on warning --kube-version 1.24", 0)
	if report := storageRun(t, dump, "convert web --from - --map-apis -o json", 0, `"rule": "api-mapped"`); !json.Valid([]byte(report)) {
		t.Errorf("stdout is not JSON:\n%s", report)
	}
	for args, want := range map[string]string{
		"convert wbe --from -":                  `did you mean "web"`,
		"convert web -n other --from -":         "leaves out the release",
		"convert --from - --write":              "--write needs a live cluster",
		"convert --from - --dry-run --write":    "contradict",
		"convert --from - --delete-v2-releases": "storage cleanup",
		"convert --from - --concurrency 0":      "1 or more",
		"convert --from - -s memory":            "configmaps, secrets or sql",
		"cleanup --config-cleanup":              "never deletes",
		"convret":                               "unknown command",
	} {
		if out := storageRun(t, dump, args, 2, want); out != "" {
			t.Errorf("%s printed %q", args, out)
		}
	}
}

func TestStorageCommandsOnACluster(t *testing.T) {
	s := kubetest.Start(t)
	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", s.Kubeconfig)
	for _, rel := range tillertest.History("default", "web", hapi.Status_SUPERSEDED, hapi.Status_DEPLOYED) {
		s.Create(t, tillertest.ConfigMap("kube-system", rel))
	}
	storageRun(t, "", "convert web --dry-run --tiller-out-cluster -s configmaps -l OWNER=TILLER", 0, "1 to convert. Nothing was changed.")
	storageRun(t, "", "cleanup --write", 1, "[release-not-converted]")

	cut, _ := s.CutAtWrite(t, 2, false)
	kubeconfig := fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", cut.Host)
	if err := os.WriteFile("cut", []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	storageRun(t, "", "convert --write --kubeconfig cut", 3, "1 interrupted", "Run the same command again")
	storageRun(t, "", "convert --map-apis --adopt --write --qps 100", 0, "1 converted")
	storageRun(t, "", "cleanup --name= --write", 2, "no Helm v2 records")
	storageRun(t, "", "cleanup --tiller-cleanup --write", 0, "1 unchanged")
	storageRun(t, "", "cleanup --tiller --backup tiller.jsonl --write", 0, "1 deleted")
	storageRun(t, "", "convert", 0, "No records")
	storageRun(t, "", "restore tiller.jsonl", 0, "1 to restore")
	storageRun(t, "", "restore tiller.jsonl --write", 0, "1 restored")
}

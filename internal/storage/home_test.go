package storage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"helm.sh/helm/v3/pkg/repo"

	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/storage"
)

func TestMoveConfigMergesAndOverwritesNothing(t *testing.T) {
	dir := t.TempDir()
	caFile := filepath.ToSlash(filepath.Join(dir, "v2", "ca.pem"))
	files := fstest.MapFS{}
	for path, text := range map[string]string{
		"v2/repository/repositories.yaml": `apiVersion: v1
generated: 2019-05-01T10:00:00.1+02:00
repositories:
- {name: stable, url: "https://kubernetes-charts.storage.googleapis.com/", cache: stable-index.yaml}
- {name: local, url: "http://127.0.0.1:8879/charts"}
- {name: team, url: "https://team.invalid", username: ci, password: hunter2, caFile: "` + caFile + `"}
- {name: both, url: "https://old.invalid"}
`,
		"v2/starters/api/Chart.yaml": "name: api", "v2/starters/web/Chart.yaml": "name: old",
		"v2/plugins/helm-diff/plugin.yaml": "{name: diff, version: 2.11.0}",
		"config/repositories.yaml":         `repositories: [{name: both, url: "https://new.invalid", pass_credentials_all: true}]`,
		"data/starters/web/Chart.yaml":     "name: new",
	} {
		files[path] = &fstest.MapFile{Data: []byte(text)}
	}
	equal(t, nil, os.CopyFS(dir, files))
	for variable, folder := range map[string]string{"HELM_V2_HOME": "v2", "HELM_V3_CONFIG": "config", "HELM_V3_DATA": "data"} {
		t.Setenv(variable, filepath.Join(dir, folder))
	}
	homes := storage.DefaultHomes()
	for i, write := range []bool{false, true, true} {
		r, err := storage.MoveConfig(homes, write)
		equal(t, nil, err)
		want := []rulestest.Want{rulestest.Raises("helm-home-conflict"), rulestest.Raises("helm-home-repository"), rulestest.Raises("helm2-plugin")}
		if len(r.Actions) > 0 {
			want = append(want, rulestest.Raises("helm-home-still-needed").Saying("^caFile of repository team"))
		}
		expect(t, r, nil, want...)
		equal(t, []int{3, 3, 0}[i], len(r.Actions))
		equal(t, false, strings.Contains(asJSON(t, r), "hunter2"))
	}

	file, err := repo.LoadFile(homes.Repositories)
	equal(t, nil, err)
	equal(t, []*repo.Entry{
		{Name: "both", URL: "https://new.invalid", PassCredentialsAll: true},
		{Name: "stable", URL: "https://charts.helm.sh/stable"},
		{Name: "team", URL: "https://team.invalid", Username: "ci", Password: "hunter2", CAFile: caFile},
	}, file.Repositories)
	info, err := os.Stat(homes.Repositories)
	equal(t, nil, err)
	equal(t, 0o600, info.Mode().Perm())
	for starter, want := range map[string]string{"api": "name: api", "web": "name: new"} {
		text, err := os.ReadFile(filepath.Join(homes.Starters, starter, "Chart.yaml"))
		equal(t, nil, err)
		equal(t, want, string(text))
	}
}

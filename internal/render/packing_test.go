package render

import (
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
)

func TestPreviewIsOfTheArtifact(t *testing.T) {
	repo, err := inventory.New(tree.InMemory(map[string][]byte{
		"app/Chart.yaml": []byte("{name: app, version: v1.2}"), "app/a.png": []byte("picture"), "app/big.yaml": nil,
		"app/templates/own.yaml": []byte(configMap + `data: {a: "{{ .Files.Get "a.png" }} {{ .Chart.Version }}"}`), "crd.yaml": []byte(ingress),
	}, map[string]string{"app/templates/linked.yaml": "../../crd.yaml"}), config.Config{}, []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	previewer, err := NewPreviewer(repo)
	if err != nil {
		t.Fatal(err)
	}
	target := fluxapi.Newest()
	preview := func(ignore string, valuesFiles ...string) *Upgraded {
		t.Helper()
		packer := packing.Packer{Target: target, Ignore: ignore}
		result, err := previewer.Upgrade(Upgrade{
			Name: "app", Chart: fluxmodel.Chart{Kind: fluxapi.GitRepository, Name: "app", FollowsCommits: true, Packer: packer},
			ValuesFiles: valuesFiles, Release: fluxmodel.PostRendering{Target: target}, Capabilities: Capabilities(33),
		})
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	const version = " 1.2.0+" + fluxmodel.SampleCommit
	for ignore, want := range map[string]string{"": version, "!*.png": "picture" + version} {
		got := preview(ignore)
		if len(got.Objects) != 1 || textAt(got.Objects[0], "data", "a") != want || !strings.Contains(got.Origin, "linked.yaml (a symbolic link)") {
			t.Errorf("with the ignore %q, the upgrade is %+v", ignore, got)
		}
	}
	if got := preview("", "app/big.yaml"); len(got.Failures) != 1 || !strings.Contains(got.Failures[0], "needs a values.yaml") {
		t.Errorf("with valuesFiles and no values.yaml, the upgrade is %+v", got)
	}
	if got := preview("", "./values.yaml"); len(got.Failures) > 0 {
		t.Errorf("a list that source-controller takes for none fails on %q", got.Failures)
	}
}

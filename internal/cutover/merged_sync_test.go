package cutover

import (
	"fmt"
	"testing"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/tree"
)

// Clusters that share a path each get their own Kustomizations, and none gets a part of what it needs.
func TestSyncObjectsOfOneCluster(t *testing.T) {
	files := map[string][]byte{}
	for _, dir := range []string{"base", "eu", "us", "lab"} {
		files[dir+"/config.yaml"] = []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + dir + "}\n")
	}
	for name, dirs := range map[string][]string{"eu": {"base", "eu"}, "bare": {"base"}, "us": {"base", "us"}, "us2": {"base", "us"}} {
		for _, dir := range dirs {
			file := "flux-sync/" + name + "/flux-sync.yaml"
			files[file] = fmt.Appendf(files[file], "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: %s}\nspec: {path: ./%[1]s}\n", dir)
		}
	}
	for _, c := range []struct {
		paths        []string
		chosen, want string
	}{
		{paths: []string{"base", "eu"}, want: "flux-sync/eu/flux-sync.yaml 2"},
		{paths: []string{"base"}, want: "flux-sync/bare/flux-sync.yaml 1"},
		{paths: []string{"base", "lab"}, want: "none"},
		{paths: []string{"base", "us"}, want: "flux-sync/us/flux-sync.yaml and flux-sync/us2/flux-sync.yaml each sync this cluster's paths; name the right one with --sync-file"},
		{paths: []string{"base", "us"}, chosen: "flux-sync/us2/flux-sync.yaml", want: "flux-sync/us2/flux-sync.yaml 2"},
	} {
		s := &command{journal: &journal.Journal{Paths: c.paths}, Options: Options{Checkout: &inventory.Repository{Paths: []string{"."}}}}
		v, err := s.view(tree.InMemory(files, nil))
		if err != nil {
			t.Fatal(err)
		}
		found, err := v.kustomizations(c.chosen)
		got := "none"
		if err != nil {
			got = err.Error()
		} else if len(found) > 0 {
			got = fmt.Sprint(found[0].Origin.File.Path, " ", len(found))
		}
		if got != c.want {
			t.Errorf("%v: got %s, want %s", c.paths, got, c.want)
		}
	}
}

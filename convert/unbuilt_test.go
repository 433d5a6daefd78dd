package convert

import (
	"io/fs"
	"testing"

	"fluxmigrate/inspect"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
)

func TestABaseStaysWhileAFolderCannotBeListed(t *testing.T) {
	for exclude, converts := range map[string]bool{"docs": false, "prod": true} {
		snapshot := files{
			"base/kustomization.yaml": "resources: [r.yaml]\n",
			"base/r.yaml": "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: cart, namespace: shop}\n" +
				"spec:\n  chart: {repository: 'https://charts.example.com', name: cart, version: 1.0.0}\n",
		}.tree()
		snapshot.Unreadable = []*fs.PathError{{Op: "list", Path: "prod", Err: fs.ErrPermission}}
		repo, err := inventory.New(snapshot, config.Config{Exclude: []string{exclude}}, []string{"."})
		if err != nil {
			t.Fatal(err)
		}
		plan, err := NewPlan((*inspect.Inventory)(inventory.Wrap(repo)), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := len(plan.changes) > 0; got != converts {
			t.Errorf("with --exclude %s, it converts: %t", exclude, got)
		}
	}
}

package fluxsync

import (
	"slices"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
)

const fluxd = `apiVersion: apps/v1
kind: Deployment
metadata: {name: flux, namespace: flux}
spec: {template: {spec: {containers: [{image: fluxcd/flux, args: ["--git-url=git@git.example:team/config"]}]}}}
`

func TestFluxdIsReplacedOnlyOnceNoLegacyReleaseRemains(t *testing.T) {
	target, _ := fluxapi.ParseTarget("")
	options := config.Config{Sync: true, RemoveFluxV1: true}
	files := map[string]string{"flux.yaml": fluxd, "shop.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n"}
	result := Plan(inventorytest.Read(t, options, files), target, nil)
	if !result.Removed["flux/flux"] || result.Clusters["flux-sync/config/flux-sync.yaml"] != "config" || len(result.Changes) != 2 {
		t.Errorf("got %+v", result)
	}

	files["web.yaml"] = "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: web, namespace: shop}\n"
	result = Plan(inventorytest.Read(t, options, files), target, nil)
	rulestest.Raises("flux-v1-still-needed").Saying("shop/web").Check(t, result.Findings)
	if slices.ContainsFunc(result.Changes, func(c tree.Change) bool { return c.After == nil }) {
		t.Errorf("a file is deleted: %+v", result.Changes)
	}
}

func TestAnEditMayChangeOnlyWhatItIsMeantTo(t *testing.T) {
	flux, web := &inventory.Object{ID: manifest.ID{Name: "flux"}}, &inventory.Object{ID: manifest.ID{Name: "web"}}
	removal, patch := intent{removed: []*inventory.Object{flux}}, intent{patchFiles: map[string]bool{"flux-patch.yaml": true}}
	apiVersion := verify.Difference{Aspect: verify.OtherObjects, Object: flux, Field: []string{"apiVersion"}}
	for _, c := range []struct {
		meant   intent
		change  verify.Difference
		allowed bool
	}{
		{removal, verify.Difference{Aspect: verify.OtherObjects, Change: verify.Removed, Object: flux}, true},
		{removal, verify.Difference{Aspect: verify.OtherObjects, Change: verify.Removed, Object: web}, false},
		{removal, apiVersion, false},
		{patch, apiVersion, true},
		{patch, verify.Difference{Aspect: verify.Build}, false},
	} {
		if c.meant.allows(c.change) != c.allowed {
			t.Errorf("%+v: want the opposite", c)
		}
	}
}

func TestKustomizationsAreNamedForTheEndOfTheirPaths(t *testing.T) {
	paths := []*syncPath{{dir: "prod/apps"}, {dir: "shared/apps"}, {dir: "prod/db"}, {dir: "prod/DB"}, {dir: "team"}}
	nameKustomizations("sync", paths, []string{"sync-team"})
	for i, want := range []string{"sync-prod-apps", "sync-shared-apps", "sync-db", "sync-db-2", "sync-path-team"} {
		if paths[i].name != want {
			t.Errorf("%s: got %s, want %s", paths[i].dir, paths[i].name, want)
		}
	}
}

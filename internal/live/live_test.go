package live

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
)

// join reads a repository of files, and joins it with a dump.
func join(t *testing.T, files map[string]string, dump string) (*inventory.Repository, *Cluster, error) {
	t.Helper()
	repo := inventorytest.Read(t, config.Config{}, files)
	src, err := cluster.OpenDumps([]string{"-"}, strings.NewReader(dump))
	if err != nil {
		t.Fatal(err)
	}
	c, err := Read(t.Context(), src, "dump", repo)
	if err != nil {
		t.Fatal(err)
	}
	joined, err := Join(repo, c)
	return joined, c, err
}

func legacyRelease(metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, metadata: {%s}, spec: {%s}}\n", metadata, spec)
}

func deployment(name, container string) string {
	const text = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: flux}, " +
		"spec: {template: {spec: {containers: [{%s}]}}}}\n"
	return fmt.Sprintf(text, name, container)
}

func TestDaemonsKeepTheirSettingsHoweverTheyStart(t *testing.T) {
	web := legacyRelease("name: web, namespace: shop", "")
	const line = "--git-url=git@git.example:config --git-path prod --sync-garbage-collection"
	operator := deployment("operator", `image: fluxcd/helm-operator, command: [sh, -c, "helm-operator --git-default-ref=main"]`)
	for _, container := range []string{
		`image: fluxcd/flux, args: ["` + strings.ReplaceAll(line, " ", `", "`) + `"]`,
		`image: fluxcd/flux, command: [sh, -c, "exec fluxd ` + line + `"]`,
		`image: mirror/gitops, command: [/bin/sh, -ec], args: ["ssh-keyscan -t rsa git.example >hosts\nfluxd ` + line + `"]`,
	} {
		joined, _, err := join(t, map[string]string{"prod/web.yaml": web, "staging/web.yaml": web}, web+operator+deployment("flux", container))
		if err != nil {
			t.Errorf("%s: %v", container, err)
			continue
		}
		c := joined.Clusters[slices.IndexFunc(joined.Clusters, joined.Live.Is)]
		if !slices.Equal(c.Paths, []string{"prod"}) || !c.Fluxd.Bool("sync-garbage-collection") {
			t.Errorf("%s: the paths are %q, and fluxd is %+v", container, c.Paths, c.Fluxd)
		}
		if ref := joined.OperatorOf(joined.Objects[0]).DefaultRef; ref != "main" {
			t.Errorf("the operator's default ref is %q", ref)
		}
	}
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// generator writes files, and remembers the first failure.
type generator struct {
	dir string
	err error
}

func (g *generator) write(name, text string) {
	name = filepath.Join(g.dir, name)
	if g.err == nil {
		g.err = os.MkdirAll(filepath.Dir(name), 0o750)
	}
	if g.err == nil {
		g.err = os.WriteFile(name, []byte(text), 0o600)
	}
}

const perTeam = 25

func (g *generator) plain(releases int) { g.eachInItsFile(releases, release) }

func (g *generator) eachInItsFile(releases int, text func(i int) string) {
	for i := range releases {
		g.write(releaseFile(i), text(i))
	}
}

func releaseFile(i int) string { return fmt.Sprintf("releases/team-%d/app-%d.yaml", i/perTeam, i) }

func (g *generator) oneFile(releases int) { g.write("releases.yaml", joined(releases, release)) }

func joined(count int, text func(i int) string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(text(i))
	}
	return all.String()
}

// bases writes a base for each team, and returns the `resources` of an overlay that includes them all.
func (g *generator) bases(releases int, text func(i int) string) string {
	resources := "resources:\n"
	for team := 0; team*perTeam < releases; team++ {
		list := "resources:\n"
		for i := team * perTeam; i < min((team+1)*perTeam, releases); i++ {
			g.write(fmt.Sprintf("base/team-%d/app-%d.yaml", team, i), text(i))
			list += fmt.Sprintf("- app-%d.yaml\n", i)
		}
		g.write(fmt.Sprintf("base/team-%d/kustomization.yaml", team), list)
		resources += fmt.Sprintf("- ../../base/team-%d\n", team)
	}
	return resources
}

func overlayDir(n int) string { return fmt.Sprint("clusters/c", n) }

func (g *generator) overlay(n int, text string) { g.write(overlayDir(n)+"/kustomization.yaml", text) }

// overlays takes the releases of all overlays together. Each patches a fifth of its own, another fifth than its neighbour.
func (g *generator) overlays(releases, overlays int) {
	each := releases / overlays
	resources := g.bases(each, release)
	for n := range overlays {
		var patches strings.Builder
		for i := n % 5; i < each; i += 5 {
			g.write(fmt.Sprintf("%s/app-%d.yaml", overlayDir(n), i), header(i)+fmt.Sprintf(patchSpec, n, n+2))
			fmt.Fprintf(&patches, "- path: app-%d.yaml\n", i)
		}
		g.overlay(n, resources+"patches:\n"+patches.String())
	}
}

func (g *generator) replacements(releases int) {
	g.write(overlayDir(0)+"/facts.yaml", facts)
	g.overlay(0, g.bases(releases, release)+`- facts.yaml
replacements:
- source: {name: facts, fieldPath: data.domain}
  targets: [{select: {kind: HelmRelease}, fieldPaths: [spec.values.ingress.hosts.0]}]
`)
}

func (g *generator) vars(releases int) {
	g.write(overlayDir(0)+"/facts.yaml", facts)
	g.write(overlayDir(0)+"/fields.yaml", "varReference: [{kind: HelmRelease, path: spec/values/domain}]\n")
	g.overlay(0, g.bases(releases, func(i int) string { return release(i) + "    domain: $(DOMAIN)\n" })+`- facts.yaml
configurations: [fields.yaml]
vars: [{name: DOMAIN, objref: {apiVersion: v1, kind: ConfigMap, name: facts}, fieldref: {fieldpath: data.domain}}]
`)
}

// patterns gives each pair of releases a patch that selects it by a pattern.
func (g *generator) patterns(releases int) {
	const patch = "- target: {name: app-%d|app-%d}\n  patch: '- {op: replace, path: /spec/values/replicas, value: 3}'\n"
	patches := joined(releases/2, func(i int) string { return fmt.Sprintf(patch, 2*i, 2*i+1) })
	g.overlay(0, g.bases(releases, release)+"patches:\n"+patches)
}

// tenants includes one base of five releases in one overlay, under a namespace for each tenant.
func (g *generator) tenants(releases int) {
	const each = 5
	resources := g.bases(each, release)
	g.overlay(0, "resources:\n"+joined(releases/each, func(i int) string {
		g.write(fmt.Sprintf("tenants/t%d/kustomization.yaml", i), fmt.Sprintf("%snamespace: tenant-%d\n", resources, i))
		return fmt.Sprintf("- ../../tenants/t%d\n", i)
	}))
}

// sameName has one release in each of many folders.
func (g *generator) sameName(releases int) {
	for i := range releases {
		g.write(fmt.Sprintf("sites/site-%d/app.yaml", i), release(0))
	}
}

const perCluster = 10

// builtClusters each have a fluxd that builds an overlay of one base, and a patch file with a newer tag.
func (g *generator) builtClusters(releases int) {
	resources := g.bases(perCluster, automated)
	g.write(".flux.yaml", "version: 1\npatchUpdated:\n  generators: [{command: kustomize build .}]\n  patchFile: tags.yaml\n")
	for n := range releases / perCluster {
		g.write(overlayDir(n)+"/fluxd.yaml", fluxd(overlayDir(n)))
		g.write(overlayDir(n)+"/tags.yaml", header(0)+fmt.Sprintf("spec:\n  values:\n    image:\n      tag: 1.0.%d\n", n+100))
		g.overlay(n, resources+"- fluxd.yaml\n")
	}
}

// plainClusters each have a fluxd that syncs a folder of its own, and one with namespaces that all share.
func (g *generator) plainClusters(releases int) {
	g.write("shared/namespace.yaml", "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: team-0\n")
	for n := range releases / perCluster {
		g.write(overlayDir(n)+"/fluxd.yaml", fluxd("shared,"+overlayDir(n)))
		g.write(overlayDir(n)+"/releases.yaml", joined(perCluster, automated))
	}
}

func (g *generator) images(releases int) {
	g.write("releases/fluxd.yaml", fluxd("releases"))
	g.eachInItsFile(releases, automated)
}

// longList is one release whose values end in a list with that many items.
func (g *generator) longList(items int) {
	item := func(i int) string { return fmt.Sprintf("      - {name: SETTING_%d, value: yes}\n", i) }
	g.write("release.yaml", release(0)+joined(items, item))
}

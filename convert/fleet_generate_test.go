package convert_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"

	"fluxmigrate/internal/tree"
)

// randomFleet has bases that include each other, a component, and clusters that build overlays of those or of each
// other's. Some clusters share a plain folder with releases, and all may share one with none.
type randomFleet struct {
	*rand.Rand
	files map[string]string
	// paths holds each cluster's sync paths. The first is an overlay.
	paths    map[string][]string
	clusters []string
	// releases holds the names of the releases that each kustomization builds.
	releases map[string][]string
}

func (g *randomFleet) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *randomFleet) maybe(text string) string { return g.pick("", text) }

const releaseHead = "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata:\n  name: %s\n  namespace: shop\n"

func (g *randomFleet) release(name string) string {
	chart := g.pick("{repository: 'https://one.example.com', name: app, version: 1.0.0}",
		"{repository: 'https://two.example.com', name: app, version: 1.0.0}", "{git: 'git@git.example.com:shop/app', path: chart}")
	text := fmt.Sprintf(releaseHead, name) +
		g.pick("", "", "  annotations:\n    fluxcd.io/automated: 'true'\n    filter.fluxcd.io/chart-image: semver:~1\n") +
		"spec:\n  chart: " + chart + "\n" + g.maybe("  timeout: 60 # slow\n") +
		"  values:\n    image: registry.example.com/" + name + ":1.0.0\n    replicas: 1\n"
	return strings.ReplaceAll(text, "\n", g.pick("\n", "\n", "\n", "\r\n"))
}

// kustomization writes one with some new releases, and with patches to those of its base.
func (g *randomFleet) kustomization(dir, base string, releases int, more string) {
	var resources []string
	text := ""
	if base != "" {
		resources = append(resources, fmt.Sprintf(g.pick("%s", "'%s/'", `"./%s"`), tree.Rel(dir, base)))
		g.releases[dir] = append(g.releases[dir], g.releases[base]...)
	}
	if inherited := g.releases[dir]; len(inherited) > 0 && g.IntN(4) > 0 {
		name := g.pick(inherited...)
		text += g.pick("patches:\n- path: patches/one.yaml\n", "patchesStrategicMerge: [patches/one.yaml]\n",
			"patches:\n- target: {kind: HelmRelease, name: "+name+"}\n  patch: '- {op: add, path: /spec/timeout, value: 90}'\n")
		if strings.Contains(text, "one.yaml") {
			g.files[dir+"/patches/one.yaml"] = fmt.Sprintf(releaseHead, name) + "spec:\n" +
				g.maybe("  rollback: {enable: true}\n") + "  values: {from: " + dir + "}\n"
		}
	}
	for i := range releases {
		name := fmt.Sprintf("%s-%d", strings.ReplaceAll(dir, "/", "-"), i)
		g.files[path.Join(dir, name+".yaml")], g.releases[dir] = g.release(name), append(g.releases[dir], name)
		resources = append(resources, name+".yaml")
	}
	if g.IntN(3) == 0 {
		g.files[dir+"/key.bin"] = "\x00\x01\x00\xff" + dir
		text += "configMapGenerator:\n- {name: " + path.Base(dir) + ", namespace: shop, files: [key=key.bin]}\n"
	}
	list := g.pick("resources: ["+strings.Join(resources, ", ")+"]\n", "resources:\n  - "+strings.Join(resources, " # in use\n  - ")+"\n")
	g.files[dir+"/kustomization.yaml"] = list + text + more
}

func newRandomFleet(seed int) *randomFleet {
	g := &randomFleet{
		Rand:  rand.New(rand.NewPCG(uint64(seed), 15)),
		files: map[string]string{}, paths: map[string][]string{}, releases: map[string][]string{},
	}
	g.kustomization("base/inner", "", 1, "")
	g.kustomization("base", "base/inner", g.IntN(2), "")
	g.kustomization("regions/eu", "base", g.IntN(2), "")
	g.files["extra/kustomization.yaml"] = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" +
		"patches:\n- target: {kind: HelmRelease}\n  patch: '- {op: add, path: /spec/values/extra, value: true}'\n"
	g.files["all/namespace.yaml"] = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n"
	bases, sharesAll := []string{"base", "base", "base/inner", "regions/eu"}, g.IntN(2) == 0
	config := "gitURL: ssh://git@git.example.com/shop/fleet\nclusters:\n"
	for i := range g.IntN(3) + 2 {
		name := fmt.Sprintf("c%d", i)
		dir := "clusters/" + name
		g.kustomization(dir, g.pick(bases...), g.IntN(2), g.maybe("commonLabels: {cluster: "+name+"}\n")+
			g.pick("", "", "components: [../../extra]\n", "namespace: "+name+"\n"))
		g.files[dir+"/.flux.yaml"] = "version: 1\npatchUpdated:\n" +
			"  generators: [{command: kustomize build .}]\n  patchFile: flux-patch.yaml\n"
		paths := []string{dir}
		if g.IntN(2) == 0 {
			plain := g.pick("plain/"+name, "plain/both")
			g.files[plain+"/release.yaml"], paths = g.release("plain"), append(paths, plain)
		}
		if sharesAll {
			paths = append(paths, "all")
		}
		if !strings.Contains(g.files[dir+"/kustomization.yaml"], "\nnamespace: ") {
			bases = append(bases, dir)
		}
		g.clusters, g.paths[name] = append(g.clusters, name), paths
		config += fmt.Sprintf("  - {name: %s, paths: [%s]}\n", name, strings.Join(paths, ", "))
	}
	g.files[".migrate.yaml"] = config
	return g
}

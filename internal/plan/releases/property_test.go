package releases

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/report"
)

var seeds = flag.Int("seeds", 60, "how many random repositories to convert")

// randomRepository makes a base, a component, and overlays that may build on each other.
type randomRepository struct {
	*rand.Rand
	files    files
	releases []randomRelease
	roots    []string
}

type randomRelease struct {
	name, namespace, apiVersion string
	git                         bool
}

func (g *randomRepository) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *randomRepository) some(options ...string) []string {
	return slices.DeleteFunc(options, func(string) bool { return g.IntN(3) > 0 })
}

// settings returns fields that any release of an API version may have, each as "key: value".
func (g *randomRepository) settings(r randomRelease) []string {
	all := []string{
		"timeout: " + g.pick("60", "300", "900"), "forceUpgrade: " + g.pick("true", "false"),
		"rollback: " + g.pick("{enable: true}", "{enable: false}", "{enable: true, wait: true, timeout: 30}", "{disableHooks: true}"),
		"valueFileSecrets: " + g.pick("[{name: s1}]", "[{name: s1}, {name: s2}]", "[]"),
		"valuesFrom: " + g.pick("[{configMapKeyRef: {name: c1}}]",
			"[{secretKeyRef: {name: s3, key: k, optional: true}}, {configMapKeyRef: {name: c2}}]"),
		"releaseName: " + r.name + g.pick("-a", "-b"),
	}
	if r.apiVersion == "helm.fluxcd.io/v1" {
		all = append(all, "wait: "+g.pick("true", "false"), "helmVersion: "+g.pick("v2", "v3"), "targetNamespace: "+g.pick("eu", "far"),
			"maxHistory: "+g.pick("0", "4"), "skipCRDs: "+g.pick("true", "false"), "resetValues: "+g.pick("true", "false"),
			"test: "+g.pick("{enable: true}", "{enable: false, timeout: 5}"))
	}
	return g.some(all...)
}

func (g *randomRepository) chartChange(r randomRelease) (key, value string) {
	if r.git {
		return g.pick("ref", "path"), g.pick("next", "stable")
	}
	if g.IntN(2) == 0 {
		return "repository", g.pick("https://one.example.com", "https://two.example.com")
	}
	return "version", g.pick("2.0.0", "3.0.0")
}

func (r randomRelease) document(spec []string) string {
	text := fmt.Sprintf("apiVersion: %s\nkind: HelmRelease\nmetadata:\n  name: %s\n", r.apiVersion, r.name)
	if r.namespace != "" {
		text += "  namespace: " + r.namespace + "\n"
	}
	return text + "spec:\n  " + strings.Join(spec, "\n  ") + "\n"
}

func indented(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    ") + "\n"
}

// patches returns a kustomization's `patches`.
func (g *randomRepository) patches(dir string) string {
	text := "patches:\n"
	for i := range g.IntN(3) + 1 {
		r := g.releases[g.IntN(len(g.releases))]
		key, value := g.chartChange(r)
		target := fmt.Sprintf("{group: %s, kind: HelmRelease, name: %s}", strings.Split(r.apiVersion, "/")[0], r.name)
		switch g.IntN(4) {
		case 0:
			name := fmt.Sprintf("patch%d.yaml", i)
			spec := slices.Concat(g.settings(r), g.some("chart: {"+key+": '"+value+"'}"),
				[]string{"values: {from: " + dir + ", base: null}"})
			g.files[dir+"/"+name], text = r.document(spec), text+"- path: "+name+"\n"
		case 1:
			ops := fmt.Sprintf("- {op: add, path: /spec/chart/%s, value: '%s'}\n", key, value)
			for _, setting := range g.settings(r) {
				field, value, _ := strings.Cut(setting, ": ")
				ops += fmt.Sprintf("- {op: add, path: /spec/%s, value: %s}\n", field, value)
			}
			text += "- target: " + target + "\n  patch: |\n" + indented(ops)
		case 2:
			every := randomRelease{name: "any", apiVersion: "flux.weave.works/v1beta1"}
			spec := slices.DeleteFunc(g.settings(every), func(s string) bool { return strings.HasPrefix(s, "releaseName") })
			text += "- target: " + g.pick("{kind: HelmRelease}", "{group: helm.fluxcd.io}") + "\n  patch: |\n" +
				indented(every.document(append(spec, "values: {all: "+dir+"}")))
		default:
			text += "- target: " + g.pick(target, "{kind: HelmRelease}") + "\n  patch: |\n" +
				indented("- {op: add, path: /spec/values/list/-, value: "+dir+"}")
		}
	}
	return text
}

func newRandomRepository(seed int) *randomRepository {
	g := &randomRepository{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), files: files{}}
	var docs []string
	for i := range g.IntN(3) + 1 {
		r := randomRelease{fmt.Sprintf("app%d", i), g.pick("", "shop"),
			g.pick("helm.fluxcd.io/v1", "helm.fluxcd.io/v1", "flux.weave.works/v1beta1"), g.IntN(3) == 0}
		chart := "chart: {repository: 'https://one.example.com', name: app, version: 1.0.0}"
		if r.git {
			chart = "chart: {git: 'git@git.example.com:shop/app', path: chart}"
		}
		g.releases = append(g.releases, r)
		docs = append(docs, r.document(append(g.settings(r), chart, "values:\n    base: 1\n    list: []\n    empty:")))
	}
	g.files["base/releases.yaml"], g.files["base/kustomization.yaml"] = strings.Join(docs, "---\n"), "resources: [releases.yaml]\n"
	g.files["extra/kustomization.yaml"] = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" + g.patches("extra")
	bases := []string{"base"}
	for i := range g.IntN(4) + 1 {
		dir, base := fmt.Sprintf("overlay%d", i), g.pick(bases...)
		component := "components: [../extra]"
		if base != "base" { // It may have the component already, and a patch that applies twice is refused.
			component = ""
		}
		lines := slices.Concat([]string{"resources: [../" + base + "]"},
			g.some("namespace: "+g.pick("eu", "us"), "namePrefix: "+g.pick("x-", "y-"), component))
		if g.IntN(3) > 0 {
			lines = append(lines, g.patches(dir))
		}
		g.files[dir+"/kustomization.yaml"] = strings.Join(lines, "\n") + "\n"
		bases, g.roots = append(bases, dir), append(slices.DeleteFunc(g.roots, func(root string) bool { return root == base }), dir)
	}
	return g
}

// build runs Kustomize on the files as they are, without this project's staging.
func (f files) build(t *testing.T, dir string) map[manifest.ID]*manifest.Node {
	t.Helper()
	fs := filesys.MakeFsInMemory()
	for name, text := range f {
		if err := fs.WriteFile("/"+name, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(fs, "/"+dir)
	if err != nil {
		t.Fatalf("%s: %v", dir, err)
	}
	objects := map[manifest.ID]*manifest.Node{}
	for _, resource := range built.Resources() {
		n := parseNode(t, resource.MustYaml())
		id := manifest.IDOf(n)
		objects[manifest.ID{Kind: id.Kind, Namespace: cmp.Or(id.Namespace, "default"), Name: id.Name}] = n
	}
	return objects
}

// TestRandomOverlaysConvert needs every release to pass the converter's own comparison, at once and one at a time. It
// then builds both sides again, to check what matters most with no code of this project.
func TestRandomOverlaysConvert(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newRandomRepository(seed)
			t.Cleanup(func() {
				if t.Failed() {
					for _, name := range slices.Sorted(maps.Keys(g.files)) {
						t.Logf("-- %s --\n%s", name, g.files[name])
					}
				}
			})
			atOnce := convertWhole(t, g.files, nil)
			inSteps := g.files
			for _, r := range g.releases {
				inSteps = convertWhole(t, inSteps, []string{"*" + r.name})
			}
			if again := convertWhole(t, atOnce, nil); !maps.Equal(again, atOnce) {
				t.Error("a second run changed files")
			}
			for _, root := range g.roots {
				before := g.files.build(t, root)
				compareBuilds(t, before, atOnce.build(t, root))
				compareBuilds(t, before, inSteps.build(t, root))
			}
		})
	}
}

func convertWhole(t *testing.T, f files, selection []string) files {
	t.Helper()
	result := planOf(t, open(t, f.tree(), config.Config{Select: selection}))
	for _, finding := range result.Findings {
		if finding.Severity == report.Blocker {
			t.Fatalf("with --select %v: %s:%d: %s: %s", selection, finding.File, finding.Line, finding.Release, finding.Message)
		}
	}
	after := maps.Clone(f)
	for _, c := range result.Changes {
		if c.After == nil {
			delete(after, c.Path)
		} else {
			after[c.Path] = c.After.Text()
		}
	}
	return after
}

func compareBuilds(t *testing.T, before, after map[manifest.ID]*manifest.Node) {
	t.Helper()
	unused := maps.Clone(after)
	for id, old := range before {
		was, is := manifest.Get(old, "spec"), manifest.Get(after[id], "spec")
		checkStrict(t, after[id])
		target := cmp.Or(manifest.Str(was, "targetNamespace"), id.Namespace)
		name := cmp.Or(manifest.Str(was, "releaseName"), strings.Join(slices.Compact([]string{id.Namespace, target, id.Name}), "-"))
		want := []any{name, target, target, manifest.Data(manifest.Get(was, "values"))}
		got := []any{
			manifest.Str(is, "releaseName"), cmp.Or(manifest.Str(is, "targetNamespace"), id.Namespace),
			cmp.Or(manifest.Str(is, "storageNamespace"), id.Namespace), manifest.Data(manifest.Get(is, "values")),
		}
		if diff := gocmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", id, diff)
		}
		chart, namespace := manifest.Get(is, "chart", "spec"), id.Namespace
		if ref := manifest.Get(is, "chartRef"); ref != nil {
			chartID := manifest.ID{Kind: fluxapi.HelmChart, Namespace: manifest.Str(ref, "namespace"), Name: manifest.Str(ref, "name")}
			chart, namespace = manifest.Get(after[chartID], "spec"), chartID.Namespace
			delete(unused, chartID)
		}
		ref := manifest.Get(chart, "sourceRef")
		namespace = cmp.Or(manifest.Str(ref, "namespace"), namespace)
		source := manifest.ID{Kind: manifest.Str(ref, "kind"), Namespace: namespace, Name: manifest.Str(ref, "name")}
		url := manifest.Str(after[source], "spec", "url")
		if url != cmp.Or(manifest.Str(was, "chart", "repository"), "ssh://git@git.example.com/shop/app") {
			t.Errorf("%s: its source %s has the URL %q", id, source, url)
		}
		delete(unused, id)
		delete(unused, source)
	}
	for id := range unused {
		t.Errorf("nothing needs %s %s", id.Kind, id)
	}
}

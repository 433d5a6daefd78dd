package overlay

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

type files map[string]string

// build builds the overlay in the folder prod.
func (f files) build() *Build {
	g := f.graph()
	return g.Build(g.At("prod"))
}

func (f files) graph() *Graph {
	contents := map[string][]byte{}
	for name, text := range f {
		contents[name] = []byte(text)
	}
	t := tree.InMemory(contents, nil)
	return New(t, t.Files(), nil)
}

func release(name, spec string) string {
	const text = "---\napiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: %s, namespace: shop}\nspec: {%s}\n"
	return fmt.Sprintf(text, name, spec)
}

// An overlay is built in shards, and some objects not at all. The result must be that of one whole build.
func TestBuildEqualsKustomizes(t *testing.T) {
	var releases strings.Builder
	for i := range 3 * shardSize {
		releases.WriteString(release(fmt.Sprint("app-", i), "timeout: 1"))
	}
	for name, kustomization := range map[string]string{
		"untouched": "",
		"renamed":   "namespace: live\nnamePrefix: a-",
		"patched":   "patches: [{path: one.yaml}, {target: {name: 'app-1.*'}, patch: '- {op: add, path: /spec/wait, value: true}'}]",
		"component": "components: [../component]",
		"generated": "configMapGenerator: [{name: settings, namespace: shop, literals: [a=b]}]",
		"replaced": "replacements: [{source: {name: app-0, fieldPath: metadata.name}, " +
			"targets: [{select: {name: app-40}, fieldPaths: [spec.releaseName], options: {create: true}}]}]",
	} {
		t.Run(name, func(t *testing.T) {
			repo := files{
				"base/kustomization.yaml": "resources: [releases.yaml, pod.yaml]",
				"base/releases.yaml":      releases.String(),
				"base/pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: web, namespace: shop}\n" +
					"spec: {volumes: [{name: v, configMap: {name: settings}}]}",
				"component/kustomization.yaml": "kind: Component\ncomponents: [../inner]\nnameSuffix: -z",
				"inner/kustomization.yaml":     "kind: Component\nlabels: [{pairs: {team: a}}]",
				"prod/kustomization.yaml":      "resources: [../base]\n" + kustomization,
				"prod/one.yaml":                release("app-20", "timeout: 2"),
			}
			repo.equalsKustomizes(t)
		})
	}
}

func (f files) equalsKustomizes(t *testing.T) {
	t.Helper()
	b := f.build()
	if b.Err != nil {
		t.Fatal(b.Err)
	}
	var got []any
	for _, o := range b.Objects {
		got = append(got, manifest.Data(o.Node))
	}
	if diff := cmp.Diff(kustomize(t, f), got); diff != "" {
		t.Error(diff)
	}
}

func kustomize(t *testing.T, repo files) (objects []any) {
	t.Helper()
	fs := filesys.MakeFsInMemory()
	for name, text := range repo {
		if err := fs.WriteFile("/"+name, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(fs, "/prod")
	if err != nil {
		t.Fatal(err)
	}
	for _, resource := range built.Resources() {
		objects = append(objects, manifest.Data(manifest.Parse("", []byte(resource.MustYaml())).Docs[0]))
	}
	return objects
}

func TestBuildSaysWhereAnObjectIsFromAndWhatHitIt(t *testing.T) {
	b := files{
		"base/kustomization.yaml": "resources: [r.yaml]\nnamePrefix: a-",
		"base/r.yaml":             release("cart", "") + release("mail", ""),
		"prod/kustomization.yaml": "resources: [../base]\npatches: [{path: mail.yaml}, {path: none.yaml, target: {name: none}}]",
		"prod/mail.yaml":          release("mail", "wait: true"),
		"prod/none.yaml":          release("none", "wait: true"),
	}.build()
	var got []string
	for _, o := range b.Objects {
		text := fmt.Sprintf("%s from %s:%d", manifest.IDOf(o.Node), o.Origin.File.Path, o.Origin.Node.Line)
		for _, step := range o.Steps {
			if step.Patch != nil {
				text += ", " + step.Patch.Body.Path()
			} else {
				text += ", prefix " + step.Prefix
			}
		}
		got = append(got, text)
	}
	want := []string{"shop/a-cart from base/r.yaml:2, prefix a-", "shop/a-mail from base/r.yaml:7, prefix a-, prod/mail.yaml"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(b.Unmatched) != 1 || b.Unmatched[0].Patch.Body.Path() != "prod/none.yaml" {
		t.Errorf("the unmatched patches are %v", b.Unmatched)
	}
}

func TestBuildGoesOnWithoutWhatItMustNotFetchOrRun(t *testing.T) {
	b := files{
		"prod/kustomization.yaml": "resources:\n- r.yaml\n- https://git.example/base\n- absent.yaml\n" +
			"generators: [plugin.yaml]\ntransformers: [plugin.yaml]",
		"prod/plugin.yaml": "{apiVersion: plugins.example/v1, kind: Plugin, metadata: {name: p}}",
		"prod/r.yaml":      release("cart", ""),
	}.build()
	if b.Err != nil || len(b.Objects) != 1 {
		t.Errorf("%d objects, and the error %v", len(b.Objects), b.Err)
	}
	want := []Gap{
		{Remote, "https://git.example/base", 3, false}, {Missing, "absent.yaml", 4, false},
		{Generator, "plugin.yaml", 5, true}, {Transformer, "plugin.yaml", 6, true},
	}
	got := slices.SortedFunc(slices.Values(b.Root.Gaps), func(a, b Gap) int { return a.Line - b.Line })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAGapQuotesNoValue(t *testing.T) {
	for _, entry := range []string{
		"patchesStrategicMerge: ['spec: {values: {pin: hunter2}}']",
		"secretGenerator: [{name: db, envs: [PIN=hunter2]}]",
		"secretGenerator: [{name: db, files: [PIN=hunter2]}]",
	} {
		b := files{"prod/kustomization.yaml": "resources: [r.yaml]\n" + entry, "prod/r.yaml": release("cart", "")}.build()
		if diff := cmp.Diff([]Gap{{Missing, "the file that line 2 names", 2, false}}, b.Root.Gaps); diff != "" {
			t.Errorf("%s: %s", entry, diff)
		}
	}
}

func TestAFailedBuildNamesTheCauseAndNoValue(t *testing.T) {
	for want, kustomization := range map[string]string{
		"prod/kustomization.yaml includes itself": "resources: [.]",
		"already registered id":                   "resources: [r.yaml, r.yaml]",
		"/spec/a/b": "resources: [r.yaml]\n" +
			"patches: [{target: {name: cart}, patch: '- {op: replace, path: /spec/a/b, value: hunter2}'}]",
	} {
		b := files{"prod/kustomization.yaml": kustomization, "prod/r.yaml": release("cart", "")}.build()
		if !b.Failed || b.Objects != nil || !strings.Contains(b.Err.Error(), want) || strings.Contains(b.Err.Error(), "hunter2") {
			t.Errorf("want %q, got %v and %d objects", want, b.Err, len(b.Objects))
		}
	}
}

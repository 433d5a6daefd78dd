package kustomization

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/manifest"
)

type files map[string]string

const source = `{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux-system}}` + "\n"

// syncOf returns a Kustomization with a spec in block style.
func syncOf(name, spec string) string {
	return "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: " + name + ", namespace: flux-system}\n" +
		"spec:\n  sourceRef: {kind: GitRepository, name: flux-system}\n  " + strings.ReplaceAll(strings.TrimSpace(spec), "\n", "\n  ") + "\n"
}

func (f files) apply(t *testing.T, version string) *State {
	t.Helper()
	r := inventorytest.Read(t, config.Config{}, f)
	target, err := fluxapi.ParseTarget(version)
	if err != nil {
		t.Fatal(err)
	}
	return Apply(r, target)
}

// byName returns objects as data.
func byName(nodes []*manifest.Node) map[string]any {
	all := map[string]any{}
	for _, n := range nodes {
		all[manifest.IDOf(n).Name] = manifest.Data(n)
	}
	return all
}

// eachBuild runs a test on each case of builds.txtar. The repository has the case's Kustomization in sync.yaml.
func eachBuild(t *testing.T, test func(t *testing.T, repository files, want map[string]any, failure string)) {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/builds.txtar")
	if err != nil {
		t.Fatal(err)
	}
	common, syncs, wants := files{}, files{}, files{}
	for _, f := range archive.Files {
		switch dir, name, _ := strings.Cut(f.Name, "/"); dir {
		case "syncs":
			syncs[name] = string(f.Data)
		case "want":
			wants[name] = string(f.Data)
		default:
			common[f.Name] = string(f.Data)
		}
	}
	for name, spec := range syncs {
		t.Run(name, func(t *testing.T) {
			repository := maps.Clone(common)
			repository["sync.yaml"] = source + syncOf("apps", spec)
			if failure, fails := strings.CutPrefix(wants[name], "# "); fails {
				test(t, repository, nil, strings.TrimSpace(failure))
			} else {
				test(t, repository, byName(manifest.Parse("", []byte(wants[name])).Docs), "")
			}
		})
	}
}

func TestBuilds(t *testing.T) {
	eachBuild(t, func(t *testing.T, repository files, want map[string]any, failure string) {
		t.Helper()
		state := repository.apply(t, "2.9")
		if got := fmt.Sprint(state.Syncs[0].Failures); !strings.Contains(got, failure) || (failure == "" && got != "[]") {
			t.Errorf("the failures are %s, want %q", got, failure)
		}
		var applied []*manifest.Node
		for _, o := range state.Objects {
			if state.Syncs[0].Applies(o) {
				applied = append(applied, o.Read())
			}
		}
		if diff := cmp.Diff(want, byName(applied)); diff != "" && failure == "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	})
}

// fields returns a field of each object with a name, in order.
func fields(s *State, name string, field ...string) (texts []string) {
	for _, o := range s.Objects {
		if o.ID.Name == name {
			texts = append(texts, fmt.Sprint(manifest.Data(manifest.Get(o.Read(), field...))))
		}
	}
	slices.Sort(texts)
	return texts
}

func thing(spec string) string {
	return "{apiVersion: example.org/v1, kind: Thing, metadata: {name: thing, namespace: shop}, spec: " + spec + "}\n"
}

func holder(kind, name, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: %s, metadata: {name: %s, namespace: flux-system}, %s}\n", kind, name, rest)
}

func equal(t *testing.T, want string, got any) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestVersionsDiffer(t *testing.T) {
	repository := files{
		"apps/kustomization.yaml": "{resources: [all.yaml], images: [{name: app, newTag: own}]}",
		"apps/all.yaml":           thing("{size: 'a${SIZE}', containers: [{image: app}]}"),
		"sync.yaml":               syncOf("apps", "path: apps\nimages: [{name: app, newName: mirror}]\npostBuild: {substitute: {A: b}}"),
	}
	equal(t, "[map[containers:[map[image:mirror]] size:a]]", fields(repository.apply(t, "2.8"), "thing", "spec"))
	equal(t, "[map[containers:[map[image:mirror:own]] size:a${SIZE}]]", fields(repository.apply(t, "2.9"), "thing", "spec"))
}

func TestEachClusterGetsItsOwnObject(t *testing.T) {
	repository := files{"apps/thing.yaml": thing("{site: '${SITE}'}"), "apps/same.yaml": holder("ConfigMap", "same", "data: {}")}
	for _, site := range []string{"east", "west"} {
		// The parent gives its child the variables, which a later Kustomization applies.
		const patch = `- {op: add, path: /spec/postBuild, value: {substituteFrom: [{kind: ConfigMap, name: site}]}}`
		repository["clusters/"+site+"/flux-system/gotk-sync.yaml"] = source + syncOf("flux-system", "path: clusters/"+site+
			"\ncommonMetadata: {labels: {site: "+site+"}}\npatches: [{target: {name: apps}, patch: '"+patch+"'}]")
		repository["clusters/"+site+"/all.yaml"] = syncOf("apps", "path: apps") + syncOf("settings", "path: settings/"+site)
		repository["settings/"+site+"/site.yaml"] = holder("ConfigMap", "site", "data: {SITE: "+site+"}")
	}
	state := repository.apply(t, "")
	equal(t, "[east west]", fields(state, "thing", "spec", "site"))
	equal(t, "[east west]", fields(state, "apps", "metadata", "labels", "site"))
	equal(t, "[map[]]", fields(state, "same", "data"))
	equal(t, "[2 clusters/east true]", []any{len(state.Syncs), state.Syncs[0].Name, state.Syncs[0].Whole})
}

func TestSecretsStayOutOfTheObjects(t *testing.T) {
	state := files{
		"apps/thing.yaml": thing("{a: '${PLAIN}', b: 'x-${OPEN}', c: '${OPEN^^}', d: '${SEALED}.org', e: '${SEALED}.org', '${OPEN}': f}"),
		"apps/variables.yaml": holder("Secret", "open", "stringData: {OPEN: sesame, PLAIN: weaker}") +
			holder("Secret", "sealed", "data: {SEALED: 'ENC[x]'}, sops: {}"),
		"sync.yaml": syncOf("apps", "path: apps\npostBuild: {substitute: {PLAIN: p}, "+
			"substituteFrom: [{kind: Secret, name: open}, {kind: Secret, name: sealed}]}"),
	}.apply(t, "")
	equal(t, "[map[${OPEN}:f a:p b:x-${OPEN} c:${OPEN} d:${SEALED}.org e:${SEALED}.org]]", fields(state, "thing", "spec"))

	o := state.Objects[slices.IndexFunc(state.Objects, func(o *inventory.Object) bool { return o.ID.Name == "thing" })]
	earlier := inventory.FromStream([]byte(thing("{b: x-sesame, c: other, d: shop.org, e: shop.com}")), config.Config{}).Objects[0]
	state.Settle(o, earlier, nil)
	equal(t, "[map[${OPEN}:f a:p b:x-sesame c:${OPEN} d:shop.org e:${SEALED}.org]]", fields(state, "thing", "spec"))
	open := slices.DeleteFunc(state.Of(o).Hidden, func(h Hidden) bool { return h.Compared })
	equal(t, "[spec.d has the variable SEALED, from Secret flux-system/sealed]", open)
}

func TestOtherRepositoriesAreLeftAlone(t *testing.T) {
	gitRepository := func(name, url string) string {
		return "---\n" + strings.Replace(source, "name: flux-system, namespace: flux-system}", "name: "+name+", namespace: flux-system}, spec: {url: "+url+"}", 1)
	}
	state := files{
		"apps/thing.yaml": thing("{}"),
		"sync.yaml": gitRepository("flux-system", "ssh://git@example.org/shop/fleet") + gitRepository("team", "https://example.org/team/config") +
			strings.Replace(syncOf("team", "path: apps\ntargetNamespace: team"), "name: flux-system", "name: team", 1),
	}.apply(t, "")
	equal(t, "[shop]", fields(state, "thing", "metadata", "namespace"))
}

package overlay

import (
	"fmt"
	"strings"
	"testing"
)

// largestShard returns the most objects, and the most patches, that are built together with a release.
func (f files) largestShard(t *testing.T) (members, patches int) {
	t.Helper()
	u := layerBuilder{copies: map[*Kustomization]int{}}
	if _, err := u.add(f.graph().At("prod"), nil, 0); err != nil {
		t.Fatal(err)
	}
	shards, _ := u.split()
	for _, s := range shards {
		if s.hasReleases() {
			members, patches = max(members, len(s.members)), max(patches, len(s.steps))
		}
	}
	return members, patches
}

const manyReleases = tiedShardSize + 12

func readingReleases(kustomization string) files {
	var releases strings.Builder
	for i := range manyReleases {
		releases.WriteString(release(fmt.Sprint("app-", i), "timeout: 1, host: $(HOST), settings: made, after: app-0"))
	}
	return files{
		"base/kustomization.yaml":  "resources: [releases.yaml]",
		"base/releases.yaml":       releases.String(),
		"facts/kustomization.yaml": "configMapGenerator: [{name: made, namespace: shop, literals: [host=a.example]}]",
		"prod/kustomization.yaml":  "resources: [../base, ../facts]\n" + kustomization,
		"prod/vars.yaml":           "varReference: [{kind: HelmRelease, path: spec/host}]",
		"prod/maps.yaml":           "nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, path: spec/settings}]}]",
		"prod/releases.yaml":       "nameReference: [{kind: HelmRelease, fieldSpecs: [{kind: HelmRelease, path: spec/after}]}]",
		"prod/made.yaml":           "{apiVersion: v1, kind: ConfigMap, metadata: {name: made, namespace: shop}, data: {host: b.example}}",
	}
}

func TestReleasesThatReadOtherObjectsAreBuiltInParts(t *testing.T) {
	const hostFromMade = "replacements: [{source: {name: made, fieldPath: data.host}, " +
		"targets: [{select: {kind: HelmRelease}, fieldPaths: [%s]}]}]"
	for name, c := range map[string]struct {
		kustomization string
		whole         bool
	}{
		"a patched, generated source": {kustomization: "patches: [{path: made.yaml}]\n" + fmt.Sprintf(hostFromMade, "spec.host")},
		"a release as the source": {kustomization: "namePrefix: a-\n" +
			"replacements: [{source: {name: app-59, fieldPath: metadata.name}, " +
			"targets: [{select: {kind: HelmRelease}, fieldPaths: [spec.host]}]}]"},
		"a var": {kustomization: "configurations: [vars.yaml]\n" +
			"vars: [{name: HOST, objref: {apiVersion: v1, kind: ConfigMap, name: made}, fieldref: {fieldpath: data.host}}]"},
		"a generated name":  {kustomization: "configurations: [maps.yaml]"},
		"names of releases": {kustomization: "configurations: [releases.yaml]\nnamePrefix: a-", whole: true},
		"a new name": {whole: true, kustomization: "replacements: [{source: {name: made, fieldPath: data.host}, " +
			"targets: [{select: {name: app-1}}]}]"},
	} {
		t.Run(name, func(t *testing.T) {
			repo := readingReleases(c.kustomization)
			repo.equalsKustomizes(t)
			if members, _ := repo.largestShard(t); (members == manyReleases) != c.whole {
				t.Errorf("%d of %d releases are built together", members, manyReleases)
			}
		})
	}
	t.Run("an ambiguous source", func(t *testing.T) {
		b := readingReleases(strings.Replace(fmt.Sprintf(hostFromMade, "spec.host"), "name: made", "namespace: shop", 1)).build()
		if !b.Failed || !strings.Contains(b.Err.Error(), "multiple matches") {
			t.Errorf("failed: %v, with the error %v", b.Failed, b.Err)
		}
	})
}

func tenants(kustomization string) files {
	repo := files{"base/kustomization.yaml": "resources: [r.yaml]", "base/r.yaml": release("cart", "timeout: 1")}
	list := "resources:\n"
	for i := range 2 * shardSize {
		repo[fmt.Sprintf("t%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../base]\nnamespace: t%d\npatches: [{path: p.yaml}]", i)
		repo[fmt.Sprintf("t%d/p.yaml", i)] = release("cart", fmt.Sprint("timeout: ", i))
		list += fmt.Sprintf("- ../t%d\n", i)
	}
	repo["prod/kustomization.yaml"] = list + kustomization
	repo["prod/one.yaml"] = strings.Replace(release("cart", "wait: true"), "shop", "t20", 1)
	repo["prod/any.yaml"] = release("cart", "wait: true")
	return repo
}

func TestCopiesOfABaseAreBuiltApart(t *testing.T) {
	repo := tenants("patches: [{path: one.yaml}, {target: {name: 'c.*', namespace: t3}, patch: '- {op: add, path: /spec/a, value: b}'}]")
	repo.equalsKustomizes(t)
	if members, patches := repo.largestShard(t); members > shardSize || patches > shardSize+1 {
		t.Errorf("%d releases and %d patches are built together", members, patches)
	}
}

func TestCopiesOfABaseStillCollide(t *testing.T) {
	for name, kustomization := range map[string]string{
		"in one namespace":   "namespace: live",
		"for a patch":        "patches: [{path: any.yaml}]",
		"with a bad pattern": "patches: [{target: {name: '(cart'}, path: any.yaml}]",
	} {
		if b := tenants(kustomization).build(); b.Err == nil {
			t.Errorf("%s: it builds", name)
		}
	}
}

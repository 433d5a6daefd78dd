package verify

import (
	"strings"
	"testing"

	"fluxmigrate/internal/config"
)

// restructured returns the shop's migration in the layout that `flux bootstrap` suggests, with no file in its old place.
func restructured(t *testing.T) (before, after files) {
	t.Helper()
	before, flat := shop(t)
	before["common/flux.yaml"] = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: helm-operator, namespace: flux}}"
	after = files{}
	for name, text := range flat {
		after["apps/"+name] = text
	}
	after["infrastructure/sources.yaml"] = after["apps/common/sources.yaml"]
	delete(after, "apps/common/sources.yaml")
	for _, cluster := range []string{"east", "west"} {
		var docs []string
		for name, path := range (files{"flux-system": "clusters/" + cluster, "sources": "infrastructure", "common": "apps/common", "own": "apps/" + cluster}) {
			docs = append(docs, "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: "+name+
				", namespace: flux-system}, spec: {path: ./"+path+", sourceRef: {kind: GitRepository, name: flux-system}}}\n")
		}
		after["clusters/"+cluster+"/sync.yaml"] = strings.Join(docs, "---\n")
	}
	return before, after.edited(t, "apps/common/search.yaml", "metadata: {name: search,", "metadata: {name: finder,")
}

func TestMovedAndRenamedByHand(t *testing.T) {
	before, after := restructured(t)
	r := compared(t, asApplied, shopClusters, before, after)
	if len(r.Differences) > 0 || len(r.Pairs) != 5 {
		t.Errorf("%d pairs, differences:\n%s", len(r.Pairs), printed(r))
	}
}

func TestMistakesByHand(t *testing.T) {
	before, after := restructured(t)
	for says, m := range map[string][3]string{
		"defined in clusters/west does not apply":      {"clusters/west/sync.yaml", "./infrastructure", "./nowhere"},
		"cluster east no longer applies it":            {"clusters/east/sync.yaml", "./apps/east", "./nowhere"},
		"release name: was ops-sales-orders":           {"apps/common/orders.yaml", "  releaseName: ops-sales-orders\n", ""},
		"applies from both":                            {"apps/common/again.yaml", "", after["infrastructure/sources.yaml"]},
		"so two controllers manage it":                 {"common/portal.yaml", "", before["common/portal.yaml"]},
		"was applied and never pruned, and is applied": {"apps/common/other.yaml", "    kustomize.toolkit.fluxcd.io/prune: disabled\n", ""},
	} {
		if got := printed(compared(t, asApplied, shopClusters, before, after.edited(t, m[0], m[1], m[2]))); !strings.Contains(got, says) {
			t.Errorf("want %q, got:\n%s", says, got)
		}
	}
}

func TestLostSettingIsNoDefault(t *testing.T) {
	before, after := shop(t)
	before = before.edited(t, "common/orders.yaml", "  timeout: 600\n", "  timeout: 600\n  maxHistory: 30\n")
	r := compared(t, Converted, shopClusters, before, after.edited(t, "common/orders.yaml", "  maxHistory: 10\n", ""))
	if len(r.Differences) != 1 || r.Differences[0].Aspect.IsDefault() {
		t.Errorf("got:\n%s", printed(r))
	}
}

func TestPatchFileOnOtherObjects(t *testing.T) {
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [%s]}}}}\n"
	before := files{
		".flux.yaml":         "patchUpdated: {generators: [{command: kustomize build .}], patchFile: tags.yaml}",
		"kustomization.yaml": "resources: [web.yaml]\n",
		"web.yaml":           strings.Replace(deployment, "%s", "{name: web, image: web:1, args: [serve]}", 1),
		"tags.yaml":          strings.Replace(deployment, "%s", "{name: web, image: web:2}", 1),
	}
	after := before.edited(t, ".flux.yaml", ", patchFile: tags.yaml", "")
	if got := printed(compared(t, ByHand, config.Config{}, before, after)); !strings.Contains(got, "image: a string changed") {
		t.Errorf("with the patch file dropped, got:\n%s", got)
	}
	after = after.edited(t, "kustomization.yaml", "", "patches: [{path: tags.yaml}]\n")
	if got := printed(compared(t, Converted, config.Config{}, before, after)); got != "" {
		t.Errorf("with the patch file listed, got:\n%s", got)
	}
}

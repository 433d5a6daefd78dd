package releases

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	helm "github.com/fluxcd/helm-controller/api/v2"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
)

const (
	packaged = "chart: {repository: 'https://charts.example.com', name: cart, version: 1.0.0}"
	fromGit  = "chart: {git: 'https://git.example.com/cart', path: chart}"
	fromURL  = packaged + ", valuesFrom: [{externalSourceRef: {url: 'https://a.example.com'}}]"
	rollsOn  = packaged + ", rollback: {enable: true, retry: true}"
)

type fieldCase struct{ spec, value string }

// fieldCases gives, for each legacy field, a spec and a value with which the field matters.
var fieldCases = map[string]fieldCase{
	"releaseName": {packaged, "other"}, "targetNamespace": {packaged, "other"}, "helmVersion": {packaged, "v2"},
	"timeout": {packaged, "60"}, "wait": {packaged, "true"}, "maxHistory": {packaged, "3"},
	"resetValues": {packaged, "false"}, "forceUpgrade": {packaged, "true"}, "skipCRDs": {packaged, "true"},
	"disableOpenAPIValidation": {packaged, "true"}, "values": {packaged, "{a: 1}"}, "chartGitPath": {"chartGitPath: cart", "other"},

	"chart.repository": {packaged, "'https://other.example.com'"}, "chart.name": {packaged, "other"}, "chart.version": {packaged, "2.0.0"},
	"chart.chartPullSecret.name": {packaged, "login"}, "chart.git": {fromGit, "'https://git.example.com/other'"},
	"chart.ref": {fromGit, "next"}, "chart.path": {fromGit, "other"}, "chart.skipDepUpdate": {fromGit, "true"},
	"chart.secretRef.name":      {fromGit, "login"},
	"chart.secretRef.namespace": {"chart: {git: 'https://git.example.com/cart', path: chart, secretRef: {name: login}}", "other"},

	"rollback.enable": {packaged, "true"}, "rollback.retry": {packaged + ", rollback: {enable: true}", "true"},
	"rollback.maxRetries": {rollsOn, "2"}, "rollback.wait": {rollsOn, "true"}, "rollback.timeout": {rollsOn, "60"},
	"rollback.disableHooks": {rollsOn, "true"}, "rollback.force": {rollsOn, "true"}, "rollback.recreate": {rollsOn, "true"},

	"test.enable": {packaged, "true"}, "test.ignoreFailures": {packaged, "true"},
	"test.timeout": {packaged, "60"}, "test.cleanup": {packaged, "false"},

	"valueFileSecrets.name":                 {packaged + ", valueFileSecrets: [{name: a}]", "other"},
	"valuesFrom.externalSourceRef.url":      {fromURL, "'https://b.example.com'"},
	"valuesFrom.externalSourceRef.optional": {fromURL, "true"},
	"valuesFrom.chartFileRef.path":          {fromGit + ", valuesFrom: [{chartFileRef: {path: a}}]", "other"},
	"valuesFrom.chartFileRef.optional":      {fromGit + ", valuesFrom: [{chartFileRef: {path: a}}]", "true"},
}

func init() {
	for _, ref := range []string{"configMapKeyRef", "secretKeyRef"} {
		for key, value := range map[string]string{"name": "other", "namespace": "other", "key": "other", "optional": "true"} {
			fieldCases["valuesFrom."+ref+"."+key] = fieldCase{packaged + ", valuesFrom: [{" + ref + ": {name: a}}]", value}
		}
	}
}

// TestEveryFieldIsConvertedOrReported sets each field of each generation in turn. That must change the output, or raise
// a finding, or the release must stay; and whatever is written must fit Flux's own types.
func TestEveryFieldIsConvertedOrReported(t *testing.T) {
	for _, api := range fluxapi.LegacyAPIs {
		for _, path := range legacy.Paths(api.Generation) {
			t.Run(api.Version+"/"+path, func(t *testing.T) {
				c, ok := fieldCases[path]
				if !ok {
					t.Fatal("this field has no case")
				}
				if api.Generation == 1 {
					c.spec = strings.Replace(c.spec, packaged, "chartGitPath: cart", 1)
				}
				doc := parseNode(t, "{apiVersion: "+api.Group+"/"+api.Version+", kind: "+api.Kind+
					", metadata: {name: cart, namespace: shop}, spec: {"+c.spec+"}}")
				without, withoutFindings := outcomeOf(t, doc)
				at, keys := manifest.Get(doc, "spec"), strings.Split(path, ".")
				for _, key := range keys[:len(keys)-1] {
					if manifest.Get(at, key) == nil {
						manifest.Set(at, key, manifest.Map())
					}
					at = manifest.Get(at, key)
					if manifest.IsSeq(at) {
						at = at.Content[0]
					}
				}
				if path == "resetValues" && api.Generation == 2 { // Only true differs from leaving it out.
					c.value = "true"
				}
				manifest.Set(at, keys[len(keys)-1], parseNode(t, c.value))
				if with, withFindings := outcomeOf(t, doc); with == without && slices.Equal(withFindings, withoutFindings) {
					t.Errorf("the field changes nothing, and no finding names it:\n%s", with)
				}
			})
		}
	}
}

// outcomeOf returns the converted objects without comments, and the messages.
func outcomeOf(t *testing.T, doc *manifest.Node) (string, []string) {
	t.Helper()
	c := config.Config{GitURL: "https://git.example.com/config", HelmVersion: "v3"}
	repo := open(t, files{"r.yaml": manifest.Encode(doc)}.tree(), c)
	result := planOf(t, repo)
	var messages []string
	for _, f := range result.Findings {
		messages = append(messages, f.Message)
		if NotEquivalent.Raised(f) {
			t.Error(f.Message)
		}
	}
	var text bytes.Buffer
	for _, o := range repo.Later(repo.Tree.With(result.Changes)).Objects {
		text.WriteString(manifest.Encode(o.Origin.Node))
		checkStrict(t, o.Origin.Node)
	}
	return text.String(), messages
}

func checkStrict(t *testing.T, n *manifest.Node) {
	t.Helper()
	id := manifest.IDOf(n)
	into := map[string]any{
		fluxapi.HelmRelease: &helm.HelmRelease{}, fluxapi.HelmChart: &sourcev1.HelmChart{},
		fluxapi.HelmRepository: &sourcev1.HelmRepository{}, fluxapi.GitRepository: &sourcev1.GitRepository{},
	}[id.Kind]
	if into == nil || fluxapi.IsLegacy(id) {
		return
	}
	if err := yaml.UnmarshalStrict([]byte(manifest.Encode(n)), into); err != nil {
		t.Errorf("%s %s: %v", id.Kind, id, err)
	}
}

func TestSettingsApply(t *testing.T) {
	have := settings{}
	have.apply(settings{"upgrade.remediation.retries": manifest.Int(3), "timeout": manifest.String("60s")})
	have.apply(settings{"upgrade.remediation.retries": manifest.Null()})
	// The emptied mappings stay, as they do in Kustomize, so a later patch must not add them again.
	if got, want := slices.Sorted(maps.Keys(have)), []string{"timeout", "upgrade", "upgrade.remediation"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

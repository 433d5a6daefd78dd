package syncmodel_test

import (
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/syncmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/rules/rulestest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// repository reads some files as one cluster's.
func repository(t *testing.T, files map[string]string) *inventory.Repository {
	t.Helper()
	var settings config.Config
	settings.SetSyncPaths([]string{"."})
	return inventorytest.Read(t, settings, files)
}

func target(t *testing.T, version string) fluxapi.Target {
	t.Helper()
	target, err := fluxapi.ParseTarget(version)
	must(t, err)
	return target
}

// The functions below return a manifest of an object called NAME.

func object(apiVersion, kind, rest string) string {
	return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata:\n  name: NAME\n  namespace: default\n" + rest + "\n"
}

func configMap(rest string) string { return object("v1", "ConfigMap", rest) }

func widget(spec string) string { return object("example.com/v1", "Widget", "spec: "+spec) }

// deployment takes more fields for the spec, the pod and the container. Each ends in a comma.
func deployment(spec, pod, container string) string {
	return object("apps/v1", "Deployment", "spec: {"+spec+" selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},\n"+
		"  spec: {"+pod+" containers: [{"+container+" name: main, image: i}]}}}")
}

// outcome is what becomes of a manifest when kustomize-controller takes over from fluxd.
type outcome string

const (
	same    outcome = "the same"
	fails   outcome = "fails"
	changes outcome = "changes"
)

// manifests are judged by the model here, and by the real programs in TestPeersManifests.
var manifests = []struct {
	name, text string
	outcome    outcome
	saying     string
}{
	{"number-key", configMap("data: {80: a}"), fails, "the key 80 is not in quotes"},
	{"boolean-key", widget("{true: a}"), fails, "the key true"},
	{"date-key", configMap("data: {2021-03-04: a}"), fails, "the key 2021-03-04"},
	{"word-key", configMap("data: {on: a}"), changes, "turned the key on"},
	{"word", widget("{a: yes}"), changes, "was a boolean, and becomes text"},
	{"word-for-boolean", deployment("paused: no,", "", ""), fails, "where a boolean belongs"},
	{"word-for-text", configMap("data: {a: off}"), changes, "fluxd could not apply it"},
	{"date", configMap("data: {a: 2021-03-04}"), changes, "becomes a full timestamp"},
	{"merge-key", widget("{base: &base {a: 1}, own: {a: 2, <<: *base}}"), changes, "overrode the key a"},
	{"other-scalars", widget(`{a: 0644, b: 1_000, c: 0x1F, d: 1e3, e: 2021-03-04T05:06:07Z, f: "yes", "80": 1:30, g: null}`), same, ""},
	{"null-entry", configMap("data: {a: null}"), changes, "null in data.a"},
	{"null-fields", deployment("strategy: null,", "", "env: null, args: null,"), same, ""},
	{"number-for-text", deployment("", "", "env: [{name: A, value: 1}],"), fails, "env.0.value must be text"},
	{"text-for-number", deployment(`replicas: "2",`, "", ""), fails, "spec.replicas must be a number"},
	{"text-for-boolean", deployment(`paused: "true",`, "", ""), fails, "spec.paused must be true or false"},
	{"quantities", deployment("", "", "resources: {limits: {cpu: 0.5, memory: 1Gi}},"), same, ""},
	{"variable-twice", deployment("", "", "env: [{name: A, value: a}, {name: A, value: b}],"), fails, "env has name=A a second time"},
	{"port-twice", deployment("", "", "ports: [{containerPort: 53}, {containerPort: 53, protocol: TCP}],"), fails,
		"ports has containerPort=53, protocol=TCP"},
	{"two-protocols", deployment("", "", "ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}],"), same, ""},
	{"alias-twice", deployment("", "hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}],", ""), fails,
		"hostAliases has ip=10.0.0.1"},
	{"finalizer-twice", configMap("  finalizers: [example.com/a, example.com/a]"), fails, "finalizers has example.com/a"},
	{"list-without-keys", deployment("", "tolerations: [{key: a}, {key: a}],", "args: [-v, -v],"), same, ""},
	{"exported", configMap(`  resourceVersion: "1"`), fails, "was exported"},
}

func TestManifests(t *testing.T) {
	for _, m := range manifests {
		t.Run(m.name, func(t *testing.T) {
			var want rulestest.Want
			switch m.outcome {
			case fails:
				want = rulestest.Raises("sync-will-fail").Saying(m.saying)
			case changes:
				want = rulestest.Raises("sync-changes-object").Saying(m.saying)
			case same:
			}
			repo := repository(t, map[string]string{"a.yaml": strings.ReplaceAll(m.text, "NAME", m.name)})
			findings := syncmodel.Check(repo, target(t, "2.9"))
			want.Check(t, findings)
			if len(findings) > 1 {
				t.Errorf("one cause has several findings: %v", findings)
			}
		})
	}
}

func TestLocalConfigIsDropped(t *testing.T) {
	repo := repository(t, map[string]string{"a.yaml": configMap(`  annotations: {config.kubernetes.io/local-config: "true"}`)})
	rulestest.Raises("sync-file-left-out").Check(t, syncmodel.Check(repo, target(t, "2.9")))
}

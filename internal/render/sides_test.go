package render

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

const (
	helm3      = "helmVersion: v3\n  "
	hook       = "  annotations: {helm.sh/hook: pre-install}\n"
	printsEnv  = configMap + "data: {env: {{ toJson .Values.env | quote }} }\n"
	stringSize = `{"properties": {"size": {"type": "string"}}}`
)

func flux(version string) config.Config { return config.Config{FluxVersion: version} }

// operator is a Helm Operator of some version that runs Helm 3.
func operator(version string) files {
	return files{"operator.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: op, namespace: flux}, spec: {template: {spec: {
  containers: [{name: op, image: "fluxcd/helm-operator:` + version + `", args: [--enabled-helm-versions=v3]}]}}}}`}
}

func TestWhatHelmAndKustomizeChange(t *testing.T) {
	nullDefault := files{"charts/app/values.yaml": "env: {PROXY: null}"}
	subchart := files{
		"charts/app/requirements.yaml":            "dependencies: [{name: db, version: 1.0.0}]",
		"charts/app/charts/db/Chart.yaml":         "{name: db, version: 1.0.0}",
		"charts/app/charts/db/values.yaml":        "volume: true",
		"charts/app/charts/db/templates/all.yaml": "{{ if .Values.volume }}" + configMap + "{{ end }}",
	}
	const (
		noVolume, noProxy, size = "values: {db: {volume: null}}", "values: {env: {PROXY: null}}", "values: {size: 3}"
		block                   = configMap + "data:\n  a: |\n    text"
	)
	schema, withProxy := files{"charts/app/values.schema.json": stringSize}, operator("1.2.0")
	withProxy["charts/app/values.yaml"] = "env: {PROXY: a}"

	remoteSchema := files{"charts/app/values.schema.json": `{"$ref": "other.json"}`}
	namelessHook := func(policy string) string {
		return "apiVersion: batch/v1\nkind: Job\nmetadata:\n  generateName: a-\n" +
			"  annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: " + policy + "}\n"
	}
	var none rulestest.Want
	for name, c := range map[string]struct {
		migration
		want rulestest.Want
	}{
		"null default": {
			migration{template: printsEnv, files: nullDefault},
			rulestest.Raises("helm-version-differs").Saying("at env.PROXY"),
		},
		"upgrade hook with no name": {
			migration{template: namelessHook("hook-succeeded"), options: flux("2.7")},
			rulestest.Raises("hook-without-name").Saying("a Job hook"),
		},
		"upgrade hook that is never deleted": {migration{template: namelessHook("hook-failed"), options: flux("2.7")}, none},
		"null default on Helm 3":             {migration{template: printsEnv, files: nullDefault, options: flux("2.7")}, none},
		"null default unused":                {migration{template: configMap + "# {{ randAlpha 9 }}", files: nullDefault}, none},
		"null default needed": {
			migration{template: `# {{ index (keys .Values.env) 0 }}`, files: nullDefault},
			rulestest.Raises("helm-version-differs").Saying("4.3 in place of 2.17, the template .* fails"),
		},
		"null under an early operator": {
			migration{template: printsEnv, files: withProxy, was: noProxy, is: noProxy, options: flux("2.1")},
			rulestest.Raises("helm-version-differs").Saying("3.12 in place of 3.1,"),
		},
		"chart for Helm 3": {migration{
			template: configMap + "data: {a: {{ toYaml 1 | quote }} }",
			files:    files{"charts/app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}"},
		}, none},
		"toYaml of Helm 2": {
			migration{template: configMap + "data: {a: {{ toYaml 1 | quote }} }"},
			rulestest.Raises("helm-version-differs").Saying("data.a"),
		},
		"version of Helm": {
			migration{template: configMap + "data: {version: {{ .Capabilities.HelmVersion.Version }} }", was: helm3,
				options: config.Config{ShowValues: true}},
			rulestest.Raises("helm-version-differs").Saying(`was "v3.7", is "v4.3"`),
		},
		"null that deletes": {
			migration{files: subchart, was: helm3 + noVolume, is: noVolume, options: flux("2.5")},
			rulestest.Raises("rendered-difference").Saying("deletes ConfigMap app .* db.volume"),
		},
		"null that will delete": {
			migration{files: subchart, was: helm3 + noVolume, is: noVolume, options: flux("2.2")},
			rulestest.Raises("subchart-null-ignored").Saying("db.volume"),
		},
		"null that stays idle": {migration{files: subchart, was: helm3 + noVolume, is: noVolume, options: flux("2.1")}, none},
		"object for Tiller alone": {
			migration{template: `{{ if eq .Release.Service "Tiller" }}` + configMap + "{{ end }}"},
			rulestest.Raises("rendered-difference").Saying("deletes ConfigMap app"),
		},

		"schema": {
			migration{files: schema, was: size, is: size},
			rulestest.Raises("values-fail-schema").Saying("/size has the type number"),
		},
		"schema off": {migration{files: schema, was: size, is: size + "\n  upgrade: {disableSchemaValidation: true}"}, none},
		"schema that cannot be turned off": {
			migration{files: schema, was: size, is: size + "\n  upgrade: {disableSchemaValidation: true}", options: flux("2.3")},
			rulestest.Raises("values-fail-schema"),
		},
		"schema without some values": {migration{
			files: files{"charts/app/values.schema.json": `{"required": ["password"]}`},
			was:   "valueFileSecrets: [{name: s}]", is: "valuesFrom: [{kind: Secret, name: s}]",
		}, rulestest.Raises("schema-not-checked").Saying("/password is required, without Secret s")},
		"schema elsewhere": {
			migration{files: remoteSchema, options: flux("2.9")},
			rulestest.Raises("schema-not-checked").Saying("never fetched"),
		},
		"schema elsewhere on 2.10": {
			migration{files: remoteSchema, options: flux("2.10")},
			rulestest.Raises("values-fail-schema").Saying("refuses to load"),
		},

		"object twice": {
			migration{template: configMap + "---\n" + configMap},
			rulestest.Raises("post-render-fails").Saying("more than once"),
		},
		"object in two places": {migration{template: configMap + "---\n" + configMap + "  namespace: other\n"}, none},
		"number as a key": {
			migration{template: configMap + "data: {53: hunter2}"},
			rulestest.Raises("post-render-fails").Saying("key that is a number"),
		},
		"yes": {
			migration{template: configMap + "immutable: yes\n"},
			rulestest.Raises("post-render-changes").Saying("immutable: was a boolean, is a string"),
		},
		"date": {
			migration{template: configMap + "data: {day: 2020-01-02}"},
			rulestest.Raises("post-render-changes").Saying("data.day"),
		},
		"empty annotations": {migration{template: configMap + "  annotations:\n  labels: {}\n"}, none},
		"block at the end":  {migration{template: block}, rulestest.Raises("post-render-changes").Saying("data.a")},
		"block on Helm 3":   {migration{template: block, options: flux("2.7")}, none},
		"block before ---":  {migration{template: block + "\n---\n"}, none},
		"block before --- on 2.8": {
			migration{template: block + "\n---\n", options: flux("2.8")},
			rulestest.Raises("post-render-changes"),
		},
		"hook of the same name": {
			migration{template: configMap + "---\n" + configMap + hook},
			rulestest.Raises("post-render-fails").Saying("ConfigMap app, a hook, is rendered more than once"),
		},
		"hook on 2.8":     {migration{template: configMap + "---\n" + configMap + hook, options: flux("2.8")}, none},
		"hook by itself":  {migration{template: configMap + "---\n" + configMap + hook, is: "postRenderStrategy: separate"}, none},
		"hook left alone": {migration{template: "kind: Job\nkind: Job\nmetadata:\n" + hook, is: "postRenderStrategy: nohooks"}, none},
		"hook with no name": {
			migration{template: "kind: Job\nmetadata:\n" + hook, is: "postRenderStrategy: separate"},
			rulestest.Raises("post-render-fails").Saying("a Job, a hook, has no metadata.name"),
		},
		"common metadata": {
			migration{template: configMap, is: "commonMetadata: {labels: {team: a}}"},
			rulestest.Raises("rendered-difference").Saying("metadata.labels"),
		},
		"patch of an older API": {migration{
			template: configMap, options: flux("2.1"),
			is: "postRenderers: [{kustomize: {patchesStrategicMerge: [" +
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {a: b}}]}}]",
		}, rulestest.Raises("rendered-difference").Saying("data: was unset")},
		"patch that deletes": {migration{
			template: configMap,
			is: `postRenderers: [{kustomize: {patches: [{patch: ` +
				`"{$patch: delete, apiVersion: v1, kind: ConfigMap, metadata: {name: app}}"}]}}]`,
		}, rulestest.Raises("rendered-difference").Saying("no longer rendered")},
	} {
		t.Run(name, func(t *testing.T) {
			o := c.outcome(t)
			first := c.want.Check(t, o.Findings)
			others := slices.ContainsFunc(o.Findings, func(f report.Finding) bool { return f.Rule != first.Rule })
			changes := first.Severity == report.Warning || first.Severity == report.Blocker
			unknown := first.Rule == "schema-not-checked"
			if !o.Rendered || others || o.Changes != changes || o.Unknown != unknown || strings.Contains(printed(o), "hunter2") {
				t.Errorf("want %s, got changes %t, unknown %t, %s", c.want, o.Changes, o.Unknown, printed(o))
			}
		})
	}
}

func TestPredict(t *testing.T) {
	m := migration{is: "postRenderStrategy: nohooks", template: configMap + "data:\n  by: |\n    {{ .Release.Service }}\n" +
		"---\nkind: Job\nmetadata:\n" + hook + "---\nkind: CRD\nmetadata: {annotations: {helm.sh/hook: crd-install}}\n"}
	before, after := m.trees(t)
	was, is := renderer(t, before).Predict(after, verify.Converted(before, after).Pairs[0])
	const (
		job    = `{"kind":"Job","metadata":{"annotations":{"helm.sh/hook":"pre-install"}}}`
		crd    = `{"kind":"CRD","metadata":{"annotations":{"helm.sh/hook":"crd-install"}}}`
		labels = `"labels":{"helm.toolkit.fluxcd.io/name":"app","helm.toolkit.fluxcd.io/namespace":"web"},`
	)
	for want, p := range map[string]Prediction{
		`{"Objects":[{"apiVersion":"v1","data":{"by":"Tiller\n"},"kind":"ConfigMap","metadata":{"name":"app"}}],` +
			`"Hooks":[` + job + "," + crd + `],"Err":null}`: was,
		`{"Objects":[{"apiVersion":"v1","data":{"by":"Helm\n"},"kind":"ConfigMap","metadata":{` + labels + `"name":"app"}}],` +
			`"Hooks":[` + job + `],"Err":null}`: is,
	} {
		if got, _ := json.Marshal(p); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestPreviewUsesTheTargetsHelm(t *testing.T) {
	_, after := migration{template: printsEnv, files: files{
		"charts/app/values.yaml": "env: {PROXY: null}", "charts/app/values.schema.json": stringSize,
	}}.trees(t)
	previewer, err := NewPreviewer(after)
	if err != nil {
		t.Fatal(err)
	}
	preview := func(version string, values map[string]any) *Upgraded {
		target, _ := fluxapi.ParseTarget(version)
		upgraded, err := previewer.Upgrade(Upgrade{
			Chart: fluxmodel.Chart{Kind: fluxapi.GitRepository, Name: "charts/app"}, Values: values, Capabilities: Capabilities(30),
			Release: fluxmodel.PostRendering{Spec: manifest.Map(), Target: target},
		})
		if err != nil {
			t.Fatal(err)
		}
		return upgraded
	}
	for version, want := range map[string]string{"2.7": `{"PROXY":null}`, "2.8": "{}"} {
		if got := preview(version, nil); textAt(got.Objects[0], "data", "env") != want || len(got.Failures) > 0 {
			t.Errorf("Flux %s gives %+v, want %s", version, got, want)
		}
	}
	want := []string{"the chart's schema: /size has the type number, not string"}
	if got := preview("2.9", map[string]any{"size": 3.0}).Failures; !slices.Equal(got, want) {
		t.Errorf("it fails on %q, want %q", got, want)
	}
}

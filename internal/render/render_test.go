package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

type files = map[string]string

// migration is one release before and after, around a chart in charts/app.
type migration struct {
	// template is the chart's only one, and files are any others of the repository.
	template string
	files    files
	// was and is are further lines of each spec, and chart those of the later spec.chart.spec.
	was, is, chart string
	// repository makes it a packaged chart.
	repository, version string
	options             config.Config
}

func (m migration) trees(t *testing.T) (before, after *inventory.Repository) {
	t.Helper()
	legacy, kind, url := `{git: "https://git.example.org/team/config", path: charts/app}`, "GitRepository", "https://git.example.org/team/config"
	chart := cmp.Or(m.chart, "reconcileStrategy: Revision") + ", chart: charts/app"
	if m.repository != "" {
		legacy, kind, url = fmt.Sprintf("{repository: %q, name: app, version: %q}", m.repository, m.version), "HelmRepository", m.repository
		chart = fmt.Sprintf("chart: app, version: %q", m.version)
	}
	build := func(release string) *tree.Tree {
		all := files{"release.yaml": release, "charts/app/Chart.yaml": "name: app\nversion: 1.0.0\n", "charts/app/templates/main.yaml": m.template}
		maps.Copy(all, m.files)
		return inventorytest.Tree(all)
	}
	const head = "kind: HelmRelease\nmetadata: {name: app, namespace: web}\nspec:\n  releaseName: app\n"
	before, err := inventory.New(build("apiVersion: helm.fluxcd.io/v1\n"+head+"  chart: "+legacy+"\n  "+m.was), m.options, []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	return before, before.Later(build(fmt.Sprintf(
		"apiVersion: helm.toolkit.fluxcd.io/v2\n%s  chart: {spec: {%s, sourceRef: {kind: %s, name: source}}}\n  %s\n---\n"+
			"{apiVersion: source.toolkit.fluxcd.io/v1, kind: %[3]s, metadata: {name: source, namespace: web}, spec: {url: %[5]q}}\n",
		head, chart, kind, m.is, url)))
}

func (m migration) outcome(t *testing.T) Outcome {
	t.Helper()
	before, after := m.trees(t)
	outcomes := renderer(t, before).Compare(after, verify.Converted(before, after).Pairs)
	if len(outcomes) != 1 {
		t.Fatalf("%d outcomes, want 1", len(outcomes))
	}
	return outcomes[0]
}

func printed(o Outcome) string {
	lines := []string{fmt.Sprintf("rendered %t: %s", o.Rendered, o.Detail)}
	for _, f := range o.Findings {
		lines = append(lines, f.Rule+": "+f.Message)
	}
	return strings.Join(lines, "\n")
}

const (
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\n"
	randoms   = `apiVersion: v1
kind: Secret
metadata:
  name: app-{{ randAlpha 5 | lower }}
  annotations: {at: "{{ now.UnixNano }}", id: "{{ uuidv4 }}"}
stringData:
  ca: {{ (genCA "app" 1).Cert | quote }}
  password: {{ .Values.password | default "none" }}
`
	workload = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  labels: {heritage: {{ .Release.Service }} }
spec:
  selector:
    matchLabels: {app.kubernetes.io/managed-by: {{ .Release.Service }} }
  template:
    metadata:
      labels: {app.kubernetes.io/managed-by: {{ .Release.Service }} }
---
apiVersion: v1
kind: Service
metadata: {name: app}
spec:
  selector: {app.kubernetes.io/managed-by: {{ .Release.Service }} }
`
	ingress = "apiVersion: networking.k8s.io/v1beta1\nkind: Ingress\nmetadata: {name: app}\n"
)

func TestFindings(t *testing.T) {
	asks := strings.Replace(ingress, "v1beta1", `{{ if .Capabilities.APIVersions.Has "networking.k8s.io/v1beta1" }}v1beta1{{ else }}v1{{ end }}`, 1)
	label := configMap + "  labels: {chart: app-{{ .Chart.Version }} }\n"
	var none rulestest.Want
	for name, c := range map[string]struct {
		migration
		want rulestest.Want
		// detail is part of what the outcome says of the chart.
		detail string
	}{
		"no templates":               {migration{}, none, "from charts/app"},
		"random values":              {migration{template: randoms}, none, ""},
		"random and an unused value": {migration{template: randoms, is: "values: {unused: 1}"}, none, ""},
		"random and a lost password": {
			migration{template: randoms, was: "values: {password: hunter2}"},
			rulestest.Raises("rendered-difference").Saying("stringData.password"), "",
		},
		"lost object": {
			migration{template: "{{ if .Values.enabled }}" + configMap + "{{ end }}", was: "values: {enabled: true}"},
			rulestest.Raises("rendered-difference").Saying("no longer rendered"), "",
		},
		"lost required value": {
			migration{template: `# {{ required "hunter2" .Values.a }}`, was: "values: {a: b}"},
			rulestest.Raises("rendered-difference").Saying("main.yaml:1 fails"), "",
		},
		"values moved to a Secret": {migration{
			template: configMap + "data: {a: {{ .Values.a }} }", was: "values: {a: b}", is: "valuesFrom: [{kind: Secret, name: s}]",
			files: files{"s.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: web}, data: {values.yaml: YTogYg==}}"},
		}, none, ""},
		"values not in the repository": {
			migration{was: "valueFileSecrets: [{name: s}]"},
			none, "without Secret s",
		},
		"values file without the defaults": {migration{
			template: configMap + "data: {name: x{{ .Values.a }}{{ .Values.b }} }", was: "valuesFrom: [{chartFileRef: {path: b.yaml}}]",
			chart: "valuesFiles: [charts/app/b.yaml]", files: files{"charts/app/values.yaml": "a: 1", "charts/app/b.yaml": "b: 2"},
			options: config.Config{ShowValues: true},
		}, rulestest.Raises("rendered-difference").Saying(`was "x12", is "x2"`), ""},
		"version in a label": {
			migration{template: label},
			rulestest.Raises("chart-version-invalid").Saying("metadata.labels.chart"), "",
		},
		"version that stays": {migration{template: label, chart: "reconcileStrategy: ChartVersion"}, none, ""},
		"version with values files": {
			migration{template: label, chart: "valuesFiles: [charts/app/values.yaml]", files: files{"charts/app/values.yaml": ""}},
			rulestest.Raises("chart-version-invalid"), "",
		},
		"version replaced": {
			migration{template: strings.Replace(label, ".Version", `.Version | replace "+" "_"`, 1)},
			none, "",
		},
		"version in an annotation": {
			migration{template: strings.Replace(label, "labels", "annotations", 1)},
			none, "",
		},
		"version in a selector": {
			migration{template: strings.ReplaceAll(workload, ".Release.Service", `.Chart.Version | replace "+" "_"`)},
			rulestest.Raises("chart-version-immutable").Saying("spec.selector"), "",
		},
		"heritage in a selector": {
			migration{template: workload},
			rulestest.Raises("immutable-heritage").Saying("spec.selector.matchLabels"), "",
		},
		"heritage in an immutable ConfigMap": {
			migration{template: configMap + "immutable: true\ndata: {by: {{ .Release.Service }} }"},
			rulestest.Raises("immutable-heritage").Saying("data.by"), "",
		},
		"version in a roleRef": {
			migration{template: "kind: RoleBinding\nmetadata: {name: app}\nroleRef: {name: app-{{ .Chart.Version }} }"},
			rulestest.Raises("chart-version-immutable").Saying("roleRef.name"), "",
		},
		"heritage on Helm 3": {migration{template: workload, was: "helmVersion: v3"}, none, ""},
		"Tiller written out": {
			migration{template: strings.ReplaceAll(workload, "{{ .Release.Service }}", "Tiller")},
			none, "",
		},
		"time of the release": {
			migration{template: configMap + "# {{ .Release.Time.Seconds }}"},
			rulestest.Raises("chart-depends-on-old-helm").Saying(".Release.Time.Seconds"), "",
		},
		"version of Tiller": {
			migration{template: "# {{ .Capabilities.TillerVersion.SemVer }} {{ .Capabilities.KubeVersion.GitVersion }}"},
			rulestest.Raises("chart-depends-on-old-helm"), "",
		},
		"crd-install hook": {
			migration{template: configMap + "  annotations: {helm.sh/hook: crd-install}"},
			rulestest.Raises("crd-install-hook").Saying("app/templates/main.yaml"), "",
		},
		"repeated key": {
			migration{template: configMap + "  name: app"},
			rulestest.Raises("manifest-repeated-key").Saying("metadata.name"), "",
		},
		"removed API": {migration{template: ingress}, rulestest.Raises("removed-api").Saying("1.22"), ""},
		"API that is still served": {
			migration{template: ingress, options: config.Config{KubeVersion: "1.21"}},
			none, "",
		},
		"chart that asks for an API": {migration{template: asks}, none, ""},
		"kubeVersion": {
			migration{files: files{"charts/app/Chart.yaml": "{name: app, version: 1.0.0, kubeVersion: <1.22.0}"}},
			rulestest.Raises("chart-kube-version").Saying("1.35"), "",
		},
		"ignored template": {
			migration{template: ingress, files: files{"charts/app/.helmignore": "main.*"}},
			none, "",
		},
		"subchart beside the chart": {migration{files: files{
			"charts/app/requirements.yaml": "dependencies: [{name: db, version: 1.0.0, repository: file://../db}, " +
				"{name: far, version: 1.0.0, repository: https://charts.example.org}]",
			"charts/db/Chart.yaml": "{name: db, version: 1.0.0}", "charts/db/templates/in.yaml": ingress,
		}}, rulestest.Raises("removed-api"), "without subchart far"},
	} {
		t.Run(name, func(t *testing.T) {
			o := c.outcome(t)
			first := c.want.Check(t, o.Findings)
			others := slices.ContainsFunc(o.Findings, func(f report.Finding) bool { return f.Rule != first.Rule })
			if !o.Rendered || others || !strings.Contains(o.Detail, c.detail) || strings.Contains(printed(o), "hunter2") {
				t.Errorf("want %s and %q, got:\n%s", c.want, c.detail, printed(o))
			}
			rulestest.Raises("rendered").Check(t, []report.Finding{o.Note()})
		})
	}
}

// manyAliases repeats a long text, which the YAML library's own limit does not count.
var manyAliases = "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 500) + "]"

func TestNotRendered(t *testing.T) {
	const fluxd = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: flux, namespace: flux}, spec: {template: {spec: {containers: [
  {name: flux, image: "fluxcd/flux:1.25.4", args: ["--git-url=git@git.example.org:team/other"]}]}}}}`
	for says, m := range map[string]migration{
		"in a Helm repository":      {repository: "https://charts.example.org", version: "1.0.0"},
		"in another Git repository": {files: files{"flux.yaml": fluxd}},
		"main.yaml:1 fails":         {template: `{{ fail .Values.password }}`, was: "values: {password: hunter2}"},
		"is no valid chart":         {files: files{"charts/app/values.yaml": "a: [hunter2"}},
		"aliases in values.yaml":    {files: files{"charts/app/values.yaml": "---\n{}\n---\n" + manyAliases}},
	} {
		if o := m.outcome(t); o.Rendered || len(o.Findings) > 0 || !strings.Contains(o.Detail, says) || strings.Contains(o.Detail, "hunter2") {
			t.Errorf("want %q, got %s", says, printed(o))
		}
	}
}

func TestTemplatesReachNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was downloaded") }))
	defer server.Close()
	m := migration{
		template: `{{ if or (getHostByName "localhost") (lookup "v1" "Secret" "" "") }}{{ fail "reached" }}{{ end }}`,
		files:    files{"charts/app/values.schema.json": `{"$ref": "` + server.URL + `/schema.json"}`},
	}
	if o := m.outcome(t); !o.Rendered {
		t.Error(printed(o))
	}
	if o := (migration{template: `# {{ env "HOME" }}`}).outcome(t); o.Rendered {
		t.Error("a template read the environment")
	}
}

func TestKeepHeritage(t *testing.T) {
	const claim = `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template: {metadata: {labels: {heritage: {{ .Release.Service }} }}}
  volumeClaimTemplates: [{metadata: {labels: {heritage: {{ .Release.Service }} }}}]
`
	for template, want := range map[string]string{
		workload: "Deployment /spec/selector/matchLabels/app.kubernetes.io~1managed-by /spec/template/metadata/labels/app.kubernetes.io~1managed-by " +
			"Service /spec/selector/app.kubernetes.io~1managed-by",
		claim: "StatefulSet /spec/volumeClaimTemplates/0/metadata/labels/heritage",
	} {
		m := migration{template: template}
		before, _ := m.trees(t)
		patches, err := renderer(t, before).KeepHeritage(before.Objects[0])
		if err != nil {
			t.Fatal(err)
		}
		var got, entries []string
		for _, p := range patches {
			got = append(append(got, p.Kind), slices.DeleteFunc(strings.Fields(p.Operations), func(word string) bool { return word[0] != '/' })...)
			entries = append(entries, fmt.Sprintf("{target: {kind: %s, name: %s}, patch: %q}", p.Kind, p.Name, p.Operations))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("patches %q, want %q", got, want)
		}
		m.is = "postRenderers: [{kustomize: {patches: [" + strings.Join(entries, ", ") + "]}}]"
		if o := m.outcome(t); !o.Rendered || len(o.Findings) > 0 {
			t.Errorf("with the post-renderer: %s", printed(o))
		}
	}
}

func TestCapabilities(t *testing.T) {
	for api, served := range map[string][2]int{
		"v1": {16, 35}, "apps/v1/Deployment": {16, 35}, "extensions/v1beta1": {16, 21}, "networking.k8s.io/v1/Ingress": {19, 35},
		"policy/v1beta1/PodSecurityPolicy": {16, 24}, "batch/v1/CronJob": {21, 35}, "autoscaling/v2beta2": {16, 25},
		"apiextensions.k8s.io/v1beta1": {16, 21}, "rbac.authorization.k8s.io/v1": {16, 35},
	} {
		for minor := 16; minor <= 35; minor++ {
			if got := Capabilities(minor).APIVersions.Has(api); got != (served[0] <= minor && minor <= served[1]) {
				t.Errorf("1.%d has %s: %t", minor, api, got)
			}
		}
	}
}

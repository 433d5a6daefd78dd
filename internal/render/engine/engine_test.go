package engine

import (
	"cmp"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

type values = map[string]any

// run completes a job with a chart of one template, and returns its text or the error.
func run(t *testing.T, j Job, template string) string {
	t.Helper()
	j.Name, j.Namespace = "app", "web"
	j.Capabilities = &chartutil.Capabilities{KubeVersion: chartutil.KubeVersion{Minor: "19"}}
	j.Chart = &chart.Chart{
		Metadata:  &chart.Metadata{Name: "c", Version: "1.0.0+old"},
		Values:    values{"own": values{"a": "default"}},
		Templates: []*chart.File{{Name: "templates/a.yaml", Data: []byte(template)}, {Name: "templates/NOTES.txt", Data: []byte("notes")}},
	}
	j.Helm = cmp.Or(j.Helm, "3.19.0")
	result, err := new(Runner).Run(j)
	files := result.Files
	if j.Chart.Metadata.Version != "1.0.0+old" || j.Chart.Values["own"].(values)["a"] != "default" {
		t.Errorf("the chart was changed: %+v", j.Chart)
	}
	if err != nil {
		return err.Error()
	}
	if len(files) != 1 {
		t.Errorf("want one file, got %q", files)
	}
	return files["c/templates/a.yaml"]
}

func TestRun(t *testing.T) {
	for _, c := range []struct {
		job            Job
		template, want string
	}{
		{Job{}, "{{ with .Release }}{{ .Namespace }}/{{ .Name }} {{ .Service }} {{ .IsUpgrade }} {{ .Revision }}{{ end }}", "web/app Helm true 2"},
		{Job{Revision: 7}, "{{ .Release.Revision }} {{ .Capabilities.KubeVersion.Minor }}", "7 19"},
		{Job{Helm2: true}, "{{ .Release.Service }} {{ .Capabilities.TillerVersion.SemVer }}", "Tiller v2.17.0"},
		{Job{Helm: "2.17.0"}, `{{ toYaml .Values.own | quote }} {{ .Values.own | toYaml }}{{ "toYaml" }}`, `"a: default\n" a: default` + "\ntoYaml"},
		{Job{}, "{{ toYaml .Values.own | quote }}", `"a: default"`},
		{Job{BuildMetadata: "new"}, "{{ .Chart.Version }}", "1.0.0+new"},
		{Job{Values: values{"b": "given"}}, "{{ .Values.own.a }} {{ .Values.b }}", "default given"},
		{Job{Defaults: values{"b": "file"}}, "{{ keys .Values }}", "[b]"},
		{Job{}, `{{ $_ := set .Values.own "a" "set" }}{{ .Values.own.a }}`, "set"},
		{Job{}, "{{ .Values.no.such }}", "the template c/templates/a.yaml:1 fails at .Values.no.such"},
		{Job{Values: values{"password": "hunter2"}}, "{{ fail .Values.password }}", "the template c/templates/a.yaml:1 fails"},
		{Job{Values: values{"a": "{{ tpl .Values.b . }}", "b": "end"}}, "{{ tpl .Values.a . }}", "end"},
		{Job{Values: values{"a": "{{ tpl .Values.a . }}"}}, "never expanded", "never expanded"},
		{Job{Defaults: values{}}, "{{ len .Values }}", "0"},
		{Job{Values: values{"a": []any{}, "b": values{}, "c": []any{nil}}}, "{{ omit .Values `own` | toJson }}", `{"a":[],"b":{},"c":[null]}`},
		{Job{Values: values{"int": int64(12345678), "float": 12345678.0}}, "{{ .Values.int }} {{ .Values.float }}", "12345678 1.2345678e+07"},
		{Job{Values: values{"bytes": "\xff"}}, "{{ .Values.bytes }}{{ b64enc .Values.bytes }}", "\xff/w=="},
	} {
		if got := run(t, c.job, c.template); got != c.want {
			t.Errorf("%s gives %q, want %q", c.template, got, c.want)
		}
	}
}

func TestTemplatesCannotChangeTheJob(t *testing.T) {
	given := values{"db": values{"host": "a"}}
	got := run(t, Job{Values: given}, `{{ set .Values.db "host" "b" }}`)
	if !strings.Contains(got, "host:b") || given["db"].(values)["host"] != "a" {
		t.Errorf("the template gives %q, and the values are now %v", got, given)
	}
}

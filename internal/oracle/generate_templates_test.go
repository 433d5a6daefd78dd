//go:build peers

package oracle

import (
	"fmt"
	"strings"
)

// configMap returns a template. metadata and data are whole lines.
func configMap(name, metadata, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-" + name + "\n" + metadata + "data:\n" + data
}

// printValues returns the data of a ConfigMap that shows all of a chart's values, or one as real charts print it.
//
// A line follows each block of text. helm-controller 1.6.2 loses the last line break of a block right before `---`,
// which the later patch releases that the model stands for do not.
func (g *generator) printValues() string {
	key := pick(g, keys...)
	return pick(g,
		"  values: {{ toJson .Values | quote }}\n",
		"  values: {{ toJson .Values | quote }}\n",
		"  values: |\n{{ toYaml .Values | indent 4 }}\n  end: values\n",
		"  keys: \"{{ range $key, $_ := .Values }}{{ $key }} {{ end }}\"\n",
		"  one: {{ .Values."+key+" | default \"unset\" | toString | quote }}\n",
		"  one: \"{{ .Values."+key+" }}\"\n  has: \"{{ hasKey .Values \""+key+"\" }}\"\n",
	)
}

func (g *generator) addTemplates() {
	metadata := ""
	if g.chance(25) {
		metadata += "  annotations:\n    version: {{ .Chart.Version }}\n"
	}
	if g.chance(30) {
		metadata += "  labels:\n    heritage: {{ .Release.Service }}\n"
		if g.chance(15) {
			metadata += "    chart: {{ .Chart.Name }}-{{ .Chart.Version }}\n"
		}
	}
	g.addToChart("templates/main.yaml", configMap("main", metadata, g.printValues()))
	if g.chance(25) {
		optional := configMap("optional", "", "  here: it is\n")
		g.addToChart("templates/optional.yaml", "{{ if .Values."+pick(g, keys...)+" }}\n"+optional+"{{ end }}\n")
	}
	if g.inGit && g.chance(8) {
		g.add("shared/linked.yaml", configMap("linked", "", "  from: a link\n"))
		g.addToChart("templates/linked.yaml -> ../../shared/linked.yaml", "")
	}
	if g.chance(30) {
		g.addToChart("templates/odd.yaml", g.oddDocuments())
	}
	for i := range pick(g, 0, 0, 0, 1, 2) {
		g.addToChart(fmt.Sprintf("templates/hook-%d.yaml", i), g.hook(fmt.Sprint("hook-", i)))
	}
}

// oddDocuments returns YAML that Helm takes, and that Kustomize may read otherwise or refuse.
func (g *generator) oddDocuments() string {
	plain := configMap("odd", "", "  key: value\n")
	note := "apiVersion: example.com/v1\nkind: Note\nmetadata:\n  name: {{ .Release.Name }}\nspec:\n"
	choices := []string{
		note + "  scalar: " + pick(g, "yes", "off", "0755", "0o17", "1e3", "1_000", "2021-03-04", "1:30", "~", "0x1F", "1.0") + "\n",
		note + "  " + pick(g, "8080", "true", "on", "'8080'") + ": key\n",
		note + "  first: &shared {x: 1}\n  second: " + pick(g, "*shared", "{<<: *shared, z: 2}") + "\n",
		configMap("odd", "", "  key: first\n  key: second\n"),
		configMap("odd", pick(g, "  labels:\n", "  annotations:\n", "  annotations: {}\n"), "  key: value\n"),
		configMap("odd", "", "  text: "+pick(g, "|", "|-", ">")+"\n    two\n    lines\n"),
		"---\n# Only a comment.\n---\n" + plain + "---\n\n---\n" + configMap("second", "", "  key: value\n"),
		"apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(strings.TrimSpace(plain), "\n", "\n  ") + "\n",
	}
	if g.Upgraded {
		// An install would create it twice, and fail.
		repeated := plain + "{{ if .Release.IsUpgrade }}\n---\n" + plain + "{{ end }}\n"
		choices = append(choices, repeated, repeated, repeated)
	}
	return pick(g, choices...)
}

func (g *generator) hook(name string) string {
	events := pick(g, "pre-install,pre-upgrade", "post-upgrade", "post-delete", "test-success", "pre-rollback")
	annotations := "  annotations:\n    helm.sh/hook: " + events + "\n    helm.sh/hook-delete-policy: hook-succeeded\n"
	runs := strings.Contains(events, "upgrade")
	switch {
	case g.chance(15):
		if runs { // Helm 3.7 would run it, and then fail to delete it by its name.
			annotations = strings.Replace(annotations, events, "post-delete", 1)
		}
		return strings.Replace(configMap(name, annotations, "  key: value\n"), "  name:", "  generateName:", 1)
	case !runs && g.chance(20):
		name = "main"
	}
	return configMap(name, annotations, g.printValues())
}

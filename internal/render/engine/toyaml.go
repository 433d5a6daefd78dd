package engine

import (
	"regexp"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
)

// In Helm 2, toYaml ended its text with a line break. Helm's engine takes no other functions, so a named template stands in.
var tillersToYaml = &chart.File{
	Name: "templates/_tillers-to-yaml.tpl",
	Data: []byte(`{{ define "tillers-to-yaml" }}{{ toYaml . }}{{ "\n" }}{{ end }}`),
}

var (
	templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	stringOrWord   = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|[\w.$]+`)
	toYamlAction   = regexp.MustCompile(`\btoYaml\b[^}]*\}\}`)
	onlyIndented   = regexp.MustCompile(`^toYaml[^|]*\|\s*n?indent\s+\d+\s*\}\}$`)
)

// useTillersToYaml rewrites the templates of a chart that the caller owns. Every line keeps its number.
func useTillersToYaml(c *chart.Chart) {
	replaceCall := func(word []byte) []byte {
		if string(word) == "toYaml" {
			return []byte(`include "tillers-to-yaml"`)
		}
		return word
	}
	inAction := func(action []byte) []byte { return stringOrWord.ReplaceAllFunc(action, replaceCall) }
	templates := []*chart.File{tillersToYaml}
	for _, f := range c.Templates {
		if toYamlAction.Match(f.Data) {
			f = &chart.File{Name: f.Name, Data: templateAction.ReplaceAllFunc(f.Data, inAction)}
		}
		templates = append(templates, f)
	}
	c.Templates = templates
	for _, sub := range c.Dependencies() {
		useTillersToYaml(sub)
	}
}

// SeesToYamlBreak reports whether a chart may render otherwise without that line break. It does not where it only
// indents the text.
func SeesToYamlBreak(c *chart.Chart) bool {
	for _, f := range c.Templates {
		if slices.ContainsFunc(toYamlAction.FindAll(f.Data, -1), func(call []byte) bool { return !onlyIndented.Match(call) }) {
			return true
		}
	}
	return slices.ContainsFunc(c.Dependencies(), SeesToYamlBreak)
}

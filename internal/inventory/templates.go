package inventory

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var templatedRelease = rules.Declare(rules.Rule{
	ID: "templated-release", Severity: report.Warning, Scope: report.ScopeRepository,
	Title: "A template writes a legacy release",
	Why:   "Templates are not run, so this release is not converted and stays with the Helm Operator.",
	Remedy: "If it only has placeholders, declare them under `templates:` in .migrate.yaml. " +
		"Otherwise render it, pipe the result to `migrate convert -`, and make the same change in the template.",
})

// templateEndings are those of files that are rendered into manifests.
var templateEndings = []string{
	".cue", ".dhall", ".envsubst", ".erb", ".gotmpl", ".hcl", ".in", ".j2", ".jinja", ".jinja2", ".jsonnet", ".libsonnet",
	".mustache", ".nix", ".sh", ".template", ".templ", ".tf", ".tftpl", ".tmpl", ".tpl", ".ytt",
}

// shelvedEndings are those that put a manifest out of use.
var shelvedEndings = []string{".backup", ".bak", ".disable", ".disabled", ".ignore", ".off", ".old", ".orig", ".rej", ".swp"}

// namesTemplate reports whether a file's path says that it is rendered into manifests. A second ending after .yaml is
// taken for that of some template language.
func (r *Repository) namesTemplate(name string) bool {
	ending := strings.ToLower(path.Ext(name))
	switch {
	case isYAML(name):
		return r.InChart(name)
	case slices.Contains(templateEndings, ending):
		return true
	case isYAML(strings.TrimSuffix(name, path.Ext(name))):
		return ending != ".json" && !slices.Contains(shelvedEndings, ending)
	}
	chart := r.chartOf(name)
	return chart != "" && path.Base(name) != "NOTES.txt" && tree.Within(name, path.Join(chart, "templates"))
}

// holdsTags reports whether a file that parses is a template all the same. YAML reads the value `{{ x }}` as a mapping
// with a mapping for its key, and ytt's code as comments.
func holdsTags(f *manifest.File) (found bool) {
	if !strings.Contains(f.Text(), "{{") && !strings.Contains(f.Text(), "#@ ") {
		return false
	}
	for _, doc := range f.Docs {
		manifest.Walk(doc, func(n *manifest.Node) {
			found = found || (manifest.IsMap(n) && len(n.Content) > 0 && manifest.IsMap(n.Content[0])) ||
				strings.HasPrefix(n.LineComment, "#@ ")
		})
	}
	return found || yttStatement.MatchString(f.Text())
}

var yttStatement = regexp.MustCompile(`(?m)^#@ (load\(|def |if[ /]|for[ /])`)

// embeddedReleases finds legacy releases within other objects, such as the values of a chart that writes raw manifests.
func embeddedReleases(f *manifest.File) []report.Finding {
	own := map[*manifest.Node]bool{}
	for _, o := range f.Objects() {
		own[o.Node] = true
	}
	var findings []report.Finding
	for _, doc := range f.Docs {
		id := manifest.IDOf(doc)
		// Text in these is a patch.
		patches := id.APIVersion == "builtin" || id.Kind == "Kustomization" || fluxapi.IsRelease(id)
		manifest.Walk(doc, func(n *manifest.Node) {
			inner := n.Alias == nil && len(n.Content) >= 6 && !own[n] // An object has at least three fields.
			isRelease := inner && fluxapi.IsLegacy(manifest.IDOf(n)) && manifest.IsMap(manifest.Get(n, "spec"))
			if isRelease || (!patches && spellsRelease(n.Value)) {
				findings = append(findings, templatedRelease.At(f.Path, n.Line, "another object holds this legacy release"))
			}
		})
		if !fluxapi.IsLegacyGroup(id.Group()) {
			continue
		}
		// A mistyped `kind` leaves no object at all.
		if id.Kind == "" {
			findings = append(findings, unreadableRelease.At(f.Path, doc.Line, "the document has a legacy apiVersion and no kind"))
		}
		for _, item := range manifest.Items(doc, "items") {
			if !own[item] {
				findings = append(findings, unreadableRelease.At(f.Path, item.Line, "this item of a list of releases has no kind"))
			}
		}
	}
	return findings
}

var apiVersionLine = regexp.MustCompile(`(?m)^[ -]*apiVersion: .*`)

// spellsRelease reports whether a string holds a legacy release as YAML.
func spellsRelease(text string) bool {
	return strings.Contains(text, "\n") && strings.Contains(text, fluxapi.HelmRelease) &&
		slices.ContainsFunc(apiVersionLine.FindAllString(text, -1), func(line string) bool { return fluxapi.MentionsLegacy(line) > 0 })
}

// looksTemplated reports whether a template's tag is near the line that does not parse. Tags elsewhere prove nothing:
// values often hold them in strings, for Helm or Prometheus.
func looksTemplated(f *manifest.File) bool {
	number := 0
	for line := range strings.Lines(f.Text()) {
		number++
		text := strings.TrimSpace(line)
		opens := slices.ContainsFunc([]string{"{{", "{%", "<%", "%{"}, func(tag string) bool { return strings.HasPrefix(text, tag) })
		if (opens && number <= f.Err.Line+1 && (number >= f.Err.Line-1 || text[0] == line[0])) || strings.Contains(text, ": {{") {
			return true
		}
	}
	return false
}

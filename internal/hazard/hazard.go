// Package hazard finds what in a release's manifest would break its first upgrade by Helm v3. It reads text alone,
// so it serves a stored manifest and a freshly rendered one alike.
package hazard

import (
	"fmt"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var ruleUnreadable = rules.Declare(rules.Rule{
	ID: "manifest-unreadable", Severity: report.Warning,
	Title: "A document of the release's manifest is not valid YAML",
	Why: "Helm v3 parses the stored manifest before every upgrade, and stops if it cannot. " +
		"The document was not checked for other hazards either.",
	Remedy: "Correct the template, and upgrade the release with Helm v2 once more before you convert it.",
})

// Hazard is one thing that can break an upgrade.
type Hazard struct {
	Rule *rules.Rule
	// Object is empty for a document that does not parse.
	Object Object
	// Message names the object and the field. It never quotes a value.
	Message string
}

// Finding places the hazard at a file and line of the caller's choice.
func (h Hazard) Finding(file string, line int) report.Finding {
	return h.Rule.At(file, line, "%s", h.Message)
}

// Check returns the hazards of a manifest, document by document, on Kubernetes 1.minor. Hooks may be among the
// documents. Pass Newest if the version is not known.
func Check(manifest string, minor int) []Hazard {
	var found []Hazard
	for _, doc := range parse(manifest) {
		if doc.err != nil {
			found = append(found, Hazard{Rule: ruleUnreadable, Message: doc.unreadable()})
			continue
		}
		for _, o := range doc.objects {
			found = append(found, RemovedAPI(o.Object, minor)...)
			found = append(found, heritage(o)...)
			found = append(found, lostHooks(o)...)
			found = append(found, templatedCRD(o)...)
			found = append(found, repeatedKeys(o)...)
		}
	}
	return found
}

func (o Object) hazard(rule *rules.Rule, format string, args ...any) Hazard {
	return Hazard{Rule: rule, Object: o, Message: o.String() + " " + fmt.Sprintf(format, args...)}
}

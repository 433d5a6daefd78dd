package hazard

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// RepeatedKey does not apply to a hook that is not post-rendered, which only a caller with the HelmRelease can tell.
var RepeatedKey = rules.Declare(rules.Rule{
	ID: "manifest-repeated-key", Severity: report.Warning,
	Title: "The chart renders a key twice",
	Why: "Helm keeps the last value. Flux v2 passes the manifest through Kustomize, which can refuse it with " +
		"\"mapping key already defined\".",
	Remedy: "Remove the first of the two from the chart's template, or from the values that add it.",
})

func repeatedKeys(o object) []Hazard {
	var found []Hazard
	var walk func(node *yaml.Node, path string)
	walk = func(node *yaml.Node, path string) {
		if node.Kind == yaml.SequenceNode {
			for i, item := range node.Content {
				walk(item, fmt.Sprintf("%s[%d]", path, i))
			}
			return
		}
		count := map[string]int{}
		for i := 0; i+1 < len(node.Content); i += 2 {
			key := node.Content[i].Value
			count[key]++
			if count[key] == 2 {
				found = append(found, o.hazard(RepeatedKey, "has %s more than once", join(path, key)))
			}
			if value := node.Content[i+1]; len(value.Content) > 0 {
				walk(value, join(path, key))
			}
		}
	}
	walk(o.node, "")
	return found
}

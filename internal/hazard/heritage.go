package hazard

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// Heritage is the rule that a post-renderer can mend.
var Heritage = rules.Declare(rules.Rule{
	ID: "immutable-heritage", Severity: report.Warning, Harm: report.StopsRelease,
	Title: "The word Tiller is in a field that cannot change",
	Why: "Helm v3 renders .Release.Service as Helm. Kubernetes refuses that change to a selector, a volume claim " +
		"template or a Job's pods, so the upgrade fails after other objects have been patched.",
	Remedy: "Write the word Tiller into the chart's template at that place, or patch it back with a post-renderer. " +
		"Otherwise delete the object with --cascade=orphan just before the first upgrade.",
})

func heritage(o object) []Hazard {
	// A hook is created anew each time, never patched.
	if len(hookEvents(o)) > 0 {
		return nil
	}
	var found []Hazard
	hasSelector, marked := field(o.node, "spec", "selector") != nil, text(o.node, "immutable") == "true"
	for _, path := range immutablePaths(o.Kind, hasSelector, marked) {
		for _, at := range tillerIn(field(o.node, path...), strings.Join(path, "."), map[*yaml.Node]bool{}) {
			found = append(found, o.hazard(Heritage, "has Tiller in %s", at))
		}
	}
	return found
}

func tillerIn(node *yaml.Node, path string, seen map[*yaml.Node]bool) []string {
	if node == nil || seen[node] {
		return nil
	}
	seen[node] = true
	var found []string
	switch node.Kind {
	case yaml.ScalarNode:
		// In lower case it is .Release.Service only under these keys; elsewhere it is a name.
		conventional := strings.HasSuffix(path, "heritage") || strings.HasSuffix(path, "managed-by")
		if node.Value == "Tiller" || (conventional && node.Value == "tiller") {
			found = append(found, path)
		}
	case yaml.AliasNode:
		found = tillerIn(node.Alias, path, seen)
	case yaml.SequenceNode:
		for i, item := range node.Content {
			found = append(found, tillerIn(item, fmt.Sprintf("%s[%d]", path, i), seen)...)
		}
	default:
		for i := 0; i+1 < len(node.Content); i += 2 {
			found = append(found, tillerIn(node.Content[i+1], join(path, node.Content[i].Value), seen)...)
		}
	}
	return found
}

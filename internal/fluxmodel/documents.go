package fluxmodel

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/hazard"
)

// Document is one YAML document of a chart's output.
type Document struct {
	Template string
	// Text is what Helm passes on to a post-renderer.
	Text string
	// Objects are what Helm reads in it, with Lists opened. There are none if it does not parse.
	Objects []map[string]any
}

// The releases of Helm that changed what a post-renderer gets at the end of a document.
const (
	// untrimmedDocuments: it gets each document by itself, with no line break added, and none left before a separator.
	untrimmedDocuments helmvalues.Version = "4.0.0"
	// breakBeforeSeparator: the line break before a separator stays.
	breakBeforeSeparator helmvalues.Version = "4.2.4"
)

// Documents splits what each template gave as Helm does, in the order of the templates' names.
func Documents(files map[string]string, helm helmvalues.Version) (all []Document) {
	trims, keepsBreak := !helm.AtLeast(untrimmedDocuments), helm.AtLeast(breakBeforeSeparator)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		texts := hazard.Documents(strings.TrimLeftFunc(files[name], unicode.IsSpace))
		for i, text := range texts {
			text = strings.TrimLeftFunc(strings.TrimPrefix(text, "---"), unicode.IsSpace)
			trimmed := strings.TrimSpace(text)
			if trimmed == "" {
				continue
			}
			switch {
			case trims:
				text = trimmed + "\n"
			case !keepsBreak && i < len(texts)-1:
				text = trimmed
			}
			all = append(all, Document{Template: name, Text: text, Objects: readObjects([]byte(trimmed + "\n"))})
		}
	}
	return all
}

func readObjects(text []byte) []map[string]any {
	var data map[string]any
	if yaml.Unmarshal(text, &data) != nil {
		return nil
	}
	return openLists(data)
}

func openLists(data map[string]any) (objects []map[string]any) {
	kind, _ := data["kind"].(string)
	items, hasItems := data["items"]
	switch {
	case hasItems && strings.HasSuffix(kind, "List"):
		list, _ := items.([]any)
		for _, item := range list {
			object, _ := item.(map[string]any)
			objects = append(objects, openLists(object)...)
		}
	case kind != "":
		objects = append(objects, data)
	}
	return objects
}

// HookEvents returns when Helm runs an object as a hook. It is nil for an object of the release's manifest.
func HookEvents(object map[string]any) []string {
	events, isHook := metadataOf(object, "annotations")["helm.sh/hook"].(string)
	if !isHook {
		return nil
	}
	return strings.Split(strings.ToLower(strings.ReplaceAll(events, " ", "")), ",")
}

// StoresHook reports whether Helm keeps a hook with these events. It drops one with any event that it does not know.
func StoresHook(events []string, helm helmvalues.Version) bool {
	known := []string{
		"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete", "post-delete",
		"test-success",
	}
	if helm == helmvalues.Tiller {
		known = append(known, "crd-install", "test-failure")
	} else {
		known = append(known, "test")
	}
	return !slices.ContainsFunc(events, func(event string) bool { return !slices.Contains(known, event) })
}

// metadataOf returns an object's labels or annotations, or nil.
func metadataOf(object map[string]any, field string) map[string]any {
	metadata, _ := object["metadata"].(map[string]any)
	entries, _ := metadata[field].(map[string]any)
	return entries
}

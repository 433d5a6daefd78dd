package engine

import (
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/hazard"
)

// The limits on what a chart gives. Helm stores a release in 1 MiB, compressed, so none that can be installed is near them.
const (
	maxOutput    = 16 << 20
	maxDocuments = 2_000
	maxValues    = 300_000
	// Kustomize compares each key of a mapping with every other, so n keys count as n*n/keyPairs more values.
	keyPairs = 100
	// A document with fewer lines and commas than manyKeys has no mapping for which that matters.
	manyKeys = 2_000
)

// isExcessive reports whether an answer would cost the parent too much to read. Where the size of the text does not
// settle that, it reads the text here first, within the worker's limits and with its aliases expanded.
func isExcessive(a answer) bool {
	size := len(a.Failure)
	for _, text := range slices.Concat(a.Schema.Violations, a.Schema.Unchecked) {
		size += len(text)
	}
	var documents []string
	for name, text := range a.Files {
		size += len(name) + len(text)
		if size > maxOutput {
			return true
		}
		for _, document := range hazard.Documents(strings.TrimSpace(text)) {
			document = strings.TrimSpace(strings.TrimPrefix(document, "---"))
			if document != "" {
				documents = append(documents, document)
			}
		}
	}
	if size > maxOutput || len(documents) > maxDocuments {
		return true
	}
	var read tally
	for _, text := range documents {
		var data any
		mayHaveAliases := strings.Contains(text, "&") && strings.Contains(text, "*")
		mayBeWide := strings.Count(text, "\n")+strings.Count(text, ",") >= manyKeys
		if (size > maxValues || mayHaveAliases || mayBeWide) && yaml.Unmarshal([]byte(text), &data) == nil {
			read.add(data)
		}
	}
	return read.values > maxValues || read.bytes > maxOutput
}

// tally measures decoded YAML.
type tally struct{ values, bytes int }

func (t *tally) add(value any) {
	t.values++
	switch v := value.(type) {
	case string:
		t.bytes += len(v)
	case []any:
		for _, item := range v {
			t.add(item)
		}
	case map[string]any:
		t.values += len(v) * len(v) / keyPairs
		for key, item := range v {
			t.bytes += len(key)
			t.add(item)
		}
	}
}

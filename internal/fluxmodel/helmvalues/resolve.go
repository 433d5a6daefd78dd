package helmvalues

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
)

// table is a mapping of values.
type table = map[string]any

// Resolved is a chart as its templates see it. It shares no values with what it was made from.
type Resolved struct {
	// Chart has only the subcharts that are enabled, under their aliases.
	Chart  *chart.Chart
	Values map[string]any
}

// Resolve lays a release's values over a chart's defaults. defaults is nil unless it replaces the chart's values.yaml.
// It changes none of its arguments, and its error quotes no value.
func (v Version) Resolve(c *chart.Chart, defaults, values map[string]any) (Resolved, error) {
	h := v.helm()
	c, err := h.load(c)
	if err != nil {
		return Resolved{}, err
	}
	if defaults != nil {
		c.Values = Copy(defaults)
	}
	if err := h.enableSubcharts(c, values, ""); err != nil {
		return Resolved{}, err
	}
	if err := h.importValues(c); err != nil {
		return Resolved{}, err
	}
	final, err := h.fill(c, values, removeNulls)
	return Resolved{c, final}, err
}

// load returns a copy of a chart, with its defaults and dependencies as this Helm reads them.
func (h helm) load(c *chart.Chart) (*chart.Chart, error) {
	own := WithOwnMetadata(c)
	own.Values = Copy(c.Values)
	text := fileData(c.Raw, chartutil.ValuesfileName)
	switch {
	case h.isTiller && len(text) == 0 && len(c.Values) == 0:
		own.Values = nil // Tiller passes over such a chart, and so removes no nulls.
	case h.isHelm4 && bytes.Contains(text, []byte("\n---")):
		var err error
		own.Values, err = readDocuments(text)
		if err != nil {
			return nil, errors.New("a later document in values.yaml of " + c.Name() + " is no YAML mapping")
		}
	}
	if h.isTiller && c.Metadata.APIVersion != chart.APIVersionV2 && fileData(c.Files, "requirements.yaml") == nil {
		own.Metadata.Dependencies = nil // Helm 2 does not look for them in Chart.yaml.
	}
	for _, sub := range c.Dependencies() {
		loaded, err := h.load(sub)
		if err != nil {
			return nil, err
		}
		own.AddDependency(loaded)
	}
	return own, nil
}

// WithOwnMetadata returns a copy of a chart that has no subcharts, and whose metadata may be changed.
func WithOwnMetadata(c *chart.Chart) *chart.Chart {
	metadata := *c.Metadata
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, d := range metadata.Dependencies {
		own := *d
		metadata.Dependencies[i] = &own
	}
	return &chart.Chart{
		Raw: c.Raw, Metadata: &metadata, Lock: c.Lock, Templates: c.Templates, Files: c.Files, Schema: c.Schema, Values: c.Values,
	}
}

func fileData(files []*chart.File, name string) []byte {
	for _, f := range files {
		if f.Name == name {
			return f.Data
		}
	}
	return nil
}

// readDocuments merges all the documents of a values.yaml. Before Helm 4, only the first counted.
func readDocuments(text []byte) (table, error) {
	values, reader := table{}, k8syaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return nil, err
		}
		layer, err := chartutil.ReadValues(document)
		if err != nil {
			return nil, err
		}
		values = Merge(values, layer)
	}
}

// Merge lays one set of values over another as both controllers do: maps key by key, and all else whole.
// It changes neither, and the result shares their parts.
func Merge(base, over map[string]any) map[string]any {
	merged := make(table, len(base)+len(over))
	maps.Copy(merged, base)
	for key, value := range over {
		below, belowIsMap := merged[key].(table)
		if above, isMap := value.(table); isMap && belowIsMap {
			value = Merge(below, above)
		}
		merged[key] = value
	}
	return merged
}

// Copy returns a deep copy of decoded YAML. It is never nil.
func Copy(values map[string]any) map[string]any {
	own := make(table, len(values))
	for key, value := range values {
		own[key] = copyValue(value)
	}
	return own
}

func copyValue(value any) any {
	switch v := value.(type) {
	case table:
		return Copy(v)
	case []any:
		own := make([]any, len(v))
		for i, item := range v {
			own[i] = copyValue(item)
		}
		return own
	}
	return value
}

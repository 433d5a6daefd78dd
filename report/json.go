package report

import (
	"encoding/json"
	"io"
)

// jsonVersion rises only if a field changes its meaning or goes. New fields may appear at any time.
const jsonVersion = 1

type jsonSummary struct {
	Ready    int `json:"ready"`
	Check    int `json:"check"`
	Blocked  int `json:"blocked"`
	Migrated int `json:"migrated"`
}

func writeJSON(w io.Writer, r *Report) error {
	full := *r
	full.Findings = ordered(r.Findings)
	full.Clusters = list(r.Clusters)
	full.Releases = list(r.Releases)
	full.Rules = list(r.Rules)
	full.Changes = list(r.Changes)

	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(struct {
		Version int         `json:"version"`
		Summary jsonSummary `json:"summary"`
		Report
	}{jsonVersion, jsonSummary{r.count(Ready), r.count(Check), r.count(Blocked), r.count(Migrated)}, full})
}

// list keeps an empty list from being written as null, which `jq '.findings[]'` would refuse.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

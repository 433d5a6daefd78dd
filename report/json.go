package report

import (
	"io"
	"slices"
)

// jsonVersion rises only if a field changes its meaning or goes. New fields may appear at any time.
const jsonVersion = 1

type jsonCounts struct {
	Ready    int `json:"ready"`
	Check    int `json:"check"`
	Blocked  int `json:"blocked"`
	Migrated int `json:"migrated"`
}

type jsonShare struct {
	Name string `json:"name"`
	jsonCounts
}

type jsonReport struct {
	Version     int         `json:"version"`
	Summary     jsonCounts  `json:"summary"`
	Actions     []action    `json:"actions"`
	ByCluster   []jsonShare `json:"byCluster"`
	ByOverlay   []jsonShare `json:"byOverlay"`
	ByNamespace []jsonShare `json:"byNamespace"`
	Report
}

func writeJSON(w io.Writer, r *Report) error {
	full := *r
	full.Findings, full.Accepted, full.Unseen = ordered(r.Findings), ordered(r.Accepted), list(r.unseen())
	full.Clusters, full.Releases, full.Changes = list(r.Clusters), list(r.Releases), list(r.Changes)
	full.Rules = list(r.Rules)
	for i := range full.Releases {
		own := &full.Releases[i]
		own.Clusters, own.Findings, own.Accepted = list(own.Clusters), ordered(own.Findings), ordered(own.Accepted)
	}
	for i := range full.Clusters {
		full.Clusters[i].Paths = list(full.Clusters[i].Paths)
	}
	for i := range full.Changes {
		full.Changes[i].Clusters = list(full.Changes[i].Clusters)
	}
	// Without a command, the counts are those of each release's status field.
	byStatus := &Report{Releases: r.Releases}
	by := byStatus.breakdowns()
	text, err := encodeJSON(jsonReport{jsonVersion, counts(byStatus.tally()), r.actions(), shares(by[0]), shares(by[1]), shares(by[2]), full}, "  ")
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

func counts(t tally) jsonCounts { return jsonCounts{t[0], t[1], t[2], t[3]} }

func shares(b breakdown) []jsonShare {
	all := make([]jsonShare, len(b.Rows))
	for i, row := range b.Rows {
		all[i] = jsonShare{row.Name, counts(row.Counts)}
	}
	return all
}

// list copies a list, and keeps an empty one from being written as null, which `jq '.findings[]'` would refuse.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return slices.Clone(items)
}

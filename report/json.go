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

type jsonRow struct {
	Name string `json:"name"`
	jsonCounts
}

type jsonReport struct {
	Version      int           `json:"version"`
	Summary      jsonCounts    `json:"summary"`
	Verification *jsonOutcomes `json:"verification,omitempty"`
	Looks        looks         `json:"looks"`
	Progress     *progress     `json:"progress,omitempty"`
	Decisions    []jsonItem    `json:"decisions"`
	Work         []jsonItem    `json:"work"`
	Actions      []action      `json:"actions"`
	ByCluster    []jsonRow     `json:"byCluster"`
	ByOverlay    []jsonRow     `json:"byOverlay"`
	ByNamespace  []jsonRow     `json:"byNamespace"`
	Report
	// Releases takes the place of the report's.
	Releases []jsonRelease `json:"releases"`
}

type jsonRelease struct {
	Release
	NeedsLook bool `json:"needsLook"`
}

func writeJSON(w io.Writer, r *Report) error {
	full := *r
	full.Findings, full.Accepted, full.Unseen = scoped(r.Findings), scoped(r.Accepted), list(r.unseen())
	full.Clusters, full.Releases, full.Changes = list(r.Clusters), list(r.Releases), list(r.Changes)
	full.Rules, full.Plan = list(r.Rules), r.Plan.forJSON()
	if r.NotDeployed != nil {
		outside := *r.NotDeployed
		outside.Folders, outside.Findings = list(outside.Folders), scoped(outside.Findings)
		full.NotDeployed = &outside
	}
	for i := range full.Releases {
		own := &full.Releases[i]
		own.Clusters, own.Findings, own.Accepted = list(own.Clusters), scoped(own.Findings), scoped(own.Accepted)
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
	decisions, work := r.jsonItems()
	return writeIndented(w, jsonReport{
		Looks: r.looks(), Progress: r.progress(), Decisions: decisions, Work: work,
		Releases: each(full.Releases, func(own Release) jsonRelease { return jsonRelease{own, own.needsLook()} }),
		Version:  jsonVersion, Summary: counts(byStatus.tally()), Verification: r.jsonOutcomes(), Actions: r.actions(), Report: full,
		ByCluster: jsonRows(by[0]), ByOverlay: jsonRows(by[1]), ByNamespace: jsonRows(by[2]),
	})
}

// scoped is ordered, with a scope on every finding.
func scoped(findings []Finding) []Finding {
	return each(ordered(findings), func(f Finding) Finding {
		f.Scope = f.scope()
		return f
	})
}

func writeIndented[T any](w io.Writer, value T) error {
	text, err := encodeJSON(value, "  ")
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

func counts(t tally) jsonCounts {
	return jsonCounts{t[readyColumn], t[checkColumn], t[blockedColumn], t[migratedColumn]}
}

func jsonRows(b breakdown) []jsonRow {
	return each(b.Rows, func(row breakdownRow) jsonRow { return jsonRow{row.Name, counts(row.Counts)} })
}

// list copies a list, and keeps an empty one from being written as null, which `jq '.findings[]'` would refuse.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return slices.Clone(items)
}

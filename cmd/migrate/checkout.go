package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// describeCheckout names the repository and the commit, and the files that the report names and the checkout lacks.
func describeCheckout(r *report.Report, repo *inventory.Repository) {
	if repo.Stream {
		return
	}
	if name, commit := revision.Identify(repo.Tree.Dir()); name != "" || commit != "" {
		r.Repository = &report.Repository{Name: name, Commit: commit}
	}
	r.Absent = map[string]bool{}
	check := func(file string) { r.Absent[file] = !repo.Tree.IsFile(file) && !repo.Tree.IsLink(file) }
	for _, f := range r.Findings {
		check(f.File)
	}
	for _, row := range r.Releases {
		check(row.File)
	}
}

// maxBaseline has room for a report with the diffs of some ten thousand releases.
const maxBaseline tree.Limit = 1 << 30

// readBaseline reads the JSON report of an earlier run. It takes only the fields that every version has written.
func readBaseline(name string) (*report.Report, error) {
	raw, err := maxBaseline.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	var earlier struct {
		Version    int
		Command    string
		Since      string
		Repository *report.Repository
		Releases   []struct {
			Namespace, Name string
			Status          report.Status
		}
		Findings []report.Finding
	}
	const advice = "make it with `migrate inspect -o json`"
	err = json.Unmarshal([]byte(manifest.Text(raw)), &earlier)
	_, isBroken := errors.AsType[*json.SyntaxError](err)
	switch {
	case isBroken:
		return nil, fmt.Errorf("--baseline: %s is no JSON report (%w); %s", name, err, advice)
	case earlier.Version > 1:
		return nil, fmt.Errorf("--baseline: %s has version %d, which a later migrate wrote; upgrade this one", name, earlier.Version)
	case err != nil || earlier.Version != 1 || earlier.Releases == nil || earlier.Findings == nil:
		return nil, fmt.Errorf("--baseline: %s is no report on a repository; %s", name, advice)
	case earlier.Command != "inspect" && earlier.Command != "plan" && earlier.Command != "convert":
		return nil, fmt.Errorf("--baseline: %s is a report of %q, which counts other things; %s", name, earlier.Command, advice)
	case earlier.Since != "":
		return nil, fmt.Errorf("--baseline: %s was made with --since, and covers only some releases; %s", name, advice)
	}
	baseline := &report.Report{Command: earlier.Command, Repository: earlier.Repository, Findings: earlier.Findings}
	for _, row := range earlier.Releases {
		baseline.Releases = append(baseline.Releases, report.Release{Namespace: row.Namespace, Name: row.Name, Status: row.Status})
	}
	return baseline, nil
}

package convert

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/waves"
	"fluxmigrate/report"
)

var reachesOther = rules.Declare(rules.Rule{
	ID: "new-file-reaches-other-cluster", Severity: report.Warning, Scope: report.ScopeRepository,
	Title:  "A new file reaches a cluster for which nothing is converted",
	Why:    "That cluster's fluxd would apply Flux v2's objects, and fails on them until the cluster has Flux v2's CRDs.",
	Remedy: "Convert with --for-cluster, which leaves the other clusters as they are.",
})

// convertClusters converts for the clusters that the options name.
func convertClusters(repo *inventory.Repository) (waves.Conversion, error) {
	if waves.Applies(repo) {
		return waves.Plan(repo, convertSide)
	}
	if err := repo.CheckForClusters(); err != nil {
		return waves.Conversion{}, err
	}
	return convertWhole(repo)
}

func convertWhole(repo *inventory.Repository) (waves.Conversion, error) {
	s, err := runStages(repo)
	if err != nil {
		return waves.Conversion{}, err
	}
	kept := repo.Config.RemoveFluxV1 && rules.Blocks(s.sync.Findings)
	return waves.Conversion{Changes: s.sync.Changes, Report: s.report(), KeptFluxV1: kept}, nil
}

// convertSide leaves out the findings on which clusters a change reaches, since the wave decides that.
func convertSide(repo *inventory.Repository) (waves.Conversion, error) {
	result, err := convertWhole(repo)
	if err == nil {
		isAboutReach := func(f report.Finding) bool { return sharedChange.Raised(f) || reachesOther.Raised(f) }
		result.Report.Findings = slices.DeleteFunc(result.Report.Findings, isAboutReach)
	}
	return result, err
}

// describeReach warns where PATH or --select leaves a cluster's releases out, and a new source reaches it all the same.
func (s *stages) describeReach(r *report.Report) {
	if slices.Contains(s.repo.Paths, ".") && len(s.repo.Config.Select) == 0 {
		return
	}
	var converting []string
	for _, row := range r.Releases {
		if row.Status != report.Blocked {
			converting = append(converting, row.Clusters...)
		}
	}
	for _, o := range s.repo.Objects {
		if fluxapi.IsToolkit(o.ID) { // Its clusters have Flux v2.
			converting = append(converting, inventory.Names(o.Clusters)...)
		}
	}
	for _, c := range r.Changes {
		users := slices.Concat(s.releases.Owners[c.File], s.images.Owners[c.File])
		others := slices.DeleteFunc(slices.Clone(c.Clusters), func(name string) bool { return slices.Contains(converting, name) })
		if c.Action != "create" || len(others) == 0 || len(users) == 0 {
			continue
		}
		f := reachesOther.At(c.File, 1, "it also reaches %s", rules.Abridge(others, 10))
		own := users[0].Clusters[0]
		f.Remedy = "Convert with `--for-cluster " + edit.ShellQuote(own.Name) + "` in place of PATH and --select, or pass `--sources-dir " +
			edit.ShellQuote(users[0].Folder()) + "`."
		r.Findings = append(r.Findings, f)
	}
}

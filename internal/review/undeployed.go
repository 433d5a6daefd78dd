package review

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/waves"
	"fluxmigrate/report"
)

// definition is where a release is defined. Several overlays may build it.
type definition struct {
	file string
	line int
}

func definitionOf(o *inventory.Object) definition {
	file, line := o.Position()
	return definition{file, line}
}

// setAsideUndeployed takes what lies outside every declared cluster out of the report's clusters, releases and findings.
// It is counted once instead, and its findings go where they decide no exit code.
func (v Review) setAsideUndeployed(r *report.Report) {
	repo := v.Repository
	if !repo.Config.DeclaresClusters() {
		return
	}
	r.Clusters = slices.DeleteFunc(slices.Clone(r.Clusters), func(row report.Cluster) bool {
		return row.Assumed && !slices.ContainsFunc(repo.Clusters, func(c *inventory.Cluster) bool {
			return c.Assumed && c.Name == row.Name && repo.Exists(c)
		})
	})

	type build struct {
		definition
		overlay string
	}
	deployed, outside := map[definition]bool{}, map[build]bool{}
	for _, o := range repo.Releases() {
		deployed[definitionOf(o)] = deployed[definitionOf(o)] || repo.IsDeployed(o)
		outside[build{definitionOf(o), o.OverlayDir()}] = !repo.IsDeployed(o)
	}
	// aside is false for a finding that must stay, and has no entry for one that belongs to no release.
	aside, converted := map[report.Finding]bool{}, map[definition]bool{}
	r.Releases = slices.DeleteFunc(r.Releases, func(row report.Release) bool {
		at := definition{row.File, row.Line}
		isOutside := outside[build{at, row.Overlay}]
		converted[at] = converted[at] || row.Status == report.Ready || row.Status == report.Check
		for _, f := range row.Findings {
			// A base converts for all its overlays or for none, so this is why a deployed release is blocked.
			blocksOthers := deployed[at] && f.Severity == report.Blocker
			if goes, seen := aside[f]; goes || !seen {
				aside[f] = isOutside && !blocksOthers
			}
		}
		return isOutside
	})
	isOutside := v.outsideFindings(r)
	summary := &report.NotDeployed{}
	r.Findings = slices.DeleteFunc(r.Findings, func(f report.Finding) bool {
		goes, ofRelease := aside[f]
		if !ofRelease {
			goes = isOutside(f)
		}
		// A new legacy release may be the first of a cluster that nobody has declared yet.
		goes = goes && !waves.IsOwn(f) && !inventory.UnlistedPatch.Raised(f) && !newLegacy.Raised(f)
		if goes {
			summary.Findings = append(summary.Findings, f)
		}
		return goes
	})

	var releases []*inventory.Object
	counted := map[definition]bool{}
	for _, o := range repo.Releases() {
		at := definitionOf(o)
		if fluxapi.IsLegacy(o.ID) && !deployed[at] && !counted[at] && repo.IsAskedFor(o) && repo.TemplatesOf(at.file) == nil {
			counted[at], releases = true, append(releases, o)
			if converted[at] {
				summary.Converted++
			}
		}
	}
	summary.Releases, summary.Folders = len(releases), repo.UndeployedFolders(releases)
	summary.Advice = undeployedAdvice(releases)
	if len(releases)+len(summary.Findings) > 0 {
		r.NotDeployed = summary
	}
}

// outsideFindings returns a test for the findings that belong to no release, and concern only a file that no cluster reads.
// One about Flux v1's own manifests concerns the clusters, wherever those are kept.
func (v Review) outsideFindings(r *report.Report) func(report.Finding) bool {
	repo := v.Repository
	isDeployed, isDeployedNow := repo.DeployedFiles(), func(string) bool { return false }
	if v.Current != nil {
		isDeployedNow = v.Current.DeployedFiles()
	}
	concernsClusters := map[string]bool{"": true}
	for _, o := range repo.Objects {
		if inventory.IsFluxV1(o) || inventory.IsLegacyCRD(o) {
			concernsClusters[o.File()] = true
		}
	}
	for _, c := range repo.KnownClusters() {
		if c.Fluxd != nil {
			concernsClusters[c.Fluxd.Object.File()] = true
		}
	}
	for _, c := range r.Changes {
		concernsClusters[c.File] = concernsClusters[c.File] || len(c.Clusters) > 0
	}
	return func(f report.Finding) bool {
		if v.Current != nil && !inventory.IsUnread(f) { // People may have moved what a cluster applies anywhere.
			return false
		}
		return !concernsClusters[f.File] && !isDeployed(f.File) && !isDeployedNow(f.File) && repo.TemplatesOf(f.File) == nil
	}
}

// undeployedAdvice says what follows from the releases that are not deployed.
func undeployedAdvice(releases []*inventory.Object) string {
	const goesOn = "goes on writing legacy releases until its templates are converted"
	for _, o := range releases {
		if found := inventory.Placeholders(o); len(found) > 0 {
			const advice = "%s looks like a placeholder. A pipeline that fills it in " + goesOn + ". To convert them, write " +
				"`templates: [{paths: [%s], placeholders: [%s], into: FOLDER}]` in .migrate.yaml, with the folder in which it commits."
			return fmt.Sprintf(advice, rules.List(found), yamlWords(path.Dir(o.File())), yamlWords(found...))
		}
	}
	if len(releases) == 0 {
		return ""
	}
	return "If a cluster syncs them, add it to `clusters:` in .migrate.yaml. " +
		"If a pipeline fills them in, it " + goesOn + "; see `templates:`."
}

func yamlWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = strconv.Quote(word)
	}
	return strings.Join(quoted, ", ")
}

package fleet

import (
	"fmt"
	"maps"
	"slices"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// CheckVersions warns of the clusters whose Kubernetes or Flux, as the options give it, does not fit the target. It
// leaves out a running cluster that has told its own version.
func CheckVersions(repo *inventory.Repository, target fluxapi.Target) (findings []report.Finding) {
	toldItself := func(c *inventory.Cluster) bool { return repo.Live.Is(c) && repo.Live.Summary.Kubernetes != "" }
	clusters := subset.Where(repo.DeployedClusters(), func(c *inventory.Cluster) bool { return repo.IsFor(c) && !toldItself(c) })
	f := evidence{repo: repo, clusters: clusters}.fit(target)
	byVersion := map[int][]*inventory.Cluster{}
	for _, c := range f.tooOld {
		minor, _ := fluxapi.ParseKubernetes(repo.KubeVersionOf(c)) // It was checked when it was read.
		byVersion[minor] = append(byVersion[minor], c)
	}
	for _, minor := range slices.Sorted(maps.Keys(byVersion)) {
		advice := "no supported Flux runs on it"
		remedy := "Upgrade Kubernetes to " + fluxapi.Oldest().Kubernetes + " or later first."
		if fitting, ok := fluxapi.NewestOn(minor); ok {
			advice = "the newest Flux that fits is " + fitting.Name
			remedy = fmt.Sprintf("Write `%s` in .migrate.yaml, or upgrade Kubernetes first.", fit{Target: fitting}.setting())
		}
		finding := cluster.OtherFlux.At("", 0, "Flux %s does not run on Kubernetes 1.%d%s; %s",
			target.Name, minor, inClusters(byVersion[minor]), advice)
		finding.Remedy = remedy
		findings = append(findings, finding)
	}
	for _, c := range f.otherFlux {
		findings = append(findings,
			cluster.OtherFlux.At("", 0, "the cluster %s runs Flux %s, and the target is %s", c.Name, c.FluxVersion, target.Name))
	}
	return findings
}

func inClusters(clusters []*inventory.Cluster) string {
	if known := subset.Where(clusters, (*inventory.Cluster).IsKnown); len(known) > 0 {
		return " (in " + rules.Abridge(inventory.Names(known), 5) + ")"
	}
	return ""
}

package releases

import (
	"fmt"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	targetTooNew = rules.Declare(rules.Rule{
		ID: "target-needs-newer-kubernetes", Severity: report.Warning, Scope: report.ScopeRepository,
		Harm: report.StopsRelease, Unit: "file",
		Title:  "The repository uses APIs that the target Flux's Kubernetes has removed",
		Why:    "A cluster that still serves them is too old for this Flux, and may not serve the converted objects' API versions.",
		Remedy: "Pass the --flux-version that your cluster can run, or update these manifests and Kubernetes first.",

		Question: "Which Flux can run where these removed APIs still work?",
		Answer:   "An older one, unless these manifests are updated first.",
		Settle:   "migrate plan",
	})
	// UnservedAPI is raised after the conversion too.
	UnservedAPI = rules.Declare(rules.Rule{
		ID: "flux-api-not-served", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsRelease, Unit: "file",
		Title:  "The target Flux does not serve a Flux v2 object that is there already",
		Why:    "The cluster seems to run another Flux than the target. Such a source is not reused.",
		Remedy: "Pass the --flux-version that the cluster runs, or upgrade Flux and these objects first.",

		Question: "Which Flux serves the Flux v2 objects that are here already?",
		Answer:   "An older one than the target.",
		Settle:   "migrate plan",
	})
	// MergeUninstalls holds even if a later stage deletes fluxd, since the running one stays.
	MergeUninstalls = rules.Declare(rules.Rule{
		ID: "merge-uninstalls", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.LosesRelease,
		Title: "fluxd collects garbage, so an early merge can uninstall releases",
		Why: "On a cluster that does not serve the new API, fluxd deletes each legacy object and the operator uninstalls its release. " +
			"On one that does, two controllers manage it.",
		Remedy: "Do not merge before the hand-over: stop fluxd and the Helm Operator first.",

		Question: "An early merge can uninstall releases. Will it wait for the hand-over?",
		Answer:   "Yes. The hand-over stops fluxd and the Helm Operator first, and then says when to merge.",
		Settle:   "migrate cutover plan",
	})
)

// RulesOutTarget reports whether a finding is of a manifest that speaks against the target.
func RulesOutTarget(f report.Finding) bool { return targetTooNew.Raised(f) || UnservedAPI.Raised(f) }

// checkTarget returns the signs that the target is not the Flux that the clusters will run.
// They hold for the releases that an earlier run has converted too, until their clusters are handed over.
func checkTarget(opt *options, releases []*release, migrated []*inventory.Object) []report.Finding {
	var findings []report.Finding
	clusters := map[*inventory.Cluster]bool{}
	for _, r := range releases {
		for _, c := range r.Clusters {
			clusters[c] = true
		}
	}
	for _, o := range migrated {
		if edit.ConvertedEarlier(o) {
			for _, c := range opt.repo.NotHandedOver(o.Clusters) {
				clusters[c] = true
			}
		}
	}
	if len(clusters) == 0 {
		return nil
	}
	for _, o := range opt.repo.Objects {
		if !opt.repo.IsDeployed(o) || !slices.ContainsFunc(o.Clusters, func(c *inventory.Cluster) bool { return clusters[c] || c.Assumed }) {
			continue
		}
		if _, since := hazard.Successor(o.ID.APIVersion, o.ID.Kind, opt.target.KubernetesMinor()); since > 0 {
			file, line := o.Position()
			findings = append(findings, targetTooNew.At(file, line, "%s %s is gone from Kubernetes 1.%d; %s",
				o.ID.APIVersion, o.ID.Kind, since, newestBefore(since)))
		}
		isChart := fluxapi.IsSource(o.ID) && o.ID.Kind == fluxapi.HelmChart
		if (fluxapi.IsRelease(o.ID) || isChart || existingKey(o).kind != nil) && !opt.target.Serves(o.ID) {
			file, line := o.Position()
			findings = append(findings, UnservedAPI.At(file, line, "Flux %s does not serve %s", opt.target.Name, o.ID.APIVersion))
		}
	}
	if opt.target.Has(fluxapi.TakesOwnership) && !opt.target.Has(fluxapi.DisableTakeOwnership) {
		findings = append(findings, noOwnershipGuard.At("", 0, "the target is Flux %s", opt.target.Name))
	}
	if len(releases) > 0 {
		findings = append(findings, failedInstallStays.At("", 0, "a release whose first install fails stays as it is until its next change"))
	}
	for _, c := range opt.repo.Clusters {
		if clusters[c] && c.Fluxd.Prunes() {
			file, line := c.Fluxd.Object.Position()
			setting := "--sync-garbage-collection is on"
			if c.Fluxd.Described {
				setting = "the cluster " + c.Name + " has prune: true"
			}
			findings = append(findings, MergeUninstalls.At(file, line, "%s", setting))
		}
	}
	return findings
}

// newestBefore names the newest Flux that runs on a Kubernetes older than 1.minor.
func newestBefore(minor int) string {
	if t, ok := fluxapi.NewestOn(minor - 1); ok {
		return "the newest Flux that fits is " + t.Name
	}
	return fmt.Sprintf("even Flux %s needs Kubernetes %s", fluxapi.Oldest().Name, fluxapi.Oldest().Kubernetes)
}

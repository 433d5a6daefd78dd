package releases

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var heldByBoth = rules.Declare(rules.Rule{
	ID: "held-by-both-helms", Severity: report.Note,
	Title:  "Both Helms have a release's history",
	Why:    "Flux v2 reads Helm v3's. If the operator upgrades the release through Tiller again, that one falls behind.",
	Remedy: "Run `migrate storage convert` once more after you stop the operator.",
})

// onlyLive reports whether the running cluster is the only one that applies a release, so that its facts are all.
func onlyLive(live *inventory.Live, r *release) bool {
	return !slices.ContainsFunc(r.Clusters, func(c *inventory.Cluster) bool { return !live.Is(c) })
}

// useLive puts what the cluster has of a release in the place of what its manifest implies.
func useLive(live *inventory.Live, r *release) {
	running := live.Of(r.Object)
	if running == nil || !onlyLive(live, r) {
		return
	}
	if running.Helm == report.HeldByV2 || running.Helm == report.HeldByV3 {
		r.operator.HelmVersion = string(running.Helm)
	}
	if running.Name == "" {
		return
	}
	r.declared = append(r.declared, verify.Identity)
	target, last := r.spec.Target(r.Namespace()), r.documents[len(r.documents)-1].spec
	r.spec.ReleaseName, last.ReleaseName = running.Name, running.Name
	if running.Namespace != target {
		r.spec.TargetNamespace, last.TargetNamespace = running.Namespace, running.Namespace
	}
}

// checkLive replaces the findings that rest on an assumption which the cluster has settled.
func checkLive(live *inventory.Live, r *release) {
	running := live.Of(r.Object)
	if running == nil {
		return
	}
	if onlyLive(live, r) {
		settled := map[string]bool{
			namespaceAssumed.ID: running.Located,
			helm2Storage.ID:     running.Helm != report.HolderUnknown,
			valuesNotInGit.ID:   running.ValuesCompared,
			nameDisagrees.ID:    running.Name != "",
		}
		r.findings = slices.DeleteFunc(r.findings, func(f report.Finding) bool { return settled[f.Rule] })
	} else if running.Name != "" {
		r.add(settingsConflict, inSpec("releaseName"),
			"this cluster runs it as %s/%s, and others share the manifest", running.Namespace, running.Name).Remedy =
			"Give this cluster a manifest or a patch of its own, with that releaseName and targetNamespace."
	}
	r.findings = append(r.findings, running.Findings...)
	if running.Helm != report.HeldByV2 && running.Helm != report.HeldByBoth {
		return
	}
	switch v2, v3 := running.Stored[0], running.Stored[len(running.Stored)-1]; {
	case running.Helm == report.HeldByV2:
		r.add(helm2Storage, nil, "the Tiller in %s holds it, and Helm 3 does not", v2.StorageNamespace).Remedy = helm2Only
	case v2.Revision > v3.Revision:
		r.add(helm2Storage, nil, "the Tiller in %s is at revision %d, and Helm 3 only at %d",
			v2.StorageNamespace, v2.Revision, v3.Revision).Remedy = helm2Only
	default:
		r.add(heldByBoth, nil, "Tiller is at revision %d, and Helm 3 at %d", v2.Revision, v3.Revision)
	}
}

package audit

import (
	"cmp"

	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	ruleIdentity = rules.Declare(rules.Rule{
		ID: "identity-differs", Severity: report.Blocker,
		Title: "Flux v2 would not find a release",
		Why: "helm-controller installs a second copy, or installs over the live objects. Correcting the field later " +
			"uninstalls what it took over.",
		Remedy: "Write the earlier value into the field before Flux v2 first applies the release.",
	})
	ruleChart = rules.Declare(rules.Rule{
		ID: "chart-differs", Severity: report.Blocker,
		Title:  "A release gets another chart, or cannot fetch it",
		Why:    "The first upgrade by Flux v2 deploys something else, or never starts.",
		Remedy: "Give the release the chart, version, ref and credentials that it had, and upgrade in a change of its own.",
	})
	ruleValues = rules.Declare(rules.Rule{
		ID: "values-differ", Severity: report.Blocker,
		Title:  "A release gets other values",
		Why:    "The first upgrade by Flux v2 deploys them.",
		Remedy: "Restore the values and the order of their sources. In an overlay, check that each patch still matches.",
	})
	ruleBehaviour = rules.Declare(rules.Rule{
		ID: "behaviour-differs", Severity: report.Blocker,
		Title:  "A release lost a setting, or gained one",
		Why:    "It installs, upgrades, rolls back or is applied in another way than before.",
		Remedy: "Set the field that the message names.",
	})
	ruleDefault = rules.Declare(rules.Rule{
		ID: "default-differs", Severity: report.Blocker,
		Title: "A release relied on a default that Flux v2 does not share",
		Why: "Flux v2 waits, keeps 5 revisions, creates missing CRDs, shares one timeout, " +
			"and ignores commits that keep the chart's version.",
		Remedy: "Set the field that the message names, or accept Flux v2's defaults with --defaults=flux.",
	})
	ruleAccepted = rules.Declare(rules.Rule{
		ID: "default-accepted", Severity: report.Warning,
		Title:  "A release is left to a default of Flux v2",
		Why:    "It differs from what Flux v1 did, in a detail or as --defaults=flux allows.",
		Remedy: "Nothing, if that is wanted. Otherwise set the field that the message names.",
	})
	ruleLatent = rules.Declare(rules.Rule{
		ID: "default-matters-later", Severity: report.Note,
		Title: "A release is left to a default of Flux v2 that may matter later",
		Why: "It shows in a fresh install, or with a chart that has hooks or adds an object which exists already. " +
			"A chart that was rendered has been checked for its hooks.",
		Remedy: "Nothing, if that is wanted. Otherwise set the field that the message names, as `migrate convert` does.",
	})
	rulePresence = rules.Declare(rules.Rule{
		ID: "release-lost", Severity: report.Blocker,
		Title:  "A release is not applied as it was",
		Why:    "Each release needs exactly one controller, in the clusters that had it. One with none is no longer upgraded.",
		Remedy: "Put one Flux v2 release in the legacy one's place, within the paths that its clusters apply.",
	})
	// SourceNotOnce is raised for releases that are on Flux v2 already too.
	SourceNotOnce = rules.Declare(rules.Rule{
		ID: "source-not-applied-once", Severity: report.Blocker,
		Title:  "A cluster does not apply a source exactly once",
		Why:    "Without it, the release never gets its chart. With a duplicate, the cluster's whole sync fails.",
		Remedy: "Keep one definition within the cluster's paths, under the name and namespace that the release refers to.",
	})
	// Invalid is raised for releases that are on Flux v2 already too.
	Invalid = rules.Declare(rules.Rule{
		ID: "invalid-for-flux", Severity: report.Blocker,
		Title:  "The target Flux refuses an object",
		Why:    "Flux v2 applies nothing from a Kustomization that holds such an object.",
		Remedy: "Correct the object, or name the Flux that the cluster runs with --flux-version.",
	})
	// OverlayBroken is raised with --since too.
	OverlayBroken = rules.Declare(rules.Rule{
		ID: "overlay-broken", Severity: report.Blocker, Scope: report.ScopeRepository,
		Title:  "An overlay or a Flux v2 Kustomization no longer builds as it did",
		Why:    "Flux v2 applies nothing from an overlay that fails, and Kustomize skips in silence a patch whose target matches nothing.",
		Remedy: "Give each patch the Flux v2 apiVersion and field paths, and each target the group helm.toolkit.fluxcd.io.",
	})
	ruleOther = rules.Declare(rules.Rule{
		ID: "object-differs", Severity: report.Blocker,
		Title:  "Something changed that was not converted",
		Why:    "The change reaches the cluster together with the migration.",
		Remedy: "Undo it, or compare with a revision that has it already.",
	})

	ruleMoveDeclared = rules.Declare(rules.Rule{
		ID: "move-declared", Severity: report.Note,
		Title: "A release's chart has moved, as movedCharts declares",
		Why: "The Flux v2 release was compared with that place. If the chart is gone from the old one, nothing in the " +
			"repository shows that the two are the same.",
		Remedy: "Nothing. `migrate cutover plan` compares the chart's objects with those that run.",
	})
	ruleUnconverted = rules.Declare(rules.Rule{
		ID: "not-converted", Severity: report.Warning,
		Title:  "A release stays with the Helm Operator",
		Why:    "It has no Flux v2 form to compare, so it was only checked to be unchanged.",
		Remedy: "`migrate inspect` says whether it can convert, and what is in the way.",
	})
	ruleNothingBefore = rules.Declare(rules.Rule{
		ID: "nothing-to-compare", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "The earlier state has no legacy release",
		Why:    "It may be from after the migration, or of another folder. Then this run proves nothing about the migration.",
		Remedy: "Name a revision or folder that still has the legacy releases, and check PATH and --select.",
	})
	ruleNew = rules.Declare(rules.Rule{
		ID: "release-new", Severity: report.Warning,
		Title:  "A Flux v2 release is new",
		Why:    "There is nothing to compare it with, and Flux v2 will install it.",
		Remedy: "If it replaces a legacy release, give it that release's Helm name and namespace.",
	})
	ruleSyncChanges = rules.Declare(rules.Rule{
		ID: "sync-changes-not-compared", Severity: report.Warning,
		Title: "Something that Flux v2 fills in was not compared",
		Why: "It is encrypted, or not in the repository, or comes from a Secret into a field that reports show. " +
			"The rest of the object was compared.",
		Remedy: "Check it against the cluster, with `flux diff kustomization`.",
	})
	ruleNewField = rules.Declare(rules.Rule{
		ID: "field-new", Severity: report.Warning,
		Title:  "A release has a setting that it did not have",
		Why:    "The Helm Operator had no such setting, so Flux v2 does something more.",
		Remedy: "Nothing, if that is wanted. Otherwise remove the field.",
	})
	ruleDependency = rules.Declare(rules.Rule{
		ID: "dependency-never-ready", Severity: report.Blocker,
		Title:  "A dependsOn is never met",
		Why:    "Flux v2 waits for each dependency to be Ready, and does nothing with the object until then.",
		Remedy: "Name an object of Flux v2 that the same cluster applies, with its namespace if that is another, or remove the entry.",
	})
	ruleUnapplied = rules.Declare(rules.Rule{
		ID: "not-applied", Severity: report.Warning,
		Title:  "No Flux v2 Kustomization applies an object",
		Why:    "Once fluxd is gone, it no longer follows Git, and a rebuilt cluster lacks it.",
		Remedy: "Put it in a Kustomization's path, and list it in the kustomization.yaml there, unless another repository applies it.",
	})
)

// aspectRules holds the rule of each aspect that is neither a default nor a setting.
var aspectRules = map[verify.Aspect]*rules.Rule{
	verify.Identity:     ruleIdentity,
	verify.ChartSource:  ruleChart,
	verify.Credentials:  ruleChart,
	verify.Values:       ruleValues,
	verify.ValueSources: ruleValues,
	verify.ValuesCopy:   releases.ValuesCopyNeeded,
	verify.Presence:     rulePresence,
	verify.Sources:      SourceNotOnce,
	verify.Validity:     Invalid,
	verify.Build:        OverlayBroken,
	verify.OtherObjects: ruleOther,
	verify.NewFields:    ruleNewField,
	verify.Dependencies: ruleDependency,
	verify.Unapplied:    ruleUnapplied,
	verify.Unknown:      ruleSyncChanges,
}

func ruleFor(aspect verify.Aspect) *rules.Rule {
	if aspect.IsDefault() {
		return ruleDefault
	}
	return cmp.Or(aspectRules[aspect], ruleBehaviour)
}

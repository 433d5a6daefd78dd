package cutover

import (
	"slices"

	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

var (
	ruleRemediation = rules.Declare(rules.Rule{
		ID: "remediation-during-adoption", Severity: blocker,
		Title: "A failed first upgrade would be rolled back or uninstalled",
		Why: "Before Flux 2.2, helm-controller rolls back to the revision before the failed one, whatever that is. The hand-over " +
			"cannot put the setting off, because that helm-controller upgrades again after any change to a HelmRelease.",
		Remedy: "Take retries and remediateLastFailure out of upgrade.remediation for the run, with no commit. " +
			"The merge brings them back, which costs one more upgrade.",
	})
	ruleTooMany = rules.Declare(rules.Rule{
		ID: "journal-too-large", Severity: blocker, Scope: clusterScope,
		Title:  "The journal would not fit its ConfigMap",
		Why:    "The hand-over would stop partway, with the old controllers down.",
		Remedy: "Hand the releases over in smaller rounds, with --select.",
	})
)

// checkRemediation covers the Flux versions for which forAdoption cannot turn it off. That of an install never acts,
// since a HelmRelease is created only for a release that has records.
func (p *plan) checkRemediation(rel *plannedRelease) {
	target, remediation := p.target(rel), rel.typed.GetUpgrade().GetRemediation()
	acts := remediation.GetRetries() != 0 || remediation.MustRemediateLastFailure()
	if acts && !target.Has(fluxapi.KeepsReleaseOnNewSettings) {
		p.raiseAt(rel, ruleRemediation, "Flux %s would answer a failure with its strategy, %s", target.Name, remediation.GetStrategy())
	}
}

// checkAttempt takes a release that an earlier run has begun to adopt.
func (p *plan) checkAttempt(rel *plannedRelease) {
	if isLost(rel.history) {
		p.raiseAt(rel, ruleNoRelease, "%s has been uninstalled; %s", rel.Helm, lostAdvice)
		return
	}
	atWork := slices.ContainsFunc(p.facts.HelmReleases, func(o *object) bool { return kube.RefOf(o) == rel.Ref() && !kube.Suspended(o) })
	latest, target := rel.history.Latest(), p.target(rel)
	deployed, ok := rel.history.Deployed()
	if ok && latest.Status.IsPending() && !atWork && !target.Has(fluxapi.UnlocksPendingReleases) {
		p.raiseAt(rel, ruleNoRelease, "revision %d is %s, which Flux %s never clears; run `helm -n %s rollback %s %d`",
			latest.Version, latest.Status, target.Name, rel.Storage, rel.Helm, deployed.Version)
	}
}

// risk ranks releases by what a first upgrade that goes wrong would cost: data first, then what the upgrade does, then
// the conversion from Helm v2, then size. A release that gets no upgrade shows nothing, and comes last.
func (rel *plannedRelease) risk() []int {
	count := func(holds bool) int {
		if holds {
			return 1
		}
		return 0
	}
	needsConsent := slices.ContainsFunc(rel.preview.effects, func(e effects.Effect) bool {
		return e.Kind.Destructive() || e.Kind == effects.Unknown
	})
	return []int{
		count(rel.typed.Spec.Suspend), count(needsConsent), count(rel.preview.holdsData), len(rel.preview.effects),
		count(rel.Tiller != nil), rel.preview.objects,
	}
}

func holdsData(o *object) bool {
	return slices.Contains([]string{"StatefulSet", "PersistentVolumeClaim", "CustomResourceDefinition", "Namespace"}, o.GetKind())
}

// leastRiskyFirst moves one release to the front, which an untested pairing of versions then shows on alone.
func (p *plan) leastRiskyFirst() {
	inRun := func(r ref) bool { return p.has(r.Key()) }
	free := subset.Where(p.unadopted(), func(rel *plannedRelease) bool {
		return !rel.blocked && !slices.ContainsFunc(rel.dependencies(), inRun)
	})
	if len(free) == 0 || p.hasUpgraded() {
		return
	}
	// One that an earlier run has begun goes on first.
	begun := subset.Where(free, func(rel *plannedRelease) bool { return rel.State != journal.Pending })
	if len(begun) > 0 {
		free = begun
	}
	p.first = slices.MinFunc(free, func(a, b *plannedRelease) int { return slices.Compare(a.risk(), b.risk()) })
	p.releases = append([]*plannedRelease{p.first}, subset.Where(p.releases, func(rel *plannedRelease) bool { return rel != p.first })...)
}

func (p *plan) checkJournalFits() {
	full := *p.journal
	full.Releases, full.Created = slices.Clone(full.Releases), slices.Clone(full.Created)
	p.addTo(&full)
	if !full.Fits() {
		p.raise(ruleTooMany, "it would hold %s", plural(len(full.AllRounds()), "release"))
	}
}

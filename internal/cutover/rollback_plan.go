package cutover

import (
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ruleBackToTiller = rules.Declare(rules.Rule{
		ID: "back-to-helm2", Severity: report.Note,
		Title: "A release goes back to Helm v2",
		Why: "The operator goes on from Tiller's records, which know nothing of Flux v2's upgrades. The objects stay as " +
			"they are. Helm v3's records are backed up and deleted, so that there is one history.",
		Remedy: "If Flux v2 changed the release, compare `helm get manifest` under Helm v2 with the live objects.",
	})
	ruleFluxV1Gone = rules.Declare(rules.Rule{
		ID: "flux-v1-gone", Severity: blocker,
		Title:  "A part of Flux v1 has been removed",
		Why:    "Nothing would manage the releases that the rollback takes from Flux v2.",
		Remedy: "Create it again, a Deployment with 0 replicas. The backup of `finalize` has all that it removed.",
	})
	ruleNoWayBack = rules.Declare(rules.Rule{
		ID: "no-way-back", Severity: blocker,
		Title:  "What the operator needs of a release is gone",
		Why:    "An operator that finds no records installs anew, fails on the existing objects, and deletes and recreates them.",
		Remedy: "Put Tiller's records back with `migrate storage restore`. For a legacy object, pass the run's backup as --from-backup.",
	})
)

var (
	ruleLeftFailed = rules.Declare(rules.Rule{
		ID: "returned-release-failed", Severity: warning,
		Title:  "A returned release's newest revision is not deployed",
		Why:    "The operator leaves such a release alone, and its objects may be half upgraded.",
		Remedy: "Run the `helm rollback` that the message names.",
	})
)

// rollbackFacts is what a rollback has observed.
type rollbackFacts struct {
	// live has the objects that the journal names, and the Kustomizations that applied them.
	live kube.Snapshot
	// records are by the release's key.
	records map[string]releaseRecords
	// unserved are the legacy kinds whose CRD is gone.
	unserved []kube.Kind
}

// releaseRecords is what is left to go back to. A history is nil if there are no records.
type releaseRecords struct {
	helm2, helm3 *cluster.History
	// copies are the missing legacy objects that have a copy.
	copies []ref
}

// rollbackPlan decides what a rollback does, from the journal and what was seen. It makes no request.
type rollbackPlan struct {
	*command
	seen rollbackFacts
	// revert is nil without --reverted.
	revert *revisionCheck
	// neverAdopted are HelmReleases that the merge brought for releases which were never handed over.
	neverAdopted []ref
	releases     []releaseSteps
}

// releaseSteps is what it takes to give one release back.
type releaseSteps struct {
	*journal.Entry
	deleteHelmRelease, deleteHelm3Records bool
	restore                               []ref
}

// awaitsRevert is true for the first of the two runs that a rollback takes after the merge.
func (p *rollbackPlan) awaitsRevert() bool { return p.journal.Merged != "" && p.Revision == "" }

// ownObjects returns the live ones among the objects that the hand-over created, and its HelmReleases.
func (p *rollbackPlan) ownObjects() (all []*object) {
	for _, r := range p.journal.Created {
		all = append(all, p.seen.live[r])
	}
	for _, e := range p.journal.Releases {
		all = append(all, p.seen.live[e.Ref()])
	}
	return filter(all, func(o *object) bool { return o != nil })
}

func (p *rollbackPlan) missingLegacy(e *journal.Entry) []ref {
	return filter(e.Legacy, func(r ref) bool { return p.seen.live[r] == nil })
}

func isKustomization(o *object) bool { return o.GetKind() == kube.Kustomization.Kind }

// decideControllers brings the journal's controllers up to date. It refuses to give releases to nobody, as after a
// finalize that stopped partway.
func (p *rollbackPlan) decideControllers() {
	j := p.journal
	// A Kustomization that has come since the run would bring a HelmRelease back, and answer the revert by uninstalling it.
	for _, o := range p.ownObjects() {
		if isKustomization(o) {
			j.AddController(o, journal.Kustomization, "")
		}
		if r, applied := kube.AppliedBy(kube.Kustomization, o); applied {
			j.AddController(p.seen.live[r], journal.Kustomization, "")
		}
	}
	fluxdIsReplaced := slices.ContainsFunc(j.With(journal.Kustomization), p.restarts)
	for _, c := range j.With(journal.Fluxd, journal.Operator) {
		switch {
		case p.seen.live[c.Ref] != nil || c.Replicas == 0:
		case c.Role == journal.Fluxd && fluxdIsReplaced:
			j.Controllers = filter(j.Controllers, func(other journal.Controller) bool { return other.Ref != c.Ref })
		default:
			p.raise(ruleFluxV1Gone, "%s is not in the cluster", c)
		}
	}
	for _, kind := range p.seen.unserved {
		p.raise(ruleFluxV1Gone, "the cluster does not serve %s", kind)
	}
}

// restarts reports whether a controller runs again after the rollback.
func (p *rollbackPlan) restarts(c journal.Controller) bool {
	return c.Replicas > 0 && !slices.Contains(p.journal.Created, c.Ref)
}

func (p *rollbackPlan) decideReleases() {
	for _, e := range p.journal.Releases {
		records := p.seen.records[e.Key()]
		helm2, helm3 := records.helm2, records.helm3
		steps := releaseSteps{Entry: e, deleteHelmRelease: p.seen.live[e.Ref()] != nil, restore: p.missingLegacy(e)}
		switch {
		case e.Tiller == nil:
			if helm3 == nil && e.State != journal.Pending {
				p.raiseFor(e, ruleNoWayBack, "Helm v3 has no records of %s in %s; the run's backup has them", e.Helm, e.Storage)
			}
		case helm2 == nil || (!e.Continued && helm2.Latest().Version < e.Before):
			p.raiseFor(e, ruleNoWayBack, "the operator's last revision of %s is no longer in %s", e.Helm, e.Tiller)
		case helm3 != nil && !e.Continued:
			steps.deleteHelm3Records = true
			p.raiseFor(e, ruleBackToTiller, "%s goes on from Tiller's revision %d; Helm v3 is at %d",
				e.Helm, helm2.Latest().Version, helm3.Latest().Version)
		}
		for _, r := range steps.restore {
			if !slices.Contains(records.copies, r) {
				p.raiseFor(e, ruleNoWayBack, "%s is gone, and so is its copy, %s", r, p.copyRef(r))
			}
		}
		p.releases = append(p.releases, steps)
	}
}

// returnsReleases is false if there is nothing to undo, but perhaps something to start. No controller is stopped then.
func (p *rollbackPlan) returnsReleases() bool {
	// The operator is stopped after all the others, so while it runs no release has been touched.
	operatorIsDown := slices.ContainsFunc(p.journal.Refs(journal.Operator), func(r ref) bool {
		return p.seen.live[r] != nil && kube.Replicas(p.seen.live[r]) == 0
	})
	hasWork := func(steps releaseSteps) bool {
		return steps.deleteHelmRelease || steps.deleteHelm3Records || len(steps.restore) > 0 ||
			(operatorIsDown && steps.State != journal.Returned)
	}
	return p.awaitsRevert() || slices.ContainsFunc(p.ownObjects(), isKustomization) || slices.ContainsFunc(p.releases, hasWork)
}

// describe fills in the result.
func (p *rollbackPlan) describe() {
	j := p.journal
	for _, steps := range p.releases {
		row := rowOf(steps.Entry)
		if steps.deleteHelmRelease {
			row.Steps = append(row.Steps, "suspend and delete the HelmRelease")
		}
		if steps.deleteHelm3Records {
			row.Steps = append(row.Steps, "delete Helm v3's records")
		}
		row.Steps = append(row.Steps, slices.Repeat([]string{"restore the legacy object"}, len(steps.restore))...)
		p.result.Releases = append(p.result.Releases, row)
	}
	if p.returnsReleases() {
		for _, c := range j.With(journal.Kustomization) {
			p.announce("suspend %s", c)
		}
	}
	p.announce("take each release through its steps, with the old controllers down")
	for _, r := range p.neverAdopted {
		p.announce("suspend and delete %s, whose release was never handed over", r)
	}
	for _, source := range p.sourcesToPointBack() {
		p.announce("point %s back at %s", source.Ref, source.Branch)
	}
	if len(j.Created) > 0 {
		p.announce("delete the other objects that the hand-over created")
	}
	if p.awaitsRevert() {
		p.announce("wait for the revert of the merge")
		return
	}
	for _, c := range filter(j.With(journal.AllRoles...), p.restarts) {
		p.announce("start %s", c)
	}
}

func (p *rollbackPlan) sourcesToPointBack() []journal.BranchSource {
	if !p.journal.FollowsSinceThisRound() {
		return nil
	}
	return p.journal.BranchSources
}

func (p *rollbackPlan) permissions() []permission {
	needed := p.controlPermissions()
	for _, steps := range p.releases {
		if steps.deleteHelmRelease {
			needed = append(needed, permission{"patch delete", steps.Ref().AnyName()})
		}
		if steps.deleteHelm3Records {
			needed = append(needed, permission{"delete", kube.NewRef(kube.Secret, steps.Storage, "")})
		}
		needed = append(needed, onKindsOf("create patch", steps.Legacy)...)
	}
	needed = append(needed, onKindsOf("patch delete", p.neverAdopted)...)
	for _, source := range p.sourcesToPointBack() {
		needed = append(needed, permission{"patch", source.Ref})
	}
	return append(needed, onKindsOf("delete", p.journal.Created)...)
}

// checkReturned takes Helm v3's records of a release that the operator has again, or nil.
func (p *rollbackPlan) checkReturned(e *journal.Entry, history *cluster.History) {
	if hasDeployed(history) && history.Latest().Status != release.StatusDeployed {
		deployed, _ := history.Deployed()
		p.raiseFor(e, ruleLeftFailed, "revision %d is %s; run `helm -n %s rollback %s %d`",
			history.Latest().Version, history.Latest().Status, e.Storage, e.Helm, deployed.Version)
	}
}

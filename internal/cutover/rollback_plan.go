package cutover

import (
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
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
		ID: "flux-v1-gone", Severity: blocker, Scope: report.ScopeCluster,
		Title:  "A part of Flux v1 has been removed",
		Why:    "Nothing would manage the releases that the rollback takes from Flux v2.",
		Remedy: "Create it again, a Deployment with 0 replicas. The backups of `run` and `finalize` have the Deployments as they were.",
	})
	ruleNoWayBack = rules.Declare(rules.Rule{
		ID: "no-way-back", Severity: blocker,
		Title: "What the operator needs of a release is gone",
		Why:   "An operator that finds no records installs anew, fails on the existing objects, and deletes and recreates them.",
		Remedy: "Pass the run's backup as --from-backup. Put Tiller's records back with `migrate storage restore` and the same file. " +
			"With no backup, apply the legacy object from Git, and pass --allow NAMESPACE/NAME to let the operator install anew.",
	})
	ruleTillerGone = rules.Declare(rules.Rule{
		ID: "tiller-not-running", Severity: blocker,
		Title:  "A release would go back to a Tiller that does not run",
		Why:    "The operator would wait for Tiller for ever, and nothing would manage the release.",
		Remedy: "Start Tiller again. If it runs where it cannot be seen, such as outside the cluster, pass --allow NAMESPACE/NAME.",
	})
	ruleLost = rules.Declare(rules.Rule{
		ID: "release-uninstalled", Severity: warning,
		Title: "A release has been uninstalled since the hand-over began",
		Why: "The rollback creates its missing objects again, from the operator's last deployed revision, and runs no hook. " +
			"What was in a deleted volume does not come back.",
		Remedy: "Restore its data from your own backups.",
	})
)

var (
	ruleSyncGone = rules.Declare(rules.Rule{
		ID: "sync-gone", Severity: warning, Scope: report.ScopeCluster,
		Title: "A Kustomization that synced the cluster has been removed",
		Why:   "The operator gets its releases back, but nothing applies Git to them, or shows whether the migration was merged.",
		Remedy: "If the migration was merged, revert it first: a sync of the merge would give each release two owners. " +
			"Then create the Kustomization again.",
	})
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
	// deployments are all of the cluster's, or none if they may not be listed.
	deployments []*object
	tillers     []cluster.Tiller
}

// releaseRecords is what is left to go back to. A history is nil if there are no records.
type releaseRecords struct {
	helm2, helm3 *cluster.History
	// helm2Unread is true for a database that is not connected. The hand-over has not changed it, and takes it to be as it was.
	helm2Unread bool
	// backedUp is Helm v3's history in the file of --from-backup.
	backedUp *cluster.History
	// objectsGone is true if helm3 has a deployed revision, none of whose objects is in the cluster.
	objectsGone bool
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
	repair                                repair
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
	return subset.Where(all, func(o *object) bool { return o != nil })
}

// missingLegacy also counts one that only a finalizer keeps. The operator would uninstall its release once it went.
func (p *rollbackPlan) missingLegacy(e *journal.Entry) []ref {
	return subset.Where(e.Legacy, func(r ref) bool { return p.seen.live[r] == nil || p.seen.live[r].GetDeletionTimestamp() != nil })
}

// mayHaveOnlyRecords takes Helm v3's records. An uninstall deletes those too, but `storage restore` may have put them back.
// It is false for a release whose HelmRelease is still there to vouch for a revision of its own.
func (p *rollbackPlan) mayHaveOnlyRecords(e *journal.Entry, h *cluster.History) bool {
	return wasWithFlux(e) && e.ConvertedFrom() == nil && hasDeployed(h) && (p.seen.live[e.Ref()] == nil || h.Latest().Version <= e.Before)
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
	for _, c := range j.With(journal.Kustomization) {
		if p.restarts(c) && p.seen.live[c.Ref] == nil {
			p.raise(ruleSyncGone, "%s is not in the cluster", c)
		}
	}
	fluxdIsReplaced := slices.ContainsFunc(j.With(journal.Kustomization), p.restarts)
	for _, c := range j.With(journal.Fluxd, journal.Operator) {
		switch {
		case p.seen.live[c.Ref] != nil || c.Replicas == 0:
		case c.Role == journal.Fluxd && fluxdIsReplaced:
			j.Controllers = subset.Where(j.Controllers, func(other journal.Controller) bool { return other.Ref != c.Ref })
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
		e.Continued = e.Continued || p.operatorUsesCopy(e, records)
		steps := releaseSteps{Entry: e, deleteHelmRelease: p.seen.live[e.Ref()] != nil, restore: p.missingLegacy(e)}
		steps.repair = records.repairOf(e)
		if steps.deleteHelmRelease {
			if chart, inline := inlineChartOf(p.seen.live[e.Ref()]); inline {
				p.journal.Created = appendNew(p.journal.Created, chart)
			}
		}
		switch {
		case e.Tiller != nil && !records.helm2Unread && (helm2 == nil || (!e.Continued && helm2.Latest().Version < e.Before)):
			p.refuse(e, ruleNoWayBack, "the operator's last revision of %s is no longer in %s", e.Helm, e.Tiller)
		case steps.repair == repairImpossible && records.helm2Unread:
			p.refuse(e, ruleNoWayBack, "%s has been uninstalled, and its manifest is in Tiller's database; pass --tiller-sql-file", e.Helm)
		case steps.repair == repairImpossible:
			p.refuse(e, ruleNoWayBack, "%s has been uninstalled, and Helm v3 has no records of it in %s; the run's backup has them (%s)",
				e.Helm, e.Storage, rules.List(p.journal.Backups))
		case helm3 != nil && p.journal.HasConverted(e):
			steps.deleteHelm3Records = true
			last := e.Before
			if helm2 != nil {
				last = helm2.Latest().Version
			}
			p.raiseFor(e, ruleBackToTiller, "%s goes on from Tiller's revision %d; Helm v3 is at %d", e.Helm, last, helm3.Latest().Version)
		}
		if steps.repair == repairLost && isSurelyAdopted(e) {
			p.raiseFor(e, ruleLost, "%s is gone from %s", e.Helm, e.Storage)
		}
		leavesFlux := steps.deleteHelmRelease || len(steps.restore) > 0 || (steps.deleteHelm3Records && e.State != journal.Pending)
		if e.Tiller != nil && leavesFlux && !p.tillerRuns(*e.Tiller) {
			p.refuse(e, ruleTillerGone, "no Deployment is seen to run a Tiller for %s", e.Tiller)
		}
		for _, r := range steps.restore {
			if !slices.Contains(records.copies, r) {
				p.raiseFor(e, ruleNoWayBack, "%s is gone, and so is its copy, %s", r, p.copyRef(r))
			}
		}
		p.releases = append(p.releases, steps)
	}
}

// operatorUsesCopy reports a release that was moved to Helm v3 after its history was converted, and before the operator
// stopped. The copy is then the operator's own history.
func (p *rollbackPlan) operatorUsesCopy(e *journal.Entry, records releaseRecords) bool {
	if e.State != journal.Pending || records.helm2 == nil || records.helm3 == nil {
		return false
	}
	onHelm3 := func(r ref) bool { return p.seen.live[r] != nil && !cluster.UseOf(p.seen.live[r], nil).HelmV2 }
	return records.helm3.Latest().Version > records.helm2.Latest().Version && slices.ContainsFunc(e.Legacy, onHelm3)
}

// refuse raises a blocker, unless --allow names the release.
func (p *rollbackPlan) refuse(e *journal.Entry, rule *rules.Rule, format string, args ...any) {
	if !p.allows(e.Key()) {
		p.raiseFor(e, rule, format, args...)
	}
}

func (p *rollbackPlan) tillerRuns(store cluster.Store) bool {
	return slices.ContainsFunc(p.runningTillers(p.seen.tillers), func(t cluster.Tiller) bool { return t.Store == store })
}

// returnsReleases is false if there is nothing to undo, but perhaps something to start. No controller is stopped then.
func (p *rollbackPlan) returnsReleases() bool {
	// The operator is stopped after all the others, so while it runs no release has been touched.
	operatorIsDown := slices.ContainsFunc(p.journal.Refs(journal.Operator), func(r ref) bool {
		return p.seen.live[r] != nil && kube.Replicas(p.seen.live[r]) == 0
	})
	hasWork := func(steps releaseSteps) bool {
		return steps.deleteHelmRelease || steps.deleteHelm3Records || len(steps.restore) > 0 || steps.repair != repairNone ||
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
		if steps.repair == repairFailed || steps.repair == repairLost {
			row.Steps = append(row.Steps, string(steps.repair))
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
	for _, c := range subset.Where(j.With(journal.AllRoles...), p.restarts) {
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
		if steps.repair == repairLost && steps.ConvertedFrom() == nil {
			needed = append(needed, permission{"create delete", kube.NewRef(kube.Secret, steps.Storage, "")})
		}
		if steps.deleteHelm3Records || steps.repair == repairFailed {
			needed = append(needed, permission{"delete", kube.NewRef(kube.Secret, steps.Storage, "")})
		}
		needed = append(needed, onKindsOf("create patch", steps.Legacy)...)
		needed = append(needed, onKindsOf("patch", mappedRecords(steps.Entry))...)
	}
	needed = append(needed, onKindsOf("patch delete", p.neverAdopted)...)
	for _, source := range p.sourcesToPointBack() {
		needed = append(needed, permission{"patch", source.Ref})
	}
	return append(needed, onKindsOf("delete", p.journal.Created)...)
}

// checkReturned takes Helm v3's records of a release that the operator has again, or nil. Converted ones are not in use.
func (p *rollbackPlan) checkReturned(e *journal.Entry, history *cluster.History) {
	if !p.journal.HasConverted(e) && hasDeployed(history) && history.Latest().Status != release.StatusDeployed {
		deployed, _ := history.Deployed()
		p.raiseFor(e, ruleLeftFailed, "revision %d is %s; run `helm -n %s rollback %s %d`",
			history.Latest().Version, history.Latest().Status, e.Storage, e.Helm, deployed.Version)
	}
}

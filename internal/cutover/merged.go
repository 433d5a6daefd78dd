package cutover

import (
	"context"
	"fmt"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/subset"
)

// merge is `run --merged`, the second half of a hand-over: it lets Git rule the cluster again.
type merge struct {
	*session
	plan *mergePlan
}

func runMerged(ctx context.Context, s *session) error {
	if err := mayMerge(s.journal.Phase); err != nil {
		return err
	}
	m := &merge{session: s}
	if err := inOrder(ctx, m.checkRevision, m.checkReleases, m.planSync, m.planBranchSources, m.checkSyncObjects, m.planStart); err != nil {
		return err
	}
	if err := s.confirm(); err != nil {
		return err
	}
	return inOrder(ctx, m.begin, m.switchSources, m.startSync, m.finish)
}

func (m *merge) checkRevision(ctx context.Context) error {
	revision, err := m.observeRevision(ctx)
	if err != nil {
		return err
	}
	p := &mergePlan{revisionCheck: revision}
	m.plan, p.check = p, p.checkMerged
	if p.legacy, err = m.client.List(ctx, cluster.LegacyKinds...); err != nil {
		return err
	}
	if p.flux, err = m.installedFlux(ctx); err != nil {
		return err
	}
	if p.merged, err = p.viewAt(p.commits, p.commit); err != nil {
		return err
	}
	p.checkOneOwner(p.operated(p.legacy), m.journal.AllRounds(), p.helmReleases)
	p.checkMerged(p.merged, p.commit)
	return m.blocked()
}

// checkReleases leaves it to Flux v2 what becomes of a release once Git rules the cluster.
func (m *merge) checkReleases(ctx context.Context) error {
	if !m.journal.Phase.Open() {
		return nil
	}
	helm3, err := m.client.Histories(ctx, cluster.OwnedByHelm, "", cluster.Secrets)
	if err == nil {
		m.checkStillInstalled(helm3)
	}
	return err
}

func (m *merge) installedFlux(ctx context.Context) (fluxapi.Target, error) {
	found, err := cluster.FindControllers(ctx, m.client.Live, "")
	target, known := found.Flux.Target()
	if !known {
		target = fluxmodel.TargetOf(m.Checkout)
	}
	if warning, tooNew := found.Flux.TooNew(target); tooNew {
		m.add(warning)
	}
	return target, err
}

// checkSyncObjects makes a dry run of each object to apply, and looks for its Secrets.
func (m *merge) checkSyncObjects(ctx context.Context) error {
	for _, o := range m.plan.syncObjects() {
		_, err := m.client.DryRun(ctx, o)
		if kube.TakesNoDryRun(err) {
			m.raise(ruleNoDryRun, "%s is not checked", kube.RefOf(o))
			err = nil
		}
		rejection := kube.Rejection(err)
		if err != nil && rejection == "" {
			return err
		}
		secrets, err := m.client.GetAll(ctx, kube.SecretsOf(o)...)
		if err != nil {
			return err
		}
		if err := m.plan.checkSyncObject(o, rejection, secrets); err != nil {
			return err
		}
	}
	return nil
}

func (m *merge) planStart(ctx context.Context) error {
	if m.plan.replacesFluxd {
		deployments, err := m.client.List(ctx, kube.Deployment)
		if err != nil {
			return err
		}
		m.requireFlux(deployments, "kustomize-controller")
	}
	if err := m.plan.describeStart(); err != nil {
		return err
	}
	sources, err := m.syncedSources(ctx)
	if err != nil {
		return err
	}
	return m.require(ctx, append(m.plan.permissions(), onKindsOf("patch", sources)...))
}

func (m *merge) begin(ctx context.Context) error {
	refs := kube.RefsOf(m.plan.syncObjects())
	live, err := m.client.GetAll(ctx, refs...)
	if err != nil {
		return err
	}
	m.journal.Merged, m.journal.Branch = m.plan.commit, m.SyncBranch
	for _, r := range refs {
		if live[r] == nil {
			m.journal.Created = appendNew(m.journal.Created, r)
		}
	}
	if err := m.enter(ctx, journal.Syncing); err != nil {
		return err
	}
	return m.stop(ctx, m.plan.toStop()...)
}

// switchSources returns once every source has fetched the merge.
func (m *merge) switchSources(ctx context.Context) error {
	sources, err := m.syncedSources(ctx)
	if err != nil {
		return err
	}
	for _, k := range m.plan.newKustomizations {
		sources = appendNew(sources, sourceOf(k))
	}
	if err := m.pointSources(ctx, m.SyncBranch); err != nil {
		return err
	}
	if err := m.client.Apply(ctx, m.plan.sources...); err != nil {
		return err
	}
	for _, r := range subset.Where(sources, isGitRepository) {
		if _, err := m.client.RequestReconcile(ctx, r); err != nil {
			return err
		}
	}
	return m.awaitRevision(ctx, m.plan.revisionCheck, sources)
}

func (m *merge) startSync(ctx context.Context) error {
	if err := m.client.Apply(ctx, m.plan.newKustomizations...); err != nil {
		return err
	}
	// Then fluxd or a pipeline applies the merge.
	if m.plan.keepsFluxd() || (!m.plan.replacesFluxd && len(m.journal.With(journal.Kustomization)) == 0) {
		if err := m.noteLastApplied(ctx, m.plan.helmReleases); err != nil {
			return err
		}
	}
	if err := m.start(ctx, m.plan.toStart()...); err != nil {
		return err
	}
	err := m.awaitKustomizations(ctx, append(kube.RefsOf(m.plan.newKustomizations), m.journal.Refs(journal.Kustomization)...))
	if err != nil || !m.plan.keepsFluxd() {
		return err
	}
	return m.awaitFluxd(ctx)
}

// awaitFluxd goes by its annotation on the new HelmReleases, which only a revision with the merge can put there.
func (m *merge) awaitFluxd(ctx context.Context) error {
	for _, e := range m.journal.Releases {
		err := m.client.AwaitObject(ctx, e.Ref(), func(o *object) (string, error) {
			if _, applied := kube.AppliedBy(kube.Kustomization, o); applied || kube.SyncedByFluxd(o) || kube.IgnoredByFluxd(o) {
				return "", nil
			}
			return fmt.Sprintf("fluxd to apply %s from %s", e.Ref(), short(m.plan.commit)), nil
		})
		if err != nil {
			return err
		}
	}
	m.say("fluxd has synced the merge.")
	return nil
}

func (m *merge) finish(ctx context.Context) error {
	// An earlier revision, synced by mistake, may have brought them back.
	if err := m.removeLegacy(ctx, m.journal.Releases); err != nil {
		return err
	}
	legacy, err := m.client.List(ctx, cluster.LegacyKinds...)
	if err == nil && m.plan.leftToOperator(legacy) > 0 {
		err = m.startOperator(ctx, m.journal.AllRounds())
	}
	if err != nil {
		return err
	}
	if m.SyncBranch != "" {
		return m.conclude(ctx, journal.FollowingBranch, legacy)
	}
	m.journal.BranchSources = nil
	return m.conclude(ctx, journal.Complete, legacy)
}

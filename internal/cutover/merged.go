package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
)

var ruleRevision = rules.Declare(rules.Rule{
	ID: "revision-does-not-fit", Severity: blocker,
	Title:  "The revision does not fit the cluster",
	Why:    "Syncing it would give a release two owners or none, or make Flux v2 uninstall it.",
	Remedy: "Push the commit that the hand-over needs to the branch that the cluster syncs, run `git fetch`, and name that commit.",
})

// merge is the second half of a hand-over.
type merge struct {
	*handback
	view   *view
	legacy []*object
	// syncSources and syncs are the objects to apply, which take fluxd's place.
	syncSources, syncs []*object
	// replaced is true if Kustomizations sync the cluster's paths.
	replaced bool
}

func (s *session) merged(ctx context.Context) error {
	j := s.journal
	if !slices.Contains([]Phase{AwaitingMerge, Syncing, FollowingBranch, Complete}, j.Phase) {
		return fmt.Errorf("the hand-over is %s, and --merged comes after awaiting-merge; see `migrate cutover status`", j.Phase)
	}
	h, err := s.newHandback(ctx)
	if err != nil {
		return err
	}
	m := &merge{handback: h}
	h.check = m.checkRevision
	if m.legacy, err = s.list(ctx, cluster.LegacyKinds...); err != nil {
		return err
	}
	if m.view, err = s.viewAt(h.commits, h.commit); err != nil {
		return err
	}
	if err := s.checkRivals(ctx, m.operated(m.legacy), slices.Concat(j.Earlier, j.Releases)); err != nil {
		return err
	}
	if m.checkRevision(m.view, h.commit); rules.Blocks(s.result.Findings) {
		return errBlocked
	}
	if err := m.plan(ctx); err != nil {
		return err
	}
	if err := s.confirm(); err != nil {
		return err
	}
	j.Merged, j.Branch = h.commit, s.SyncBranch
	for _, o := range slices.Concat(m.syncSources, m.syncs) {
		if live, err := s.get(ctx, refOf(o)); err != nil {
			return err
		} else if live == nil {
			j.create(refOf(o))
		}
	}
	if err := s.enter(ctx, Syncing); err != nil {
		return err
	}
	if err := m.sync(ctx); err != nil {
		return err
	}
	// An earlier revision, synced by mistake, may have brought them back.
	for _, e := range j.Releases {
		if err := s.removeLegacy(ctx, e); err != nil {
			return err
		}
	}
	return m.finish(ctx)
}

func (m *merge) checkRevision(v *view, commit string) {
	raise := func(o *inventory.Object, format string, args ...any) {
		file, line := o.Position()
		f := ruleRevision.At(file, line, "%s %s", short(commit), fmt.Sprintf(format, args...))
		f.Release = o.Key()
		m.add(f)
	}
	handed := map[identity]bool{}
	for _, e := range slices.Concat(m.journal.Earlier, m.journal.Releases) {
		handed[e.identity()] = true
	}
	operated := map[identity]*object{}
	for _, o := range m.legacy {
		operated[usesOf(o)[0]] = o
	}
	for _, o := range v.objects {
		if !fluxapi.IsLegacy(o.ID) && !fluxapi.IsRelease(o.ID) {
			continue
		}
		u, err := toApply(o)
		var hr helmv2.HelmRelease
		switch {
		case err != nil || (fluxapi.IsRelease(o.ID) && decode(u, &hr) != nil):
			raise(o, "has no valid %s", refIn(o))
		case fluxapi.IsLegacy(o.ID):
			if slices.ContainsFunc(m.journal.Releases, func(e *entry) bool { return e.identity() == usesOf(u)[0] || slices.Contains(e.Legacy, refIn(o)) }) {
				raise(o, "still defines %s, which was handed over", refIn(o))
			}
		case m.journal.entry(o.Key()) != nil:
			e := m.journal.entry(o.Key())
			if identityOf(&hr) != e.identity() || hr.GetStorageNamespace() != e.Storage {
				raise(o, "changes the releaseName or a namespace of %s", refIn(o))
			}
			if chart := v.chartOf(u); chart != "" && e.Chart != "" && chart != e.Chart {
				raise(o, "changes the chart of %s from %s to %s", refIn(o), e.Chart, chart)
			}
		case hr.Spec.KubeConfig == nil && slices.ContainsFunc(m.journal.Releases, func(e *entry) bool { return e.identity() == identityOf(&hr) && v.definesAny(e.ref()) }):
			raise(o, "defines %s as a second HelmRelease for the release %s", refIn(o), hr.GetReleaseName())
		case operated[identityOf(&hr)] != nil && !handed[identityOf(&hr)]:
			raise(o, "defines %s, which was not handed over; run `migrate cutover run` for it first", refIn(o))
		case slices.ContainsFunc(m.legacy, func(l *object) bool { return refOf(l).key() == o.Key() && !handed[usesOf(l)[0]] }):
			raise(o, "defines %s, and the legacy release of that name was not handed over", refIn(o))
		}
	}
	for _, e := range m.journal.Releases {
		if v.byRef[e.ref()] == nil && (m.journal.Merged == "" || m.journal.Phase != Complete) {
			m.raise(ruleRevision, "%s does not define %s", short(commit), e.ref())
		}
	}
	m.checkEarlier(v, commit)
}

func (v *view) chartOf(hr *object) string {
	if chart := v.byRef[sourceOf(hr, "spec", "chartRef")]; chart != nil {
		return manifest.Str(chart.Read(), "spec", "chart")
	}
	return text(hr, "spec", "chart", "spec", "chart")
}

func (m *merge) plan(ctx context.Context) error {
	if err := m.planSync(ctx); err != nil {
		return err
	}
	if err := m.planFollowers(ctx); err != nil {
		return err
	}
	needed := m.toControl()
	for _, f := range m.journal.Followers {
		needed = append(needed, permission{"patch", f.Ref})
	}
	for _, o := range slices.Concat(m.syncSources, m.syncs) {
		needed = append(needed, permission{"get create patch", anyLike(refOf(o))})
		if _, err := m.dryRun(ctx, o); cluster.Refused(err) || undeclaredField(err) != "" {
			m.raise(ruleRejected, "%s: %s", refOf(o), cmp.Or(undeclaredField(err), refusal(err)))
		} else if err != nil {
			return err
		}
		for _, r := range secretsOf(o) {
			if secret, err := m.get(ctx, r); err != nil {
				return err
			} else if secret == nil {
				m.raise(ruleMissing, "%s, which %s refers to, is not in the cluster", r, refOf(o))
			}
		}
		if branch := text(o, "spec", "ref", "branch"); branch != "" {
			if err := m.checkBranch(branch); err != nil {
				return err
			}
			m.act("apply %s, and wait until it has fetched %s from %s", refOf(o), short(m.commit), branch)
		} else {
			m.act("apply %s, with pruning off", refOf(o))
		}
	}
	if m.replaced {
		if err := m.requireFlux(ctx, "kustomize-controller"); err != nil {
			return err
		}
		for _, c := range m.journal.with(roleFluxd) {
			m.act("leave %s stopped", c)
		}
	}
	for _, c := range m.appliers() {
		if c.Replicas == 0 {
			continue
		}
		if err := m.checkBranch(c.Branch); err != nil {
			return err
		}
		m.act("start %s, and wait until it has synced %s", c, short(m.commit))
	}
	if n := m.remaining(m.legacy); n > 0 && running(m.journal.with(roleOperator)) {
		m.act("then start the Helm Operator, for %s", plural(n, "legacy release"))
	}
	return m.require(ctx, needed)
}

func (m *merge) appliers() []controller {
	if m.replaced {
		return m.journal.with(roleKustomization)
	}
	return m.journal.with(roleKustomization, roleFluxd)
}

// operated leaves out what was handed over, and Flux v1's own releases: an upgrade of those would start fluxd.
func (m *merge) operated(legacy []*object) []*object {
	return slices.DeleteFunc(slices.Clone(legacy), func(o *object) bool { return isFluxV1(o) || m.handedOver(o) })
}

func (m *merge) handedOver(legacy *object) bool {
	return slices.ContainsFunc(m.journal.Releases, func(e *entry) bool { return slices.Contains(e.Legacy, refOf(legacy)) })
}

// remaining also counts the legacy releases that are new in the revision, which the sync may not have reached yet.
func (m *merge) remaining(legacy []*object) int {
	refs := map[Ref]bool{}
	for _, o := range m.operated(legacy) {
		refs[refOf(o)] = true
	}
	for _, o := range m.view.objects {
		if fluxapi.IsLegacy(o.ID) && !m.view.repo.IsSurelyFluxV1(o) {
			refs[refIn(o)] = true
		}
	}
	return len(refs)
}

func (m *merge) sync(ctx context.Context) error {
	stopFirst := []role{roleKustomization}
	if m.replaced {
		stopFirst = append(stopFirst, roleFluxd)
	}
	// A legacy object that was handed over has come back, and can go only while the operator is down.
	if slices.ContainsFunc(m.legacy, m.handedOver) {
		stopFirst = append(stopFirst, roleOperator)
	}
	if err := m.stop(ctx, stopFirst...); err != nil {
		return err
	}
	sources, err := m.sources(ctx)
	if err != nil {
		return err
	}
	if err := m.follow(ctx); err != nil {
		return err
	}
	for _, o := range m.syncSources {
		if err := m.apply(ctx, o); err != nil {
			return err
		}
	}
	var kustomizations []Ref
	for _, o := range m.syncs {
		if r := sourceOf(o, "spec", "sourceRef"); !slices.Contains(sources, r) {
			sources = append(sources, r)
		}
		kustomizations = append(kustomizations, refOf(o))
	}
	if err := m.awaitSources(ctx, sources); err != nil {
		return err
	}
	for _, o := range m.syncs {
		if err := m.apply(ctx, o); err != nil {
			return err
		}
	}
	if err := m.start(ctx, m.appliers()); err != nil {
		return err
	}
	for _, c := range m.journal.with(roleKustomization) {
		kustomizations = append(kustomizations, c.Ref)
	}
	for _, r := range kustomizations {
		if err := m.awaitKustomization(ctx, r); err != nil {
			return err
		}
	}
	if m.replaced || !running(m.journal.with(roleFluxd)) {
		return nil
	}
	return m.awaitFluxd(ctx)
}

// awaitFluxd goes by its annotation on the new HelmReleases, which only a revision with the merge can put there.
func (m *merge) awaitFluxd(ctx context.Context) error {
	for _, e := range m.journal.Releases {
		err := m.await(ctx, m.Timeout, func() (string, error) {
			o, err := m.get(ctx, e.ref())
			if o == nil {
				return "", err
			}
			if _, applied := applierOf(o); applied || syncedByFluxd(o) || ignoredByFluxd(o) {
				return "", nil
			}
			return fmt.Sprintf("fluxd to apply %s from %s", e.ref(), short(m.commit)), nil
		})
		if err != nil {
			return err
		}
	}
	m.say("fluxd has synced the merge.")
	return nil
}

func (m *merge) finish(ctx context.Context) error {
	legacy, err := m.list(ctx, cluster.LegacyKinds...)
	if err != nil {
		return err
	}
	if m.remaining(legacy) > 0 {
		if err := m.startOperator(ctx, slices.Concat(m.journal.Earlier, m.journal.Releases)); err != nil {
			return err
		}
	}
	phase := Complete
	if m.SyncBranch != "" {
		phase = FollowingBranch
	} else {
		m.journal.Followers = nil
	}
	if err := m.enter(ctx, phase); err != nil {
		return err
	}
	m.result.addEntries(m.journal.Releases)
	m.result.addLegacy(legacy)
	m.result.NextSteps = m.nextSteps()
	return nil
}

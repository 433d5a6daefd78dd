package sequencetest

import (
	"slices"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/storage"
)

// nextStep chooses what happens next. Any command may come at any time, and the one that is due is the likeliest.
// The user changes Git only while nothing syncs, since a running sync would act before any command could.
func (s *sequence) nextStep() func() {
	var steps []func()
	offer := func(weight int, possible bool, step func()) {
		if possible {
			steps = append(steps, slices.Repeat([]func(){step}, weight)...)
		}
	}
	now, due := s.now, 12*s.calm
	offer(1, true, s.run)
	offer(due, now.in(journal.NotStarted, journal.RolledBack, journal.HandingOver) && now.fluxIsUp(), s.run)
	offer(due, now.in(journal.Complete) && s.round+1 < len(s.Rounds), s.runNextRound)
	offer(1, true, s.runMerged)
	offer(due, s.merged && now.in(journal.AwaitingMerge, journal.Syncing), s.runMerged)
	offer(1, true, s.rollBack)
	offer(due, now.in(journal.NotStarted) && s.backup != "", s.rollBack)
	offer(3, !now.in(journal.NotStarted, journal.RolledBack), s.rollBack)
	offer(due, now.in(journal.RollingBack, journal.AwaitingRevert) || now.journal.SyncStopped, s.rollBack)

	offer(3, now.syncIsDown() && !s.merged, s.merge)
	offer(due, now.syncIsDown() && !s.merged && now.operatorRuns(), s.merge)
	offer(due, now.syncIsDown() && !s.merged && now.in(journal.AwaitingMerge), s.merge)
	offer(1, now.syncIsDown() && s.merged, s.revert)
	offer(due, now.syncIsDown() && s.merged && now.in(journal.AwaitingRevert), s.revert)
	offer(8, now.in(journal.Complete) && len(now.kustomizations) > 0, s.turnPruningOn)

	offer(2, !s.uninstalled && s.backup != "", s.stopFluxController)
	offer(1, !s.uninstalled && s.backup != "", s.uninstallFlux)
	offer(1, s.SetGitDown != nil && s.backup != "", s.cutGitOff)
	offer(6, !now.fluxIsUp(), s.mendFlux)
	offer(3, len(s.deletable()) > 0, s.deleteHelmRelease)
	offer(6, len(now.lost()) > 0, s.restoreStorage)
	return pick(s, steps)
}

func (s *sequence) merge() {
	s.note("merge")
	s.git.push(s.round + 1)
	s.merged = true
}

func (s *sequence) revert() {
	s.note("revert")
	s.git.push(s.round)
	s.merged = false
}

func (s *sequence) turnPruningOn() {
	s.note("turn pruning on")
	for _, k := range s.now.kustomizations {
		s.must(s.client.Patch(s.t.Context(), kube.RefOf(k), kube.Fields{"prune": true}, nil))
	}
}

var (
	fluxControllers = []string{"helm-controller", "source-controller", "kustomize-controller"}
	sourceKinds     = []string{fluxapi.HelmRepository, fluxapi.HelmChart, fluxapi.GitRepository}
	fluxd           = kube.NewRef(kube.Deployment, "flux", "flux")
	operator        = kube.NewRef(kube.Deployment, "flux", "helm-operator")
	lease           = kube.Ref{Group: "coordination.k8s.io", Kind: "Lease", Namespace: fluxNamespace, Name: journal.Name}
)

const fluxNamespace = "flux-system"

// scale waits until the Deployment's pod has come or gone.
func (s *sequence) scale(r kube.Ref, replicas int) {
	ctx := s.t.Context()
	s.must(s.client.Patch(ctx, r, kube.Fields{"replicas": replicas}, nil))
	s.must(s.client.AwaitObject(ctx, r, func(o *kube.Object) (string, error) {
		pods, err := s.client.PodsOf(ctx, o)
		if len(pods) != replicas || kube.Int(o, "status", "availableReplicas") != int64(replicas) {
			return "the pods of " + r.String(), err
		}
		return "", err
	}))
}

func (s *sequence) scaleFlux(replicas int) {
	for _, name := range fluxControllers {
		s.scale(kube.NewRef(kube.Deployment, fluxNamespace, name), replicas)
	}
}

func (s *sequence) stopFluxController() {
	name := pick(s, fluxControllers)
	s.note("stop " + name)
	s.scale(kube.NewRef(kube.Deployment, fluxNamespace, name), 0)
}

func (s *sequence) cutGitOff() {
	s.note("cut Git off")
	s.SetGitDown(true)
	s.gitIsDown = true
}

// uninstallFlux does as `flux uninstall`, which keeps the releases. The journal goes with the namespace.
func (s *sequence) uninstallFlux() {
	s.note("uninstall Flux v2")
	s.scaleFlux(0)
	kinds := []kube.Kind{kube.HelmRelease, kube.Kustomization}
	for _, kind := range sourceKinds {
		kinds = append(kinds, kube.Kind{Group: fluxapi.SourceGroup, Kind: kind})
	}
	gone := []kube.Ref{journal.Ref(fluxNamespace), lease}
	for _, o := range s.list(append(kinds, kube.Secret)...) {
		if o.GetKind() != kube.Secret.Kind || o.GetNamespace() == fluxNamespace {
			gone = append(gone, kube.RefOf(o))
			s.must(s.client.RemoveFluxFinalizer(s.t.Context(), o))
		}
	}
	s.must(s.client.Delete(s.t.Context(), gone...))
	if s.SetInstalled != nil {
		s.SetInstalled(false)
		s.client = s.connect() // It knows the kinds as they were.
	}
	s.uninstalled = true
	s.syncIsGone = len(s.firstSync) > 0 || (s.round > 0 && s.git.replacesFluxd)
}

func (s *sequence) mendFlux() {
	s.note("mend Flux v2")
	if s.uninstalled && s.SetInstalled != nil {
		s.SetInstalled(true)
		s.client = s.connect()
	}
	if s.gitIsDown {
		s.SetGitDown(false)
	}
	s.uninstalled, s.gitIsDown = false, false
	s.scaleFlux(1)
}

// deletable are the releases of this round whose HelmRelease would take them along, with nothing to bring them back.
func (s *sequence) deletable() (names []string) {
	if !s.now.syncIsDown() || !s.now.fluxIsUp() || s.now.operatorRuns() {
		return nil
	}
	for _, name := range s.Rounds[s.round] {
		hr := s.now.releases[name].helmRelease
		if hr != nil && !kube.Suspended(hr) && kube.StatusOf(hr).IsReady() {
			names = append(names, name)
		}
	}
	return names
}

func (s *sequence) deleteHelmRelease() {
	name := pick(s, s.deletable())
	s.note("delete an active HelmRelease", name)
	ctx, r := s.t.Context(), kube.NewRef(kube.HelmRelease, "shop", name)
	s.must(s.client.AwaitObject(ctx, r, func(o *kube.Object) (string, error) {
		return "helm-controller to uninstall " + name, s.client.DeleteIfUnchanged(ctx, o)
	}))
	s.uids[name] = ""
}

func (s *sequence) restoreStorage() {
	s.note("storage restore")
	s.restoredStorage = true
	_, err := storage.Restore(s.t.Context(), s.live(nil), storage.RestoreOptions{Backup: s.backup, Write: true})
	s.must(err)
}

// goBack ends a sequence. The operator must get its releases with Flux v2 as it is, and the sync must follow once that is mended.
func (s *sequence) goBack() {
	s.note("go back from "+string(s.now.journal.Phase), "and end")
	s.finishRollback()
	s.requireReturned()
	if !s.now.fluxIsUp() {
		s.mendFlux()
		s.Settle()
		s.check()
	}
	if s.now.journal.SyncStopped {
		s.finishRollback()
		s.requireReturned()
	}
	if s.syncIsGone {
		s.createFirstSync()
	} else if !s.now.syncRuns() {
		s.fail(5, "nothing syncs the cluster after the rollback")
	}
}

// finishRollback does as each rollback advises. It takes two at most: one that finds a merge, and one after the revert.
func (s *sequence) finishRollback() {
	for range 2 {
		if s.merged && s.now.in(journal.AwaitingRevert) {
			s.revert()
		}
		s.play(s.rollbackWith(s.backup), noFault)
		s.Settle()
		s.check()
		if !s.now.journal.Phase.Open() {
			return
		}
	}
}

// createFirstSync is the user's part after Flux v2 has taken the sync along.
func (s *sequence) createFirstSync() {
	if s.merged {
		s.revert()
	}
	for _, was := range s.firstSync {
		o := journal.NewObject(was.GetAPIVersion(), kube.RefOf(was))
		o.SetLabels(nil)
		o.Object["spec"] = was.Object["spec"]
		s.must(s.client.Put(s.t.Context(), o, false))
	}
}

package cutover

import (
	"context"
	"slices"
	"strings"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/storage"
	"fluxmigrate/internal/subset"
)

var ruleStillNeeded = rules.Declare(rules.Rule{
	ID: "flux-v1-in-use", Severity: blocker, Scope: clusterScope,
	Title: "Something still depends on Flux v1",
	Why:   "Removing it would leave releases or paths unmanaged, or Git would bring it back.",
	Remedy: "Hand over every release, merge `migrate convert --sync` and then `--remove-flux-v1`, " +
		"and run this in a checkout of that commit once it is synced.",
})

// Finalize removes the operator, fluxd, the legacy CRDs and Tiller.
func Finalize(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	return locked(ctx, live, "finalize", opts, runFinalize)
}

// finalizePlan decides what of Flux v1 goes, and whether anything still needs it. It makes no request.
type finalizePlan struct {
	*command
	// toRemove is in the order of deletion, so the operator comes before the CRDs.
	toRemove []ref
	// fluxV1 are the legacy objects that are Flux v1's own releases.
	fluxV1         []ref
	kustomizations []*object
	tillers        []cluster.Tiller
}

// finalize observes for a finalizePlan, and carries it out under the Lease.
type finalize struct {
	*session
	plan *finalizePlan
}

func runFinalize(ctx context.Context, s *session) error {
	if err := mayFinalize(s.journal.Phase); err != nil {
		return err
	}
	f := &finalize{s, &finalizePlan{command: s.command}}
	if err := inOrder(ctx, f.checkLegacy, f.makePlan); err != nil || s.DryRun {
		return err
	}
	if err := s.confirm(); err != nil {
		return err
	}
	return inOrder(ctx, f.begin, f.checkLegacy, f.removeFluxV1, f.finish)
}

func (f *finalize) checkLegacy(ctx context.Context) error {
	legacy, err := f.client.List(ctx, cluster.LegacyKinds...)
	f.plan.checkLegacy(legacy)
	return err
}

func (p *finalizePlan) checkLegacy(legacy []*object) {
	p.fluxV1 = nil
	for _, o := range legacy {
		if isFluxV1(o) {
			p.fluxV1 = append(p.fluxV1, kube.RefOf(o))
		} else {
			p.raise(ruleStillNeeded, "%s is in the cluster", kube.RefOf(o))
		}
	}
}

func (f *finalize) makePlan(ctx context.Context) error {
	found, err := cluster.FindControllers(ctx, f.client.Live, "")
	if err != nil {
		return err
	}
	fluxds, err := f.findFluxds(ctx, found, nil)
	if err != nil {
		return err
	}
	operators, err := f.namedDeployments(ctx, "operator", f.Operators)
	if err != nil {
		return err
	}
	for _, o := range found.Operators {
		operators = append(operators, o.Deployment)
	}
	for _, r := range f.plan.candidates(fluxds, operators) {
		if err := f.planRemoval(ctx, r); err != nil {
			return err
		}
	}
	if f.plan.kustomizations, err = f.client.List(ctx, kube.Kustomization); err != nil {
		return err
	}
	checkout, err := f.view(f.Checkout.Tree)
	if err != nil {
		return err
	}
	f.plan.tillers = found.Tillers
	f.plan.checkGit(checkout, found.Tillers)
	if err := f.removeTillers(ctx, false); err != nil {
		return err
	}
	needed := append(f.controlPermissions(), permission{"delete", kube.NewRef(kube.Secret, f.Namespace, "")})
	for _, r := range f.plan.toRemove {
		needed = append(needed, permission{"delete", r})
	}
	return f.require(ctx, needed)
}

// candidates adds the controllers to the journal, and names all that is to go if it still exists.
func (p *finalizePlan) candidates(fluxds []fluxd, operators []*object) []ref {
	j := p.journal
	// After a hand-over, a fluxd that it did not stop is someone else's.
	if j.Round == 0 || len(p.Fluxds) > 0 {
		for _, f := range fluxds {
			j.AddController(f.deployment, journal.Fluxd, "")
		}
	}
	for _, o := range operators {
		j.AddController(o, journal.Operator, "")
	}
	all := j.Refs(journal.Operator, journal.Fluxd)
	for _, kind := range cluster.LegacyKinds {
		name := strings.ToLower(kind.Kind) + "s." + kind.Group
		all = append(all, ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: name})
	}
	return all
}

// planRemoval also finds a Flux v2 HelmRelease that would bring the object back.
func (f *finalize) planRemoval(ctx context.Context, r ref) error {
	o, err := f.client.Get(ctx, r)
	if o == nil || slices.Contains(f.plan.toRemove, r) {
		return err
	}
	f.plan.toRemove = append(f.plan.toRemove, r)
	f.announce("remove %s", r)
	name, owned := kube.AppliedBy(kube.HelmRelease, o)
	if !owned {
		return nil
	}
	owner, err := f.client.Get(ctx, name)
	if owner != nil {
		f.raise(ruleStillNeeded, "%s belongs to %s", r, name)
	}
	return err
}

// checkGit looks at the checkout, and at what the Kustomizations last applied.
func (p *finalizePlan) checkGit(checkout *view, tillers []cluster.Tiller) {
	gone := slices.Clone(p.toRemove)
	for _, t := range tillers {
		gone = append(gone, kube.RefOf(t.Deployment))
	}
	for _, o := range checkout.objects {
		r := refIn(o)
		// The checkout's default namespace also reaches a CRD.
		isIt := func(g ref) bool { return g == r || (g.Namespace == "" && g.Kind == r.Kind && g.Name == r.Name) }
		if fluxapi.IsLegacy(o.ID) || slices.ContainsFunc(gone, isIt) {
			file, line := o.Position()
			p.add(ruleStillNeeded.At(file, line, "the checkout defines %s %s", r.Kind, o.ID))
		}
	}
	var synced []string
	for _, k := range p.kustomizations {
		status := kube.StatusOf(k)
		for _, r := range status.Inventory {
			if slices.Contains(gone, r) || fluxapi.IsLegacyGroup(r.Group) {
				p.raise(ruleStillNeeded, "%s still applies %s", kube.RefOf(k), r)
			}
		}
		if status.IsReady() && !kube.Suspended(k) {
			synced = append(synced, folderOf(k, checkout.repo.Tree))
		}
	}
	removesFluxd := slices.ContainsFunc(p.journal.Refs(journal.Fluxd), func(r ref) bool { return slices.Contains(p.toRemove, r) })
	if path := checkout.unsynced(synced); path != "" && removesFluxd {
		p.raise(ruleStillNeeded, "no Ready Kustomization syncs %s in fluxd's place", path)
	}
}

func (f *finalize) begin(ctx context.Context) error {
	if len(f.plan.toRemove) > 0 {
		if err := f.backUp(ctx, slices.Concat(f.plan.toRemove, f.plan.fluxV1)); err != nil {
			return err
		}
	}
	if err := f.save(ctx); err != nil {
		return err
	}
	// Deleting a CRD deletes its objects, to which an operator that is still ending would react.
	return f.stop(ctx, journal.Fluxd, journal.Operator)
}

func (f *finalize) removeFluxV1(ctx context.Context) error {
	if err := f.blocked(); err != nil {
		return err
	}
	for _, r := range f.plan.toRemove {
		if err := f.client.Delete(ctx, r); err != nil {
			return err
		}
		f.say("Removed %s.", r)
	}
	if _, err := f.client.Server(ctx); err != nil { // It forgets the kinds that are gone.
		return err
	}
	return f.removeTillers(ctx, true)
}

// removeTillers keeps their records. A Tiller that holds an unconverted release stays, and holds up nothing else.
func (f *finalize) removeTillers(ctx context.Context, write bool) error {
	r, err := storage.Cleanup(ctx, f.client.Live, storage.CleanupOptions{
		Write: write, Backup: strings.TrimSuffix(f.Backup, ".jsonl") + "-tiller.jsonl",
		RemoveTiller: true, KeepRecords: true, DropHistory: true,
	})
	if err != nil {
		return err
	}
	for _, action := range r.Actions {
		if write {
			f.say("%s.", capitalize(action))
		} else {
			f.announce("%s", action)
		}
	}
	for _, kept := range subset.Where(r.Findings, storage.TillerKept.Raised) {
		kept.Severity = warning
		f.add(kept)
	}
	if write || len(r.Actions) == 0 {
		return nil
	}
	var needed []permission
	for _, tiller := range subset.Where(f.plan.tillers, func(t cluster.Tiller) bool { return !t.Sidecar }) {
		r := kube.RefOf(tiller.Deployment)
		needed = append(needed, permission{"delete", r}, permission{"delete", ref{Kind: "Service", Namespace: r.Namespace, Name: r.Name}})
	}
	return f.require(ctx, needed)
}

func (f *finalize) finish(ctx context.Context) error {
	var copies []ref
	for _, e := range f.journal.AllRounds() {
		for _, r := range slices.Concat(e.Legacy, mappedRecords(e)) {
			copies = append(copies, f.copyRef(r))
		}
	}
	if err := f.client.Delete(ctx, copies...); err != nil {
		return err
	}
	f.result.NextSteps = f.plan.nextSteps()
	return f.enter(ctx, journal.Finalized)
}

func (p *finalizePlan) nextSteps() (steps []string) {
	var unpruned []string
	for _, k := range p.kustomizations {
		if !kube.IsTrue(k, "spec", "prune") {
			unpruned = append(unpruned, kube.RefOf(k).Key())
		}
	}
	if len(unpruned) > 0 {
		steps = append(steps, "Turn pruning on: set `prune: true` in the Kustomization "+rules.List(unpruned)+", in Git, "+
			"and apply that file.")
	}
	if slices.ContainsFunc(p.journal.AllRounds(), func(e *journal.Entry) bool { return e.Tiller != nil }) {
		steps = append(steps, "Delete Tiller's records with `migrate storage cleanup --drop-history --write`.")
	}
	return append(steps, "Delete what else Flux v1 and Tiller left: "+
		"service accounts, role bindings, memcached, and the records of their own Helm releases.")
}

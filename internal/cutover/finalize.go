package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/storage"
)

var ruleStillNeeded = rules.Declare(rules.Rule{
	ID: "flux-v1-in-use", Severity: blocker,
	Title:  "Something still depends on Flux v1",
	Why:    "Removing it would leave releases or paths unmanaged, or Git would bring it back.",
	Remedy: "Hand over every release, merge `migrate convert --sync` and then `--remove-flux-v1`, and run this in a checkout of that commit once it is synced.",
})

// Finalize removes the operator, fluxd, the legacy CRDs and Tiller.
func Finalize(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	return locked(ctx, live, "finalize", opts, (*session).finalize)
}

type farewell struct {
	*session
	// doomed is in the order of deletion, so the operator comes before the CRDs.
	doomed []Ref
	// own are the legacy objects that are Flux v1's own releases.
	own            []Ref
	kustomizations []*object
}

func (s *session) finalize(ctx context.Context) error {
	if phase := s.journal.Phase; phase.open() || phase == FollowingBranch {
		return fmt.Errorf("the hand-over is %s, and finalize comes after complete; see `migrate cutover status`", phase)
	}
	f := &farewell{session: s}
	if err := f.plan(ctx); err != nil || s.DryRun {
		return err
	}
	if err := s.confirm(); err != nil {
		return err
	}
	if len(f.doomed) > 0 {
		name, err := s.backUp(ctx, slices.Concat(f.doomed, f.own), nil)
		if err != nil {
			return err
		}
		s.journal.Backups = append(s.journal.Backups, name+" by "+s.Holder)
	}
	if err := s.save(ctx); err != nil {
		return err
	}
	// Deleting a CRD deletes its objects, to which an operator that is still ending would react.
	if err := s.stop(ctx, roleFluxd, roleOperator); err != nil {
		return err
	}
	if err := f.checkLegacy(ctx); err != nil {
		return err
	}
	if rules.Blocks(s.result.Findings) {
		return errBlocked
	}
	for _, r := range f.doomed {
		if err := s.discard(ctx, r); err != nil {
			return err
		}
		s.say("Removed %s.", r)
	}
	if _, err := s.Server(ctx); err != nil { // It forgets the kinds that are gone.
		return err
	}
	if err := f.removeTillers(ctx, true); err != nil {
		return err
	}
	var copies []Ref
	for _, e := range slices.Concat(s.journal.Earlier, s.journal.Releases) {
		for _, r := range e.Legacy {
			copies = append(copies, s.copyRef(r))
		}
	}
	if err := s.discard(ctx, copies...); err != nil {
		return err
	}
	f.advise()
	return s.enter(ctx, Finalized)
}

func (f *farewell) checkLegacy(ctx context.Context) error {
	legacy, err := f.list(ctx, cluster.LegacyKinds...)
	f.own = nil
	for _, o := range legacy {
		if isFluxV1(o) {
			f.own = append(f.own, refOf(o))
		} else {
			f.raise(ruleStillNeeded, "%s is in the cluster", refOf(o))
		}
	}
	return err
}

func (f *farewell) plan(ctx context.Context) error {
	j := f.journal
	found, err := cluster.FindControllers(ctx, f.Live, "")
	if err != nil {
		return err
	}
	if err := f.checkLegacy(ctx); err != nil {
		return err
	}
	fluxds, err := f.locate(ctx, found, nil)
	if err != nil {
		return err
	}
	// After a hand-over, a fluxd that it did not stop is someone else's.
	if j.Round == 0 || len(f.Fluxds) > 0 {
		for _, d := range fluxds {
			j.enlist(d.deployment, roleFluxd, "")
		}
	}
	operators, err := f.named(ctx, "operator", f.Operators)
	if err != nil {
		return err
	}
	for _, o := range found.Operators {
		operators = append(operators, o.Deployment)
	}
	for _, o := range operators {
		j.enlist(o, roleOperator, "")
	}
	var candidates []Ref
	for _, c := range j.with(roleOperator, roleFluxd) {
		candidates = append(candidates, c.Ref)
	}
	for _, kind := range cluster.LegacyKinds {
		candidates = append(candidates, Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: strings.ToLower(kind.Kind) + "s." + kind.Group})
	}
	needed := append(f.toControl(), permission{"delete", Ref{Kind: "Secret", Namespace: f.Namespace}})
	for _, r := range candidates {
		o, err := f.get(ctx, r)
		if err != nil {
			return err
		}
		if o == nil || slices.Contains(f.doomed, r) {
			continue
		}
		if err := f.checkOwner(ctx, o); err != nil {
			return err
		}
		f.doomed, needed = append(f.doomed, r), append(needed, permission{"delete", r})
		f.act("remove %s", r)
	}
	if f.kustomizations, err = f.list(ctx, schema.GroupKind{Group: fluxapi.KustomizeGroup, Kind: kustomization}); err != nil {
		return err
	}
	if err := f.checkGit(found); err != nil {
		return err
	}
	if err := f.removeTillers(ctx, false); err != nil {
		return err
	}
	return f.require(ctx, needed)
}

// checkOwner finds a Flux v2 HelmRelease that would bring an object back.
func (f *farewell) checkOwner(ctx context.Context, o *object) error {
	r := Ref{fluxapi.HelmGroup, fluxapi.HelmRelease, o.GetLabels()[fluxapi.HelmGroup+"/namespace"], o.GetLabels()[fluxapi.HelmGroup+"/name"]}
	if r.Name == "" || r.Namespace == "" {
		return nil
	}
	owner, err := f.get(ctx, r)
	if owner != nil {
		f.raise(ruleStillNeeded, "%s belongs to %s", refOf(o), r)
	}
	return err
}

// checkGit looks at the checkout, and at what the Kustomizations last applied.
func (f *farewell) checkGit(found cluster.Controllers) error {
	v, err := f.view(f.Checkout.Tree)
	if err != nil {
		return err
	}
	gone := slices.Clone(f.doomed)
	for _, t := range found.Tillers {
		gone = append(gone, refOf(t.Deployment))
	}
	for _, o := range v.objects {
		r := refIn(o)
		if fluxapi.IsLegacy(o.ID) || slices.ContainsFunc(gone, func(g Ref) bool { return g == r || (g.Namespace == "" && g.Kind == r.Kind && g.Name == r.Name) }) {
			file, line := o.Position()
			f.add(ruleStillNeeded.At(file, line, "the checkout defines %s %s", r.Kind, o.ID))
		}
	}
	var synced []string
	for _, k := range f.kustomizations {
		status := statusOf(k)
		for _, e := range status.Inventory.Entries {
			if parts := strings.Split(e.ID, "_"); len(parts) == 4 {
				if r := (Ref{parts[2], parts[3], parts[0], parts[1]}); slices.Contains(gone, r) || fluxapi.IsLegacyGroup(r.Group) {
					f.raise(ruleStillNeeded, "%s still applies %s", refOf(k), r)
				}
			}
		}
		if status.ready() && !isTrue(k, "spec", "suspend") {
			synced = append(synced, pathOf(text(k, "spec", "path"), f.Checkout.Tree))
		}
	}
	if p := v.unsynced(synced); p != "" && slices.ContainsFunc(f.journal.with(roleFluxd), func(c controller) bool { return slices.Contains(f.doomed, c.Ref) }) {
		f.raise(ruleStillNeeded, "no Ready Kustomization syncs %s in fluxd's place", p)
	}
	return nil
}

// removeTillers keeps their records. A Tiller that holds an unconverted release stays, and holds up nothing else.
func (f *farewell) removeTillers(ctx context.Context, write bool) error {
	if write {
		if err := f.beforeWrite(ctx); err != nil {
			return err
		}
	}
	r, err := storage.Cleanup(ctx, f.Live, storage.CleanupOptions{
		Write: write, Backup: strings.TrimSuffix(f.Backup, ".jsonl") + "-tiller.jsonl", RemoveTiller: true, KeepRecords: true, DropHistory: true,
	})
	if err != nil {
		return err
	}
	for _, action := range r.Actions {
		if write {
			f.say("R%s.", action[1:])
		} else {
			f.act("%s", action)
		}
	}
	for _, finding := range r.Findings {
		if finding.Rule == "tiller-kept" {
			finding.Severity = warning
			f.add(finding)
		}
	}
	return nil
}

func (f *farewell) advise() {
	var unpruned []string
	for _, k := range f.kustomizations {
		if !isTrue(k, "spec", "prune") {
			unpruned = append(unpruned, refOf(k).key())
		}
	}
	if len(unpruned) > 0 {
		f.result.NextSteps = []string{"Turn pruning on: set `prune: true` in the Kustomization " + rules.List(unpruned) + ", in Git, and apply that file."}
	}
	if slices.ContainsFunc(slices.Concat(f.journal.Earlier, f.journal.Releases), func(e *entry) bool { return e.Tiller != nil }) {
		f.result.NextSteps = append(f.result.NextSteps, "Delete Tiller's records with `migrate storage cleanup --drop-history --write`.")
	}
	f.result.NextSteps = append(f.result.NextSteps, "Delete what else Flux v1 and Tiller left: service accounts, role bindings, memcached, and the records of their own Helm releases.")
}

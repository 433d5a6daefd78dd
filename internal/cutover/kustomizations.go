package cutover

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

var ruleTransformed = rules.Declare(rules.Rule{
	ID: "kustomization-changes-release", Severity: blocker,
	Title: "The hand-over cannot apply a release as its Kustomization will",
	Why:   "The first upgrade would lack that Kustomization's patches or variables, and the merge would upgrade the release again.",
	Remedy: "Correct what the message names. A variable from a Secret may stand in values and data, but in no name, version or URL: " +
		"write that one into the checkout for the run, with no commit.",
})

// liveSyncs are the cluster's Kustomizations that apply releases of the hand-over, and the objects with their variables.
type liveSyncs struct {
	target fluxapi.Target
	// kustomizations has each after the one that applies it.
	kustomizations []*object
	variables      map[fluxmodel.Reference]*manifest.Node
}

// readSyncs reads the Kustomizations of the journal and of some legacy objects, so that each later view has their changes.
func (s *session) readSyncs(ctx context.Context, legacy []*object, target fluxapi.Target) error {
	syncs := &liveSyncs{target: target, variables: map[fluxmodel.Reference]*manifest.Node{}}
	for _, r := range append(s.journal.Refs(journal.Kustomization), kube.KustomizationsOf(legacy...)...) {
		chain, err := s.withParents(ctx, r, kube.RefsOf(syncs.kustomizations))
		if err != nil {
			return err
		}
		syncs.kustomizations = append(syncs.kustomizations, chain...)
	}
	all := subset.Where(s.Checkout.Objects, func(o *inventory.Object) bool { return fluxapi.IsKustomization(o.ID) })
	for _, k := range syncs.kustomizations {
		all = append(all, asRepository(k).Objects...)
	}
	for _, k := range all {
		for _, source := range kustomization.VariableSources(k) {
			_, read := syncs.variables[source]
			if read || source.Name == "" || (source.Kind != fluxmodel.ConfigMap && source.Kind != fluxmodel.Secret) {
				continue
			}
			o, err := s.client.Get(ctx, ref{Kind: source.Kind, Namespace: source.Namespace, Name: source.Name})
			if err != nil {
				return err
			}
			syncs.variables[source] = nil
			if o != nil {
				syncs.variables[source] = asRepository(o).Objects[0].Read()
			}
		}
	}
	s.syncs = syncs
	return nil
}

// withParents returns a Kustomization after those that apply it from the same source, which may patch it.
func (s *session) withParents(ctx context.Context, r ref, known []ref) (chain []*object, err error) {
	for applied := true; applied && !slices.Contains(known, r); {
		k, err := s.client.Get(ctx, r)
		if k == nil || (len(chain) > 0 && sourceOf(k) != sourceOf(chain[0])) {
			return chain, err
		}
		chain, known = slices.Insert(chain, 0, k), append(known, r)
		r, applied = kube.AppliedBy(kube.Kustomization, k)
	}
	return chain, nil
}

// cluster returns the Kustomizations as they will be once a revision is synced, with those that take fluxd's place in it.
// v is that revision, with none applied.
func (l *liveSyncs) cluster(v *view, syncFile string) kustomization.Cluster {
	c := kustomization.Cluster{Target: l.target, Objects: l.variables}
	for _, live := range l.kustomizations {
		c.Kustomizations = append(c.Kustomizations, cmp.Or(v.definitionOf(live), asRepository(live).Objects[0]))
	}
	successors, _ := v.kustomizations(syncFile) // `run --merged` asks for a choice where there are several.
	c.Kustomizations = append(c.Kustomizations, successors...)
	return c
}

// definitionOf returns the manifest that will replace a live Kustomization which fluxd applies, or which applies itself.
// It is nil for any other.
func (v *view) definitionOf(live *object) *inventory.Object {
	r := kube.RefOf(live)
	if parent, _ := kube.AppliedBy(kube.Kustomization, live); parent != r && !kube.SyncedByFluxd(live) {
		return nil
	}
	found := subset.Where(v.repo.Objects, func(o *inventory.Object) bool {
		return refIn(o) == r && manifest.Str(o.Read(), "spec", "path") == kube.Text(live, "spec", "path")
	})
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

// checkApplied blocks a release if an object of the checkout, its own or one that it needs, is not as it will be applied.
func (p *plan) checkApplied(rel *plannedRelease, o *inventory.Object) {
	applied := p.checkout.state.Of(o)
	if applied.Failure != "" && slices.ContainsFunc(applied.By, kustomization.ChangesObjects) && !p.allows(rel.Key()) {
		p.raiseAt(rel, ruleTransformed, "%s", applied.Failure)
	}
	for _, h := range applied.Hidden {
		if h.Unknown {
			p.raiseAt(rel, ruleTransformed, "in %s, %s, which was not read", refIn(o), h)
		} else if !h.Filled {
			p.raiseAt(rel, ruleTransformed, "in %s, %s, and the hand-over would show that field", refIn(o), h)
		}
	}
}

// shortestSecret keeps a value such as "1" from garbling every message, and from being told by that.
const shortestSecret = 4

// redact takes out what a chart or a controller may have repeated of a variable from a Secret.
func (c *command) redact(text string) string {
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, secret := range slices.SortedFunc(slices.Values(c.secrets), longestFirst) {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "(masked)")
		}
	}
	return text
}

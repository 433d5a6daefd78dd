package verify

import (
	"fmt"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// obstacle is a field that keeps what a Flux Kustomization builds from reaching the cluster.
type obstacle struct{ field, message, remedy string }

// obstacles knows those of one tree's Kustomizations.
type obstacles struct {
	state *kustomization.State
	all   []*inventory.Object
	byKey map[string][]*inventory.Object
	// judged holds the definitions of those whose dependsOn kustomizationDependencies checks.
	judged map[*manifest.Node]bool
}

func newObstacles(state *kustomization.State) obstacles {
	all := only(state.Objects, fluxapi.IsKustomization)
	s := obstacles{state, all, groupBy(all, (*inventory.Object).Key), map[*manifest.Node]bool{}}
	for _, sync := range state.Syncs {
		for _, k := range allKustomizations(state, sync) {
			s.judged[k.Origin.Node] = true
		}
	}
	return s
}

func (s obstacles) of(k *inventory.Object) (found []obstacle) {
	if !s.state.Reads(k) {
		return nil
	}
	if fluxmodel.IsTrue(k.Read(), "spec", "suspend") {
		found = append(found, obstacle{
			"suspend", describe(k) + " is suspended, so it applies nothing",
			"Remove spec.suspend when Flux v2 is to take over.",
		})
	}
	if len(manifest.Fields(manifest.Get(k.Read(), "spec", "kubeConfig"))) > 0 {
		found = append(found, obstacle{
			"kubeConfig", describe(k) + " has a kubeConfig, so it applies its objects to the cluster which that names",
			"Remove spec.kubeConfig, unless it names the cluster that has these objects now.",
		})
	}
	for _, key := range dependenciesOf(k) {
		if s.byKey[key] == nil && !s.judged[k.Origin.Node] {
			found = append(found, obstacle{
				"dependsOn", fmt.Sprintf("%s applies nothing before %s is Ready, which this repository does not define", describe(k), key),
				"Correct or remove the entry of spec.dependsOn, unless the cluster gets that Kustomization from elsewhere.",
			})
		}
	}
	return found
}

// above returns the Kustomizations that apply an object, and those that apply them in turn.
func (s obstacles) above(o *inventory.Object) []*inventory.Object {
	chain := slices.Clone(s.state.Of(o).By)
	for i := 0; i < len(chain); i++ {
		for _, applied := range s.byKey[chain[i].Key()] {
			for _, parent := range s.state.Of(applied).By {
				if applied.Origin.Node == chain[i].Origin.Node && !slices.Contains(chain, parent) {
					chain = append(chain, parent)
				}
			}
		}
	}
	return chain
}

func (s obstacles) among(kustomizations []*inventory.Object) map[obstacle]bool {
	found := map[obstacle]bool{}
	for _, k := range kustomizations {
		for _, o := range s.of(k) {
			found[o] = true
		}
	}
	return found
}

// obstructed finds the obstacles that a converted release did not have, and then the other new ones.
func (c *comparison) obstructed() (all []Difference) {
	if !c.byHand {
		return nil
	}
	was, is := newObstacles(c.earlier), newObstacles(c.later)
	told := was.among(was.all)
	record := func(release *inventory.Object, kustomizations []*inventory.Object, known map[obstacle]bool) {
		n := recorder{subject: release}
		for _, k := range kustomizations {
			for _, o := range is.of(k) {
				if !known[o] {
					n.add(Unapplied, k, specField(o.field), "%s", o.message).Remedy = o.remedy
					told[o] = true
				}
			}
		}
		all = append(all, n.list...)
	}
	for _, m := range c.converted {
		record(m.before, is.above(m.after), was.among(was.above(m.before)))
	}
	record(nil, is.all, told)
	return all
}

// missingPaths names the new paths that may have been meant for a release which no Kustomization applies.
func (p *pairCheck) missingPaths() {
	if !p.byHand || slices.ContainsFunc(p.successors[p.was.Object], p.synced) {
		return
	}
	pathOf := func(k *inventory.Object) string { return manifest.Str(k.Read(), "spec", "path") }
	for _, k := range p.later.Pathless {
		isSame := func(old *inventory.Object) bool { return old.Key() == k.Key() && pathOf(old) == pathOf(k) }
		if !slices.ContainsFunc(p.earlier.Pathless, isSame) {
			const text = "no Kustomization applies it, and the path %s of %s is no folder of this repository"
			d := p.add(Unapplied, k, specField("path"), text, pathOf(k), describe(k))
			d.Remedy = "Correct spec.path, unless that Kustomization's source is another repository."
		}
	}
}

package verify

import (
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// pairResult is what comparing one converted release gives.
type pairResult struct {
	pair        *Pair
	differences []Difference
	uses        []use
}

// use is a converted release's need for a source or HelmChart.
type use struct {
	release, source *inventory.Object
	// secret held the release's Git credentials.
	secret fluxmodel.Reference
}

// pairCheck compares one legacy release with what it became.
type pairCheck struct {
	*comparison
	recorder
	was, is fluxmodel.Release
	// moved is true if was has the chart that movedCharts declares, in the place of the operator's.
	moved      bool
	legacySpec *manifest.Node
	uses       []use
}

func (c *comparison) release(m match) pairResult {
	was, is := m.before.Read(), m.after.Read()
	p := &pairCheck{comparison: c, recorder: recorder{subject: m.before}, legacySpec: manifest.Get(was, "spec")}
	legacy := fluxmodel.ReadLegacySpec(c.before, m.before, p.legacySpec)
	p.was, p.moved = legacy.Moved(c.after)
	p.is = fluxmodel.Release{Object: m.after, Target: c.target, Identity: fluxmodel.ReadIdentity(m.after, m.after.Namespace(), c.target)}
	p.identity()
	p.clusters()
	p.missingPaths()
	p.dependencies()
	for _, f := range c.validate(m.after) {
		p.add(Validity, m.after, f.field, "%s", f.message)
	}
	for _, view := range c.sources.views(m.after) {
		p.chart(view)
	}
	if before, after := fluxmodel.InlineValues(m.before, was), fluxmodel.InlineValues(m.after, is); !manifest.Equal(before, after) {
		for _, change := range diff([]string{"spec", "values"}, manifest.Data(before), manifest.Data(after)) {
			p.addChange(Values, m.after, "", change)
		}
	}
	p.movedValues()
	spec := manifest.Get(is, "spec")
	p.settings(fluxmodel.OperatorSettings(fluxapi.Generation(m.before.ID), p.legacySpec), fluxmodel.ControllerSettings(spec, c.target))
	p.newFields(spec)
	p.metadata(was, is)
	c.uncompared(&p.recorder, m)
	for _, u := range p.uses {
		c.uncompared(&p.recorder, match{after: u.source})
	}
	p.readOriginals()
	applied := c.later.Of(m.after)
	unknown := applied.Failure != "" || slices.ContainsFunc(applied.Hidden, func(h kustomization.Hidden) bool { return !h.Compared })
	unknown = unknown || slices.ContainsFunc(p.list, func(d Difference) bool { return d.Aspect == Unknown })
	pair := &Pair{Before: legacy, After: p.is, Unknown: unknown}
	if p.moved {
		pair.Move = &p.was.Chart
	}
	return pairResult{pair, p.list, p.uses}
}

// same records a difference in one setting, which the later release has at a dotted path below its spec.
func same[T comparable](p *pairCheck, aspect Aspect, what, field string, was, is T) {
	if was != is {
		p.add(aspect, p.is.Object, specField(field), "%s: was %v, is %v (spec.%s)", what, was, is, field)
	}
}

func specField(dotted string) []string { return strings.Split("spec."+dotted, ".") }

func (p *pairCheck) identity() {
	same(p, Identity, "release name", "releaseName", p.was.Name, p.is.Name)
	same(p, Identity, "target namespace", "targetNamespace", p.was.Namespace, p.is.Namespace)
	same(p, Identity, "storage namespace", "storageNamespace", p.was.Storage, p.is.Storage)
	if p.byHand && p.is.Object.ID.Namespace == "" && !p.synced(p.is.Object) {
		const text = "it has no namespace, and Flux v2 fills in none unless its Kustomization has a targetNamespace"
		p.add(Identity, p.is.Object, []string{"metadata"}, text).Minor = true
	}
}

// clusters checks that the known clusters still apply the release.
func (p *pairCheck) clusters() {
	successors := p.successors[p.was.Object]
	left := p.clustersLeft(p.was.Object, successors)
	for _, c := range left {
		p.add(Presence, p.is.Object, nil, "cluster %s no longer applies it%s", c.Name, p.whyLeft(c))
	}
	switch {
	case len(left) > 0 || len(p.later.Syncs) == 0 || slices.ContainsFunc(successors, p.synced):
	case len(p.earlier.Of(p.was.Object).By) > 0:
		p.add(Presence, p.is.Object, nil, "Kustomization %s applied it, and now none does", p.earlier.Of(p.was.Object).By[0].Key())
	case p.byHand && len(p.before.KnownClusters()) == 0:
		p.add(Unapplied, p.is.Object, nil, "no Kustomization of this repository applies it")
	}
	for _, c := range p.is.Object.Clusters {
		if !p.byHand && !c.Assumed && !appliedBy(p.was.Object, c) {
			p.add(Presence, p.is.Object, nil, "cluster %s did not apply it, and now does", c.Name)
		}
	}
}

// appliedBy reports whether a known cluster of either tree applies an object.
func appliedBy(o *inventory.Object, c *inventory.Cluster) bool {
	return slices.ContainsFunc(o.Clusters, func(own *inventory.Cluster) bool { return !own.Assumed && own.Name == c.Name })
}

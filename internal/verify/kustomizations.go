package verify

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
)

// synced reports whether a Kustomization applies an object of the later tree.
func (c *comparison) synced(o *inventory.Object) bool { return len(c.later.Of(o).By) > 0 }

// readsKustomization reports whether the comparison has the objects of a Kustomization with this name, in both trees.
func (c *comparison) readsKustomization(k *inventory.Object) bool {
	return c.earlier.Reads(k) && c.later.Reads(k)
}

// failedKustomizations finds the Kustomizations that apply nothing, for a cause that they did not have before.
func (c *comparison) failedKustomizations() (all []Difference) {
	type failureKey struct{ file, text string }
	known := map[failureKey]bool{}
	for _, s := range c.earlier.Syncs {
		for _, f := range s.Failures {
			known[failureKey{f.File, f.String()}] = true
		}
	}
	for _, s := range c.later.Syncs {
		for _, f := range s.Failures {
			if !known[failureKey{f.File, f.String()}] {
				all = append(all, Difference{Aspect: Build, File: f.File, Line: f.Line, Message: f.String(), Remedy: failureRemedy})
			}
		}
		all = append(all, c.kustomizationDependencies(s)...)
	}
	return all
}

const failureRemedy = "Correct what the message names. Keep a file that is no manifest out of the path with a kustomization.yaml or " +
	"a .sourceignore, and write $${NAME} for a text that is no variable."

// allKustomizations returns those of a sync's cluster, or nil if another repository may add to them.
func allKustomizations(state *kustomization.State, s *kustomization.Sync) []*inventory.Object {
	applied := slices.DeleteFunc(only(state.Objects, fluxapi.IsKustomization), func(o *inventory.Object) bool { return !s.Applies(o) })
	if !s.Whole || slices.ContainsFunc(applied, func(k *inventory.Object) bool { return !state.Reads(k) }) {
		return nil
	}
	return applied
}

// kustomizationDependencies checks the dependsOn of a sync that leaves nothing to other repositories.
func (c *comparison) kustomizationDependencies(s *kustomization.Sync) []Difference {
	if !c.byHand {
		return nil
	}
	var n recorder
	applied := allKustomizations(c.later, s)
	byKey := groupBy(applied, (*inventory.Object).Key)
	for _, k := range applied {
		for _, key := range dependenciesOf(k) {
			if byKey[key] == nil {
				n.add(Dependencies, k, specField("dependsOn"), "%s depends on %s, which its cluster does not apply", describe(k), key)
			}
		}
	}
	return n.list
}

// retiredClusters names the known clusters that have Kustomizations, and whose fluxd the later tree no longer has.
func retiredClusters(later *kustomization.State) map[string]bool {
	retired := map[string]bool{}
	for _, s := range later.Syncs {
		if s.Cluster == nil || !s.Cluster.Fluxd.HasManifest() {
			continue
		}
		retired[s.Cluster.Name] = !slices.ContainsFunc(later.Objects, func(o *inventory.Object) bool {
			was := s.Cluster.Fluxd.Object
			return o.ID.Name == was.ID.Name && inventory.IsFluxV1(o) && (appliedBy(o, s.Cluster) || !appliedBy(was, s.Cluster))
		})
	}
	return retired
}

// clustersLeft returns the known clusters of an earlier object that apply none of its successors.
func (c *comparison) clustersLeft(o *inventory.Object, successors []*inventory.Object) []*inventory.Cluster {
	return slices.DeleteFunc(slices.Clone(o.Clusters), func(cluster *inventory.Cluster) bool {
		return cluster.Assumed || slices.ContainsFunc(successors, func(next *inventory.Object) bool {
			bySync := slices.ContainsFunc(c.later.Syncs, func(s *kustomization.Sync) bool {
				return s.Applies(next) && (s.Cluster == nil || s.Cluster.Name == cluster.Name)
			})
			return bySync || (appliedBy(next, cluster) && !c.retired[cluster.Name])
		})
	})
}

func (c *comparison) whyLeft(cluster *inventory.Cluster) string {
	if c.retired[cluster.Name] {
		return ": its fluxd is gone, and none of its Kustomizations reads the file"
	}
	return ""
}

// stillApplied finds an object that was not converted, and that a fluxd or a Kustomization has stopped applying.
func (c *comparison) stillApplied(n *recorder, m match) {
	if len(c.later.Syncs) == 0 || c.synced(m.after) || exemptionInV1(m.before.Read()).skipped {
		return
	}
	if by := c.earlier.Of(m.before).By; len(by) > 0 {
		n.add(Unapplied, m.after, nil, "Kustomization %s applied %s, and now none does", by[0].Key(), describe(m.after))
		return
	}
	for _, cluster := range m.after.Clusters {
		if !cluster.Assumed && c.retired[cluster.Name] && appliedBy(m.before, cluster) {
			n.add(Unapplied, m.after, nil, "cluster %s no longer applies %s%s", cluster.Name, describe(m.after), c.whyLeft(cluster))
		}
	}
}

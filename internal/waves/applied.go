package waves

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// build is all that one cluster applies.
type build struct {
	objects  []*inventory.Object
	overlays []*inventory.Overlay
}

// builds holds each cluster's, under its key.
type builds map[string]build

// key is a cluster's name. The one that stands for all plain manifests of no known cluster is named after its releases'
// folder, which may change.
func key(c *inventory.Cluster) string {
	if c.Assumed && len(c.Overlays) == 0 {
		return ""
	}
	return c.Name
}

func (b builds) of(c *inventory.Cluster) build { return b[key(c)] }

func appliedIn(repo *inventory.Repository) builds {
	objects := map[*inventory.Cluster][]*inventory.Object{}
	for _, o := range repo.Objects {
		for _, c := range o.Clusters {
			if c.IsKnown() || !tree.Within(o.File(), inventory.SyncDir) {
				objects[c] = append(objects[c], o)
			}
		}
	}
	all := builds{}
	for _, c := range repo.Clusters {
		all[key(c)] = build{objects[c], c.Overlays}
	}
	return all
}

// difference is an object that two builds do not have alike, or an overlay that builds less well in the later one.
type difference struct {
	// before is nil for a new object, and after for one that is gone.
	before, after *inventory.Object
	overlay       *inventory.Overlay
}

// compare returns the differences. It ignores the order of objects, and which file holds them.
func (b build) compare(later build) (differences []difference) {
	free := map[manifest.ID][]*inventory.Object{}
	for _, o := range later.objects {
		free[o.Unversioned()] = append(free[o.Unversioned()], o)
	}
	take := func(o *inventory.Object, i int) *inventory.Object {
		taken := free[o.Unversioned()][i]
		free[o.Unversioned()] = slices.Delete(free[o.Unversioned()], i, i+1)
		return taken
	}
	var changed []*inventory.Object
	for _, o := range b.objects {
		if i := slices.IndexFunc(free[o.Unversioned()], func(other *inventory.Object) bool { return sameObject(o, other) }); i >= 0 {
			take(o, i)
		} else {
			changed = append(changed, o)
		}
	}
	for _, o := range changed {
		d := difference{before: o}
		if len(free[o.Unversioned()]) > 0 {
			d.after = take(o, 0)
		}
		differences = append(differences, d)
	}
	for _, o := range later.objects {
		if slices.Contains(free[o.Unversioned()], o) {
			differences = append(differences, difference{after: o})
		}
	}
	for _, o := range later.overlays {
		isWorse := func(was *inventory.Overlay) bool { return was.Root.Dir == o.Root.Dir && faults(o) > faults(was) }
		if slices.ContainsFunc(b.overlays, isWorse) {
			differences = append(differences, difference{overlay: o})
		}
	}
	return differences
}

func sameObject(a, b *inventory.Object) bool {
	return a.Node() == b.Node() || manifest.Equal(a.Node(), b.Node())
}

// faults counts what is wrong with an overlay, or left out of it.
func faults(o *inventory.Overlay) (count int) {
	for _, l := range o.Layers {
		count += len(l.Gaps)
	}
	if o.Err != nil {
		count++
	}
	return count
}

// position returns the file and line that are concerned.
func (d difference) position() (string, int) {
	switch {
	case d.overlay != nil:
		return d.overlay.Root.File.Path, 1
	case d.before != nil:
		return d.before.Position()
	}
	return d.after.Position()
}

// String shows no value.
func (d difference) String() string {
	switch {
	case d.overlay != nil:
		return "the overlay " + d.overlay.Root.Dir + " would not build as it should"
	case d.after == nil:
		return d.before.ID.Kind + " " + d.before.ID.String() + " would be missing"
	case d.before == nil:
		return d.after.ID.Kind + " " + d.after.ID.String() + " would be added"
	}
	return d.before.ID.Kind + " " + d.before.ID.String() + " would differ"
}

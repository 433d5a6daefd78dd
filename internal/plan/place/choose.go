package place

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/tree"
)

// Demand is the objects of one overlay, or the plain ones, that need the new object in one cluster.
type Demand struct {
	Cluster *inventory.Cluster
	Overlay *inventory.Overlay
	Users   []*inventory.Object
}

// Demands groups users by overlay and cluster. The function returns a user's object, and the clusters where it is one.
func Demands[T any](users []T, of func(T) (*inventory.Object, []*inventory.Cluster)) (demands []*Demand) {
	bySlot := map[Slot]*Demand{}
	for _, user := range users {
		o, clusters := of(user)
		for _, c := range clusters {
			key := Slot{Overlay: o.Overlay, Cluster: c}
			if bySlot[key] == nil {
				bySlot[key] = &Demand{Cluster: c, Overlay: o.Overlay}
				demands = append(demands, bySlot[key])
			}
			bySlot[key].Users = append(bySlot[key].Users, o)
		}
	}
	return demands
}

// Slot is what may hold an object only once: an overlay that builds it, or a cluster that applies it under a name.
type Slot struct {
	Overlay *inventory.Overlay
	Cluster *inventory.Cluster
	ID      manifest.ID
}

// Candidate is a folder, as it would serve one new object.
type Candidate struct {
	*Folder
	// Serves holds the built name under which each demand would find the object.
	Serves map[*Demand]manifest.ID
	slots  []Slot
	score  score
}

// score is the policy for choosing among folders. Each field counts only if those above it are equal. A folder is
// worse for each drawback that it has, and better for a higher number.
type score struct {
	// ignored is true if commonAnnotations would keep the object from ever being applied.
	ignored bool
	// renamed is true if Kustomize changes the object's name or namespace.
	renamed bool
	// otherOverlay is true if a user would get the object from another overlay than its own.
	otherOverlay bool
	// unneeded is true if a cluster that has no use for the object would get it.
	unneeded bool
	// demands counts those that it serves, usersWithin their users that lie within the folder, and depth the
	// folders above it.
	demands, usersWithin, depth int
}

// compare is negative if a is the better one.
func (a score) compare(b score) int {
	return cmp.Or(
		FalseFirst(a.ignored, b.ignored),
		FalseFirst(a.renamed, b.renamed),
		FalseFirst(a.otherOverlay, b.otherOverlay),
		FalseFirst(a.unneeded, b.unneeded),
		b.demands-a.demands,
		b.usersWithin-a.usersWithin,
		b.depth-a.depth,
	)
}

// FalseFirst compares two drawbacks, for sorting.
func FalseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Candidate returns how the folder would serve an object, or nil if some cluster would get the object twice.
func (f *Folder) Candidate(id manifest.ID, demands []*Demand) *Candidate {
	c := &Candidate{Folder: f, Serves: map[*Demand]manifest.ID{}}
	for _, route := range f.Routes {
		built := route.Rename(id)
		applied := Slot{Cluster: route.Cluster, ID: built}
		if slices.Contains(c.slots, applied) {
			return nil
		}
		c.slots = append(c.slots, applied)
		if route.Overlay != nil {
			c.slots = append(c.slots, Slot{Overlay: route.Overlay})
		}
		needed := false
		for _, d := range demands {
			// Only the users in the same overlay may follow a name that Kustomize has changed.
			if d.Cluster == route.Cluster && (built == id || d.Overlay == route.Overlay) {
				c.serve(d, route, built)
				needed = true
			}
		}
		c.score.ignored = c.score.ignored || route.isIgnored()
		c.score.renamed = c.score.renamed || built != id || c.score.ignored
		c.score.unneeded = c.score.unneeded || !needed
	}
	c.score.demands, c.score.depth = len(c.Serves), strings.Count(path.Join("/", f.Dir, "any.yaml"), "/")
	return c
}

func (c *Candidate) serve(d *Demand, route Route, built manifest.ID) {
	c.Serves[d] = cmp.Or(c.Serves[d], built)
	c.score.otherOverlay = c.score.otherOverlay || (route.Overlay != nil && d.Overlay != route.Overlay)
	for _, o := range d.Users {
		inPlainFolder := route.Layer == nil && tree.Within(o.Origin.File.Path, c.Dir)
		if inPlainFolder || (route.Layer != nil && o.Built != nil && o.Built.Layer.Within(route.Layer)) {
			c.score.usersWithin++
		}
	}
}

func (r Route) isIgnored() bool {
	for l := r.Layer; l != nil; l = l.Parent {
		if l.Spec.CommonAnnotations != nil && edit.IgnoreMode(manifest.Get(l.Node, l.Key("commonAnnotations"))) == edit.Ignored {
			return true
		}
	}
	return false
}

// Meets reports whether the candidate serves a demand.
func (c *Candidate) Meets(d *Demand) bool {
	_, served := c.Serves[d]
	return served
}

// Candidates returns the folders near the demands, best first. Those in a submodule are left out.
func (all *Folders) Candidates(id manifest.ID, demands []*Demand) (candidates []*Candidate) {
	seen := map[*Folder]bool{nil: true}
	consider := func(f *Folder) {
		if seen[f] {
			return
		}
		seen[f] = true
		if c := f.Candidate(id, demands); c != nil && !all.repo.IsReadOnly(f.Dir) {
			candidates = append(candidates, c)
		}
	}
	for _, d := range demands {
		for _, f := range all.plain[d.Cluster] {
			consider(f)
		}
		for _, o := range d.Cluster.Overlays {
			if !o.Failed {
				consider(all.listed[o.Root])
			}
		}
		for _, o := range d.Users {
			if o.Built != nil {
				for l := o.Built.Layer; l != nil; l = l.Parent {
					consider(all.listed[l.Kustomization])
				}
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b *Candidate) int { return cmp.Or(a.score.compare(b.score), cmp.Compare(a.Dir, b.Dir)) })
	return candidates
}

// maxTries bounds the search of Choose, which in theory is exponential and in practice never turns back.
const maxTries = 100_000

// Choose picks the earliest candidates that together serve every demand, and that share no slot with each other or
// with the taken ones. It adds their slots to taken. It reports false if there are none.
func Choose(candidates []*Candidate, demands []*Demand, taken map[Slot]bool) (chosen []*Candidate, ok bool) {
	tries := 0
	mark := func(c *Candidate, isTaken bool) {
		for _, s := range c.slots {
			taken[s] = isTaken
		}
	}
	var search func(open []*Demand) bool
	search = func(open []*Demand) bool {
		if len(open) == 0 {
			return true
		}
		for _, c := range candidates {
			if tries == maxTries || !c.Meets(open[0]) || slices.ContainsFunc(c.slots, func(s Slot) bool { return taken[s] }) {
				continue
			}
			tries++
			mark(c, true)
			chosen = append(chosen, c)
			if search(slices.DeleteFunc(slices.Clone(open), c.Meets)) {
				return true
			}
			mark(c, false)
			chosen = chosen[:len(chosen)-1]
		}
		return false
	}
	ok = search(demands)
	return chosen, ok
}

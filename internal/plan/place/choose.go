package place

import (
	"cmp"
	"maps"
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
	id     manifest.ID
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

func byCluster(demands []*Demand) map[*inventory.Cluster][]*Demand {
	grouped := map[*inventory.Cluster][]*Demand{}
	for _, d := range demands {
		grouped[d.Cluster] = append(grouped[d.Cluster], d)
	}
	return grouped
}

// Candidate returns how the folder would serve an object, or nil if some cluster would get the object twice.
func (f *Folder) Candidate(id manifest.ID, demands []*Demand) *Candidate {
	return f.candidate(id, byCluster(demands))
}

func (f *Folder) candidate(id manifest.ID, demands map[*inventory.Cluster][]*Demand) *Candidate {
	routes := f.summarise()
	if routes.appliesTwice(id) {
		return nil
	}
	c := &Candidate{Folder: f, Serves: map[*Demand]manifest.ID{}, id: id}
	clusters, needed := maps.Keys(demands), 0
	if len(routes.byCluster) < len(demands) {
		clusters = maps.Keys(routes.byCluster)
	}
	for cluster := range clusters {
		for _, route := range routes.byCluster[cluster] {
			if c.serveAll(demands[cluster], route) {
				needed++
			}
		}
	}
	c.score.ignored, c.score.unneeded = routes.ignored, needed < len(f.Routes)
	c.score.renamed = routes.ignored || slices.ContainsFunc(routes.renaming, func(r Route) bool { return r.Rename(id) != id })
	c.score.demands, c.score.depth = len(c.Serves), strings.Count(path.Join("/", f.Dir, "any.yaml"), "/")
	return c
}

// serveAll takes the demands of a route's cluster, and reports whether the route serves any.
func (c *Candidate) serveAll(demands []*Demand, route Route) (needed bool) {
	built := route.Rename(c.id)
	for _, d := range demands {
		// Only the users in the same overlay may follow a name that Kustomize has changed.
		if built == c.id || d.Overlay == route.Overlay {
			c.serve(d, route, built)
			needed = true
		}
	}
	return needed
}

// slots returns those that the object would take on one of its routes.
func (c *Candidate) slots(route Route) []Slot {
	applied := Slot{Cluster: route.Cluster, ID: route.Rename(c.id)}
	if route.Overlay == nil {
		return []Slot{applied}
	}
	return []Slot{applied, {Overlay: route.Overlay}}
}

func (c *Candidate) clashes(taken map[Slot]bool) bool {
	return slices.ContainsFunc(c.Routes, func(route Route) bool {
		return slices.ContainsFunc(c.slots(route), func(s Slot) bool { return taken[s] })
	})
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
	seen, grouped := map[*Folder]bool{nil: true}, byCluster(demands)
	consider := func(f *Folder) {
		if seen[f] {
			return
		}
		seen[f] = true
		if c := f.candidate(id, grouped); c != nil && !all.repo.IsReadOnly(f.Dir) {
			candidates = append(candidates, c)
		}
	}
	for _, d := range demands {
		if d == grouped[d.Cluster][0] {
			for _, f := range all.ofCluster(d.Cluster) {
				consider(f)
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

// ofCluster returns a cluster's plain folders, and those of its overlays.
func (all *Folders) ofCluster(c *inventory.Cluster) []*Folder {
	folders := slices.Clone(all.plain[c])
	for _, o := range c.Overlays {
		if !o.Failed {
			folders = append(folders, all.listed[o.Root])
		}
	}
	return folders
}

// maxTries bounds the search of Choose, which in theory is exponential and in practice never turns back.
const maxTries = 100_000

// Choose picks the earliest candidates that together serve every demand, and that share no slot with each other or
// with the taken ones. It adds their slots to taken. It reports false if there are none.
func Choose(candidates []*Candidate, demands []*Demand, taken map[Slot]bool) (chosen []*Candidate, ok bool) {
	return ChooseIf(candidates, demands, taken, func(*Candidate) bool { return true })
}

// ChooseIf is Choose among the candidates that pass a test. It tests only those that it comes to.
func ChooseIf(candidates []*Candidate, demands []*Demand, taken map[Slot]bool, usable func(*Candidate) bool) ([]*Candidate, bool) {
	var chosen []*Candidate
	serving, served, tries := Serving(candidates), map[*Demand]int{}, 0
	mark := func(c *Candidate, step int) {
		for _, route := range c.Routes {
			for _, s := range c.slots(route) {
				taken[s] = step > 0
			}
		}
		for d := range c.Serves {
			served[d] += step
		}
	}
	refused := map[*Candidate]bool{}
	var search func(open []*Demand) bool
	search = func(open []*Demand) bool {
		first := slices.IndexFunc(open, func(d *Demand) bool { return served[d] == 0 })
		if first < 0 {
			return true
		}
		for _, c := range serving[open[first]] {
			refused[c] = refused[c] || !usable(c)
			if refused[c] || tries == maxTries || c.clashes(taken) {
				continue
			}
			tries++
			mark(c, 1)
			chosen = append(chosen, c)
			if search(open[first:]) {
				return true
			}
			mark(c, -1)
			chosen = chosen[:len(chosen)-1]
		}
		return false
	}
	ok := search(demands)
	return chosen, ok
}

// Serving returns the candidates that serve each demand, in order.
func Serving(candidates []*Candidate) map[*Demand][]*Candidate {
	serving := map[*Demand][]*Candidate{}
	for _, c := range candidates {
		for d := range c.Serves {
			serving[d] = append(serving[d], c)
		}
	}
	return serving
}

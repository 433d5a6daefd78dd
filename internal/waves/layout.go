package waves

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// layout is the trees of all sides, laid out as one.
type layout struct {
	legacy *inventory.Repository
	// versions are in the order of the sides.
	versions []*version
	slots    map[slotID]*slot
	// placed holds the placements of each kustomization, by its folder, and owners who has it in its own place.
	placed map[string][]*placement
	owners map[string]*version
	forks  []fork
	// joined is true if no side needs anything of its own, so that no lock is needed.
	joined bool
}

// version is a side's trees, with each new file where only its own clusters get it.
type version struct {
	*side
	planned, written *tree.Tree
	repo             *inventory.Repository
	// origins holds, for each file that was moved so, where the conversion has it.
	origins    map[string]string
	signatures map[*overlay.Kustomization]string
}

// slotID is a file in its own place if fork is "", and otherwise in the fork of the side of that name.
type slotID struct{ fork, name string }

// slot is one file of the result.
type slot struct {
	slotID
	// from has the content, and sides names all that read it.
	from  *version
	sides []string
	// path is where it goes. For a kustomization, file and respelled are set if it points at forks.
	path      string
	file      *manifest.File
	respelled map[string]string
}

// placement is one copy of a kustomization, with the copies of what it reads.
type placement struct {
	from  *version
	k     *overlay.Kustomization
	fork  string
	files map[string]*slot
	bases map[string]*placement
}

// layOut gives each side its version of all that its clusters read. What lies in a cluster's sync paths cannot be
// forked. If sides disagree on such a file, the least converted has its way, and the check of the result says what the
// others lack.
func (w *wave) layOut() (*layout, error) {
	l := &layout{legacy: w.legacy, slots: map[slotID]*slot{}, placed: map[string][]*placement{}, owners: map[string]*version{}}
	for _, s := range w.sides {
		l.versions = append(l.versions, w.relocate(s))
	}
	for _, v := range l.versions {
		l.pin(v)
	}
	for _, v := range l.versions {
		for _, k := range v.roots() {
			owner := l.owners[k.Dir]
			l.share(v, l.place(owner, owner.repo.Graph.At(k.Dir)), map[*placement]bool{})
		}
	}
	l.joined = !l.versions[0].isLegacy() && !l.diverges()
	l.placeRest()
	return l, l.locate()
}

// roots returns the kustomizations that the side's clusters build.
func (v *version) roots() (roots []*overlay.Kustomization) {
	for _, o := range v.repo.Overlays {
		if slices.ContainsFunc(o.Clusters, v.has) {
			roots = append(roots, o.Root)
		}
	}
	return roots
}

// pin claims what a side's clusters read by its own name: their plain manifests, and their overlays' folders.
func (l *layout) pin(v *version) {
	for _, name := range l.pinned(v) {
		l.shareFile(v, l.slot("", name, v))
		if k := v.repo.Graph.At(path.Dir(name)); k != nil && k.File.Path == name && l.owners[k.Dir] == nil {
			l.owners[k.Dir] = v
		}
	}
	for _, k := range v.roots() {
		if l.owners[k.Dir] == nil {
			l.owners[k.Dir] = v
		}
	}
}

func (l *layout) pinned(v *version) (names []string) {
	clusters := subset.Where(l.legacy.Clusters, v.has)
	names = append(v.repo.Tree.Files(), l.legacy.Tree.Files()...)
	for _, other := range l.versions { // That a side lacks a new file is its version too.
		names = append(names, other.changed...)
	}
	names = subset.Where(names, func(name string) bool {
		return slices.ContainsFunc(clusters, func(c *inventory.Cluster) bool { return c.Scans(name) })
	})
	for _, repo := range slices.Compact([]*inventory.Repository{l.legacy, v.repo}) {
		for _, o := range repo.Objects {
			isApplied := !tree.Within(o.File(), inventory.SyncDir) && repo.TemplatesOf(o.File()) == nil
			if o.Overlay == nil && isApplied && slices.ContainsFunc(o.Clusters, v.has) {
				names = append(names, o.File())
			}
		}
	}
	for _, o := range l.legacy.Overlays {
		if v.isLegacy() && o.FluxPatch != nil && slices.ContainsFunc(o.Clusters, v.has) {
			names = append(names, o.FluxPatch.Path)
		}
	}
	return names
}

// slot returns the slot of a file, and gives it to a side if it is free.
func (l *layout) slot(fork, name string, v *version) *slot {
	id := slotID{fork, name}
	if l.slots[id] == nil {
		l.slots[id] = &slot{slotID: id, from: v}
	}
	return l.slots[id]
}

// shareFile has a side read a slot as it is. Comments, such as the markers of images, harm no other side and are kept.
func (l *layout) shareFile(v *version, s *slot) {
	if slices.Contains(s.sides, v.Name) {
		return
	}
	s.sides = append(s.sides, v.Name)
	theirs := s.from.repo.Tree
	if v != s.from && !overlay.IsKustomization(s.name) && !agree(theirs, v.repo.Tree, s.name) && agree(theirs, l.legacy.Tree, s.name) &&
		sameData(fileAt(theirs, s.name), fileAt(v.repo.Tree, s.name)) {
		s.from = v
	}
}

// share has a side read all that a placement does.
func (l *layout) share(v *version, p *placement, seen map[*placement]bool) {
	if seen[p] {
		return
	}
	seen[p] = true
	for _, s := range p.files {
		l.shareFile(v, s)
	}
	for _, base := range p.bases {
		l.share(v, base, seen)
	}
}

// place returns a copy of a kustomization that builds what it does for a side. That is a fork only if it must be.
func (l *layout) place(v *version, k *overlay.Kustomization) *placement {
	if l.owners[k.Dir] == nil {
		l.owners[k.Dir] = v
	}
	if owner := l.owners[k.Dir]; owner != v {
		l.place(owner, owner.repo.Graph.At(k.Dir))
	}
	for _, p := range l.placed[k.Dir] {
		if p.from == v || p.from.signature(p.k) == v.signature(k) {
			return p
		}
	}
	p := &placement{from: v, k: k, files: map[string]*slot{}, bases: map[string]*placement{}}
	if l.owners[k.Dir] != v {
		p.fork = v.Name
	}
	l.placed[k.Dir] = append(l.placed[k.Dir], p)
	files, bases := inputs(v.repo, k)
	for _, name := range files {
		p.files[name] = l.placeFile(p, name)
	}
	for _, base := range bases {
		p.bases[base.Dir] = l.place(v, base)
	}
	return p
}

// placeFile returns the copy of a file for a placement. Kustomize reads no file outside a kustomization's folder, so a
// fork also gets those that have not changed.
func (l *layout) placeFile(p *placement, name string) *slot {
	if p.fork == "" || !tree.Within(name, p.k.Dir) {
		s := l.slot("", name, p.from)
		isPinned := p.fork == "" && slices.Contains(s.sides, p.from.Name)
		if isPinned || name == p.k.File.Path || agree(s.from.repo.Tree, p.from.repo.Tree, name) {
			return s
		}
	}
	return l.slot(p.from.Name, name, p.from)
}

// signature is equal for two versions of a kustomization that read the same bytes.
func (v *version) signature(k *overlay.Kustomization) string {
	if known, ok := v.signatures[k]; ok {
		return known
	}
	v.signatures[k] = "" // A kustomization may include itself.
	hash := sha256.New()
	files, bases := inputs(v.repo, k)
	for _, name := range files {
		raw, _ := v.repo.Tree.Read(name) // A file that cannot be read is the same for every side.
		fmt.Fprintf(hash, "%s %d %s", name, len(raw), raw)
	}
	for _, base := range bases {
		fmt.Fprint(hash, v.signature(base))
	}
	v.signatures[k] = string(hash.Sum(nil))
	return v.signatures[k]
}

// diverges reports whether a side has a file elsewhere than in its place, or reads another side's version of one.
func (l *layout) diverges() bool {
	for _, v := range l.versions {
		for _, s := range l.slots {
			if s.fork != "" || (slices.Contains(s.sides, v.Name) && !agree(s.from.repo.Tree, v.repo.Tree, s.name)) {
				return true
			}
		}
		if len(v.origins) > 0 {
			return true
		}
	}
	return false
}

// placeRest decides on the changed files that no cluster reads afterwards, such as deleted ones and sync objects. Each
// follows the first side that it concerns. One that concerns none waits for the last wave.
func (l *layout) placeRest() {
	repos := []*inventory.Repository{l.legacy}
	var changed []string
	for _, v := range l.versions {
		repos, changed = append(repos, v.side.repo), append(changed, v.changed...)
	}
	read := readersOf(slices.Compact(repos)...)
	for _, name := range changed {
		isPlaced := func(v *version) bool {
			return l.slots[slotID{v.Name, name}] != nil && !l.legacy.Tree.IsFile(name)
		}
		if l.slots[slotID{"", name}] != nil || slices.ContainsFunc(l.versions, isPlaced) {
			continue
		}
		clusters := read.concerned(name, l.legacy.Clusters)
		if t := l.legacy.TemplatesOf(name); t != nil { // It goes with the clusters that get what is made from it.
			clusters = read.concerned(path.Clean(t.Into), l.legacy.Clusters)
		}
		i := slices.IndexFunc(l.versions, func(v *version) bool { return overlaps(v.Clusters, clusters) })
		if i < 0 && l.joined {
			i = len(l.versions) - 1
		}
		if i >= 0 {
			l.shareFile(l.versions[i], l.slot("", name, l.versions[i]))
		}
	}
}

// files returns the result, by path.
func (l *layout) files() map[string]*manifest.File {
	files := map[string]*manifest.File{}
	for _, s := range l.slots {
		if s.file != nil {
			files[s.path] = s.file
		} else if s.fork != "" || !agree(s.from.repo.Tree, l.legacy.Tree, s.name) {
			files[s.path] = fileAt(s.from.repo.Tree, s.name)
		}
	}
	return files
}

// sorted returns the slots in the order of their paths.
func (l *layout) sorted() []*slot {
	byPath := map[string]*slot{}
	for _, s := range l.slots {
		byPath[s.path] = s
	}
	var slots []*slot
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		slots = append(slots, byPath[name])
	}
	return slots
}

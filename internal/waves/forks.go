package waves

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// locate gives each slot its path, and points each kustomization at the copies that it is to read.
func (l *layout) locate() error {
	forks := map[string]*fork{}
	for _, s := range l.slots {
		s.path = s.name
		if s.fork == "" {
			continue
		}
		of := l.forkedFolder(s)
		folder := of + "-" + s.fork
		if of == "." {
			folder = s.fork
		}
		if forks[folder] == nil {
			forks[folder] = &fork{Folder: folder, Of: of}
		}
		s.path = path.Join(folder, tree.Rel(of, s.name))
		forks[folder].Sides = subset.SortedSet(append(forks[folder].Sides, s.sides...))
	}
	taken := append(l.legacy.Tree.Files(), l.legacy.Tree.Links()...)
	for _, folder := range slices.Sorted(maps.Keys(forks)) {
		if slices.ContainsFunc(taken, func(name string) bool { return tree.Within(name, folder) }) {
			return fmt.Errorf("%s is in the way of a fork of %s; rename it or, if an earlier wave wrote it, restore %s from Git",
				folder, forks[folder].Of, LockFile)
		}
		l.forks = append(l.forks, *forks[folder])
	}
	for _, dir := range slices.Sorted(maps.Keys(l.placed)) {
		for _, p := range l.placed[dir] {
			if err := p.point(); err != nil {
				return err
			}
		}
	}
	return nil
}

// forkedFolder returns the folder whose fork holds a file: the outermost one that is a forked kustomization's, or that
// a cluster reads as plain manifests. The fork lies beside that, so that no cluster comes upon it.
func (l *layout) forkedFolder(s *slot) string {
	folder := path.Dir(s.name)
	for dir := folder; dir != "."; dir = path.Dir(dir) {
		isForked := slices.ContainsFunc(l.placed[dir], func(p *placement) bool { return p.fork == s.fork })
		if isForked || slices.ContainsFunc(l.legacy.Clusters, func(c *inventory.Cluster) bool { return slices.Contains(c.Scanned, dir) }) {
			folder = dir
		}
	}
	return folder
}

func (p *placement) own() *slot { return p.files[p.k.File.Path] }

// dir is the folder from which the copy's paths count.
func (p *placement) dir() string {
	if p.fork == "" {
		return p.k.Dir
	}
	return path.Dir(p.own().path)
}

// point respells the paths of a kustomization that no longer lead to the right copy.
func (p *placement) point() error {
	file, respelled, err := respell(p.k.File, func(name string) string {
		resolved, _ := p.from.repo.Tree.Resolve(path.Join(p.k.Dir, name))
		var target string
		if base := p.bases[resolved]; base != nil {
			target = base.dir()
		} else if s := p.files[resolved]; s != nil {
			target = s.path
		} else {
			return name
		}
		if (p.fork == "" && target == resolved) || path.Join(p.dir(), name) == target {
			return name
		}
		return tree.Rel(p.dir(), target)
	})
	if len(respelled) > 0 {
		p.own().file, p.own().respelled = file, respelled
	}
	return err
}

// newLock records each file that a later run could not otherwise tell from a legacy one, or from one that people added.
func (w *wave) newLock(l *layout) *lock {
	next := &lock{Version: lockVersion, Forks: l.forks}
	for _, s := range w.converted() {
		next.Sides = append(next.Sides, s.lockedSide)
	}
	written := map[string]*fileCopy{}
	for _, c := range w.copies {
		written[c.origin()+"\x00"+digest(c.now)] = c
	}
	for _, s := range l.sorted() {
		if !l.needsEntry(s) {
			continue
		}
		origin := s.name
		if moved, ok := s.from.origins[s.name]; ok {
			origin = moved
		}
		legacy, planned := fileAt(w.legacy.Tree, origin), fileAt(s.from.planned, s.name)
		f := lockedFile{
			Path: s.path, Sides: s.sides, Respelled: s.respelled, Before: textOf(fileAt(w.legacy.Tree, s.path)),
			Legacy: digest(legacy), Planned: digest(planned), Written: digest(fileAt(s.from.written, s.name)),
		}
		if origin != s.path {
			f.Of = origin
		}
		if f.Planned != f.Legacy {
			f.After = textOf(planned)
		}
		if was := written[origin+"\x00"+digest(fileAt(s.from.repo.Tree, s.name))]; was != nil && was.isAsWritten() {
			f.Written = was.Written // What an earlier run made with outside facts is still no edit by hand.
		}
		if f.Written == f.Planned {
			f.Written = ""
		}
		next.Files = append(next.Files, f)
	}
	return next
}

func (l *layout) needsEntry(s *slot) bool {
	now, legacy := s.from.repo.Tree, l.legacy.Tree
	switch {
	case s.fork != "", s.file != nil, l.slots[slotID{legacySide, s.name}] != nil:
		return true
	case !agree(now, legacy, s.name), !agree(s.from.planned, legacy, s.name):
		return true
	}
	return !slices.Contains(s.sides, legacySide) && mentionsFluxV2(now, s.name)
}

package merge

import (
	"cmp"
	"slices"

	"github.com/pmezard/go-difflib/difflib"

	"fluxmigrate/internal/subset"
)

// side is one of the two versions that came from the base.
type side int

const (
	editedSide side = iota
	freshSide
)

// change puts items in the place of base[from:to].
type change struct {
	from, to int
	items    []string
	by       side
}

// changes lists what turns one sequence into another.
func changes(base, other []string) (all []change) {
	for _, op := range difflib.NewMatcherWithJunk(base, other, false, nil).GetOpCodes() {
		if op.Tag != 'e' {
			all = append(all, change{from: op.I1, to: op.I2, items: other[op.J1:op.J2]})
		}
	}
	return all
}

// itemChanges is changes, with each run that keeps its length divided into its items.
func itemChanges(base, other []string, by side) (all []change) {
	for _, c := range changes(base, other) {
		if c.to-c.from != len(c.items) {
			all = append(all, change{c.from, c.to, c.items, by})
			continue
		}
		for i := range c.items {
			all = append(all, change{c.from + i, c.from + i + 1, c.items[i : i+1], by})
		}
	}
	return all
}

// sequenceMerge is the result of merging two versions of a sequence of lines or items.
type sequenceMerge struct {
	items []string
	// overlaps is true if both versions change one item, and crowded if both add items at one place.
	overlaps, crowded bool
}

// mergeSequences makes the changes of both versions. Unlike Git, it has no conflict for changes that only touch. Where
// they overlap, only the winner's are made.
func mergeSequences(base, edited, fresh []string, winner side) (m sequenceMerge) {
	all := slices.Concat(itemChanges(base, fresh, freshSide), itemChanges(base, edited, editedSide))
	slices.SortStableFunc(all, func(a, b change) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	all = slices.CompactFunc(all, func(a, b change) bool { return a.from == b.from && a.to == b.to && slices.Equal(a.items, b.items) })
	at := 0
	for i := 0; i < len(all); {
		next, end := i+1, all[i].to
		for ; next < len(all) && all[next].from < end; next++ {
			end = max(end, all[next].to)
		}
		m.overlaps = m.overlaps || next > i+1
		m.crowded = m.crowded || (i > 0 && all[i-1].from == all[i].to)
		for _, c := range all[i:next] {
			if next == i+1 || c.by == winner {
				m.items, at = append(append(m.items, base[at:c.from]...), c.items...), c.to
			}
		}
		i = next
	}
	m.items = append(m.items, base[at:]...)
	return m
}

// mergeOrder returns the keys of both versions in the fresh order, or in the edited one if that is no longer the base's.
// A key that only the other version has follows the one that it follows there. clash is true if each has a new order.
func mergeOrder[K comparable](base, edited, fresh []K) (keys []K, clash bool) {
	first, second := fresh, edited
	if isReordered(base, edited) {
		first, second = edited, fresh
		clash = isReordered(base, fresh) && isReordered(edited, fresh)
	}
	keys = slices.Clone(first)
	at := 0
	for _, key := range second {
		if i := slices.Index(keys, key); i >= 0 {
			at = i + 1
		} else {
			keys, at = slices.Insert(keys, at, key), at+1
		}
	}
	return keys, clash
}

// isReordered reports whether the keys that two lists share come in different orders.
func isReordered[K comparable](a, b []K) bool {
	shared := func(own, other []K) []K {
		return subset.Where(own, func(key K) bool { return slices.Contains(other, key) })
	}
	return !slices.Equal(shared(a, b), shared(b, a))
}

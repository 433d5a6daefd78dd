package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// diffLine is one line of a hunk. number is its line in the earlier file, and 0 for one that is added.
type diffLine struct {
	text   string
	number int
}

func (l diffLine) isChange() bool {
	return strings.HasPrefix(l.text, "+") || strings.HasPrefix(l.text, "-")
}
func (l diffLine) isSeparator() bool { return len(l.text) > 0 && strings.HasPrefix(l.text[1:], "---") }

// splitHunks cuts a diff's hunks between YAML documents. In a file of many releases, one hunk may run from the first to the last.
func splitHunks(c Change) pageFile {
	file := pageFile{File: inert(c.File), Action: c.Action, Clusters: each(c.Clusters, inert), Hunks: []string{}}
	for _, hunk := range readHunks(inertLines(c.Diff)) {
		for _, part := range splitDocuments(hunk) {
			if slices.ContainsFunc(part, diffLine.isChange) {
				file.add(part)
			}
		}
	}
	return file
}

func (f *pageFile) add(hunk []diffLine) {
	var from, to int
	for _, l := range hunk {
		if l.number > 0 && !l.isSeparator() {
			from, to = cmp.Or(from, l.number), l.number
		}
	}
	text := strings.Join(each(hunk, func(l diffLine) string { return l.text }), "\n")
	if i := slices.IndexFunc(hunk, func(l diffLine) bool { return l.number > 0 }); i >= 0 {
		text = fmt.Sprintf("@@ line %d\n%s", hunk[i].number, text)
	}
	if from > 0 {
		f.placed = append(f.placed, len(f.Hunks))
	}
	f.Hunks, f.lines = append(f.Hunks, text), append(f.lines, [2]int{from, to})
}

func readHunks(diff string) [][]diffLine {
	hunks, next := [][]diffLine{nil}, 0
	for text := range strings.Lines(diff) {
		line := diffLine{text: strings.TrimSuffix(text, "\n")}
		if header, ok := strings.CutPrefix(text, "@@ -"); ok {
			number, _, _ := strings.Cut(strings.ReplaceAll(header, ",", " "), " ")
			next, _ = strconv.Atoi(number) // Without one, the hunk is only shown with its file.
			hunks = append(hunks, nil)
			continue
		}
		if text[0] == ' ' || text[0] == '-' {
			line.number, next = next, next+1
		}
		hunks[len(hunks)-1] = append(hunks[len(hunks)-1], line)
	}
	return hunks
}

// splitDocuments cuts a hunk at the separators of the earlier file. New documents stay with the one that they follow.
func splitDocuments(hunk []diffLine) [][]diffLine {
	parts := [][]diffLine{nil}
	add := func(lines ...[]diffLine) {
		parts[len(parts)-1] = append(parts[len(parts)-1], slices.Concat(lines...)...)
	}
	cut := func() { parts = append(parts, nil) }
	for len(hunk) > 0 {
		// A step is an unchanged line, the removed lines after it, and then the added ones.
		var kept, removed, added []diffLine
		if !hunk[0].isChange() {
			kept, hunk = hunk[:1], hunk[1:]
		}
		removed, hunk = takeMarked(hunk, "-")
		added, hunk = takeMarked(hunk, "+")
		lastRemoved, lastAdded := lastSeparator(removed), lastSeparator(added)
		switch {
		case lastRemoved >= 0 && lastAdded >= 0:
			add(kept, removed[:lastRemoved], added[:lastAdded])
			cut()
			add(removed[lastRemoved:], added[lastAdded:])
		case lastSeparator(kept) >= 0 && lastAdded >= 0:
			add(kept, added[:lastAdded])
			cut()
			add(added[lastAdded:lastAdded+1], removed, added[lastAdded+1:])
		case lastSeparator(kept) >= 0:
			cut()
			add(kept, removed, added)
		default:
			add(kept, removed, added)
		}
	}
	return parts
}

// takeMarked returns the first lines, as long as they have a mark, and the rest.
func takeMarked(lines []diffLine, mark string) (marked, rest []diffLine) {
	n := 0
	for n < len(lines) && strings.HasPrefix(lines[n].text, mark) {
		n++
	}
	return lines[:n], lines[n:]
}

// lastSeparator returns an index, or -1.
func lastSeparator(lines []diffLine) int {
	for i, l := range slices.Backward(lines) {
		if l.isSeparator() {
			return i
		}
	}
	return -1
}

package report

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
)

const fewestRows = 3

// tableRows is how many rows a breakdown gets at a level of detail.
func tableRows(level int, verbose bool) int {
	switch {
	case verbose:
		return math.MaxInt
	case level < 2:
		return 8
	}
	return fewestRows
}

// readiness says what to do first, and where the work is.
func (s *screen) readiness(r *Report, rows int) {
	for i, a := range first(r.firstActions(), rows) {
		if i == 0 {
			s.add("")
			s.add(s.paint(bold, "Do first"))
		}
		s.add(fmt.Sprintf("  %d. %s %s", i+1, inert(a.Title), s.paint(faint, "("+a.Gain()+")")))
	}
	tables, width := r.usefulBreakdowns(), len("Namespace")
	if len(tables) == 3 && rows == fewestRows {
		tables = slices.Delete(tables, 1, 2) // The clusters stand in for their overlays.
	}
	for _, b := range tables {
		for _, row := range first(b.Rows, rows) {
			width = max(width, utf8.RuneCountInString(inert(row.Name)))
		}
	}
	for i, b := range tables {
		if i == 0 {
			s.add("")
			s.add(s.paint(bold, fmt.Sprintf("%-*s", width+2, b.Title)) + s.paint(faint, "  ready  check  blocked  Flux v2"))
		} else {
			s.add(s.paint(bold, b.Title))
		}
		for j, row := range first(b.Rows, rows) {
			n := counts(row.Counts)
			line := fmt.Sprintf("  %-*s  %5d  %5d  %7d  %7d", width, inert(row.Name), n.Ready, n.Check, n.Blocked, n.Migrated)
			if j == rows-1 && len(b.Rows) > rows {
				line += s.paint(faint, fmt.Sprintf("   and %d more", len(b.Rows)-rows))
			}
			s.add(line)
		}
	}
}

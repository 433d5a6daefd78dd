package report

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
)

const fewestRows = 3

// tableRows is how many rows a breakdown gets at a zoom level.
func tableRows(zoom int, verbose bool) int {
	switch {
	case verbose:
		return math.MaxInt
	case zoom < 2:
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
	tables, width := r.telling(), len("Namespace")
	if len(tables) == 3 && rows == fewestRows {
		tables = slices.Delete(tables, 1, 2) // The clusters stand in for their overlays.
	}
	for _, b := range tables {
		for _, row := range first(b.Rows, rows) {
			width = max(width, utf8.RuneCountInString(inert(row.Name)))
		}
	}
	for i, b := range tables {
		header := s.paint(bold, fmt.Sprintf("%-*s", width+2, b.Title))
		if i == 0 {
			s.add("")
			header += s.paint(faint, "  ready  check  blocked  Flux v2")
		} else {
			header = s.paint(bold, b.Title)
		}
		s.add(header)
		for j, row := range first(b.Rows, rows) {
			line := fmt.Sprintf("  %-*s  %5d  %5d  %7d  %7d", width, inert(row.Name), row.Counts[0], row.Counts[1], row.Counts[2], row.Counts[3])
			if j == rows-1 && len(b.Rows) > rows {
				line += s.paint(faint, fmt.Sprintf("   and %d more", len(b.Rows)-rows))
			}
			s.add(line)
		}
	}
}

// stored lists the Helm releases that no manifest stands for.
func (s *screen) stored(live *Live) {
	if live == nil {
		return
	}
	for _, release := range live.Unowned {
		s.add("unowned   " + inert(release.describe()))
	}
}

package report

import (
	"fmt"
	"unicode/utf8"
)

const fewestRows = 3

// tables says where the work is, with at most so many rows in each.
func (s *screen) tables(tables []breakdown, rows int) {
	if rows == 0 {
		return
	}
	width := len("Namespace")
	if len(tables) == 3 && rows == fewestRows {
		tables = []breakdown{tables[0], tables[2]} // The clusters stand in for their overlays.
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

package mask

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// Hunks returns the hunks that lead from one text to the other, with every value.
func Hunks(before, after string) string {
	unified := string(diff.Diff("a", []byte(lineBreaks.Replace(before)), "b", []byte(lineBreaks.Replace(after))))
	if at := strings.Index(unified, "\n@@ "); at >= 0 {
		return unified[at+1:]
	}
	return ""
}

// row is one line of a diff.
type row struct {
	// mark is ' ', '-' or '+'. before and after count the lines of each side above this one.
	mark          byte
	before, after int
	text          string
	omitted       bool
}

// longestGap is how many omitted lines in a row are shown as stars. More than that end the hunk.
const longestGap = 2

// Diff is Hunks with no value and no comment. A value that has changed is shown by its key. The numbers are those of the
// real lines.
func Diff(file, before, after string) string {
	before, after = lineBreaks.Replace(before), lineBreaks.Replace(after)
	hunks := rowsOf(Hunks(before, after))
	sides := map[byte]side{'-': newSide(file, before, after), '+': newSide(file, after, before)}
	for _, r := range slices.Concat(hunks...) {
		if isChange(r) {
			sides[r.mark].changed[r.index()] = true
		}
	}
	var out strings.Builder
	for _, rows := range hunks {
		for i, r := range rows {
			mark := r.mark
			if mark == ' ' {
				mark = '-'
			}
			rows[i].text, rows[i].omitted = sides[mark].text(r.index())
			// A line that is the same on both sides may have become a value on one.
			if r.mark == ' ' && sides['+'].lines[r.after].shown != sides['-'].lines[r.before].shown {
				rows[i].text, rows[i].omitted = stars, true
			}
			repeats := i > 0 && isChange(r) && rows[i-1].mark == r.mark && rows[i-1].text == rows[i].text
			rows[i].omitted = rows[i].omitted || (repeats && strings.HasSuffix(rows[i].text, stars))
		}
		writeHunks(&out, rows)
	}
	return out.String()
}

func isChange(r row) bool { return r.mark != ' ' }

// index is the row's line on its own side.
func (r row) index() int {
	if r.mark == '+' {
		return r.after
	}
	return r.before
}

func rowsOf(unified string) (hunks [][]row) {
	var next row
	for text := range strings.Lines(unified) {
		switch next.mark = text[0]; next.mark {
		case '@':
			var count int
			_, _ = fmt.Sscanf(text, "@@ -%d,%d +%d", &next.before, &count, &next.after) // The library writes no other form.
			next.before, next.after = max(next.before-1, 0), max(next.after-1, 0)
			hunks = append(hunks, nil)
		case ' ', '-', '+':
			hunks[len(hunks)-1] = append(hunks[len(hunks)-1], next)
			next = next.following()
		}
	}
	return hunks
}

// following has the numbers of the row below r.
func (r row) following() row {
	if r.mark != '+' {
		r.before++
	}
	if r.mark != '-' {
		r.after++
	}
	return r
}

// side is one version of a file.
type side struct {
	lines   []line
	changed map[int]bool
	// alone is true if the other version is no file.
	alone bool
}

func newSide(file, text, other string) side {
	return side{lines: linesOf(file, text), changed: map[int]bool{}, alone: other == ""}
}

// text returns what stands for a line. Values that come or go as a whole, as with their file, have not changed.
func (s side) text(index int) (text string, omitted bool) {
	l := s.lines[index]
	switch {
	case l.shown != "" || (l.blank && l.byKey == ""):
		return l.shown, false
	case !s.changed[index] || (l.opener >= 0 && s.changed[l.opener]):
		return stars, true
	case l.byKey != "" && !s.alone:
		return l.byKey, false
	}
	return stars, false
}

// writeHunks splits a hunk at each long gap, and leaves out the parts with no change.
func writeHunks(out *strings.Builder, rows []row) {
	start := 0
	for i := range len(rows) + 1 {
		isGap := i+longestGap < len(rows) && !slices.ContainsFunc(rows[i:i+longestGap+1], func(r row) bool { return !r.omitted })
		if isGap || i == len(rows) {
			writeHunk(out, rows[start:i])
			start = i
		}
	}
}

func writeHunk(out *strings.Builder, rows []row) {
	for len(rows) > 0 && rows[0].omitted {
		rows = rows[1:]
	}
	for len(rows) > 0 && rows[len(rows)-1].omitted {
		rows = rows[:len(rows)-1]
	}
	if !slices.ContainsFunc(rows, isChange) {
		return
	}
	first, end := rows[0], rows[len(rows)-1].following()
	fmt.Fprintf(out, "@@ -%s +%s @@\n", span(first.before, end.before), span(first.after, end.after))
	for _, r := range rows {
		out.WriteString(string(r.mark) + r.text + "\n")
	}
}

// span gives the line above, where there is no line.
func span(from, to int) string {
	if from == to {
		return fmt.Sprintf("%d,0", from)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}

// Package mask keeps values out of the diffs of a report.
//
// No pattern recognises every secret, so it goes the other way: it shows the settings of Flux and Kustomize, which it knows
// by name, and nothing else. The result is for people to read, never to be applied.
package mask

import (
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/rules"
)

// stars stands in for what is left out.
const stars = "***"

// line is what a report may show of one line of a file.
type line struct {
	// shown is the line up to its first value or comment, with stars for the rest. It is "" if nothing is left.
	shown string
	// byKey stands for a line within values if that has changed, as in "image.tag: ***".
	byKey string
	// opener is the index of the line that names the values, or -1 if the whole document is values.
	opener int
	blank  bool
}

var (
	// These are all the line breaks that YAML's parser counts.
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")
	comment    = regexp.MustCompile(`(^|\s)#`)
	// imageMarker is the one comment that is a setting.
	imageMarker = regexp.MustCompile(`\s# \{"\$imagepolicy": "[a-z0-9.-]+:[a-z0-9.-]+(:name|:tag)?"\}$`)
)

// linesOf takes a file whose line breaks are LF.
func linesOf(name, text string) []line {
	r := newReader(text)
	r.file(name, text)
	lines := make([]line, len(r.lines))
	for i, seen := range r.lines {
		lines[i] = seen.masked()
		if i == 0 || seen.hasSetting || seen.byKey != "" || isDocumentMarker(seen.text) {
			continue
		}
		// A comment or the rest of a long string belongs to the values above it.
		lines[i].opener = lines[i-1].opener
		if !isComment(seen.text) {
			lines[i].byKey = lines[i-1].byKey
		}
	}
	return lines
}

func isComment(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "#") }

func isDocumentMarker(text string) bool { return strings.TrimSpace(text) == "---" }

func (s seenLine) masked() line {
	l := line{byKey: s.byKey, opener: s.opener, blank: strings.TrimSpace(s.text) == ""}
	marker := imageMarker.FindString(s.text)
	if l.byKey != "" {
		l.byKey += marker
	}
	if isDocumentMarker(s.text) {
		l.shown = s.text
	}
	if !s.hasSetting {
		return l
	}
	l.shown = strings.TrimSuffix(s.text, marker)
	if characters := []rune(l.shown); s.valuesFrom < len(characters) {
		l.shown = string(slices.Clip(characters[:s.valuesFrom])) + stars
	}
	if at := comment.FindStringIndex(l.shown); at != nil {
		l.shown = l.shown[:at[1]] + " " + stars
	}
	l.shown = rules.RedactURL(l.shown) + marker
	return l
}

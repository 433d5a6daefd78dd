package report

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
)

const textWidth = 116

// SGR parameters.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	yellow = "1;33"
	cyan   = "36"
)

var severityStyle = map[Severity]string{Blocker: red, Warning: yellow, Note: cyan}

// screen collects lines of text for a terminal or a log.
type screen struct {
	color bool
	lines []string
}

func (s *screen) paint(style, text string) string {
	if !s.color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (s *screen) severity(severity Severity) string {
	return s.paint(severityStyle[severity], string(severity))
}

func (s *screen) add(line string) { s.lines = append(s.lines, line) }

// paragraph wraps text under its label.
func (s *screen) paragraph(indent, label, text string) {
	if text == "" {
		return
	}
	hang := strings.Repeat(" ", len(label))
	width := uint(max(textWidth-len(indent)-len(label), 40)) //nolint:gosec // It is positive.
	for i, line := range strings.Split(wordwrap.WrapString(inert(text), width), "\n") {
		if i == 0 && label != "" {
			s.add(indent + s.paint(faint, label) + line)
		} else {
			s.add(indent + hang + line)
		}
	}
}

var paintCodes = regexp.MustCompile("\x1b\\[[\\d;]*m")

// height is the number of rows that the lines take in a terminal, which wraps the long ones.
func (s *screen) height() (rows int) {
	const columns = 132
	for _, line := range s.lines {
		rows += 1 + max(utf8.RuneCountInString(paintCodes.ReplaceAllString(line, ""))-1, 0)/columns
	}
	return rows
}

func (s *screen) String() string { return escapeCICommands(strings.Join(s.lines, "\n") + "\n") }

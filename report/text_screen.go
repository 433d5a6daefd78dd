package report

import (
	"strings"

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

func (s *screen) String() string { return escapeCICommands(strings.Join(s.lines, "\n") + "\n") }

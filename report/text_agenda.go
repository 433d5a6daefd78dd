package report

import (
	"fmt"
	"slices"
	"strings"
)

// agenda lists the decisions, the work and the notes.
func (s *screen) agenda(a agenda, d detail) {
	explained := first(a.workByUrgency(), d.explained)
	for _, part := range a.sections() {
		s.heading(part.title)
		for i, it := range part.items {
			if i > 0 && d.spaced {
				s.add("")
			}
			if it.Question != "" {
				s.add(fmt.Sprintf("%d. %s (%s) %s", i+1, s.paint(bold, inert(it.Question)), it.Extent(), s.ruleID(it)))
				s.decision(it, d)
				continue
			}
			s.itemHeading(it)
			if slices.Contains(explained, it) {
				s.work(it, d)
			}
		}
	}
	s.notes(a.Notes, d)
}

// workByUrgency is the order in which work gets room for more than its heading.
func (a agenda) workByUrgency() []*item {
	work := slices.Concat(a.Later, a.First)
	slices.SortStableFunc(work, func(x, y *item) int { return y.urgency() - x.urgency() })
	return append(work, a.Last...)
}

func (s *screen) itemHeading(it *item) {
	title := s.paint(bold, inert(it.Rule.Title))
	if len(it.Findings) > 1 || len(it.Releases) > 1 {
		title += " (" + it.Extent() + ")"
	}
	s.add(fmt.Sprintf("%s: %s %s", s.severity(it.Rule.Severity), title, s.ruleID(it)))
}

func (s *screen) ruleID(it *item) string { return s.paint(faint, "["+inert(it.Rule.ID)+"]") }

func (s *screen) decision(it *item, d detail) {
	if d.answers {
		s.paragraph("  ", "Likely: ", it.Answer)
	}
	shown := first(it.Settle, max(d.messages, 1))
	for i, line := range shown {
		line = inert(line) // It stays on one line, to be copied.
		if isSetting(line) {
			line += s.paint(faint, "  # in .migrate.yaml")
		}
		if i == len(shown)-1 && len(it.Settle) > len(shown) {
			line += s.paint(faint, fmt.Sprintf("  # and %d more", len(it.Settle)-len(shown)))
		}
		s.add("  " + s.paint(faint, "Settle: ") + line)
	}
	if d.messages > 0 {
		s.findings(it, d)
	}
}

// work gives an item's findings or, where there is no room for them, one line on the things to fix, and the remedy.
func (s *screen) work(it *item, d detail) {
	if d.messages > 0 || (d.blockers > 0 && it.Rule.Severity == Blocker) {
		d.messages = max(d.messages, d.blockers)
		s.findings(it, d)
		return
	}
	if it.Fixes[0].Subject != "" && len(it.Findings) > 1 {
		s.add("  " + s.paint(cyan, inert(it.subjects(textWidth-2))))
	} else {
		f, others := it.Fixes[0].Findings[0], len(it.Findings)-1
		if f.File != "" {
			f.Release = "" // The message needs the room.
		}
		s.located(f, others, clip(f.Message, max(textWidth-len(f.place())-len("   and 100 more: "), 40)))
	}
	if remedy := it.remedy(); commandStart.MatchString(remedy) {
		s.add("  " + s.paint(faint, "Fix: ") + inert(remedy))
	} else {
		s.paragraph("  ", "Fix: ", remedy)
	}
}

// findings lists an item's findings, with those of one thing to fix together.
func (s *screen) findings(it *item, d detail) {
	all := it.byMessage()
	shown, general := first(all, d.messages), false
	for i, m := range shown {
		s.message(m.Findings, d.places)
		switch isRepeated := i+1 < len(shown) && shown[i+1].Remedy == m.Remedy; {
		case m.Remedy == it.Rule.Remedy:
			general = true
		case m.Remedy != "" && !isRepeated && !it.isSettledBy(m.Remedy):
			// A remedy of its own often holds a command, which must stay on one line to be copied.
			s.add("    " + s.paint(faint, "Fix: ") + inert(m.Remedy))
		}
	}
	if hidden := countFindings(all[len(shown):]); hidden > 0 {
		s.add(s.paint(faint, fmt.Sprintf("  and %d more", hidden)))
	}
	if d.why {
		s.paragraph("  ", "Why: ", it.why())
	}
	if general && (d.why || it.Question == "") {
		s.paragraph("  ", "Fix: ", it.Rule.Remedy)
	}
}

func countFindings(fixes []*fix) (n int) {
	for _, own := range fixes {
		n += len(own.Findings)
	}
	return n
}

// message gives findings that have the same one, with at most so many places.
func (s *screen) message(findings []Finding, places int) {
	if len(findings) == 1 || places == 1 {
		s.located(findings[0], len(findings)-1, findings[0].Message)
		return
	}
	s.add("  " + inert(findings[0].Message))
	for _, f := range first(findings, places) {
		s.add("    " + s.paint(cyan, inert(f.place())))
	}
	if len(findings) > places {
		s.add(s.paint(faint, fmt.Sprintf("    and %d more", len(findings)-places)))
	}
}

// located gives a message after the place of a finding, and the number of other places.
func (s *screen) located(f Finding, others int, message string) {
	place := inert(f.place())
	if others > 0 {
		place += fmt.Sprintf(" and %d more", others)
	}
	if place != "" {
		place = s.paint(cyan, place) + ": "
	}
	s.add("  " + place + inert(message))
}

func (s *screen) notes(notes []*item, d detail) {
	if len(notes) == 0 || d.notes == countNotes {
		return
	}
	s.add("")
	for i, it := range notes {
		if i > 0 && d.spaced && d.notes == listNotes {
			s.add("")
		}
		s.itemHeading(it)
		if d.notes == listNotes {
			s.findings(it, d)
		}
	}
}

// abridge joins as many words as fit a width, but at least one, and counts the others.
func abridge(words []string, width int) string {
	const roomForCount = len(" and 1000 more")
	n, used := 0, 0
	for n < len(words) {
		used += len(words[n]) + len(", ")
		if n > 0 && used > width-roomForCount && (n < len(words)-1 || used > width) {
			return fmt.Sprintf("%s and %d more", strings.Join(words[:n], ", "), len(words)-n)
		}
		n++
	}
	return strings.Join(words, ", ")
}

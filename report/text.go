package report

import (
	"fmt"
	"io"
	"math"
	"strings"
)

// screenful is the number of lines that a text report tries to stay within.
const screenful = 60

// detail is how much of one rule's findings is shown.
type detail struct {
	messages, places int
	why              bool
}

var everything = detail{math.MaxInt, math.MaxInt, true}

// detailLevels go from everything to the least that is still useful. Notes give way first, blockers last.
var detailLevels = []map[Severity]detail{
	{Blocker: everything, Warning: everything, Note: everything},
	{Blocker: everything, Warning: {8, 3, true}, Note: {8, 1, false}},
	{Blocker: {12, 12, true}, Warning: {6, 1, false}, Note: {3, 1, false}},
	{Blocker: {12, 12, false}, Warning: {4, 1, false}},
	{Blocker: {8, 6, false}, Warning: {2, 1, false}},
}

func writeText(w io.Writer, r *Report, opts Options) error {
	groups := r.groups()
	var s *screen
	for i, level := range detailLevels {
		s = &screen{color: opts.Color}
		s.summary(r)
		if r.Command == "inspect" {
			s.readiness(r, tableRows(i, opts.Verbose))
		}
		s.charts(r.Charts, tableRows(i, opts.Verbose))
		if opts.Verbose {
			s.releases(r.Releases)
			for _, release := range r.unowned() {
				s.add("unowned   " + inert(release))
			}
		}
		s.findings(groups, level)
		if opts.Verbose {
			s.accepted(r.Accepted)
			s.notDeployed(r.NotDeployed)
		}
		if i > 0 {
			s.add("")
			s.add(s.paint(faint, "Shortened to fit. --verbose lists every finding; `migrate explain RULE` says more."))
		}
		// Below a few releases, the findings do not repeat, and shortening would only hide them.
		if opts.Verbose || len(s.lines) <= screenful || (len(r.Releases) <= 10 && len(r.Findings) <= 40) {
			break
		}
	}
	s.nextSteps(r.NextSteps)
	_, err := io.WriteString(w, s.String())
	return err
}

func (s *screen) summary(r *Report) {
	switch {
	case len(r.Releases) == 0, r.Command == ChartsCheck:
		s.add(s.paint(bold, inert(r.headline())))
	case r.Command == "verify":
		// All of it is too long for one line.
		title, totals := plural(len(r.Releases), "release")+":", r.totals()
		s.add(s.paint(bold, title) + " " + strings.Join(totals[:different], ", ") + ",")
		s.add(strings.Repeat(" ", len(title)+1) + strings.Join(totals[different:], ", "))
	default:
		s.add(fmt.Sprintf("%s %d ready, %d to check, %d blocked, %d already on Flux v2",
			s.paint(bold, plural(len(r.Releases), "release")+":"),
			r.count(Ready), r.count(Check), r.count(Blocked), r.count(Migrated)))
	}
	if r.Target != nil {
		s.paragraph("", "Target:   ", fmt.Sprintf("Flux %s, which needs Kubernetes %s or later", r.Target.Flux, r.Target.Kubernetes))
	}
	var names []string
	writes := r.Command == "convert" || r.Command == "resolve"
	for _, c := range r.Clusters {
		if c.Assumed && (c.Reached || !writes) {
			names = append(names, c.Name+" (assumed)")
		} else if c.Reached || !writes {
			names = append(names, c.Name)
		}
	}
	if !writes {
		s.paragraph("", "Clusters: ", strings.Join(names, ", "))
	} else {
		s.paragraph("", "Changes:  ", plural(len(r.Changes), "file"))
		s.paragraph("", "Reaches:  ", strings.Join(names, ", "))
	}
	for _, f := range r.facts() {
		s.paragraph("", fmt.Sprintf("%-10s", f.Label+":"), f.Text)
	}
	// Whoever converts has no use for the list of all that was left unread, but must know of a cluster's gaps.
	if r.Command == "inspect" || r.Command == ChartsCheck {
		s.paragraph("", "Not seen: ", strings.Join(r.unseen(), " "))
	} else if r.Live != nil {
		s.paragraph("", "Not seen: ", strings.Join(r.Live.Unseen, "; "))
	}
}

func (s *screen) releases(releases []Release) {
	if len(releases) > 0 {
		s.add("")
	}
	for _, r := range releases {
		line := fmt.Sprintf("%-8s  %s/%s  %s", r.word(), r.Namespace, r.Name, Finding{File: r.File, Line: r.Line}.position())
		if r.Overlay != "" {
			line += "  in " + r.Overlay
		}
		if r.Live != nil {
			line += "  (" + r.Live.describe() + ")"
		}
		s.add(inert(line))
	}
}

func (s *screen) findings(groups []*ruleGroup, level map[Severity]detail) {
	brief := false
	for _, g := range groups {
		d, shown := level[g.rule.Severity]
		if shown || !brief {
			s.add("")
		}
		brief = !shown
		title := s.paint(bold, inert(g.rule.Title))
		if g.count > 1 {
			title += fmt.Sprintf(" (%d)", g.count)
		}
		s.add(fmt.Sprintf("%s: %s %s", s.severity(g.rule.Severity), title, s.paint(faint, "["+inert(g.rule.ID)+"]")))
		if shown {
			s.group(g, d)
		}
	}
}

func (s *screen) group(g *ruleGroup, d detail) {
	general, hidden := false, 0
	for i, m := range g.messages {
		if i >= d.messages {
			hidden += len(m.findings)
			continue
		}
		s.message(m, d.places)
		if m.remedy == g.rule.Remedy {
			general = true
		} else if m.remedy != "" {
			// A remedy of its own often holds a command, which must stay on one line to be copied.
			s.add("    " + s.paint(faint, "Fix: ") + inert(m.remedy))
		}
	}
	if hidden > 0 {
		s.add(s.paint(faint, fmt.Sprintf("  and %d more", hidden)))
	}
	if d.why {
		s.paragraph("  ", "Why: ", g.rule.Why)
	}
	if general {
		s.paragraph("  ", "Fix: ", g.rule.Remedy)
	}
}

func (s *screen) message(m *messageGroup, places int) {
	place := func(f Finding) string { return inert(f.place()) }
	first := place(m.findings[0])
	if len(m.findings) == 1 || places == 1 {
		if len(m.findings) > 1 {
			first += fmt.Sprintf(" and %d more", len(m.findings)-1)
		}
		if first != "" {
			first = s.paint(cyan, first) + ": "
		}
		s.add("  " + first + inert(m.message))
		return
	}
	s.add("  " + inert(m.message))
	for i, f := range m.findings {
		if i == places {
			s.add(s.paint(faint, fmt.Sprintf("    and %d more", len(m.findings)-i)))
			break
		}
		s.add("    " + s.paint(cyan, place(f)))
	}
}

func (s *screen) accepted(findings []Finding) {
	if len(findings) > 0 {
		s.add("")
	}
	for _, f := range ordered(findings) {
		s.add(fmt.Sprintf("accepted: %s %s: %s", s.paint(faint, "["+inert(f.Rule)+"]"), s.paint(cyan, inert(f.place())), inert(f.Reason)))
	}
}

func (s *screen) nextSteps(steps []string) {
	if len(steps) == 0 {
		return
	}
	s.add("")
	s.add(s.paint(bold, "Next steps"))
	for i, step := range steps {
		s.paragraph("  ", fmt.Sprintf("%d. ", i+1), step)
	}
}

package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// screenful is the number of lines within which a text report stays, unless it is verbose.
const screenful = 60

// detail is how much a text report shows.
type detail struct {
	// messages limits those of an item, and places those of a message. With no messages, work gets one line on what to fix,
	// but a blocker keeps as many messages as blockers says.
	messages, places, blockers int
	// explained is how many items of work have more than their heading.
	explained int
	// rows limits each table.
	rows                 int
	why, answers, spaced bool
	notes                noteDetail
}

type noteDetail int

const (
	countNotes noteDetail = iota
	nameNotes
	listNotes
)

const unlimited = math.MaxInt

var everything = detail{
	messages: unlimited, places: unlimited, explained: unlimited, rows: unlimited,
	why: true, answers: true, spaced: true, notes: listNotes,
}

// shortenings give up one thing after another, the least useful first.
var shortenings = []func(*detail){
	func(d *detail) { d.rows = 8 },
	func(d *detail) { d.why = false },
	func(d *detail) { d.messages, d.places = 12, 6 },
	func(d *detail) { d.rows = fewestRows },
	func(d *detail) { d.spaced = false },
	func(d *detail) { d.notes = nameNotes },
	func(d *detail) { d.messages, d.places = 6, 1 },
	func(d *detail) { d.messages, d.blockers = 3, 6 },
	func(d *detail) { d.messages, d.blockers = 0, 3 },
	func(d *detail) { d.notes = countNotes },
	func(d *detail) { d.blockers = 0 },
	func(d *detail) { d.rows = 0 },
}

// textReport holds what is worked out once, however often the text is shortened.
type textReport struct {
	*Report
	opts   Options
	agenda agenda
	tables []breakdown
	head   *screen
}

func writeText(w io.Writer, r *Report, opts Options) error {
	t := textReport{Report: r, opts: opts, agenda: r.agenda(), head: &screen{color: opts.Color}}
	t.head.summary(r, opts.Verbose)
	if r.Command == "inspect" {
		t.tables = r.usefulBreakdowns()
	}
	s := t.fitted()
	s.nextSteps(r.NextSteps)
	_, err := io.WriteString(w, s.String())
	return err
}

// fitted returns the text with as much detail as fits a screen.
func (t textReport) fitted() *screen {
	d := everything
	if t.opts.Verbose {
		return t.draw(d)
	}
	d.messages, d.places = screenful, screenful // More would not fit.
	s := t.draw(d)
	if s.height() <= screenful {
		return s
	}
	const room = screenful - 1 // The last line says that it is shortened.
	for _, shorten := range shortenings {
		if s.height() > room {
			shorten(&d)
			s = t.draw(d)
		}
	}
	for d.explained = len(t.agenda.workByUrgency()); s.height() > room && d.explained > 0; {
		d.explained--
		s = t.draw(d)
	}
	if s.height() > room {
		d.answers = false
		s = t.draw(d)
	}
	rest := "every finding"
	if d.notes == countNotes && len(t.agenda.Notes) > 0 {
		rest += " and " + plural(len(t.agenda.Notes), "kind") + " of note"
	}
	if len(s.lines) < room {
		s.add("")
	}
	s.lines = first(s.lines, room)
	s.add(s.paint(faint, "Shortened to fit. --verbose lists "+rest+"; `migrate explain RULE` says more."))
	return s
}

func (t textReport) draw(d detail) *screen {
	s := &screen{color: t.opts.Color, lines: slices.Clone(t.head.lines)}
	s.charts(t.Charts, max(d.rows, fewestRows))
	s.agenda(t.agenda, d)
	s.tables(t.tables, d.rows)
	if t.opts.Verbose {
		s.releases(t.Report)
		for _, release := range t.unowned() {
			s.add("unowned   " + inert(release))
		}
		s.accepted(t.Accepted)
		s.notDeployed(t.NotDeployed)
	}
	return s
}

func (s *screen) summary(r *Report, verbose bool) {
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
	s.facts(r.outlook())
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
	clusters := strings.Join(names, ", ")
	if !verbose && !writes { // Whoever merges must know of each cluster that the change reaches.
		clusters = abridge(names, textWidth-len("Clusters: "))
	}
	if !writes {
		s.paragraph("", "Clusters: ", clusters)
	} else {
		s.paragraph("", "Changes:  ", plural(len(r.Changes), "file"))
		s.paragraph("", "Reaches:  ", clusters)
	}
	s.facts(r.facts())
	// Whoever converts has no use for the list of all that was left unread, but must know of a cluster's gaps.
	if r.Command == "inspect" || r.Command == ChartsCheck {
		s.paragraph("", "Not seen: ", strings.Join(r.unseen(), " "))
	} else if r.Live != nil {
		s.paragraph("", "Not seen: ", strings.Join(r.Live.Unseen, "; "))
	}
}

func (s *screen) facts(facts []fact) {
	for _, f := range facts {
		s.paragraph("", fmt.Sprintf("%-10s", f.Label+":"), f.Text)
	}
}

func (s *screen) releases(all *Report) {
	if len(all.Releases) > 0 {
		s.add("")
	}
	for _, r := range all.Releases {
		line := fmt.Sprintf("%-8s  %s/%s  %s", r.word(), r.Namespace, r.Name, Finding{File: r.File, Line: r.Line}.position())
		if r.Overlay != "" {
			line += "  in " + r.Overlay
		}
		if r.Live != nil {
			line += "  (" + r.Live.describe() + ")"
		}
		if all.converts() && r.Status == Check && !r.needsLook() {
			line += "  (no look of its own)"
		}
		s.add(inert(line))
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

package report

import (
	"fmt"
	"io"
	"strings"
)

func writePlanText(w io.Writer, r *Report, opts Options) error {
	s, v := &screen{color: opts.Color}, r.planView()
	if out := v.RuledOut; out != nil {
		s.paragraph("", "", out.Why+" "+out.Advice)
		if out.Setting != "" {
			s.add("  " + s.paint(yellow, inert(out.Setting)))
		}
		s.add("")
	}
	s.add(s.paint(bold, inert(r.headline())))
	s.facts(r.planFacts())
	s.planTargets(v)
	s.planWaves(v)
	s.planChecklist(v)
	if opts.Verbose {
		if len(v.Removed) > 0 {
			s.heading("Manifests with APIs that Kubernetes has removed")
		}
		for _, line := range v.Removed {
			s.add("  " + inert(line))
		}
		s.agenda(r.agenda(), everything)
		s.notDeployed(r.NotDeployed)
	}
	_, err := io.WriteString(w, s.String())
	return err
}

// planFacts is the overview without what a plan says at more length.
func (r *Report) planFacts() []fact {
	all := r.overview()
	var guessed []string
	for _, c := range r.Clusters {
		if c.Assumed {
			guessed = append(guessed, c.Name)
		}
	}
	const declare = "; `migrate init` declares the clusters."
	if len(guessed) > 0 && len(r.Clusters) == 1 {
		all = append(all, fact{"Assumed", "one cluster, since no sync paths are known" + declare})
	} else if len(guessed) > 0 {
		all = append(all, fact{"Assumed", "no sync paths are known for " + strings.Join(guessed, ", ") + declare})
	}
	if unseen := r.unseen(); len(unseen) > 0 {
		all = append(all, fact{"Not seen", strings.Join(unseen, " ")})
	}
	return all
}

func (s *screen) heading(text string) {
	s.add("")
	s.add(s.paint(bold, text))
}

// command keeps one on a single line, to be copied.
func (s *screen) command(indent, text string) { s.add(indent + s.paint(cyan, inert(text))) }

func (s *screen) planTargets(v *planView) {
	s.heading("Which target?")
	s.add(s.paint(faint, "  Flux   Kubernetes  Fix first"))
	for _, t := range v.Targets {
		mark := " "
		if t.Chosen {
			mark = ">"
		}
		s.add(fmt.Sprintf("%s %-6s %-11s %s", mark, inert(t.Flux), inert(t.Kubernetes)+"+", inert(t.Fix)))
	}
	if len(v.Blockers) > 0 {
		s.add("  Blocked releases:")
	}
	for _, blocker := range v.Blockers {
		s.paragraph("  ", "- ", blocker)
	}
}

func (s *screen) planWaves(v *planView) {
	if len(v.Waves) > 0 || v.Done != "" {
		s.heading("In which order?")
	}
	for i, wave := range v.Waves {
		s.paragraph("  ", fmt.Sprintf("%d. ", i+1), wave.Title)
		for _, reason := range wave.Reasons {
			s.paragraph("     ", "", reason)
		}
		s.command("     ", wave.Command)
	}
	s.paragraph("  ", "Nothing left to convert: ", v.Done)
}

func (s *screen) planChecklist(v *planView) {
	if len(v.Lists) == 0 {
		return
	}
	s.heading("What must each cluster have?")
	for _, list := range v.Lists {
		s.paragraph("  ", "", list.Title)
		for _, task := range list.Tasks {
			s.paragraph("    ", "[ ] ", task.Text)
			s.command("        ", task.Command)
		}
	}
	s.paragraph("  ", "", v.Caveat)
}

func writePlanMarkdown(w io.Writer, r *Report) error {
	c, v := &comment{Report: r, limit: commentLimit}, r.planView()
	c.add("## " + r.title() + "\n")
	if out := v.RuledOut; out != nil {
		c.add("\n**" + plain(out.Why) + "** " + prose(out.Advice) + "\n")
		if out.Setting != "" {
			c.add("\n" + fenced("yaml", out.Setting))
		}
	}
	c.add("\n**" + plain(r.headline()) + "**\n")
	left := c.section("\n", each(r.planFacts(), func(f fact) string { return "- " + f.Label + ": " + prose(f.Text) + "\n" }), "")
	const head = "\n### Which target?\n\n| Flux | Kubernetes | Fix first |\n| --- | --- | --- |\n"
	left += c.section(head, each(v.Targets, func(t targetRow) string {
		name := plain(t.Flux)
		if t.Chosen {
			name = "**" + name + "** (target)"
		}
		return fmt.Sprintf("| %s | %s or later | %s |\n", name, plain(t.Kubernetes), plain(t.Fix))
	}), "")
	left += c.section("\nBlocked releases:\n\n", each(v.Blockers, func(text string) string { return "- " + prose(text) + "\n" }), "")
	left += c.section("\n### In which order?\n\n", each(v.Waves, func(wave waveView) string {
		text := strings.Join(each(append([]string{wave.Title}, wave.Reasons...), plain), "<br>")
		return "1. **Wave:** " + text + "\n" + indented("   ", fenced("sh", wave.Command))
	}), "")
	if v.Done != "" {
		c.add("\nNothing left to convert: " + plain(v.Done) + "\n")
	}
	if len(v.Lists) > 0 {
		c.add("\n### What must each cluster have?\n")
	}
	for _, list := range v.Lists {
		left += c.section("\n#### "+plain(list.Title)+"\n\n", each(list.Tasks, func(task Task) string {
			return "- [ ] " + plain(task.Text) + "\n" + indented("  ", fenced("sh", task.Command))
		}), "")
	}
	if v.Caveat != "" {
		c.add("\n" + v.Caveat + "\n")
	}
	left += c.section(openDetails("Manifests with APIs that Kubernetes has removed"), each(v.Removed, func(line string) string {
		return "- " + code(line) + "\n"
	}), closeDetails)
	if left > 0 {
		fmt.Fprintf(&c.text, leftOutNotice, plural(left, "line"))
	}
	_, err := io.WriteString(w, c.text.String())
	return err
}

func indented(indent, text string) string {
	return indent + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+indent) + "\n"
}

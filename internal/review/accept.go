package review

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/suggest"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var notAccepted = rules.Declare(rules.Rule{
	ID: "acceptance-ignored", Severity: report.Warning, Scope: report.ScopeRepository,
	Title:  "An acceptance has no effect",
	Why:    "Only a warning or a note can be accepted, by its rule's id and with a reason. A blocker has to be fixed.",
	Remedy: "Write `# migrate: accept RULE: REASON` with an id from `migrate explain`, or remove the acceptance.",
})

var acceptComment = regexp.MustCompile(`(?:^|\s)(#\s*migrate:\s*accept\b[\s=]*([\w-]*)[\s:,-]*(.*))`)

// acceptance is one from the configuration or from a comment.
type acceptance struct {
	config.Acceptance
	file string
}

func configuredIn(c config.Config) (all []acceptance) {
	for _, a := range c.Accept {
		all = append(all, acceptance{a, config.FileName})
	}
	return all
}

// configured returns the acceptances of the configuration that counts for a change.
func (c *Change) configured() []acceptance { return configuredIn(*cmp.Or(c.inForce, &c.after.Config)) }

// acceptedBefore returns what the comments of a release's earlier form accept. The release may be nil.
func (c *Change) acceptedBefore(release *inventory.Object) []acceptance {
	was := c.earlier[release]
	if was == nil {
		return nil
	}
	return slices.DeleteFunc(acceptedIn(c.layouts, c.before, c.layouts.documents(was)), func(a acceptance) bool { return a.Reason == "" })
}

// compareAcceptances tells of each comment by which the change accepts something for a release.
func (c *Change) compareAcceptances(release *inventory.Object) {
	if was := c.earlier[release]; release.Overlay == nil && was != nil && was.Origin == release.Origin {
		return
	}
	for _, a := range acceptedIn(c.layouts, c.after, c.layouts.documents(release)) {
		isSame := func(earlier acceptance) bool { return earlier.Rule == a.Rule }
		if c.changed(a.file) && c.after.WithinPaths(release) && !slices.ContainsFunc(c.acceptedBefore(release), isSame) {
			c.tell(a.file, a.Line, "it accepts "+a.Rule+" in a comment")
		}
	}
}

// acceptedIn reads the comments of a release's documents.
func acceptedIn(all layouts, repo *inventory.Repository, spans []report.Span) []acceptance {
	var found []acceptance
	for _, span := range spans {
		for i, text := range all.lines(repo, span) {
			if !strings.Contains(text, "migrate:") { // Far quicker than the pattern.
				continue
			}
			m := acceptComment.FindStringSubmatch(text)
			if m == nil || inValue(repo.Tree.Parse(span.File), span, span.Line+i, m[1]) {
				continue
			}
			given := config.Acceptance{Rule: m[2], Reason: strings.TrimSpace(m[3]), Line: span.Line + i}
			found = append(found, acceptance{given, span.File})
		}
	}
	return found
}

// inValue reports whether what looks like a comment is part of a string. An inline patch starts before its span.
func inValue(f *manifest.File, span report.Span, line int, comment string) (found bool) {
	if len(f.Docs) == 0 {
		return false
	}
	// From its first quote or escape on, the text of a quoted string is not its value.
	if end := strings.IndexAny(comment, `"'\`); end >= 0 {
		comment = comment[:end]
	}
	comment = strings.TrimSpace(comment)
	manifest.Walk(f.Docs[f.DocumentAt(line)], func(n *manifest.Node) {
		found = found || (n.Line >= span.Line && n.Line <= line && strings.Contains(n.Value, comment))
	})
	return found
}

func (a acceptance) covers(f report.Finding) bool {
	release := func(pattern string) bool { return inventory.MatchesKey(pattern, f.Release) }
	file := func(pattern string) bool {
		return tree.Within(f.File, strings.TrimSuffix(pattern, "/")) || doublestar.MatchUnvalidated(pattern, f.File)
	}
	return a.Rule == f.Rule && f.Severity != report.Blocker &&
		(len(a.Releases) == 0 || slices.ContainsFunc(a.Releases, release)) &&
		(len(a.Files) == 0 || slices.ContainsFunc(a.Files, file))
}

// acceptor checks the acceptances of one report, and collects a finding for each that has no effect.
type acceptor struct {
	severities map[string]report.Severity
	ids        []string
	faults     []report.Finding
}

// valid drops the acceptances that can have no effect, and says why.
func (s *acceptor) valid(list []acceptance) []acceptance {
	return slices.DeleteFunc(list, func(a acceptance) bool {
		var f report.Finding
		switch severity, known := s.severities[a.Rule]; {
		case !known:
			f = notAccepted.At(a.file, a.Line, "there is no rule %q%s", a.Rule, suggest.Hint(a.Rule, s.ids))
		case severity == report.Blocker:
			f = notAccepted.At(a.file, a.Line, "%s is a blocker", a.Rule)
		case a.Reason == "":
			f = notAccepted.At(a.file, a.Line, "it gives no reason for %s", a.Rule)
		default:
			return false
		}
		if !slices.Contains(s.faults, f) {
			s.faults = append(s.faults, f)
		}
		return true
	})
}

func partition(findings []report.Finding, list []acceptance) (open, accepted []report.Finding) {
	for _, f := range findings {
		if i := slices.IndexFunc(list, func(a acceptance) bool { return a.covers(f) }); i >= 0 {
			f.Reason = list[i].Reason
			accepted = append(accepted, f)
		} else {
			open = append(open, f)
		}
	}
	return open, accepted
}

// accept moves the accepted findings aside. One that releases share stays open until each of them accepts it.
func (v Review) accept(r *report.Report) {
	s := &acceptor{severities: map[string]report.Severity{}}
	for _, rule := range rules.All() {
		s.severities[rule.ID], s.ids = rule.Severity, append(s.ids, rule.ID)
	}
	configured := s.valid(configuredIn(v.Repository.Config))
	isGated := v.Change != nil && v.Change.inForce != nil
	isInherited := func(report.Release, report.Finding) bool { return false }
	if isGated {
		configured, isInherited = v.Change.configured(), v.Change.isInherited()
	}

	all, owned, stillOpen := layouts{}, map[report.Finding]bool{}, map[report.Finding]bool{}
	var current map[identity]*inventory.Object
	if v.Current != nil {
		current = releasesOf(v.Current)
	}
	for i := range r.Releases {
		row := &r.Releases[i]
		for _, f := range row.Findings {
			owned[f] = true
		}
		var own []acceptance
		if v.Current == nil {
			own = acceptedIn(all, v.Repository, row.Documents)
		} else if o := current[identifyRow(*row)]; o != nil {
			own = acceptedIn(all, v.Current, all.documents(o))
		}
		if own = s.valid(own); isGated {
			own = v.Change.acceptedBefore(v.Change.releases[identifyRow(*row)])
		}
		row.Findings, row.Accepted = partition(row.Findings, append(own, configured...))
		row.Findings = slices.DeleteFunc(row.Findings, func(f report.Finding) bool {
			inherited := isInherited(*row, f)
			if inherited {
				f.Reason = v.Change.revision + " has it too, so it is not this change's"
				row.Accepted = append(row.Accepted, f)
			}
			return inherited
		})
		for _, f := range row.Findings {
			stillOpen[f] = true
		}
		warned := slices.ContainsFunc(row.Findings, func(f report.Finding) bool { return f.Severity.AtLeast(report.Warning) })
		if row.Status == report.Check && len(row.Accepted) > 0 && !warned {
			row.Status = report.Ready
		}
		r.Accepted = append(r.Accepted, row.Accepted...)
	}
	var open []report.Finding
	for _, f := range r.Findings {
		if !owned[f] {
			rest, accepted := partition([]report.Finding{f}, configured)
			open, r.Accepted = append(open, rest...), append(r.Accepted, accepted...)
		} else if stillOpen[f] {
			open = append(open, f)
		}
	}
	r.Findings = slices.Concat(open, s.faults)
}

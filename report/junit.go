package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
)

type junitSuites struct {
	XMLName  xml.Name     `xml:"testsuites"`
	Name     string       `xml:"name,attr"`
	Tests    int          `xml:"tests,attr"`
	Failures int          `xml:"failures,attr"`
	Suites   []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr,omitempty"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Failure *junitFailure `xml:"failure"`
	Skipped *struct{}     `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// junit collects the cases of one report.
type junit struct {
	*Report
	threshold Severity
	rules     map[string]Rule
	// taken counts the cases with each class and name, because GitLab shows only the first.
	taken map[[2]string]int
}

func writeJUnit(w io.Writer, r *Report, opts Options) error {
	j := &junit{r, cmp.Or(opts.FailOn, Blocker), r.rulesByID(), map[[2]string]int{}}
	// Jenkins fails a report with no case, so the summary is one.
	repository, releases := junitSuite{Name: "repository"}, junitSuite{Name: "releases"}
	items := r.items()
	summary := r.summaryLines(items)
	for _, release := range r.unowned() {
		summary = append(summary, "No manifest: "+inert(release))
	}
	j.add(&repository, "repository", "summary", "", summary, nil, nil)
	// A warning with a wider scope fails once, and not in each release that it touches.
	decisions, listed := junitSuite{Name: "decisions"}, map[Finding]bool{}
	for _, it := range items {
		wide := slices.DeleteFunc(slices.Clone(it.Findings), func(f Finding) bool { return !f.scope().isWide() })
		if it.Question == "" && (it.Rule.Severity != Warning || len(wide) == 0 || len(it.Releases) == 0) {
			continue
		}
		suite := &repository
		if it.Question != "" {
			suite = &decisions
		}
		j.add(suite, suite.Name, it.Rule.ID, "", []string{inert(it.sentence())}, wide, nil)
		for _, f := range wide {
			listed[f] = true
		}
	}
	for _, f := range r.unattached() {
		if !listed[f] {
			j.add(&repository, "repository", strings.TrimSpace(f.Rule+" "+f.File), f.File, nil, []Finding{f}, nil)
		}
	}
	for _, release := range r.Releases {
		lines := []string{"Status: " + r.label(release)}
		for _, f := range release.facts() {
			lines = append(lines, f.Label+": "+inert(f.Text))
		}
		for _, f := range ordered(release.Accepted) {
			lines = append(lines, inert(fmt.Sprintf("accepted [%s]: %s", f.Rule, f.Reason)))
		}
		class := cmp.Or(release.Overlay, release.File, "releases")
		j.add(&releases, class, release.key(), release.File, lines, ordered(release.Findings), listed)
	}
	all := junitSuites{Name: "migrate " + r.Command}
	all.Suites = slices.DeleteFunc([]junitSuite{decisions, releases, repository}, func(s junitSuite) bool { return s.Tests == 0 })
	for _, s := range all.Suites {
		all.Tests, all.Failures = all.Tests+s.Tests, all.Failures+s.Failures
	}
	raw, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+bracketedXML.Replace(string(raw))+"\n")
	}
	return err
}

// add makes a case, which fails on its first finding that is serious enough and has no case elsewhere.
func (j *junit) add(suite *junitSuite, class, name, file string, lines []string, findings []Finding, elsewhere map[Finding]bool) {
	key := [2]string{class, name}
	j.taken[key]++
	if j.taken[key] > 1 {
		name += fmt.Sprintf(" (%d)", j.taken[key])
	}
	for _, f := range findings {
		lines = append(lines, inert(fmt.Sprintf("%s [%s] %s: %s", f.Severity, f.Rule, f.position(), f.Message)), "  Fix: "+inert(f.Remedy))
	}
	c := junitCase{Name: inert(name), Class: inert(class), Output: strings.Join(lines, "\n")}
	if j.has(file) {
		c.File = inert(j.fromGitRoot(file))
	}
	waits := func(f Finding) bool { return j.rules[f.Rule].Last }
	i := slices.IndexFunc(findings, func(f Finding) bool { return f.Severity.AtLeast(j.threshold) && !elsewhere[f] && !waits(f) })
	if i < 0 && slices.ContainsFunc(findings, waits) {
		c.Skipped = &struct{}{}
		suite.Skipped++
	}
	if i >= 0 {
		c.Failure, c.Output = &junitFailure{inert(findings[i].Message), inert(findings[i].Rule), c.Output}, ""
		suite.Failures++
	}
	suite.Tests++
	suite.Cases = append(suite.Cases, c)
}

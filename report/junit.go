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
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Failure *junitFailure `xml:"failure"`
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
	// taken counts the cases with each class and name, because GitLab shows only the first.
	taken map[[2]string]int
}

func writeJUnit(w io.Writer, r *Report, opts Options) error {
	j := &junit{r, cmp.Or(opts.FailOn, Blocker), map[[2]string]int{}}
	// Jenkins fails a report with no case, so the summary is one.
	repository, releases := junitSuite{Name: "repository"}, junitSuite{Name: "releases"}
	summary := r.summaryLines()
	for _, release := range r.unowned() {
		summary = append(summary, "No manifest: "+inert(release))
	}
	j.add(&repository, "repository", "summary", "", summary, nil)
	for _, f := range r.unattached() {
		j.add(&repository, "repository", strings.TrimSpace(f.Rule+" "+f.File), f.File, nil, []Finding{f})
	}
	for _, release := range r.Releases {
		lines := []string{"Status: " + r.label(release)}
		for _, f := range release.facts() {
			lines = append(lines, f.Label+": "+inert(f.Text))
		}
		for _, f := range ordered(release.Accepted) {
			lines = append(lines, inert(fmt.Sprintf("accepted [%s]: %s", f.Rule, f.Reason)))
		}
		j.add(&releases, cmp.Or(release.Overlay, release.File, "releases"), release.key(), release.File, lines, ordered(release.Findings))
	}
	all := junitSuites{Name: "migrate " + r.Command}
	all.Tests, all.Failures = repository.Tests+releases.Tests, repository.Failures+releases.Failures
	all.Suites = slices.DeleteFunc([]junitSuite{releases, repository}, func(s junitSuite) bool { return s.Tests == 0 })
	raw, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+bracketedXML.Replace(string(raw))+"\n")
	}
	return err
}

// add makes a case, which fails on its first finding if that is serious enough.
func (j *junit) add(suite *junitSuite, class, name, file string, lines []string, findings []Finding) {
	key := [2]string{class, name}
	j.taken[key]++
	if j.taken[key] > 1 {
		name += fmt.Sprintf(" (%d)", j.taken[key])
	}
	for _, f := range findings {
		lines = append(lines, inert(fmt.Sprintf("%s [%s] %s: %s", f.Severity, f.Rule, f.position(), f.Message)), "  Fix: "+inert(f.Remedy))
	}
	c := junitCase{Name: inert(name), Class: inert(class), File: inert(j.fromGitRoot(file)), Output: strings.Join(lines, "\n")}
	if len(findings) > 0 && findings[0].Severity.AtLeast(j.threshold) {
		c.Failure, c.Output = &junitFailure{inert(findings[0].Message), inert(findings[0].Rule), c.Output}, ""
		suite.Failures++
	}
	suite.Tests++
	suite.Cases = append(suite.Cases, c)
}

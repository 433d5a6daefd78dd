package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// raises RULE [REGEXP] checks that the last run reported a finding of the rule, as text or as JSON. The expression must
// match the finding as the text report words it, "FILE:LINE NAMESPACE/NAME: MESSAGE", less the parts that it lacks.
// `! raises` checks that there is no such finding. An accepted finding does not count.
func raises(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) != 1 && len(args) != 2 {
		ts.Fatalf("usage: raises RULE [REGEXP]")
	}
	id := args[0]
	if !slices.ContainsFunc(rules.All(), func(r report.Rule) bool { return r.ID == id }) {
		ts.Fatalf("there is no rule %s", id)
	}
	pattern, err := regexp.Compile(strings.Join(args[1:], ""))
	ts.Check(err)

	stdout, stderr := ts.ReadFile("stdout"), ts.ReadFile("stderr")
	found := slices.Concat(findingsIn(stdout)[id], findingsIn(stderr)[id])
	matches := slices.ContainsFunc(found, pattern.MatchString)
	switch {
	case negated && matches:
		ts.Fatalf("%s is raised:\n%s", id, strings.Join(found, "\n"))
	case negated && len(found) > 0 && strings.Contains(stdout+stderr, "Shortened to fit."):
		ts.Fatalf("the report may have left out a finding of %s; add --verbose", id)
	case !negated && !matches:
		ts.Fatalf("none of the %d findings of %s matches %q\n%s", len(found), id, pattern, strings.Join(found, "\n"))
	}
}

// findingsIn reads a report, and returns the findings of each rule in the words of the text report.
func findingsIn(output string) map[string][]string {
	var decoded struct{ Findings []report.Finding }
	if json.Unmarshal([]byte(output), &decoded) != nil {
		return findingsInText(output)
	}
	found := map[string][]string{}
	for _, f := range decoded.Findings {
		place := f.File
		if f.File != "" && f.Line != 0 {
			place = fmt.Sprintf("%s:%d", f.File, f.Line)
		}
		place = strings.TrimSpace(place + " " + f.Release)
		found[f.Rule] = append(found[f.Rule], strings.TrimPrefix(place+": "+f.Message, ": "))
	}
	return found
}

var (
	ruleHeading = regexp.MustCompile(`^(?:blocker:|warning:|note:|\d+\.) .* \[([a-z0-9-]+)\]$`)
	notAFinding = regexp.MustCompile(`^ +(Why: |Fix: |Likely: |Settle: |and \d+ more$)|^ {5}`)
)

// findingsInText reads the lines under each rule's heading. A message is indented by two spaces. If several findings
// share it, their places follow, indented by four. A rule of which only the heading is shown has one empty finding.
func findingsInText(output string) map[string][]string {
	found := map[string][]string{}
	var rule, message string
	for line := range strings.SplitSeq(output, "\n") {
		heading := ruleHeading.FindStringSubmatch(line)
		switch {
		case heading != nil:
			rule, message = heading[1], ""
			found[rule] = append(found[rule], "")
		case !strings.HasPrefix(line, "  "):
			rule = ""
		case rule == "" || notAFinding.MatchString(line):
		case strings.HasPrefix(line, "    "):
			found[rule] = append(withoutLast(found[rule], message), strings.TrimSpace(line)+": "+message)
		default:
			message = strings.TrimSpace(line)
			found[rule] = append(withoutLast(found[rule], ""), message)
		}
	}
	return found
}

// withoutLast drops the list's last item if it is the given one.
func withoutLast(list []string, item string) []string {
	if list[len(list)-1] == item {
		return list[:len(list)-1]
	}
	return list
}

func TestRaisesReadsTextAndJSONAlike(t *testing.T) {
	long := strings.Repeat("See also [other] and `migrate explain other`. ", 5)
	r := &report.Report{
		Rules: []report.Rule{{ID: "one", Title: "One", Why: long, Remedy: long}, {ID: "two", Title: "Two"}},
		Findings: []report.Finding{
			{Rule: "one", Severity: report.Blocker, File: "a.yaml", Line: 1, Release: "shop/a", Message: "shared", Remedy: long},
			{Rule: "one", Severity: report.Blocker, File: "b.yaml", Message: "shared", Remedy: long},
			{Rule: "one", Severity: report.Blocker, File: "c.yaml", Line: 3, Message: "alone", Remedy: "accept [other]"},
			{Rule: "two", Severity: report.Note, Message: "nowhere"},
		},
		Accepted:  []report.Finding{{Rule: "other", Severity: report.Warning, Message: "accepted", Reason: "known"}},
		NextSteps: []string{"Read about [other]"},
	}
	want := map[string][]string{"one": {"a.yaml:1 shop/a: shared", "b.yaml: shared", "c.yaml:3: alone"}, "two": {"nowhere"}}
	for _, format := range []report.Format{report.Text, report.JSON} {
		var out strings.Builder
		if err := r.Write(&out, report.Options{Format: format, Verbose: true}); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, findingsIn(out.String())); diff != "" {
			t.Errorf("%s: %s\n%s", format, diff, out.String())
		}
	}
}

// Package rulestest lets a Go test expect a finding of a rule.
//
// A test in cmd/migrate fails for each rule that no test raises. It finds the calls of [Raises] in the source of the
// tests that have no build tag, so the rule's ID must be a string literal in the call.
package rulestest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"fluxmigrate/report"
)

// Want is what a test expects of a list of findings. The zero value expects an empty list.
type Want struct {
	rule    string
	message *regexp.Regexp
}

// Raises expects a finding of the rule with this ID. Findings of other rules may stand beside it.
func Raises(id string) Want { return Want{rule: id} }

// Saying also expects that the finding's message matches a regular expression.
func (w Want) Saying(pattern string) Want {
	w.message = regexp.MustCompile(pattern)
	return w
}

// Check fails the test unless the findings are as expected. It returns the first that matches, for further checks.
func (w Want) Check(tb testing.TB, findings []report.Finding) report.Finding {
	tb.Helper()
	var got strings.Builder
	for _, f := range findings {
		if f.Rule == w.rule && (w.message == nil || w.message.MatchString(f.Message)) {
			return f
		}
		fmt.Fprintf(&got, "\n\t[%s] %s", f.Rule, f.Message)
	}
	if w.rule != "" || len(findings) > 0 {
		tb.Errorf("want %s, got %d findings%s", w, len(findings), got.String())
	}
	return report.Finding{}
}

func (w Want) String() string {
	switch {
	case w.rule == "":
		return "no finding"
	case w.message == nil:
		return "a finding of " + w.rule
	}
	return fmt.Sprintf("a finding of %s that says %q", w.rule, w.message)
}

package rulestest

import (
	"testing"

	"fluxmigrate/report"
)

// recorder notes a failure in place of failing.
type recorder struct {
	testing.TB
	failed bool
}

func (r *recorder) Errorf(string, ...any) { r.failed = true }

func TestCheck(t *testing.T) {
	findings := []report.Finding{{Rule: "a", Message: "first", Line: 1}, {Rule: "b", Message: "second", Line: 2}}
	for _, tc := range []struct {
		want     Want
		findings []report.Finding
		line     int
		fails    bool
	}{
		{want: Raises("b"), findings: findings, line: 2},
		{want: Raises("a").Saying("^fir"), findings: findings, line: 1},
		{want: Raises("a").Saying("second"), findings: findings, fails: true},
		{want: Raises("c"), findings: findings, fails: true},
		{want: Raises("a"), fails: true},
		{want: Want{}},
		{want: Want{}, findings: findings, fails: true},
	} {
		r := &recorder{TB: t}
		found := tc.want.Check(r, tc.findings)
		if r.failed != tc.fails || found.Line != tc.line {
			t.Errorf("%s in %v: failed is %t, and the line is %d", tc.want, tc.findings, r.failed, found.Line)
		}
	}
}

// Package rules is the list of all rules. Each is declared once, beside the code that raises it.
package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fluxmigrate/report"
)

// Rule makes findings of one kind.
type Rule report.Rule

var declared = map[string]*Rule{}

// Declare adds a rule to the list. Call it only to initialise a package-level variable. The default scope is a release.
func Declare(r Rule) *Rule {
	if declared[r.ID] != nil {
		panic("rule declared twice: " + r.ID)
	}
	r.Scope = cmp.Or(r.Scope, report.ScopeRelease)
	declared[r.ID] = &r
	return &r
}

// Raised reports whether a finding is one of this rule.
func (r *Rule) Raised(f report.Finding) bool { return f.Rule == r.ID }

// At returns a finding of this rule, with the rule's remedy.
func (r *Rule) At(file string, line int, format string, args ...any) report.Finding {
	f := report.Finding{
		Rule: r.ID, Severity: r.Severity, Scope: r.Scope, File: file, Line: line,
		Message: fmt.Sprintf(format, args...), Remedy: r.Remedy,
	}
	if r.Unit == "file" {
		f.Subject = file
	}
	return f
}

// All returns every rule, ordered by ID.
func All() []report.Rule {
	all := make([]report.Rule, 0, len(declared))
	for _, id := range slices.Sorted(maps.Keys(declared)) {
		all = append(all, report.Rule(*declared[id]))
	}
	return all
}

// Named returns the rules that the findings name, ordered by ID.
func Named(findings []report.Finding) []report.Rule {
	used := map[string]bool{}
	for _, f := range findings {
		used[f.Rule] = true
	}
	return slices.DeleteFunc(All(), func(r report.Rule) bool { return !used[r.ID] })
}

// Blocks reports whether one of the findings is a blocker.
func Blocks(findings []report.Finding) bool {
	return slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Severity == report.Blocker })
}

// List joins words as prose: "a, b and c".
func List(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// Count puts a number before the form of a noun that fits it: "1 file", "2 files".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Abridge is List of at most so many words, and then the number of the others: "a, b and 3 more".
func Abridge(words []string, most int) string {
	if len(words) > most {
		words = append(words[:most:most], fmt.Sprintf("%d more", len(words)-most))
	}
	return List(words)
}

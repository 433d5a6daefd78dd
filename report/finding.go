// Package report holds what the other packages found, and writes it for people and programs.
//
// A [Report] lists releases and findings, and [Report.Write] writes it in each [Format]. The writers know findings and
// nothing of Flux. They take every name and message to be a user's text, and escape it for their format. They mask
// nothing: a secret must not be in the Report to begin with.
package report

import (
	"cmp"
	"slices"
)

// Severity says what a finding means for the release that it concerns.
type Severity string

// The severities, most serious first.
const (
	// Blocker means that the release is not converted; a person must act first.
	Blocker Severity = "blocker"
	// Warning means that it is converted, but behaviour differs or a step remains.
	Warning Severity = "warning"
	// Note means that it is converted, and something is worth knowing.
	Note Severity = "note"
)

// AtLeast reports whether s is as serious as other, or more.
func (s Severity) AtLeast(other Severity) bool { return s.rank() >= other.rank() }

func (s Severity) rank() int { return slices.Index([]Severity{Note, Warning, Blocker}, s) }

// Scope says whom a finding is for.
type Scope string

// The scopes, narrowest first.
const (
	// ScopeRelease is work for the owners of one release.
	ScopeRelease Scope = "release"
	// ScopeCluster is settled once in each cluster, for all its releases.
	ScopeCluster Scope = "cluster"
	// ScopeRepository is settled once.
	ScopeRepository Scope = "repository"
)

func (s Scope) isWide() bool { return s == ScopeCluster || s == ScopeRepository }

// Harm says what happens if nobody acts on a finding. It is empty for anything milder than these.
type Harm string

// The harms, in the order in which a report ranks them.
const (
	// StopsSync means that files are no longer applied.
	StopsSync Harm = "stops-sync"
	// LosesRelease means that a release is uninstalled, or installed a second time.
	LosesRelease Harm = "loses-release"
	// StopsRelease means that a release can no longer be upgraded.
	StopsRelease Harm = "stops-release"
	// StopsUpdates means that new images are no longer deployed.
	StopsUpdates Harm = "stops-updates"
)

func (h Harm) rank() int {
	return slices.Index([]Harm{StopsUpdates, StopsRelease, LosesRelease, StopsSync}, h)
}

// Rule is one kind of finding. Its ID never changes.
type Rule struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	// Title says what happened, in a few words.
	Title string `json:"title"`
	// Why says what changes in the cluster.
	Why string `json:"why"`
	// Remedy says what to do.
	Remedy string `json:"remedy"`
	// Last is true if the remedy has to wait for the rest of the migration.
	Last bool `json:"last,omitempty"`
	// First is true for a warning whose remedy can be followed before anything is converted, and brings no new warning.
	First bool `json:"first,omitempty"`
	// Scope is that of its findings, unless one of them says otherwise.
	Scope Scope `json:"scope,omitempty"`
	Harm  Harm  `json:"harm,omitempty"`
	// Unit says what its findings' subjects are, such as "image".
	Unit string `json:"unit,omitempty"`
	// Question makes one decision of all its findings with a wider scope than a release. Answer is the likely answer, and
	// Settle the command, or the line of .migrate.yaml, that settles it.
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer,omitempty"`
	Settle   string `json:"settle,omitempty"`
}

// Finding is one place where a rule applies.
type Finding struct {
	// Rule is the ID of the rule.
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	// File counts from the repository's root, with forward slashes. It is empty where no file is concerned.
	File string `json:"file"`
	// Line counts from 1. It is 0 where no line is concerned.
	Line int `json:"line"`
	// Release is "namespace/name", or empty where no one release is concerned.
	Release string `json:"release,omitempty"`
	// Remedy says what to do: the rule's advice, or something more exact.
	Remedy string `json:"remedy"`
	// Reason says why a person accepted the finding. It is set only in a list of accepted findings.
	Reason string `json:"reason,omitempty"`
	Scope  Scope  `json:"scope"`
	// Subject names the thing to fix, such as an image, if findings in several places may share it.
	Subject string `json:"subject,omitempty"`
	// Answer and Settle take the place of the rule's, where more is known.
	Answer string `json:"answer,omitempty"`
	Settle string `json:"settle,omitempty"`
}

func compareFindings(a, b Finding) int {
	return cmp.Or(
		cmp.Compare(b.Severity.rank(), a.Severity.rank()),
		cmp.Compare(a.Rule, b.Rule),
		cmp.Compare(a.File, b.File),
		cmp.Compare(a.Line, b.Line),
		cmp.Compare(a.Release, b.Release),
		cmp.Compare(a.Message, b.Message),
		cmp.Compare(a.Remedy, b.Remedy),
		cmp.Compare(a.Reason, b.Reason),
		cmp.Compare(a.Scope, b.Scope),
		cmp.Compare(a.Subject, b.Subject),
		cmp.Compare(a.Answer, b.Answer),
		cmp.Compare(a.Settle, b.Settle),
	)
}

// ordered returns the findings most serious first, each once.
func ordered(findings []Finding) []Finding {
	out := append([]Finding{}, findings...)
	slices.SortFunc(out, compareFindings)
	return slices.Compact(out)
}

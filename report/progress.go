package report

import (
	"fmt"
	"strings"
)

// progress compares a report with an earlier one.
type progress struct {
	// Since is nil if the earlier report does not name its repository.
	Since  *Repository `json:"since,omitempty"`
	Before standing    `json:"before"`
	Now    standing    `json:"now"`
	// Resolved and New count blockers and warnings. One that has been accepted is resolved.
	Resolved int `json:"resolved"`
	New      int `json:"new"`
	// These say why the two reports may not be comparable.
	otherRepository, otherReleases, olderProgram bool
}

// standing is how far one report says that the migration is.
type standing struct {
	jsonCounts
	Blockers int `json:"blockers"`
	Warnings int `json:"warnings"`
}

// progress is nil for a report with no baseline.
func (r *Report) progress() *progress {
	if r.Baseline == nil {
		return nil
	}
	p := &progress{Since: r.Baseline.Repository, Before: r.Baseline.standing(), Now: r.standing()}
	p.otherRepository = p.Since != nil && r.Repository != nil && p.Since.Name != "" && p.Since.Name != r.Repository.Name
	p.otherReleases = haveFewInCommon(r.Baseline.Releases, r.Releases)
	p.olderProgram = len(r.Baseline.Findings) > 0 && r.Baseline.Findings[0].Scope == ""
	// A finding is known by its rule and its release, or else its file, since lines move and messages are reworded.
	type identity struct{ rule, about string }
	balance := map[identity]int{}
	for step, side := range map[int]*Report{-1: r.Baseline, +1: r} {
		for _, f := range ordered(side.Findings) {
			id := identity{f.Rule, f.Release}
			if f.Release == "" {
				id.about = f.File
			}
			if f.Severity.AtLeast(Warning) {
				balance[id] += step
			}
		}
	}
	for _, n := range balance {
		p.New, p.Resolved = p.New+max(n, 0), p.Resolved+max(-n, 0)
	}
	return p
}

// haveFewInCommon reports whether less than half of the shorter list's releases are in the other.
func haveFewInCommon(some, others []Release) bool {
	type name struct{ namespace, name string }
	unmatched, common := map[name]int{}, 0
	for _, release := range some {
		unmatched[name{release.Namespace, release.Name}]++
	}
	for _, release := range others {
		if key := (name{release.Namespace, release.Name}); unmatched[key] > 0 {
			unmatched[key]--
			common++
		}
	}
	return 2*common < min(len(some), len(others))
}

func (r *Report) standing() standing {
	s := standing{jsonCounts: jsonCounts{r.count(Ready), r.count(Check), r.count(Blocked), r.count(Migrated)}}
	for _, f := range ordered(r.Findings) {
		switch f.Severity {
		case Blocker:
			s.Blockers++
		case Warning:
			s.Warnings++
		case Note:
		}
	}
	return s
}

func (p *progress) describe() string {
	since := "since the baseline"
	if p.Since != nil && p.Since.Commit != "" {
		since = "since commit " + p.Since.shortCommit()
	}
	if p.otherRepository {
		since += " of " + p.Since.Name
	}
	var parts []string
	for _, row := range []struct {
		label       string
		before, now int
	}{
		{"on Flux v2", p.Before.Migrated, p.Now.Migrated},
		{"ready", p.Before.Ready, p.Now.Ready},
		{"to check", p.Before.Check, p.Now.Check},
		{"blocked", p.Before.Blocked, p.Now.Blocked},
	} {
		if row.before != row.now {
			parts = append(parts, fmt.Sprintf("%d %s (was %d)", row.now, row.label, row.before))
		}
	}
	if len(parts) == 0 {
		parts = []string{"the same counts of releases"}
	}
	text := fmt.Sprintf("%s: %s; %s resolved, %d new", since, strings.Join(parts, ", "), plural(p.Resolved, "finding"), p.New)
	if p.otherReleases {
		text += ". Most of the baseline's releases are others, so it may be of another repository"
	}
	if p.olderProgram {
		text += ". An older migrate wrote the baseline, and checked less"
	}
	return text
}

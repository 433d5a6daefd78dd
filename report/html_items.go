package report

import (
	"cmp"
	"slices"
	"strings"
)

// pageItem is the findings of one rule in one section of the page.
type pageItem struct {
	ID      string `json:"id"`
	Section string `json:"section"`
	// Tone is the severity, or "accepted".
	Tone     string `json:"tone"`
	Rule     Rule   `json:"rule"`
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer,omitempty"`
	// Commands and Settings, which are lines of .migrate.yaml, settle a decision.
	Commands []string `json:"commands"`
	Settings []string `json:"settings"`
	Extent   string   `json:"extent"`
	// Releases are all that it touches, which may be more than those of its findings.
	Releases []int     `json:"releases"`
	Fixes    []pageFix `json:"fixes"`
}

type pageFix struct {
	Subject  string        `json:"subject,omitempty"`
	Findings []pageFinding `json:"findings"`
}

type pageFinding struct {
	Message string `json:"message"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Release string `json:"release,omitempty"`
	// Remedy is empty where it is that of the item's rule.
	Remedy string `json:"remedy,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Releases are those that list the finding. If none does, Clusters are those known to apply its file.
	Releases []int    `json:"releases"`
	Clusters []string `json:"clusters,omitempty"`
}

// pageItems puts every finding of the report into one item.
func (r *Report) pageItems(todo agenda) []pageItem {
	owners, appliers := map[Finding][]int{}, r.appliers()
	for i, release := range r.Releases {
		for _, f := range ordered(slices.Concat(release.Findings, release.Accepted)) {
			owners[f] = append(owners[f], i)
		}
	}
	showFinding := func(f Finding, rule Rule) pageFinding {
		own := pageFinding{
			Message: inert(f.Message), File: inert(f.File), Line: f.Line, Release: inert(f.Release), Reason: inert(f.Reason),
			Releases: list(owners[f]),
		}
		if remedy := inert(f.Remedy); remedy != rule.Remedy {
			own.Remedy = remedy
		}
		if len(own.Releases) == 0 {
			own.Clusters = each(appliers(f.File), inert)
		}
		return own
	}
	all, taken := []pageItem{}, pageIDs{}
	add := func(section string, items []*item) {
		for _, it := range items {
			own := pageItem{
				ID: it.Rule.ID, Section: section, Tone: string(it.Rule.Severity), Rule: it.Rule, Releases: list(it.Releases),
				Question: it.Question, Answer: inert(it.Answer), Extent: it.Extent(), Commands: []string{}, Settings: []string{},
			}
			own.Rule.Remedy = inert(it.remedy())
			for _, text := range it.Settle {
				if isSetting(text) {
					own.Settings = append(own.Settings, inertLines(text))
				} else {
					own.Commands = append(own.Commands, inertLines(text))
				}
			}
			if section == "accepted" {
				own.ID, own.Tone = own.ID+"@accepted", "accepted"
			}
			own.ID = taken.add(own.ID)
			own.Fixes = each(it.Fixes, func(f *fix) pageFix {
				return pageFix{inert(f.Subject), each(f.Findings, func(f Finding) pageFinding { return showFinding(f, own.Rule) })}
			})
			all = append(all, own)
		}
	}
	add("decisions", todo.Decisions)
	add("first", todo.First)
	add("work", todo.Later)
	add("last", todo.Last)
	add("notes", r.itemsByRule(r.pageNotes(), owners))
	add("accepted", r.itemsByRule(r.Accepted, owners))
	add("outside", r.itemsByRule(cmp.Or(r.NotDeployed, &NotDeployed{}).Findings, owners))
	return all
}

// pageNotes leaves out the notes that the list of Helm releases with no manifest stands for.
func (r *Report) pageNotes() []Finding {
	listed := r.Live != nil && len(r.Live.Unowned) > 0
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool {
		return f.Severity != Note || (listed && f.Rule == unownedRule)
	})
}

// appliers returns a function that names the clusters which apply a file, as far as the report knows them.
func (r *Report) appliers() func(file string) []string {
	changed := map[string][]string{}
	for _, c := range r.Changes {
		changed[c.File] = c.Clusters
	}
	return func(file string) (names []string) {
		if len(changed[file]) > 0 || file == "" {
			return changed[file]
		}
		holds := func(dir string) bool { return dir == "." || strings.HasPrefix(file+"/", dir+"/") }
		for _, c := range r.Clusters {
			if slices.ContainsFunc(c.Paths, holds) {
				names = append(names, c.Name)
			}
		}
		return names
	}
}

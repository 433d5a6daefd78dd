package report

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// ruleGroup is every finding of one rule, with equal messages put together.
type ruleGroup struct {
	rule     Rule
	count    int
	messages []*messageGroup
}

type messageGroup struct {
	message, remedy string
	findings        []Finding
}

// groups returns the findings by rule, most serious first.
func (r *Report) groups() []*ruleGroup {
	known := r.rulesByID()
	var out []*ruleGroup
	var byText map[[2]string]*messageGroup
	for _, f := range ordered(r.Findings) {
		if len(out) == 0 || out[len(out)-1].rule.ID != f.Rule || out[len(out)-1].rule.Severity != f.Severity {
			rule := known[f.Rule]
			rule.ID, rule.Severity = f.Rule, f.Severity
			out = append(out, &ruleGroup{rule: rule})
			byText = map[[2]string]*messageGroup{}
		}
		group, key := out[len(out)-1], [2]string{f.Message, f.Remedy}
		group.count++
		if byText[key] == nil {
			byText[key] = &messageGroup{message: f.Message, remedy: f.Remedy}
			group.messages = append(group.messages, byText[key])
		}
		byText[key].findings = append(byText[key].findings, f)
	}
	return out
}

// position is "file:line", or as much of it as the finding has.
func (f Finding) position() string {
	if f.Line == 0 || f.File == "" {
		return f.File
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

// place is the position and the release.
func (f Finding) place() string { return strings.TrimSpace(f.position() + " " + f.Release) }

// sentence is the message, with the release that it concerns.
func (f Finding) sentence() string {
	if f.Release == "" {
		return f.Message
	}
	return f.Release + ": " + f.Message
}

func (r Release) key() string { return r.Namespace + "/" + r.Name }

func (r *Report) rulesByID() map[string]Rule {
	known := map[string]Rule{}
	for _, rule := range r.Rules {
		known[rule.ID] = rule
	}
	return known
}

// fromGitRoot returns a file's path as a code host knows it.
func (r *Report) fromGitRoot(file string) string {
	if file == "" {
		return ""
	}
	return path.Join(r.Root, file)
}

// unattached returns the findings that belong to none of the releases.
func (r *Report) unattached() []Finding {
	owned := map[Finding]bool{}
	for _, release := range r.Releases {
		for _, f := range release.Findings {
			owned[f] = true
		}
	}
	return slices.DeleteFunc(ordered(r.Findings), func(f Finding) bool { return owned[f] })
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

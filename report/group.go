package report

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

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

// has reports whether a code host can show a finding in a file.
func (r *Report) has(file string) bool { return file != "" && !r.Absent[file] }

// annotation is a finding's sentence, with its file if it cannot be placed there.
func (r *Report) annotation(f Finding) string {
	if f.File == "" || r.has(f.File) {
		return f.sentence()
	}
	return f.sentence() + " (in " + f.File + ", which is no file of this commit)"
}

// level is the severity for a code host, where what has to wait for the rest of the migration must not fail a check.
func (f Finding) level(rule Rule) Severity {
	if rule.Last {
		return Note
	}
	return f.Severity
}

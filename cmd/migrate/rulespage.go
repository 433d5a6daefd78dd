package main

import (
	"fmt"
	"io"
	"strings"

	"fluxmigrate/report"
)

const rulesIntroduction = "# Rules\n\n" +
	"`make rules-doc` writes this page from the rules' declarations. `migrate explain RULE` prints one rule.\n" +
	"A rule's id never changes. [Accept](ci.md#accepting-a-warning) a warning or a note by its id.\n"

var severityMeaning = map[report.Severity]string{
	report.Blocker: "The release is left as it is, or the command stops; a person must act first.",
	report.Warning: "The work is done, but behaviour differs or a step remains.",
	report.Note:    "The work is done, and something is worth knowing.",
}

// writeRulesPage writes docs/rules.md.
func writeRulesPage(w io.Writer, all []report.Rule) error {
	var b strings.Builder
	b.WriteString(rulesIntroduction)
	for _, severity := range []report.Severity{report.Blocker, report.Warning, report.Note} {
		fmt.Fprintf(&b, "\n## %s%ss\n\n%s\n", strings.ToUpper(string(severity[:1])), severity[1:], severityMeaning[severity])
		for _, rule := range all {
			if rule.Severity == severity {
				b.WriteString("\n" + ruleSection(rule))
			}
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func ruleSection(rule report.Rule) string {
	// Outside backticks, a placeholder in angle brackets or a glob would be read as markup.
	prose := func(text string) string {
		parts := strings.Split(text, "`")
		for i := 0; i < len(parts); i += 2 {
			parts[i] = strings.NewReplacer("<", `\<`, "*", `\*`).Replace(parts[i])
		}
		return strings.Join(parts, "`")
	}
	text := fmt.Sprintf("### %s\n\n**%s.** %s\n\nWhat to do: %s\n", rule.ID, prose(rule.Title), prose(rule.Why), prose(rule.Remedy))
	if rule.Question != "" {
		const decision = "\nDecide once for each %s: %s Likely: %s Settle: `%s`\n"
		text += fmt.Sprintf(decision, rule.Scope, prose(rule.Question), prose(rule.Answer), rule.Settle)
	}
	return text
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"

	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/suggest"
	"fluxmigrate/report"
)

func newExplain() *cobra.Command {
	all := rules.All()
	ids := make([]string, len(all))
	for i, rule := range all {
		ids[i] = rule.ID
	}
	cmd := &cobra.Command{
		Use:               "explain [RULE]",
		Short:             "Show a rule in full, or list the rules",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(ids, cobra.ShellCompDirectiveNoFileComp),
	}
	format := addChoice(cmd, "output", "o", "format", "text", "json", "markdown")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		w := cmd.OutOrStdout()
		enc := json.NewEncoder(w)
		enc.SetIndent("", "  ")
		i := slices.Index(ids, strings.Join(args, ""))
		switch {
		case len(args) == 0 && format.value == "json":
			return enc.Encode(all)
		case len(args) == 0 && format.value == "markdown":
			return writeRulesPage(w, all)
		case len(args) == 0:
			return listRules(w, all)
		case i < 0:
			return fmt.Errorf("there is no rule %q%s; `migrate explain` lists them", args[0], suggest.Hint(args[0], ids))
		case format.value == "json":
			return enc.Encode(all[i])
		case format.value == "markdown":
			_, err := io.WriteString(w, ruleSection(all[i]))
			return err
		}
		return explainRule(w, all[i])
	}
	return cmd
}

func listRules(w io.Writer, all []report.Rule) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, severity := range []report.Severity{report.Blocker, report.Warning, report.Note} {
		for _, rule := range all {
			if rule.Severity == severity {
				fmt.Fprintf(table, "%s\t%s\t%s\n", rule.ID, rule.Severity, rule.Title)
			}
		}
	}
	return table.Flush()
}

func explainRule(w io.Writer, rule report.Rule) error {
	const width = 100
	_, err := fmt.Fprintf(w, "%s (%s): %s\n\nWhy it matters\n%s\n\nWhat to do\n%s\n", rule.ID, rule.Severity, rule.Title,
		wordwrap.WrapString(rule.Why, width), wordwrap.WrapString(rule.Remedy, width))
	if err == nil && rule.Question != "" {
		_, err = fmt.Fprintf(w, "\nDecide once for each %s\n%s\nLikely: %s\nSettle: %s\n",
			rule.Scope, rule.Question, wordwrap.WrapString(rule.Answer, width), rule.Settle)
	}
	return err
}

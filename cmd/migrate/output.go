package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"fluxmigrate/report"
)

// choice is a flag that takes one of a few words, so that a wrong one fails before any work is done.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// addChoice adds a flag whose default is the first of the allowed words.
func addChoice(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *choice {
	c := &choice{value: allowed[0], allowed: allowed}
	cmd.Flags().VarP(c, name, shorthand, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
	return c
}

// output holds the flags that every command with a report has.
type output struct {
	format, failOn *choice
	verbose        bool
}

func addOutput(cmd *cobra.Command, formats ...string) *output {
	o := &output{
		format: addChoice(cmd, "output", "o", "format of the report", formats...),
		failOn: addChoice(cmd, "fail-on", "", "exit 1 on a finding of this severity or above", "blocker", "warning", "note", "never"),
	}
	cmd.Flags().BoolVarP(&o.verbose, "verbose", "v", false, "list every release and every finding")
	return o
}

func (o *output) isText() bool { return report.Format(o.format.value) == report.Text }

// verdict turns the findings into the exit code.
func (o *output) verdict(r *report.Report) error {
	if o.failOn.value != "never" && r.Fails(report.Severity(o.failOn.value)) {
		return &exitError{code: exitFindings}
	}
	return nil
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) //nolint:gosec // A descriptor fits an int.
}

func wantsColor(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

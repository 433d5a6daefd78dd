package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"fluxmigrate/internal/resolve"
	"fluxmigrate/report"
)

func newResolve() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resolve [PATH...]",
		Short: "Settle a merge of main into a converted branch",
		Long: `Settle a merge of main into a converted branch. Run it after "git merge", whether or not Git had a conflict.

Converts main afresh with the branch's options, carries over the edits that were made by hand, and checks the result.
Where both sides changed one setting, the conflict is marked and named, and the exit code is 1. A file that no conversion
changes is left as it is. Shows the plan until --write, which also stages the settled files.

The options are those of convert. One that neither a flag nor .migrate.yaml gives is worked out from the branch.`,
		Example: `  git merge main
  migrate resolve --write
  git commit`,
	}
	write := cmd.Flags().BoolP("write", "w", false, "write the files, and stage them")
	out := addOutput(cmd, formats...)
	flags := addRepositoryFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if isStream(args) {
			return errors.New("resolve needs a checkout, not standard input")
		}
		plan, err := planResolve(flags, args)
		if err != nil {
			return err
		}
		if *write {
			err = apply(plan)
		}
		// Once files have changed, exit 2 would be untrue.
		if err != nil && !errors.Is(err, resolve.ErrNotStaged) {
			return err
		}
		plan.Report.NextSteps = stepsAfterResolve(plan.Report, *write)
		opts := report.Options{Format: report.Format(out.format.value), Verbose: out.verbose, Color: wantsColor(cmd.OutOrStdout())}
		if out.failOn.value != "never" {
			opts.FailOn = report.Severity(out.failOn.value)
		}
		if unwritten := plan.Report.Write(cmd.OutOrStdout(), opts); unwritten != nil {
			err = errors.Join(err, fmt.Errorf("cannot write the report: %w", unwritten))
		}
		switch {
		case err != nil && *write:
			return &exitError{code: exitFindings, err: err}
		case err != nil:
			return err
		}
		return out.verdict(plan.Report)
	}
	return cmd
}

func planResolve(flags *repositoryFlags, args []string) (*resolve.Plan, error) {
	if err := flags.settle(); err != nil {
		return nil, err
	}
	defer showProgress("Converting both sides of the merge")()
	return resolve.NewPlan(resolve.Options{Root: flags.root, Paths: args, Flags: flags.config, Prepare: flags.values.load})
}

func stepsAfterResolve(r *report.Report, written bool) []string {
	switch {
	case len(r.Changes) == 0:
		return nil
	case !written:
		return []string{"Run this again with --write."}
	}
	return []string{"Settle what `git status` still lists as unmerged, review `git diff --cached`, and commit."}
}

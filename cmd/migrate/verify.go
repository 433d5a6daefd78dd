package main

import (
	"errors"

	"github.com/spf13/cobra"

	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/review"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/waves"
	"fluxmigrate/report"
)

func newVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [PATH...]",
		Short: "Compare what the releases do before and after their migration",
		Long: `Compare what the releases do before and after their migration. Nothing is changed.

Builds every overlay on both sides, and compares each release's identity, chart, values and behaviour,
its sources, and all other objects. Where a chart is at hand, both sides are rendered too.

By itself, it converts in memory. With --before or --before-ref, it judges a tree that is converted
already, by hand or by this tool. It exits 1 if a difference is a blocker.`,
		Example: `  migrate verify
  migrate verify --before-ref main --flux-version 2.3
  migrate verify --before ../old-checkout --fetch-charts --kube-version 1.29`,
	}
	dir := cmd.Flags().String("before", "", "compare with the copy of the repository in this `folder`")
	ref := cmd.Flags().String("before-ref", "", "compare with this Git `revision`")
	out := addReviewer(cmd)
	flags := out.addRepositoryFlags()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch byDir, byRef := cmd.Flags().Changed("before"), cmd.Flags().Changed("before-ref"); {
		case !byDir && !byRef:
			return verifyConversion(out, flags, args)
		case byDir && byRef:
			return errors.New("give either --before or --before-ref, not both")
		case *dir == "" && *ref == "": // An unset variable in a pipeline must not pass for a check.
			return errors.New("the earlier state is empty; give --before a folder, or --before-ref a revision")
		case isStream(args):
			return errors.New("--before and --before-ref compare folders, not standard input")
		}
		return verifyMigrated(out, flags, args, *dir, *ref)
	}
	return cmd
}

const comparing = "Comparing both sides"

func verifyConversion(out *reviewer, flags *repositoryFlags, args []string) error {
	before, err := flags.open(args)
	if err != nil {
		return err
	}
	plan, err := out.plan(before, flags)
	if err != nil {
		return err
	}
	r, err := withProgress(comparing, func() (*report.Report, error) {
		return audit.Run(before, repositoryOf(plan.Result()), plan.Report())
	})
	if err != nil {
		return err
	}
	r.Changes = plan.Report().Changes
	return out.publish(r, review.Review{Repository: before, Diff: out.diffOf(plan)})
}

func verifyMigrated(out *reviewer, flags *repositoryFlags, args []string, dir, ref string) error {
	err := flags.settle()
	if err != nil {
		return err
	}
	var before, after *inventory.Repository
	stop := showProgress("Reading both sides")
	if dir != "" {
		before, after, err = inventory.OpenBeside(flags.root, args, flags.config, dir)
	} else {
		earlier := func(root string) (*tree.Tree, error) { return revision.Load(root, ref) }
		before, after, err = inventory.OpenMigrated(flags.root, args, flags.config, earlier)
	}
	stop()
	if err != nil {
		return err
	}
	if err := errors.Join(out.narrow(after, flags), flags.values.load(before)); err != nil {
		return err
	}
	r, err := withProgress(comparing, func() (*report.Report, error) { return audit.Run(before, after, nil) })
	if err != nil {
		return err
	}
	if err := addForks(r, before, after); err != nil {
		return err
	}
	from := review.Review{Repository: before, Current: after}
	r.Changes, from.Diff = review.Changes(before, after, out.showValues)
	return out.publish(r, from)
}

// addForks reports each change that was made to only one copy of a forked file.
func addForks(r *report.Report, before, after *inventory.Repository) error {
	if !waves.Begun(after.Tree) {
		return before.CheckForClusters()
	}
	plan, err := newPlan(after)
	if err != nil {
		return err
	}
	r.Findings = append(r.Findings, subset.Where(plan.Report().Findings, waves.IsAboutForks)...)
	return nil
}

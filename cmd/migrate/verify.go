package main

import (
	"errors"

	"github.com/spf13/cobra"

	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/tree"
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
already, by hand or by this tool. It exits 1 if something differs.`,
		Example: `  migrate verify
  migrate verify --before-ref main --flux-version 2.3
  migrate verify --before ../old-checkout --fetch-charts --kube-version 1.29`,
	}
	dir := cmd.Flags().String("before", "", "compare with the copy of the repository in this `folder`")
	ref := cmd.Flags().String("before-ref", "", "compare with this Git `revision`")
	out := addOutput(cmd)
	flags := addRepositoryFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var r *report.Report
		var err error
		switch byDir, byRef := cmd.Flags().Changed("before"), cmd.Flags().Changed("before-ref"); {
		case !byDir && !byRef:
			r, err = verifyConversion(flags, args)
		case byDir && byRef:
			err = errors.New("give either --before or --before-ref, not both")
		case *dir == "" && *ref == "": // An unset variable in a pipeline must not pass for a check.
			err = errors.New("the earlier state is empty; give --before a folder, or --before-ref a revision")
		case isStream(args):
			err = errors.New("--before and --before-ref compare folders, not standard input")
		default:
			r, err = verifyMigrated(flags, args, *dir, *ref)
		}
		if err != nil {
			return err
		}
		return out.finish(cmd.OutOrStdout(), r)
	}
	return cmd
}

func verifyConversion(flags *repositoryFlags, args []string) (*report.Report, error) {
	before, err := flags.open(args)
	if err != nil {
		return nil, err
	}
	plan, err := newPlan(before)
	if err != nil {
		return nil, err
	}
	return audit.Run(before, inventory.Unwrap((*inventory.Handle)(plan.Result())), plan.Report())
}

func verifyMigrated(flags *repositoryFlags, args []string, dir, ref string) (*report.Report, error) {
	err := flags.settle()
	if err != nil {
		return nil, err
	}
	var before, after *inventory.Repository
	if dir != "" {
		before, after, err = inventory.OpenBeside(flags.root, args, flags.config, dir)
	} else {
		before, after, err = inventory.OpenMigrated(flags.root, args, flags.config, func(root string) (*tree.Tree, error) { return revision.Load(root, ref) })
	}
	if err != nil {
		return nil, err
	}
	return audit.Run(before, after, nil)
}

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"fluxmigrate/internal/fleet"
	"fluxmigrate/internal/review"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [PATH]",
		Short: "Say which Flux to move to, in which order, and what each cluster must have",
		Long: `Say which Flux to move to, in which order, and what each cluster must have. Nothing is changed.

The order goes by the clusters' names, from sandboxes to production, and keeps those together that sync the same folder.
The checklist is read from a conversion with --sync and --images. -o html adds the plan to the page of inspect.`,
		Example: `  migrate plan
  migrate plan -o markdown > plan.md
  migrate plan --report-file plan.html`,
		Args: cobra.MaximumNArgs(1),
	}
	out := addReviewer(cmd)
	flags := out.addRepositoryFlags()
	flags.config.Inspecting = true
	cluster := addLiveFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if isStream(args) {
			return errors.New("plan needs the folders that the clusters sync; run it in a checkout")
		}
		repo, err := cluster.open(flags, args)
		if err != nil {
			return err
		}
		asked, err := out.plan(repo, flags)
		if err != nil {
			return err
		}
		everything := *repo
		everything.Config.Sync, everything.Config.Images, everything.Config.DropValuesNamespace = true, true, true
		everything.Config.RemoveFluxV1, everything.Config.ForClusters = false, nil
		whole, err := newPlan(&everything)
		if err != nil {
			return err
		}
		r := asked.Report()
		r.Command = "plan"
		stop := showProgress("Planning")
		r.Plan = fleet.Plan(repo, fleet.Conversion{Result: repositoryOf(whole.Result()), Report: whole.Report()})
		stop()
		return out.publish(r, review.Review{Repository: repo, Diff: out.diffOf(asked)})
	}
	return cmd
}

package main

import (
	"github.com/spf13/cobra"

	"fluxmigrate/internal/review"
	"fluxmigrate/report"
)

func newInspect() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect [PATH...]",
		Short: "Report which releases are ready for Flux v2, and what stands in the way",
		Long: `Report which releases are ready for Flux v2, and what stands in the way. Nothing is changed.

PATH selects files or folders, and defaults to the working folder. - reads standard input.
With --cluster or --from, it also says which Helm holds each release, and what runs that is not in Git.`,
		Example: `  migrate inspect
  migrate inspect releases/shop -o json
  migrate inspect --report-file readiness.html
  migrate inspect --baseline last-week.json
  migrate inspect --since origin/main --no-new-legacy -o markdown
  kubectl get helmreleases.helm.fluxcd.io -A -o yaml | migrate inspect -`,
	}
	out := addReviewer(cmd)
	flags := out.addRepositoryFlags()
	flags.config.Inspecting = true
	cluster := addLiveFlags(cmd)
	baseline := cmd.Flags().String("baseline", "", "show the progress since this JSON `report` of an earlier run")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		var earlier *report.Report
		if cmd.Flags().Changed("baseline") {
			if earlier, err = readBaseline(*baseline); err != nil {
				return err
			}
		}
		repo, err := cluster.open(flags, args)
		if err != nil {
			return err
		}
		plan, err := out.plan(repo, flags)
		if err != nil {
			return err
		}
		r := plan.Report()
		if err := cluster.complete(repo, r, true); err != nil {
			return err
		}
		r.Command, r.Baseline = "inspect", earlier
		return out.publish(r, review.Review{Repository: repo, Diff: out.diffOf(plan)})
	}
	cmd.MarkFlagsMutuallyExclusive("baseline", "since")
	return cmd
}

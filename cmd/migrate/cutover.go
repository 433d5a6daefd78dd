package main

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover"
)

func newCutover() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cutover",
		Short: "Hand a live cluster's releases over to Flux v2",
		Long: `Hand a live cluster's releases over to Flux v2.

In a checkout of the converted, still unmerged branch: plan, run, merge, and run --merged.
A command that stopped goes on when it is run again, also from another machine.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newCutoverPlan(), newCutoverRun(), newCutoverStatus(), newCutoverRollback(), newCutoverFinalize())
	return cmd
}

func newCutoverPlan() *cobra.Command {
	c := newCutoverCommand(cutover.Plan, &cobra.Command{
		Use:   "plan [PATH...]",
		Short: "Check the hand-over, and show each step and what each first upgrade does",
		Long:  "Join this cluster's paths in the converted checkout with the live cluster. Nothing is changed.",
		Example: `  migrate cutover plan --fetch-charts
  migrate cutover plan --context production --select 'shop/*'`,
	})
	c.addCheckoutFlags()
	c.addReleaseFlags()
	return c.finish()
}

func newCutoverRun() *cobra.Command {
	c := newCutoverCommand(cutover.Run, &cobra.Command{
		Use:   "run [PATH...]",
		Short: "Hand the releases over; after the merge, run it again with --merged",
		Long: `Show the plan, ask once, and hand the releases over. The run ends with the old controllers down.
Then merge, and run it with --merged, which lets Git rule the cluster again.`,
		Example: `  migrate cutover run --fetch-charts
  migrate cutover run --merged origin/main
  migrate cutover run --merged origin/migration --sync-branch migration`,
	})
	c.addCheckoutFlags()
	c.addReleaseFlags()
	c.addChangeFlags()
	c.cmd.Flags().StringVar(&c.opts.Revision, "merged", "", "the `commit` with the merge: check it, and let the cluster sync it")
	c.cmd.Flags().StringVar(&c.opts.SyncBranch, "sync-branch", "", "with --merged, sync this `branch` until the real merge")
	c.cmd.Flags().StringVar(&c.opts.SyncFile, "sync-file", "", "with --merged, the `file` with this cluster's sync objects, if several fit")
	return c.finish()
}

func newCutoverStatus() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show where the hand-over and each release stand", Args: cobra.NoArgs}
	return newCutoverCommand(cutover.Status, cmd).finish()
}

func newCutoverRollback() *cobra.Command {
	c := newCutoverCommand(cutover.Rollback, &cobra.Command{
		Use:   "rollback",
		Short: "Give the releases back to the Helm Operator, with nothing uninstalled",
		Long: `Give the releases of the latest hand-over back to the Helm Operator, with nothing uninstalled.
After the merge it takes two runs: the first stops the sync and gives the releases back. Only then
revert the merge, because a sync that prunes would uninstall them, and run it again with --reverted.`,
		Args: cobra.NoArgs,
	})
	c.addChangeFlags()
	flags := c.cmd.Flags()
	flags.StringVar(&c.opts.Revision, "reverted", "", "the `commit` that reverts the merge")
	flags.StringVar(&c.checkout.root, "root", "", "`folder` of the repository, for --reverted and to notice a merge")
	flags.StringVar(&c.opts.FromBackup, "from-backup", "", "a run's backup `file`, for a journal, legacy object or release that is gone")
	flags.StringSliceVar(&c.opts.Allow, "allow", nil, "give back this `namespace/name` although its records or its Tiller are not found")
	flags.BoolVar(&c.opts.DryRun, "dry-run", false, "only show what would be done")
	return c.finish()
}

func newCutoverFinalize() *cobra.Command {
	c := newCutoverCommand(cutover.Finalize, &cobra.Command{
		Use:   "finalize",
		Short: "Remove the Helm Operator, fluxd, the legacy CRDs and Tiller",
		Long: "Remove the Helm Operator, fluxd, the legacy CRDs and Tiller, " +
			"once nothing in the cluster or in this checkout depends on them.",
		Args: cobra.NoArgs,
	})
	c.addCheckoutFlags()
	c.addChangeFlags()
	c.cmd.Flags().BoolVar(&c.opts.DryRun, "dry-run", false, "only show what would be done")
	return c.finish()
}

// cutoverFunc is an entry point of package cutover.
type cutoverFunc func(context.Context, *cluster.Live, cutover.Options) (*cutover.Result, error)

// cutoverCommand holds the flags of one subcommand, and runs it.
type cutoverCommand struct {
	cmd           *cobra.Command
	do            cutoverFunc
	opts          cutover.Options
	checkout      repositoryFlags
	needsCheckout bool
	format        *choice
	failOn        *choice
	verbose, yes  bool
}

func newCutoverCommand(do cutoverFunc, cmd *cobra.Command) *cutoverCommand {
	cmd.Flags().SortFlags = false
	return &cutoverCommand{cmd: cmd, do: do, opts: cutover.Options{BatchSize: 5, Timeout: 5 * time.Minute}}
}

func (c *cutoverCommand) addCheckoutFlags() {
	flags, config := c.cmd.Flags(), &c.checkout.config
	c.needsCheckout = true
	flags.StringVar(&c.checkout.root, "root", "", "`folder` of the repository (default: the nearest with .migrate.yaml, else the Git root)")
	flags.StringSliceVar(&c.checkout.syncPaths, "sync-path", nil,
		"a `path` that the cluster syncs, from the root (default: the running fluxd's)")
	flags.StringArrayVar(&config.Exclude, "exclude", nil, "do not read paths that match this `glob`, from the root; repeat for more")
	flags.StringVar(&config.DefaultNamespace, "default-namespace", "",
		"`namespace` of objects that name none (default: fluxd's, else default)")
	flags.StringVar(&config.GitURL, "git-url", "", "`URL` of this repository, where several fluxds run")
	flags.StringSliceVar(&c.opts.Operators, "operator", nil, "the operator's Deployment as `namespace/name`, if it is not found; or none")
	flags.StringSliceVar(&c.opts.Fluxds, "fluxd", nil, "fluxd's Deployment as `namespace/name`, if it is not found; or none")
}

func (c *cutoverCommand) addReleaseFlags() {
	flags := c.cmd.Flags()
	flags.StringSliceVar(&c.checkout.config.Select, "select", nil,
		"only releases that match this `namespace/name`, with globs; repeat for more")
	flags.StringVar(&c.checkout.config.ChartsDir, "charts", "",
		"preview with the charts in this `folder`: archives, unpacked charts or Git checkouts")
	flags.BoolVar(&c.checkout.fetchCharts, "fetch-charts", false, "ask each chart's repository, registry or Git remote for it, and preview with it")
	flags.StringSliceVar(&c.opts.Allow, "allow", nil, "consent to a destructive first upgrade of this `namespace/name`; repeat for more")
	flags.BoolVar(&c.opts.AllowUnpreviewed, "allow-unpreviewed", false, "accept releases whose first upgrade cannot be previewed")
	flags.IntVar(&c.opts.BatchSize, "batch-size", c.opts.BatchSize, "releases to hand over at once")
}

func (c *cutoverCommand) addChangeFlags() {
	flags := c.cmd.Flags()
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	flags.StringVar(&c.opts.Backup, "backup", "", "new `file` for the backup (default: in migrate/ under the user's configuration folder)")
	flags.DurationVar(&c.opts.Timeout, "timeout", c.opts.Timeout,
		"how long each wait or outage of the API server may take; an upgrade also gets its HelmRelease's timeout")
}

func (c *cutoverCommand) finish() *cobra.Command {
	cmd, flags := c.cmd, c.cmd.Flags()
	flags.StringVar(&c.opts.Namespace, "journal-namespace", "flux-system", "`namespace` of the journal and the Lease")
	c.format = addChoice(cmd, "output", "o", "format of the report", "text", "json")
	c.failOn = addChoice(cmd, "fail-on", "", "exit 1 on a finding of this severity or above", "blocker", "warning", "note", "never")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "list every release, and the chart that each preview used")
	connection := cluster.AddFlags(flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// client-go logs errors that it also returns.
		klog.SetLogger(logr.Discard())
		if err := c.prepare(args); err != nil {
			return err
		}
		live, err := connection.Connect(cmd.Context())
		if err != nil {
			return err
		}
		progress := newActivity(cmd.ErrOrStderr())
		c.opts.Say, c.opts.Waiting = progress.say, progress.waiting
		ctx, stop := interruptible(cmd)
		defer stop()
		c.opts.Confirm = func(r *cutover.Result) error { progress.clear(); return c.confirm(ctx, r) }
		result, err := c.do(ctx, live, c.opts)
		progress.clear()
		return c.conclude(result, err)
	}
	return cmd
}

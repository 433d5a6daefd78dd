package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"fluxmigrate/convert"
	"fluxmigrate/internal/review"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/waves"
)

func newConvert() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert [PATH...]",
		Short: "Rewrite legacy releases as Flux v2 resources",
		Long: `Rewrite legacy releases as Flux v2 resources, with every comment kept.

Prints a patch for "git apply" on stdout and the findings on stderr. --write edits the files instead.
PATH selects files or folders, and defaults to the working folder; the repository around it is read too.
With -, it converts standard input to standard output. With --cluster and no PATH, it prints the live objects converted.

With --for-cluster, every other cluster builds what it did: shared bases are forked until the last cluster has moved.

Options can also stand in a .migrate.yaml at the repository's root.`,
		Example: `  migrate convert
  migrate convert --write --select 'shop/*' --flux-version 2.3
  migrate convert --write --sync --for-cluster 'sandbox-*'
  migrate convert - < release.yaml`,
	}
	write := cmd.Flags().BoolP("write", "w", false, "edit the files in place")
	out := addReviewer(cmd)
	flags := out.addRepositoryFlags()
	cluster := addLiveFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *write && isStream(args) {
			return errors.New("--write needs files; redirect the output to save what - converts")
		}
		out.writes = *write
		repo, err := cluster.openOrExport(flags, args, *write)
		if killed := new(tree.KilledWriteError); *write && errors.As(err, &killed) {
			err = settleKilledWrite(cmd.ErrOrStderr(), killed.Dir)
			if err == nil {
				repo, err = cluster.openOrExport(flags, args, *write)
			}
		}
		if err != nil {
			return err
		}
		inWaves := out.since != "" && waves.Applies(repo)
		if inWaves && *write {
			return errors.New("--since cannot convert for only some clusters, nor before the last has moved; use --select")
		}
		plan, err := out.plan(repo, flags)
		if err != nil {
			return err
		}
		r := plan.Report()
		if err := cluster.complete(repo, r, false); err != nil {
			return err
		}
		if inWaves { // A wave changes whole clusters, whatever a pull request affects.
			r.Changes = nil
		}
		r.NextSteps = nextSteps(repo, r, *write, out.since != "")
		switch {
		case *write:
			err = apply(plan)
		case out.leavesStdout() && !inWaves:
			err = printResult(cmd.OutOrStdout(), plan, repo.Stream)
		}
		if err != nil {
			return err
		}
		err = out.publish(r, review.Review{Repository: repo, Diff: out.diffOf(plan), KeepRelatives: *write})
		if exit := new(exitError); err != nil && *write && !errors.As(err, &exit) {
			// Exit 2 would say that nothing changed.
			return &exitError{code: exitFindings, err: fmt.Errorf("the files are converted, but: %w", err)}
		}
		return err
	}
	return cmd
}

func settleKilledWrite(w io.Writer, dir string) error {
	finished, err := tree.Recover(dir)
	outcome := "undone"
	if finished {
		outcome = "finished"
	}
	if err == nil {
		fmt.Fprintln(w, "migrate: an earlier --write was killed partway, and is now", outcome)
	}
	return err
}

// apply holds back Ctrl-C for the moment that writing takes, so that the tree is never left half converted.
func apply(plan interface{ Apply() error }) error {
	held := make(chan os.Signal, 1)
	signal.Notify(held, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(held)
	defer showProgress("Writing the files")()
	return plan.Apply()
}

func printResult(w io.Writer, plan *convert.Plan, stream bool) error {
	buffered, write := bufio.NewWriter(w), plan.WriteDiff
	if stream {
		write = plan.WriteYAML
	}
	if err := errors.Join(write(buffered), buffered.Flush()); err != nil {
		return fmt.Errorf("cannot write the output: %w", err)
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/storage"
	"fluxmigrate/report"
)

func newStorage() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "storage",
		Short: "Move releases from Tiller's storage to Helm v3's",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newStorageConvert(), newStorageCleanup(), newStorageRestore(), newStorageMoveConfig())
	return cmd
}

// storageCommand has what all four commands share: a plan until --write, and a report.
type storageCommand struct {
	*output
	write bool
	// resume says how to go on or go back after a stop.
	resume string
}

func addStorageFlags(cmd *cobra.Command, write, resume string) *storageCommand {
	s := &storageCommand{resume: resume, output: &output{
		format: addChoice(cmd, "output", "o", "format of the report", "text", "json"),
		failOn: addChoice(cmd, "fail-on", "", "exit 1 on a finding of this severity or above", "blocker", "warning", "note", "never"),
	}}
	cmd.Flags().BoolVarP(&s.verbose, "verbose", "v", false, "list every release and every finding")
	cmd.Flags().BoolVar(&s.write, "write", false, write)
	dryRun := cmd.Flags().Bool("dry-run", false, "show the plan, as is the default")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *dryRun && s.write {
			return errors.New("--dry-run and --write contradict each other; leave one out")
		}
		// client-go logs errors that it also returns.
		klog.SetLogger(logr.Discard())
		return nil
	}
	return s
}

// accept adds switches of helm-2to3 that ask for what happens anyway.
func accept(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Bool(name, false, "")
		flags.Lookup(name).Hidden = true
	}
}

// conclude prints the result, and turns it and the error into the exit code.
func (s *storageCommand) conclude(w io.Writer, r *storage.Result, err error) error {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if err != nil && (r == nil || !r.Partial) {
		return err
	}
	printErr := r.Print(w, report.Options{Format: report.Format(s.format.value), Color: wantsColor(w), Verbose: s.verbose})
	if r.Partial {
		if err == nil {
			err = errors.New("a release is only partly done; see the blockers")
		}
		return &exitError{code: exitPartial, err: fmt.Errorf("stopped partway: %w\n%s", err, s.resume)}
	}
	if printErr != nil {
		return fmt.Errorf("cannot write the report: %w", printErr)
	}
	return s.verdict(r.Report())
}

// interruptible lets the first Ctrl-C end the run with a report. Every point of a run is a safe one.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// releaseFlags choose releases, in helm-2to3's words where it has some.
type releaseFlags struct {
	settings   storage.Settings
	connection *cluster.Flags
	driver     string
}

func addReleaseFlags(cmd *cobra.Command) *releaseFlags {
	f, flags := &releaseFlags{}, cmd.Flags()
	flags.StringVarP(&f.settings.Namespace, "namespace", "n", "", "only releases whose objects are in this namespace")
	flags.StringVarP(&f.settings.Tiller.Namespace, "tiller-ns", "t", "", "only records in this namespace (default all)")
	flags.StringVarP(&f.driver, "release-storage", "s", "", "only records in configmaps, secrets or sql (default all)")
	flags.StringVarP(&f.settings.Label, "label", "l", "", "only releases with a record that matches this selector")
	flags.IntVar(&f.settings.Concurrency, "concurrency", storage.DefaultConcurrency, "releases to work on at once")
	accept(flags, "tiller-out-cluster")
	f.connection = cluster.AddFlags(flags)
	return f
}

func parseDriver(word string) (cluster.Driver, bool) {
	driver := cluster.Driver(strings.TrimSuffix(word, "s"))
	return driver, word == "" || slices.Contains(cluster.TillerDrivers, driver)
}

func (f *releaseFlags) parse(names []string) (storage.Settings, error) {
	s := f.settings
	s.Names = names
	var ok bool
	if s.Tiller.Driver, ok = parseDriver(f.driver); !ok {
		return s, fmt.Errorf("--release-storage is %q; use configmaps, secrets or sql", f.driver)
	}
	if s.Driver, ok = parseDriver(os.Getenv("HELM_DRIVER")); !ok || s.Driver == cluster.SQL {
		return s, fmt.Errorf("HELM_DRIVER is %q, which is not supported; unset it, or use secret or configmap", os.Getenv("HELM_DRIVER"))
	}
	return s, checkConcurrency(s.Concurrency)
}

func checkConcurrency(n int) error {
	if n < 1 {
		return errors.New("--concurrency must be 1 or more")
	}
	return nil
}

// newProgress draws a bar on a terminal. Elsewhere it prints a line every ten seconds.
func newProgress(w io.Writer, activity, things string) func(done, total int) {
	var bar *progressbar.ProgressBar
	last := time.Now()
	return func(done, total int) {
		if !isTerminal(w) {
			if time.Since(last) >= 10*time.Second {
				last = time.Now()
				fmt.Fprintf(w, "%s: %d of %d %s\n", activity, done, total, things)
			}
			return
		}
		if bar == nil {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(activity),
				progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(100*time.Millisecond))
		}
		// A bar that cannot be drawn is no reason to stop.
		_ = bar.Set(done)
	}
}

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"

	"fluxmigrate/internal/cutover"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

func (c *cutoverCommand) prepare(args []string) (err error) {
	flags, o := c.cmd.Flags(), &c.opts
	switch {
	case o.BatchSize < 1:
		return errors.New("--batch-size must be 1 or more")
	case o.Timeout <= 0:
		return errors.New("--timeout must be more than 0")
	case o.Revision == "" && (flags.Changed("merged") || flags.Changed("reverted")):
		return errors.New("the commit is empty; name one, such as origin/main")
	case flags.Changed("sync-branch") && (o.Revision == "" || o.SyncBranch == ""):
		return errors.New("--sync-branch takes a branch, and goes with --merged and that branch's commit")
	case flags.Changed("select") && len(c.checkout.config.Select) == 0:
		return errors.New("--select is empty; leave it out to hand over every release")
	case isStream(args):
		return errors.New("a hand-over needs a checkout, and cannot read standard input")
	}
	changes := flags.Lookup("yes") != nil && !o.DryRun
	if changes && !c.yes && !term.IsTerminal(int(os.Stdin.Fd())) { //nolint:gosec // A descriptor fits an int.
		return errors.New("there is no terminal to ask on; pass --yes")
	}
	if changes && o.Backup == "" {
		if o.Backup, err = defaultBackup(); err != nil {
			return err
		}
	}
	name := "someone"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname()
	o.Holder = name + "@" + cmp.Or(host, "unknown")
	if c.needsCheckout || o.Revision != "" {
		o.Checkout, err = c.checkout.open(args)
	} else if flags.Lookup("reverted") != nil && isInCheckout(c.checkout.root) {
		o.Checkout, _ = c.checkout.open(nil) // A rollback only looks for a merge in it, and works without.
	}
	return err
}

func isInCheckout(root string) bool {
	dir, err := filepath.Abs(root)
	return err == nil && tree.FindUp(dir, ".git") != ""
}

// defaultBackup is outside the checkout: it holds secret values, and the next thing that the user does is to commit.
func defaultBackup() (string, error) {
	dir, err := os.UserConfigDir()
	if err == nil {
		dir += string(os.PathSeparator) + "migrate"
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("there is no folder for the backup: %w; pass --backup", err)
	}
	return dir + string(os.PathSeparator) + "cutover-" + time.Now().UTC().Format("20060102-150405.000") + ".jsonl", nil
}

func (c *cutoverCommand) fails(r *cutover.Result) bool {
	return c.failOn.value != "never" && r.Report().Fails(report.Severity(c.failOn.value))
}

// confirm writes to standard error, so that standard output holds one report.
func (c *cutoverCommand) confirm(ctx context.Context, r *cutover.Result) error {
	w := c.cmd.ErrOrStderr()
	if err := r.Print(w, report.Options{Color: wantsColor(w), Verbose: c.verbose}); err != nil {
		return err
	}
	fmt.Fprintln(w)
	if c.fails(r) {
		return errors.New("the findings above reach --fail-on")
	}
	if c.yes {
		return nil
	}
	fmt.Fprint(w, "Go ahead? Type yes: ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.cmd.InOrStdin()).ReadString('\n') // No answer is no consent.
		answer <- strings.TrimSpace(line)
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case line := <-answer:
		if !strings.EqualFold(line, "yes") {
			return errors.New("the answer was not yes")
		}
		return nil
	}
}

func (c *cutoverCommand) conclude(r *cutover.Result, err error) error {
	w := c.cmd.OutOrStdout()
	format := report.Format(c.format.value)
	if r != nil && (err == nil || len(r.Findings) > 0 || format == report.JSON) {
		if format == report.Text && c.cmd.Flags().Lookup("yes") != nil && isTerminal(w) {
			fmt.Fprintln(w)
		}
		if err != nil {
			r.Error = err.Error()
		}
		printErr := r.Print(w, report.Options{Format: format, Color: wantsColor(w), Verbose: c.verbose})
		if err == nil && printErr != nil && r.Changed {
			const advice = "The work is done; `migrate cutover status` says what comes next."
			printErr = &cutover.StopError{Err: fmt.Errorf("cannot write the report: %w", printErr), Advice: advice}
		}
		err = cmp.Or(err, printErr)
	}
	if stopped := (*cutover.StopError)(nil); errors.As(err, &stopped) {
		return &exitError{code: exitPartial, err: err}
	}
	if err != nil {
		return fmt.Errorf("%w\nNothing was changed.", err) //nolint:staticcheck,revive // It is a sentence of its own.
	}
	if c.fails(r) {
		return &exitError{code: exitFindings}
	}
	return nil
}

// Migrate moves a team from Flux v1's Helm Operator and Helm v2 to Flux v2.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// The exit codes are a contract.
const (
	exitFindings  = 1
	exitCannotRun = 2
	exitPartial   = 3
)

// exitError ends the program with another code than exitCannotRun. Without err, nothing more is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

func main() {
	tuneCollector()
	// A closed pipe then fails the write, which is reported. Otherwise it would end the program without a word.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(run())
}

func run() int {
	err := newRoot().Execute()
	if err == nil {
		return 0
	}
	exit := &exitError{code: exitCannotRun, err: err}
	errors.As(err, &exit)
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "migrate:", err)
	}
	return exit.code
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "migrate",
		Short: "Move from Flux v1's Helm Operator and Helm v2 to Flux v2",
		Long: `Move from Flux v1's Helm Operator and Helm v2 to Flux v2.

Exit codes:
  0  done, with no finding at or above --fail-on
  1  done, with such findings
  2  could not run; nothing changed
  3  a change to a cluster stopped partway; the message says how to go on or go back`,
		Version:           versionText(),
		PersistentPreRunE: restoreNamespace,
		SilenceUsage:      true,
		SilenceErrors:     true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		newInit(),
		newInspect(),
		newPlanCommand(),
		newConvert(),
		newCharts(),
		newStorage(),
		newCutover(),
		newVerify(),
		newResolve(),
		newExplain(),
		newVersion(),
	)
	return root
}

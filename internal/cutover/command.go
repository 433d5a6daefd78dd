// Package cutover hands a running cluster's releases from the Helm Operator to Flux v2, and back.
//
// Every step observes the cluster, names the state that it is in, and takes one action, so running a command again is
// how to resume. A function that takes a context makes requests. One that takes none decides from what it is given, and
// is tested with no server.
//
// A file is named after the command that it serves: plan, run, merged (`run --merged`), rollback or finalize. The other
// files serve several.
package cutover

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

const (
	blocker = report.Blocker
	warning = report.Warning

	clusterScope = report.ScopeCluster
)

type (
	object = kube.Object
	ref    = kube.Ref
)

// Options are those of all the commands.
type Options struct {
	// Namespace holds the journal and the Lease.
	Namespace string
	// Holder says who runs the command, and where.
	Holder string
	// Checkout is the converted repository. Its Select option chooses the releases.
	Checkout *inventory.Repository
	// Operators and Fluxds name Deployments, as namespace/name, that are not recognised. "none" confirms that there is none.
	Operators, Fluxds []string
	// Allow names the releases, as namespace/name, whose first upgrade may be destructive, or for Rollback whose way back is in doubt.
	Allow []string
	// AllowUnpreviewed accepts every release whose first upgrade cannot be rendered.
	AllowUnpreviewed bool
	// Backup is the file to create, and FromBackup one from which Rollback takes what the cluster has lost.
	Backup, FromBackup string
	BatchSize          int
	// Timeout limits each wait. For an upgrade it is added to the HelmRelease's own.
	Timeout time.Duration
	// Revision is the commit that holds the merge, or for Rollback its revert.
	Revision   string
	SyncBranch string
	// SyncFile holds the sync objects, where several files fit the cluster.
	SyncFile string
	// DryRun makes Rollback and Finalize only say what they would do.
	DryRun bool

	// Confirm is asked once, before the first change.
	Confirm func(*Result) error
	// Say reports what was done, and Waiting what is being waited for.
	Say, Waiting func(string)
}

// StopError is a command that ended with the cluster between two states.
type StopError struct {
	Err error
	// Advice says how to go on or go back.
	Advice string
}

func (e *StopError) Error() string { return "stopped partway: " + e.Err.Error() + "\n" + e.Advice }
func (e *StopError) Unwrap() error { return e.Err }

var errBlocked = errors.New("the blockers above stand in the way")

// command is what decisions work on: they read the options, and write the journal in memory and the result. It has no
// way to reach the cluster.
type command struct {
	Options
	journal *journal.Journal
	result  *Result
	// syncs is nil until the cluster's Kustomizations have been read.
	syncs *liveSyncs
	// secrets are the values that Kustomizations have taken from Secrets.
	secrets []string
}

// allows reports whether --allow names a release.
func (c *command) allows(key string) bool { return slices.Contains(c.Allow, key) }

func (c *command) say(format string, args ...any) {
	if c.Say != nil {
		c.Say(rules.Inert(c.redact(fmt.Sprintf(format, args...))))
	}
}

func (c *command) waitingFor(what string) {
	if c.Waiting != nil {
		c.Waiting(rules.Inert(c.redact(what)))
	}
}

// raise adds a finding about the cluster.
func (c *command) raise(rule *rules.Rule, format string, args ...any) {
	c.add(rule.At("", 0, format, args...))
}

// raiseFor adds a finding about a release of the journal.
func (c *command) raiseFor(e *journal.Entry, rule *rules.Rule, format string, args ...any) {
	f := rule.At("", 0, format, args...)
	f.Release = e.Key()
	c.add(f)
}

func (c *command) add(f report.Finding) {
	f.Message = c.redact(f.Message)
	c.result.Findings = append(c.result.Findings, f)
}

// blocked returns errBlocked once a blocker has been raised.
func (c *command) blocked() error {
	if rules.Blocks(c.result.Findings) {
		return errBlocked
	}
	return nil
}

// announce adds to the list of what will be done.
func (c *command) announce(format string, args ...any) {
	c.result.Actions = append(c.result.Actions, fmt.Sprintf(format, args...))
}

// confirm refuses on a blocker, and otherwise shows the result so far and asks. The result then starts afresh.
func (c *command) confirm() error {
	c.result.Phase = c.journal.Phase
	if err := c.blocked(); err != nil {
		return err
	}
	shown := c.result
	c.result = &Result{Command: shown.Command, Cluster: shown.Cluster, confirmed: shown.Findings}
	return c.Confirm(shown)
}

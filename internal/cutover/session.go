package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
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
	// Allow names the releases, as namespace/name, whose first upgrade may be destructive.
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

// session is one command.
type session struct {
	*api
	Options
	journal *journal
	// stored is true if the journal's ConfigMap exists.
	stored bool
	result *Result
}

func newSession(live *cluster.Live, command string, opts Options) (*session, error) {
	a, err := newAPI(live)
	opts.Namespace, opts.BatchSize, opts.Timeout = cmp.Or(opts.Namespace, "flux-system"), max(opts.BatchSize, 1), cmp.Or(opts.Timeout, 5*time.Minute)
	return &session{api: a, Options: opts, result: &Result{Command: "cutover " + command, Cluster: rules.RedactURL(live.Config().Host)}}, err
}

// locked runs work under the Lease, and turns an error into a StopError if the cluster is left between two states.
func locked(ctx context.Context, live *cluster.Live, command string, opts Options, work func(*session, context.Context) error) (*Result, error) {
	s, err := newSession(live, command, opts)
	if err != nil {
		return nil, err
	}
	if opts.DryRun {
		err = s.load(ctx)
	} else {
		var unlock func()
		if unlock, err = s.lock(ctx); err == nil {
			defer unlock()
		}
	}
	if err != nil {
		return nil, err
	}
	s.Backup = s.journal.unusedBackup(s.Backup)
	if err = work(s, ctx); errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	s.result.Phase, s.result.written = s.journal.Phase, s.journal.Backups
	if s.result.Changed = s.changed; err != nil && (s.changed || (s.journal.Phase.open() && !opts.DryRun)) {
		err = &StopError{err, s.advice()}
	}
	return s.result, err
}

func (s *session) advice() string {
	switch j := s.journal; j.Phase {
	case HandingOver:
		return "Do not merge, and leave the old controllers as they are. " +
			"To go on, remove the cause and run `migrate cutover run` again. To go back, run `migrate cutover rollback`."
	case AwaitingMerge:
		return "The old controllers are down. " +
			"To go on, merge and run `migrate cutover run --merged REV`. To go back, run `migrate cutover rollback` before you merge."
	case Syncing:
		again := "migrate cutover run --merged " + short(j.Merged)
		if j.Branch != "" {
			again += " --sync-branch " + j.Branch
		}
		return "Flux v2 has the releases. Do not start the Helm Operator by hand. " +
			"To go on, remove the cause and run `" + again + "`. To go back, run `migrate cutover rollback` before you revert anything."
	case RollingBack:
		return "Do not start the Helm Operator by hand. To go on, remove the cause and run the rollback again."
	case AwaitingRevert:
		if j.Branch != "" && j.followsSinceThisRound() {
			return "Nothing syncs the cluster now. If " + j.Branch + " has been merged, revert the merge in Git and push. " +
				"Then run `migrate cutover rollback --reverted REV` with the newest commit of the branch that the cluster synced before."
		}
		return "Nothing syncs the cluster now. Revert the merge in Git, push, and run `migrate cutover rollback --reverted REV`."
	}
	return "To go on, remove the cause and run the same command again."
}

func (s *session) say(format string, args ...any) {
	if s.Say != nil {
		s.Say(rules.Inert(fmt.Sprintf(format, args...)))
	}
}

func (s *session) raise(rule *rules.Rule, format string, args ...any) {
	s.add(rule.At("", 0, format, args...))
}

func (s *session) flag(e *entry, rule *rules.Rule, format string, args ...any) {
	f := rule.At("", 0, format, args...)
	f.Release = e.key()
	s.add(f)
}

func (s *session) add(findings ...report.Finding) {
	s.result.Findings = append(s.result.Findings, findings...)
}

func (s *session) act(format string, args ...any) {
	s.result.Actions = append(s.result.Actions, fmt.Sprintf(format, args...))
}

// confirm refuses on a blocker, and otherwise shows the result so far and asks. The result then starts afresh.
func (s *session) confirm() error {
	s.result.Phase = s.journal.Phase
	if rules.Blocks(s.result.Findings) {
		return errBlocked
	}
	shown := s.result
	s.result = &Result{Command: shown.Command, Cluster: shown.Cluster, confirmed: shown.Findings}
	return s.Confirm(shown)
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(250 * time.Millisecond):
		return nil
	}
}

// await polls until look returns nothing more to wait for.
func (s *session) await(ctx context.Context, timeout time.Duration, look func() (waitingFor string, err error)) error {
	for start := time.Now(); ; {
		what, err := look()
		switch {
		case err != nil || what == "":
			return err
		case time.Since(start) > timeout:
			return fmt.Errorf("gave up after %s of waiting for %s", timeout, what)
		case s.Waiting != nil:
			s.Waiting(rules.Inert(what))
		}
		// A long wait is polled less often.
		for range min(1+time.Since(start)/(5*time.Second), 8) {
			if err := pause(ctx); err != nil {
				return err
			}
		}
	}
}

func short(commit string) string { return commit[:min(len(commit), 12)] }

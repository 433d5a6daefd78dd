package cutover

import (
	"cmp"
	"context"
	"errors"
	"time"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/rules"
)

// session is a command with its connection. Its methods are the observations and actions that several commands share.
type session struct {
	*command
	client *kube.Client
	store  *journal.Store
	lease  *journal.Lease
	// backup is nil without --from-backup.
	backup *runBackup
}

// connect reads nothing yet, and its client refuses every change.
func connect(live *cluster.Live, name string, opts Options) (s *session, err error) {
	opts.Namespace = cmp.Or(opts.Namespace, "flux-system")
	opts.BatchSize = max(opts.BatchSize, 1)
	c := &command{Options: opts, result: &Result{Command: "cutover " + name, Cluster: rules.RedactURL(live.Config().Host)}}
	client, err := kube.NewClient(live)
	if err != nil {
		return nil, err
	}
	client.Timeout, client.Waiting = cmp.Or(opts.Timeout, 5*time.Minute), c.waitingFor
	s = &session{command: c, client: client, store: &journal.Store{Client: client, Namespace: opts.Namespace}}
	s.lease, err = journal.NewLease(live, opts.Namespace, opts.Holder)
	return s, err
}

// readOnly starts a command that changes nothing.
func readOnly(ctx context.Context, live *cluster.Live, name string, opts Options) (*session, error) {
	s, err := connect(live, name, opts)
	if err == nil {
		s.journal, err = s.store.Load(ctx)
	}
	return s, err
}

type sessionFunc func(context.Context, *session) error

// locked runs work under the Lease, and turns an error into a StopError if the cluster is left between two states.
func locked(ctx context.Context, live *cluster.Live, name string, opts Options, work sessionFunc) (*Result, error) {
	s, err := connect(live, name, opts)
	if err != nil {
		return nil, err
	}
	if !opts.DryRun {
		release, err := s.lease.Hold(ctx, s.say)
		if errors.Is(err, journal.ErrNoNamespace) && s.FromBackup != "" {
			if err = s.createNamespace(ctx); err == nil {
				release, err = s.lease.Hold(ctx, s.say)
			}
		}
		if err != nil {
			return nil, err
		}
		defer release()
		s.client.BeforeWrite = s.lease.Check
	}
	if s.journal, err = s.store.Load(ctx); err != nil {
		return nil, err
	}
	err = work(ctx, s)
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	} else if err != nil && s.redact(err.Error()) != err.Error() {
		err = errors.New(s.redact(err.Error()))
	}
	s.result.Phase, s.result.Changed, s.result.written = s.journal.Phase, s.client.Changed(), s.journal.Backups
	switch {
	case err == nil:
	case s.client.Changed():
		err = &StopError{err, advice(s.journal)}
	case s.journal.Phase.Open() && !opts.DryRun:
		err = &StopError{err, "This command changed nothing. " + advice(s.journal)}
	}
	return s.result, err
}

// createNamespace gives the Lease a place after `flux uninstall`. It is the one write that cannot wait for the Lease.
func (s *session) createNamespace(ctx context.Context) error {
	if err := s.readOwnBackup(ctx, func(*object) {}); err != nil {
		return err
	}
	s.client.BeforeWrite = func(context.Context) error { return nil }
	err := s.client.Put(ctx, journal.NewObject("v1", ref{Kind: "Namespace", Name: s.Namespace}), false)
	s.client.BeforeWrite = nil
	if err == nil {
		s.say("Created the namespace %s, for the Lease and the journal.", s.Namespace)
	}
	return err
}

// confirm is the command's. From then on, to give up would leave controllers down, so requests outlast an outage.
func (s *session) confirm() error {
	s.client.Patience = s.client.Timeout
	return s.command.confirm()
}

// inOrder takes steps until one fails.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) save(ctx context.Context) error { return s.store.Save(ctx, s.journal, s.Holder) }

func (s *session) enter(ctx context.Context, p journal.Phase) error {
	s.journal.Phase = p
	return s.save(ctx)
}

// conclude enters the phase in which a command ends, and reports the releases and these legacy objects.
func (s *session) conclude(ctx context.Context, p journal.Phase, legacy []*object) error {
	if err := s.enter(ctx, p); err != nil {
		return err
	}
	s.result.addEntries(s.journal.Releases)
	s.result.addLegacy(legacy)
	s.result.NextSteps = nextSteps(s.journal, s.result.Releases)
	return nil
}

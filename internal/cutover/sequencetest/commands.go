package sequencetest

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/cutover"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/report"
)

// command is one call of package cutover.
type command struct {
	name string
	do   func(context.Context, *cluster.Live, cutover.Options) (*cutover.Result, error)
	opts cutover.Options
	// writes is about how many it makes, among which a fault picks one.
	writes int
	// expect is given the outcome, unless a fault has kept the command from its end.
	expect func(outcome)
}

// outcome is how a command ended, and all that it told the user.
type outcome struct {
	err  error
	text string
}

func (o outcome) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(o.text, phrase) })
}

func (s *sequence) openCheckout(rounds int, e edits) *inventory.Repository {
	s.git.write(s.git.after(rounds, e))
	repo, err := inventory.Open(s.Checkout, nil, config.Config{})
	s.must(err)
	return repo
}

func (s *sequence) run() { s.runRound(s.round) }

func (s *sequence) runNextRound() {
	was := s.now.journal.Round
	s.runRound(s.round + 1)
	if s.readJournal().Round > was {
		s.round, s.merged = s.round+1, false
	}
}

func (s *sequence) runRound(round int) {
	before, isOld := s.now, !s.Flux.Has(fluxapi.KeepsReleaseOnNewSettings)
	e := edits{noRemediation: isOld && !s.chance(10)}
	if s.chance(4) {
		e.failing = pick(s, s.Rounds[round])
	}
	c := command{name: "run", do: cutover.Run, writes: 20}
	c.opts = cutover.Options{Checkout: s.openCheckout(round+1, e), BatchSize: 1 + s.random.IntN(3), AllowUnpreviewed: true}
	inPhase := before.in(journal.RolledBack, journal.HandingOver, journal.AwaitingMerge, journal.Complete) ||
		(before.in(journal.NotStarted) && s.backup == "")
	// In these states a run may refuse, and leave it to the user or to a rollback.
	inDoubt := len(before.lost()) > 0 || before.journal.SyncStopped || s.operatorRestarted || (isOld && before.hasPending())
	mustWork := inPhase && !inDoubt && before.fluxIsUp() && e == edits{noRemediation: isOld}
	c.expect = func(o outcome) {
		if o.says("failed its first upgrade") {
			s.note("a first upgrade has failed")
		}
		s.expectForward(o, before, mustWork)
	}
	s.play(c, s.chooseFault(c))
}

func (s *sequence) runMerged() {
	before := s.now
	c := command{name: "run --merged", do: cutover.Run, writes: 8}
	c.opts = cutover.Options{Checkout: s.openCheckout(s.round+1, edits{}), Revision: "master"}
	inPhase := before.in(journal.AwaitingMerge, journal.Syncing, journal.Complete)
	c.expect = func(o outcome) {
		s.expectForward(o, before, inPhase && s.merged && before.fluxIsUp() && len(before.lost()) == 0)
	}
	s.play(c, s.chooseFault(c))
}

func (s *sequence) expectForward(o outcome, before observation, mustWork bool) {
	if o.err != nil && mustWork {
		s.fail(3, "nothing stood in the way of the command, and it has failed")
	}
	if lost := before.lost(); o.err == nil && len(lost) > 0 && !s.restoredStorage && !o.says("uninstalled", "Nothing to hand over") {
		s.fail(5, "the command says nothing of the loss of %v", lost)
	}
}

func (s *sequence) rollBack() {
	c := s.rollbackWith(pick(s, []string{"", s.backup}))
	s.play(c, s.chooseFault(c))
}

// rollbackWith takes a backup, or "". Unless there is a revert to name, the user may have no checkout.
func (s *sequence) rollbackWith(backup string) command {
	before := s.now
	c := command{name: "rollback", do: cutover.Rollback, writes: 24, opts: cutover.Options{FromBackup: backup}}
	if before.journal.Phase.Open() && before.journal.Merged != "" && !s.merged {
		c.name, c.opts.Revision = "rollback --reverted", "master"
	}
	if c.opts.Revision != "" || s.chance(2) {
		c.opts.Checkout = s.openCheckout(s.round, edits{})
	}
	if before.journal.SyncStopped || before.in(journal.RollingBack, journal.AwaitingRevert) {
		c.writes = 14
	}
	c.expect = func(o outcome) {
		foundMerge := s.merged && o.says("the merge has happened")
		needsBackup := backup == "" && o.says("--from-backup", "no-way-back")
		if o.err != nil && !foundMerge && !needsBackup {
			s.fail(4, "the rollback has failed")
		}
		if lost := before.lost(); o.err == nil && len(lost) > 0 && !o.says("uninstalled", "Created") {
			s.fail(5, "the rollback says nothing of the loss of %v", lost)
		}
		if o.err == nil && s.syncIsGone && !s.readJournal().Phase.Open() && !o.says("[sync-") {
			s.fail(5, "the rollback does not say that the sync is gone")
		}
	}
	return c
}

// play runs a command. At the write that the fault has picked, it waits for the fault to strike.
func (s *sequence) play(c command, f fault) {
	s.commands++
	opts := c.opts
	opts.Holder, opts.Backup = fmt.Sprint("user-", s.commands), filepath.Join(s.dir, fmt.Sprint(s.commands, ".jsonl"))
	opts.Timeout = 2 * time.Minute
	if !s.now.fluxIsUp() || f.kind == controllerStops {
		opts.Timeout = 30 * time.Second // It may well run out.
	}
	var text strings.Builder
	opts.Say = func(line string) { fmt.Fprintln(&text, line) }
	opts.Confirm = func(r *cutover.Result) error { tell(&text, r); return nil }
	s.note(c.name, fmt.Sprintf("(%s; checkout: %t, backup: %t)", f, opts.Checkout != nil, opts.FromBackup != ""))

	ctx, interrupt := context.WithCancel(s.t.Context())
	defer interrupt()
	conn := s.newConnection(opts.Holder, f, interrupt)
	live, done := s.live(conn.wrap), make(chan error, 1)
	go func() {
		result, err := c.do(ctx, live, opts)
		if result != nil {
			tell(&text, result)
		}
		done <- err
	}()
	var err error
	struck := false
	select {
	case err = <-done:
	case <-conn.reached:
		struck = true
		s.noteBackup(c, opts.Backup)
		s.strike(conn)
		err = <-done
	}
	if err != nil {
		fmt.Fprintln(&text, "error:", err)
	}
	fmt.Fprintln(s.t.Output(), "    "+strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", "\n    "))
	if s.t.Failed() {
		s.t.FailNow()
	}
	s.noteBackup(c, opts.Backup)
	if struck && f.kills() {
		s.shortenLease()
	}
	if !struck || f.kind == outage {
		c.expect(outcome{err, text.String()})
	}
}

// tell writes the warnings, blockers and advice of a result.
func tell(text *strings.Builder, r *cutover.Result) {
	for _, f := range r.Findings {
		if f.Severity != report.Note {
			fmt.Fprintf(text, "%s: %s [%s]\n", f.Severity, f.Message, f.Rule)
		}
	}
	if len(r.NextSteps) > 0 {
		fmt.Fprintf(text, "%s: %s\n", r.Phase, r.NextSteps[0])
	}
}

// noteBackup takes a run's backup for the newest, once the journal names it.
func (s *sequence) noteBackup(c command, file string) {
	if c.name == "run" && slices.ContainsFunc(s.readJournal().Backups, func(named string) bool { return strings.HasPrefix(named, file) }) {
		s.backup = file
	}
}

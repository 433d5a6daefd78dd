package sequencetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/kubetest"
)

// fault is what goes wrong in one command.
type fault struct {
	kind faultKind
	// write counts from 1, and leaves out the Lease's own. With 0 the fault strikes at no single write.
	write int
}

type faultKind string

const (
	lostAnswers faultKind = "lost answers"
	// A killed command gets no further request through. Its last write has not reached the server, or has.
	killedBefore faultKind = "killed before a write"
	killedAfter  faultKind = "killed after a write"
	interrupted  faultKind = "interrupted"
	// outage refuses every write for some seconds.
	outage faultKind = "an outage"
	// frozen stands still while someone else rolls back, and then goes on.
	frozen          faultKind = "frozen"
	controllerStops faultKind = "a controller stops"
	operatorStarts  faultKind = "the operator starts"
)

var noFault = fault{kind: "no fault"}

func (f fault) String() string {
	return strings.TrimSuffix(fmt.Sprint(f.kind, " at write ", f.write), " at write 0")
}

func (f fault) kills() bool { return f.kind == killedBefore || f.kind == killedAfter }

func (s *sequence) chooseFault(c command) fault {
	if !s.chance(s.calm) || s.chance(5) {
		return pick(s, []fault{noFault, {kind: lostAnswers}, {kind: lostAnswers}})
	}
	kinds := []faultKind{killedBefore, killedBefore, killedAfter, killedAfter, killedAfter, interrupted, outage}
	if !s.uninstalled {
		kinds = append(kinds, controllerStops, controllerStops)
	}
	// The run of a next round moves the sequence on only once it has ended.
	if c.name == "run" && !s.now.in(journal.Complete) {
		kinds = append(kinds, frozen)
	}
	if c.name == "run" && s.OperatorMayRestart {
		kinds = append(kinds, operatorStarts)
	}
	return fault{pick(s, kinds), 1 + s.random.IntN(c.writes)}
}

// connection lies between one command and the server. It brings the fault, and checks each write as it is sent.
type connection struct {
	fault
	sequence *sequence
	// client is for the checks, and holder is the command's name in the Lease.
	client    *kube.Client
	holder    string
	interrupt context.CancelFunc
	// reached is closed at the fault's write, which then waits until resume is closed.
	reached, resume chan struct{}

	mutex  sync.Mutex
	random *rand.Rand
	writes int
	// lostLast has the paths whose last answer was lost, so that a repeat gets through.
	lostLast map[string]bool
	// Writes fail before downUntil, and all requests once the command is dead.
	downUntil time.Time
	dead      bool
}

func (s *sequence) newConnection(holder string, f fault, interrupt context.CancelFunc) *connection {
	return &connection{
		fault: f, sequence: s, client: s.client, holder: holder, interrupt: interrupt,
		reached: make(chan struct{}), resume: make(chan struct{}), lostLast: map[string]bool{},
		random: rand.New(rand.NewPCG(s.random.Uint64(), 0)), //nolint:gosec // The seed must give the same sequence again.
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (c *connection) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		isDue, losesAnswer, err := c.admit(r)
		if err != nil {
			return nil, err
		}
		if isDue && c.kind == killedBefore {
			return nil, c.awaitFault()
		}
		c.checkWrite(r)
		answer, err := next.RoundTrip(r)
		if isDue {
			err = errors.Join(err, c.awaitFault())
		} else if losesAnswer {
			err = io.ErrUnexpectedEOF
		}
		if err != nil && answer != nil {
			return nil, errors.Join(err, answer.Body.Close())
		}
		return answer, err
	})
}

var errKilled = errors.New("killed")

func isLease(r *http.Request) bool { return strings.Contains(r.URL.Path, "/leases") }

// admit decides what becomes of a request. isDue is true for the fault's write.
func (c *connection) admit(r *http.Request) (isDue, losesAnswer bool, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case c.dead:
		return false, false, errKilled
	case !kubetest.IsWrite(r):
		return false, false, nil
	case time.Now().Before(c.downUntil):
		return false, false, io.ErrUnexpectedEOF
	}
	if !isLease(r) {
		c.writes++
		isDue = c.writes == c.write
	}
	losesAnswer = c.kind == lostAnswers && !c.lostLast[r.URL.Path] && c.random.IntN(2) == 0
	c.lostLast[r.URL.Path] = losesAnswer
	return isDue, losesAnswer, nil
}

func (c *connection) awaitFault() error {
	close(c.reached)
	select {
	case <-c.resume:
	case <-c.sequence.t.Context().Done():
	}
	if c.kills() {
		return errKilled
	}
	return nil
}

func (c *connection) refuseWritesFor(d time.Duration) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.downUntil = time.Now().Add(d)
}

func (c *connection) kill() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dead = true
	c.interrupt()
}

// strike brings the fault about, and lets the command go on.
func (s *sequence) strike(c *connection) {
	defer close(c.resume)
	s.note(string(c.kind))
	switch c.kind {
	case killedBefore, killedAfter:
		c.kill()
	case interrupted:
		c.interrupt()
	case outage:
		c.refuseWritesFor(7 * time.Second)
	case frozen:
		c.refuseWritesFor(time.Hour)
		defer c.refuseWritesFor(0)
		time.Sleep(time.Second) // A renewal of the Lease may be on its way.
		s.now = s.observe()
		s.play(s.rollbackWith(s.backup), noFault)
	case controllerStops:
		s.stopFluxController()
	case operatorStarts:
		s.operatorRestarted = true
		s.scale(operator, 1)
	}
}

// shortenLease spares the next command most of its wait for a dead one.
func (s *sequence) shortenLease() {
	if s.get(lease) != nil {
		s.must(s.client.Patch(s.t.Context(), lease, kube.Fields{"leaseDurationSeconds": 1}, nil))
	}
}

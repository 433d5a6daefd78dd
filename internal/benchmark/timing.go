package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// timeLimit is how long a command may take. Kustomize's time grows with the square of an overlay's size.
const timeLimit = 2 * time.Minute

// timing is the best time and the worst memory of some commands that run one after the other.
type timing struct {
	commands [][]string
	best     time.Duration
	peak     int64
	// stopped is true if a command ran past the timeLimit.
	stopped bool
}

// alternate lets the timings take turns, so that a busy moment of the machine does not fall on one alone.
func alternate(runs int, timings ...*timing) error {
	for range runs {
		for _, t := range timings {
			if t.stopped {
				continue
			}
			if err := t.run(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *timing) run() error {
	start := time.Now()
	for _, args := range t.commands {
		cmd := exec.Command(args[0], args[1:]...) //nolint:gosec // These are the binaries under test.
		if err := cmd.Start(); err != nil {
			return err
		}
		timer := time.AfterFunc(timeLimit, func() { _ = cmd.Process.Kill() })
		err := cmd.Wait()
		if !timer.Stop() {
			t.stopped = true
		} else if err != nil {
			return fmt.Errorf("%s: %w", strings.Join(args, " "), err)
		}
		t.peak = max(t.peak, peakMemory(cmd.ProcessState))
	}
	if took := time.Since(start); t.best == 0 || took < t.best {
		t.best = took
	}
	return nil
}

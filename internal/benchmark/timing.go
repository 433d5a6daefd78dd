package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// timing is the best times and the worst memory of some runs of one program, one after the other.
type timing struct {
	program, dir string
	// commands holds the arguments of each run.
	commands []string
	// clock is the time that passes, and processor that of all cores together.
	clock, processor time.Duration
	peak             int64
}

func migrateIn(dir, command string) *timing {
	return &timing{program: *migrate, dir: dir, commands: []string{command}}
}

// alternate lets the timings take turns, so that a busy moment of the machine does not fall on one alone.
func alternate(runs int, timings ...*timing) error {
	for range runs {
		for _, t := range timings {
			if err := t.run(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *timing) run() error {
	var processor time.Duration
	start := time.Now()
	for _, command := range t.commands {
		var stderr bytes.Buffer
		cmd := exec.Command(t.program, strings.Fields(command)...) //nolint:gosec // These are the binaries under test.
		cmd.Dir, cmd.Stderr = t.dir, &stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s %s, in %s: %w: %.500s", t.program, command, t.dir, err, &stderr)
		}
		processor += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		t.peak = max(t.peak, peakMemory(cmd.ProcessState))
	}
	clock := time.Since(start)
	t.clock, t.processor = min(cmp.Or(t.clock, clock), clock), min(cmp.Or(t.processor, processor), processor)
	return nil
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

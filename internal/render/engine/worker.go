package engine

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

const (
	// clockLimit ends a worker that neither answers nor uses the processor. No template can cause that.
	clockLimit = 5 * time.Minute
	// maxHeld is the size of the charts that a worker keeps for later jobs.
	maxHeld = 64 << 20
)

// Why a worker gave no answer. errTime is followed by the limit.
var (
	errTime    = errors.New("it needs more processor time than")
	errMemory  = fmt.Errorf("it needs more memory than %d MiB", memoryLimit>>20)
	errStack   = errors.New("it recurses without end, as when a value holds itself or passes itself to tpl")
	errOutput  = fmt.Errorf("it gives more than %d MiB, %d documents or %d values", maxOutput>>20, maxDocuments, maxValues)
	errCrashed = errors.New("the process that rendered it ended early")
)

// worker is the parent's end of a child process, which is started for the first job and again after each that ends it.
type worker struct {
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
	stderr firstBytes
	// holds names the charts that the child has, and held is their size.
	holds map[digest]bool
	held  int
}

// render runs a job. An error is no failure of a template, but says why the child ended.
func (w *worker) render(c packedChart, j Job, limit time.Duration) (answer, error) {
	isNew := w.cmd == nil
	if isNew {
		if err := w.start(); err != nil {
			return answer{}, fmt.Errorf("no process could be started to render it: %w", err)
		}
	}
	process := w.cmd.Process
	defer time.AfterFunc(clockLimit, func() { _ = process.Kill() }).Stop()
	if isNew {
		w.awaitGreeting()
	}
	var a answer
	if send(w.input, w.requestFor(c, j, limit)) != nil || receive(w.output, &a) != nil {
		return answer{}, w.stop()
	}
	return a, nil
}

func (w *worker) requestFor(c packedChart, j Job, limit time.Duration) request {
	j.Chart = nil
	r := request{Job: j, Digest: c.digest, TimeLimit: limit}
	if w.holds[c.digest] {
		return r
	}
	if w.held+len(c.data) > maxHeld {
		r.Forget, w.holds, w.held = true, map[digest]bool{}, 0
	}
	r.Chart, w.holds[c.digest] = c.data, true
	w.held += len(c.data)
	return r
}

func (w *worker) start() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, workerArgument) //nolint:gosec // It is this very program.
	cmd.Env, cmd.Stderr = workerEnvironment(), &w.stderr
	cmd.WaitDelay = time.Second
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w.cmd, w.input, w.output, w.holds = cmd, input, bufio.NewReader(output), map[digest]bool{}
	return nil
}

// workerEnvironment passes on only what a system needs to find a program's libraries.
func workerEnvironment() []string {
	// One thread renders and one watches it. The controllers run in UTC.
	env := []string{"GOMAXPROCS=2", "GOTRACEBACK=none", "TZ=UTC"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, isSet := os.LookupEnv(name); isSet {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// awaitGreeting skips what the program's other packages print as they start. If the child ends, the next read fails too.
func (w *worker) awaitGreeting() {
	for {
		line, err := w.output.ReadBytes('\n')
		if err != nil || bytes.HasSuffix(line, []byte(greeting)) {
			return
		}
	}
}

// stop ends the child if it still runs, and returns why it ended.
func (w *worker) stop() error {
	if w.cmd == nil {
		return nil
	}
	defer func() { *w = worker{} }()
	_ = w.cmd.Process.Kill() // It may have ended.
	_ = w.cmd.Wait()         // Its last words say more than its exit code.
	says := func(words string) bool { return bytes.Contains(w.stderr, []byte(words)) }
	for _, limit := range []error{errTime, errMemory, errOutput} {
		if says(limit.Error()) {
			return limit
		}
	}
	// The rest is the Go runtime's. Memory runs out there if the system has a lower limit.
	switch {
	case says("stack overflow"):
		return errStack
	case says("out of memory"), says("cannot allocate memory"):
		return errors.New("it needs more memory than the system allows")
	}
	return fmt.Errorf("%w (%s)", errCrashed, w.cmd.ProcessState)
}

// firstBytes keeps the beginning of what a child prints, which is searched and never shown.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const room = 64 << 10
	*b = append(*b, p[:min(len(p), room-len(*b))]...)
	return len(p), nil
}

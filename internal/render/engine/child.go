package engine

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// workerArgument, as a program's only argument, makes it a worker.
	workerArgument = "--fluxmigrate-render-worker"
	// greeting is a worker's first line.
	greeting = "ready to render\n"

	// memoryLimit is for all that a worker holds. Garbage is collected well before that.
	memoryLimit  = 384 << 20
	garbageLimit = 256 << 20
	stackLimit   = 64 << 20
	// watchInterval is short enough that little memory can be filled in it.
	watchInterval = 10 * time.Millisecond
)

// A worker never reaches main, so that any program which links this package can be its own worker.
func init() {
	if len(os.Args) == 2 && os.Args[1] == workerArgument {
		serve()
	}
}

// serve answers requests until the parent's end of the pipe is closed, which the system does however the parent ends.
func serve() {
	log.SetOutput(io.Discard)   // Helm's warnings quote values.
	signal.Ignore(os.Interrupt) // What Ctrl-C does is for the parent to decide.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(garbageLimit)
	debug.SetMaxStack(stackLimit)
	requests := make(chan request)
	go func() {
		input := bufio.NewReader(os.Stdin)
		for {
			var r request
			if err := receive(input, &r); err != nil {
				quit(err)
			}
			requests <- r
		}
	}()
	fmt.Print(greeting)
	charts := map[digest][]byte{}
	for r := range requests {
		if r.Forget {
			clear(charts)
		}
		if r.Chart != nil {
			charts[r.Digest] = r.Chart
		}
		if err := send(os.Stdout, watched(r, charts[r.Digest])); err != nil {
			quit(err)
		}
	}
}

// quit ends the worker. That is the only way to stop a template.
func quit(reason error) {
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(1)
}

// watched answers a request, unless that passes a limit.
func watched(r request, chart []byte) answer {
	began := processorTime()
	done := make(chan answer)
	go func() { done <- answerTo(r.Job, chart) }()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case a := <-done:
			a.Time = processorTime() - began
			return a
		case <-ticker.C:
		}
		if memoryInUse() > memoryLimit {
			quit(errMemory)
		}
		if processorTime()-began > r.TimeLimit {
			quit(errTime)
		}
	}
}

// memoryInUse counts an allocation at once, before its pages are filled.
func memoryInUse() uint64 {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64() - samples[2].Value.Uint64()
}

func answerTo(j Job, chart []byte) (a answer) {
	defer func() {
		if recover() != nil {
			a = answer{Failure: errMalformed.Error()}
		}
	}()
	var err error
	j.Chart, err = unpack(chart)
	if err != nil {
		return answer{Failure: errMalformed.Error()}
	}
	a.Result, err = runTemplates(j)
	if err != nil {
		a.Failure = err.Error()
	}
	if isExcessive(a) {
		quit(errOutput)
	}
	return a
}

package engine

import (
	"runtime"
	"time"
)

const (
	maxWorkers = 4
	// patience is how long a job waits for a busy worker before it starts another, which costs as much as several jobs.
	patience = 200 * time.Millisecond
	// idleTime ends a worker that has no jobs, for the sake of a program that lives on.
	idleTime = 5 * time.Second
)

// The workers are shared by the whole process. Each is served by a goroutine that holds a place in one of two channels.
var (
	tasks      = make(chan func(*worker))
	firstPlace = make(chan struct{}, 1)
	morePlaces = make(chan struct{}, min(runtime.GOMAXPROCS(0), maxWorkers)-1)
)

// withWorker calls a function with a worker that nothing else uses meanwhile.
func withWorker(use func(*worker)) {
	done := make(chan struct{})
	task := func(w *worker) {
		defer close(done)
		use(w)
	}
	impatient := time.After(patience)
	var more chan struct{}
	for {
		select {
		case <-impatient:
			more = morePlaces
			continue
		case tasks <- task:
		case firstPlace <- struct{}{}:
			go keepWorker(task, firstPlace)
		case more <- struct{}{}:
			go keepWorker(task, more)
		}
		<-done
		return
	}
}

// keepWorker runs one task and those that follow it, and gives up its place when none comes.
func keepWorker(task func(*worker), place chan struct{}) {
	var w worker
	for task != nil {
		task(&w)
		select {
		case task = <-tasks:
		case <-time.After(idleTime):
			task = nil
		}
	}
	_ = w.stop()
	<-place
}

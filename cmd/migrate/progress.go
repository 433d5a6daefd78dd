package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// showProgress names long work on a terminal, until the result is called.
func showProgress(work string) (stop func()) {
	if !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	ticker := time.NewTicker(250 * time.Millisecond)
	end := spin(os.Stderr, work, ticker.C)
	return func() {
		ticker.Stop()
		end()
	}
}

// withProgress does some work that prints nothing, and names it on a terminal if it is long.
func withProgress[T any](work string, do func() (T, error)) (T, error) {
	defer showProgress(work)()
	return do()
}

// spin redraws one line at each tick, and clears it at the end. Work that ends before the first tick shows nothing.
func spin(w io.Writer, work string, ticks <-chan time.Time) (stop func()) {
	const clearLine = "\r\x1b[K"
	start, done := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for frame := 0; ; frame++ {
			select {
			case <-done:
				if frame > 0 {
					fmt.Fprint(w, clearLine)
				}
				return
			case <-ticks:
				fmt.Fprintf(w, "%s%c %s, %.0f s", clearLine, `|/-\`[frame%4], work, time.Since(start).Seconds())
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// activity prints a line for each thing done. On a terminal, the line below shows what is being waited for; elsewhere
// a wait is mentioned every ten seconds.
type activity struct {
	w     io.Writer
	live  bool
	drawn bool
	// since is when the last line was printed.
	since time.Time
}

func newActivity(w io.Writer) *activity {
	return &activity{w: w, live: isTerminal(w) && os.Getenv("TERM") != "dumb", since: time.Now()}
}

func (a *activity) clear() {
	if a.drawn {
		fmt.Fprint(a.w, "\r\x1b[K")
	}
	a.drawn = false
}

func (a *activity) say(line string) {
	a.clear()
	fmt.Fprintln(a.w, line)
	a.since = time.Now()
}

func (a *activity) waiting(what string) {
	if !a.live {
		if time.Since(a.since) >= 10*time.Second {
			a.say("Waiting for " + what + ".")
		}
		return
	}
	line := []rune(fmt.Sprintf("[%s] Waiting for %s", time.Since(a.since).Truncate(time.Second), what))
	if width, _, err := term.GetSize(int(a.w.(*os.File).Fd())); err == nil && width > 1 { //nolint:gosec // A descriptor fits an int.
		line = line[:min(len(line), width-1)]
	}
	a.clear()
	fmt.Fprint(a.w, string(line))
	a.drawn = true
}

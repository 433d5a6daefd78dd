// Package mute silences the warnings of libraries that have no option for that. Calls may overlap.
package mute

import (
	"io"
	"log"
	"os"
	"sync"
)

var logger, stderr output

// Log silences the standard logger until the result is called.
func Log() (restore func()) {
	return logger.mute(func() func() {
		was := log.Writer()
		log.SetOutput(io.Discard)
		return func() { log.SetOutput(was) }
	})
}

// Stderr makes writes to os.Stderr fail until the result is called.
func Stderr() (restore func()) {
	return stderr.mute(func() func() {
		was := os.Stderr
		os.Stderr = nil
		return func() { os.Stderr = was }
	})
}

// output is silenced by its first user, and restored by its last.
type output struct {
	mutex   sync.Mutex
	users   int
	restore func()
}

func (o *output) mute(silence func() (restore func())) func() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.users++
	if o.users == 1 {
		o.restore = silence()
	}
	return func() {
		o.mutex.Lock()
		defer o.mutex.Unlock()
		o.users--
		if o.users == 0 {
			o.restore()
		}
	}
}

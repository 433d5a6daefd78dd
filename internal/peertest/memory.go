//go:build unix

package peertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// PeakMB runs a command that must succeed, and returns the most resident memory that it and its children had at once.
// It reads Linux's /proc, because the rusage of a child starts at its parent's size.
func PeakMB(tb testing.TB, cmd *exec.Cmd) (peak float64) {
	tb.Helper()
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	pid := strconv.Itoa(cmd.Process.Pid)
	for {
		select {
		case err := <-done:
			if err != nil || peak == 0 {
				tb.Fatalf("%s: %v, with a peak of %v MB in /proc", cmd, err, peak)
			}
			return peak
		case <-time.After(50 * time.Millisecond):
			together := memoryMB(pid, resident)
			for _, child := range childrenOf(pid) {
				together += memoryMB(child, own)
			}
			peak = max(peak, together, memoryMB(pid, highWater))
		}
	}
}

var (
	resident  = regexp.MustCompile(`VmRSS:\s+(\d+)`)
	highWater = regexp.MustCompile(`VmHWM:\s+(\d+)`)
	// own leaves out the program's code, which a child shares with its parent.
	own = regexp.MustCompile(`RssAnon:\s+(\d+)`)
)

// memoryMB is 0 for a process that has ended.
func memoryMB(pid string, field *regexp.Regexp) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%s/status", pid))
	found := field.FindSubmatch(status)
	if found == nil {
		return 0
	}
	kilobytes, _ := strconv.ParseFloat(string(found[1]), 64)
	return kilobytes * 1024 / 1e6
}

func childrenOf(pid string) (all []string) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%s/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list) //nolint:gosec // The path is in /proc.
		all = append(all, strings.Fields(string(children))...)
	}
	return all
}

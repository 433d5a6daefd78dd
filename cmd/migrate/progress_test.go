package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestProgressShowsOnlyForLongWorkAndLeavesNoTrace(t *testing.T) {
	for ticks, want := range []string{`^$`, `^\r\x1b\[K\| Reading, \d+ s\r\x1b\[K$`} {
		var screen strings.Builder
		clock := make(chan time.Time)
		stop := spin(&screen, "Reading", clock)
		for range ticks {
			clock <- time.Time{}
		}
		if stop(); !regexp.MustCompile(want).MatchString(screen.String()) {
			t.Errorf("after %d ticks: %q", ticks, screen.String())
		}
	}
}

func TestAClosedPipeIsReported(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()
	var stderr strings.Builder
	cmd := exec.Command("migrate", "convert", "../../testdata/fixtures/demo") // TestMain puts it on the PATH.
	cmd.Stdout, cmd.Stderr = writer, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exitCannotRun || !strings.Contains(stderr.String(), "cannot write the output") {
		t.Errorf("%v: %s", err, &stderr)
	}
}

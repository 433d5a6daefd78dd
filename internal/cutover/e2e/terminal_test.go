//go:build e2e

package e2e

import (
	"io"
	"strings"

	"github.com/creack/pty"
)

// onTerminal runs a command as a person does, who types an answer.
func (w *world) onTerminal(exit int, line, answer string) string {
	w.t.Helper()
	cmd := w.user(strings.Fields("cutover " + line)...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
	w.must(err)
	defer terminal.Close()
	_, err = io.WriteString(terminal, answer+"\n")
	w.must(err)
	out, _ := io.ReadAll(terminal) // Reading fails once the program has ended.
	_ = cmd.Wait()
	if got := cmd.ProcessState.ExitCode(); got != exit {
		w.t.Fatalf("%s exits %d, want %d:\n%s", line, got, exit, out)
	}
	return string(out)
}

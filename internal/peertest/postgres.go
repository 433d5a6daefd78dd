//go:build unix

package peertest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"fluxmigrate/internal/kubetest"
)

// StartPostgres returns the connection string of an empty database, and a connection to it.
func StartPostgres(tb testing.TB, user, password string) (string, *pgx.Conn) {
	tb.Helper()
	dir, err := os.MkdirTemp("", "postgres")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	//nolint:gosec // PostgreSQL may run as another user.
	if err := errors.Join(os.Chmod(dir, 0o777), os.WriteFile(dir+"/password", []byte(password), 0o644)); err != nil {
		tb.Fatal(err)
	}
	create := postgresProgram(tb, "initdb", "-D", dir+"/data", "-U", user, "--pwfile", dir+"/password", "-A", "md5", "--no-sync")
	if out, err := create.CombinedOutput(); err != nil {
		tb.Fatalf("this test needs PostgreSQL: %v\n%s", err, out)
	}
	host, port, _ := net.SplitHostPort(FreeAddress(tb))
	server := postgresProgram(tb, "postgres", "-D", dir+"/data", "-h", host, "-p", port, "-k", dir, "-F")
	if err := server.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = server.Wait() })

	text := fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=disable", user, password, net.JoinHostPort(host, port))
	var conn *pgx.Conn
	kubetest.Eventually(tb, func() (err error) {
		conn, err = pgx.Connect(tb.Context(), text)
		return err
	})
	return text, conn
}

// postgresProgram finds a program of PostgreSQL's on PATH, or where Debian keeps it.
func postgresProgram(tb testing.TB, name string, args ...string) *exec.Cmd {
	tb.Helper()
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(debian) > 0 {
		name = debian[0]
	}
	cmd := exec.CommandContext(tb.Context(), name, args...) //nolint:gosec // The programs are named above.
	cmd.Dir = "/"
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	return cmd
}

//go:build unix

package peertest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // It serves only tests, on loopback.
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Git runs git in a folder, with none of the user's configuration, and returns its output.
func Git(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	cmd := exec.Command("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
	cmd.Args = append(cmd.Args, args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	return Output(tb, cmd)
}

// GitHandler serves the bare repositories in a folder below the path /git/, and takes pushes.
func GitHandler(tb testing.TB, dir string) http.Handler {
	tb.Helper()
	backend := &cgi.Handler{
		Path: filepath.Join(Git(tb, dir, "--exec-path"), "git-http-backend"), Root: "/git",
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // CGI takes no chunked body.
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	})
}

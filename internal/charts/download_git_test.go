package charts

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fluxmigrate/internal/fluxapi"
)

// gitServer has Git's own program serve /a.git. Its chart app is in the first commit, which has the tag v1 and the
// branch old, and is deleted on main.
func gitServer(t *testing.T, chartYAML string) (handler http.Handler, first string) {
	t.Helper()
	root := t.TempDir()
	dir := filepath.Join(root, "a.git")
	git := func(args ...string) string {
		options := []string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.org"}
		command := exec.Command("git", append(options, args...)...)
		command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		out, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v\n%s", args[0], err, out)
		}
		return strings.TrimSpace(string(out))
	}
	if err := os.MkdirAll(filepath.Join(dir, "app"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "app", "Chart.yaml"), []byte(chartYAML), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		"init -b main", "add .", "commit -m first", "tag -a v1 -m v1", "branch old", "rm -r app", "commit -m second",
	} {
		git(strings.Fields(line)...)
	}
	backend := filepath.Join(git("--exec-path"), "git-http-backend")
	return &cgi.Handler{Path: backend, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}, git("rev-parse", "old")
}

func TestWhatAGitRemoteAnswers(t *testing.T) {
	parts := record(t, repository(t, "app.tgz"))
	backend, first := gitServer(t, fmt.Sprintf(`{apiVersion: v2, name: site, version: 1.0.0, dependencies: [
		{name: app, version: 1.0.0, repository: %q}, {name: lost, version: 1.0.0, repository: %[1]q}]}`, parts.URL))
	server, cache := record(t, backend.ServeHTTP), t.TempDir()
	askAt := func(url, revision string) []Answer {
		return askAll(open(t, "", cache), checkout(nil), Ref{Kind: fluxapi.GitRepository, URL: url, Name: "app", Revision: revision})
	}
	url := server.URL + "/a.git"
	for _, revision := range []string{"old", "refs/heads/old", "v1", first} {
		got := askAt(url, revision)
		if len(got) != 3 {
			t.Fatalf("at %s: %+v", revision, got)
		}
		expect(t, got[0], Available, "")
		expect(t, got[1], Available, "")
		expect(t, got[2], Gone, "does not list it")
	}
	fetches := server.count("/a.git/git-upload-pack")
	askAt(url, "old")
	if server.count("/a.git/git-upload-pack") != fetches {
		t.Error("a commit in the cache is fetched again")
	}
	expect(t, askAt(url, "main")[0], Gone, "has no chart there at main")
	expect(t, askAt(url, "deleted")[0], Gone, "has no ref deleted")
	expect(t, askAt(url, "refs/heads/v1")[0], Gone, "has refs/tags/v1, and no refs/heads/v1")
	expect(t, askAt(url, strings.Repeat("a", 40))[0], Gone, "has the commit")
	expect(t, askAt(url, "the newest tag in 1.x")[0], NotChecked, "not looked up")
	expect(t, askAt(server.URL+"/b.git", "main")[0], Gone, "does not find the repository")
	expect(t, askAt(record(t, status(http.StatusTooManyRequests)).URL+"/a.git", "main")[0], NotChecked, "429")
	expect(t, askAt("file://"+t.TempDir(), "main")[0], NotChecked, "no http, https or ssh URL")

	private := record(t, withLogin(backend))
	moved := record(t, withLogin(http.RedirectHandler(url+"/info/refs?service=git-upload-pack", http.StatusFound)))
	expect(t, askAt(private.URL+"/a.git", "old")[0], NeedsAccess, "refuses access")
	give(t, "NETRC", "netrc", "machine 127.0.0.1 login me password hunter2")
	for _, own := range []*recorder{private, moved} {
		if got := askAt(own.URL+"/a.git", "old")[0]; got.State != Available || !got.WithLogin {
			t.Errorf("with a login: %+v", got.Reply)
		}
	}
	if server.count("Authorization") > 0 {
		t.Error("another host has seen the login")
	}
}

func TestOnlyALostRefCountsAgainstTheCheckout(t *testing.T) {
	backend, _ := gitServer(t, "")
	for url, want := range map[string]State{record(t, backend.ServeHTTP).URL: Gone, record(t, status(401)).URL: Available} {
		in := checkout(files{"site/Chart.yaml": "{name: site, version: 1.0.0}"})
		in.isOwn = func(string) bool { return true }
		ref := Ref{Kind: fluxapi.GitRepository, URL: url + "/a.git", Name: "site", Revision: "deleted"}
		expect(t, askAll(open(t, "", t.TempDir()), in, ref)[0], want, "")
	}
}

package charts

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/tree"
)

func gitIn(t *testing.T, dir string) func(args ...string) string {
	t.Helper()
	return func(args ...string) string {
		options := []string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.org"}
		command := exec.Command("git", append(options, args...)...)
		command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		out, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v\n%s", args[0], err, out)
		}
		return strings.TrimSpace(string(out))
	}
}

// gitServer has Git's own program serve /a.git. Its chart app is in the first commit, which has the tag v1 and the
// branch old, and is deleted on main.
func gitServer(t *testing.T, chartYAML string) (handler http.Handler, first string) {
	t.Helper()
	root := t.TempDir()
	dir := filepath.Join(root, "a.git")
	git := gitIn(t, dir)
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

func TestTheCheckoutStandsOnlyForWhatFluxdSyncs(t *testing.T) {
	backend, _ := gitServer(t, "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: a, version: 1.0.0, repository: '@a'}]}")
	served, locked := record(t, backend.ServeHTTP).URL+"/a.git", record(t, status(401)).URL+"/a.git"
	for _, c := range []struct {
		url, revision string
		synced, asks  bool
		state         State
		detail        string
		dependencies  int
	}{
		{served, "main", true, false, Available, "in this checkout", 0},
		{served, "v1", false, false, NotChecked, "not known to be of that repository and revision", 0},
		{locked, "main", true, true, Available, "in this checkout", 0},
		{locked, "v1", false, true, NeedsAccess, "refuses access", 0},
		{served, "deleted", true, true, Gone, "has no ref deleted", 0},
		{served, "main", true, true, Gone, "this checkout has it, but the repository has no chart there at main", 0},
		{served, strings.Repeat("a", 40), false, true, Gone, "has the commit", 0},
		{served + "x", "main", false, true, Gone, "does not find the repository", 0},
		{served, "old", true, true, Available, "", 0},
		{served, "v1", false, true, Available, "", 1}, // The tag has a dependency that the checkout has dropped.
	} {
		in, cache := checkout(files{"app/Chart.yaml": "{name: app, version: 1.0.0}"}), ""
		in.isOwn, in.IsSynced = func(string) bool { return true }, func(Ref) bool { return c.synced }
		if c.asks {
			cache = t.TempDir()
		}
		got := askAll(open(t, "", cache), in, Ref{Kind: fluxapi.GitRepository, URL: c.url, Name: "app", Revision: c.revision})
		expect(t, got[0], c.state, c.detail)
		if len(got)-1 != c.dependencies {
			t.Errorf("%+v: got %+v", c, got[1:])
		}
	}
}

func TestAChartThatWasNotPushed(t *testing.T) {
	root := t.TempDir()
	git, dir := gitIn(t, root), filepath.Join(root, "deploy")
	commit := func(name string) {
		err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), []byte(packed(t, "1.0.0", nil)), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		git("add", ".")
		git("commit", "-m", name)
	}
	git("init")
	commit("pushed.tgz")
	git("update-ref", "refs/remotes/origin/main", "HEAD")
	commit("local.tgz")
	files, err := tree.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	in := NewCheckout(files, "deploy", func(string) bool { return true })
	served := Reply{State: Available, Asked: true}
	for _, c := range []struct {
		name, branch string
		reply        Reply
		want         State
	}{
		{"pushed.tgz", "main", Reply{State: Available}, Available},
		{"local.tgz", "main", Reply{State: Available}, Gone},
		{"local.tgz", "main", Reply{State: NeedsAccess, Asked: true}, Gone},
		{"local.tgz", "main", served, Available},
		{"local.tgz", "never-fetched", notAsked, NotChecked},
	} {
		ref := Ref{Kind: fluxapi.GitRepository, Name: "deploy/" + c.name, Revision: "refs/heads/" + c.branch}
		expect(t, in.WithUnpushed([]Answer{{Ref: ref, Reply: c.reply}})[0], c.want, "")
	}
}

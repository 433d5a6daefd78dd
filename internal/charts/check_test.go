package charts

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
)

// TestMain keeps the credentials of whoever runs the tests out of them.
func TestMain(m *testing.M) {
	for _, name := range []string{"HELM_REPOSITORY_CONFIG", "HELM_REGISTRY_CONFIG", "NETRC", "DOCKER_CONFIG"} {
		os.Setenv(name, filepath.Join(os.TempDir(), "no-such-credentials"))
	}
	os.Exit(m.Run())
}

// recorder is a server on loopback that keeps each request's path and headers.
type recorder struct {
	*httptest.Server
	mutex sync.Mutex
	seen  []string
}

func record(t *testing.T, handler http.HandlerFunc) *recorder {
	t.Helper()
	r := &recorder{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mutex.Lock()
		r.seen = append(r.seen, fmt.Sprint(request.URL, " ", request.Header))
		r.mutex.Unlock()
		handler(w, request)
	}))
	t.Cleanup(r.Close)
	return r
}

// count returns how many requests mention a text.
func (r *recorder) count(text string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(slices.DeleteFunc(slices.Clone(r.seen), func(request string) bool { return !strings.Contains(request, text) }))
}

// repository serves version 1.0.0 of app. Its index puts the archive at a URL.
func repository(t *testing.T, archiveURL string) http.HandlerFunc {
	t.Helper()
	archive := packed(t, "1.0.0", nil)
	return func(w http.ResponseWriter, r *http.Request) {
		content := archive
		if strings.HasSuffix(r.URL.Path, "/index.yaml") {
			content = fmt.Sprintf("entries: {app: [{version: 1.0.0, digest: %q, urls: [%q]}]}", digestOf([]byte(archive)), archiveURL)
		} else if !strings.HasSuffix(r.URL.Path, "/app.tgz") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("ETag", `"`+digestOf([]byte(content))+`"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(code)
	}
}

func withLogin(handler http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}
}

// give writes one of the user's files, and names it in a variable.
func give(t *testing.T, variable, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if variable != "" {
		t.Setenv(variable, file)
	}
	return file
}

func forFlux(ref Ref) Ref {
	ref.Packer = packing.Packer{Target: fluxapi.Newest()}
	return ref
}

func askAll(l *Library, in *Checkout, ref Ref) []Answer {
	l.Download(in, forFlux(ref))
	return l.Check(in, forFlux(ref))
}

func ask(t *testing.T, url, version string) Answer {
	t.Helper()
	return askAll(open(t, "", t.TempDir()), checkout(nil), packaged(url, version))[0]
}

func expect(t *testing.T, got Answer, state State, detail string) {
	t.Helper()
	if got.State != state || !strings.Contains(got.Detail, detail) || strings.Contains(got.Detail, "hunter2") {
		t.Errorf("%s %s is %s (%s), want %s (%s)", got.Ref.Name, got.Ref.Version, got.State, got.Detail, state, detail)
	}
}

func TestWhatARepositoryAnswers(t *testing.T) {
	page := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Log in</html>") }
	loop := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) }
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		version string
		state   State
		detail  string
	}{
		"there":              {repository(t, "app.tgz"), "1.0.0", Available, ""},
		"in a range":         {repository(t, "app.tgz"), "^1", Available, "the range gives 1.0.0"},
		"not listed":         {repository(t, "app.tgz"), "0.9.0", Gone, "does not list it"},
		"listed, and lost":   {repository(t, "lost.tgz"), "1.0.0", Gone, "404 Not Found for the archive"},
		"listed in registry": {repository(t, "oci://127.0.0.1:1/charts/app:1.0.0"), "1.0.0", Moved, "OCI registry"},
		"401":                {status(401), "1.0.0", NeedsAccess, "401"},
		"403":                {status(403), "1.0.0", NeedsAccess, "403"},
		"404":                {status(404), "1.0.0", Gone, "404 Not Found for the index"},
		"429":                {status(429), "1.0.0", NotChecked, "429"},
		"500":                {status(500), "1.0.0", NotChecked, "500"},
		"a page":             {page, "1.0.0", NotChecked, "no index of charts"},
		"endless redirects":  {loop, "1.0.0", NotChecked, "redirects"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, ask(t, record(t, c.handler).URL+"?sig=hunter2", c.version), c.state, c.detail)
		})
	}
	closed := record(t, page)
	closed.Close()
	expect(t, ask(t, closed.URL+"?sig=hunter2", "1.0.0"), NotChecked, "refused")
}

func TestABusyServerIsAskedAgain(t *testing.T) {
	var server *recorder
	healthy := repository(t, "app.tgz")
	server = record(t, func(w http.ResponseWriter, r *http.Request) {
		if server.count("") <= 2 {
			status(http.StatusTooManyRequests)(w, r)
			return
		}
		healthy(w, r)
	})
	expect(t, ask(t, server.URL, "1.0.0"), Available, "")
}

func TestASilentServerIsNotChecked(t *testing.T) {
	for _, start := range []string{"", "entries:\n  other: []\n"} { // The second would parse, and lack the chart.
		server := record(t, func(w http.ResponseWriter, r *http.Request) {
			if start != "" {
				fmt.Fprint(w, start)
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		for _, ref := range []Ref{
			packaged(server.URL, "1.0.0"), packaged(strings.Replace(server.URL, "http", "oci", 1), "1.0.0"),
			{Kind: fluxapi.GitRepository, URL: server.URL + "/a.git", Name: "app", Revision: "main"},
		} {
			l := open(t, "", t.TempDir())
			l.downloads.patience = 100 * time.Millisecond
			if got := askAll(l, checkout(nil), ref)[0]; got.State != NotChecked || !got.Asked {
				t.Errorf("%s is %+v", ref.URL, got.Reply)
			}
		}
	}
}

func TestALargeIndexIsFetchedOnce(t *testing.T) {
	archive := packed(t, "1.0.0", nil)
	var text strings.Builder
	text.WriteString("entries:\n  app:\n")
	for i := 0; text.Len() < 30<<20; i++ {
		fmt.Fprintf(&text, "  - version: 1.0.%d\n    digest: %s\n    urls: [app.tgz]\n    description: %s\n",
			i, digestOf([]byte(archive)), strings.Repeat("long ", 400))
	}
	server := record(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			fmt.Fprint(w, text.String())
		} else {
			fmt.Fprint(w, archive)
		}
	})
	l, in, calls := open(t, "", t.TempDir()), checkout(nil), 0
	l.Progress = func(int, int) { calls++ }
	var refs []Ref
	for i := range 40 {
		refs = append(refs, forFlux(packaged(server.URL+strings.Repeat("/", i%2), fmt.Sprint("1.0.", i*100))))
	}
	l.Download(in, append(refs, refs...)...)
	for _, ref := range refs {
		expect(t, l.Check(in, ref)[0], Available, "")
	}
	if n := server.count("index.yaml"); n != 1 || calls != len(refs) {
		t.Errorf("%d requests for the index, and %d reports of progress", n, calls)
	}
}

func TestServersAreAskedAtTheSameTime(t *testing.T) {
	var arrived sync.WaitGroup
	var refs []Ref
	for range 4 {
		arrived.Add(1)
		refs = append(refs, forFlux(packaged(record(t, func(w http.ResponseWriter, r *http.Request) {
			arrived.Done()
			arrived.Wait()
			http.NotFound(w, r)
		}).URL, "1.0.0")))
	}
	l, in := open(t, "", t.TempDir()), checkout(nil)
	l.Download(in, refs...)
	for _, ref := range refs {
		expect(t, l.Check(in, ref)[0], Gone, "404")
	}
}

func TestTheCacheHidesNoLoss(t *testing.T) {
	handler, cache := repository(t, "app.tgz"), t.TempDir()
	server := record(t, func(w http.ResponseWriter, r *http.Request) { handler(w, r) })
	again := func() (Answer, string) {
		l, ref := open(t, "", cache), packaged(server.URL, "1.0.0")
		return askAll(l, checkout(nil), ref)[0], found(l, ref)
	}
	again()
	got, _ := again()
	expect(t, got, Available, "")
	if server.count("If-None-Match") != 1 || server.count("bytes=0-0") != 1 {
		t.Errorf("the second run transfers too much: %q", server.seen)
	}
	handler = status(http.StatusNotFound)
	got, template := again()
	expect(t, got, Gone, "404")
	if template != "templates/v1.0.0.yaml" {
		t.Errorf("the kept chart is not rendered: %s", template)
	}
}

func TestNoCredentialGoesToAnotherHost(t *testing.T) {
	other := record(t, repository(t, "app.tgz"))
	redirect := func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+r.URL.Path, http.StatusMovedPermanently)
	}
	for _, handler := range []http.HandlerFunc{repository(t, other.URL+"/app.tgz"), redirect} {
		own := record(t, withLogin(handler))
		give(t, "HELM_REPOSITORY_CONFIG", "repositories.yaml",
			fmt.Sprintf("repositories: [{url: %q, username: me, password: hunter2, pass_credentials_all: true}]", own.URL+"/"))
		got := ask(t, own.URL, "1.0.0")
		expect(t, got, Available, "")
		if !got.WithLogin {
			t.Error("the answer does not say that it took the user's login")
		}
		expect(t, ask(t, strings.Replace(own.URL, "//", "//me:hunter2@", 1)+"/sub?sig=hunter2", "1.0.0"), Available, "")
	}
	if other.count("") == 0 || other.count("Authorization")+other.count("hunter2") > 0 {
		t.Errorf("the other host has seen %q", other.seen)
	}
	got := ask(t, record(t, repository(t, other.URL+"/app.tgz")).URL, "1.0.0")
	if "http://"+got.ArchiveHost != other.URL {
		t.Errorf("the archive is said to be on %q", got.ArchiveHost)
	}
}

func TestAnOwnCertificateAuthority(t *testing.T) {
	server := httptest.NewTLSServer(repository(t, "app.tgz"))
	t.Cleanup(server.Close)
	expect(t, ask(t, server.URL, "1.0.0"), NeedsAccess, "not trusted")
	authority := give(t, "", "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	give(t, "HELM_REPOSITORY_CONFIG", "repositories.yaml", fmt.Sprintf("repositories: [{url: %q, caFile: %q}]", server.URL, authority))
	expect(t, ask(t, server.URL, "1.0.0"), Available, "")
}

func TestTheServerCorrectsTheTable(t *testing.T) {
	successor, table := record(t, repository(t, "app.tgz")), repourl.Retirements
	t.Cleanup(func() { repourl.Retirements = table })
	for _, c := range []struct {
		fate    repourl.Fate
		handler http.HandlerFunc
		version string
		state   State
		fails   bool
	}{
		{repourl.Closed, repository(t, "app.tgz"), "1.0.0", Available, false},
		{repourl.Closed, status(500), "1.0.0", Gone, true},
		{repourl.Pruned, status(500), "1.0.0", Moved, false},
		{repourl.Pruned, status(404), "1.0.0", Moved, true},
		{repourl.Pruned, repository(t, "app.tgz"), "0.9.0", Gone, true},
		{repourl.Archived, status(403), "1.0.0", Moved, true},
		{repourl.Archived, status(403), "0.9.0", Gone, true},
	} {
		old := record(t, c.handler)
		row := repourl.Retirement{Address: regexp.MustCompile(regexp.QuoteMeta(old.Listener.Addr().String()) + "$"), Fate: c.fate}
		if c.fate != repourl.Closed {
			row.Successor = successor.URL
		}
		repourl.Retirements = []repourl.Retirement{row}
		if got := ask(t, old.URL, c.version); got.State != c.state || got.Fails() != c.fails {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

//go:build peers

// Package oracle lets the real controllers judge the model. The Helm Operator installs each case, `migrate` converts
// it, and source-controller and helm-controller upgrade it. What each side stored must be what package render predicts.
// `make test-oracle` builds the programs.
package oracle

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/peertest"
)

// fluxVersion is the Flux of the controllers in tools/flux.
const fluxVersion = "2.9"

// fleetSize keeps repositories small: each side copies the whole repository for every release.
const fleetSize = 10

func TestOracle(t *testing.T) {
	cases := append(readFixtures(t, os.Getenv("ORACLE_FIXTURES")), generateAll(t, os.Getenv("ORACLE_SEEDS"))...)
	if len(cases) == 0 {
		t.Fatal("ORACLE_FIXTURES and ORACLE_SEEDS select no case; run `make test-oracle`")
	}
	w := startWorld(t)
	t.Cleanup(func() { t.Log(w.tally.String()) })
	// One pattern in any .sourceignore turns the default ones off for a whole repository, so such cases are kept apart.
	type group struct {
		conversion
		hasSourceIgnore bool
	}
	groups := map[group][]*testCase{}
	for _, c := range cases {
		isSourceIgnore := func(f txtar.File) bool { return path.Base(f.Name) == ".sourceignore" }
		key := group{c.Convert, slices.ContainsFunc(c.archive.Files, isSourceIgnore)}
		groups[key] = append(groups[key], c)
	}
	for key, alike := range groups {
		for some := range slices.Chunk(alike, fleetSize) {
			t.Run("fleet", func(t *testing.T) {
				t.Parallel()
				newFleet(t, w, key.conversion, some).run()
			})
		}
	}
}

func generateAll(t *testing.T, seeds string) (cases []*testCase) {
	t.Helper()
	for span := range strings.FieldsSeq(strings.ReplaceAll(seeds, ",", " ")) {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first {
			t.Fatalf("ORACLE_SEEDS has %q; give numbers and ranges, such as 7 or 1-200,350", span)
		}
		for seed := first; seed <= last; seed++ {
			for _, c := range parseCases(t, fmt.Sprint("seed", seed), generate(seed)) {
				c.generated = true
				cases = append(cases, c)
			}
		}
	}
	return cases
}

// world is what all cases share: the API server, Tiller, Flux v2's controllers and a web server.
type world struct {
	*kubetest.Server
	// url serves the Git repositories in dir below /git/, and its Helm repositories below /charts/.
	dir, url string
	tiller   string
	tally    tally
}

func startWorld(t *testing.T) *world {
	t.Helper()
	w := &world{Server: kubetest.Start(t), dir: t.TempDir(), tiller: peertest.FreeAddress(t)}
	peertest.InstallCRDs(t, w.Server, "helm-operator", "source-controller", "helm-controller")
	// A Note takes any fields, where a ConfigMap takes only text.
	w.InstallCRD(t, "example.com", "v1", "Note")

	programs, artifacts := peertest.New(t, w.Server), peertest.FreeAddress(t)
	programs.Run(programs.Command("tiller", "-listen="+w.tiller, "-probe=false"))
	// The delay keeps the releases that are meant to fail from taking the processors.
	flags := []string{"--metrics-addr=0", "--health-addr=127.0.0.1:0", "--log-level=error", "--min-retry-delay=3s"}
	programs.Run(programs.Command("helm-controller", append(flags, "--requeue-dependency=2s")...))
	programs.Run(programs.Command("source-controller",
		append(flags, "--storage-path=.", "--storage-addr="+artifacts, "--storage-adv-addr="+artifacts)...))
	// The server builds this document when it is first asked, which can take longer than the operator's Helm waits.
	_, err := w.Clientset.Discovery().RESTClient().Get().AbsPath("/openapi/v2").Timeout(5 * time.Minute).DoRaw(t.Context())
	must(t, err)
	peertest.AwaitListening(t, w.tiller)
	peertest.AwaitListening(t, artifacts)

	mux := http.NewServeMux()
	mux.Handle("/git/", peertest.GitHandler(t, w.dir))
	mux.Handle("/charts/", http.FileServer(http.Dir(w.dir)))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

// tally counts the cases by how they ended.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func (t *tally) add(c *testCase, result string) {
	t.Lock()
	defer t.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	group := "fixtures"
	if c.generated {
		group = "generated"
	}
	t.counts[group+", "+result]++
}

func (t *tally) String() (text string) {
	for _, result := range slices.Sorted(maps.Keys(t.counts)) {
		text += fmt.Sprintf("\n%4d %s", t.counts[result], result)
	}
	return text
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name string, content []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(t, os.WriteFile(name, content, 0o600))
}

package render

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// serveChart runs a Helm repository on loopback that wants a login. Its one chart uses a removed API.
func serveChart(t *testing.T) *httptest.Server {
	t.Helper()
	file, err := chartutil.Save(&chart.Chart{
		Metadata:  &chart.Metadata{APIVersion: "v2", Name: "app", Version: "1.0.0"},
		Templates: []*chart.File{{Name: "templates/a.yaml", Data: []byte(ingress)}},
	}, t.TempDir())
	archive, readErr := os.ReadFile(file)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, _, _ := r.BasicAuth(); {
		case user != "me":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/index.yaml":
			fmt.Fprintf(w, "entries: {app: [{version: 1.0.0, digest: '%x', urls: [app.tgz]}]}", sha256.Sum256(archive))
		default:
			fmt.Fprint(w, string(archive))
		}
	}))
	t.Cleanup(server.Close)
	return server
}

// The later side's URL has lost its login, as when the converter moves that to a Secret.
func TestChartsAreDownloadedBeforeRendering(t *testing.T) {
	server := serveChart(t)
	withLogin := strings.Replace(server.URL, "//", "//me:token@", 1)
	before, _ := migration{repository: withLogin, version: "1.0.0", options: config.Config{ChartCache: t.TempDir()}}.trees(t)
	_, converted := migration{repository: server.URL, version: "1.0.0"}.trees(t)
	after := before.Later(converted.Tree)
	pairs := verify.Converted(before, after).Pairs

	forPlan, forNone := renderer(t, before), fetched(t, before, nil)
	library, err := FetchPairs(before, after, pairs)
	if err != nil {
		t.Fatal(err)
	}
	rulestest.Raises("not-rendered").Saying("was not fetched").Check(t, []report.Finding{forNone.Compare(after, pairs)[0].Note()})
	server.Close()
	for _, r := range []*Renderer{forPlan, NewRenderer(before, library)} {
		rulestest.Raises("removed-api").Check(t, r.Compare(after, pairs)[0].Findings)
	}
}

func renderer(t *testing.T, before *inventory.Repository) *Renderer {
	t.Helper()
	return fetched(t, before, before.Objects)
}

// fetched returns a renderer that has the charts of some releases.
func fetched(t *testing.T, before *inventory.Repository, releases []*inventory.Object) *Renderer {
	t.Helper()
	library, err := FetchCharts(before, func() []*inventory.Object { return releases })
	if err != nil {
		t.Fatal(err)
	}
	return NewRenderer(before, library)
}

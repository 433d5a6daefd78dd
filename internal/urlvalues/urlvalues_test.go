package urlvalues

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
)

func TestAGivenFileOutranksTheDownload(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/served", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from: server\n") })
	server := httptest.NewServer(mux)
	defer server.Close()
	given, served, gone := server.URL+"/served?a=b", server.URL+"/served", server.URL+"/gone"
	text := "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: web}\nspec:\n  valuesFrom:\n"
	for _, address := range []string{given, served, gone} {
		text += fmt.Sprintf("  - externalSourceRef: {url: %q}\n", address)
	}
	file := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(file, []byte("\ufefffrom: file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := Load(t.Context(), inventory.FromStream([]byte(text), config.Config{}), []string{given + "=" + file}, true)
	want := map[string]config.Values{
		given:  {Text: "from: file\n", From: "values.yaml"},
		served: {Text: "from: server\n", From: "the download", Downloaded: true},
		gone:   {Failure: "the server answered 404 Not Found"},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v, -want +got:\n%s", err, diff)
	}
}

func TestAPairWithNoFileIsRefusedWithoutItsToken(t *testing.T) {
	_, err := Load(t.Context(), nil, []string{"https://values.example/a?hunter2="}, false)
	if err == nil || !strings.Contains(err.Error(), "give URL=FILE") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

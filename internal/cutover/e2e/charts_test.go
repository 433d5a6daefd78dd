//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
)

// The release's record holds a chart that fits, and every consent is given.
func TestThePlanRefusesAVersionThatIsGone(t *testing.T) {
	published, web := t.TempDir(), legacy{name: "web"}
	repository := httptest.NewServer(http.FileServer(http.Dir(published)))
	t.Cleanup(repository.Close)
	w := layout{arrange: func(w *world) {
		w.publish(published, repository.URL)
		w.edit(web.file(), w.url+"/charts/", repository.URL)
	}}.start(t, web)
	w.convert("migration")
	w.says(w.migrate(0, "charts", "check", "--fetch-charts"), "1 available")
	w.cutover(0, "plan --fetch-charts")

	w.write(filepath.Join(published, "index.yaml"), "apiVersion: v1\nentries: {app: [{name: app, version: 9.0.0, urls: [app.tgz]}]}\n")
	w.cutover(1, "plan --fetch-charts --allow shop/web --allow-unpreviewed", "chart-gone", "the index does not list it")
}

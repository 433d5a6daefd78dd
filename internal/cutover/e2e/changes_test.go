//go:build e2e

package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"fluxmigrate/internal/kubetest"
)

// Tiller upgrades a release after its history was converted, and before the operator stops.
func TestARevisionSinceThePlan(t *testing.T) {
	w := newWorld(t, mail, web)
	before := w.uids(mail, web)
	w.convert("migration")
	upgrade := sync.OnceFunc(func() {
		chart := filepath.Join(w.checkout, "charts", "app")
		out, err := w.programs.Command("helm2", "upgrade", "--host", w.tiller, "--reuse-values", mail.helmName(), chart).CombinedOutput()
		if err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})
	proxy := w.Proxy(t, func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if kubetest.IsWrite(r) && strings.HasSuffix(r.URL.Path, "/deployments/flux") {
			upgrade()
		}
		forward.ServeHTTP(rw, r)
	})
	out := w.migrate(0, "cutover", "run", "--yes", "--kubeconfig", w.kubeconfigFor(proxy.Host))
	running, stopped, _ := strings.Cut(out, "Stopped fluxd")
	w.says(running, "Nothing syncs for about", "Converted the Helm v2 history of 1 release")
	w.says(stopped, "shop/mail has new records since the plan, up to revision 2", "Backed up", "Converted the Helm v2 history of 1 release",
		"Adopted shop/mail: an upgrade from revision 2 to 3")
	w.requireHandedOver(mail, web)
	w.equal("the history", "1 superseded, 2 superseded, 3 deployed", w.history(mail))
	w.equal("the objects", before, w.uids(mail, web))
}

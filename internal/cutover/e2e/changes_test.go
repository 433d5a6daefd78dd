//go:build e2e

package e2e

import (
	"net/http"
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
		if err := w.helm2("upgrade", "--reuse-values", mail.helmName()); err != nil {
			t.Error(err)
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

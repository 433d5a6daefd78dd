//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"fluxmigrate/internal/tiller"
	"fluxmigrate/internal/tiller/tillertest"
)

// The release was deployed before Kubernetes removed an API, and its chart renders the current one.
func TestRemovedAPIInARecordOfHelm3(t *testing.T) {
	w := newWorld(t, web)
	const record = "sh.helm.release.v1.shop-web.v1"
	payload := func() []byte {
		decoded, err := base64.StdEncoding.DecodeString(at(w.get("v1", "Secret", "shop", record), "data", "release"))
		w.must(err)
		return decoded
	}
	manifest := func() string {
		stored, err := tiller.DecodeV3(payload())
		w.must(err)
		return fmt.Sprint(stored.Info.Status, " ", strings.Contains(stored.Manifest, "extensions/v1beta1"))
	}
	stored, err := tiller.DecodeV3(payload())
	w.must(err)
	stored.Manifest = strings.Replace(stored.Manifest, "apps/v1", "extensions/v1beta1", 1)
	text, err := json.Marshal(stored)
	w.must(err)
	w.patch(w.get("v1", "Secret", "shop", record), fmt.Sprintf(`{"stringData": {"release": %q}}`, tillertest.Pack(text)))
	uids := w.uids(web)

	w.says(w.migrate(0, "inspect", "--cluster"), "removed-api", "Helm v3 has stored, Deployment shop-web uses extensions/v1beta1")
	w.convert("migration")
	w.cutover(0, "plan -v", "extensions/v1beta1 becomes apps/v1")
	w.cutover(0, "run --yes --backup "+filepath.Join(w.dir, "backup.jsonl"), "Mapped the removed APIs of 1 object", "awaiting-merge")
	w.requireHandedOver(web)
	w.equal("the first revision, and whether it has the removed API", "superseded false", manifest())

	w.cutover(0, "rollback --yes", "its original APIs again", "rolled-back")
	w.requireReturned(web)
	w.equal("the first revision, and whether it has the removed API", "superseded true", manifest())
	w.equal("the objects", uids, w.uids(web))
}

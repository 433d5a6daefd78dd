package releases

import (
	"io/fs"
	"testing"

	"fluxmigrate/internal/config"
)

func TestABaseStaysWhileAFolderCannotBeListed(t *testing.T) {
	for exclude, converts := range map[string]bool{"docs": false, "prod": true} {
		snapshot := files{"base/kustomization.yaml": "resources: [r.yaml]\n", "base/r.yaml": legacyRelease("cart", packaged)}.tree()
		snapshot.Unreadable = []*fs.PathError{{Op: "list", Path: "prod", Err: fs.ErrPermission}}
		result := planOf(t, open(t, snapshot, config.Config{Exclude: []string{exclude}}))
		if got := len(result.Changes) > 0; got != converts {
			t.Errorf("with --exclude %s, it converts: %t", exclude, got)
		}
	}
}

package cutover

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cutover/kube"
)

// The samples are what users have stored. Never edit one; a new format gets a new sample.
func TestBackupsOfVersion1OpenWhole(t *testing.T) {
	for name, want := range map[string]string{
		"backup-v1.jsonl": "[legacy HelmRelease shop/cart ConfigMap kube-system/shop-cart.v1]",
		"copy-v1.jsonl":   "[legacy HelmRelease shop/web]",
	} {
		raw, err := os.ReadFile("testdata/" + name)
		must(t, err)
		lines := strings.Split(string(raw), "\n")
		var all []*object
		_, err = backup.Cutover.Read(name, bytes.NewReader(raw), func(o *object) {
			all = append(all, o)
			again, _ := json.Marshal(o.Object)
			equal(t, lines[len(all)], string(again))
		})
		must(t, err)
		equal(t, want, kube.RefsOf(all))

		_, err = backup.Cutover.Read(name, strings.NewReader(lines[0]+strings.Join(lines[2:], "\n")), func(*object) {})
		fails(t, "lost or gained a line", err)
	}
}

package cutover

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/storage"
)

// firstRelease has what the program of commit e32dfae wrote in one hand-over of shop/cart and shop/web, and in the
// `storage cleanup` after it. Only the user's name and folder in the journal were replaced. Never edit these files.
const firstRelease = "testdata/first-release/"

// asJSON has the keys in order.
func asJSON(t *testing.T, value any) string {
	t.Helper()
	raw, err := json.Marshal(value)
	must(t, err)
	var plain any
	must(t, json.Unmarshal(raw, &plain))
	raw, err = json.Marshal(plain)
	must(t, err)
	return string(raw)
}

func TestWhatTheFirstReleaseStoredOpensWhole(t *testing.T) {
	s := newShop(t)
	raw, err := os.ReadFile(firstRelease + "journal-and-copies.jsonl")
	must(t, err)
	for line := range strings.Lines(string(raw)) {
		o := parse(line)
		o.SetNamespace(s.opts.Namespace)
		must(t, s.client.Put(t.Context(), o, false))
	}
	session := s.open(s.Config)
	stored := json.RawMessage(s.at("ConfigMap", journal.Name, "data", "journal.json"))
	equal(t, asJSON(t, stored), asJSON(t, session.journal))

	file := &runBackup{legacy: map[ref]*object{}, histories: kube.Histories{}}
	_, err = backup.Cutover.ReadFile(firstRelease+"cutover-backup.jsonl", file.add)
	must(t, err)
	rebuilt := &journal.Journal{}
	file.rebuild(rebuilt, nil)
	equal(t, asJSON(t, session.journal.Controllers), asJSON(t, rebuilt.Controllers))
	equal(t, "2 2", fmt.Sprint(len(session.journal.Releases), len(rebuilt.Releases)))
	summary := func(e *journal.Entry) string {
		return fmt.Sprintln(e.Helm, e.Storage, e.Tiller, e.Legacy, e.Synced, e.Before)
	}
	for _, e := range session.journal.Releases {
		equal(t, summary(e), summary(rebuilt.Entry(e.Key())))
		copied, err := session.copyOf(t.Context(), e.Legacy[0])
		must(t, err)
		equal(t, asJSON(t, file.legacy[e.Legacy[0]]), asJSON(t, copied))
	}

	for name, want := range map[string]string{
		"cutover-backup.jsonl": "map[shop-cart:5 shop-web:9]",
		"storage-backup.jsonl": "map[shop-cart:6]",
	} {
		plan, err := storage.Restore(t.Context(), s.live(s.Config), storage.RestoreOptions{Backup: firstRelease + name, OtherCluster: true})
		must(t, err)
		revisions := map[string]int{}
		for _, r := range plan.Releases {
			revisions[r.Name] = len(r.Revisions)
		}
		equal(t, want, revisions)
	}
}

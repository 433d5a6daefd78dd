package cutover

import (
	"fmt"
	"strings"
	"testing"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tiller"
)

func TestARollbackUndoesTheMappingOfAPIs(t *testing.T) {
	for _, from := range []string{"the copy", "the backup", "nowhere"} {
		t.Run(from, func(t *testing.T) {
			s, ctx := newShop(t), t.Context()
			s.create(record(1, deployed, "apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: nightly}\n"))
			stored := refTo("Secret", recordName(1))
			payload := func() string {
				o, err := s.client.Get(ctx, stored)
				must(t, err)
				text, _ := dataOf(o, payloadKey)
				return text
			}
			original, session := payload(), s.open(s.Config)
			rel := &plannedRelease{Entry: entry("web", journal.Pending)}
			rel.MappedRecord, session.journal.Releases = stored.Name, []*journal.Entry{rel.Entry}
			facts := &cluster.Facts{Server: cluster.Server{Version: "v1.25.0"}}
			r := &run{session, &plan{command: session.command, facts: facts, releases: []*plannedRelease{rel}}}
			must(t, session.backUp(ctx, []ref{stored}))
			must(t, inOrder(ctx, r.mapStoredAPIs, r.mapStoredAPIs)) // A second run must not replace the copy.
			mapped, err := tiller.DecodeV3([]byte(payload()))
			must(t, err)
			equal(t, true, strings.HasPrefix(mapped.Manifest, "apiVersion: batch/v1\n"))

			if from != "the copy" {
				s.remove(session.copyRef(stored))
			}
			if from == "the backup" {
				session.FromBackup = session.Backup
			}
			back := &rollback{session: session}
			must(t, back.unmapStoredAPIs(ctx))
			if from == "nowhere" {
				rulestest.Raises("record-not-put-back").Check(t, session.result.Findings)
				return
			}
			must(t, back.unmapStoredAPIs(ctx))
			equal(t, "true 0", fmt.Sprint(payload() == original, len(session.result.Findings)))
		})
	}
}

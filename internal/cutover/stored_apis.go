package cutover

import (
	"context"
	"fmt"
	"slices"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/storage"
)

var ruleStillMapped = rules.Declare(rules.Rule{
	ID: "record-not-put-back", Severity: warning,
	Title: "A record keeps the APIs that the hand-over gave its manifest",
	Why: "The cluster has no copy of the original, which may have been too large for a Secret. The release runs as " +
		"before, and Helm can upgrade it.",
	Remedy: "Nothing. To have the original again, run `migrate storage restore --write` with the backup of the run.",
})

const (
	payloadKey = "release"
	// maxCopied is the largest payload whose copy, encoded once more, fits into a Secret.
	maxCopied = 750_000
)

// planMapping notes that a release's own Helm v3 record has removed APIs, from which Helm upgrades nothing.
// A conversion maps those in Tiller's records.
func (p *plan) planMapping(rel *plannedRelease, mapped []hazard.Mapped) {
	if len(mapped) == 0 || rel.ConvertedFrom() != nil {
		return
	}
	deployed, _ := rel.history.Deployed()
	rel.MappedRecord = deployed.Key
	file, line := rel.origin.Position()
	for _, m := range mapped {
		f := storage.MappedFinding(m, file, line)
		f.Release, f.Remedy = rel.Key(), "Nothing. The run maps it after its backup, and a rollback puts it back."
		if !slices.Contains(p.result.Findings, f) {
			p.add(f)
		}
	}
}

// mappedRecords names the record of a release whose APIs the hand-over maps, if there is one.
func mappedRecords(e *journal.Entry) []ref {
	if e.MappedRecord == "" {
		return nil
	}
	return []ref{kube.NewRef(kube.Secret, e.Storage, e.MappedRecord)}
}

// mapStoredAPIs runs once the operator is stopped, and the records are in the backup.
func (r *run) mapStoredAPIs(ctx context.Context) error {
	for _, rel := range r.plan.unadopted() {
		for _, record := range mappedRecords(rel.Entry) {
			if err := r.mapRecord(ctx, rel, record); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) mapRecord(ctx context.Context, rel *plannedRelease, record ref) error {
	live, err := r.client.Get(ctx, record)
	if live == nil {
		return err // Helm has pruned it since an earlier run.
	}
	original, _ := dataOf(live, payloadKey)
	minor, _ := r.plan.facts.Server.Minor()
	payload, mapped, err := storage.MapHelm3([]byte(original), minor)
	if err != nil {
		return fmt.Errorf("%s is corrupt: %w", record, err)
	}
	if len(mapped) == 0 {
		return nil
	}
	if len(original) <= maxCopied {
		if err := r.keepCopy(ctx, live); err != nil {
			return err
		}
	}
	if err := r.client.ReplaceData(ctx, live, payloadKey, payload); err != nil {
		return err
	}
	r.say("Mapped the removed APIs of %s in the deployed revision of %s.", plural(len(mapped), "object"), rel.Key())
	return nil
}

// unmapStoredAPIs gives each record that the run has mapped its original manifest again.
func (r *rollback) unmapStoredAPIs(ctx context.Context) error {
	for _, e := range r.journal.Releases {
		for _, record := range mappedRecords(e) {
			if err := r.unmapRecord(ctx, e, record); err != nil {
				return err
			}
			if err := r.client.Delete(ctx, r.copyRef(record)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rollback) unmapRecord(ctx context.Context, e *journal.Entry, record ref) error {
	live, err := r.client.Get(ctx, record)
	if live == nil {
		return err
	}
	payload, _ := dataOf(live, payloadKey)
	kept, err := r.originalOf(ctx, record)
	if err != nil {
		return err
	}
	if kept == nil {
		// A record that still has removed APIs was never mapped, or is back already.
		if _, mapped, _ := storage.MapHelm3([]byte(payload), hazard.Newest); len(mapped) == 0 {
			r.raiseFor(e, ruleStillMapped, "%s has no copy", record)
		}
		return nil
	}
	original, _ := dataOf(kept, payloadKey)
	restored := storage.UnmapHelm3([]byte(payload), []byte(original))
	if restored == nil {
		return nil
	}
	if err := r.client.ReplaceData(ctx, live, payloadKey, restored); err != nil {
		return err
	}
	r.say("Gave %s its original APIs again.", record)
	return nil
}

// originalOf looks in the cluster, and then in the file of --from-backup. It returns nil if neither has the record.
func (r *rollback) originalOf(ctx context.Context, record ref) (*object, error) {
	kept, err := r.copyOf(ctx, record)
	if kept != nil || err != nil || r.FromBackup == "" {
		return kept, err
	}
	err = r.readOwnBackup(ctx, func(o *object) {
		if o != nil && kube.RefOf(o) == record {
			kept = o
		}
	})
	return kept, err
}

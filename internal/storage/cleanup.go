package storage

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ruleUnconverted = rules.Declare(rules.Rule{
		ID: "release-not-converted", Severity: report.Blocker,
		Title:  "Helm v3 does not have the release's current revision",
		Why:    "Tiller's records are the only account of what runs, so they are kept.",
		Remedy: "Run `migrate storage convert --write` first.",
	})
	ruleUncopied = rules.Declare(rules.Rule{
		ID: "history-not-converted", Severity: report.Blocker,
		Title: "Helm v3 has no copy of some revisions",
		Why: "Only records with a verified copy are deleted, and a release's records go together. The conversion was " +
			"limited or interrupted, or Helm v3 has pruned its history since.",
		Remedy: "Run `migrate storage convert --write` again, or pass --drop-history to keep these revisions only in the backup.",
	})
)

// CleanupOptions say what to remove.
type CleanupOptions struct {
	Settings
	// Write acts. Without it, the result is a plan.
	Write bool
	// Backup is the file to create before anything is deleted. It must not exist.
	Backup string
	// DropHistory also deletes old revisions of a converted release that Helm v3 has no copy of.
	DropHistory bool
	// RemoveTiller also removes each Tiller that holds nothing unconverted.
	RemoveTiller bool
	// KeepRecords verifies the records and leaves them, for use with RemoveTiller.
	KeepRecords bool
}

// cleaner is one run of Cleanup. It deletes nothing until every release is verified and the backup is on the disk.
type cleaner struct {
	*tillerIndex
	opts         CleanupOptions
	helm3Storage *helm3Storage
	writer       *writer
	users        []user
	backup       *backupWriter
	result       *Result
}

// Cleanup deletes the records of releases whose conversion it has verified, after writing a backup.
func Cleanup(ctx context.Context, live *cluster.Live, opts CleanupOptions) (*Result, error) {
	c := &cleaner{
		opts: opts, helm3Storage: &helm3Storage{src: live, driver: opts.driver()},
		backup: &backupWriter{path: opts.Backup}, result: &Result{Command: "storage cleanup", Write: opts.Write},
	}
	var err error
	if c.writer, err = newWriter(live); err != nil {
		return nil, err
	}
	if c.tillerIndex, err = openTillerIndex(ctx, live, opts.Settings); err != nil {
		return nil, err
	}
	if c.users, err = c.findLegacyUsers(ctx); err != nil {
		return nil, fmt.Errorf("cannot tell whether a legacy HelmRelease still needs Tiller's records: %w", err)
	}
	// Whoever may not read the ID gets a backup without it.
	if c.backup.cluster, err = backup.ClusterID(ctx, live); err != nil && !cluster.Refused(err) {
		return nil, err
	}
	tillers, err := c.prepare(ctx)
	if err != nil {
		if c.backup.file != nil {
			c.backup.file.Discard()
		}
		return nil, err
	}
	r := c.result
	if opts.Write && c.backup.file != nil {
		r.Backup = opts.Backup
		r.NextSteps = []string{fmt.Sprintf("Keep %s safe: it holds the releases' values. `migrate storage restore` puts it back.",
			r.Backup)}
		if err = c.deleteRecords(ctx); err == nil {
			err = c.removeTillers(ctx, tillers)
		}
		r.Partial = err != nil && (r.Partial || len(r.Actions) > 0)
	} else if !opts.Write {
		for _, t := range tillers {
			for _, o := range t.objects {
				r.Actions = append(r.Actions, describe("remove", o))
			}
		}
	}
	r.Findings = append(r.Findings, c.findings...)
	r.collect(c.jobs, err)
	if r.Count(ToDelete)+len(r.Actions) > 0 && !opts.Write {
		r.NextSteps = []string{"Run the command again with --write. It writes a backup first."}
	}
	if slices.ContainsFunc(c.jobs, func(j *job) bool { return j.Tiller.Driver == cluster.SQL }) {
		r.NextSteps = append(r.NextSteps, "Tiller's database is only read. Once Tiller is gone, save it with `pg_dump` and drop it.")
	}
	return r, err
}

// prepare verifies, and writes the backup. It changes nothing in the cluster.
func (c *cleaner) prepare(ctx context.Context) ([]removal, error) {
	err := c.each(ctx, func(ctx context.Context, j *job, h *history) error { return j.blockIfRefused(c.verify(ctx, j, h)) })
	if err != nil {
		return nil, err
	}
	index, err := c.index(ctx, nil)
	if err != nil {
		return nil, err
	}
	c.recheck(index)
	tillers, err := c.planRemovals(ctx, index)
	if err != nil || !c.opts.Write {
		return tillers, err
	}
	for _, t := range tillers {
		if err := c.backup.add(backupEntry{Tiller: t.objects}); err != nil {
			return nil, err
		}
	}
	if c.backup.file == nil {
		return nil, nil
	}
	return tillers, c.backup.file.Close()
}

func (c *cleaner) verify(ctx context.Context, j *job, h *history) error {
	c.checkLegacyUsers(j)
	if !h.usable(j) {
		return nil
	}
	have, err := c.helm3Storage.compare(ctx, j, h)
	if err != nil || j.blocked() {
		return err
	}
	var all, uncopied []int
	entry := backupEntry{Release: j.Name, Namespace: j.Namespace}
	for _, r := range h.revisions {
		all = append(all, r.version)
		if !have.verified[r.version] {
			uncopied = append(uncopied, r.version)
		}
		entry.add(r.record)
	}
	switch {
	case len(have.stored) == 0:
		j.raise(ruleUnconverted, "Helm v3 has no release of this name in %s", j.Namespace)
	case !have.continued && (!have.verified[h.latest.version] || !have.verified[h.current().version]):
		j.raise(ruleUnconverted, "Helm v3 lacks revision %s", spans(uncopied))
	case !have.continued && !sameLatestStatus(h, have):
		j.raise(ruleUnconverted, "Tiller has changed a revision's status since the conversion")
	case len(uncopied) > 0 && !c.opts.DropHistory:
		j.raise(ruleUncopied, "Helm v3 lacks revision %s", spans(uncopied))
	case c.opts.KeepRecords || j.Tiller.Driver == cluster.SQL: // The backup could not put rows back.
		j.State = Unchanged
	default:
		if err := c.writer.require(ctx, j, "delete", j.Tiller.Driver.Resource(), j.Tiller.Namespace); err != nil || j.blocked() {
			return err
		}
		j.State, j.Revisions = ToDelete, all
		if c.opts.Write {
			return c.backup.add(entry)
		}
	}
	return nil
}

// sameLatestStatus notices what Tiller does without a new revision: it deletes a release, or ends a pending operation.
func sameLatestStatus(h *history, have copies) bool {
	theirs, ours := h.latest.release.Info.Status, have.stored[h.latest.version].release.Info.Status
	return theirs == ours || theirs.IsPending()
}

func (c *cleaner) deleteRecords(ctx context.Context) error {
	var failed atomic.Bool
	var group errgroup.Group
	group.SetLimit(c.opts.concurrency())
	for _, j := range c.jobs {
		if j.State != ToDelete || j.blocked() {
			continue
		}
		j.State = Interrupted
		group.Go(func() error {
			if failed.Load() {
				return nil
			}
			err := j.blockIfRefused(c.deleteRelease(ctx, j))
			failed.CompareAndSwap(false, err != nil)
			return err
		})
	}
	return group.Wait()
}

// deleteRelease takes the deployed revision last, so that what an interruption leaves is still a true account.
func (c *cleaner) deleteRelease(ctx context.Context, j *job) error {
	entries := slices.Clone(j.index.Entries)
	if i := slices.IndexFunc(entries, func(e cluster.Entry) bool { return e.Version == j.Deployed }); i >= 0 {
		entries = append(slices.Delete(entries, i, i+1), j.index.Entries[i])
	}
	for _, e := range entries {
		if err := j.attempt(func() error { return c.writer.remove(ctx, j.Tiller, e) }); err != nil {
			return err
		}
	}
	j.State = Deleted
	return nil
}

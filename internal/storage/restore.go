package storage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/report"
)

var ruleRestoreConflict = rules.Declare(rules.Rule{
	ID: "restore-conflict", Severity: report.Blocker,
	Title:  "The cluster has other records of that release",
	Why:    "The release was installed again after the backup. Restoring would mix two histories, so nothing of it is restored.",
	Remedy: "If the backup has the right history, delete the newer records with kubectl, and restore again.",
})

// RestoreOptions say what to put back.
type RestoreOptions struct {
	// Backup is a file that Cleanup or a hand-over wrote.
	Backup string
	// Write acts. Without it, the result is a plan.
	Write bool
	// OtherCluster accepts a backup that was made of another cluster.
	OtherCluster bool
	Concurrency  int
}

// Restore creates what a backup holds and the cluster lacks. It overwrites only to undo the mapping of APIs.
func Restore(ctx context.Context, live *cluster.Live, opts RestoreOptions) (*Result, error) {
	header, err := readBackup(opts.Backup, func(backupEntry) {})
	if err != nil {
		return nil, err
	}
	id, err := backup.ClusterID(ctx, live)
	if err != nil && !cluster.Refused(err) {
		return nil, err
	}
	if id != "" && header.Cluster != "" && id != header.Cluster && !opts.OtherCluster {
		return nil, fmt.Errorf("%s is a backup of another cluster; choose the right --context, or pass --other-cluster", opts.Backup)
	}
	w, err := newWriter(live)
	if err != nil {
		return nil, err
	}
	var jobs []*job
	var tillers []*unstructured.Unstructured
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(Settings{Concurrency: opts.Concurrency}.concurrency())
	_, readErr := readBackup(opts.Backup, func(entry backupEntry) {
		tillers = append(tillers, entry.Tiller...)
		if records := entry.records(); len(records) > 0 {
			j := &job{Outcome: Outcome{Name: entry.Release, Namespace: entry.Namespace, Tiller: records[0].Store()}}
			j.State, j.Stored = Interrupted, len(records)
			jobs = append(jobs, j)
			group.Go(func() error { return j.blockIfRefused(w.restoreRelease(groupCtx, j, records, opts.Write)) })
		}
	})
	err = cmp.Or(group.Wait(), readErr)
	r := &Result{Command: "storage restore", Write: opts.Write}
	// Tiller comes back only after its records.
	for _, object := range tillers {
		if err == nil {
			err = w.restoreObject(ctx, r, object)
		}
	}
	r.collect(jobs, err)
	if !opts.Write && r.Count(ToRestore)+len(r.Actions) > 0 {
		r.NextSteps = []string{"Run the command again with --write."}
	} else if r.Count(Restored) > 0 {
		r.NextSteps = []string{"Tiller knows nothing of what Helm v3 has done since. Let only one of the two change a release."}
		if header.Format == backup.Cutover.Name {
			r.NextSteps = append(r.NextSteps,
				"Only records are back. `migrate cutover rollback` creates the objects of an uninstalled release.")
		}
	}
	return r, err
}

// hasMovedOn is true for a release that has a newer revision than the backup, as each has after a hand-over or a
// rollback. It blocks one that has been installed anew.
func (w *writer) hasMovedOn(ctx context.Context, j *job, records []cluster.Record) (bool, error) {
	selector, decode := cluster.OwnedByTiller+",NAME=", tiller.Decode
	if isHelm3(records[0]) {
		selector, decode = cluster.OwnedByHelm+",name=", tiller.DecodeV3
	}
	live, err := cluster.Index(ctx, w.live, j.Tiller, selector+j.Name, nil)
	if len(live) == 0 || slices.ContainsFunc(records, func(r cluster.Record) bool { return r.Name == live[0].Latest().Key }) {
		return false, err
	}
	record, err := w.live.Record(ctx, j.Tiller, live[0].Latest().Key)
	if err != nil {
		return false, err
	}
	newest, _ := decode(record.Payload)
	kept, _ := decode(records[len(records)-1].Payload)
	// Each revision has the time of the first install.
	if newest == nil || kept == nil || !newest.Info.FirstDeployed.Equal(kept.Info.FirstDeployed) {
		j.raise(ruleRestoreConflict, "%s/%s is of another install than the backup", j.Tiller, record.Name)
	} else if newest.Version < kept.Version {
		return false, nil
	}
	j.State = Unchanged
	return true, nil
}

func (w *writer) restoreRelease(ctx context.Context, j *job, records []cluster.Record, write bool) error {
	if mapped, err := w.restoreAPIs(ctx, j, records, write); mapped || err != nil {
		return err
	}
	if moved, err := w.hasMovedOn(ctx, j, records); moved || err != nil {
		return err
	}
	var absent []cluster.Record
	var versions []int
	for _, record := range records {
		version, _ := strconv.Atoi(cmp.Or(record.Labels["VERSION"], record.Labels["version"]))
		j.Status = tiller.Status(record.Labels["STATUS"])
		if isHelm3(record) {
			j.Status = release.Status(record.Labels["status"])
		}
		if j.Status == release.StatusDeployed {
			j.Deployed = version
		}
		switch found, err := w.live.Record(ctx, j.Tiller, record.Name); {
		case apierrors.IsNotFound(err) && j.Status == release.StatusDeployed:
			absent, versions = append([]cluster.Record{record}, absent...), append(versions, version)
		case apierrors.IsNotFound(err):
			absent, versions = append(absent, record), append(versions, version)
		case err != nil:
			return err
		case !bytes.Equal(found.Payload, record.Payload):
			j.raise(ruleRestoreConflict, "%s/%s differs from the backup", j.Tiller, record.Name)
		}
	}
	if len(absent) == 0 {
		j.State = Unchanged
		return nil
	}
	if err := w.requireNamespace(ctx, j, j.Tiller.Namespace); err != nil {
		return err
	}
	if err := w.require(ctx, j, "create", j.Tiller.Driver.Resource(), j.Tiller.Namespace); err != nil || j.blocked() {
		return err
	}
	j.Revisions = versions
	if !write {
		j.State = ToRestore
		return nil
	}
	for _, record := range absent {
		backup.ClearServerFields(record.Object)
		if err := j.attempt(func() error { return w.put(ctx, record) }); err != nil {
			return err
		}
		found, err := w.live.Record(ctx, j.Tiller, record.Name)
		if err != nil {
			return err
		}
		if !bytes.Equal(found.Payload, record.Payload) {
			j.unfinished = true
			j.raise(ruleReadBack, "%s/%s is different", j.Tiller, record.Name)
		}
	}
	j.State = Restored
	return nil
}

func (w *writer) restoreObject(ctx context.Context, r *Result, o *unstructured.Unstructured) error {
	kind := o.GroupVersionKind().GroupKind()
	if _, err := w.live.Metadata(ctx, kind, o.GetNamespace(), o.GetName()); !apierrors.IsNotFound(err) {
		return err
	}
	if !r.Write {
		r.Actions = append(r.Actions, describe("create", o))
		return nil
	}
	backup.ClearServerFields(o)
	unstructured.RemoveNestedField(o.Object, "status")
	// The Service's address may have gone to another since.
	if ip, _, _ := unstructured.NestedString(o.Object, "spec", "clusterIP"); ip != "None" {
		unstructured.RemoveNestedField(o.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(o.Object, "spec", "clusterIPs")
	}
	err := w.live.Request(ctx, "create", kind.WithVersion(""), o.GetNamespace(), o.GetName(),
		func(objects dynamic.ResourceInterface) error {
			_, err := objects.Create(ctx, o, metav1.CreateOptions{})
			return err
		})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		r.Partial = len(r.Actions) > 0 || !cluster.Refused(err)
		return err
	}
	r.Actions = append(r.Actions, describe("created", o))
	return nil
}

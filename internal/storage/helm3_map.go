package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"fluxmigrate/internal/backup"
	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/report"
)

// The states of a release whose records are Helm v3's own.
const (
	ToMap  State = "to-map"
	Mapped State = "mapped"
)

// MappedFinding says that an object of a stored manifest gets another API.
func MappedFinding(m hazard.Mapped, file string, line int) report.Finding {
	return ruleMapped.At(file, line, "%s: %s becomes %s", m.Object, m.Object.APIVersion, cmp.Or(m.To, "nothing; the object is taken out"))
}

// mapping is the work on one release that Helm v3 holds. Unlike a converted one, it has no original in Tiller's storage.
type mapping struct {
	job
	// originals are the records with removed APIs, and replacements what they become.
	originals, replacements []cluster.Record
}

// findHelm3 lists the selected releases of Helm v3, so that their names count as known.
func (c *converter) findHelm3(ctx context.Context, src cluster.Source) error {
	selector, err := labels.Parse(c.opts.Label)
	if !c.opts.MapHelm3 || err != nil {
		return nil //nolint:nilerr // The index of Tiller's records reports a bad selector.
	}
	matches := map[*cluster.History]bool{}
	index, err := cluster.Index(ctx, src, cluster.Store{Namespace: c.opts.Namespace, Driver: c.opts.driver()}, cluster.OwnedByHelm,
		func(h *cluster.History, r cluster.Record) {
			matches[h] = matches[h] || selector.Matches(labels.Set(r.Labels))
		})
	if cluster.Refused(err) {
		c.helm3Unread = append(c.helm3Unread, ruleUnchecked.At("", 0, "the APIs in Helm v3's own records are not mapped: %v", err))
		return nil
	}
	for _, h := range index {
		isNamed := len(c.opts.Names) == 0 || slices.Contains(c.opts.Names, h.Name)
		if isNamed && matches[h] && h.Latest().Status != release.StatusUninstalled {
			deployed, _ := h.Deployed()
			c.mappings = append(c.mappings, &mapping{job: job{index: h, Outcome: Outcome{
				Name: h.Name, Namespace: h.Store.Namespace, Tiller: h.Store, State: Unchanged,
				Status: h.Latest().Status, Deployed: deployed.Version, Stored: len(h.Entries),
			}}})
			if c.opts.Tiller == (cluster.Store{}) {
				c.opts.otherNames = append(c.opts.otherNames, h.Name)
			}
		}
	}
	return err
}

// planMappings runs once Tiller's releases are planned. It leaves their copies to them, and keeps only what needs work.
func (c *converter) planMappings(ctx context.Context) error {
	states := map[string]State{}
	for _, j := range c.jobs {
		states[j.ID()] = j.State
	}
	c.mappings = slices.DeleteFunc(c.mappings, func(m *mapping) bool {
		state, isTillers := states[m.ID()]
		return state != Continued && (isTillers || c.opts.Tiller != cluster.Store{})
	})
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.opts.concurrency())
	for _, m := range c.mappings {
		group.Go(func() error { return m.blockIfRefused(c.planMapping(ctx, m)) })
	}
	err := group.Wait()
	c.mappings = slices.DeleteFunc(c.mappings, func(m *mapping) bool { return m.State != ToMap && len(m.findings) == 0 })
	return err
}

// planMapping takes the revisions that Helm builds: an upgrade the deployed one, and a rollback or uninstall the newest.
func (c *converter) planMapping(ctx context.Context, m *mapping) error {
	first := cmp.Or(m.Deployed, m.index.Latest().Version)
	for _, e := range m.index.Entries {
		if e.Version < first {
			continue
		}
		record, err := c.src.Record(ctx, m.index.Store, e.Key)
		if err != nil {
			return err
		}
		m.file, m.line = record.File, record.Line
		payload, mapped, err := MapHelm3(record.Payload, c.minor)
		if err != nil {
			m.raise(ruleUnchecked, "%s/%s is corrupt: %v", m.index.Store, e.Key, err)
			m.findings[len(m.findings)-1].Remedy = "Mend or delete the record, with which Helm cannot upgrade either."
		}
		if len(mapped) == 0 {
			continue
		}
		for _, change := range mapped {
			if f := MappedFinding(change, m.file, m.line); e.Version == first {
				m.findings = append(m.findings, f)
			}
		}
		m.originals, m.replacements = append(m.originals, record), append(m.replacements, withPayload(record, payload))
		m.State, m.Revisions = ToMap, append(m.Revisions, e.Version)
	}
	if m.State != ToMap || c.writer == nil {
		return nil
	}
	return c.writer.require(ctx, &m.job, "update", m.index.Store.Driver.Resource(), m.Namespace)
}

// withPayload returns a copy of a Secret or ConfigMap. It keeps the resource version, so it replaces only what was read.
func withPayload(r cluster.Record, payload []byte) cluster.Record {
	if secret, isSecret := r.Object.(*corev1.Secret); isSecret {
		secret = secret.DeepCopy()
		secret.Data["release"] = payload
		return cluster.SecretRecord(secret)
	}
	configMap := r.Object.(*corev1.ConfigMap).DeepCopy()
	configMap.Data["release"] = string(payload)
	return cluster.ConfigMapRecord(configMap)
}

func (c *converter) toMap() []*mapping {
	return slices.DeleteFunc(slices.Clone(c.mappings), func(m *mapping) bool { return m.State != ToMap || m.blocked() })
}

// applyMappings changes no record until the backup of them all is on the disk.
func (c *converter) applyMappings(ctx context.Context) error {
	if err := c.planMappings(ctx); err != nil || len(c.toMap()) == 0 {
		return err
	}
	if err := c.backUpHelm3(ctx); err != nil {
		return err
	}
	for _, m := range c.toMap() {
		m.State = Interrupted
		if err := m.blockIfRefused(c.writer.replaceAll(ctx, &m.job, m.replacements)); err != nil {
			return err
		}
		m.State = Mapped
	}
	return nil
}

func (c *converter) backUpHelm3(ctx context.Context) error {
	id, err := backup.ClusterID(ctx, c.src)
	if err != nil && !cluster.Refused(err) {
		return err
	}
	file := &backupWriter{path: c.opts.Backup, cluster: id}
	for _, m := range c.toMap() {
		entry := backupEntry{Release: m.Name, Namespace: m.Namespace}
		for _, record := range m.originals {
			entry.add(record)
		}
		if err := file.add(entry); err != nil {
			return err
		}
	}
	if err := file.file.Close(); err != nil {
		return fmt.Errorf("cannot write the backup: %w", err)
	}
	c.backup = c.opts.Backup
	return nil
}

// replaceAll writes records over those that they were made of, and reads each back.
func (w *writer) replaceAll(ctx context.Context, j *job, records []cluster.Record) error {
	for _, record := range records {
		if err := j.attempt(func() error { return w.put(ctx, record) }); err != nil {
			return err
		}
		found, err := w.live.Record(ctx, record.Store(), record.Name)
		if err != nil {
			return err
		}
		if digestOf(found) != digestOf(record) {
			j.unfinished = true
			j.raise(ruleReadBack, "%s/%s is different", record.Store(), record.Name)
		}
	}
	return nil
}

// addMappings puts Helm v3's own releases into a result. err is what ended the run early, or nil.
func (c *converter) addMappings(r *Result, err error) {
	own := &Result{}
	for _, m := range c.mappings {
		if m.State != Unchanged || len(m.findings) > 0 {
			own.collect([]*job{&m.job}, err)
		}
	}
	r.Helm3, r.Backup, r.Partial = own.Releases, c.backup, r.Partial || own.Partial
	r.Findings = slices.Concat(r.Findings, c.helm3Unread, own.Findings)
	for _, o := range r.Helm3 {
		switch o.State {
		case ToMap:
			r.Actions = append(r.Actions, fmt.Sprintf("map the APIs in revision %s of Helm v3's %s", spans(o.Revisions), o.ID()))
		case Mapped:
			r.Actions = append(r.Actions, fmt.Sprintf("mapped the APIs in revision %s of Helm v3's %s", spans(o.Revisions), o.ID()))
		}
	}
}

// restoreAPIs gives the records of a backup that were mapped since their APIs back, and reports whether there are any.
func (w *writer) restoreAPIs(ctx context.Context, j *job, records []cluster.Record, write bool) (bool, error) {
	var restored []cluster.Record
	for _, record := range records {
		if !isHelm3(record) {
			continue
		}
		// One that cannot be read was not mapped either.
		if _, mapped, _ := MapHelm3(record.Payload, hazard.Newest); len(mapped) == 0 {
			continue
		}
		found, err := w.live.Record(ctx, j.Tiller, record.Name)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return false, err
		}
		if payload := UnmapHelm3(found.Payload, record.Payload); payload != nil {
			restored, j.Status = append(restored, withPayload(found, payload)), release.Status(found.Labels["status"])
			version, _ := strconv.Atoi(found.Labels["version"])
			j.Revisions = append(j.Revisions, version)
		}
	}
	if len(restored) == 0 {
		return false, nil
	}
	if err := w.require(ctx, j, "update", j.Tiller.Driver.Resource(), j.Tiller.Namespace); err != nil || j.blocked() || !write {
		j.State = ToRestore
		return true, err
	}
	err := w.replaceAll(ctx, j, restored)
	if err == nil {
		j.State = Restored
	}
	return true, err
}

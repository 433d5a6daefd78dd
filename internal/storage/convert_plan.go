package storage

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var ruleOversize = rules.Declare(rules.Rule{
	ID: "helm3-record-too-large", Severity: report.Blocker,
	Title: "A revision is too large for Helm v3's storage",
	Why:   "Helm v3's format packs a chart's files less well than Tiller's, and a Secret holds 1 MiB at most.",
	Remedy: "Shrink the chart with .helmignore, and upgrade once more with Helm v2. If the revision is neither the " +
		"deployed nor the newest one, delete its record, or let `migrate storage convert --skip-unreadable` leave it out. " +
		"A hand-over needs it deleted.",
})

// plan is what converting one release takes.
type plan struct {
	// records are in the order of writing. One with a resource version replaces what is there.
	records []cluster.Record
	unowned []liveObject
}

// plan decides, and changes nothing. It sets the job's state to what holds if the plan is never applied.
func (c *converter) plan(ctx context.Context, j *job, h *history) (plan, error) {
	if !h.usable(j) {
		return plan{}, nil
	}
	c.checkCollision(j)
	if j.blocked() {
		return plan{}, nil
	}
	have, err := c.helm3Storage.compare(ctx, j, h)
	if err != nil || j.blocked() {
		return plan{}, err
	}
	if have.continued {
		j.State = Continued
		return plan{}, nil
	}
	h.correctStatuses(j, c.tillerRuns(j.Tiller))
	kept := h.keep(j, c.opts)
	if c.opts.MapAPIs {
		c.mapAPIs(j, h, kept)
	}
	var p plan
	var versions []int
	for _, r := range slices.Concat(missing(kept, have), c.outdated(h, have)) {
		record, err := encode(r.release, c.opts.driver())
		if err != nil {
			return plan{}, err
		}
		if size := len(record.Payload); size > corev1.MaxSecretSize {
			problem := fmt.Sprintf("would take %d bytes, and the limit is %d", size, corev1.MaxSecretSize)
			h.unreadable(j, r, ruleOversize, problem, c.opts.SkipUnreadable && have.stored[r.version] == nil)
			continue
		}
		if stored := have.stored[r.version]; stored != nil {
			replace(&record, stored.record)
		}
		p.records = append(p.records, record)
		versions = append(versions, r.version)
	}
	// What Helm v3 will upgrade from is its own copy, which an earlier run may have mended.
	current := h.current()
	if stored := have.stored[current.version]; stored != nil {
		current = stored
	}
	if j.Status != release.StatusUninstalled && !c.opts.RecordsOnly {
		if p.unowned, err = c.inspect(ctx, j, current.release); err != nil {
			return plan{}, err
		}
	}
	if err := c.checkAccess(ctx, j, p); err != nil || j.blocked() {
		return plan{}, err
	}
	j.State, j.Revisions, j.Adopted = Unchanged, versions, len(p.unowned)
	if len(p.records)+len(p.unowned) > 0 {
		j.State = ToConvert
	}
	return p, nil
}

func missing(kept []*revision, have copies) []*revision {
	return slices.DeleteFunc(slices.Clone(kept), func(r *revision) bool { return have.stored[r.version] != nil })
}

// outdated updates the copies of an earlier run, where Tiller has moved on or --map-apis is new, and returns them.
func (c *converter) outdated(h *history, have copies) []*revision {
	original := map[int]*release.Release{}
	for _, r := range h.revisions {
		original[r.version] = r.release
	}
	var changed []*revision
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(have.stored))) {
		stored := have.stored[version]
		before := stored.release.Info.Status
		if have.verified[version] {
			stored.release.Info = original[version].Info
		} else if before == release.StatusDeployed && version < h.current().version {
			// Tiller has pruned this revision since.
			stored.release.Info.Status = release.StatusSuperseded
		}
		mapped := c.opts.MapAPIs && len(mapRelease(stored.release, c.minor)) > 0
		if mapped || stored.release.Info.Status != before {
			changed = append(changed, stored)
		}
	}
	return changed
}

// replace makes record an update of old, and keeps the labels and annotations that others have put there.
func replace(record *cluster.Record, old cluster.Record) {
	for key, value := range old.Labels {
		if _, ours := record.Labels[key]; !ours {
			record.Labels[key] = value
		}
	}
	record.Object.SetAnnotations(old.Annotations)
	record.Object.SetResourceVersion(old.ResourceVersion)
}

func (c *converter) checkAccess(ctx context.Context, j *job, p plan) error {
	if c.writer == nil {
		return nil
	}
	type permission struct{ verb, resource, namespace string }
	var needed []permission
	for _, record := range p.records {
		verb := "create"
		if record.Object.GetResourceVersion() != "" {
			verb = "update"
		}
		needed = append(needed, permission{verb, record.Driver.Resource(), j.Namespace})
	}
	for _, object := range p.unowned {
		r, err := c.writer.live.Resource(ctx, object.kind)
		if err != nil {
			return err
		}
		what := r.Request("patch", object.namespace, "")
		needed = append(needed, permission{what.Verb, what.Resource, what.Namespace})
	}
	for i, need := range needed {
		if slices.Index(needed, need) == i {
			if err := c.writer.require(ctx, j, need.verb, need.resource, need.namespace); err != nil {
				return err
			}
		}
	}
	if len(p.records) == 0 {
		return nil
	}
	return c.writer.requireNamespace(ctx, j, j.Namespace)
}

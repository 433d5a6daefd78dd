package cutover

import (
	"context"
	"slices"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
)

// Status reads the journal, and looks at what it names.
func Status(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	s, err := readOnly(ctx, live, "status", opts)
	if err != nil {
		return nil, err
	}
	if s.result.Run, err = s.lease.Holder(ctx); err != nil {
		return nil, err
	}
	releases, err := s.client.List(ctx, append(slices.Clone(cluster.LegacyKinds), kube.HelmRelease)...)
	if err != nil {
		return nil, err
	}
	controllers, err := s.client.GetAll(ctx, s.journal.Refs(journal.AllRoles...)...)
	if err != nil {
		return nil, err
	}
	s.describeStatus(releases, controllers)
	if s.journal.Phase != journal.NotStarted {
		return s.result, nil
	}
	held, err := s.heldControllers(ctx)
	for _, o := range held {
		f := s.heldFinding(o)
		f.Severity = warning // It may be another team's.
		s.add(f)
		s.result.NextSteps = nil
	}
	return s.result, err
}

// describeStatus takes all of the cluster's legacy objects and HelmReleases.
func (c *command) describeStatus(releases []*object, controllers kube.Snapshot) {
	j, r := c.journal, c.result
	r.Phase, r.Paths, r.Backups, r.Merged = j.Phase, j.Paths, j.Backups, j.Merged
	live := kube.Snapshot{}
	for _, o := range releases {
		live[kube.RefOf(o)] = o
	}
	listed := map[ref]bool{}
	for _, e := range j.AllRounds() {
		r.Releases = append(r.Releases, statusRow(e, live))
		for _, legacy := range e.Legacy {
			listed[legacy] = true
		}
	}
	r.addLegacy(slices.DeleteFunc(releases, func(o *object) bool {
		return listed[kube.RefOf(o)] || kube.RefOf(o).GroupKind() == kube.HelmRelease
	}))
	for _, controller := range j.With(journal.AllRoles...) {
		state := "stopped"
		if o := controllers[controller.Ref]; o == nil {
			state = "removed"
		} else if kube.Replicas(o) > 0 {
			state = "running"
		}
		r.Controllers = append(r.Controllers, Controller{controller.Ref, string(controller.Role), state})
	}
	r.NextSteps = nextSteps(j, r.Releases)
}

func statusRow(e *journal.Entry, live kube.Snapshot) Release {
	row := rowOf(e)
	// The journal is written once for many releases, and the cluster may have moved on.
	if e.IsAdopted() {
		row.State = journal.HandedOver
		if slices.ContainsFunc(e.Legacy, func(r ref) bool { return live[r] != nil }) {
			row.State = journal.Adopted
		}
	}
	if o := live[e.Ref()]; o != nil && kube.Suspended(o) {
		row.Flux = "suspended"
	} else if o != nil {
		status := kube.StatusOf(o)
		row.Flux, row.Ready = status.Reason(), status.IsReady()
	}
	return row
}

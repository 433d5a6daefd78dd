package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxapi"
)

// Status reads the journal, and looks at what it names.
func Status(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	s, err := newSession(live, "status", opts)
	if err == nil {
		err = s.load(ctx)
	}
	if err != nil {
		return nil, err
	}
	j, r := s.journal, s.result
	r.Phase, r.Paths, r.Backups, r.Merged = j.Phase, j.Paths, j.Backups, j.Merged
	l, err := s.newLease()
	if err != nil {
		return nil, err
	}
	held, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	if holderOf(held) != "" && held.Spec.RenewTime != nil {
		r.Run = fmt.Sprintf("%s, last seen at %s", holderOf(held), held.Spec.RenewTime.UTC().Format(time.RFC3339))
	}
	legacy, err := s.list(ctx, cluster.LegacyKinds...)
	if err != nil {
		return nil, err
	}
	releases, err := s.list(ctx, schema.GroupKind{Group: fluxapi.HelmGroup, Kind: fluxapi.HelmRelease})
	if err != nil {
		return nil, err
	}
	byRef := map[Ref]*object{}
	for _, o := range slices.Concat(legacy, releases) {
		byRef[refOf(o)] = o
	}
	listed := map[Ref]bool{}
	for _, e := range slices.Concat(j.Earlier, j.Releases) {
		row, remains := e.row(), false
		for _, ref := range e.Legacy {
			listed[ref], remains = true, remains || byRef[ref] != nil
		}
		// The journal is written once for many releases, and the cluster may have moved on.
		if e.State == Adopted && !remains {
			row.State = HandedOver
		} else if e.State == HandedOver && remains {
			row.State = Adopted
		}
		if o := byRef[e.ref()]; o != nil && isTrue(o, "spec", "suspend") {
			row.Flux = "suspended"
		} else if o != nil {
			row.Flux = cmp.Or(statusOf(o).condition("Ready").Reason, "no status yet")
			row.Ready = statusOf(o).ready()
		}
		r.Releases = append(r.Releases, row)
	}
	r.addLegacy(slices.DeleteFunc(legacy, func(o *object) bool { return listed[refOf(o)] }))
	for _, c := range j.with(allRoles...) {
		o, err := s.get(ctx, c.Ref)
		if err != nil {
			return nil, err
		}
		state := "removed"
		if o != nil && replicasOf(o) > 0 {
			state = "running"
		} else if o != nil {
			state = "stopped"
		}
		r.Controllers = append(r.Controllers, Controller{c.Ref, string(c.Role), state})
	}
	r.NextSteps = s.nextSteps()
	return r, nil
}

func (s *session) nextSteps() []string {
	switch s.journal.Phase {
	case NotStarted, RolledBack:
		return []string{"Run `migrate cutover plan` in a checkout of the migration branch."}
	case AwaitingMerge:
		return []string{
			"Merge the migration branch. Until the next step, nothing syncs this cluster.",
			"Run `git fetch`, and then `migrate cutover run --merged REV` with the merge's commit.",
		}
	case FollowingBranch:
		return []string{"Keep the branch " + s.journal.Branch + ". After the last cluster, merge it, and run `migrate cutover run --merged REV` in each."}
	case Complete:
		if slices.ContainsFunc(s.result.Releases, func(r Release) bool { return r.State == Legacy && !r.FluxV1 }) {
			return []string{"Convert more releases on a new branch, and run `migrate cutover run` again."}
		}
		return []string{"Merge the result of `migrate convert --remove-flux-v1`, and then run `migrate cutover finalize`."}
	case Finalized:
		return nil
	}
	return []string{s.advice()}
}

package cutover

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
)

func changedSincePlan(rel *plannedRelease) error {
	return fmt.Errorf("the release or the legacy object of %s has changed since the plan was made; "+
		"the next run makes a new one", rel.Key())
}

// catchUp notices what the sync and the operator did between the plan and their stop. A release that has only got new
// records is previewed and backed up again. Any other change needs a new plan, which the user has to confirm.
func (r *run) catchUp(ctx context.Context) error {
	legacy, err := r.client.List(ctx, cluster.LegacyKinds...)
	if err != nil {
		return err
	}
	if r.plan.helm2, r.plan.helm3, err = r.allHistories(ctx); err != nil {
		return err
	}
	changed, err := r.plan.takeChanges(legacy)
	if err != nil || len(changed) == 0 {
		return err
	}
	planner := newPlanner(r.session, r.plan)
	previewer, err := newPreviewer(planner)
	if err != nil {
		return err
	}
	for _, rel := range changed {
		if err := planner.previewAgain(ctx, previewer, rel); err != nil {
			return err
		}
		r.say("%s has new records since the plan, up to revision %d; its first upgrade does no more than was shown.", rel.Key(), rel.Before)
	}
	return r.begin(ctx)
}

// takeChanges gives the releases their present histories, and returns those for which that is another. It takes all
// legacy objects, as they are now.
func (p *plan) takeChanges(legacy []*object) (changed []*plannedRelease, err error) {
	named := map[identity][]*object{}
	live := kube.Snapshot{}
	for _, o := range legacy {
		id := legacyIdentity(o)
		named[id], live[kube.RefOf(o)] = append(named[id], o), o
	}
	for _, rel := range p.releases {
		if rel.State != journal.Pending {
			continue
		}
		own := slices.Clone(named[entryIdentity(rel.Entry)])
		for _, r := range rel.Legacy {
			own = append(own, live[r])
		}
		helm3 := historyIn(p.helm3, rel.Helm, helm3Store(rel.Entry))
		history := helm3
		if tiller := rel.ConvertedFrom(); tiller != nil {
			history = historyIn(p.helm2, rel.Helm, *tiller)
		}
		if history == nil || !reflect.DeepEqual(specsOf(rel.legacy), specsOf(own)) {
			return nil, changedSincePlan(rel)
		}
		if !slices.Equal(history.Entries, rel.history.Entries) {
			rel.history, rel.isConverted, changed = history, false, append(changed, rel)
		} else if helm3 == nil || helm3.Latest().Version != history.Latest().Version {
			rel.isConverted = false
		}
	}
	return changed, nil
}

// specsOf passes over nil.
func specsOf(all []*object) map[ref]any {
	specs := map[ref]any{}
	for _, o := range all {
		if o != nil {
			specs[kube.RefOf(o)] = o.Object["spec"]
		}
	}
	return specs
}

// previewAgain fails unless the first upgrade still does no more than the user has confirmed.
func (p *planner) previewAgain(ctx context.Context, previewer *previewer, rel *plannedRelease) error {
	confirmed := rel.preview.effects
	rel.unmarked = nil
	p.plan.checkHistory(rel)
	values, err := p.checkReferences(ctx, rel)
	if err == nil && !rel.blocked {
		err = previewer.preview(ctx, rel, values)
	}
	if err != nil {
		return err
	}
	for _, effect := range rel.preview.effects {
		rel.blocked = rel.blocked || !slices.Contains(confirmed, effect)
	}
	if rel.blocked {
		return changedSincePlan(rel)
	}
	return nil
}

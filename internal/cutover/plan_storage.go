package cutover

import (
	"context"
	"slices"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/storage"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

// toConvert returns the releases that Tiller still holds.
func (p *plan) toConvert() []*plannedRelease {
	return subset.Where(p.releases, func(rel *plannedRelease) bool {
		return rel.ConvertedFrom() != nil && rel.State == journal.Pending && !rel.blocked
	})
}

// conversions groups releases by what one call of package storage can take.
func conversions(releases []*plannedRelease) (groups []storage.Options) {
	for _, rel := range releases {
		i := slices.IndexFunc(groups, func(o storage.Options) bool { return o.Tiller == *rel.Tiller })
		if i < 0 {
			i = len(groups)
			groups = append(groups, storage.Options{MapAPIs: true, RecordsOnly: true})
			groups[i].Tiller = *rel.Tiller
		}
		groups[i].Names = append(groups[i].Names, rel.Helm)
	}
	return groups
}

func (p *planner) checkStorage(ctx context.Context) error {
	for _, opts := range conversions(p.plan.toConvert()) {
		r, err := storage.Plan(ctx, p.client.Live, opts)
		if err != nil {
			return err
		}
		p.plan.addStorageBlockers(r)
		for _, rel := range p.plan.continuedByHelm3(r) {
			if rel.history = historyIn(p.plan.helm3, rel.Helm, helm3Store(rel.Entry)); rel.history == nil {
				return changedSincePlan(rel)
			}
			rel.Continued, rel.Before = true, rel.history.Latest().Version
		}
	}
	return nil
}

// blockersOf leaves out what a conversion says of old revisions. The preview covers the first upgrade.
func blockersOf(r *storage.Result) []report.Finding {
	return subset.Where(r.Findings, func(f report.Finding) bool { return f.Severity == blocker })
}

func (p *plan) addStorageBlockers(r *storage.Result) {
	for _, f := range blockersOf(r) {
		for _, rel := range p.releases {
			if f.Release == rel.Storage+"/"+rel.Helm || f.Release == rel.Helm {
				rel.blocked, f.Release = true, rel.Key()
				f.File, f.Line = rel.origin.Position()
				break
			}
		}
		p.add(f)
	}
}

// continuedByHelm3 returns the releases for which Helm v3 has gone on from an earlier conversion. Its history is the
// one that Flux v2 adopts.
func (p *plan) continuedByHelm3(r *storage.Result) []*plannedRelease {
	return subset.Where(p.releases, func(rel *plannedRelease) bool {
		return slices.ContainsFunc(r.Releases, func(o storage.Outcome) bool {
			continued := o.State == storage.Continued || (o.State == storage.Unchanged && rel.mayUseCopy)
			return continued && o.Name == rel.Helm && o.Namespace == rel.Storage
		})
	})
}

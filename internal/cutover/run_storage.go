package cutover

import (
	"context"
	"slices"

	"fluxmigrate/internal/storage"
	"fluxmigrate/internal/subset"
)

// convertEarly converts Helm v2 histories while the old controllers run, which shortens the time with nothing syncing.
// It leaves out a release whose operator may use Helm v3, and so would go on from the copy.
func (r *run) convertEarly(ctx context.Context) error {
	unseen := func(rel *plannedRelease) bool { return !slices.ContainsFunc(rel.legacy, r.plan.mayUseHelm3) }
	return r.convertStorage(ctx, subset.Where(r.plan.toConvert(), unseen), true)
}

// convertRest takes what convertEarly has left, and what has changed since.
func (r *run) convertRest(ctx context.Context) error {
	return r.convertStorage(ctx, subset.Where(r.plan.toConvert(), func(rel *plannedRelease) bool { return !rel.isConverted }), false)
}

// convertStorage passes over a release that Tiller is working on, if there is a later chance.
func (r *run) convertStorage(ctx context.Context, releases []*plannedRelease, mayRetry bool) error {
	for _, opts := range conversions(releases) {
		result, err := storage.Convert(ctx, r.client.Live, opts)
		if err != nil {
			return err
		}
		blockers := blockersOf(result)
		if mayRetry {
			blockers = slices.DeleteFunc(blockers, storage.WaitsForTiller)
		}
		if len(blockers) > 0 {
			r.result.Findings = append(r.result.Findings, blockers...)
			return errBlocked
		}
		if err := markConverted(releases, result); err != nil {
			return err
		}
		if done := result.Count(storage.Converted) + result.Count(storage.Unchanged); done > 0 {
			r.say("Converted the Helm v2 history of %s; Tiller's records are unchanged.", plural(done, "release"))
		}
	}
	return nil
}

// markConverted fails for a release that Helm v3 has changed since the plan, which took it for Tiller's.
func markConverted(releases []*plannedRelease, result *storage.Result) error {
	for _, outcome := range result.Releases {
		for _, rel := range releases {
			if outcome.Name != rel.Helm || outcome.Tiller != *rel.Tiller {
				continue
			}
			if outcome.State == storage.Continued {
				return changedSincePlan(rel)
			}
			rel.isConverted = outcome.State != storage.Blocked
		}
	}
	return nil
}

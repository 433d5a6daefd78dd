package cutover

import (
	"context"
	"errors"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
)

var ruleMergeFound = rules.Declare(rules.Rule{
	ID: "merged-before-rollback", Severity: warning,
	Title:  "The migration has been merged",
	Why:    "A sync would bring the HelmReleases back and prune the legacy objects, so it stays down until the revert.",
	Remedy: "Let this rollback finish. Then revert the merge, push, and run `migrate cutover rollback --reverted REV`.",
})

// checkGit judges the revision that the sync will apply once it runs again.
func (r *retreat) checkGit(ctx context.Context) (err error) {
	if r.Revision == "" {
		return r.noticeMerge(ctx)
	}
	if r.revert, err = r.newHandback(ctx); err != nil {
		return err
	}
	r.revert.check = r.checkRevert
	v, err := r.viewAt(r.revert.commits, r.revert.commit)
	if err != nil {
		return err
	}
	r.checkRevert(v, r.revert.commit)
	branches, err := r.syncedBranches(ctx)
	for _, branch := range branches {
		err = errors.Join(err, r.revert.checkBranch(branch))
	}
	return err
}

func (r *retreat) checkRevert(v *view, commit string) {
	for _, e := range r.journal.Releases {
		if v.byRef[e.ref()] != nil {
			r.flag(e, ruleRevision, "%s still defines %s", short(commit), e.ref())
		} else if len(e.Legacy) > 0 && !v.definesAny(e.Legacy...) {
			r.flag(e, ruleRevision, "%s does not define %s", short(commit), e.Legacy[0])
		}
	}
	r.revert.checkEarlier(v, commit)
	operated := v.legacyReleases()
	for _, o := range r.revert.releases {
		var hr helmv2.HelmRelease
		known := slices.ContainsFunc(slices.Concat(r.journal.Earlier, r.journal.Releases), func(e *entry) bool { return e.ref() == refOf(o) })
		if known || decode(o, &hr) != nil || hr.Spec.KubeConfig != nil || operated[identityOf(&hr)] == nil {
			continue
		}
		if v.byRef[refOf(o)] != nil {
			r.raise(ruleRevision, "%s defines both %s and %s", short(commit), refOf(o), refIn(operated[identityOf(&hr)]))
		} else if !slices.Contains(r.strays, refOf(o)) {
			r.strays = append(r.strays, refOf(o))
		}
	}
}

// noticeMerge looks for a merge that the journal does not know of, as far as the last fetch shows. The sync would
// otherwise find it by applying it.
func (r *retreat) noticeMerge(ctx context.Context) error {
	if r.Checkout == nil || r.journal.Merged != "" {
		return nil
	}
	history, err := openCommits(r.Checkout.Tree.Dir())
	if err != nil {
		return nil //nolint:nilerr // A rollback needs no checkout.
	}
	branches, err := r.syncedBranches(ctx)
	for _, branch := range branches {
		tip := history.tip(branch)
		if tip == "" {
			continue
		}
		// The checkout may be of another repository, whose faults are none of the rollback's.
		findings := r.result.Findings
		v, unread := r.viewAt(history, tip)
		if r.result.Findings = findings; unread != nil {
			continue
		}
		if slices.ContainsFunc(r.journal.Releases, func(e *entry) bool { return v.definesAny(e.ref()) }) {
			r.journal.Merged = tip
			r.raise(ruleMergeFound, "%s had the HelmReleases at the last fetch (%s)", branch, short(tip))
		}
	}
	return err
}

// syncedBranches are those that the stopped controllers follow.
func (s *session) syncedBranches(ctx context.Context) (all []string, err error) {
	for _, c := range s.journal.with(roleFluxd) {
		if c.Replicas > 0 {
			all = append(all, c.Branch)
		}
	}
	sources, err := s.sources(ctx)
	for _, ref := range sources {
		if ref.Kind != fluxapi.GitRepository {
			continue
		}
		o, err := s.get(ctx, ref)
		if err != nil {
			return nil, err
		}
		if f := s.journal.follower(ref); f != nil && s.journal.followsSinceThisRound() {
			all = append(all, f.Branch)
		} else if o != nil && text(o, "spec", "ref", "branch") != "" {
			all = append(all, text(o, "spec", "ref", "branch"))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all))), err
}

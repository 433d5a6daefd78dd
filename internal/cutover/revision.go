package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
)

// handback is the work of letting Git rule the cluster again, after a merge or a revert.
type handback struct {
	*session
	commits
	commit string
	// check raises what does not fit in a revision.
	check func(v *view, commit string)
	// releases are the cluster's Flux v2 HelmReleases. Those in prunable are uninstalled if they leave Git.
	releases []*object
	prunable map[Ref]bool
}

func (s *session) newHandback(ctx context.Context) (*handback, error) {
	c, err := openCommits(s.Checkout.Tree.Dir())
	if err != nil {
		return nil, err
	}
	h := &handback{session: s, commits: c, prunable: map[Ref]bool{}}
	if h.commit, err = c.resolve(s.Revision); err != nil {
		return nil, err
	}
	if h.releases, err = s.list(ctx, Ref{Group: fluxapi.HelmGroup, Kind: fluxapi.HelmRelease}.groupKind()); err != nil {
		return nil, err
	}
	prunes := map[Ref]bool{}
	for _, c := range s.journal.with(roleKustomization) {
		k, err := s.get(ctx, c.Ref)
		if err != nil {
			return nil, err
		}
		prunes[c.Ref] = k != nil && isTrue(k, "spec", "prune")
	}
	for _, o := range h.releases {
		applier, applied := applierOf(o)
		// The journal does not know whether fluxd collects garbage.
		byFluxd := !applied && syncedByFluxd(o) && running(s.journal.with(roleFluxd))
		h.prunable[refOf(o)] = (prunes[applier] || byFluxd) && !isTrue(o, "spec", "suspend")
	}
	return h, nil
}

// checkEarlier raises what would undo an earlier round, whose HelmReleases are active.
func (h *handback) checkEarlier(v *view, commit string) {
	operated := v.legacyReleases()
	for _, e := range h.journal.Earlier {
		if legacy := operated[e.identity()]; legacy != nil {
			h.flag(e, ruleRevision, "%s defines %s, which an earlier round handed over", short(commit), refIn(legacy))
		} else if h.prunable[e.ref()] && !v.definesAny(e.ref()) {
			h.flag(e, ruleRevision, "%s lacks %s of an earlier round, which the sync would uninstall; if it is to go, delete it by hand first",
				short(commit), e.ref())
		}
	}
}

// fits reports whether a commit has the revision among its ancestors, and checks what it has changed since.
func (h *handback) fits(tip string) (bool, error) {
	found, err := h.contains(tip, h.commit)
	if !found || tip == h.commit {
		return found, err
	}
	v, err := h.viewAt(h.commits, tip)
	if err == nil {
		h.check(v, tip)
	}
	return true, err
}

func (h *handback) checkBranch(branch string) error {
	tip := h.tip(branch)
	if tip == "" {
		return nil
	}
	found, err := h.fits(tip)
	if !found && err == nil {
		h.raise(ruleRevision, "the cluster syncs %s, which at the last fetch did not have %s", branch, short(h.commit))
	}
	return err
}

// awaitSources comes before a Kustomization runs, so that it never applies an earlier revision.
func (h *handback) awaitSources(ctx context.Context, sources []Ref) error {
	for _, r := range sources {
		if r.Kind != fluxapi.GitRepository {
			continue
		}
		if _, err := h.nudge(ctx, r); err != nil {
			return err
		}
		err := h.await(ctx, h.Timeout, func() (string, error) {
			revision, err := h.awaitArtifact(ctx, r)
			if err != nil {
				return "", err
			}
			if found, err := h.fits(commitOf(revision)); found || err != nil {
				return "", err
			}
			return fmt.Sprintf("%s to fetch %s; it has %s", r, short(h.commit), short(commitOf(revision))), nil
		})
		if err != nil {
			return err
		}
	}
	if rules.Blocks(h.result.Findings) {
		return errBlocked
	}
	return nil
}

// sources returns those of the Kustomizations that were running.
func (s *session) sources(ctx context.Context) (all []Ref, err error) {
	for _, c := range s.journal.with(roleKustomization) {
		o, err := s.get(ctx, c.Ref)
		if err != nil {
			return nil, err
		}
		if o != nil && c.Replicas > 0 && !slices.Contains(all, sourceOf(o, "spec", "sourceRef")) {
			all = append(all, sourceOf(o, "spec", "sourceRef"))
		}
	}
	return all, nil
}

// awaitKustomization waits until it has applied what its source has.
func (s *session) awaitKustomization(ctx context.Context, r Ref) error {
	return s.await(ctx, s.Timeout, func() (string, error) {
		o, err := s.get(ctx, r)
		if o == nil || isTrue(o, "spec", "suspend") {
			return "", err
		}
		source, err := s.get(ctx, sourceOf(o, "spec", "sourceRef"))
		status := statusOf(o)
		if source != nil && status.ready() && status.LastAppliedRevision == statusOf(source).Artifact.Revision {
			s.say("%s has applied %s.", r, short(commitOf(status.LastAppliedRevision)))
			return "", nil
		}
		return fmt.Sprintf("%s to be Ready (%s); see %s", r, cmp.Or(status.condition("Ready").Reason, "no status yet"), describe(r)), err
	})
}

func running(controllers []controller) bool {
	return slices.ContainsFunc(controllers, func(c controller) bool { return c.Replicas > 0 })
}

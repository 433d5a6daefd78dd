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
}

func (s *session) newHandback() (*handback, error) {
	c, err := openCommits(s.Checkout.Tree.Dir())
	if err != nil {
		return nil, err
	}
	commit, err := c.resolve(s.Revision)
	return &handback{session: s, commits: c, commit: commit}, err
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

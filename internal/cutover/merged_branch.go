package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"fluxmigrate/internal/fluxapi"
)

// follower is a GitRepository as it was before --sync-branch.
type follower struct {
	Ref
	Branch string `json:"branch"`
	// Skip is its own value of the annotation that keeps a Kustomization from pointing it back.
	Skip  *string `json:"skip,omitempty"`
	Round int     `json:"round"`
}

func (j *journal) follower(r Ref) *follower {
	if i := slices.IndexFunc(j.Followers, func(f follower) bool { return f.Ref == r }); i >= 0 {
		return &j.Followers[i]
	}
	return nil
}

// followsSinceThisRound reports whether a rollback takes the cluster off the migration branch.
func (j *journal) followsSinceThisRound() bool {
	return (j.Branch != "" && len(j.Earlier) == 0) || slices.ContainsFunc(j.Followers, func(f follower) bool { return f.Round == j.Round })
}

// planFollowers serves a cluster that Kustomizations synced before this round, so that no sync objects are new.
func (m *merge) planFollowers(ctx context.Context) error {
	j := m.journal
	if m.SyncBranch != "" && j.Branch == "" {
		sources, err := m.sources(ctx)
		for _, r := range sources {
			if !slices.Contains(j.Created, r) && j.follower(r) == nil {
				err = errors.Join(err, m.enlistFollower(ctx, r))
			}
		}
		if err != nil {
			return err
		}
	}
	if m.SyncBranch != "" && (len(m.syncSources)+len(j.Followers) == 0 || (!m.replaced && running(j.with(roleFluxd)))) {
		return errors.New("fluxd cannot follow a branch, so --sync-branch needs the objects of `migrate convert --sync` in the revision")
	}
	for _, f := range j.Followers {
		if slices.ContainsFunc(m.syncSources, func(o *object) bool { return refOf(o) == f.Ref }) {
			continue
		}
		branch := cmp.Or(m.SyncBranch, f.Branch)
		if err := m.checkBranch(branch); err != nil {
			return err
		}
		m.act("point %s at %s, and wait until it has fetched %s", f.Ref, branch, short(m.commit))
	}
	return nil
}

func (m *merge) enlistFollower(ctx context.Context, r Ref) error {
	o, err := m.get(ctx, r)
	if o == nil {
		return err
	}
	f := follower{Ref: r, Branch: text(o, "spec", "ref", "branch"), Round: m.journal.Round}
	// Each of these overrides the branch.
	pinned := slices.ContainsFunc([]string{"commit", "name", "semver", "tag"}, func(key string) bool { return text(o, "spec", "ref", key) != "" })
	if r.Kind != fluxapi.GitRepository || f.Branch == "" || pinned {
		return fmt.Errorf("%s follows no branch, so --sync-branch cannot point it at another", r)
	}
	if value, ok := o.GetAnnotations()[skipByFlux]; ok {
		f.Skip = &value
	}
	m.journal.Followers = append(m.journal.Followers, f)
	synced := commitOf(statusOf(o).Artifact.Revision)
	if synced == "" {
		return nil
	}
	// Every Kustomization of this source would go back in time, and prune what has been added since.
	found, err := m.contains(m.commit, synced)
	if !found {
		m.raise(ruleRevision, "%s lacks %s, which %s has fetched; merge %s into %s first", short(m.commit), short(synced), r, f.Branch, m.SyncBranch)
	}
	return err
}

func (m *merge) follow(ctx context.Context) error {
	if m.SyncBranch == "" {
		return m.unfollow(ctx)
	}
	for _, f := range m.journal.Followers {
		if err := m.point(ctx, f.Ref, m.SyncBranch, new("disabled")); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) unfollow(ctx context.Context) error {
	for _, f := range s.journal.Followers {
		if err := s.point(ctx, f.Ref, f.Branch, f.Skip); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) point(ctx context.Context, source Ref, branch string, skip *string) error {
	if o, err := s.get(ctx, source); o == nil {
		return err
	}
	return s.patch(ctx, source, map[string]any{"ref": map[string]string{"branch": branch}}, map[string]*string{skipByFlux: skip})
}

package cutover

import (
	"context"
	"slices"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
)

var ruleRival = rules.Declare(rules.Rule{
	ID: "legacy-object-is-back", Severity: blocker,
	Title:  "A legacy object names a release that Flux v2 has",
	Why:    "The operator would undo Flux v2's upgrades, and uninstall the release when that object is deleted.",
	Remedy: "Stop whatever applies it. Make sure that the Helm Operator has no pod, and only then delete the legacy object.",
})

// checkRivals raises each legacy object that names the release of an entry whose HelmRelease is in the cluster.
func (s *session) checkRivals(ctx context.Context, legacy []*object, handed []*entry) error {
	for _, o := range legacy {
		uses := usesOf(o)
		i := slices.IndexFunc(handed, func(e *entry) bool { return slices.Contains(uses, e.identity()) })
		if i < 0 {
			continue
		}
		owner, err := s.get(ctx, handed[i].ref())
		if err != nil {
			return err
		}
		if owner != nil {
			s.flag(handed[i], ruleRival, "%s names the release %s", refOf(o), handed[i].Helm)
		}
	}
	return nil
}

// startOperator first takes a last look for what would give one of these releases two owners.
func (s *session) startOperator(ctx context.Context, handed []*entry) error {
	legacy, err := s.list(ctx, cluster.LegacyKinds...)
	if err == nil {
		err = s.checkRivals(ctx, legacy, handed)
	}
	switch {
	case err != nil:
		return err
	case rules.Blocks(s.result.Findings):
		return errBlocked
	}
	return s.start(ctx, s.journal.with(roleOperator))
}

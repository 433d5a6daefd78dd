package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
)

// Run hands the selected releases over, up to the merge. With Options.Revision it does what follows the merge.
func Run(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	if opts.Revision != "" {
		return locked(ctx, live, "run", opts, (*session).merged)
	}
	return locked(ctx, live, "run", opts, (*session).run)
}

func (s *session) run(ctx context.Context) error {
	p, err := s.survey(ctx)
	if err != nil || (len(p.items) == 0 && !rules.Blocks(s.result.Findings)) {
		return err
	}
	if err := s.confirm(); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{
		p.begin, p.stopAll, p.checkUnmoved, p.convertStorage, p.withdrawFailed, p.supply, p.adoptAll, p.removeAllLegacy,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := s.enter(ctx, AwaitingMerge); err != nil {
		return err
	}
	s.result.addEntries(s.journal.Releases)
	s.result.addLegacy(p.others)
	s.result.NextSteps = s.nextSteps()
	return nil
}

// begin backs up, and then puts the releases into the journal.
func (s *survey) begin(ctx context.Context) error {
	j := s.journal
	var refs []Ref
	var histories []*cluster.History
	var added []*entry
	for _, it := range s.items {
		if j.entry(it.key()) == nil {
			refs, histories, added = append(refs, it.Legacy...), append(histories, it.history), append(added, it.entry)
		}
	}
	if len(added) > 0 {
		for _, c := range j.Controllers {
			refs = append(refs, c.Ref)
		}
		name, err := s.backUp(ctx, refs, histories)
		if err != nil {
			return err
		}
		j.Backups, j.Releases = append(j.Backups, name+" by "+s.Holder), append(j.Releases, added...)
	}
	for _, it := range s.items {
		for _, o := range it.needs {
			j.create(refOf(o))
		}
	}
	return s.enter(ctx, HandingOver)
}

func (s *survey) stopAll(ctx context.Context) error { return s.stop(ctx, allRoles...) }

// removeAllLegacy comes only once every release is adopted.
func (s *survey) removeAllLegacy(ctx context.Context) error {
	for _, it := range s.items {
		if err := s.removeLegacy(ctx, it.entry); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) removeLegacy(ctx context.Context, e *entry) error {
	for _, r := range e.Legacy {
		removed := false
		err := s.await(ctx, s.Timeout, func() (string, error) {
			o, err := s.get(ctx, r)
			switch {
			case o == nil:
				return "", err
			case o.GetDeletionTimestamp() != nil:
				return fmt.Sprintf("the finalizers %v to let %s go", o.GetFinalizers(), r), nil
			}
			if err := s.keepCopy(ctx, o); err != nil {
				return "", err
			}
			if err := s.requireStopped(ctx, roleOperator); err != nil {
				return "", err
			}
			if err := s.remove(ctx, o); err != nil && !apierrors.IsConflict(err) {
				return "", err
			}
			removed = true
			if o, err = s.get(ctx, r); o == nil {
				return "", err
			}
			return r.String() + " to go", nil
		})
		if err != nil {
			return err
		}
		if removed {
			s.say("Removed %s.", r)
		}
	}
	e.State = HandedOver
	return nil
}

// discard deletes an object that uninstalls nothing, and waits until it is gone.
func (s *session) discard(ctx context.Context, refs ...Ref) error {
	left := slices.Clone(refs)
	return s.await(ctx, s.Timeout, func() (string, error) {
		var failed error
		left = slices.DeleteFunc(left, func(r Ref) bool {
			if failed != nil {
				return false
			}
			o, err := s.get(ctx, r)
			if o != nil && o.GetDeletionTimestamp() == nil {
				if err = s.remove(ctx, o); apierrors.IsConflict(err) {
					err = nil
				}
			}
			failed = errors.Join(failed, err)
			return o == nil
		})
		if failed != nil || len(left) == 0 {
			return "", failed
		}
		return left[0].String() + " to go", nil
	})
}

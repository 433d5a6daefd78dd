package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/rules"
)

// withdraw deletes a HelmRelease and keeps its release, which takes suspending it first.
func (s *session) withdraw(ctx context.Context, r Ref) error {
	return s.await(ctx, s.Timeout, func() (string, error) {
		o, err := s.get(ctx, r)
		if o != nil && o.GetDeletionTimestamp() == nil && !isTrue(o, "spec", "suspend") {
			if err = s.suspend(ctx, r); err == nil {
				o, err = s.get(ctx, r)
			}
		}
		if o == nil || err != nil {
			return "", err
		}
		// The deletion names the version that was seen suspended.
		if o.GetDeletionTimestamp() == nil && isTrue(o, "spec", "suspend") {
			if err := s.remove(ctx, o); err != nil && !apierrors.IsConflict(err) {
				return "", err
			}
		}
		return "helm-controller to let " + r.String() + " go", nil
	})
}

func (s *session) suspend(ctx context.Context, r Ref) error {
	return s.patch(ctx, r, map[string]any{"suspend": true}, nil)
}

// withdrawFailed makes room for a second attempt. A HelmRelease is never edited, as some edits uninstall its release.
func (s *survey) withdrawFailed(ctx context.Context) error {
	for _, it := range s.items {
		if it.State != Adopting && it.State != Failed {
			continue
		}
		o, err := s.get(ctx, it.ref())
		if err != nil {
			return err
		}
		if o != nil && (it.State == Failed || it.Digest != it.digest() || o.GetDeletionTimestamp() != nil || isTrue(o, "spec", "suspend")) {
			if err := s.withdraw(ctx, it.ref()); err != nil {
				return err
			}
			s.say("Withdrew the earlier HelmRelease of %s; its release stays.", it.key())
		}
	}
	return nil
}

func (s *survey) remaining() []*item {
	return slices.DeleteFunc(slices.Clone(s.items), (*item).adopted)
}

func (s *survey) adoptAll(ctx context.Context) error {
	for batch := range slices.Chunk(s.remaining(), s.BatchSize) {
		if err := s.requireStopped(ctx, allRoles...); err != nil {
			return err
		}
		for _, it := range batch {
			it.State, it.Digest = Adopting, it.digest()
			if it.chart != nil {
				it.Chart = text(it.chart, "spec", "chart")
			}
		}
		if err := s.save(ctx); err != nil {
			return err
		}
		for _, it := range batch {
			if err := s.offer(ctx, it); err != nil {
				return err
			}
		}
		failure := s.awaitBatch(ctx, batch)
		if err := s.save(ctx); failure == nil && err != nil {
			return err
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}

// offer creates the HelmRelease, once it is sure that helm-controller will find the release.
func (s *survey) offer(ctx context.Context, it *item) error {
	if o, err := s.get(ctx, it.ref()); o != nil || err != nil {
		return err
	}
	h, err := s.historyOf(ctx, it.entry, nil)
	if err != nil {
		return err
	}
	if h != nil {
		if _, deployed := h.Deployed(); deployed {
			return s.apply(ctx, it.want)
		}
	}
	return fmt.Errorf("no deployed Helm v3 release %s is in %s any more, so Flux v2 would install", it.Helm, it.Storage)
}

// awaitBatch sees every release of the batch to its end, so that a failure leaves none in doubt.
func (s *survey) awaitBatch(ctx context.Context, batch []*item) error {
	var failures []error
	timeout := s.Timeout
	for _, it := range batch {
		timeout += it.spec.GetUpgrade().GetTimeout(it.spec.GetTimeout()).Duration
	}
	err := s.await(ctx, timeout, func() (string, error) {
		var waiting []string
		for _, it := range batch {
			if it.State != Adopting {
				continue
			}
			seen, err := s.observe(ctx, it)
			switch {
			case err != nil:
				return "", err
			case seen.failure != "":
				// Deleting it while it is active would uninstall the release.
				if err := s.suspend(ctx, it.ref()); err != nil {
					return "", err
				}
				it.State = Failed
				failures = append(failures, fmt.Errorf("%s %s. Its HelmRelease is now suspended; %s has the details", it.key(), seen.failure, describe(it.ref())))
			case it.adopted():
			case len(failures) == 0 || seen.reason != helmv2.DependencyNotReadyReason:
				waiting = append(waiting, strings.TrimSuffix(it.key()+" ("+seen.reason+")", " ()"))
			}
		}
		if len(waiting) == 0 {
			return "", nil
		}
		return "the upgrade of " + rules.List(waiting), nil
	})
	return errors.Join(append(failures, err)...)
}

// observation is how far a first upgrade is.
type observation struct{ reason, failure string }

// observe marks the item Adopted once both the HelmRelease and Helm's records show an upgrade of the same release.
func (s *survey) observe(ctx context.Context, it *item) (observation, error) {
	if it.spec.Spec.Suspend {
		it.State = Adopted
		s.say("Applied %s suspended; its first upgrade comes when it is resumed.", it.key())
		return observation{}, nil
	}
	o, err := s.get(ctx, it.ref())
	if o == nil {
		return observation{}, errors.Join(err, fmt.Errorf("cannot see %s any more", it.ref()))
	}
	status := statusOf(o)
	ready, released := status.condition("Ready"), status.condition(helmv2.ReleasedCondition)
	seen := observation{reason: ready.Reason}
	switch {
	case strings.HasPrefix(released.Reason, "Install"):
		seen.failure = "was taken for a new release, and not upgraded (" + released.Reason + ")"
	case released.Status == metav1.ConditionFalse:
		seen.failure = "failed its first upgrade (" + released.Reason + "), which may have changed some of its objects"
	case status.condition("Stalled").Status == metav1.ConditionTrue || (ready.Status == metav1.ConditionFalse && ready.Reason == helmv2.TestFailedReason):
		seen.failure = "cannot become Ready (" + ready.Reason + ")"
	case status.ready():
		h, err := s.historyOf(ctx, it.entry, nil)
		if err != nil {
			return seen, err
		}
		if h == nil || h.Latest().Version <= it.Before || h.Latest().Status != release.StatusDeployed {
			seen.failure = fmt.Sprintf("is Ready, but the history of %s in %s does not go on from revision %d", it.Helm, it.Storage, it.Before)
			break
		}
		it.State, it.After = Adopted, h.Latest().Version
		s.say("Adopted %s: an upgrade from revision %d to %d.", it.key(), it.Before, it.After)
	}
	return seen, nil
}

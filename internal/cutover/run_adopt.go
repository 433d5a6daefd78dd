package cutover

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/rules"
)

// digest tells whether the checkout has changed what a release's first upgrade depends on.
func (rel *plannedRelease) digest() string {
	sum := sha256.New()
	for _, o := range []*object{rel.want, rel.chart, rel.source} {
		if o != nil {
			_ = json.NewEncoder(sum).Encode(o.Object["spec"]) // It came from JSON.
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

// mustStartOver reports whether the HelmRelease of an earlier run has to go. It is never edited, as some edits
// uninstall its release.
func (rel *plannedRelease) mustStartOver(live *object) bool {
	return live != nil && (rel.State == journal.Failed || rel.Digest != rel.digest() || helmReleaseStateOf(live) != helmReleaseActive)
}

func (r *run) deleteEarlierAttempts(ctx context.Context) error {
	for _, rel := range r.plan.releases {
		if rel.State != journal.Adopting && rel.State != journal.Failed {
			continue
		}
		live, err := r.client.Get(ctx, rel.Ref())
		if err != nil {
			return err
		}
		if rel.mustStartOver(live) {
			if err := r.deleteKeepingRelease(ctx, rel.Ref()); err != nil {
				return err
			}
			r.say("Withdrew the earlier HelmRelease of %s; its release stays.", rel.Key())
		}
	}
	return nil
}

func (r *run) adoptAll(ctx context.Context) error {
	for batch := range slices.Chunk(r.plan.unadopted(), r.BatchSize) {
		if err := r.requireStopped(ctx, journal.AllRoles...); err != nil {
			return err
		}
		for _, rel := range batch {
			rel.State, rel.Digest = journal.Adopting, rel.digest()
			if rel.chart != nil {
				rel.Chart = kube.Text(rel.chart, "spec", "chart")
			}
		}
		if err := r.save(ctx); err != nil {
			return err
		}
		for _, rel := range batch {
			if err := r.createHelmRelease(ctx, rel); err != nil {
				return err
			}
		}
		// The journal also gets the states of a batch that has failed.
		failure := r.awaitBatch(ctx, batch)
		if err := cmp.Or(failure, r.save(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// createHelmRelease first makes sure that helm-controller will find the release.
func (r *run) createHelmRelease(ctx context.Context, rel *plannedRelease) error {
	if o, err := r.client.Get(ctx, rel.Ref()); o != nil || err != nil {
		return err
	}
	history, err := r.historyOf(ctx, rel.Entry, nil)
	if !hasDeployed(history) {
		return cmp.Or(err, fmt.Errorf("no deployed Helm v3 release %s is in %s any more, so Flux v2 would install", rel.Helm, rel.Storage))
	}
	return r.client.Apply(ctx, rel.want)
}

// upgradeState is how far a release's first upgrade is.
type upgradeState string

const (
	upgradeRunning upgradeState = "running"
	upgradeDone    upgradeState = "done"
	upgradeFailed  upgradeState = "failed"
)

// reportedFailure is what the HelmRelease alone shows to have gone wrong, or "". It completes a sentence about the release.
func reportedFailure(status kube.Status) string {
	ready, released := status.Ready, status.Released
	switch {
	case strings.HasPrefix(released.Reason, "Install"):
		return "was taken for a new release, and not upgraded (" + released.Reason + ")"
	case released.Status == metav1.ConditionFalse:
		return "failed its first upgrade (" + released.Reason + "), which may have changed some of its objects"
	case status.IsStalled() || (ready.Status == metav1.ConditionFalse && ready.Reason == helmv2.TestFailedReason):
		return "cannot become Ready (" + ready.Reason + ")"
	}
	return ""
}

// upgradeStateOf says done once both the HelmRelease and Helm's records show an upgrade of the same release. It needs
// the records only if the HelmRelease is Ready and reports no failure.
func upgradeStateOf(e *journal.Entry, status kube.Status, history *cluster.History) (state upgradeState, failure string) {
	switch failure := reportedFailure(status); {
	case failure != "":
		return upgradeFailed, failure
	case !status.IsReady():
		return upgradeRunning, ""
	case history == nil || history.Latest().Version <= e.Before || history.Latest().Status != release.StatusDeployed:
		return upgradeFailed, fmt.Sprintf("is Ready, but the history of %s in %s does not go on from revision %d",
			e.Helm, e.Storage, e.Before)
	}
	return upgradeDone, ""
}

func (r *run) observeUpgrade(ctx context.Context, rel *plannedRelease) (status kube.Status, history *cluster.History, err error) {
	o, err := r.client.Get(ctx, rel.Ref())
	if o == nil {
		return status, nil, errors.Join(err, fmt.Errorf("cannot see %s any more", rel.Ref()))
	}
	status = kube.StatusOf(o)
	// No request that may fail comes between a reported failure and the suspension.
	if status.IsReady() && reportedFailure(status) == "" {
		history, err = r.historyOf(ctx, rel.Entry, nil)
	}
	return status, history, err
}

// awaitBatch sees every release of the batch to its end, so that a failure leaves none in doubt.
func (r *run) awaitBatch(ctx context.Context, batch []*plannedRelease) error {
	var failures []error
	var upgrades time.Duration
	for _, rel := range batch {
		upgrades += rel.typed.GetUpgrade().GetTimeout(rel.typed.GetTimeout()).Duration
	}
	err := r.client.Await(ctx, upgrades, func() (string, error) {
		var waiting []string
		for _, rel := range filter(batch, func(rel *plannedRelease) bool { return rel.State == journal.Adopting }) {
			if rel.typed.Spec.Suspend {
				rel.State = journal.Adopted
				r.say("Applied %s suspended; its first upgrade comes when it is resumed.", rel.Key())
				continue
			}
			status, history, err := r.observeUpgrade(ctx, rel)
			if err != nil {
				return "", err
			}
			switch state, failure := upgradeStateOf(rel.Entry, status, history); state {
			case upgradeDone:
				rel.State, rel.After = journal.Adopted, history.Latest().Version
				r.say("Adopted %s: an upgrade from revision %d to %d.", rel.Key(), rel.Before, rel.After)
			case upgradeFailed:
				// Deleting it while it is active would uninstall the release.
				if err := r.suspend(ctx, rel.Ref()); err != nil {
					return "", err
				}
				rel.State = journal.Failed
				details := kube.Describe(rel.Ref())
				failures = append(failures, fmt.Errorf("%s %s. Its HelmRelease is now suspended; %s has the details",
					rel.Key(), failure, details))
			case upgradeRunning:
				// After a failure, a release that waits for a dependency may wait for ever.
				if len(failures) == 0 || status.Ready.Reason != helmv2.DependencyNotReadyReason {
					waiting = append(waiting, strings.TrimSuffix(rel.Key()+" ("+status.Ready.Reason+")", " ()"))
				}
			}
		}
		if len(waiting) == 0 {
			return "", nil
		}
		return "the upgrade of " + rules.List(waiting), nil
	})
	return errors.Join(append(failures, err)...)
}

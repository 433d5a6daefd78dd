package cutover

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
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
			if err := r.deleteKeepingReleases(ctx, rel.Ref()); err != nil {
				return err
			}
			r.say("Withdrew the earlier HelmRelease of %s; its release stays.", rel.Key())
		}
	}
	return nil
}

// adoptAll keeps a steady number of first upgrades going. After a failure it starts no more, and sees those that run to
// their end, so that none is left in doubt.
func (r *run) adoptAll(ctx context.Context) error {
	var running []*plannedRelease
	var failures []error
	waiting := r.plan.unadopted()
	for len(running) > 0 || (len(waiting) > 0 && len(failures) == 0) {
		if next := r.plan.nextToAdopt(waiting, len(running)); len(next) > 0 && len(failures) == 0 {
			if err := r.startAdopting(ctx, next); err != nil {
				return err
			}
			running = append(running, next...)
			waiting = subset.Where(waiting, func(rel *plannedRelease) bool { return !slices.Contains(next, rel) })
		}
		failed, err := r.awaitAny(ctx, running)
		failures = append(failures, failed...)
		if err != nil {
			failures = append(failures, err)
			break
		}
		running = subset.Where(running, func(rel *plannedRelease) bool { return rel.State == journal.Adopting })
	}
	return errors.Join(append(failures, r.save(ctx))...)
}

// nextToAdopt chooses among the waiting releases, while so many upgrades run. Until one upgrade has worked in this round,
// a release goes alone.
func (p *plan) nextToAdopt(waiting []*plannedRelease, running int) (next []*plannedRelease) {
	limit := 1
	if p.hasUpgraded() {
		limit = p.BatchSize
	}
	isUnadopted := func(r ref) bool {
		e := p.journal.Entry(r.Key())
		return e != nil && !e.IsAdopted()
	}
	for _, rel := range waiting {
		if running+len(next) < limit && !slices.ContainsFunc(rel.dependencies(), isUnadopted) {
			next = append(next, rel)
		}
	}
	// Releases that depend on each other are left to helm-controller, which says so.
	if running == 0 && len(next) == 0 && len(waiting) > 0 {
		return waiting[:1]
	}
	return next
}

func (p *plan) hasUpgraded() bool {
	return slices.ContainsFunc(p.journal.Releases, func(e *journal.Entry) bool { return e.IsAdopted() && e.After > 0 })
}

func (r *run) startAdopting(ctx context.Context, releases []*plannedRelease) error {
	if err := r.requireStopped(ctx, journal.AllRoles...); err != nil {
		return err
	}
	for _, rel := range releases {
		rel.State, rel.Digest = journal.Adopting, rel.digest()
		if rel.chart != nil {
			rel.Chart = kube.Text(rel.chart, "spec", "chart")
		}
	}
	if err := r.save(ctx); err != nil {
		return err
	}
	for _, rel := range releases {
		if err := r.createHelmRelease(ctx, rel); err != nil {
			return err
		}
	}
	return nil
}

// createHelmRelease first makes sure that helm-controller will find the release, and take its objects.
func (r *run) createHelmRelease(ctx context.Context, rel *plannedRelease) error {
	if o, err := r.client.Get(ctx, rel.Ref()); o != nil || err != nil {
		return err
	}
	history, err := r.historyOf(ctx, rel.Entry, nil)
	if !hasDeployed(history) {
		return cmp.Or(err, fmt.Errorf("no deployed Helm v3 release %s is in %s any more, so Flux v2 would install", rel.Helm, rel.Storage))
	}
	for _, o := range rel.unmarked {
		if err := r.client.PatchMetadata(ctx, o, helmMarks(rel.Entry)); err != nil {
			return err
		}
	}
	return r.client.Apply(ctx, r.plan.forAdoption(rel))
}

// forAdoption returns the HelmRelease with no remediation, so that a failed first upgrade neither uninstalls nor rolls
// back. Where its own settings would then cost a second upgrade, checkRemediation has refused those that could act.
func (p *plan) forAdoption(rel *plannedRelease) *object {
	if !p.putsOffSettings(rel) {
		return rel.want
	}
	o := rel.want.DeepCopy()
	// helm-controller would add it and then pause for 750 ms, which is longer than most first upgrades take.
	kube.AddFluxFinalizer(o)
	for _, action := range []string{"install", "upgrade"} {
		unstructured.RemoveNestedField(o.Object, "spec", action, "remediation", "retries")
		unstructured.RemoveNestedField(o.Object, "spec", action, "remediation", "remediateLastFailure")
	}
	return o
}

// putsOffSettings reports whether a HelmRelease gets its own settings only after its first upgrade.
func (p *plan) putsOffSettings(rel *plannedRelease) bool {
	return p.target(rel).Has(fluxapi.KeepsReleaseOnNewSettings) && !rel.typed.Spec.Suspend
}

// upgradeState is how far a release's first upgrade is.
type upgradeState string

const (
	upgradeRunning upgradeState = "running"
	upgradeDone    upgradeState = "done"
	upgradeFailed  upgradeState = "failed"
)

// upgradeStateOf says done once both the HelmRelease and Helm's records show an upgrade of the same release. It needs
// the records only if the outcome is Upgraded. The failure completes a sentence about the release.
func upgradeStateOf(e *journal.Entry, status kube.Status, history *cluster.History) (state upgradeState, failure string) {
	switch outcome, reason := status.Outcome(); {
	case outcome == kube.InProgress:
		return upgradeRunning, ""
	case outcome == kube.Installed:
		return upgradeFailed, "was taken for a new release, and not upgraded (" + reason + ")"
	case outcome == kube.UpgradeFailed:
		return upgradeFailed, "failed its first upgrade (" + reason + "), which may have changed some of its objects"
	case outcome == kube.Stuck:
		return upgradeFailed, "cannot become Ready (" + reason + ")"
	case history == nil || history.Latest().Version <= e.Before || history.Latest().Status != release.StatusDeployed:
		return upgradeFailed, fmt.Sprintf("is Ready, but the history of %s in %s does not go on from revision %d",
			e.Helm, e.Storage, e.Before)
	}
	return upgradeDone, ""
}

// awaitAny waits until at least one of the releases is adopted or has failed.
func (r *run) awaitAny(ctx context.Context, running []*plannedRelease) (failures []error, err error) {
	var upgrades time.Duration
	for _, rel := range running {
		upgrades += rel.upgradeTimeout()
	}
	err = r.client.Await(ctx, upgrades, func() (string, error) {
		var waiting []string
		for _, rel := range running {
			status, failure, err := r.advance(ctx, rel)
			if err != nil {
				return "", err
			}
			if failure != "" {
				failures = append(failures, r.explainFailure(ctx, rel, failure))
			} else if rel.State == journal.Adopting {
				waiting = append(waiting, strings.TrimSuffix(rel.Key()+" ("+status.Ready.Reason+")", " ()"))
			}
		}
		if len(waiting) < len(running) {
			return "", nil
		}
		return "the upgrade of " + rules.List(waiting), nil
	})
	return failures, err
}

// advance looks at a release that is being adopted, and takes the step that is due.
func (r *run) advance(ctx context.Context, rel *plannedRelease) (status kube.Status, failure string, err error) {
	if rel.typed.Spec.Suspend {
		if err = r.client.Apply(ctx, rel.want); err == nil {
			rel.State = journal.Adopted
			r.say("Applied %s suspended; its first upgrade comes when it is resumed.", rel.Key())
		}
		return status, "", err
	}
	live, err := r.client.Get(ctx, rel.Ref())
	if live == nil {
		return status, "", errors.Join(err, fmt.Errorf("cannot see %s any more", rel.Ref()))
	}
	status = kube.StatusOf(live)
	var history *cluster.History
	// No request that may fail comes between a reported failure and the suspension.
	if outcome, _ := status.Outcome(); outcome == kube.Upgraded {
		if history, err = r.historyOf(ctx, rel.Entry, nil); err != nil {
			return status, "", err
		}
	}
	state, failure := upgradeStateOf(rel.Entry, status, history)
	switch state {
	case upgradeFailed:
		// Deleting it while it is active would uninstall the release.
		if err = r.suspend(ctx, rel.Ref()); err == nil {
			rel.State = journal.Failed
		}
	case upgradeDone:
		err = r.completeAdoption(ctx, rel, live, history)
	}
	return status, failure, err
}

// completeAdoption follows a first upgrade that has worked. If the HelmRelease's own settings change its spec, the
// release is adopted only once helm-controller has seen them.
func (r *run) completeAdoption(ctx context.Context, rel *plannedRelease, live *object, history *cluster.History) error {
	if r.plan.putsOffSettings(rel) && !rel.hasOwnSettings {
		if err := r.client.KeepFluxFinalizer(ctx, live); err != nil {
			return err
		}
		rel.hasOwnSettings = true
		if !reflect.DeepEqual(r.plan.forAdoption(rel).Object["spec"], rel.want.Object["spec"]) {
			return r.client.Apply(ctx, rel.want)
		}
	}
	rel.State, rel.After = journal.Adopted, history.Latest().Version
	r.say("Adopted %s: an upgrade from revision %d to %d.", rel.Key(), rel.Before, rel.After)
	return nil
}

// explainFailure takes a release whose HelmRelease has been suspended.
func (r *run) explainFailure(ctx context.Context, rel *plannedRelease, failure string) error {
	if history, err := r.historyOf(ctx, rel.Entry, nil); err == nil && isLost(history) {
		failure = "has been uninstalled. " + lostAdvice
	}
	return fmt.Errorf("%s %s. Its HelmRelease is now suspended; %s has the details", rel.Key(), failure, kube.Describe(rel.Ref()))
}

const lostAdvice = "`migrate cutover rollback --from-backup FILE` creates its objects and records again"

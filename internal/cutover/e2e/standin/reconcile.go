//go:build e2e

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2beta1" //nolint:staticcheck // The controller that this stands in for serves it.
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const requestedAt = "reconcile.fluxcd.io/requestedAt"

// The types of conditions. None names a generation, and there is no Stalled.
const (
	ready      = "Ready"
	released   = "Released"
	remediated = "Remediated"
)

// reconciliation is one pass over a HelmRelease.
type reconciliation struct {
	*controller
	hr *helmv2.HelmRelease
}

// reconcile returns the time until the next pass. After an error, that comes sooner.
func (c *controller) reconcile(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	r := reconciliation{c, &helmv2.HelmRelease{}}
	if err := c.Get(ctx, key, r.hr); err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	if !r.hr.DeletionTimestamp.IsZero() {
		return r.hr.Spec.Interval.Duration, r.finalize(ctx)
	}
	if !slices.Contains(r.hr.Finalizers, helmv2.HelmReleaseFinalizer) {
		if err := r.setFinalizers(ctx, append(r.hr.Finalizers, helmv2.HelmReleaseFinalizer)); err != nil {
			return 0, err
		}
	}
	if r.hr.Spec.Suspend {
		return r.hr.Spec.Interval.Duration, nil
	}
	wait, err := r.run(ctx)
	return wait, errors.Join(err, r.saveStatus(ctx))
}

func (r reconciliation) run(ctx context.Context) (time.Duration, error) {
	status := &r.hr.Status
	if request, asked := r.hr.Annotations[requestedAt]; asked {
		status.LastHandledReconcileAt = request
	}
	if status.ObservedGeneration != r.hr.Generation {
		status.ObservedGeneration = r.hr.Generation
		if err := r.startOver(ctx); err != nil {
			return 0, err
		}
	}
	source, err := r.applyChart(ctx)
	if err != nil {
		return 0, r.fail("ArtifactFailed", fmt.Errorf("chart reconciliation failed: %w", err))
	}
	if source.Status.ObservedGeneration != source.Generation || !meta.IsStatusConditionTrue(source.Status.Conditions, ready) {
		r.notReady("ArtifactFailed", fmt.Sprintf("HelmChart '%s' is not ready", chartKey(r.hr)))
		return source.Spec.Interval.Duration, nil
	}
	if err := r.checkDependencies(ctx); err != nil {
		r.notReady("DependencyNotReady", err.Error())
		return r.requeueDependency, nil
	}
	values, err := r.values(ctx)
	if err != nil {
		return 0, r.fail("InitFailed", err)
	}
	chart, err := download(ctx, source)
	if err != nil {
		return 0, r.fail("ArtifactFailed", err)
	}
	return r.hr.Spec.Interval.Duration, r.release(ctx, chart, values)
}

func (r reconciliation) checkDependencies(ctx context.Context) error {
	for _, ref := range r.hr.Spec.DependsOn {
		key := client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
		if key.Namespace == "" {
			key.Namespace = r.hr.Namespace
		}
		var other helmv2.HelmRelease
		if err := r.Get(ctx, key, &other); err != nil {
			return fmt.Errorf("unable to get '%s' dependency: %w", key, err)
		}
		if other.Status.ObservedGeneration != other.Generation || !meta.IsStatusConditionTrue(other.Status.Conditions, ready) {
			return fmt.Errorf("dependency '%s' is not ready", key)
		}
	}
	return nil
}

// finalize uninstalls whatever release has the name, even one that it has never upgraded, unless it is suspended.
func (r reconciliation) finalize(ctx context.Context) error {
	if err := r.deleteChart(ctx); err != nil {
		return err
	}
	if !r.hr.Spec.Suspend {
		h, err := newHelm(r.hr)
		if err != nil {
			return err
		}
		if err := h.uninstall(); err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
			return err
		}
	}
	others := slices.DeleteFunc(slices.Clone(r.hr.Finalizers), func(name string) bool { return name == helmv2.HelmReleaseFinalizer })
	return client.IgnoreNotFound(r.setFinalizers(ctx, others))
}

func (r reconciliation) setFinalizers(ctx context.Context, names []string) error {
	patch := client.MergeFrom(r.hr.DeepCopy())
	r.hr.Finalizers = names
	return r.Patch(ctx, r.hr, patch)
}

func (r reconciliation) saveStatus(ctx context.Context) error {
	var stored helmv2.HelmRelease
	if err := r.Get(ctx, client.ObjectKeyFromObject(r.hr), &stored); err != nil {
		return err
	}
	patch := client.MergeFrom(stored.DeepCopy())
	stored.Status = *r.hr.Status.DeepCopy()
	return r.Status().Patch(ctx, &stored, patch)
}

// startOver forgets how the last attempt ended, so that Helm runs again.
func (r reconciliation) startOver(ctx context.Context) error {
	r.hr.Status.Conditions = nil
	r.set(ready, metav1.ConditionUnknown, "Progressing", "Reconciliation in progress")
	r.forgetFailures()
	return r.saveStatus(ctx)
}

func (r reconciliation) forgetFailures() {
	r.hr.Status.Failures, r.hr.Status.InstallFailures, r.hr.Status.UpgradeFailures = 0, 0, 0
}

func (r reconciliation) set(condition string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&r.hr.Status.Conditions, metav1.Condition{Type: condition, Status: status, Reason: reason, Message: message})
}

func (r reconciliation) succeed() {
	r.set(ready, metav1.ConditionTrue, "ReconciliationSucceeded", "Release reconciliation succeeded")
	r.hr.Status.LastAppliedRevision = r.hr.Status.LastAttemptedRevision
	r.forgetFailures()
}

func (r reconciliation) notReady(reason, message string) {
	r.set(ready, metav1.ConditionFalse, reason, message)
	r.hr.Status.Failures++
}

func (r reconciliation) fail(reason string, err error) error {
	r.notReady(reason, err.Error())
	return err
}

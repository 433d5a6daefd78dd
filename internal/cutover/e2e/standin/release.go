//go:build e2e

package main

import (
	"context"
	"crypto/sha1" //nolint:gosec // The status has this checksum.
	"errors"
	"fmt"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2beta1" //nolint:staticcheck // The controller that this stands in for serves it.
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// release decides whether Helm runs. Of the stored release it knows only the number of the last revision. So it neither
// unlocks a pending release, nor knows whether the revision that it rolls back to has ever worked.
func (r reconciliation) release(ctx context.Context, c *chart.Chart, values chartutil.Values) error {
	h, err := newHelm(r.hr)
	if err != nil {
		return r.fail("InitFailed", err)
	}
	last, err := h.lastRevision()
	if err != nil {
		return r.fail("GetLastReleaseFailed", err)
	}
	status, sum := &r.hr.Status, checksum(values)
	if status.LastAttemptedRevision != c.Metadata.Version || status.LastAttemptedValuesChecksum != sum || status.LastReleaseRevision != last {
		status.LastAttemptedRevision, status.LastAttemptedValuesChecksum, status.LastReleaseRevision = c.Metadata.Version, sum, last
		if err := r.startOver(ctx); err != nil {
			return err
		}
	}
	attempt := meta.FindStatusCondition(status.Conditions, released)
	remedy := meta.FindStatusCondition(status.Conditions, remediated)
	switch {
	case attempt == nil:
	case attempt.Status == metav1.ConditionTrue:
		r.succeed()
		return nil
	case remedy != nil && remedy.Status == metav1.ConditionFalse:
		return r.fail(remedy.Reason, errors.New(remedy.Message))
	case r.hr.Spec.GetInstall().GetRemediation().RetriesExhausted(*r.hr):
		return r.fail(attempt.Reason, errors.New("install retries exhausted"))
	case last > 0 && r.hr.Spec.GetUpgrade().GetRemediation().RetriesExhausted(*r.hr):
		return r.fail(attempt.Reason, errors.New("upgrade retries exhausted"))
	}
	return r.deploy(h, c, values)
}

// deploy installs or upgrades, and remediates a failure that has left a new revision.
func (r reconciliation) deploy(h helm, c *chart.Chart, values chartutil.Values) error {
	before := r.hr.Status.LastReleaseRevision
	action, run, remediation := "Upgrade", h.upgrade, r.hr.Spec.GetUpgrade().GetRemediation()
	if before == 0 {
		action, run, remediation = "Install", h.install, r.hr.Spec.GetInstall().GetRemediation()
	}
	made, err := run(c, values)
	failure := r.record(released, action, err)
	// When Helm fails before it has a revision, the status has 0. The next pass takes that for a change, and starts over.
	r.hr.Status.LastReleaseRevision = 0
	if made != nil {
		r.hr.Status.LastReleaseRevision = made.Version
	}
	isNew := r.hr.Status.LastReleaseRevision > before
	if isNew {
		meta.RemoveStatusCondition(&r.hr.Status.Conditions, remediated)
	}
	if failure == nil {
		r.succeed()
		return nil
	}
	remediation.IncrementFailureCount(r.hr)
	if remediation.RetriesExhausted(*r.hr) && !remediation.MustRemediateLastFailure() {
		return r.fail(action+"Failed", failure)
	}
	if isNew {
		remedy, undo := "Rollback", h.rollback
		if remediation.GetStrategy() == helmv2.UninstallRemediationStrategy {
			remedy, undo = "Uninstall", h.uninstall
		}
		if err := r.record(remediated, remedy, undo()); err != nil {
			action, failure = remedy, err
		}
	}
	if r.hr.Status.LastReleaseRevision, err = h.lastRevision(); err != nil {
		return r.fail("GetLastReleaseFailed", err)
	}
	return r.fail(action+"Failed", failure)
}

// record puts the outcome of one of Helm's actions into a condition.
func (r reconciliation) record(condition, action string, err error) error {
	subject := "Helm " + strings.ToLower(action)
	if err == nil {
		r.set(condition, metav1.ConditionTrue, action+"Succeeded", subject+" succeeded")
		return nil
	}
	err = fmt.Errorf("%s failed: %w", subject, err)
	r.set(condition, metav1.ConditionFalse, action+"Failed", err.Error())
	return err
}

func checksum(values chartutil.Values) string {
	text := ""
	if len(values) > 0 {
		text, _ = values.YAML() // They were read from YAML.
	}
	return fmt.Sprintf("%x", sha1.Sum([]byte(text))) //nolint:gosec // As above.
}

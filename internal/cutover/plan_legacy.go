package cutover

import (
	"context"
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/rules"
)

var (
	ruleLegacyDiffers = rules.Declare(rules.Rule{
		ID: "legacy-settings-differ", Severity: warning,
		Title:  "The checkout has other values or another chart version than the legacy object",
		Why:    "The first upgrade applies the checkout's. That undoes a change made since the conversion, such as a new image tag.",
		Remedy: "Unless the change is yours, run `git fetch` and bring the migration branch up to date.",
	})
	ruleBehind = rules.Declare(rules.Rule{
		ID: "checkout-behind", Severity: blocker,
		Title: "A release has changed, and the checkout lacks commits that the cluster syncs",
		Why:   "The first upgrade would take the release back to its earlier values or chart.",
		Remedy: "Merge the synced branch into the migration branch, or convert anew. To accept the checkout's settings, " +
			"pass --allow NAMESPACE/NAME.",
	})
)

// checkAgainstLegacy compares the checkout with what the operator was last given.
func (p *planner) checkAgainstLegacy(ctx context.Context, rel *plannedRelease) error {
	differs := rel.legacyDifference()
	if differs == "" || rel.blocked {
		return nil
	}
	branch, err := p.branchAhead(ctx)
	p.plan.raiseDifference(rel, differs, branch)
	return err
}

// raiseDifference blocks the release if a synced branch is ahead of the checkout, which then explains the difference.
func (p *plan) raiseDifference(rel *plannedRelease, differs, branchAhead string) {
	if branchAhead != "" && !p.allows(rel.Key()) {
		p.raiseAt(rel, ruleBehind, "%s, and %s has commits that this checkout lacks", differs, branchAhead)
	} else {
		p.raiseAt(rel, ruleLegacyDiffers, "%s", differs)
	}
}

// legacyDifference names the first setting in which the release fits none of its legacy objects, or returns "".
func (rel *plannedRelease) legacyDifference() (differs string) {
	for _, legacy := range rel.legacy {
		values := kube.Field(legacy, "spec", "values")
		_, isList := values.([]any)
		at := effects.Difference(values, kube.Field(rel.want, "spec", "values"), "spec.values")
		if at == "" || isList {
			if rel.chart == nil || !otherVersion(kube.Text(legacy, "spec", "chart", "version"), kube.Text(rel.chart, "spec", "version")) {
				return ""
			}
			at = "spec.chart.version"
		}
		differs = fmt.Sprintf("%s is otherwise in %s", at, kube.RefOf(legacy))
	}
	return differs
}

// otherVersion leaves ranges alone, which the two Fluxes spell differently.
func otherVersion(a, b string) bool {
	first, errA := semver.StrictNewVersion(strings.TrimPrefix(a, "v"))
	second, errB := semver.StrictNewVersion(strings.TrimPrefix(b, "v"))
	return errA == nil && errB == nil && !first.Equal(second)
}

// branchAhead returns a synced branch that at the last fetch had commits which the checkout lacks, or "".
func (p *planner) branchAhead(ctx context.Context) (string, error) {
	history, head, err := openCommitsAt(p.Checkout.Tree.Dir(), "HEAD")
	if err != nil {
		return "", nil //nolint:nilerr // Only --merged needs Git.
	}
	branches, err := p.syncedBranches(ctx)
	for _, branch := range branches {
		if tip := history.tip(branch); tip != "" {
			if found, unread := history.Contains(head, tip); !found && unread == nil {
				return branch, err
			}
		}
	}
	return "", err
}

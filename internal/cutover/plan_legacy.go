package cutover

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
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

var ruleTransformed = rules.Declare(rules.Rule{
	ID: "kustomization-changes-release", Severity: blocker,
	Title: "The Kustomization that applies a release changes it on the way",
	Why:   "The hand-over applies the objects as the checkout has them, so the first upgrade would lack that change.",
	Remedy: "Write the variables' values into the checkout for the run, with no commit. Move patches, names and namespaces into a " +
		"kustomization.yaml. To go on as it is, pass --allow NAMESPACE/NAME.",
})

// checkAgainstLegacy compares the checkout with what the operator was last given.
func (p *planner) checkAgainstLegacy(ctx context.Context, rel *plannedRelease) error {
	differs := rel.legacyDifference()
	for _, legacy := range rel.legacy {
		r, _ := kube.AppliedBy(kube.Kustomization, legacy)
		if k := p.plan.kustomizations[r]; k != nil && !p.allows(rel.Key()) {
			p.plan.checkKustomization(rel, k, differs)
		}
	}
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
			if found, unread := history.contains(head, tip); !found && unread == nil {
				return branch, err
			}
		}
	}
	return "", err
}

// checkKustomization finds what the Kustomization of a legacy object would change in the release or in what it needs.
// differs is the release's legacyDifference.
func (p *plan) checkKustomization(rel *plannedRelease, k *object, differs string) {
	has := func(key string) bool { return !effects.Empty(kube.Field(k, "spec", key)) }
	name, dir, namespace := kube.RefOf(k), folderOf(k, p.checkout.repo.Tree), kube.Text(k, "spec", "targetNamespace")
	for _, o := range append([]*object{rel.want}, rel.needs...) {
		switch r := kube.RefOf(o); {
		case o != rel.want && !p.checkout.builds(dir, r):
		case kube.Field(k, "spec", "postBuild") != nil && hasVariable(o):
			p.raiseAt(rel, ruleTransformed, "%s has variables, which %s fills in", r, name)
		case namespace != "" && namespace != r.Namespace:
			p.raiseAt(rel, ruleTransformed, "%s moves %s to the namespace %s", name, r, namespace)
		case has("namePrefix") || has("nameSuffix"):
			p.raiseAt(rel, ruleTransformed, "%s renames %s", name, r)
		}
	}
	patches := slices.ContainsFunc(kube.Items(k, "spec", "patches"), func(patch *object) bool {
		kind := kube.Text(patch, "target", "kind")
		return kind == "" || kind == fluxapi.HelmRelease
	})
	if !rel.blocked && differs != "" && (patches || has("components") || has("images")) {
		p.raiseAt(rel, ruleTransformed, "%s, which %s patches", differs, name)
	}
}

// builds reports whether the Kustomization of a folder applies an object of the checkout.
func (v *view) builds(dir string, r ref) bool {
	o := v.byRef[r]
	if o == nil {
		return false
	}
	if o.Overlay != nil {
		return tree.Within(o.Overlay.Root.Dir, dir)
	}
	file, _ := o.Position()
	return tree.Within(file, dir)
}

func hasVariable(o *object) bool {
	const key = fluxapi.KustomizeGroup + "/substitute"
	raw, _ := json.Marshal(o.Object) // It came from JSON.
	return o.GetAnnotations()[key] != "disabled" && o.GetLabels()[key] != "disabled" && bytes.Contains(raw, []byte("${"))
}

package hazard

import (
	"strings"

	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ruleCRDInstall = rules.Declare(rules.Rule{
		ID: "crd-install-hook", Severity: report.Warning,
		Title: "The chart installs a CRD with a crd-install hook",
		Why: "Helm v3 skips such a hook. The CRD stays in this cluster, but it is never updated, and a fresh " +
			"install fails without it.",
		Remedy: "Move to a chart version that has the CRD in crds/, or keep the CRD in Git by itself.",
	})
	ruleTestFailure = rules.Declare(rules.Rule{
		ID: "test-failure-hook", Severity: report.Warning,
		Title:  "The chart has a test that is meant to fail",
		Why:    "Helm v3 has no test-failure hook, so it never runs this test.",
		Remedy: "Invert the test's command, and annotate it with helm.sh/hook: test.",
	})
	// TemplatedCRD does not apply if the live CRD has the annotation, which only a caller with a cluster can tell.
	TemplatedCRD = rules.Declare(rules.Rule{
		ID: "crd-in-manifest", Severity: report.Warning,
		Title: "A CRD is among the release's ordinary objects",
		Why: "Charts for Helm v3 often move CRDs to crds/. An upgrade to such a version deletes the CRD, and " +
			"Kubernetes then deletes every object of that kind.",
		Remedy: "Before the first upgrade, run `kubectl annotate crd NAME helm.sh/resource-policy=keep`.",
	})
)

func hookEvents(o object) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(text(o.node, "metadata", "annotations", "helm.sh/hook")), ",", " "))
}

func lostHooks(o object) []Hazard {
	var found []Hazard
	for _, event := range hookEvents(o) {
		switch event {
		case "crd-install":
			found = append(found, o.hazard(ruleCRDInstall, "is a crd-install hook"))
		case "test-failure":
			found = append(found, o.hazard(ruleTestFailure, "is a test-failure hook"))
		}
	}
	return found
}

func templatedCRD(o object) []Hazard {
	if o.Kind != "CustomResourceDefinition" || len(hookEvents(o)) > 0 ||
		text(o.node, "metadata", "annotations", "helm.sh/resource-policy") == "keep" {
		return nil
	}
	return []Hazard{o.hazard(TemplatedCRD, "is deleted, with all its objects, if a later chart no longer renders it")}
}

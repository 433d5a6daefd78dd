package render

import (
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ruleFailsOnFlux = rules.Declare(rules.Rule{
		ID: "chart-depends-on-old-helm", Severity: report.Warning,
		Title: "The chart does not render the same way under Flux v2",
		Why: "Flux v2's Helm has no .Release.Time or .Capabilities.TillerVersion, renders .Release.Service as Helm, and may " +
			"append to .Chart.Version. The first upgrade fails, or adds objects.",
		Remedy: "Change the template so that it does not depend on these, and release that with the Helm Operator first.",
	})
	ruleKubeVersion = rules.Declare(rules.Rule{
		ID: "chart-kube-version", Severity: report.Warning, Harm: report.StopsRelease,
		Title:  "The chart refuses this version of Kubernetes",
		Why:    "Helm upgrades no release whose chart has a kubeVersion that excludes the cluster.",
		Remedy: "Move to a chart version that allows it, or pass the cluster's own version as --kube-version.",
	})
)

func (c *check) hazards(old, now *rendering, is job) {
	allowed := is.Chart.Metadata.KubeVersion
	if allowed != "" && !chartutil.IsCompatibleRange(allowed, c.capabilities().KubeVersion.Version) {
		c.add(ruleKubeVersion, "its kubeVersion is %s, which excludes 1.%d", allowed, c.minor)
	}
	for _, h := range hazard.Check(now.text, c.minor) {
		switch {
		case h.Rule == hazard.Heritage: // A Tiller that is still rendered does not change.
		case h.Rule == hazard.TemplatedCRD && !c.helm2: // A release on Helm 3 has no change of chart ahead.
		case h.Rule == hazard.RepeatedKey && !now.refusesKey(h):
		default:
			c.add(h.Rule, "%s%s", h.Message, inTemplate(h.Object.Template))
		}
	}
	for _, f := range heritageChanges(old, now) {
		if f.immutable() {
			c.change(hazard.Heritage, "%s: %s changes from Tiller to Helm, and the field is immutable", f.object, f.dotted())
			c.remedy("Convert with --keep-heritage, which writes a post-renderer that keeps the word. " +
				"Or write Tiller into the template at that place.")
		}
	}
}

// checkPresence finds the objects that come or go with the word Tiller or the chart's version.
func (c *check) checkPresence(old, now *rendering) {
	later := now.data()
	if slices.ContainsFunc(old.objects, func(o object) bool { return later[o.place] == nil && o.isDeletable() }) {
		c.change(Differs, "without Helm 2 or the chart's old version, the upgrade deletes %s", firstFew(deletions(old, now)))
		c.remedy(ruleFailsOnFlux.Remedy)
		return
	}
	for _, text := range goneAndNew(old, now) {
		c.change(ruleFailsOnFlux, "%s", text)
	}
}

func inTemplate(name string) string {
	if name == "" {
		return ""
	}
	return " (" + name + ")"
}

// field is a string in a rendered object.
type field struct {
	object object
	path   []string
}

func (f field) dotted() string { return strings.Join(f.path, ".") }

func (f field) isLabel() bool {
	return len(f.path) > 1 && slices.Contains([]string{"labels", "matchLabels", "selector"}, f.path[len(f.path)-2]) &&
		(f.path[len(f.path)-2] != "labels" || (len(f.path) > 2 && f.path[len(f.path)-3] == "metadata"))
}

func (f field) within(path ...string) bool {
	return len(f.path) >= len(path) && slices.Equal(f.path[:len(path)], path)
}

// immutable reports whether Kubernetes refuses a change. A hook is created anew each time, never patched.
func (f field) immutable() bool {
	paths := hazard.ImmutablePaths(f.object.data)
	return !f.object.isHook() && slices.ContainsFunc(paths, func(path []string) bool { return f.within(path...) })
}

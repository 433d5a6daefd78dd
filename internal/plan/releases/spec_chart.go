package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	missingChart = rules.Declare(rules.Rule{
		ID: "missing-chart", Severity: report.Blocker,
		Title:  "A release does not say which chart it runs",
		Why:    "The operator could not deploy it like this. Without a version, Flux v2 would upgrade it to the newest there is.",
		Remedy: "Add what is missing, as `helm list` shows it. If the document is a patch, list it in its kustomization or delete it.",
	})
	pullSecret = rules.Declare(rules.Rule{
		ID: "chart-pull-secret", Severity: report.Warning,
		Title:  "A chartPullSecret never had an effect",
		Why:    "No operator read it, so it is not turned into a secretRef, which would begin to send it.",
		Remedy: "If the repository needs credentials, give its HelmRepository a secretRef to a Secret with username and password.",
	})
	followsCommits = rules.Declare(rules.Rule{
		ID: "chart-follows-commits", Severity: report.Warning, Scope: report.ScopeRepository,
		Title: "Every commit to a chart's Git branch upgrades its release",
		Why: "reconcileStrategy: Revision keeps chart changes deploying without a new version, but it reacts to any commit, " +
			"and appends the commit to the chart's version.",
		Remedy: "To upgrade less often, convert with --reconcile-strategy ChartVersion, " +
			"and raise the version in Chart.yaml with each change.",

		Question: "Should every commit to a chart's Git branch upgrade its release?",
		Answer:   "No, if each change raises the version in Chart.yaml. Otherwise yes, and accept this warning.",
		Settle:   "reconcileStrategy: ChartVersion",
	})
	versionsChosen = rules.Declare(rules.Rule{
		ID: "chart-needs-new-version", Severity: report.Note,
		Title:  "A change to a Git chart deploys only with a new version",
		Why:    "The operator deployed every change. --reconcile-strategy ChartVersion has Flux v2 wait for a new version in Chart.yaml.",
		Remedy: "Raise the version with each change, also when you move a pinned ref.",
	})
	namedLikeFlux = rules.Declare(rules.Rule{
		ID: "chart-named-like-flux-v1", Severity: report.Warning,
		Title: "A chart has the name of one of Flux v1's",
		Why: "Neither its repository nor its values are Flux's, so it converts like any other. " +
			"If it is a copy of Flux v1's chart, Flux v2 would keep fluxd or the Helm Operator running.",
		Remedy: "If it is another chart, accept this warning. If it is Flux v1, leave it out with --exclude or --select.",
	})
	fluxItself = rules.Declare(rules.Rule{
		ID: "flux-v1-release", Severity: report.Blocker, Last: true, Scope: report.ScopeCluster,
		Title:  "A release is Flux v1 itself",
		Why:    "Converted, it would have Flux v2 keep fluxd or the Helm Operator running.",
		Remedy: "Leave it until every other release is handed over, and then remove it.",
	})
)

// chartSettings writes the chart's template, which a standalone HelmChart takes as its spec.
func chartSettings(c *conversion, r *release, spec *legacy.Spec, s settings) {
	if kind := sourceKindOf(spec); kind != nil {
		kind.chartSettings(c.options, r, spec, s)
	} else { // A base may leave the source to its patches.
		nameAndVersion(spec, s)
	}
	source, ok := c.sources.idFor(r, spec)
	if !ok {
		return
	}
	s.text("chart.spec.sourceRef.kind", source.Kind)
	s.text("chart.spec.sourceRef.name", source.Name)
	switch {
	case !r.inline:
		s.text("chartRef.kind", fluxapi.HelmChart)
		s.text("chartRef.name", r.chartName)
		s.text("chartRef.namespace", source.Namespace)
	case source.Namespace != r.Namespace() || source.Namespace == c.sourceNamespace:
		// Otherwise Kustomize has moved the source along with the release, and the default follows both.
		s.text("chart.spec.sourceRef.namespace", source.Namespace)
	}
}

func checkChart(opt *options, r *release) {
	r.inline = needsInline(opt, r)
	spec, chart := r.spec, r.spec.Chart
	if name := spec.ChartName(); name == "flux" || name == "helm-operator" {
		if opt.repo.IsSurelyFluxV1(r.Object) {
			r.add(fluxItself, inSpec("chart"), "it installs the %s chart", name)
			return
		}
		r.add(namedLikeFlux, inSpec("chart"), "its chart is called %s, but nothing else says that it is Flux v1", name)
	}
	if slices.ContainsFunc(spec.Problems, func(problem legacy.Problem) bool {
		return problem.Kind == legacy.WrongType && (len(problem.Path) == 0 || strings.HasPrefix(problem.Path[0], "chart"))
	}) {
		return
	}
	if !checkMove(opt, r) {
		return
	}
	if kind := sourceKindOf(spec); kind != nil {
		kind.check(r)
		checkPublished(opt.target, r)
	} else {
		checkUnknownSource(r)
	}
	if chart.SkipDepUpdate {
		r.add(noEffect, inSpec("chart", "skipDepUpdate"),
			"chart.skipDepUpdate is dropped: Flux v2 fetches only dependencies that are missing")
	}
	if chart.PullSecret != "" {
		r.add(pullSecret, inSpec("chart", "chartPullSecret"), "chartPullSecret %s is dropped", chart.PullSecret)
	}
	switch {
	case !followsItsCommits(spec):
	case opt.followsCommits() && r.source.refKind == "branch":
		r.add(followsCommits, inSpec("chart"), "its chart is on the branch %s of %s", r.source.ref, r.source)
	case opt.asksFor(config.ChartVersion):
		r.declared = append(r.declared, verify.FollowsCommits)
		r.add(versionsChosen, inSpec("chart"), "its chart is in %s", r.source)
	}
}

// asksFor reports whether --reconcile-strategy names a strategy.
func (opt *options) asksFor(strategy string) bool {
	return strings.EqualFold(opt.repo.Config.ReconcileStrategy, strategy)
}

// followsCommits reports whether Git charts get reconcileStrategy: Revision.
func (opt *options) followsCommits() bool {
	return opt.asksFor(config.Revision) || (opt.preserve && !opt.asksFor(config.ChartVersion))
}

// checkUnused reports a field of the chart that belongs to another kind of source than the used one.
func checkUnused(r *release, used, key, value string) {
	if value != "" {
		r.add(noEffect, inSpec("chart", key), "chart.%s is dropped: the operator ignored it beside chart.%s", key, used)
	}
}

// needsInline reports whether the chart must stay within the release, as it must if Kustomize changes the release.
func needsInline(opt *options, r *release) bool {
	switch {
	case strings.EqualFold(opt.repo.Config.ChartStyle, config.Inline), !opt.target.Has(fluxapi.ChartRef):
		return true
	case r.fillsFile(opt.repo), len(r.documents) > 1, hasAnchor(manifest.Lookup(r.Origin.Node, "spec", "chart").Value):
		return true
	case r.Built == nil:
		return false
	}
	transformed := slices.ContainsFunc(layersOf(r.Object), func(l *overlay.Layer) bool { return len(l.Transformers) > 0 })
	return transformed || len(r.Built.Steps) > 0 || !manifest.Equal(manifest.AsFluxV1(r.Origin.Node), r.Built.Node)
}

// shareChartStyle makes a chart inline in every overlay if one overlay needs that.
func shareChartStyle(releases []*release) {
	inline := map[*manifest.Node]bool{}
	for _, r := range releases {
		inline[r.Origin.Node] = inline[r.Origin.Node] || r.inline
	}
	for _, r := range releases {
		r.inline = inline[r.Origin.Node]
	}
}

func hasAnchor(n *manifest.Node) (found bool) {
	if n != nil {
		manifest.Walk(n, func(n *manifest.Node) { found = found || n.Anchor != "" })
	}
	return found
}

// helmChart wraps a chart's spec as a HelmChart.
func helmChart(opt *options, r *release, s settings, spec *manifest.Node) *manifest.Node {
	manifest.Insert(spec, 0, manifest.Pair("interval", manifest.Copy(s["interval"])))
	// An alias cannot reach into another document.
	for i := 1; i < len(spec.Content); i += 2 {
		if spec.Content[i].Alias != nil {
			spec.Content[i] = manifest.Expand(spec.Content[i])
		}
	}
	return edit.Object(opt.target, fluxapi.HelmChart, s["chartRef.namespace"].Value, r.chartName, spec)
}

func nameAndVersion(spec *legacy.Spec, s settings) {
	s.text("chart.spec.chart", spec.Chart.Name)
	s.text("chart.spec.version", spec.Chart.Version)
}

package releases

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	missingChart = rules.Declare(rules.Rule{
		ID: "missing-chart", Severity: report.Blocker,
		Title:  "A release does not say which chart it runs",
		Why:    "The operator could not deploy it like this. Without a version, Flux v2 would upgrade it to the newest there is.",
		Remedy: "Add what is missing, as `helm list` shows it. If the document is a patch, list it in its kustomization or delete it.",
	})
	fluxItself = rules.Declare(rules.Rule{
		ID: "flux-v1-release", Severity: report.Blocker, Last: true,
		Title:  "A release is Flux v1 itself",
		Why:    "Converted, it would have Flux v2 keep fluxd or the Helm Operator running.",
		Remedy: "Leave it until every other release is handed over, and then remove it.",
	})
	chartNameRefused = rules.Declare(rules.Rule{
		ID: "chart-name-refused", Severity: report.Warning,
		Title:  "Flux v2 refuses a chart's name",
		Why:    "source-controller takes no upper-case letter or underscore in it, so the release will not get its chart.",
		Remedy: "Publish the chart under another name before the hand-over: changing it afterwards reinstalls the release.",
	})
	followsCommits = rules.Declare(rules.Rule{
		ID: "chart-follows-commits", Severity: report.Warning,
		Title: "Every commit to a chart's Git branch upgrades its release",
		Why: "reconcileStrategy: Revision keeps chart changes deploying without a new version, but it reacts to any commit, " +
			"and appends the commit to the chart's version.",
		Remedy: "To upgrade less often, remove reconcileStrategy and raise the version in Chart.yaml with each change.",
	})
)

// chart writes the chart's template, which a standalone HelmChart takes as its spec.
func (a *attempt) chart(r *release, spec *legacy.Spec, s settings) {
	if spec.FromGit() {
		if spec.Chart.Path+spec.Chart.GitPath != "" {
			s.text("chart.spec.chart", r.chartPath(spec))
			valuesFiles(spec, r.chartPath(spec), s)
		}
		if a.preserve { // Without it, even moving a pinned ref does nothing until Chart.yaml has a new version.
			s.text("chart.spec.reconcileStrategy", "Revision")
		}
	} else {
		s.text("chart.spec.chart", spec.Chart.Name)
		s.text("chart.spec.version", spec.Chart.Version)
	}
	source, ok := a.sourceFor(r, spec)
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
	case source.Namespace != r.Namespace() || source.Namespace == a.sourceNamespace:
		// Otherwise Kustomize has moved the source along with the release, and the default follows both.
		s.text("chart.spec.sourceRef.namespace", source.Namespace)
	}
}

// chartPath returns a Git chart's folder, from the root of its repository.
func (r *release) chartPath(spec *legacy.Spec) string {
	if spec.Generation == 1 {
		return path.Join(r.operator.ChartsPath, spec.Chart.GitPath)
	}
	return path.Clean(cmp.Or(strings.TrimLeft(spec.Chart.Path, "/"), "."))
}

var validChartName = regexp.MustCompile(`^([-a-z0-9]+/?\.?)+$`)

func (p *planner) checkChart(r *release) {
	r.inline = p.needsInline(r)
	spec, chart := r.spec, r.spec.Chart
	if name := spec.ChartName(); name == "flux" || name == "helm-operator" {
		r.add(fluxItself, inSpec("chart"), "it installs the %s chart", name)
		return
	}
	if slices.ContainsFunc(spec.Problems, func(problem legacy.Problem) bool {
		return problem.Kind == legacy.WrongType && (len(problem.Path) == 0 || strings.HasPrefix(problem.Path[0], "chart"))
	}) {
		return
	}
	switch {
	case spec.Generation == 1 && chart.GitPath == "":
		r.add(missingChart, inSpec(), "it has no chartGitPath")
	case spec.FromGit() && chart.Path+chart.GitPath == "":
		r.add(missingChart, inSpec("chart"), "chart.git has no chart.path beside it")
	case spec.FromGit() && strings.HasPrefix(r.chartPath(spec), ".."):
		r.add(missingChart, inSpec("chart", "path"), "its path leads out of the Git repository")
	case spec.FromGit():
		r.checkGitSource()
		r.checkUnused("git", map[string]string{"repository": chart.Repository, "name": chart.Name, "version": chart.Version})
	case chart.Repository == "":
		r.add(missingChart, inSpec("chart"), "it has neither chart.repository nor chart.git")
	case chart.Name == "" || chart.Version == "":
		r.add(missingChart, inSpec("chart"), "chart.repository needs both chart.name and chart.version")
	default:
		r.checkHelmSource()
		r.checkUnused("repository", map[string]string{"git": chart.Git, "ref": chart.Ref, "path": chart.Path, "secretRef": chart.SecretName})
		if !validChartName.MatchString(chart.Name) && !HasVariable(chart.Name) {
			r.add(chartNameRefused, inSpec("chart", "name"), "the chart is called %q", chart.Name)
		}
	}
	if chart.SkipDepUpdate {
		r.add(noEffect, inSpec("chart", "skipDepUpdate"), "chart.skipDepUpdate is dropped: Flux v2 fetches only dependencies that are missing")
	}
	if chart.PullSecret != "" {
		r.add(pullSecret, inSpec("chart", "chartPullSecret"), "chartPullSecret %s is dropped", chart.PullSecret)
	}
	if p.preserve && r.source.refKind == "branch" {
		r.add(followsCommits, inSpec("chart"), "its chart is on the branch %s of %s", r.source.ref, r.source)
	}
}

// checkUnused reports the chart's fields that belong to the other kind of source.
func (r *release) checkUnused(used string, others map[string]string) {
	for key, value := range others {
		if value != "" {
			r.add(noEffect, inSpec("chart", key), "chart.%s is dropped: the operator ignored it beside chart.%s", key, used)
		}
	}
}

// needsInline reports whether the chart must stay within the release.
func (p *planner) needsInline(r *release) bool {
	origin := r.Origin
	switch {
	case strings.EqualFold(p.repo.Config.ChartStyle, config.Inline), !p.target.Has(fluxapi.ChartRef):
		return true
	case origin.List == nil && origin.File.IsJSON() && !p.repo.Stream: // No second object fits in the file.
		return true
	case len(r.stages) > 1, hasAnchor(manifest.Lookup(origin.Node, "spec", "chart").Value):
		return true
	case r.Built == nil:
		return false
	}
	for l := r.Built.Layer; l != nil; l = l.Parent {
		if len(l.Transformers) > 0 {
			return true
		}
	}
	return len(r.Built.Steps) > 0 || !manifest.Equal(manifest.AsFluxV1(origin.Node), r.Built.Node)
}

// shareChartStyle makes a chart inline in every overlay if one overlay needs that.
func (p *planner) shareChartStyle() {
	inline := map[*manifest.Node]bool{}
	for _, r := range p.releases {
		inline[r.Origin.Node] = inline[r.Origin.Node] || r.inline
	}
	for _, r := range p.releases {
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
func (p *planner) helmChart(r *release, s settings, spec *manifest.Node) *manifest.Node {
	manifest.Insert(spec, 0, manifest.Pair("interval", manifest.Copy(s["interval"])))
	// An alias cannot reach into another document.
	for i := 1; i < len(spec.Content); i += 2 {
		if spec.Content[i].Alias != nil {
			spec.Content[i] = manifest.Expand(spec.Content[i])
		}
	}
	return edit.Object(p.target, fluxapi.HelmChart, s["chartRef.namespace"].Value, r.chartName, spec)
}

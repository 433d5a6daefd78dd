package releases

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	// NameCollision is raised after the conversion too.
	NameCollision = rules.Declare(rules.Rule{
		ID: "name-collision", Severity: report.Blocker,
		Title:  "Two objects of one cluster would have one name, or manage one Helm release",
		Why:    "A duplicate fails the whole sync, and two owners of one Helm release upgrade and uninstall it for each other.",
		Remedy: "Remove one of the two. If they are for different clusters, list those under `clusters:` in .migrate.yaml.",
	})
	possibleCollision = rules.Declare(rules.Rule{
		ID: "possible-name-collision", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.LosesRelease,
		Title:  "A release's name is used in another folder too",
		Why:    "If one cluster applies both, they fight over one release. If they are for different clusters, each needs its own sources.",
		Remedy: "Remove one of the two, or list each cluster's paths under `clusters:` in .migrate.yaml, and convert again.",

		Question: "Are the releases that share a name meant for different clusters?",
		Answer:   "Yes, so declare each cluster with its paths. If one cluster has both, remove one.",
		Settle:   "migrate init --write --cluster",
	})
	chartRenamed = rules.Declare(rules.Rule{
		ID: "chart-name-taken", Severity: report.Warning,
		Title:  "A HelmChart's usual name is taken",
		Why:    "Charts are named <namespace>-<name> and share their source's namespace, so this one gets a suffix.",
		Remedy: "Nothing, but keep chartRef: an inline chart would collide.",
	})
	inChartFolder = rules.Declare(rules.Rule{
		ID: "in-chart-folder", Severity: report.Warning,
		Title:  "A release is in a chart's folder",
		Why:    "fluxd passes over such folders, so it never applied this manifest.",
		Remedy: "Move the file out of the folder if the release should run, or delete it.",
	})
	unlisted = rules.Declare(rules.Rule{
		ID: "not-in-kustomization", Severity: report.Warning,
		Title:  "A release is beside a kustomization that does not list it",
		Why:    "Flux v2 builds a folder's kustomization and applies only what that lists.",
		Remedy: "List the file if the release should run, or delete it.",
	})
)

// helmKey tells one Helm release from all others of a cluster.
func (r *release) helmKey() string { return r.spec.Target(r.Namespace()) + "/" + r.helmName() }

// usualChartName is the name that Flux v2 gives to the HelmChart of an inline chart.
func usualChartName(o *inventory.Object) string { return o.Namespace() + "-" + o.ID.Name }

// checkCollisions makes sure that no converted release takes a name that is in use in one of its clusters.
func checkCollisions(x *index) {
	names := indexNames(x)
	for _, r := range x.all {
		if r.unbuilt {
			continue
		}
		found := names.rivalsOf(r)
		reportCollision(r, found.sameName, "%s is also defined at %s", r.Key())
		reportCollision(r, found.sameHelmName, "the Helm release %s also belongs to the object at %s", r.helmKey())
		nameChart(r, found.sameChart)
		checkListed(x.repo, r)
	}
}

// reportCollision raises one finding for all the objects that have one of a release's names.
func reportCollision(r *release, all *namesakes, format, name string) {
	first, count := all.without(r)
	if count == 0 {
		return
	}
	rule := possibleCollision
	if certain := all.certain(r); certain != nil {
		rule, first = NameCollision, certain
	}
	where := positionOf(first)
	if count > 1 {
		where += fmt.Sprintf(" and %d more", count-1)
	}
	r.add(rule, inMetadata("name"), format, name, where)
}

func positionOf(o *inventory.Object) string {
	file, line := o.Position()
	return fmt.Sprintf("%s:%d", file, line)
}

// nameChart names a release's HelmChart, given the other objects that take its usual name.
func nameChart(r *release, others []*inventory.Object) {
	usual := usualChartName(r.Object)
	r.chartName = usual
	// A converted release with a chartRef has a suffix already.
	unsuffixed := slices.IndexFunc(others, func(o *inventory.Object) bool { return manifest.Get(o.Read(), "spec", "chartRef") == nil })
	switch {
	case r.inline && unsuffixed >= 0:
		where := positionOf(others[unsuffixed])
		r.add(NameCollision, inMetadata("name"), "its HelmChart would be called %s, like that of %s", usual, where).Remedy =
			"Give one of the two a HelmChart of its own and a chartRef, by hand, " +
				"or convert them with different values of --source-namespace."
	case !r.inline && len(others) > 0:
		sum := sha256.Sum256([]byte(r.Key()))
		r.chartName = fmt.Sprintf("%s-%x", usual, sum[:3])
		r.add(chartRenamed, inMetadata("name"), "%s would collide with %s, so its HelmChart is called %s",
			usual, positionOf(others[0]), r.chartName)
	}
}

// checkListed warns of a plain release that fluxd did not apply, or that Flux v2 will not.
func checkListed(repo *inventory.Repository, r *release) {
	if r.Overlay != nil || repo.Stream {
		return
	}
	dir := path.Dir(r.Origin.File.Path)
	top := dir
	for _, c := range r.Clusters {
		for _, scanned := range c.Scanned {
			if tree.Within(top, scanned) {
				top = scanned
			}
		}
	}
	for chart := dir; !r.Clusters[0].Assumed; chart = path.Dir(chart) {
		if repo.Tree.IsFile(path.Join(chart, "Chart.yaml")) && repo.Tree.IsFile(path.Join(chart, "values.yaml")) {
			r.add(inChartFolder, nil, "%s has a Chart.yaml and a values.yaml", chart)
		}
		if chart == top || chart == "." {
			break
		}
	}
	if place.BelowKustomization(repo.Graph, dir, top) && !repo.Graph.Lists(r.Origin.File.Path) {
		r.add(unlisted, nil, "no kustomization lists this file")
	}
}

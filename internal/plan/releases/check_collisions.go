package releases

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	nameCollision = rules.Declare(rules.Rule{
		ID: "name-collision", Severity: report.Blocker,
		Title:  "Two objects of one cluster would have one name, or manage one Helm release",
		Why:    "A duplicate fails the whole sync, and two owners of one Helm release upgrade and uninstall it for each other.",
		Remedy: "Remove one of the two. If they are for different clusters, list those under `clusters:` in .migrate.yaml.",
	})
	possibleCollision = rules.Declare(rules.Rule{
		ID: "possible-name-collision", Severity: report.Warning,
		Title:  "A release's name is used in another folder too",
		Why:    "If one cluster applies both, they fight over one release. If they are for different clusters, each needs its own sources.",
		Remedy: "Remove one of the two, or list each cluster's paths under `clusters:` in .migrate.yaml, and convert again.",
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

// claimant is a release of either Flux, with the names that it takes.
type claimant struct {
	*inventory.Object
	helmKey, chartName string
}

func (p *planner) claimants() []claimant {
	var all []claimant
	for _, r := range p.releases {
		all = append(all, claimant{r.Object, r.spec.Target(r.Namespace()) + "/" + r.helmName(), r.Namespace() + "-" + r.ID.Name})
	}
	for _, o := range p.migrated {
		storage := cmp.Or(manifest.Str(o.Read(), "spec", "storageNamespace"), o.Namespace())
		all = append(all, claimant{o, storage + "/" + migratedHelmName(o), o.Namespace() + "-" + o.ID.Name})
	}
	return all
}

func migratedHelmName(o *inventory.Object) string {
	spec := manifest.Get(o.Read(), "spec")
	if target := manifest.Str(spec, "targetNamespace"); target != "" {
		return cmp.Or(manifest.Str(spec, "releaseName"), target+"-"+o.ID.Name)
	}
	return cmp.Or(manifest.Str(spec, "releaseName"), o.ID.Name)
}

// checkCollisions makes sure that no converted release takes a name that is in use in one of its clusters.
func (p *planner) checkCollisions() {
	byKey, byHelmKey, byChart := map[string][]claimant{}, map[string][]claimant{}, map[string][]claimant{}
	all := p.claimants()
	for _, c := range all {
		byKey[c.Key()] = append(byKey[c.Key()], c)
		byHelmKey[c.helmKey] = append(byHelmKey[c.helmKey], c)
		byChart[c.chartName] = append(byChart[c.chartName], c)
	}
	for _, o := range p.repo.Objects {
		if o.ID.Kind == fluxapi.HelmChart && fluxapi.IsSource(o.ID) {
			byChart[o.ID.Name] = append(byChart[o.ID.Name], claimant{Object: o})
		}
	}
	for i, r := range p.releases {
		if r.unbuilt {
			continue
		}
		own := all[i]
		rivals := func(list []claimant) []claimant {
			return slices.DeleteFunc(slices.Clone(list), func(c claimant) bool { return c.Object == r.Object || !p.mayShareCluster(r, c.Object) })
		}
		twins := rivals(byKey[r.Key()])
		p.collide(r, twins, "%s is also defined at %s", r.Key())
		p.collide(r, slices.DeleteFunc(rivals(byHelmKey[own.helmKey]), func(c claimant) bool { return c.Key() == r.Key() }),
			"the Helm release %s also belongs to the object at %s", own.helmKey)
		// The same release in another folder, and its chart, are another cluster's.
		charts := slices.DeleteFunc(rivals(byChart[own.chartName]), func(c claimant) bool {
			return slices.ContainsFunc(twins, func(twin claimant) bool {
				return twin.Object == c.Object || (twin.Origin.File == c.Origin.File && edit.ConvertedEarlier(twin.Object))
			})
		})
		r.nameChart(own.chartName, charts)
		p.checkListed(r)
	}
}

// mayShareCluster also counts what people wrote for Flux v2 in a folder that no fluxd syncs, as that is how most begin.
func (p *planner) mayShareCluster(r *release, o *inventory.Object) bool {
	if r.SharesCluster(o) {
		return true
	}
	if !o.Clusters[0].Assumed || p.byObject[o] != nil || o.Origin.File == nil || (r.Clusters[0].Assumed && r.Overlay != nil && o.Overlay != nil) {
		return false
	}
	return !slices.ContainsFunc(p.migrated, func(m *inventory.Object) bool { return m.Origin.File == o.Origin.File && edit.ConvertedEarlier(m) })
}

// collide raises one finding for all the objects that have one of a release's names.
func (p *planner) collide(r *release, others []claimant, format, name string) {
	if len(others) == 0 {
		return
	}
	// With no sync paths, two folders may well be two clusters. But among plain manifests, a twin that someone wrote for
	// Flux v2 is more likely a successor.
	rule, first := nameCollision, slices.IndexFunc(others, func(c claimant) bool {
		file, _ := c.Position()
		return r.SharesCluster(c.Object) && (r.Overlay != nil || !r.Clusters[0].Assumed || path.Dir(file) == path.Dir(r.Origin.File.Path) ||
			(p.byObject[c.Object] == nil && !edit.ConvertedEarlier(c.Object)))
	})
	if first < 0 {
		rule, first = possibleCollision, 0
	}
	file, line := others[first].Position()
	where := fmt.Sprintf("%s:%d", file, line)
	if len(others) > 1 {
		where += fmt.Sprintf(" and %d more", len(others)-1)
	}
	r.add(rule, at{"metadata", "name"}, format, name, where)
}

func (r *release) nameChart(usual string, rivals []claimant) {
	if r.chartName = usual; len(rivals) == 0 {
		return
	}
	file, line := rivals[0].Position()
	if r.inline {
		// A converted rival with a chartRef has a suffix already.
		if i := slices.IndexFunc(rivals, func(c claimant) bool { return manifest.Get(c.Read(), "spec", "chartRef") == nil }); i >= 0 {
			file, line = rivals[i].Position()
			r.add(nameCollision, at{"metadata", "name"}, "its HelmChart would be called %s, like that of %s:%d", usual, file, line).Remedy =
				"Give one of the two a HelmChart of its own and a chartRef, by hand, or convert them with different values of --source-namespace."
		}
		return
	}
	sum := sha256.Sum256([]byte(r.Key()))
	r.chartName = fmt.Sprintf("%s-%x", usual, sum[:3])
	r.add(chartRenamed, at{"metadata", "name"}, "%s would collide with %s:%d, so its HelmChart is called %s", usual, file, line, r.chartName)
}

func (p *planner) checkListed(r *release) {
	if r.Overlay != nil || p.repo.Stream {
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
		if p.repo.Tree.IsFile(path.Join(chart, "Chart.yaml")) && p.repo.Tree.IsFile(path.Join(chart, "values.yaml")) {
			r.add(inChartFolder, nil, "%s has a Chart.yaml and a values.yaml", chart)
		}
		if chart == top || chart == "." {
			break
		}
	}
	if place.BelowKustomization(p.repo.Graph, dir, top) && !p.repo.Graph.Lists(r.Origin.File.Path) {
		r.add(unlisted, nil, "no kustomization lists this file")
	}
}

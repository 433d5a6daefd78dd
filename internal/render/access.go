package render

import (
	"slices"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/charts/availability"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/verify"
)

// ConvertedChart returns the chart that Flux v2 is to fetch for a legacy release.
func ConvertedChart(repo *inventory.Repository, o *inventory.Object) fluxmodel.Chart {
	release, _ := fluxmodel.ReadLegacy(repo, o).Moved(repo)
	// The converter keeps the ignored files that a chart needs.
	release.Chart.Packer = packing.Packer{Target: fluxmodel.TargetOf(repo), Ignore: "!*"}
	return release.Chart
}

// DependencyURLs returns the repositories from which Flux v2 fetches the dependencies of a legacy release's chart.
// There are none for a chart that is not at hand.
func (r *Renderer) DependencyURLs(o *inventory.Object) (urls []string) {
	for _, a := range r.library.Check(r.before.checkout, refOf(ConvertedChart(r.repo, o)))[1:] {
		if a.Ref.Kind == fluxapi.HelmRepository {
			urls = append(urls, a.Ref.URL)
		}
	}
	return urls
}

// ArchiveHost returns the host on which an index puts a legacy release's chart, if that is known and not the index's own.
func (r *Renderer) ArchiveHost(o *inventory.Object) string {
	return r.library.Check(r.before.checkout, refOf(ConvertedChart(r.repo, o)))[0].ArchiveHost
}

// CheckCharts returns the answers for each of a repository's charts. With --fetch-charts it asks their servers first.
func CheckCharts(repo *inventory.Repository, all []fluxmodel.Chart, progress func(done, total int)) ([][]charts.Answer, error) {
	library, err := charts.Open(repo.Config.ChartsDir, repo.Config.ChartCache)
	if err != nil {
		return nil, err
	}
	library.Progress = progress
	checkout, refs := newSide(repo, repo).checkout, make([]charts.Ref, len(all))
	for i, c := range all {
		refs[i] = refOf(c)
	}
	library.Download(checkout, refs...)
	answers := make([][]charts.Answer, len(all))
	for i, ref := range refs {
		answers[i] = library.Check(checkout, ref)
	}
	return answers, nil
}

// Check says whether Flux v2 can get an upgrade's chart, and each of its dependencies.
func (p *Previewer) Check(c fluxmodel.Chart) []charts.Answer {
	p.library.Download(p.checkout, refOf(c))
	return p.checkout.WithUnpushed(p.library.Check(p.checkout, refOf(c)))
}

// checkAvailability reports what keeps Flux v2 from getting the later side's chart, and whether it is sure not to.
func (c *check) checkAvailability(later side, p verify.Pair) (isLacking bool) {
	answers := c.library.Check(later.checkout, refOf(laterChart(p)))
	hasNews := func(a charts.Answer) bool { return a.Asked || a.FromTable || a.Unsupported || a.Submodule != "" }
	if !slices.ContainsFunc(answers, hasNews) {
		return false
	}
	use := availability.Use{HasSecret: p.After.Chart.Secret.Name != "", Operator: c.repo.OperatorOf(c.Release)}
	if c.repo.Config.Inspecting {
		use.Purpose = availability.Inspecting
	}
	for _, f := range use.Findings(answers) {
		f.File, f.Line = ChartPosition(c.Release)
		f.Release = c.Release.Key()
		c.Findings = append(c.Findings, f)
	}
	// A repository that only the table calls retired is no difference between the sides, unless the chart is built from it.
	return slices.ContainsFunc(answers, func(a charts.Answer) bool { return use.Settle(a).Fails() && (!a.FromTable || a.ListedIn != "") })
}

// ChartPosition returns where a release's definition names its chart, or else where it starts.
func ChartPosition(o *inventory.Object) (file string, line int) {
	file, line = o.Position()
	if key := manifest.Lookup(o.Origin.Node, "spec", "chart").Key; key != nil {
		line = key.Line
	}
	return file, line
}

// Package render runs a release's chart before and after a migration, to find what only the rendered objects show.
//
// It takes each side's inputs from package fluxmodel, the chart from package charts, and runs it with package engine.
// FetchCharts and Previewer may download charts. A Renderer never does.
package render

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// Outcome is what rendering one release showed.
type Outcome struct {
	// Release is the legacy one.
	Release  *inventory.Object
	Rendered bool
	// Detail says where the chart is from and what it went without, or why it was not rendered.
	Detail string
	// Findings are placed at the legacy release.
	Findings []report.Finding
}

// Renderer renders the releases of one repository. Its methods may be called concurrently.
type Renderer struct {
	repo    *inventory.Repository
	before  side
	library *charts.Library
	// minor is the version of Kubernetes 1.
	minor        int
	capabilities func() *chartutil.Capabilities
}

// FetchCharts returns the charts that the options give access to. With --fetch-charts, it downloads those of the
// releases. It fails only if a folder that the options name cannot be used.
func FetchCharts(repo *inventory.Repository, releases func() []*inventory.Object) (*charts.Library, error) {
	library, err := charts.Open(repo.Config.ChartsDir, repo.Config.ChartCache)
	if err != nil || repo.Config.ChartCache == "" {
		return library, err
	}
	refs := parallel.Map(releases(), func(o *inventory.Object) charts.Ref { return refOf(fluxmodel.ReadLegacy(repo, o).Chart) })
	library.Download(newSide(repo, repo).checkout, refs...)
	return library, nil
}

// FetchPairs is FetchCharts for both sides of a migration that is done, and whose charts may differ.
func FetchPairs(before, after *inventory.Repository, pairs []verify.Pair) (*charts.Library, error) {
	library, err := charts.Open(before.Config.ChartsDir, before.Config.ChartCache)
	if err != nil || before.Config.ChartCache == "" {
		return library, err
	}
	var was, is []charts.Ref
	for _, p := range pairs {
		was, is = append(was, refOf(p.Before.Chart)), append(is, refOf(laterChart(p)))
	}
	library.Download(newSide(before, before).checkout, was...)
	library.Download(newSide(after, before).checkout, is...)
	return library, nil
}

// NewRenderer returns a renderer for the repository as it is before the migration.
func NewRenderer(before *inventory.Repository, library *charts.Library) *Renderer {
	r := &Renderer{repo: before, before: newSide(before, before), library: library, minor: minorVersion(before)}
	r.capabilities = sync.OnceValue(func() *chartutil.Capabilities { return capabilities(r.minor) })
	return r
}

var (
	ruleRendered = rules.Declare(rules.Rule{
		ID: "rendered", Severity: report.Note,
		Title: "A release was rendered before and after",
		Why: "Its objects were compared, and checked for what breaks a first upgrade. A chart in a folder is read as it is " +
			"there, whatever ref the release names.",
		Remedy: "Nothing.",
	})
	ruleNotRendered = rules.Declare(rules.Rule{
		ID: "not-rendered", Severity: report.Note,
		Title:  "A release was not rendered",
		Why:    "Its settings and values were compared, but nothing is known of its templates.",
		Remedy: "Make the chart available with --charts or --fetch-charts.",
	})
)

// Note says whether the release was rendered.
func (o Outcome) Note() report.Finding {
	rule := ruleNotRendered
	if o.Rendered {
		rule = ruleRendered
	}
	return o.finding(rule, "%s", o.Detail)
}

func (o Outcome) finding(rule *rules.Rule, format string, args ...any) report.Finding {
	file, line := o.Release.Position()
	f := rule.At(file, line, format, args...)
	f.Release = o.Release.Key()
	return f
}

// Compare renders both sides of each pair, and returns the outcomes in the same order.
func (r *Renderer) Compare(after *inventory.Repository, pairs []verify.Pair) []Outcome {
	later := newSide(after, r.repo)
	return parallel.Map(pairs, func(p verify.Pair) Outcome {
		c := &check{Renderer: r, Outcome: Outcome{Release: p.Before.Object}, helm2: p.Before.Helm != "v3"}
		if err := c.run(later, p); err != nil {
			c.Detail = err.Error()
		}
		return c.Outcome
	})
}

// check is the work on one pair.
type check struct {
	*Renderer
	Outcome
	helm2 bool
}

func (c *check) add(rule *rules.Rule, format string, args ...any) {
	c.Findings = append(c.Findings, c.finding(rule, format, args...))
}

func (c *check) run(later side, p verify.Pair) error {
	was, err := c.prepare(c.before, p.Before)
	if err != nil {
		return err
	}
	was.Helm2 = c.helm2
	p.After.Chart = laterChart(p)
	is, err := c.prepare(later, p.After)
	if err != nil {
		return fmt.Errorf("after the migration, %w", err)
	}
	is.postRenderers = manifest.Items(p.After.Object.Read(), "spec", "postRenderers")
	old, err := was.render()
	if err != nil {
		return errors.New(err.Error() + was.lacking())
	}
	c.Rendered, c.Detail = true, was.source.Origin+was.lacking()
	if len(old.objects) == 0 {
		c.Detail += ", which gives no objects"
	}
	c.compare(was, is, old)

	is.BuildMetadata = p.After.Chart.BuildMetadata()
	now, err := is.render()
	if err != nil {
		// With other inputs, the comparison has said so already.
		if !rules.Blocks(c.Findings) {
			c.add(ruleFailsOnFlux, "%v", err)
		}
		return nil
	}
	c.hazards(old, now, is)
	return nil
}

// compare renders the later inputs as the earlier Helm would, so that only the inputs can make a difference.
func (c *check) compare(was, is job, old *rendering) {
	// Equal inputs give equal objects, but for what a chart draws at random.
	if was.sameInputs(is) {
		return
	}
	is.Helm2 = was.Helm2
	now, err := is.render()
	if err != nil {
		c.add(Differs, "with the new settings, %v", err)
		return
	}
	for range rerenders {
		if reflect.DeepEqual(old.data(), now.data()) {
			return
		}
		again, err := was.render()
		if err != nil {
			break
		}
		old, now = withoutRandom(old, now, again)
	}
	for _, text := range differences(old, now) {
		c.add(Differs, "%s", text)
	}
}

// Package render runs a release's chart before and after a migration, to find what only the rendered objects show.
//
// It takes each side's inputs from package fluxmodel, the chart from package charts, and runs it with package engine.
// FetchCharts and Previewer may download charts. A Renderer never does.
package render

import (
	"slices"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/charts/availability"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/render/engine"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// Outcome is what rendering one release showed.
type Outcome struct {
	// Release is the legacy one.
	Release  *inventory.Object
	Rendered bool
	// Changes is true if the first upgrade by Flux v2 changes the objects, or fails for a cause that the operator did not have.
	Changes bool
	// Unknown is true if the chart was at hand, but rendering it did not settle what that upgrade does.
	Unknown bool
	// VersionBreaks names the fields, if any, in which what Flux v2 appends to the chart's version fails the upgrade.
	// VersionPatches would mend that, if a post-renderer can.
	VersionBreaks  string
	VersionPatches []Patch
	// VersionMended is true if it would fail, but for the release's post-renderers or its reconcileStrategy.
	VersionMended bool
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
	runner  *engine.Runner
	// minor is the version of Kubernetes 1.
	minor int
}

// FetchCharts returns the charts that the options give access to. With --fetch-charts, it downloads those of the
// releases. It fails only if a folder that the options name cannot be used.
func FetchCharts(repo *inventory.Repository, releases func() []*inventory.Object) (*charts.Library, error) {
	library, err := charts.Open(repo.Config.ChartsDir, repo.Config.ChartCache)
	if err != nil || repo.Config.ChartCache == "" {
		return library, err
	}
	refs := slices.Concat(parallel.Map(releases(), func(o *inventory.Object) []charts.Ref {
		release := fluxmodel.ReadLegacy(repo, o)
		moved, _ := release.Moved(repo)
		// Flux v2 may pick other versions than the operator.
		return []charts.Ref{refOf(release.Chart), refOf(moved.Chart), refOf(ConvertedChart(repo, o))}
	})...)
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
		if p.Move != nil {
			is = append(is, refOf(*p.Move))
		}
	}
	library.Download(newSide(before, before).checkout, was...)
	library.Download(newSide(after, before).checkout, is...)
	return library, nil
}

// NewRenderer returns a renderer for the repository as it is before the migration.
func NewRenderer(before *inventory.Repository, library *charts.Library) *Renderer {
	return &Renderer{
		repo: before, before: newSide(before, before), library: library, runner: runnerOf(before.Tree), minor: minorVersion(before),
	}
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

// IsBlocker reports whether rendering has raised a finding that stops a conversion.
func IsBlocker(f report.Finding) bool {
	blockers := []*rules.Rule{Differs, availability.NotBuilt, availability.Gone, ruleFilesLost, ruleVersionInvalid, ruleVersionImmutable}
	return slices.ContainsFunc(blockers, func(rule *rules.Rule) bool { return rule.Raised(f) })
}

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
	checks := parallel.Map(pairs, func(p verify.Pair) *check {
		c := &check{Renderer: r.on(p.Before.Object), Outcome: Outcome{Release: p.Before.Object}}
		isLacking := c.checkAvailability(later, p)
		if err := c.run(later, p); err != nil {
			c.Detail = err.Error()
		}
		c.Changes = c.Changes || isLacking
		c.noteGivenUp()
		return c
	})
	outcomes := make([]Outcome, len(checks))
	for i, c := range checks {
		// The report should not depend on which release of a chart came first. But a blocker that was found stays.
		if !rules.Blocks(c.Findings) {
			c.noteGivenUp()
		}
		outcomes[i] = c.Outcome
	}
	return outcomes
}

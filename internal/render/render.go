// Package render runs a release's chart with Helm's library, before and after a migration, to find what only the
// rendered objects show. Templates get no cluster, no network and no environment.
package render

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chartutil"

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
	before *side
	// minor is the version of Kubernetes 1.
	minor        int
	capabilities func() *chartutil.Capabilities
	// shelf and fetcher may be nil.
	shelf   *shelf
	fetcher *fetcher
}

// New returns a renderer for the repository as it is before the migration. It fails if a folder that the options name
// cannot be used.
func New(before *inventory.Repository) (*Renderer, error) {
	r := &Renderer{before: newSide(before, before), minor: minorVersion(before.Config)}
	r.capabilities = sync.OnceValue(func() *chartutil.Capabilities { return capabilities(r.minor) })
	var err error
	if dir := before.Config.ChartsDir; dir != "" {
		r.shelf, err = openShelf(dir)
	}
	if dir := before.Config.ChartCache; dir != "" && err == nil {
		r.fetcher, err = newFetcher(dir)
	}
	return r, err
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
	file, line := o.Release.Position()
	f := rule.At(file, line, "%s", o.Detail)
	f.Release = o.Release.Key()
	return f
}

// Compare renders both sides of each pair, and returns the outcomes in the same order.
func (r *Renderer) Compare(after *inventory.Repository, pairs []verify.Pair) []Outcome {
	defer muteHelm()()
	later := newSide(after, r.before.Repository)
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
	file, line := c.Release.Position()
	f := rule.At(file, line, format, args...)
	f.Release = c.Release.Key()
	c.Findings = append(c.Findings, f)
}

func (c *check) run(later *side, p verify.Pair) error {
	was, err := c.prepare(c.before, p.Before)
	if err != nil {
		return err
	}
	was.helm2 = c.helm2
	is, err := c.prepare(later, p.After)
	if err != nil {
		return fmt.Errorf("after the migration, %w", err)
	}
	is.postRenderers = manifest.Items(p.After.Object.Read(), "spec", "postRenderers")
	old, err := c.render(was)
	if err != nil {
		return errors.New(err.Error() + was.lacking())
	}
	c.Rendered, c.Detail = true, was.chart.origin+was.lacking()
	if len(old.objects) == 0 {
		c.Detail += ", which gives no objects"
	}
	c.compare(was, is, old)

	is.buildMetadata = buildMetadata(p.After.Chart)
	now, err := c.render(is)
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
	is.helm2 = was.helm2
	now, err := c.render(is)
	if err != nil {
		c.add(ruleDiffers, "with the new settings, %v", err)
		return
	}
	for range rerenders {
		if reflect.DeepEqual(old.data(), now.data()) {
			return
		}
		again, err := c.render(was)
		if err != nil {
			break
		}
		old, now = withoutRandom(old, now, again)
	}
	for _, text := range differences(old, now) {
		c.add(ruleDiffers, "%s", text)
	}
}

// lacking names the inputs that a job goes without, as the end of a sentence.
func (j job) lacking() string {
	if len(j.missing) == 0 {
		return ""
	}
	return ", without " + strings.Join(j.missing, ", ")
}

package render

import (
	"runtime"
	"sync"
	"weak"

	"fluxmigrate/internal/render/engine"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var ruleGivenUp = rules.Declare(rules.Rule{
	ID: "chart-given-up", Severity: report.Warning,
	Title: "A chart passed a limit, and none of its releases was rendered",
	Why: "Templates run in a child process, with limits on time, memory and output. What the first upgrade does to " +
		"these releases is not known. helm-controller has no such limits, so the chart may also stall or crash it.",
	Remedy: "Look for a loop or a recursion in the templates, and in the values of each release of the chart. " +
		"If the chart is merely large, compare its releases with `helm template`.",
})

// runners holds an *engine.Runner for each weak.Pointer[tree.Tree].
var runners sync.Map

// runnerOf returns the one runner of a snapshot. `verify` renders for the plan and then for the audit, and should not
// wait twice for the same chart.
func runnerOf(t *tree.Tree) *engine.Runner {
	key := weak.Make(t)
	runner, known := runners.LoadOrStore(key, &engine.Runner{})
	if !known {
		runtime.AddCleanup(t, runners.Delete, any(key))
	}
	return runner.(*engine.Runner)
}

// noteGivenUp replaces the outcome if the chart of either side was given up.
func (c *check) noteGivenUp() {
	for _, source := range c.sources {
		if g := c.runner.GaveUp(source.Chart); g != nil {
			c.Outcome = Outcome{Release: c.Release, Unknown: true, Detail: g.Error()}
			c.add(ruleGivenUp, "the chart %s, %s, was given up: %s", g.Chart, source.Origin, g.Reason)
			return
		}
	}
}

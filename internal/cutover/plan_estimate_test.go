package cutover

import (
	"fmt"
	"testing"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"fluxmigrate/internal/cutover/effects"
	"fluxmigrate/internal/cutover/journal"
)

func TestEstimate(t *testing.T) {
	restarts := func(rel *plannedRelease) { rel.preview.effects = []effects.Effect{{Kind: effects.Restarts}} }
	for name, c := range map[string]struct {
		batchSize int
		change    func(p *plan)
		want      Estimate
	}{
		"one alone, and then four at a time": {5, func(*plan) {}, Estimate{10 + 2 + 2*2, 16}},
		"one at a time":                      {1, func(*plan) {}, Estimate{10 + 9*2, 28}},
		"a slow one holds up no other":       {4, func(p *plan) { restarts(p.releases[1]) }, Estimate{10 + 2 + 60, 10 + 2 + 300}},
		"it does not wait": {4, func(p *plan) {
			restarts(p.releases[1])
			p.releases[1].typed.Spec.Upgrade = &helmv2.Upgrade{DisableWait: true}
		}, Estimate{16, 16}},
		"a dependency comes first": {4, func(p *plan) {
			restarts(p.releases[1])
			restarts(p.releases[2])
			p.releases[2].typed.Spec.DependsOn = []helmv2.DependencyReference{{Name: "app-1"}}
		}, Estimate{10 + 2 + 120, 10 + 2 + 600}},
	} {
		t.Run(name, func(t *testing.T) {
			p := &plan{command: newCommand()}
			for i := range 9 {
				p.releases = append(p.releases, &plannedRelease{Entry: entry(fmt.Sprint("app-", i), journal.Pending)})
			}
			p.first, p.BatchSize = p.releases[0], c.batchSize
			c.change(p)
			got := p.estimate()
			equal(t, []int{c.want.Seconds, c.want.SlowSeconds}, []int{got.Seconds, got.SlowSeconds})
		})
	}
	equal(t, "Nothing syncs for about 20 seconds, and then until you have merged.", Estimate{16, 16})
	equal(t, "Nothing syncs for about 80 seconds, and then until you have merged. If pods are slow to start, it may be 6 minutes.",
		Estimate{72, 312})
}

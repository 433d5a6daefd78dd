package cutover

import (
	"fmt"
	"slices"
	"time"

	"fluxmigrate/internal/cutover/effects"
)

// These are guesses. No pod's time to start can be read from a cluster.
const (
	// timeToStop is for the pods of the old controllers to end.
	timeToStop = 10 * time.Second
	// quietUpgrade waits for nothing.
	quietUpgrade = 2 * time.Second
	// upgradeWithPods waits for new pods, a hook or a test.
	upgradeWithPods = time.Minute
	// helmControllerWorkers is its default for --concurrent.
	helmControllerWorkers = 4
)

// Estimate is the time from stopping the old controllers until a run awaits the merge.
type Estimate struct {
	Seconds int `json:"seconds"`
	// SlowSeconds holds if each upgrade that waits for pods takes its whole timeout.
	SlowSeconds int `json:"slowSeconds"`
}

func (e Estimate) String() string {
	text := "Nothing syncs for about " + roughly(e.Seconds) + ", and then until you have merged."
	if roughly(e.SlowSeconds) != roughly(e.Seconds) {
		text += " If pods are slow to start, it may be " + roughly(e.SlowSeconds) + "."
	}
	return text
}

// roughly rounds up.
func roughly(seconds int) string {
	if seconds <= 90 {
		return fmt.Sprintf("%d seconds", (seconds+9)/10*10)
	}
	return plural((seconds+59)/60, "minute")
}

// estimate is nil if no upgrade is left.
func (p *plan) estimate() *Estimate {
	if len(p.unadopted()) == 0 {
		return nil
	}
	usual := p.timeToAdopt(func(timeout time.Duration) time.Duration { return min(timeout, upgradeWithPods) })
	slow := p.timeToAdopt(func(timeout time.Duration) time.Duration { return timeout })
	return &Estimate{Seconds: int((timeToStop + usual).Seconds()), SlowSeconds: int((timeToStop + slow).Seconds())}
}

// timeToAdopt follows the order of adoptAll. withPods is the time of an upgrade that waits for pods, given its timeout.
func (p *plan) timeToAdopt(withPods func(timeout time.Duration) time.Duration) time.Duration {
	// free is when each worker has ended its last upgrade.
	free := make([]time.Duration, max(min(p.BatchSize, helmControllerWorkers), 1))
	ends := map[ref]time.Duration{}
	for _, rel := range p.unadopted() {
		slices.Sort(free)
		start := free[0]
		if p.first != nil {
			start = max(start, ends[p.first.Ref()])
		}
		for _, dependency := range rel.dependencies() {
			start = max(start, ends[dependency])
		}
		takes := quietUpgrade
		if rel.waitsForPods() {
			takes = withPods(rel.upgradeTimeout())
		}
		free[0], ends[rel.Ref()] = start+takes, start+takes
	}
	return slices.Max(free)
}

func (rel *plannedRelease) upgradeTimeout() time.Duration {
	return rel.typed.GetUpgrade().GetTimeout(rel.typed.GetTimeout()).Duration
}

// waitsForPods counts a hook in any case, as Helm waits for one even with disableWait.
func (rel *plannedRelease) waitsForPods() bool {
	startsPods := []effects.Kind{effects.Restarts, effects.Scales, effects.Replaces, effects.Unknown}
	return !rel.typed.Spec.Suspend && slices.ContainsFunc(rel.preview.effects, func(e effects.Effect) bool {
		return e.Kind == effects.RunsHook || (slices.Contains(startsPods, e.Kind) && !rel.typed.GetUpgrade().DisableWait)
	})
}

package engine

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"helm.sh/helm/v3/pkg/chart"
)

// The limits on processor time. A busy machine stretches the clock, and leaves these as they are.
const (
	// timeLimit is for one rendering.
	timeLimit = 8 * time.Second
	// shortTime is more than all but the largest charts take.
	shortTime = time.Second
	// slowLimit is for all renderings of a chart together, each counted from its shortTime on.
	slowLimit = time.Minute
	// Once the charts that were given up have cost impatientAfter, the others get only shortTime.
	// After stopAfter, nothing more is rendered.
	impatientAfter = 15 * time.Second
	stopAfter      = 30 * time.Second
)

// GivenUp is the error for a chart that passed a limit, or for which no worker could be had.
type GivenUp struct {
	// Chart is its name and version.
	Chart, Reason string
}

func (g *GivenUp) Error() string { return "the chart " + g.Chart + " was given up: " + g.Reason }

// Runner renders jobs, and remembers the charts that it has given up. Charts with the same files count as one.
// The zero value is ready, and its methods may be called concurrently.
type Runner struct {
	// speedUp divides each limit on time, for tests.
	speedUp time.Duration

	mu       sync.Mutex
	loaded   map[*chart.Chart]func() (*knownChart, error)
	byDigest map[digest]*knownChart
	// wasted is what the charts that were given up have cost.
	wasted time.Duration
}

// knownChart is what a Runner knows of one chart.
type knownChart struct {
	packedChart
	name string
	// first lets one job run before all others, so that a chart which always runs away does so in one worker.
	first   sync.Once
	givenUp atomic.Pointer[GivenUp]
	// slow counts towards slowLimit. Runner.mu guards it.
	slow time.Duration
}

// Run renders a job. The chart must not change afterwards. Once a chart is given up, its jobs fail at once with a *GivenUp.
func (r *Runner) Run(j Job) (result Result, err error) {
	c, err := r.know(j.Chart)
	if err != nil {
		return Result{}, err
	}
	ran := false
	run := func() {
		withWorker(func(w *worker) { result, err = r.runOn(w, c, j) })
		ran = true
	}
	c.first.Do(run)
	if !ran {
		run()
	}
	return result, err
}

// GaveUp returns why a chart was given up, or nil.
func (r *Runner) GaveUp(c *chart.Chart) *GivenUp {
	known, err := r.know(c)
	if err != nil {
		return nil //nolint:nilerr // Such a chart never runs, and Run says why.
	}
	return known.givenUp.Load()
}

func (r *Runner) know(c *chart.Chart) (*knownChart, error) {
	r.mu.Lock()
	if r.loaded == nil {
		r.loaded, r.byDigest = map[*chart.Chart]func() (*knownChart, error){}, map[digest]*knownChart{}
	}
	if r.loaded[c] == nil {
		r.loaded[c] = sync.OnceValues(func() (*knownChart, error) { return r.add(c) })
	}
	load := r.loaded[c]
	r.mu.Unlock()
	return load()
}

func (r *Runner) add(c *chart.Chart) (*knownChart, error) {
	packed, err := pack(c)
	if err != nil {
		return nil, errMalformed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byDigest[packed.digest] == nil {
		r.byDigest[packed.digest] = &knownChart{packedChart: packed, name: c.Name() + " " + c.Metadata.Version}
	}
	return r.byDigest[packed.digest], nil
}

func (r *Runner) runOn(w *worker, c *knownChart, j Job) (Result, error) {
	if g := c.givenUp.Load(); g != nil {
		return Result{}, g
	}
	limit := r.limit()
	if limit == 0 {
		return Result{}, r.giveUp(c, 0, "it was not tried, since too many other charts had passed a limit")
	}
	began := time.Now()
	answer, err := w.render(c.packedChart, j, r.scaled(limit))
	switch {
	case errors.Is(err, errTime) && limit == shortTime:
		return Result{}, r.giveUp(c, limit, fmt.Sprintf("%v %s, the limit once other charts have been given up", err, limit))
	case errors.Is(err, errTime):
		return Result{}, r.giveUp(c, limit, fmt.Sprintf("%v %s", err, limit))
	case err != nil:
		return Result{}, r.giveUp(c, min(max(time.Since(began), shortTime), limit), err.Error())
	case r.isTooSlow(c, answer.Time):
		return Result{}, r.giveUp(c, limit, fmt.Sprintf("its releases together need more processor time than %.0fs", slowLimit.Seconds()))
	case answer.Failure != "":
		return answer.Result, errors.New(answer.Failure)
	}
	return answer.Result, nil
}

// limit returns the processor time for the next rendering.
func (r *Runner) limit() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.wasted >= stopAfter:
		return 0
	case r.wasted >= impatientAfter:
		return shortTime
	}
	return timeLimit
}

func (r *Runner) scaled(limit time.Duration) time.Duration { return limit / max(r.speedUp, 1) }

// isTooSlow adds the time of a rendering to its chart's.
func (r *Runner) isTooSlow(c *knownChart, used time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.slow += max(used-r.scaled(shortTime), 0)
	return c.slow > r.scaled(slowLimit)
}

// giveUp returns the first reason that any job had. Only that job is charged, so that one chart cannot stop all others.
func (r *Runner) giveUp(c *knownChart, cost time.Duration, reason string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.givenUp.CompareAndSwap(nil, &GivenUp{Chart: c.name, Reason: reason}) {
		r.wasted += cost
	}
	return c.givenUp.Load()
}

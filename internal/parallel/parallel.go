// Package parallel spreads independent work over the cores, and keeps its results in order.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Map returns f of each item.
func Map[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	if len(items) == 1 {
		return []R{f(items[0])}
	}
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(items)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
				results[i] = f(items[i])
			}
		})
	}
	workers.Wait()
	return results
}

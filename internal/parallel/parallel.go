// Package parallel spreads independent work over the cores, and keeps its results in order.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Map returns f of each item. Calls of f run at the same time, and f may call Map itself.
func Map[T, R any](items []T, f func(T) R) []R {
	if len(items) == 1 {
		return []R{f(items[0])}
	}
	results := make([]R, len(items))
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

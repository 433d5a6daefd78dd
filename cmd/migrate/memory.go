package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneCollector spares a small repository most collections, and keeps a large one from doubling its heap between two.
func tuneCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	const smallest, headroom, budget = 4 << 20, 80 << 20, 330 << 20
	var retune func(struct{})
	retune = func(struct{}) {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		live := max(int64(sample[0].Value.Uint64()), smallest) //nolint:gosec // No heap is that large.
		debug.SetGCPercent(max(int(100*headroom/live), 100))
		// The budget gives way to what is in use, or collecting would take most of the time.
		debug.SetMemoryLimit(max(budget, 2*live))
		runtime.AddCleanup(new([32]byte), retune, struct{}{}) // It runs after the next collection.
	}
	retune(struct{}{})
}

package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneCollector lets the heap grow by a fixed amount between collections, where Go would let it double. A small
// repository then needs hardly a collection, and a large one half the memory.
func tuneCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	const headroom, leastPercent, smallest, huge = 80 << 20, 20, 4 << 20, 512 << 20
	var retune func(int)
	retune = func(int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		size := live[0].Value.Uint64()
		percent := max(int(100*headroom/max(size, smallest)), leastPercent) //nolint:gosec // It is at most 2000.
		if size > huge {
			percent = 50 // Collecting this much so often would take most of the time.
		}
		debug.SetGCPercent(percent)
		runtime.AddCleanup(new([32]byte), retune, 0) // It runs after the next collection.
	}
	retune(0)
}

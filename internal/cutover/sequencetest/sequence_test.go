package sequencetest

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

// An even seed plays on the newest Flux, and an odd one on Flux 0.41, whose HelmRelease is v2beta1.
func TestSequences(t *testing.T) {
	var mutex sync.Mutex
	total, seeds := Tally{}, Seeds(t, 30)
	t.Cleanup(func() {
		for _, event := range slices.Sorted(maps.Keys(total)) {
			t.Logf("%6d %s", total[event], event)
		}
	})
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				tally := Play(t, newModel(t, seed), seed)
				mutex.Lock()
				defer mutex.Unlock()
				for event, count := range tally {
					total[event] += count
				}
			})
		})
	}
}

package parallel

import (
	"slices"
	"sync/atomic"
	"testing"
)

func TestMapCallsOnceForEachItemAndKeepsTheOrder(t *testing.T) {
	for _, size := range []int{0, 1, 2, 1000} {
		items, want := make([]int, size), make([]int, size)
		for i := range items {
			items[i], want[i] = i, i*i
		}
		var calls atomic.Int64
		got := Map(items, func(i int) int {
			calls.Add(1)
			return i * i
		})
		if !slices.Equal(got, want) || calls.Load() != int64(size) {
			t.Errorf("%d items: %d calls gave %v", size, calls.Load(), got)
		}
	}
}

func TestMapMayBeNested(t *testing.T) {
	rows := slices.Repeat([][]int{{1, 2, 3}}, 100)
	for _, row := range Map(rows, func(row []int) []int { return Map(row, func(n int) int { return -n }) }) {
		if !slices.Equal(row, []int{-1, -2, -3}) {
			t.Fatalf("got %v", row)
		}
	}
}

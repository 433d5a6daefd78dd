// Package subset picks items from a list, and leaves the list as it is.
package subset

import (
	"cmp"
	"slices"
)

// Where returns the items that pass a test, in a new slice.
func Where[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

// SortedSet returns each item once, in order, in a new slice.
func SortedSet[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

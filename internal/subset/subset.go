// Package subset picks items from a list, and leaves the list as it is.
package subset

import "slices"

// Where returns the items that pass a test, in a new slice.
func Where[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

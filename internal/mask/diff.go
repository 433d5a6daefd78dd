package mask

import (
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// Diff returns the hunks that lead from one masked text to the other. Whole files are masked, because a hunk may start
// in the middle of a secret.
func Diff(before, after string) string {
	unified := string(diff.Diff("a", []byte(YAML(before)), "b", []byte(YAML(after))))
	if at := strings.Index(unified, "\n@@ "); at >= 0 {
		return unified[at+1:]
	}
	return ""
}

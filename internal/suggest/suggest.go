// Package suggest finds the word that someone probably meant.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint returns ` (did you mean "x"?)` for the candidate closest to word, or "" if none is close. Case does not count.
func Hint(word string, candidates []string) string {
	word = strings.ToLower(word)
	hint, least := "", len(word)/3+2
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); d < least && d < len(word) {
			hint, least = ` (did you mean "`+candidate+`"?)`, d
		}
	}
	return hint
}

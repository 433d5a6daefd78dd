package rules

import (
	"strconv"
	"strings"
)

// Inert quotes text that holds a tab, a line break or a terminal escape.
func Inert(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

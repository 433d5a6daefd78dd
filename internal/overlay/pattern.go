package overlay

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// patterns holds each selector's regular expression, or nil for a bad one.
var patterns sync.Map

func compiled(pattern string) *regexp.Regexp {
	return once(&patterns, pattern, func() *regexp.Regexp {
		expression, _ := regexp.Compile("^(?:" + pattern + ")$") // A bad pattern fails the build, which reports it.
		return expression
	})
}

func isLiteral(pattern string) bool { return regexp.QuoteMeta(pattern) == pattern }

func isValidPattern(pattern string) bool { return isLiteral(pattern) || compiled(pattern) != nil }

// Matches reports whether a field of a selector, which is a regular expression, fits a text.
func Matches(pattern, text string) bool {
	if pattern == "" || pattern == text {
		return true
	}
	return !isLiteral(pattern) && compiled(pattern) != nil && compiled(pattern).MatchString(text)
}

// listedNames returns the names in a pattern such as "a", "a|b" or "(a|b)", and nil for any other.
func listedNames(pattern string) []string {
	if strings.HasPrefix(pattern, "(") && strings.HasSuffix(pattern, ")") {
		pattern = pattern[1 : len(pattern)-1]
	}
	names := strings.Split(pattern, "|")
	if slices.ContainsFunc(names, func(name string) bool { return name == "" || !isLiteral(name) }) {
		return nil
	}
	return names
}

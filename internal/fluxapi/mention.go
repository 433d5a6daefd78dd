package fluxapi

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// JSON may escape a slash, and a line may end in a lone CR.
	respell     = strings.NewReplacer(`\/`, "/", "\r\n", "\n", "\r", "\n")
	releaseKind = regexp.MustCompile(`\bkind["']?\s*[:=]\s*["']?(Flux)?HelmRelease\b`)
)

// MentionsLegacy returns the first line of a text that names a legacy API version, or 0. It finds releases in what
// cannot be parsed, such as a template. Where that puts the version together from a legacy group, it returns the line
// of the kind.
func MentionsLegacy(text string) int {
	if !slices.ContainsFunc(LegacyAPIs, func(api LegacyAPI) bool { return strings.Contains(text, api.Group) }) {
		return 0
	}
	number, kindLine, hasGroup := 0, 0, false
	for line := range strings.Lines(respell.Replace(text)) {
		number++
		if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, "//") {
			continue
		}
		for _, api := range LegacyAPIs {
			if strings.Contains(line, api.Group+"/"+api.Version) {
				return number
			}
			hasGroup = hasGroup || strings.Contains(line, api.Group)
		}
		if kindLine == 0 && strings.Contains(line, HelmRelease) && releaseKind.MatchString(line) {
			kindLine = number
		}
	}
	// The operator's CRD has both, and a converted release may keep a legacy annotation.
	if !hasGroup || strings.Contains(text, "CustomResourceDefinition") || strings.Contains(text, HelmGroup) {
		return 0
	}
	return kindLine
}

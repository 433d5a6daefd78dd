package images

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// The orders of a Policy, as an ImagePolicy names them.
const (
	Semver       = "semver"
	Numerical    = "numerical"
	Alphabetical = "alphabetical"
)

// Policy is what an ImagePolicy says. The tag with the greatest key wins.
type Policy struct {
	Order string
	// Range is set for Semver.
	Range string
	// Pattern selects tags, and Extract makes a tag's key. Both may be empty.
	Pattern, Extract string
	// Strict is true where Flux skips versions with leading zeros, as it does before 2.7.
	Strict bool
}

func (p Policy) String() string {
	text := p.Order
	if p.Order == Semver {
		text += " " + p.Range
	}
	if p.Pattern != "" {
		text += " among " + p.Pattern
	}
	return text
}

// key returns what the policy ranks a tag by, if it admits the tag.
func (p Policy) key(filter *regexp.Regexp, within *semver.Constraints, tag string) (string, bool) {
	match := filter.FindStringSubmatchIndex(tag)
	if match == nil || strings.HasSuffix(tag, ".sig") { // An ImageRepository leaves out signatures.
		return "", false
	}
	if p.Extract != "" {
		tag = string(filter.ExpandString(nil, p.Extract, tag, match))
	}
	if p.Order != Semver {
		return tag, true
	}
	v, err := semver.NewVersion(tag)
	if p.Strict {
		v, err = semver.StrictNewVersion(strings.TrimPrefix(tag, "v"))
	}
	return tag, err == nil && strings.Count(tag, ".") >= 2 && within != nil && within.Check(v)
}

func (p Policy) compare(a, b string) int {
	switch p.Order {
	case Semver:
		return semver.MustParse(a).Compare(semver.MustParse(b))
	case Numerical:
		x, _ := strconv.ParseFloat(a, 64) // A key holds only digits.
		y, _ := strconv.ParseFloat(b, 64)
		return cmp.Compare(x, y)
	}
	return strings.Compare(a, b)
}

// Pick returns the tag that the policy chooses, or "". Of tags that rank the same, that is the first.
func (p Policy) Pick(tags ...string) string {
	filter, err := regexp.Compile(p.Pattern)
	if err != nil {
		return ""
	}
	within, _ := semver.NewConstraint(p.Range) // With no valid range, no version is admitted.
	var best, bestKey string
	for _, tag := range tags {
		if key, ok := p.key(filter, within, tag); ok && (best == "" || p.compare(key, bestKey) > 0) {
			best, bestKey = tag, key
		}
	}
	return best
}

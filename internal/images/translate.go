package images

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Verdict says how a tag pattern carries over.
type Verdict int

// The verdicts. The first three come with a policy.
const (
	// Same picks the tags that Flux v1 did.
	Same Verdict = iota
	// Adjusted is a range that admits other tags than it did.
	Adjusted
	// Reordered goes by a key in the tag, where Flux v1 went by build time.
	Reordered
	// Fixed names one tag, so there was never anything to update.
	Fixed
	// Unsortable has no key that orders the tags.
	Unsortable
	// Mismatch does not admit the tag that is deployed, or is not valid.
	Mismatch
)

// Translation is what becomes of a tag pattern.
type Translation struct {
	Verdict Verdict
	Policy  Policy
	// Reason completes a finding's message, and Remedy, if set, says what to change.
	Reason, Remedy string
	// ByTimestamp is true if the policy's key is a timestamp. NeedsNewTags is true if no pattern helps, and the build must change.
	ByTimestamp, NeedsNewTags bool
}

// Converts reports whether there is a policy.
func (t Translation) Converts() bool { return t.Verdict <= Reordered }

// Translate turns a pattern of Flux v1 into a policy that admits the current tag, and no tag that the pattern did not.
// strict is as in Policy.
func Translate(pattern, tag string, strict bool) Translation {
	if text, ok := strings.CutPrefix(pattern, "semver:"); ok {
		return fromRange(text, tag, strict)
	}
	expression, isRegexp := strings.CutPrefix(pattern, "regexp:")
	if !isRegexp {
		expression, isRegexp = strings.CutPrefix(pattern, "regex:")
	}
	glob := strings.TrimPrefix(pattern, "glob:")
	if !isRegexp {
		expression = globExpression(glob)
	}
	fixed := Translation{Verdict: Fixed, Reason: fmt.Sprintf("%q names one tag, and Flux v1 ignored new builds of it", pattern)}
	filter, err := regexp.Compile(expression)
	switch {
	case pattern == "":
		return unsortable("it has no tag pattern, so Flux v1 took the newest build of any tag", "", tag)
	case err != nil:
		return unsortable(fmt.Sprintf("%q is no valid expression, so Flux v1 took the newest build of any tag", pattern), "", tag)
	case !isRegexp && !strings.Contains(glob, "*"):
		return fixed
	case slices.Contains([]string{"", ".*", ".+"}, strings.Trim(expression, "^$")):
		return unsortable(fmt.Sprintf("%q admits every tag, so Flux v1 took the newest build", pattern), "", tag)
	case !filter.MatchString(tag):
		return mismatch(pattern, tag)
	}
	s := split(expression, tag)
	if s != nil && !s.varies {
		return fixed
	}
	for _, key := range s.keys() {
		if policy, ok := s.policy(key, strict); ok && policy.Pick(tag) == tag {
			reason := fmt.Sprintf("%q went by build time; now the highest %s wins", pattern, key.name)
			return Translation{Verdict: Reordered, Policy: policy, Reason: reason, ByTimestamp: key.name == "timestamp"}
		}
	}
	t := unsortable(fmt.Sprintf("%q went by build time, and no one key orders tags such as %s", pattern, tag), s.prefix(), tag)
	if stem := strings.TrimRight(tag, "0123456789"); stem != tag && stem == s.prefix() && !strings.HasSuffix(stem, ".") {
		t.Remedy = fmt.Sprintf("If %s is a build number and no commit hash, "+
			"set the pattern to `regexp:^%s[0-9]+$` and convert again. If not: %s",
			tag[len(stem):], regexp.QuoteMeta(stem), t.Remedy)
	}
	return t
}

func mismatch(pattern, tag string) Translation {
	if tag == "" {
		const remedy = "Write the tag that runs into the image, and convert again."
		return Translation{Verdict: Mismatch, Reason: "the image has no tag", Remedy: remedy}
	}
	reason := fmt.Sprintf("%q does not admit the tag %s, so a policy could deploy an older build", pattern, tag)
	return Translation{Verdict: Mismatch, Reason: reason}
}

// unsortable says how the tags must change. prefix is the text with which they all begin.
func unsortable(reason, prefix, tag string) Translation {
	t := Translation{Verdict: Unsortable, Reason: reason}
	if v, err := semver.NewVersion(tag); err == nil && strings.Contains(tag, ".") && prefix == "" && v.Prerelease() == "" {
		t.Remedy = fmt.Sprintf("The tag is a version: set a pattern such as `semver:^%s`, and convert again.", v)
		return t
	}
	t.NeedsNewTags = true
	if prefix == "" {
		prefix = "main-"
	}
	t.Remedy = fmt.Sprintf("Have the build tag images %s<commit>-<Unix time>, as in `%[1]s$(git rev-parse --short HEAD)-$(date +%%s)`. "+
		"Deploy one such tag with the pattern `glob:%[1]s*`, and convert again.", prefix)
	return t
}

var (
	trailingDot = regexp.MustCompile(`(\d)\.(\s|,|\||$)`)
	joinedBound = regexp.MustCompile(`([\dxX*])([<>!=~^])`)
	bound       = regexp.MustCompile(`v?\d[\w.*+-]*`)
	versionTag  = regexp.MustCompile(`^(v?)(\d+(?:\.\d+){0,2})([-+].*)?$`)
	leadingZero = regexp.MustCompile(`(^|\.)0\d`)
)

func fromRange(text, tag string, strict bool) Translation {
	t := Translation{Policy: Policy{Order: Semver, Range: strings.TrimSpace(text), Strict: strict}}
	var changes []string
	if _, err := semver.NewConstraint(text); err != nil {
		t.Policy.Range = joinedBound.ReplaceAllString(t.Policy.Range, "$1 $2")
		if mended := trailingDot.ReplaceAllString(t.Policy.Range, "$1$2"); mended != t.Policy.Range {
			t.Policy.Range = mended
			changes = append(changes,
				fmt.Sprintf("%q is not valid, so Flux v1 took any version; without the last dot the range is narrower", text))
		}
	}
	if _, err := semver.NewConstraint(t.Policy.Range); err != nil {
		return Translation{Verdict: Mismatch, Reason: fmt.Sprintf("%q is no valid range, so Flux v1 took any version", text)}
	}
	for group := range strings.SplitSeq(t.Policy.Range, "||") {
		bounds := bound.FindAllString(group, -1)
		stable := slices.DeleteFunc(slices.Clone(bounds), func(b string) bool { return strings.Contains(b, "-") })
		if len(stable) > 0 && len(stable) < len(bounds) {
			changes = append(changes, "only one bound names a prerelease: Flux v1 took none, and newer Flux v2 versions take them")
			break
		}
	}
	if m := versionTag.FindStringSubmatch(tag); m != nil {
		missing := 2 - strings.Count(m[2], ".")
		switch {
		case strict && leadingZero.MatchString(m[2]):
			parts := []string{`0*(?P<major>[0-9]+)`, `0*(?P<minor>[0-9]+)`, `0*(?P<patch>[0-9]+)`}[:3-missing]
			t.Policy.Pattern = "^" + m[1] + strings.Join(parts, `\.`)
			t.Policy.Extract = strings.Join([]string{"$major", "$minor", "$patch"}[:3-missing], ".")
			changes = append(changes, "Flux before 2.7 skips versions with leading zeros, so a filter strips them")
		case missing > 0:
			t.Policy.Pattern, t.Policy.Extract = "^"+m[1]+`(?P<version>[0-9]+`+strings.Repeat(`\.[0-9]+`, 2-missing)+")", "$version"
			changes = append(changes, fmt.Sprintf("Flux v2 needs three-part versions, so only tags shaped like %s are followed", tag))
		}
		if t.Policy.Pattern != "" {
			t.Policy.Extract += strings.Repeat(".0", missing)
			if m[3] != "" {
				t.Policy.Pattern, t.Policy.Extract = t.Policy.Pattern+`(?P<suffix>-.+)`, t.Policy.Extract+"$suffix"
			}
			t.Policy.Pattern += "$"
		}
	}
	if tag == "" || t.Policy.Pick(tag) != tag {
		return mismatch("semver:"+t.Policy.Range, tag)
	}
	if len(changes) > 0 {
		t.Verdict, t.Reason = Adjusted, strings.Join(changes, "; ")
	}
	return t
}

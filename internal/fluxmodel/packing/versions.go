package packing

import (
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"fluxmigrate/internal/fluxapi"
)

// Ranges is which versions of a Helm repository a range can match.
type Ranges int

// The kinds, each of which takes fewer versions than the one before.
const (
	// AnyVersion is Helm's way, which reads 1.2 as 1.2.0.
	AnyVersion Ranges = iota
	ThreeNumbers
	// StrictVersions have no leading zeros either.
	StrictVersions
)

// Ranges returns how the packer reads a version that a release or a chart asks for.
func (p Packer) Ranges(wanted string) Ranges {
	switch {
	case !p.IsFlux() || !IsRange(wanted):
		return AnyVersion
	case p.Target.Has(fluxapi.RangesTakeLeadingZeros):
		return ThreeNumbers
	}
	return StrictVersions
}

var oneVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)

// IsRange reports whether a version that is asked for can stand for more than one.
func IsRange(wanted string) bool { return !oneVersion.MatchString(wanted) }

// Pick chooses the exact text first, and then the highest version in the range.
// Helm's IndexFile.Get is no substitute: unlike source-controller, it refuses an exact text that is no valid range.
func (r Ranges) Pick(versions []string, wanted string) (string, bool) {
	if slices.Contains(versions, wanted) {
		return wanted, true
	}
	if wanted == "" {
		wanted = "*"
	}
	allowed, err := semver.NewConstraint(wanted)
	if err != nil {
		return "", false
	}
	var best *semver.Version
	for _, text := range slices.Sorted(slices.Values(versions)) {
		v, err := semver.NewVersion(text)
		if err == nil && r.takes(text) && allowed.Check(v) && (best == nil || v.GreaterThan(best)) {
			best = v
		}
	}
	if best == nil {
		return "", false
	}
	return best.Original(), true
}

func (r Ranges) takes(version string) bool {
	if r == StrictVersions {
		_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
		return err == nil
	}
	return r == AnyVersion || strings.Count(version, ".") >= 2
}

// WithMetadata returns a chart's version once source-controller has put something after a +. That also respells it:
// v1.02 becomes 1.2.0.
func WithMetadata(version, metadata string) string {
	parsed, err := semver.NewVersion(version)
	if err != nil {
		return version // Helm loads no such chart.
	}
	return semver.New(parsed.Major(), parsed.Minor(), parsed.Patch(), parsed.Prerelease(), metadata).String()
}

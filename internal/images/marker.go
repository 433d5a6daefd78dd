package images

import (
	"fmt"
	"regexp"

	"fluxmigrate/internal/manifest"
)

// markerToken is the text by which Flux finds the files that have markers.
const markerToken = `"$imagepolicy"` //nolint:gosec // It is no credential.

// Marker returns the comment with which a policy updates a field.
func Marker(policy manifest.ID, shape Shape) string {
	part := ""
	if shape == TagOnly {
		part = ":tag"
	}
	return fmt.Sprintf(`# {%s: "%s:%s%s"}`, markerToken, policy.Namespace, policy.Name, part)
}

var markerPattern = regexp.MustCompile(`^#\s*\{\s*"\$imagepolicy"\s*:\s*"([^":]+):([^":]+)(:tag)?"\s*\}\s*$`)

// MarkedBy returns the namespace and name of the policy that a scalar's comment names.
func MarkedBy(n *manifest.Node) (manifest.ID, bool) {
	m := markerPattern.FindStringSubmatch(n.LineComment)
	if m == nil {
		return manifest.ID{}, false
	}
	return manifest.ID{Namespace: m[1], Name: m[2]}, true
}

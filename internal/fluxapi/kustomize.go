package fluxapi

import "github.com/Masterminds/semver/v3"

// OldKustomize is a range of Kustomize's versions that fluxd ran, and that build an overlay alike.
type OldKustomize string

// The ranges.
const (
	// Kustomize2 reads YAML 1.1, and merges patches as JSON.
	Kustomize2 OldKustomize = "2.0 to 3.7"
	// Kustomize3 reads YAML 1.1. A merge patch drops the object's nulls, and cannot turn text into another type.
	Kustomize3 OldKustomize = "3.8"
	// Kustomize4 reads YAML and types as today's does. A merge patch drops the object's nulls.
	Kustomize4 OldKustomize = "4.0"
)

// KustomizeOfFluxd returns the Kustomize in an image of fluxd: the program, or the one within kubectl. If the image's
// tag is no version, it returns all that it may be.
func KustomizeOfFluxd(tag string, inKubectl bool) []OldKustomize {
	later, since := Kustomize3, uint64(21)
	if inKubectl {
		later, since = Kustomize4, 24
	}
	switch version, err := semver.NewVersion(tag); {
	case err != nil || version.Major() != 1:
		return []OldKustomize{Kustomize2, later}
	case version.Minor() >= since:
		return []OldKustomize{later}
	}
	return []OldKustomize{Kustomize2}
}

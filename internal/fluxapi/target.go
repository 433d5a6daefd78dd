package fluxapi

import (
	"fmt"
	"regexp"
	"slices"

	"fluxmigrate/internal/manifest"
)

// Target is a minor version of Flux v2.
type Target struct {
	Name string
	// Kubernetes is the oldest version that `flux check` accepts.
	Kubernetes string
	// The newest API version of each kind. HelmChart's is also HelmRepository's.
	release, chart, git string
}

// Targets lists the supported versions, oldest first.
var Targets = []Target{
	{"0.41", "1.20", "v2beta1", "v1beta2", "v1beta2"},
	{"2.0", "1.24", "v2beta1", "v1beta2", "v1"},
	{"2.1", "1.25", "v2beta1", "v1beta2", "v1"},
	{"2.2", "1.26", "v2beta2", "v1beta2", "v1"},
	{"2.3", "1.28", "v2", "v1", "v1"},
	{"2.4", "1.28", "v2", "v1", "v1"},
	{"2.5", "1.30", "v2", "v1", "v1"},
	{"2.6", "1.31", "v2", "v1", "v1"},
	{"2.7", "1.32", "v2", "v1", "v1"},
	{"2.8", "1.33", "v2", "v1", "v1"},
	{"2.9", "1.33", "v2", "v1", "v1"},
}

var versionPattern = regexp.MustCompile(`^v?(\d+\.\d+)(\.\d+)?$`)

// ParseTarget reads a version such as "2.3" or "v2.3.1". The empty string is the newest.
func ParseTarget(version string) (Target, error) {
	if version == "" {
		return Targets[len(Targets)-1], nil
	}
	if m := versionPattern.FindStringSubmatch(version); m != nil && position(m[1]) >= 0 {
		return Targets[position(m[1])], nil
	}
	return Target{}, fmt.Errorf("%q is not a supported Flux version; use 0.41, or 2.0 to %s", version, Targets[len(Targets)-1].Name)
}

func position(name string) int {
	return slices.IndexFunc(Targets, func(t Target) bool { return t.Name == name })
}

// AtLeast reports whether the target is the named version or a later one.
func (t Target) AtLeast(name string) bool { return position(t.Name) >= position(name) }

// APIVersion returns the newest API version in which the target serves a kind.
func (t Target) APIVersion(kind string) string {
	switch kind {
	case HelmRelease:
		return HelmGroup + "/" + t.release
	case ImageRepository, ImagePolicy, ImageUpdateAutomation:
		return ImageGroup + "/" + t.imageVersion(kind)
	case GitRepository:
		return SourceGroup + "/" + t.git
	default:
		return SourceGroup + "/" + t.chart
	}
}

func (t Target) imageVersion(kind string) string {
	switch {
	case t.AtLeast("2.7"):
		return "v1"
	case kind == ImageUpdateAutomation && !t.AtLeast("2.3"):
		return "v1beta1"
	}
	return "v1beta2"
}

// Serves reports whether the target serves a HelmRelease, HelmChart, HelmRepository or GitRepository in that version.
func (t Target) Serves(id manifest.ID) bool {
	switch id.Version() {
	case "v1beta1", "v2beta1":
		return !t.AtLeast("2.7")
	case "v1beta2":
		return !t.AtLeast("2.8")
	case "v2beta2":
		return t.AtLeast("2.2") && !t.AtLeast("2.8")
	}
	return id.APIVersion == t.APIVersion(id.Kind)
}

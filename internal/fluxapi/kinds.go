// Package fluxapi holds facts about both Fluxes: their API groups and kinds, and one table of what each version of
// Flux v2 serves and does. It decides nothing, so the converter and the proof can both rely on it.
package fluxapi

import (
	"strings"

	"fluxmigrate/internal/manifest"
)

// The groups of Flux v2.
const (
	HelmGroup      = "helm.toolkit.fluxcd.io"
	SourceGroup    = "source.toolkit.fluxcd.io"
	ImageGroup     = "image.toolkit.fluxcd.io"
	KustomizeGroup = "kustomize.toolkit.fluxcd.io"
)

// The kinds of Flux v2.
const (
	HelmRelease    = "HelmRelease"
	HelmChart      = "HelmChart"
	HelmRepository = "HelmRepository"
	GitRepository  = "GitRepository"
	Kustomization  = "Kustomization"

	ImageRepository       = "ImageRepository"
	ImagePolicy           = "ImagePolicy"
	ImageUpdateAutomation = "ImageUpdateAutomation"
)

// groups holds the API group of each kind.
var groups = map[string]string{
	HelmRelease: HelmGroup, Kustomization: KustomizeGroup,
	HelmChart: SourceGroup, HelmRepository: SourceGroup, GitRepository: SourceGroup,
	ImageRepository: ImageGroup, ImagePolicy: ImageGroup, ImageUpdateAutomation: ImageGroup,
}

// LegacyAPI is one of the Helm Operator's resources.
type LegacyAPI struct {
	Group, Version, Kind string
	Generation           int
}

// LegacyAPIs lists them all, oldest first.
var LegacyAPIs = []LegacyAPI{
	{"helm.integrations.flux.weave.works", "v1alpha", "FluxHelmRelease", 1},
	{"helm.integrations.flux.weave.works", "v1alpha2", "FluxHelmRelease", 1},
	{"flux.weave.works", "v1beta1", HelmRelease, 2},
	{"helm.fluxcd.io", "v1", HelmRelease, 3},
}

// Generation returns 1, 2 or 3 for a legacy release, and 0 for anything else.
func Generation(id manifest.ID) int {
	for _, api := range LegacyAPIs {
		if id.Kind == api.Kind && id.Group() == api.Group && id.Version() == api.Version {
			return api.Generation
		}
	}
	return 0
}

// IsLegacy reports whether an object is a legacy release.
func IsLegacy(id manifest.ID) bool { return Generation(id) != 0 }

// IsLegacyGroup reports whether an API group is one of the Helm Operator's.
func IsLegacyGroup(group string) bool {
	for _, api := range LegacyAPIs {
		if group == api.Group {
			return true
		}
	}
	return false
}

// IsFluxV2Group reports whether an API group is one of Flux v2's.
func IsFluxV2Group(group string) bool { return strings.HasSuffix(group, ".toolkit.fluxcd.io") }

// IsRelease reports whether an object is a Flux v2 HelmRelease.
func IsRelease(id manifest.ID) bool { return id.Kind == HelmRelease && id.Group() == HelmGroup }

// IsKustomization reports whether an object is a Flux v2 Kustomization, as opposed to Kustomize's own file.
func IsKustomization(id manifest.ID) bool {
	return id.Kind == Kustomization && id.Group() == KustomizeGroup
}

// IsSource reports whether an object is a Flux v2 source. A HelmChart is one.
func IsSource(id manifest.ID) bool { return id.Group() == SourceGroup }

// IsToolkit reports whether an object is of one of Flux v2's own kinds.
func IsToolkit(id manifest.ID) bool { return strings.HasSuffix(id.Group(), ".toolkit.fluxcd.io") }

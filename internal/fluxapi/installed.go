package fluxapi

import (
	"slices"

	semver "k8s.io/apimachinery/pkg/util/version"
)

// newestWhere returns the newest target whose row passes a test.
func newestWhere(test func(version) bool) (Target, bool) {
	for _, v := range slices.Backward(versions) {
		if test(v) {
			return v.Target, true
		}
	}
	return Target{}, false
}

// NewestOn returns the newest target that runs on Kubernetes 1.minor, if any does.
func NewestOn(minor int) (Target, bool) {
	return newestWhere(func(v version) bool { return v.KubernetesMinor() <= minor })
}

// Nearest returns the newest target that is no newer than an installed Flux, or else the oldest.
func Nearest(installed *semver.Version) Target {
	if t, ok := newestWhere(func(v version) bool { return installed.AtLeast(semver.MustParseGeneric(v.Name)) }); ok {
		return t
	}
	return Oldest()
}

// Shipping returns the target that ships a version of helm-controller, if any does.
func Shipping(helmController *semver.Version) (Target, bool) {
	if IsLaterHelmController(helmController) {
		return Target{}, false
	}
	return newestWhere(func(v version) bool { return helmController.AtLeast(semver.MustParseGeneric(v.helmController)) })
}

// IsLaterFlux reports whether a version of Flux came after the newest target.
func IsLaterFlux(v *semver.Version) bool { return isLaterMinor(v, Newest().Name) }

// IsLaterHelmController reports whether a version of helm-controller came after the newest target's.
func IsLaterHelmController(v *semver.Version) bool {
	return isLaterMinor(v, versions[len(versions)-1].helmController)
}

func isLaterMinor(v *semver.Version, than string) bool {
	last := semver.MustParseGeneric(than)
	return v.AtLeast(semver.MajorMinor(last.Major(), last.Minor()+1))
}

// OldestServing returns the oldest target that a cluster with these "group/version" APIs may run, if it runs Flux v2.
// What is written for that target, a later one with the same APIs accepts.
func OldestServing(apis []string) (Target, bool) {
	var releaseVersions []string
	for _, v := range versions {
		for _, api := range v.addsAPIs[HelmRelease] {
			if slices.Contains(apis, HelmGroup+"/"+api) {
				releaseVersions = append(releaseVersions, api)
			}
		}
	}
	if len(releaseVersions) == 0 {
		return Target{}, false
	}
	newestGit := Newest().APIVersion(GitRepository)
	for _, v := range versions {
		// A dump shows only the versions of its objects, so the target may serve more than the cluster is seen to.
		served := v.served(HelmRelease)
		sameReleases := served[0] == releaseVersions[0] && slices.Contains(served, releaseVersions[len(releaseVersions)-1])
		if sameReleases && (v.APIVersion(GitRepository) == newestGit || !slices.Contains(apis, newestGit)) {
			return v.Target, true
		}
	}
	return Target{}, false
}

package fluxmodel

import (
	"crypto/sha256"
	"fmt"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// Identity is what Helm knows a release by.
type Identity struct {
	// Namespace gets the release's objects, and Storage its records.
	Name, Namespace, Storage string
}

const maxReleaseName = 53

// IdentityOf returns the Helm release that the target's helm-controller manages for a HelmRelease.
func IdentityOf(hr *helmv2.HelmRelease, target fluxapi.Target) Identity {
	name := hr.GetReleaseName()
	// The schema refuses a longer releaseName, so only a default name is ever shortened.
	if len(name) > maxReleaseName && hr.Spec.ReleaseName == "" && target.Has(fluxapi.ShortensReleaseName) {
		sum := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%s-%x", name[:40], sum[:6])
	}
	return Identity{Name: name, Namespace: hr.GetReleaseNamespace(), Storage: hr.GetStorageNamespace()}
}

// ReadIdentity returns the Helm release that an object of either Flux asks for, if it is applied to that namespace.
func ReadIdentity(o *inventory.Object, namespace string, target fluxapi.Target) Identity {
	spec := manifest.Get(o.Read(), "spec")
	if fluxapi.IsLegacy(o.ID) {
		return legacyIdentity(o.ID, namespace, spec)
	}
	hr := helmv2.HelmRelease{Spec: helmv2.HelmReleaseSpec{
		ReleaseName:      manifest.Str(spec, "releaseName"),
		TargetNamespace:  manifest.Str(spec, "targetNamespace"),
		StorageNamespace: manifest.Str(spec, "storageNamespace"),
	}}
	hr.Name, hr.Namespace = o.ID.Name, namespace
	return IdentityOf(&hr, target)
}

package inventory

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
)

// Scope says whether the objects of a kind have a namespace.
type Scope int

// The scopes.
const (
	UnknownScope Scope = iota
	Namespaced
	ClusterWide
)

// clusterKinds are Kubernetes' own kinds that have no namespace, of any version, and some of well-known add-ons.
var clusterKinds = strings.Fields(`APIService CertificateSigningRequest ComponentStatus CSIDriver CSINode CustomResourceDefinition
	DeviceClass FlowSchema GatewayClass IngressClass IPAddress MeshPolicy MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
	MutatingWebhookConfiguration Namespace Node PersistentVolume PodSecurityPolicy PriorityClass PriorityLevelConfiguration
	RuntimeClass ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
	ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass VolumeSnapshotClass VolumeSnapshotContent ConstraintTemplate`)

// Scopes holds those of the kinds that a repository's CRDs define.
type Scopes map[schema.GroupKind]Scope

// Scopes reads the repository's CRDs.
func (r *Repository) Scopes() Scopes {
	scopes := Scopes{}
	for _, o := range r.Objects {
		if o.ID.Kind != "CustomResourceDefinition" {
			continue
		}
		spec := manifest.Get(o.Read(), "spec")
		kind := schema.GroupKind{Group: manifest.Str(spec, "group"), Kind: manifest.Str(spec, "names", "kind")}
		scopes[kind] = Namespaced
		if manifest.Str(spec, "scope") == "Cluster" {
			scopes[kind] = ClusterWide
		}
	}
	return scopes
}

// Of returns the scope of an object's kind.
func (s Scopes) Of(id manifest.ID) Scope {
	group := id.Group()
	switch defined := s[schema.GroupKind{Group: group, Kind: id.Kind}]; {
	case defined != UnknownScope:
		return defined
	case slices.Contains(clusterKinds, id.Kind), strings.HasPrefix(id.Kind, "Cluster"), group == "constraints.gatekeeper.sh":
		return ClusterWide
	case !strings.Contains(group, "."), group == "networking.k8s.io", group == "rbac.authorization.k8s.io":
		return Namespaced
	case fluxapi.IsLegacy(id), fluxapi.IsFluxV2Group(group):
		return Namespaced
	}
	return UnknownScope
}

// Package kube reads and changes a cluster for the hand-over. It knows how each Flux marks objects and reports their
// status, and gives that in one form. It knows nothing of the journal, and raises no finding.
package kube

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/fluxapi"
)

// Object is untyped, since a cluster may serve any version of Flux's APIs.
type Object = unstructured.Unstructured

// Snapshot holds objects as they were read. One that does not exist is nil.
type Snapshot map[Ref]*Object

// The kinds that the hand-over names.
var (
	HelmRelease   = Kind{Group: fluxapi.HelmGroup, Kind: fluxapi.HelmRelease}
	Kustomization = Kind{Group: fluxapi.KustomizeGroup, Kind: "Kustomization"}
	Deployment    = Kind{Group: "apps", Kind: "Deployment"}
	StatefulSet   = Kind{Group: "apps", Kind: "StatefulSet"}
	Secret        = Kind{Kind: "Secret"}
)

// Kind is a kind in any version of its API.
type Kind = schema.GroupKind

// Ref names an object in any version of its API. With no name, it stands for all of its kind in the namespace.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// NewRef names an object of a kind.
func NewRef(kind Kind, namespace, name string) Ref {
	return Ref{kind.Group, kind.Kind, namespace, name}
}

// RefOf names an object.
func RefOf(o *Object) Ref {
	return NewRef(o.GroupVersionKind().GroupKind(), o.GetNamespace(), o.GetName())
}

// RefsOf names each of the objects.
func RefsOf(objects []*Object) (refs []Ref) {
	for _, o := range objects {
		refs = append(refs, RefOf(o))
	}
	return refs
}

// GroupKind returns the object's kind.
func (r Ref) GroupKind() Kind { return Kind{Group: r.Group, Kind: r.Kind} }

// Key is "namespace/name", or the name of an object that has no namespace.
func (r Ref) Key() string { return strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

// AnyName stands for every object of this kind and namespace.
func (r Ref) AnyName() Ref { return NewRef(r.GroupKind(), r.Namespace, "") }

func (r Ref) String() string {
	if fluxapi.IsLegacyGroup(r.Group) {
		return "legacy " + r.Kind + " " + r.Key()
	}
	return r.Kind + " " + r.Key()
}

// Field returns the value at a path, or nil.
func Field(o *Object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return value
}

// Text returns the string at a path, or "".
func Text(o *Object, path ...string) string {
	value, _ := Field(o, path...).(string)
	return value
}

// Int returns the number at a path, or 0.
func Int(o *Object, path ...string) int64 {
	value, _ := Field(o, path...).(int64)
	return value
}

// IsTrue reports whether the value at a path is true.
func IsTrue(o *Object, path ...string) bool { return Field(o, path...) == true }

// Items returns the mappings in the list at a path.
func Items(o *Object, path ...string) (items []*Object) {
	list, _ := Field(o, path...).([]any)
	for _, item := range list {
		fields, _ := item.(map[string]any)
		items = append(items, &Object{Object: fields})
	}
	return items
}

// Suspended reports whether Flux v2 has been told to leave an object alone.
func Suspended(o *Object) bool { return IsTrue(o, "spec", "suspend") }

// Decode fills in a typed object.
func Decode(o *Object, into any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, into)
}

// Replicas is what a Deployment's spec asks for. A Kustomization counts as 1, or as 0 if it is suspended.
func Replicas(o *Object) int64 {
	if o.GetKind() == Kustomization.Kind && !Suspended(o) {
		return 1
	}
	return Int(o, "spec", "replicas")
}

// Either Flux skips an object that has its annotation in the cluster, so neither can undo a stop.
const (
	SkipByFlux  = "kustomize.toolkit.fluxcd.io/reconcile"
	SkipByFluxd = "fluxcd.io/ignore"
)

// SyncChecksums are the annotations of which fluxd puts one on each object that it applies.
var SyncChecksums = []string{"fluxcd.io/sync-checksum", "flux.weave.works/sync-checksum"}

// SyncedByFluxd reports whether fluxd has applied an object.
func SyncedByFluxd(o *Object) bool {
	return slices.ContainsFunc(SyncChecksums, func(key string) bool { return o.GetAnnotations()[key] != "" })
}

// IgnoredByFluxd reports whether fluxd skips an object.
func IgnoredByFluxd(o *Object) bool {
	annotations := o.GetAnnotations()
	return annotations[SkipByFluxd] == "true" || annotations["flux.weave.works/ignore"] == "true"
}

// AppliedBy returns the Kustomization or the HelmRelease that applied an object, if one of that kind did.
func AppliedBy(kind Kind, o *Object) (Ref, bool) {
	labels := o.GetLabels()
	r := NewRef(kind, labels[kind.Group+"/namespace"], labels[kind.Group+"/name"])
	return r, r.Name != "" && r.Namespace != ""
}

// KustomizationsOf returns the Kustomizations that applied these objects, each once.
func KustomizationsOf(objects ...*Object) (all []Ref) {
	for _, o := range objects {
		if r, applied := AppliedBy(Kustomization, o); applied && !slices.Contains(all, r) {
			all = append(all, r)
		}
	}
	return all
}

// SourceOf reads the reference to a source at a path.
func SourceOf(o *Object, path ...string) Ref {
	field := func(name string) string { return Text(o, append(slices.Clone(path), name)...) }
	return Ref{fluxapi.SourceGroup, field("kind"), cmp.Or(field("namespace"), o.GetNamespace()), field("name")}
}

// SecretsOf returns the Secrets that a source or a Kustomization refers to. The object may be nil.
func SecretsOf(o *Object) (all []Ref) {
	if o == nil {
		return nil
	}
	for _, field := range []string{"secretRef", "certSecretRef", "proxySecretRef", "verify.secretRef", "decryption.secretRef"} {
		if name := Text(o, strings.Split("spec."+field+".name", ".")...); name != "" {
			all = append(all, NewRef(Secret, o.GetNamespace(), name))
		}
	}
	return all
}

package fluxsync

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var namespaceWritten = rules.Declare(rules.Rule{
	ID: "sync-namespace-written", Severity: report.Warning,
	Title:  "An object gets the namespace that fluxd filled in",
	Why:    "Flux v2 fills in none, and applies nothing of a Kustomization in which an object lacks one.",
	Remedy: "Check that the object is there. If it is in another, pass --default-namespace; if its kind has no namespace, remove the patch.",
})

// clusterKinds are Kubernetes' own kinds that have no namespace, of any version, and some of well-known add-ons.
var clusterKinds = strings.Fields(`APIService CertificateSigningRequest ComponentStatus CSIDriver CSINode CustomResourceDefinition
	DeviceClass FlowSchema GatewayClass IngressClass IPAddress MeshPolicy MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
	MutatingWebhookConfiguration Namespace Node PersistentVolume PodSecurityPolicy PriorityClass PriorityLevelConfiguration
	RuntimeClass ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
	ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass VolumeSnapshotClass VolumeSnapshotContent ConstraintTemplate`)

// lackingNamespace returns those of some objects that need a namespace and have none. An unknown kind is taken to need
// one, as the API server drops a namespace that is not needed.
func (s *sequel) lackingNamespace(objects []*inventory.Object) []*inventory.Object {
	scopes := map[[2]string]string{}
	for _, o := range s.now.Objects {
		if o.ID.Kind == "CustomResourceDefinition" {
			spec := manifest.Get(o.Read(), "spec")
			scopes[[2]string{manifest.Str(spec, "group"), manifest.Str(spec, "names", "kind")}] = cmp.Or(manifest.Str(spec, "scope"), "Namespaced")
		}
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *inventory.Object) bool {
		if o.ID.Namespace != "" || o.ID.Name == "" || o.ID.APIVersion == "" || strings.HasSuffix(o.ID.Group(), "config.k8s.io") {
			return true
		}
		if scope := scopes[[2]string{o.ID.Group(), o.ID.Kind}]; scope != "" {
			return scope == "Cluster"
		}
		return slices.Contains(clusterKinds, o.ID.Kind) || strings.HasPrefix(o.ID.Kind, "Cluster") || o.ID.Group() == "constraints.gatekeeper.sh"
	})
}

// surelyNamespaced reports whether the kind of an object that lacks a namespace is known to need one.
func (s *sequel) surelyNamespaced(o *inventory.Object) bool {
	return isBuiltIn(o.ID.Group()) || isAnyRelease(o) || slices.ContainsFunc(s.now.Objects, func(other *inventory.Object) bool {
		defines := other.ID.Kind == "CustomResourceDefinition" && manifest.Str(other.Read(), "spec", "names", "kind") == o.ID.Kind
		return defines || (other.ID.Kind == o.ID.Kind && other.ID.Group() == o.ID.Group() && other.ID.Namespace != "")
	})
}

// writeNamespaces edits the plain manifests in which one namespace is right for every reader.
func (s *sequel) writeNamespaces(clusters []*inventory.Cluster) {
	// Dividing a cluster raises findings, which count when its objects are written.
	found := len(s.found)
	var applied []*inventory.Object
	for _, c := range clusters {
		for _, u := range s.unitsOf(c) {
			applied = append(applied, u.objects...)
		}
	}
	s.found = s.found[:found]
	editor, done := edit.New(s.now.Tree), map[*manifest.Node]bool{}
	for _, o := range s.lackingNamespace(applied) {
		f := o.Origin.File
		if o.Overlay != nil || !s.surelyNamespaced(o) || done[o.Origin.Node] || edit.IsEncrypted(f) || s.now.Graph.Lists(f.Path) || !s.now.Selects(f.Path) ||
			slices.ContainsFunc(o.Clusters, func(c *inventory.Cluster) bool { return c.DefaultNamespace != o.Clusters[0].DefaultNamespace }) {
			continue
		}
		done[o.Origin.Node] = true
		metadata := manifest.Open(editor.Draft(f).Node(o.Origin.Node), "metadata")
		if manifest.Index(metadata, "namespace") >= 0 {
			manifest.Set(metadata, "namespace", manifest.String(o.Namespace()))
		} else {
			manifest.Insert(metadata, manifest.Index(metadata, "name")+1, manifest.StringPair("namespace", o.Namespace()))
		}
		s.add(namespaceWritten.At(f.Path, manifest.Line(o.Origin.Node, "metadata"), "%s %s is put in %s", o.ID.Kind, o.ID.Name, o.Namespace()))
	}
	if s.commit(editor, nil) != "" { // They all get patches then.
		s.found = s.found[:found]
	}
}

var contentHash = regexp.MustCompile(`-[a-z0-9]{10}$`)

// namespacePatches serves the objects whose files cannot say it: built, encrypted, shared with another
// default, or of a kind that may have no namespace.
func (s *sequel) namespacePatches(c *inventory.Cluster, u *unit) []*manifest.Node {
	var patches []*manifest.Node
	namespace := cmp.Or(c.DefaultNamespace, "default")
	for _, o := range s.lackingNamespace(u.objects) {
		target := selecting(o)
		// Kustomize counts an object with no namespace as one in default.
		target[len(target)-1] = manifest.StringPair("namespace", "default")
		if stem := contentHash.ReplaceAllString(o.ID.Name, ""); o.Origin.File == nil { // The hash is added after the patches.
			target[2] = manifest.StringPair("name", regexp.QuoteMeta(stem))
		}
		patches = append(patches, syncPatch(fmt.Sprintf("- op: add\n  path: /metadata/namespace\n  value: %q\n", namespace), target...))
		file, line := o.Position()
		s.add(namespaceWritten.At(file, line, "a patch of the Kustomization puts %s %s in %s", o.ID.Kind, o.ID.Name, namespace))
	}
	return patches
}

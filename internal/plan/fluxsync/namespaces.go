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
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

var namespaceWritten = rules.Declare(rules.Rule{
	ID: "sync-namespace-written", Severity: report.Warning, Scope: report.ScopeRepository,
	Title: "An object gets the namespace that fluxd filled in",
	Why:   "Flux v2 fills in none, and applies nothing of a Kustomization in which an object lacks one.",
	Remedy: "Check that the object is there. " +
		"If it is in another, pass --default-namespace; if its kind has no namespace, remove the patch.",
})

// lackingNamespace returns those of some objects that need a namespace and have none. An unknown kind is taken to need
// one, as the API server drops a namespace that is not needed.
func lackingNamespace(repo *inventory.Repository, objects []*inventory.Object) []*inventory.Object {
	scopes := repo.Scopes()
	return subset.Where(objects, func(o *inventory.Object) bool {
		isObject := o.ID.Name != "" && o.ID.APIVersion != "" && !strings.HasSuffix(o.ID.Group(), "config.k8s.io")
		return isObject && o.ID.Namespace == "" && scopes.Of(o.ID) != inventory.ClusterWide
	})
}

// surelyNamespaced reports whether the kind of an object that lacks a namespace is known to need one.
func surelyNamespaced(repo *inventory.Repository, o *inventory.Object) bool {
	defines := func(crd *inventory.Object) bool {
		return isCRD(crd) && manifest.Str(crd.Read(), "spec", "names", "kind") == o.ID.Kind
	}
	hasOne := func(other *inventory.Object) bool {
		return other.ID.Group() == o.ID.Group() && other.ID.Namespace != ""
	}
	return isBuiltIn(o.ID.Group()) || o.IsRelease() || slices.ContainsFunc(repo.OfKind("CustomResourceDefinition"), defines) ||
		slices.ContainsFunc(repo.OfKind(o.ID.Kind), hasOne)
}

// writeNamespaces edits the plain manifests that one cluster applies. Clusters that share one may have different
// defaults, and may move at different times.
func (s *stage) writeNamespaces(clusters []*inventory.Cluster) {
	var applied []*inventory.Object
	for _, c := range clusters {
		paths, _ := syncPathsOf(s.now, c) // Its findings count when the cluster's objects are written.
		applied = append(applied, objectsIn(paths)...)
	}
	var written findings
	editor, done := edit.New(s.now.Tree), map[*manifest.Node]bool{}
	for _, o := range lackingNamespace(s.now, applied) {
		f := o.Origin.File
		editable := o.Overlay == nil && !edit.IsEncrypted(f) && !s.now.Graph.Lists(f.Path) && s.now.Selects(f.Path)
		if !editable || done[o.Origin.Node] || len(o.Clusters) > 1 || !surelyNamespaced(s.now, o) {
			continue
		}
		done[o.Origin.Node] = true
		metadata := manifest.Open(editor.Draft(f).Node(o.Origin.Node), "metadata")
		if manifest.Index(metadata, "namespace") >= 0 {
			manifest.Set(metadata, "namespace", manifest.String(o.Namespace()))
		} else {
			manifest.Insert(metadata, manifest.Index(metadata, "name")+1, manifest.StringPair("namespace", o.Namespace()))
		}
		line := manifest.Line(o.Origin.Node, "metadata")
		written.add(namespaceWritten.At(f.Path, line, "%s %s is put in %s", o.ID.Kind, o.ID.Name, o.Namespace()))
	}
	if s.commit(editor, intent{}) == "" { // Otherwise they all get patches.
		s.findings = append(s.findings, written...)
	}
}

var contentHash = regexp.MustCompile(`-[a-z0-9]{10}$`)

// namespacePatches serves the objects whose files cannot say it: built, encrypted, shared with another
// cluster, or of a kind that may have no namespace.
func (s *clusterSync) namespacePatches(p *syncPath) (patches []*manifest.Node) {
	namespace := cmp.Or(s.DefaultNamespace, "default")
	for _, o := range lackingNamespace(s.now, p.objects) {
		id := idWhenPatched(o)
		// Kustomize counts an object with no namespace as one in default.
		id.Namespace = "default"
		if o.Origin.File == nil { // The hash is added after the patches.
			id.Name = contentHash.ReplaceAllString(id.Name, "")
		}
		patches = append(patches, patchOf(id, fmt.Sprintf("- op: add\n  path: /metadata/namespace\n  value: %q\n", namespace)))
		file, line := o.Position()
		s.add(namespaceWritten.At(file, line, "a patch of the Kustomization puts %s %s in %s", o.ID.Kind, o.ID.Name, namespace))
	}
	return patches
}

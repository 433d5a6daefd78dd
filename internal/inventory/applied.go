package inventory

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/subset"
)

// Document is a part of a file that goes into an object.
type Document struct {
	File *manifest.File
	Node *manifest.Node
	// Patch is nil unless a kustomization lists it as a patch.
	Patch *overlay.Body
}

// Line returns the line of one of its nodes in the file at File.Path.
func (d Document) Line(n *manifest.Node) int {
	if d.Patch != nil {
		return d.Patch.Line(n.Line)
	}
	return n.Line
}

// Documents returns an object's own document, and then the merge patches that Kustomize applies to it.
func (o *Object) Documents() []Document {
	if o.Origin.File == nil {
		return nil
	}
	all := []Document{{File: o.Origin.File, Node: o.Origin.Node}}
	if o.Built != nil {
		for _, step := range o.Built.Steps {
			if step.Patch != nil && !step.Patch.Body.IsJSON() {
				all = append(all, Document{step.Patch.Body.File, step.Patch.Body.Node, step.Patch.Body})
			}
		}
	}
	return all
}

// OldKustomizes returns the ranges of Kustomize with which fluxd built an object, or may have. It is empty for an object
// that fluxd applied as it stood.
func (r *Repository) OldKustomizes(o *Object) (all []fluxapi.OldKustomize) {
	if o.Overlay == nil || o.Overlay.Unbuilt {
		return nil
	}
	for _, c := range o.Clusters {
		tag := ""
		if c.Fluxd != nil {
			tag = c.Fluxd.Version
		}
		all = append(all, fluxapi.KustomizeOfFluxd(tag, r.usesKubectl(c, o.Overlay.Root))...)
	}
	return subset.SortedSet(all)
}

// BuiltByKubectl reports whether some cluster's fluxd builds a kustomization with `kubectl kustomize`.
func (r *Repository) BuiltByKubectl(k *overlay.Kustomization) bool {
	return slices.ContainsFunc(r.Clusters, func(c *Cluster) bool { return r.usesKubectl(c, k) })
}

func (r *Repository) usesKubectl(c *Cluster, k *overlay.Kustomization) bool {
	isKubectl := func(g *manifest.Node) bool { return strings.Contains(manifest.Str(g, "command"), "kubectl kustomize") }
	return slices.ContainsFunc(c.Paths, func(dir string) bool {
		config := r.fluxConfigFor(dir)
		return config != nil && slices.Contains(r.generated(dir), k) && slices.ContainsFunc(config.generators, isKubectl)
	})
}

// ReadAsYAML11 reports whether fluxd may have read an object with YAML 1.1's booleans and dates.
func (r *Repository) ReadAsYAML11(o *Object) bool {
	return !fluxapi.IsToolkit(o.ID) && !slices.Equal(r.OldKustomizes(o), []fluxapi.OldKustomize{fluxapi.Kustomize4})
}

// MergeAnnotation with the value "merge" keeps kustomize-controller from taking over the fields that kubectl has set.
const MergeAnnotation = "kustomize.toolkit.fluxcd.io/ssa"

// KeepsForeignFields reports whether an object's annotation has kustomize-controller leave alone what its manifest lacks.
func KeepsForeignFields(annotation string) bool {
	return slices.Contains([]string{"merge", "ignore", "ifnotpresent"}, strings.ToLower(annotation))
}

// Autoscalers holds those of a repository by what they scale.
type Autoscalers map[manifest.ID][]*Object

// Autoscalers lists them anew on each call.
func (r *Repository) Autoscalers() Autoscalers {
	scalers := Autoscalers{}
	for _, o := range r.Objects {
		if target := manifest.Get(o.Node(), "spec", "scaleTargetRef"); target != nil {
			kind := cmp.Or(manifest.Str(target, "kind"), "Deployment") // That is KEDA's default.
			id := manifest.ID{Kind: kind, Namespace: o.Namespace(), Name: manifest.Str(target, "name")}
			scalers[id] = append(scalers[id], o)
		}
	}
	return scalers
}

// Scaled returns those of some objects that leave their replicas to an autoscaler, and lack the MergeAnnotation.
func (scalers Autoscalers) Scaled(objects []*Object) []*Object {
	if len(scalers) == 0 {
		return nil
	}
	return subset.Where(objects, func(o *Object) bool {
		return slices.ContainsFunc(scalers[o.Unversioned()], o.SharesCluster) &&
			manifest.Lookup(o.Node(), "spec", "replicas").Key == nil &&
			!KeepsForeignFields(manifest.Str(o.Node(), "metadata", "annotations", MergeAnnotation))
	})
}

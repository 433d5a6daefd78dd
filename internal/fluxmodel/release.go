// Package fluxmodel says what the Helm Operator and each Flux v2 do with a release: its name for Helm, its chart, its
// values, the Helm that renders it and the settings that Helm runs with, and what becomes of the chart's output.
//
// It follows the controllers' source. It shares no reading of a release with the converter, so that package verify can
// catch the converter's mistakes with it.
package fluxmodel

import (
	"path"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// Release is what a controller asks Helm to deploy. ReadLegacy returns a whole one. A Flux v2 release refers to other
// objects for its chart, which the caller must find and pass to WithChart.
type Release struct {
	Object *inventory.Object
	Identity
	// Helm is "v2" or "v3" for a legacy release, or "" if nothing says which ran.
	Helm string
	// Target is the Flux that runs a Flux v2 release.
	Target fluxapi.Target
	Chart  Chart
	// Layers are the sources of values, weakest first. The inline values follow them.
	Layers []Layer
}

// Reference names an object within a cluster.
type Reference struct{ Kind, Namespace, Name string }

// ReferenceTo returns the name by which other objects refer to one.
func ReferenceTo(o *inventory.Object) Reference {
	return Reference{o.ID.Kind, o.Namespace(), o.ID.Name}
}

func (r Reference) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

// TargetOf returns the Flux that a repository is migrated to.
func TargetOf(r *inventory.Repository) fluxapi.Target {
	target, _ := fluxapi.ParseTarget(r.Config.FluxVersion) // The configuration was checked when it was read.
	return target
}

// RootedPath cleans a path that counts from the root of a source's artifact. As in Flux, it cannot lead above that root.
func RootedPath(parts ...string) string {
	return path.Join(".", path.Join("/", path.Join(parts...)))
}

// IsTrue reports whether a field is the boolean true.
func IsTrue(n *manifest.Node, field ...string) bool { return boolOr(false, n, field...) }

func boolOr(fallback bool, n *manifest.Node, field ...string) bool {
	if b, ok := manifest.Data(manifest.Get(n, field...)).(bool); ok {
		return b
	}
	return fallback
}

func intOr(fallback int64, n *manifest.Node, field ...string) int64 {
	if f, ok := manifest.Data(manifest.Get(n, field...)).(float64); ok {
		return int64(f)
	}
	return fallback
}

// Package packing says how a commit, or a Helm repository, becomes the chart that Helm renders.
//
// The Helm Operator cloned the repository and ran `helm dependency update` in the chart's folder. source-controller first
// archives the repository, which leaves files out, and then adds only the subcharts that are missing. This package
// holds those decisions, and package charts does the reading.
package packing

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/fluxapi"
)

// Packer is the Helm Operator or a source-controller, with the settings that decide what is in a chart. It is
// comparable. The zero value is an operator that takes a chart as it is committed.
type Packer struct {
	// Refresh is what an operator does about a Git chart's dependencies.
	Refresh Refresh
	// PrunesArchives is true for an operator with Helm 3.7, whose refresh deletes the archives that no dependency names.
	PrunesArchives bool
	// Helm2ByDefault is true if the operator's Helm is known only for a chart that Helm 2 refuses.
	Helm2ByDefault bool

	// Target is the Flux of a source-controller. It is zero for the operator.
	Target fluxapi.Target
	// Ignore is the GitRepository's spec.ignore.
	Ignore string
	// Submodules is its spec.recurseSubmodules.
	Submodules bool
	// Sparse holds the folders of spec.sparseCheckout, and Included those that spec.include fills, one on each line.
	Sparse, Included string
}

// Refresh is a way to get a chart's dependencies anew before each release.
type Refresh int

// The ways.
const (
	NoRefresh Refresh = iota
	// Build is `helm dependency build`, which keeps to a lock file. The first two generations ran it.
	Build
	// Update is `helm dependency update`, which takes the newest version in each range.
	Update
)

// SourceController returns the packer for a source with this spec, which may be nil.
func SourceController(target fluxapi.Target, spec map[string]any) Packer {
	// A field of the wrong type reads as unset. The API server refuses it, which package verify reports.
	p := Packer{Target: target}
	p.Ignore, _ = spec["ignore"].(string)
	p.Submodules, _ = spec["recurseSubmodules"].(bool)
	sparse, _, _ := unstructured.NestedStringSlice(spec, "sparseCheckout")
	p.Sparse = strings.Join(sparse, "\n")
	includes, _ := spec["include"].([]any)
	for _, item := range includes {
		include, _ := item.(map[string]any)
		dir, _ := include["toPath"].(string)
		if dir == "" {
			dir, _, _ = unstructured.NestedString(include, "repository", "name")
		}
		p.Included += dir + "\n"
	}
	return p
}

// IsFlux reports whether the packer is a source-controller.
func (p Packer) IsFlux() bool { return p.Target != fluxapi.Target{} }

// Failure is why source-controller builds no chart. The release then gets no upgrade at all.
type Failure struct{ Cause, Remedy string }

func (f *Failure) Error() string { return f.Cause }

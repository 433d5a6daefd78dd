// Package legacy reads the three generations of legacy release into one model, as the converter understands
// them. The generations are FluxHelmRelease, flux.weave.works/v1beta1 and helm.fluxcd.io/v1. Reading never fails: each
// field that the operator could not use becomes a Problem. The proof has a reading of its own, and must not use this one.
package legacy

import (
	"cmp"
	"path"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/manifest"
)

// Spec is what a legacy release asks for. A field that its generation does not have is unset.
type Spec struct {
	Generation int

	ReleaseName, TargetNamespace, HelmVersion string
	Timeout, MaxHistory                       *int64
	Wait, ResetValues                         *bool
	ForceUpgrade, SkipCRDs                    bool
	DisableOpenAPIValidation                  bool

	Chart Chart
	// Moved is nil unless the converter has put the place that movedCharts declares into Chart.
	Moved    *Moved
	Rollback Rollback
	Test     Test
	// ValuesFrom is in order of precedence, weakest first, so it starts with valueFileSecrets.
	ValuesFrom []ValuesRef
	// Values is a mapping, a list in the earliest releases, or nil.
	Values *manifest.Node

	// Problems are the fields that were not read.
	Problems []Problem
}

// Chart says where the chart is.
type Chart struct {
	Repository, Name, Version, PullSecret string
	Git, Ref, Path                        string
	SecretName, SecretNamespace           string
	SkipDepUpdate                         bool
	// GitPath is the first generation's folder under the operator's charts path.
	GitPath string
}

// Moved is what a move adds to a Chart.
type Moved struct {
	// From is where the operator found the chart.
	From config.Location
	// Secret is for the new source, and DroppedSecret is one that only the old source had.
	Secret, DroppedSecret string
	Insecure              bool
}

// Rollback is what happens after a failed upgrade.
type Rollback struct {
	Enable, Retry, Force         bool
	Wait, Recreate, DisableHooks *bool
	MaxRetries, Timeout          *int64
}

// Test is how the chart's tests run.
type Test struct {
	Enable, IgnoreFailures, Cleanup *bool
	Timeout                         *int64
}

// RefKind is where a ValuesRef reads from.
type RefKind string

// The kinds, by the key that introduces each, in the order in which the operator looks for them.
const (
	ConfigMap RefKind = "configMapKeyRef"
	Secret    RefKind = "secretKeyRef"
	URL       RefKind = "externalSourceRef"
	ChartFile RefKind = "chartFileRef"
)

// ValuesRef is one source of values.
type ValuesRef struct {
	Kind                            RefKind
	Name, Namespace, Key, URL, Path string
	Optional                        bool
	// List is "valueFileSecrets" or "valuesFrom", and Index its place there.
	List  string
	Index int
}

// ChartGeneration is the generation by whose rules Chart is read. A moved chart has the fields of the third.
func (s *Spec) ChartGeneration() int {
	if s.Moved != nil {
		return 3
	}
	return s.Generation
}

// FromGit reports whether the operator took the chart from Git. The third generation needs a path for that.
func (s *Spec) FromGit() bool {
	if s.Moved != nil {
		return s.Chart.Repository == ""
	}
	return s.Generation == 1 || (s.Chart.Git != "" && (s.Generation == 2 || s.Chart.Path != "" || s.Chart.Repository == ""))
}

// ChartName is the chart's name, or that of its folder.
func (s *Spec) ChartName() string {
	if s.FromGit() {
		return path.Base(s.Chart.Path + s.Chart.GitPath)
	}
	return s.Chart.Name
}

// Target is the namespace of the release's objects, and of its Helm 3 records.
func (s *Spec) Target(namespace string) string {
	return cmp.Or(s.TargetNamespace, namespace)
}

// HelmName is the name under which Helm keeps the release of the object with that namespace and name.
func (s *Spec) HelmName(namespace, name string) string {
	switch {
	case s.ReleaseName != "":
		return s.ReleaseName
	case s.Target(namespace) != namespace:
		return namespace + "-" + s.TargetNamespace + "-" + name
	default:
		return namespace + "-" + name
	}
}

// Waits reports whether installs and upgrades wait for the objects to be ready.
func (s *Spec) Waits() (install, upgrade bool) {
	if s.Generation < 3 {
		return false, s.Rollback.Enable
	}
	waits := s.Rollback.Enable || IsTrue(s.Test.Enable)
	if s.Wait != nil {
		waits = *s.Wait
	}
	return waits, waits
}

// IsTrue reports whether an optional field is set and true.
func IsTrue(b *bool) bool { return b != nil && *b }

// IsFalse reports whether an optional field is set and false.
func IsFalse(b *bool) bool { return b != nil && !*b }

package fluxapi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"fluxmigrate/internal/manifest"
)

// Target is a minor version of Flux v2. Its methods answer from the table in versions.go.
type Target struct {
	Name string
	// Kubernetes is the oldest version that `flux check` accepts.
	Kubernetes string
}

// Oldest returns the oldest target.
func Oldest() Target { return versions[0].Target }

// Newest returns the newest target, which is the default.
func Newest() Target { return versions[len(versions)-1].Target }

// Targets returns them all, oldest first.
func Targets() (all []Target) {
	for _, v := range versions {
		all = append(all, v.Target)
	}
	return all
}

var versionPattern = regexp.MustCompile(`^v?(\d+\.\d+)(\.\d+)?$`)

// ParseTarget reads a version such as "2.3" or "v2.3.1". The empty string is the newest.
func ParseTarget(text string) (Target, error) {
	if text == "" {
		return Newest(), nil
	}
	if m := versionPattern.FindStringSubmatch(text); m != nil && position(m[1]) >= 0 {
		return versions[position(m[1])].Target, nil
	}
	return Target{}, fmt.Errorf("%q is not a supported Flux version; use 0.41, or 2.0 to %s", text, Newest().Name)
}

func position(name string) int {
	return slices.IndexFunc(versions, func(v version) bool { return v.Name == name })
}

// history returns the rows up to the target's own.
func (t Target) history() []version { return versions[:position(t.Name)+1] }

// Has reports whether the target has a feature.
func (t Target) Has(f Feature) bool {
	for _, v := range slices.Backward(t.history()) {
		if slices.Contains(v.loses, f) {
			return false
		}
		if slices.Contains(v.gains, f) {
			return true
		}
	}
	return false
}

// Since returns the name of the first target with a feature.
func (f Feature) Since() string {
	return versions[slices.IndexFunc(versions, func(v version) bool { return slices.Contains(v.gains, f) })].Name
}

// Helm returns the version of Helm in the target's last patch release.
func (t Target) Helm() (version string) {
	for _, v := range t.history() {
		version = cmp.Or(v.helm, version)
	}
	return version
}

// KubernetesMinor returns the x of the oldest Kubernetes 1.x that the target runs on.
func (t Target) KubernetesMinor() int {
	minor, _ := ParseKubernetes(t.Kubernetes) // A test reads every row's.
	return minor
}

// APIVersion returns the newest API version in which the target serves a kind, with its group.
func (t Target) APIVersion(kind string) string {
	for _, v := range slices.Backward(t.history()) {
		if added := v.addsAPIs[kind]; len(added) > 0 {
			return groups[kind] + "/" + added[len(added)-1]
		}
	}
	return ""
}

// Serves reports whether the target serves a HelmRelease, HelmChart, HelmRepository or GitRepository in that version.
func (t Target) Serves(id manifest.ID) bool {
	return id.Group() == groups[id.Kind] && slices.Contains(t.served(id.Kind), id.Version())
}

// RunsOn reports whether what is written for the target works on the Flux of that name. A later one may have dropped its APIs.
func (t Target) RunsOn(name string) bool {
	if position(name) < position(t.Name) {
		return false
	}
	installed := versions[position(name)].Target
	for _, kind := range []string{HelmRelease, HelmChart, HelmRepository, GitRepository} {
		if !installed.Serves(manifest.ID{APIVersion: t.APIVersion(kind), Kind: kind}) {
			return false
		}
	}
	return true
}

// served returns the versions in which the target serves a kind, oldest first.
func (t Target) served(kind string) []string {
	var served []string
	for _, v := range t.history() {
		served = append(served, v.addsAPIs[kind]...)
		served = slices.DeleteFunc(served, func(api string) bool { return slices.Contains(v.dropsAPIs, api) })
	}
	return served
}

// LaterField is a field of a spec that came after some target.
type LaterField struct {
	// Path counts from the spec, with dots between the keys.
	Path string
	// Since names the first target that has the field.
	Since string
}

// LaterFields returns the fields of a kind that only later targets have.
func (t Target) LaterFields(kind string) []LaterField {
	var fields []LaterField
	for _, v := range versions[len(t.history()):] {
		for _, path := range v.addsFields[kind] {
			fields = append(fields, LaterField{Path: path, Since: v.Name})
		}
	}
	return fields
}

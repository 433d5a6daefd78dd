package fluxapi

import (
	"slices"
	"strings"
	"testing"

	semver "k8s.io/apimachinery/pkg/util/version"

	"fluxmigrate/internal/manifest"
)

func target(t *testing.T, name string) Target {
	t.Helper()
	found, err := ParseTarget(name)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestRowsAreInOrder(t *testing.T) {
	for i, v := range versions[1:] {
		earlier := versions[i]
		if !semver.MustParseGeneric(earlier.Name).LessThan(semver.MustParseGeneric(v.Name)) {
			t.Errorf("%s follows %s", v.Name, earlier.Name)
		}
		if !semver.MustParseGeneric(earlier.helmController).LessThan(semver.MustParseGeneric(v.helmController)) {
			t.Errorf("%s ships no newer helm-controller than %s", v.Name, earlier.Name)
		}
		if earlier.KubernetesMinor() == 0 || v.KubernetesMinor() < earlier.KubernetesMinor() {
			t.Errorf("%s needs Kubernetes %s, and %s needs %s", v.Name, v.Kubernetes, earlier.Name, earlier.Kubernetes)
		}
	}
}

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]string{"": Newest().Name, "v2.3.1": "2.3", "2.10": "2.10", "0.40": "", "2": "", "latest": ""} {
		if got, err := ParseTarget(text); got.Name != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q and %v, want %q", text, got.Name, err, want)
		}
	}
}

func TestFeaturesComeAndGo(t *testing.T) {
	for _, c := range []struct {
		feature    Feature
		has, lacks string
	}{
		{ChartRef, "2.3", "2.2"},
		{ChartRef, Newest().Name, "0.41"},
		{TakesOwnership, "2.4", "2.3"},
		{DisableTakeOwnership, "2.5", "2.4"},
		{RollbackRecreates, "2.7", "2.8"},
		{StrictImageSemver, "0.41", "2.7"},
	} {
		if !target(t, c.has).Has(c.feature) || target(t, c.lacks).Has(c.feature) {
			t.Errorf("%s should be in %s and not in %s", c.feature, c.has, c.lacks)
		}
	}
	if got := ChartRef.Since(); got != "2.3" {
		t.Errorf("chartRef came with %s, want 2.3", got)
	}
}

func TestAPIVersions(t *testing.T) {
	for _, c := range []struct{ flux, kind, newest, unserved string }{
		{"0.41", HelmRelease, "helm.toolkit.fluxcd.io/v2beta1", "helm.toolkit.fluxcd.io/v2beta2"},
		{"0.41", GitRepository, "source.toolkit.fluxcd.io/v1beta2", "source.toolkit.fluxcd.io/v1"},
		{"2.2", HelmChart, "source.toolkit.fluxcd.io/v1beta2", "source.toolkit.fluxcd.io/v1"},
		{"2.7", HelmRelease, "helm.toolkit.fluxcd.io/v2", "helm.toolkit.fluxcd.io/v2beta1"},
		{"2.8", HelmRepository, "source.toolkit.fluxcd.io/v1", "source.toolkit.fluxcd.io/v1beta2"},
		{"2.2", ImageUpdateAutomation, "image.toolkit.fluxcd.io/v1beta1", "image.toolkit.fluxcd.io/v1beta2"},
	} {
		flux := target(t, c.flux)
		if got := flux.APIVersion(c.kind); got != c.newest || !flux.Serves(manifest.ID{APIVersion: got, Kind: c.kind}) {
			t.Errorf("%s has %s in %s, want it served in %s", c.flux, c.kind, got, c.newest)
		}
		if flux.Serves(manifest.ID{APIVersion: c.unserved, Kind: c.kind}) {
			t.Errorf("%s serves %s in %s", c.flux, c.kind, c.unserved)
		}
	}
}

func TestLaterFields(t *testing.T) {
	chartRef := LaterField{Path: "chartRef", Since: "2.3"}
	if !slices.Contains(target(t, "2.2").LaterFields(HelmRelease), chartRef) {
		t.Error("2.2 has chartRef")
	}
	if slices.Contains(target(t, "2.3").LaterFields(HelmRelease), chartRef) {
		t.Error("2.3 lacks chartRef")
	}
}

func TestTargetOfACluster(t *testing.T) {
	for minor, want := range map[int]string{19: "", 21: "0.41", 25: "2.1", 29: "2.4", 34: "2.9", 35: "2.10"} {
		if got, _ := NewestOn(minor); got.Name != want {
			t.Errorf("Kubernetes 1.%d takes %q, want %q", minor, got.Name, want)
		}
	}
	for installed, want := range map[string]string{"v0.30.0": "0.41", "v2.3.7": "2.3", "v2.10.1": "2.10", "v9.0.0": Newest().Name} {
		if got := Nearest(semver.MustParseGeneric(installed)); got.Name != want {
			t.Errorf("Flux %s is nearest to %q, want %q", installed, got.Name, want)
		}
	}
	for controller, want := range map[string]string{"v0.30.0": "", "v0.35.0": "2.0", "v0.37.4": "2.2", "v1.7.1": "2.10", "v9.0.0": ""} {
		if got, _ := Shipping(semver.MustParseGeneric(controller)); got.Name != want {
			t.Errorf("helm-controller %s is in %q, want %q", controller, got.Name, want)
		}
	}
	for served, want := range map[string]string{
		"source/v1": "", "helm/v2beta1": "0.41", "helm/v2beta1 source/v1": "2.0", "helm/v2beta1 helm/v2beta2": "2.2",
		"helm/v2beta1 helm/v2": "2.3", "helm/v2beta2": "2.7", "helm/v2beta2 helm/v2": "2.7", "helm/v2": "2.8",
	} {
		apis := strings.Fields(strings.ReplaceAll(served, "/", ".toolkit.fluxcd.io/"))
		if got, _ := OldestServing(apis); got.Name != want {
			t.Errorf("%s are served since %q, want %q", served, got.Name, want)
		}
	}
}

package legacy

import (
	"slices"
	"strings"
	"testing"

	"fluxmigrate/internal/manifest"
)

const (
	first  = "apiVersion: helm.integrations.flux.weave.works/v1alpha2, kind: FluxHelmRelease"
	second = "apiVersion: flux.weave.works/v1beta1, kind: HelmRelease"
	third  = "apiVersion: helm.fluxcd.io/v1, kind: HelmRelease"
)

func read(t *testing.T, api, spec string) *Spec {
	t.Helper()
	f := manifest.Parse("", []byte("{"+api+", spec: {"+spec+"}}"))
	if f.Err != nil {
		t.Fatal(f.Err)
	}
	return Read(f.Docs[0])
}

func TestProblems(t *testing.T) {
	for _, tc := range []struct {
		api, spec string
		kind      ProblemKind
		message   string
	}{
		{third, "timout: 5", Ignored, `spec.timout is not a field (did you mean "timeout"?)`},
		{third, "version: '1'", Ignored, `did you mean "spec.chart.version"?`},
		{second, "wait: true", Ignored, "spec.wait is not a field of this API version"},
		{third, "valuesFrom: [{secretKeyRef: {name: a}, configMapKeyRef: {name: b}}]", Ignored, "[0].secretKeyRef was ignored"},
		{third, "wait: 'true'", WrongType, "spec.wait is a string, and must be true or false"},
		{third, "timeout: 5m", WrongType, "must be a number of seconds"},
		{third, "timeout: -1", WrongType, "out of range"},
		{third, "helmVersion: v4", WrongType, `must be "v2" or "v3"`},
		{third, "values: [a]", WrongType, "spec.values is a list, and must be a mapping"},
		{third, "valueFileSecrets: [{}]", WrongType, "names nothing to read"},
		{third, "chart: {version: 1.10}", WrongType, "is the number 1.1, though it is written 1.10"},
		{third, "chart: {version: 1.2}", Unquoted, "is the number 1.2"},
	} {
		got := read(t, tc.api, tc.spec).Problems
		if len(got) != 1 || got[0].Kind != tc.kind || !strings.Contains(got[0].Message, tc.message) {
			t.Errorf("{%s}: got %+v, want kind %d with %q", tc.spec, got, tc.kind, tc.message)
		}
	}
}

func TestValuesFromStartsWithValueFileSecrets(t *testing.T) {
	got := read(t, third, "valuesFrom: [{chartFileRef: {path: a, optional: true}}], valueFileSecrets: [{name: b}]").ValuesFrom
	want := []ValuesRef{
		{Kind: Secret, Name: "b", List: "valueFileSecrets"},
		{Kind: ChartFile, Path: "a", Optional: true, List: "valuesFrom"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestHelmName(t *testing.T) {
	for spec, want := range map[string]string{
		"":                                     "shop-cart",
		"targetNamespace: shop":                "shop-cart",
		"targetNamespace: web":                 "shop-web-cart",
		"targetNamespace: web, releaseName: a": "a",
	} {
		if got := read(t, third, spec).HelmName("shop", "cart"); got != want {
			t.Errorf("{%s}: got %s, want %s", spec, got, want)
		}
	}
}

func TestFromGitAndWaits(t *testing.T) {
	for _, tc := range []struct {
		api, spec                 string
		fromGit, install, upgrade bool
	}{
		{api: first, fromGit: true},
		{api: second, spec: "chart: {git: a, repository: b}", fromGit: true},
		{api: third, spec: "chart: {git: a, repository: b}"},
		{api: third, spec: "chart: {git: a, repository: b, path: c}", fromGit: true},
		{api: second, spec: "rollback: {enable: true}", upgrade: true},
		{api: third, spec: "test: {enable: true}", install: true, upgrade: true},
		{api: third, spec: "rollback: {enable: true}, wait: false"},
	} {
		s := read(t, tc.api, tc.spec)
		if install, upgrade := s.Waits(); s.FromGit() != tc.fromGit || install != tc.install || upgrade != tc.upgrade {
			t.Errorf("generation %d, {%s}: from Git %t, waits %t and %t", s.Generation, tc.spec, s.FromGit(), install, upgrade)
		}
	}
}

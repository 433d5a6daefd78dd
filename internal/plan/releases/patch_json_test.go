package releases

import (
	"slices"
	"testing"

	"fluxmigrate/internal/manifest"
)

func TestPointer(t *testing.T) {
	keys, text := []string{"metadata", "annotations", "fluxcd.io/a~1b"}, "/metadata/annotations/fluxcd.io~1a~01b"
	if manifest.Pointer(keys...) != text || !slices.Equal(pointerKeys(text), keys) {
		t.Errorf("got %q and %q", manifest.Pointer(keys...), pointerKeys(text))
	}
}

func TestKindOfOperation(t *testing.T) {
	for op, want := range map[string]opKind{
		"{op: add, path: /spec/values/a}":                       neutralOp,
		"{op: remove, path: /metadata/labels}":                  neutralOp,
		"{op: replace, path: /spec/chart/version}":              settingOp,
		"{op: test, path: /kind}":                               settingOp,
		"{op: replace, path: /spec}":                            unsupportedOp,
		"{op: copy, from: /spec/timeout, path: /spec/values/t}": unsupportedOp,
	} {
		if got := kindOfOperation(parseNode(t, op)); got != want {
			t.Errorf("%s is of kind %d, want %d", op, got, want)
		}
	}
}

func TestOperationsForAll(t *testing.T) {
	for name, tc := range map[string]struct {
		// have holds the settings of each release, and writes what all of them are to get.
		have         []string
		writes, want string
	}{
		"a new field":     {[]string{"{}"}, "{timeout: 60s}", "[{op: add, path: /spec/timeout, value: 60s}]"},
		"a changed field": {[]string{"{timeout: 1s}"}, "{timeout: 60s}", "[{op: replace, path: /spec/timeout, value: 60s}]"},
		"a removed field": {[]string{"{timeout: 1s}"}, "{timeout: null}", "[{op: remove, path: /spec/timeout}]"},
		"an absent field": {[]string{"{}"}, "{timeout: null}", "[]"},
		"two fields of a new mapping": {
			[]string{"{}"}, "{test.enable: true, test.timeout: 9s}", "[{op: add, path: /spec/test, value: {enable: true, timeout: 9s}}]",
		},
		"a field that one release lacks": {
			[]string{"{timeout: 1s}", "{}"}, "{timeout: 60s}", "[{op: add, path: /spec/timeout, value: 60s}]",
		},
		"a mapping that one release lacks": {[]string{"{test.timeout: 9s}", "{}"}, "{test.enable: true}", "[]"},
		"an item at the end": {
			[]string{"{valuesFrom: [{name: a}]}"}, "{valuesFrom: [{name: a}, {name: b}]}",
			"[{op: add, path: /spec/valuesFrom/-, value: {name: b}}]",
		},
		"an item at the start": {
			[]string{"{valuesFrom: [{name: a}]}"}, "{valuesFrom: [{name: b}, {name: a}]}",
			"[{op: add, path: /spec/valuesFrom/0, value: {name: b}}]",
		},
		"a renamed item": {
			[]string{"{valuesFrom: [{kind: Secret, name: a}]}"}, "{valuesFrom: [{kind: Secret, name: b}]}",
			"[{op: replace, path: /spec/valuesFrom/0/name, value: b}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var all []*release
			for _, text := range tc.have {
				r := &release{pass: releasePass{have: settings{}}}
				r.pass.have.apply(parseSettings(t, text))
				all = append(all, r)
			}
			got := manifest.Seq()
			for _, op := range operationsForAll(all, parseSettings(t, tc.writes)) {
				got.Content = append(got.Content, op.node())
			}
			if !manifest.Equal(got, parseNode(t, tc.want)) {
				t.Errorf("got\n%s", manifest.Encode(got))
			}
		})
	}
}

func parseSettings(t *testing.T, text string) settings {
	t.Helper()
	s := settings{}
	for _, f := range manifest.Fields(parseNode(t, text)) {
		s[f.Key.Value] = f.Value
	}
	return s
}

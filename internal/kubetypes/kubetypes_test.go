package kubetypes

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/manifest"
)

// object puts its fields from line 3 on.
func object(t *testing.T, apiVersion, kind, fields string) *manifest.Node {
	t.Helper()
	f := manifest.Parse("object.yaml", fmt.Appendf(nil, "apiVersion: %s\nkind: %s\n%s\n", apiVersion, kind, fields))
	if f.Err != nil {
		t.Fatal(f.Err)
	}
	return f.Docs[0]
}

func TestRepeats(t *testing.T) {
	for name, c := range map[string]struct {
		apiVersion, kind, fields string
		want                     []string
	}{
		"a variable is known by its name": {"apps/v1", "Deployment",
			"spec: {template: {spec: {containers: [{name: web, env: [{name: A, value: x},\n {name: B},\n {name: A, value: z}]}]}}}",
			[]string{"env: name=A, lines 3 and 5"}},
		"a port's protocol is TCP by default": {"v1", "Service", "spec: {ports: [{port: 53},\n {port: 53, protocol: TCP}]}",
			[]string{"ports: port=53, protocol=TCP, lines 3 and 4"}},
		"a finalizer is its own key": {"v1", "ConfigMap", "metadata: {finalizers: [keep,\n keep]}",
			[]string{"finalizers: keep, lines 3 and 4"}},
		"two protocols may share a port": {"v1", "Service", "spec: {ports: [{port: 53}, {port: 53, protocol: UDP}]}", nil},
		"arguments may repeat":           {"v1", "Pod", "spec: {containers: [{name: web, args: [-v, -v]}]}", nil},
		"a custom resource is not known": {"example.com/v1", "Service", "spec: {ports: [{port: 53}, {port: 53}]}", nil},
	} {
		var got []string
		for _, r := range Repeats(object(t, c.apiVersion, c.kind, c.fields)) {
			got = append(got, fmt.Sprintf("%s: %s, lines %d and %d", r.List, r.Key, r.First.Line, r.Item.Line))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestTextReadAsBoolean(t *testing.T) {
	for name, c := range map[string]struct {
		kind, fields string
		want         []string
	}{
		"entries of maps":          {"ConfigMap", "metadata: {labels: {a: yes}}\ndata: {b: off, c: 'on'}", []string{"yes", "off"}},
		"bytes are text":           {"Secret", "data: {a: no}", []string{"no"}},
		"text, but not a boolean":  {"Pod", "spec: {volumes: [{name: a, secret: {secretName: on, optional: yes}}]}", []string{"on"}},
		"a field of several types": {"Service", "spec: {ports: [{targetPort: no}]}", nil},
		"the status":               {"Pod", "status: {message: no}", nil},
		"an unknown field":         {"Pod", "spec: {colour: no}", nil},
	} {
		var got []string
		for _, word := range TextReadAsBoolean(object(t, "v1", c.kind, c.fields)) {
			got = append(got, word.Value)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

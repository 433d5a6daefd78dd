package fluxmodel

import (
	"testing"

	"fluxmigrate/internal/fluxapi"
)

type values = map[string]any

// byName reads each layer from a map of texts.
func byName(texts map[string]string) func(Layer) (string, bool) {
	return func(l Layer) (string, bool) {
		text, found := texts[l.Name]
		return text, found
	}
}

func TestComposeValues(t *testing.T) {
	layers := []Layer{
		{Name: "weak"}, {Name: "strong"}, {Name: "port", TargetPath: "db.port"},
		{Name: "absent", Optional: true}, {Name: "absent", Kind: ChartFile, Optional: true}, {Name: "list"}, {Name: "port", TargetPath: "a[x]"},
	}
	got, skipped := ComposeValues(layers, values{"db": values{"user": nil}}, fluxapi.Newest(), byName(map[string]string{
		"weak": "{db: {host: a, user: a, tls: yes}, zones: [a, b]}", "strong": "{db: {host: b}, zones: [c]}", "port": "5432", "list": "[]",
	}))
	expect(t, values{"db": values{"host": "b", "user": nil, "tls": true, "port": int64(5432)}, "zones": []any{"c"}}, got)
	expect(t, []Skipped{{layers[3], NotFound}, {layers[5], NotAMap}, {layers[6], BadTargetPath}}, skipped)
}

func TestQuotesKeepATargetPathAString(t *testing.T) {
	for text, want := range map[string]any{`1`: int64(1), `"1"`: "1", `'true'`: "true", `"a'`: `"a'`} {
		got, _ := ComposeValues([]Layer{{Name: "s", TargetPath: "tag"}}, nil, fluxapi.Newest(), byName(map[string]string{"s": text}))
		expect(t, values{"tag": want}, got)
	}
}

func TestValuesFilesReplaceTheDefaults(t *testing.T) {
	o := repository(t, release(fluxV2, "db", "valuesFrom: [{kind: Secret, name: login}], values: {c: inline}")).Objects[0]
	r, _ := Release{Object: o}.WithChart(node("valuesFiles: [./prod.yaml]"), nil)
	defaults, got, skipped := r.Compose(byName(map[string]string{"prod.yaml": "a: file", "login": "{b: secret, c: secret}"}))
	expect(t, values{"a": "file"}, defaults)
	expect(t, values{"b": "secret", "c": "inline"}, got)
	expect(t, nil, skipped)
}

func TestValueObjects(t *testing.T) {
	object := func(kind, name, rest string) string {
		return "{apiVersion: v1, kind: " + kind + ", metadata: {name: " + name + ", namespace: ops}, " + rest + "}"
	}
	r := repository(t, release(fluxV2, "db", ""),
		object(ConfigMap, "plain", "data: {k: text}"),
		object(Secret, "encoded", "data: {k: dGV4dA==}"),
		object(Secret, "both", "data: {k: b2xk}, stringData: {k: text}"),
		object(Secret, "encrypted", "stringData: {k: ENC}, sops: {}"),
		object(Secret, "other-key", "stringData: {j: text}"),
	)
	for _, o := range r.Objects[1:] {
		text, found := NewValueObjects(r).Read(r.Objects[0], Layer{Kind: o.ID.Kind, Namespace: "ops", Name: o.ID.Name, Key: "k"})
		want := o.ID.Name != "encrypted" && o.ID.Name != "other-key"
		if found != want || (found && text != "text") {
			t.Errorf("%s: got %q, %t", o.ID.Name, text, found)
		}
	}
}

func TestValueObjectsThatDisagreeAreNotRead(t *testing.T) {
	const head = "{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: ops}, data: "
	for second, want := range map[string]bool{"{k: a}}": true, "{k: b}}": false, "{j: a}}": false} {
		r := repository(t, release(fluxV2, "db", ""), head+"{k: a}}", head+second)
		_, found := NewValueObjects(r).Read(r.Objects[0], Layer{Kind: ConfigMap, Namespace: "ops", Name: "site", Key: "k"})
		expect(t, want, found)
	}
}

func TestTargetPathAgainstInlineValues(t *testing.T) {
	read := byName(map[string]string{"s": "path", "earlier": "db: {host: earlier}", "text": "[a,b]"})
	into := func(path string) Layer { return Layer{Name: "s", TargetPath: path} }
	for name, c := range map[string]struct {
		flux        string
		layers      []Layer
		user, other any
	}{
		"loses before 2.4":            {"2.3", []Layer{into("db.user")}, "inline", "inline"},
		"wins":                        {"2.4", []Layer{into("db.user")}, "path", "inline"},
		"loses at the top":            {"2.9", []Layer{into("other")}, "inline", "inline"},
		"loses in a map of two":       {"2.9", []Layer{{Name: "earlier"}, into("db.user")}, "inline", "inline"},
		"is literal where it says so": {"2.9", []Layer{{Name: "text", TargetPath: "db.user", Literal: true}}, "[a,b]", "inline"},
	} {
		t.Run(name, func(t *testing.T) {
			inline := values{"db": values{"user": "inline"}, "other": "inline"}
			got, _ := ComposeValues(c.layers, inline, target(t, c.flux), read)
			expect(t, []any{c.user, c.other}, []any{got["db"].(values)["user"], got["other"]})
			expect(t, values{"user": "inline"}, inline["db"].(values))
		})
	}
}

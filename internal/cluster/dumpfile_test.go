package cluster_test

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	hapi "k8s.io/helm/pkg/proto/hapi/release"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/tiller/tillertest"
)

func open(t *testing.T, text string) *cluster.Dump {
	t.Helper()
	dump, err := cluster.OpenDumps([]string{"-"}, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return dump
}

func TestDumpForms(t *testing.T) {
	record := tillertest.Secret("kube-system", tillertest.Revision("apps", "web", 1, hapi.Status_DEPLOYED))
	text := func(data []byte, err error) string {
		equal(t, nil, err)
		return string(data)
	}
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": []any{record}}
	one, asYAML, asJSON := text(yaml.Marshal(record)), text(yaml.Marshal(list)), text(json.MarshalIndent(list, "", "\t"))
	for name, c := range map[string]struct {
		text string
		line int
	}{
		"YAML list":    {asYAML, 3},
		"JSON list":    {asJSON, 4},
		"JSON twice":   {asJSON + "\n" + asJSON, 4},
		"typed list":   {strings.NewReplacer(`"kind": "Secret",`, "", `"List"`, `"SecretList"`).Replace(asJSON), 4},
		"documents":    {"---\n# empty\n---\n" + one + "---\n{apiVersion: v1, kind: List, items: []}\n", 4},
		"bare version": {strings.Replace(one, `"1"`, "1", 1), 1},
		"BOM and CRLF": {"\ufeff" + strings.ReplaceAll(asYAML, "\n", "\r\n"), 3},
		"joined BOMs":  {"\ufeff" + asYAML + "---\n\ufeff" + asYAML, 3},
		"UTF-16 LE":    {text(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(asYAML))), 3},
		"UTF-16 BE":    {text(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(asJSON))), 4},
	} {
		t.Run(name, func(t *testing.T) {
			dump := open(t, c.text)
			equal(t, map[string]any{"build": 1.0}, read(t, dump).V2[0].Values)
			found, err := dump.Record(t.Context(), cluster.Store{Namespace: "kube-system", Driver: cluster.Secrets}, "web.v1")
			equal(t, nil, err)
			equal(t, c.line, found.Line)
		})
	}
}

func TestBadDumps(t *testing.T) {
	const object = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"
	deep := strings.Repeat("[", 202) + strings.Repeat("]", 202)
	for text, want := range map[string]string{
		deep:         "stdin:1: it nests deeper than the limit",
		"a: " + deep: "stdin:1: it nests deeper than the limit",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 20) + "]": "stdin:2: its aliases expand past the limit",

		"":                               "stdin: the file is empty",
		"NAME   DATA\nweb.v1   1\n":      "stdin:1: not a Kubernetes object",
		"a: 1\nb: hunter2: x\n":          "stdin:2: not valid YAML",
		"a\x00:\x00 \x001\x00":           "stdin: not valid YAML or JSON in UTF-8, or in UTF-16 with a byte order mark",
		"a: *hunter2\n":                  "stdin: not valid YAML",
		"apiVersion: v1\nitems:\n- {}\n": "stdin:1: the list has no kind",
		"{apiVersion: v1, kind: SECRET, metadata: {name: a, labels: {OWNER: TILLER}}, data: {release: x}}": "stdin:1: Tiller's record a is a",
		object + object: `stdin:4: the key "apiVersion" is there twice`,
		object + "---\n" + object + "data: {release: hunter2}\n": "stdin:5: Secret /a differs from the one at stdin:1",
	} {
		_, err := cluster.OpenDumps([]string{"-"}, strings.NewReader(text))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

package verify

import (
	"testing"

	"fluxmigrate/internal/manifest"
)

func TestJSONHasTheDataWithoutNullsVariablesAndTheSkippedField(t *testing.T) {
	const text = `{z: &z [1, 010, 1.5, True, null, "${x}"], "q\"": "é\n", none: ~, later: "${x}", a: {<<: {b: *z}, skip: {c: 1}}, e: {}}`
	const want = `{"a":{"b":[1,8,1.5,true,null,null]},"e":{},"q\"":"é\n","z":[1,8,1.5,true,null,null]}`
	root := manifest.Parse("", []byte(text)).Docs[0]
	if got, err := appendJSON(nil, root, manifest.Lookup(root, "a", "skip")); string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := appendJSON(nil, manifest.Parse("", []byte("[{a: .inf}, 1]")).Docs[0], manifest.Field{}); err == nil {
		t.Error("infinity is encoded")
	}
}

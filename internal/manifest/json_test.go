package manifest

import (
	"encoding/json"
	"testing"
)

func TestJSONReadsTheSameAsYAML(t *testing.T) {
	const text = "a\u007fb\u0085c\u0099d\uffff😀"
	raw, err := JSON(json.RawMessage(`{"title": "` + text + `"}`))
	if f := Parse("", raw); err != nil || f.Err != nil || Str(f.Docs[0], "title") != text {
		t.Errorf("got %s, %v", raw, err)
	}
}

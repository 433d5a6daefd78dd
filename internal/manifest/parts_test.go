package manifest

import (
	"reflect"
	"strings"
	"testing"
)

// checkParts cuts wherever it may, and needs the same outcome as from the whole text.
func checkParts(t *testing.T, text string) {
	t.Helper()
	var whole, joined []*Node
	var wholeSize, joinedSize Size
	wholeErr := eachDocument(text, &wholeSize, func(root *Node) { whole = append(whole, root) })
	joinedErr := eachDocumentInParts(text, 1, &joinedSize, func(root *Node) { joined = append(joined, root) })
	if !reflect.DeepEqual(wholeErr, joinedErr) || (wholeErr == nil && (wholeSize != joinedSize || !reflect.DeepEqual(whole, joined))) {
		t.Fatalf("in parts, %q is read otherwise: %v, %v", text, joinedErr, wholeErr)
	}
}

func TestPartsAreReadLikeTheWhole(t *testing.T) {
	const next = "\n---\napiVersion: v1\n"
	for text, want := range map[string]int{
		"a: 1" + next + "b: 2" + next:                     3,
		strings.ReplaceAll("a: 1"+next, "\n", "\r\n"):     2,
		"# head\na: \"x\u2028y\"\nb: 2" + next + "# foot": 2,
		"a: |\n  b: c" + next:                             2,
		"a: &x 1" + next + "b: *x\n":                      2,
		"a: \"b\n  c: d" + next + "\"":                    2,
		"a: 1" + next + "b: [" + next:                     3,
		"a: 1\n# b: 2" + next:                             1,
		"a: 1\n---\n# b\napiVersion: v1\n":                1,
		"a: 1\n---" + next:                                1,
	} {
		if got := len(splitDocuments(text, 1)); got != want {
			t.Errorf("%q has %d parts, want %d", text, got, want)
		}
		checkParts(t, text)
	}
	for _, text := range awkward {
		checkParts(t, text+"\nlast: 1"+next+text)
	}
}

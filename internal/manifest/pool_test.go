package manifest

import (
	"reflect"
	"testing"
)

func TestSharedKeysChangeNothingThatIsRead(t *testing.T) {
	var pool Pool
	texts := []string{
		"a: 1\nb: {c: x}\n", "a: 1\nb: {c: x}\n", "# above\na: 1\n", "\na: 1\n", "\n'a': 1\n", "a: # beside\n  c: 1\n", "a:\n c: 1\n",
	}
	var files []*File
	for _, text := range texts {
		shared := ParseShared("", []byte(text), &pool)
		if own := parse(t, text); !reflect.DeepEqual(shared.Docs, own.Docs) {
			t.Errorf("%q is read otherwise", text)
		}
		files = append(files, shared)
	}
	if Get(files[0].Docs[0], "a") == Get(files[1].Docs[0], "a") {
		t.Error("two files share a value")
	}
	first, second := ParseShared("", []byte("only: 1"), &pool), ParseShared("", []byte("only: 2"), &pool)
	if first.Docs[0].Content[0] != second.Docs[0].Content[0] {
		t.Error("two files do not share a key")
	}
}

func TestEqualResultsAreStillDifferentObjects(t *testing.T) {
	var pool Pool
	seen := map[*Node]bool{}
	for range 3 {
		f := parse(t, "kind: List\nitems: []\n")
		d := f.Edit()
		Set(d.Node(f.Docs[0]), "items", Seq(Map(StringPair("kind", "Thing"), Pair("metadata", Map(StringPair("name", "a"))))))
		result, problems := d.SharedResult(&pool)
		if problems != nil {
			t.Fatal(problems)
		}
		seen[result.Objects()[0].Node], seen[result.Docs[0]] = true, true
	}
	if len(seen) != 6 {
		t.Errorf("three documents and their three objects have %d nodes", len(seen))
	}
}

package merge

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/manifest"
)

func object(name, rest string) string {
	return "apiVersion: v1\nkind: Thing\nmetadata:\n  name: " + name + "\n" + rest
}

func TestOneFile(t *testing.T) {
	for name, c := range map[string]struct{ base, edited, fresh, want, conflict string }{
		"lines that touch":         {"a: 1\nb: 1\n", "a: 2\nb: 1\n", "a: 1\nb: 2\n", "a: 2\nb: 2\n", ""},
		"one line of flow style":   {"m: {a: 1, b: 1}\n", "m: {a: 2, b: 1}\n", "m: {a: 1, b: 2}\n", "m: {a: 2, b: 2}\n", ""},
		"a comment on a new value": {"a: 1\n", "a: 1 # why\n", "a: 2\n", "a: 2 # why\n", ""},
		"a value under a comment":  {"a: 1\n", "a: 2\n", "a: 1 # why\n", "a: 2 # why\n", ""},
		"the same new key":         {"a: 1\nb: 1\n", "c: 1\na: 1\nb: 1\n", "a: 1\nb: 2\nc: 1\n", "a: 1\nb: 2\nc: 1\n", ""},
		"a new null":               {"a: 1\n", "a: 1\nb:\n", "a: 2\n", "a: 2\nb:\n", ""},
		"files of a kustomization": {"r:\n- a\n", "r:\n- a\n- b\n", "r:\n- a\n- c\n", "r:\n- a\n- c\n- b\n", ""},
		"lines of a block":         {"t: |\n  a\n  b\n", "t: |\n  A\n  b\n", "t: |\n  a\n  B\n", "t: |\n  A\n  B\n", ""},
		"CRLF":                     {"a: 1\r\nb: 1\r\n", "a: 2\r\nb: 1\r\n", "a: 1\r\nb: 2\r\n", "a: 2\r\nb: 2\r\n", ""},
		"an anchor": {
			"a: &x 1\nb: *x\nc: 1\n", "a: &x 2\nb: *x\nc: 1\n", "a: &x 1\nb: *x\nc: 2\n", "a: &x 2\nb: *x\nc: 2\n", "",
		},
		"a new order of named items": {
			"l: [{name: a, v: 1}, {name: b}]\n", "l: [{name: b}, {name: a, v: 1}]\n", "l: [{name: a, v: 2}, {name: b}]\n",
			"l: [{name: b}, {name: a, v: 2}]\n", "",
		},
		"one setting": {
			"a: 1\nb: 1\nc: 1\n", "a: 2\nb: 2 # why\nc: 1\n", "a: 1\nb: 3\nc: 3\n",
			"a: 2\n<<<<<<< e\nb: 2 # why\n=======\nb: 3\n>>>>>>> f\nc: 3\n", "b",
		},
		"one new key in two places": {"a: 1\n", "b: 1\na: 1\n", "a: 1\nb: 2\n", "", "b"},
		"a change below a deletion": {
			"m:\n  a: 1\nz: 1\n", "m:\n  a: 2\nz: 1\n", "z: 1\n", "<<<<<<< e\nm:\n  a: 2\n=======\n>>>>>>> f\nz: 1\n", "m",
		},
		"two new arguments": {"m:\n  l: [a]\n", "m:\n  l: [a, x=1]\n", "m:\n  l: [a, x=2]\n", "", "m.l"},
	} {
		r := Trees(Files{"f": []byte(c.base)}, Files{"f": []byte(c.edited)}, Files{"f": []byte(c.fresh)})["f"]
		var settings []string
		for _, conflict := range r.Conflicts {
			settings = append(settings, conflict.Setting)
		}
		got := string(r.Marked("e", "f"))
		if (c.want != "" && got != c.want) || !slices.Equal(settings, strings.Fields(c.conflict)) {
			t.Errorf("%s: got conflicts %q in\n%s", name, settings, got)
		}
		if strings.Contains(got, "<<<<<<<") != (c.conflict != "") {
			t.Errorf("%s: the markers are wrong in\n%s", name, got)
		}
	}
}

func TestTwoNewCommentsOnOneLineConflict(t *testing.T) {
	r := Trees(Files{"f": []byte("a: 1\n")}, Files{"f": []byte("a: 1 # x\n")}, Files{"f": []byte("a: 1 # y\n")})["f"]
	if got := string(r.Marked("e", "f")); got != "<<<<<<< e\na: 1 # x\n=======\na: 1 # y\n>>>>>>> f\n" || r.Conflicts[0].Kind != Comments {
		t.Errorf("got %v in\n%s", r.Conflicts, got)
	}
}

func TestDocumentsMove(t *testing.T) {
	one, two, mine, extra := object("one", "v: 1\n"), object("two", "v: 1\n"), object("one", "v: 1 # mine\n"), object("extra", "")
	type texts = map[string]string
	for name, c := range map[string]struct {
		base, edited, fresh, want texts
		conflicts                 int
	}{
		"to another file": {
			texts{"a": one + "---\n" + two}, texts{"a": mine + "---\n" + two}, texts{"a": two, "b": one}, texts{"a": two, "b": mine}, 0,
		},
		"by hand": {texts{"a": one}, texts{"b": one}, texts{"a": mine}, texts{"b": mine}, 0},
		"with a new neighbour": {
			texts{"a": one}, texts{"a": one + "---\n" + extra}, texts{"b": one}, texts{"b": one + "---\n" + extra}, 0,
		},
		"each with its folder": {
			texts{"x/a": one, "y/a": one}, texts{"x/a": one, "y/a": mine},
			texts{"e/x/a": one, "e/y/a": one}, texts{"e/x/a": one, "e/y/a": mine}, 0,
		},
		"to either of two": {texts{"a": one}, texts{"a": mine}, texts{"b": one, "c": one}, texts{"a": mine, "b": one, "c": one}, 1},
		"deleted":          {texts{"a": one, "b": two}, texts{"a": one}, texts{"b": two}, texts{}, 0},
		"deleted, edited":  {texts{"a": one}, texts{"a": mine}, texts{}, texts{"a": mine}, 1},
	} {
		files := func(all texts) Files {
			files := Files{}
			for name, text := range all {
				files[name] = []byte(text)
			}
			return files
		}
		got, conflicts := texts{}, 0
		for file, r := range Trees(files(c.base), files(c.edited), files(c.fresh)) {
			conflicts += len(r.Conflicts)
			if r.Edited != nil {
				got[file] = string(r.Edited)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" || conflicts != c.conflicts {
			t.Errorf("%s: %d conflicts\n%s", name, conflicts, diff)
		}
	}
}

// Whatever the files hold, a version that changed nothing gives the other one byte for byte.
func TestOneSideAloneWins(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"---\n", "--- # part\n", "# note\n", "\n", "a: [\n", "- x\n", "z: 1", "\r\n"}
	for i := range 4 {
		parts = append(parts, "---\n"+object(fmt.Sprint("n", i%3), fmt.Sprintf("v: %d\n", i)), object(fmt.Sprint("n", i), ""))
	}
	generate := func() Files {
		files := Files{}
		for _, name := range []string{"a", "b", "c"}[random.IntN(3):] {
			files[name] = []byte{}
			for range random.IntN(5) {
				files[name] = append(files[name], parts[random.IntN(len(parts))]...)
			}
		}
		return files
	}
	for range 1000 {
		base, other := generate(), generate()
		for _, results := range []map[string]*Result{Trees(base, base, other), Trees(base, other, base), Trees(base, other, other)} {
			for name, r := range results {
				if len(r.Conflicts) > 0 || !Same(r.Fresh, other[name]) {
					t.Fatalf("%s is %q, from\n%q\n%q", name, r.Fresh, base, other)
				}
			}
		}
	}
}

func TestFile(t *testing.T) {
	parse := func(text string) *manifest.File { return manifest.Parse("f", []byte(text)) }
	merged, conflicts := File("f", parse("a: 1\nb: 1\n"), parse("a: 2\nb: 1\n"), parse("a: 3\nb: 3\n"))
	if merged.Text() != "a: 2\nb: 3\n" || !slices.Equal(conflicts, []Conflict{{Document: "the file", Setting: "a"}}) {
		t.Errorf("got %v in\n%s", conflicts, merged.Text())
	}
	if merged, _ := File("f", parse("a: 1\n"), parse("a: 1\n"), nil); merged != nil {
		t.Errorf("a deleted file stays: %s", merged.Text())
	}
}

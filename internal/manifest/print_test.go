package manifest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func parse(t *testing.T, text string) *File {
	t.Helper()
	f := Parse("test.yaml", []byte(text))
	if f.Err != nil {
		t.Fatal(f.Err)
	}
	return f
}

func rename(m *Node, from, to string) { m.Content[Index(m, from)*2].Value = to }

func TestEdits(t *testing.T) {
	for _, c := range []struct {
		name, before, after string
		edit                func(d *Draft, root *Node)
	}{
		{
			"a scalar keeps its quotes, spacing and comment",
			"a:   'old'    #why\nb: \"x\"\n", "a:   'it''s'    #why\nb: \"y\"\n",
			func(_ *Draft, r *Node) { Set(r, "a", String("it's")); Set(r, "b", String("y")) },
		},
		{
			"a string that reads as something else is quoted",
			"a: x\n", "a: \"1.10\"\nb: \"no\"\nc: \"2020-01-02\"\nd: \"1:30\"\ne: \"*\"\n",
			func(_ *Draft, r *Node) {
				for i, s := range []string{"1.10", "no", "2020-01-02", "1:30", "*"} {
					Set(r, string(rune('a'+i)), String(s))
				}
			},
		},
		{
			"new entries follow the file's indent and line ending",
			"a:\r\n    b:\r\n    -   c: 1\r\n", "a:\r\n    b:\r\n    -   c: 1\r\nd:\r\n    e:\r\n    -   f: 2\r\n        g: 3\r\n",
			func(_ *Draft, r *Node) {
				Set(r, "d", Map(Pair("e", Seq(Map(Pair("f", Int(2)), Pair("g", Int(3)))))))
			},
		},
		{
			"comments move with their key",
			"a: 1\n# above\nb: | # beside\n  text\n\n  more\nc: 3\n", "a: 1\nc: 3\nd:\n  # above\n  e: | # beside\n    text\n\n    more\n",
			func(_ *Draft, r *Node) { rename(r, "b", "e"); Set(r, "d", Map(Take(r, "e"))) },
		},
		{
			"comments of a removed key stay in its place",
			"a:\n  x: 1\n\n  # above\n  b: # beside\n    c: 1 # inside\n  d: 2\n", "a:\n  x: 1\n\n  # above\n  # beside\n  # inside\n  d: 2\n",
			func(_ *Draft, r *Node) { Take(Get(r, "a"), "b") },
		},
		{
			"the comment of a removed last key stays at the end",
			"a: 1\nb: 2 # last\n---\nc: 3\n", "a: 1\n# last\n---\nc: 3\n",
			func(_ *Draft, r *Node) { Take(r, "b") },
		},
		{
			"disabled values stay with their parent",
			"values:\n  a: 1\n  # b: 2\n", "values:\n  a: 1\n  # b: 2\nnew: true\n",
			func(_ *Draft, r *Node) { Set(r, "new", Bool(true)) },
		},
		{
			"an overridden key becomes a comment",
			"a:\n  b:\n    c: 1 # one\n  b: 2\n", "a:\n  # b:\n  #   c: 1 # one\n  b: 2\n",
			func(d *Draft, r *Node) { d.Disable(Respell(r).Overridden[0].Key) },
		},
		{
			"a wrapper in an item goes",
			"l:\n- ref: # wrapper\n    name: a # name\n", "l:\n- kind: Secret # wrapper\n  name: a # name\n",
			func(_ *Draft, r *Node) {
				item := Items(r, "l")[0]
				name := Take(Get(item, "ref"), "name")
				rename(item, "ref", "kind")
				Set(item, "kind", String("Secret"))
				Insert(item, 1, name)
			},
		},
		{
			"brackets keep their spacing when a scalar changes",
			"a: [on,off ,  'on']\n", "a: [true,false ,  'on']\n",
			func(_ *Draft, r *Node) { Respell(r) },
		},
		{
			"a comment inside changed brackets moves above them",
			"a: {\n  b: 1, # one\n  c: [1,2],\n  } # end\n", "# one\na: {\n  c: [1,2]\n} # end\n",
			func(_ *Draft, r *Node) { Take(Get(r, "a"), "b") },
		},
		{
			"JSON stays JSON",
			"{\n    \"a\": {\n        \"b\": [1,  2]\n    }\n}", "{\n    \"a\": {\n        \"b\": [1,  2],\n        \"c\": {\n            \"d\": \"e\"\n        }\n    }\n}",
			func(_ *Draft, r *Node) { Set(Get(r, "a"), "c", Map(StringPair("d", "e"))) },
		},
		{
			"a block of lines keeps its indent",
			"p: |- # ops\n    - a\n", "p: |- # ops\n    - b\n    - c\n",
			func(_ *Draft, r *Node) { Set(r, "p", Literal("- b\n- c")) },
		},
		{
			"a new document goes before the next one's introduction",
			"kind: A\nk: |\n  x\n\n# about B\n---\nkind: B", "kind: A\nk: |\n  x\n\n---\nkind: New\n# about B\n---\nkind: B",
			func(d *Draft, _ *Node) { d.AddAfter(d.file.Objects()[0], Map(StringPair("kind", "New"))) },
		},
		{
			"nothing follows a block scalar that has no line break",
			"# head\nkind: A\nk: |\n  x", "# head\nkind: New\n---\nkind: A\nk: |\n  x",
			func(d *Draft, _ *Node) { d.AddAfter(d.file.Objects()[0], Map(StringPair("kind", "New"))) },
		},
		{
			"a new object joins a List",
			"kind: List\nitems:\n- kind: A\n# B\n- kind: B\n", "kind: List\nitems:\n- kind: A\n- kind: New\n# B\n- kind: B\n",
			func(d *Draft, _ *Node) { d.AddAfter(d.file.Objects()[0], Map(StringPair("kind", "New"))) },
		},
		{
			"a removed document leaves its comments",
			"---\nkind: A # a\n---\nkind: B\n", "# a\n---\nkind: B\n",
			func(d *Draft, _ *Node) { d.Remove(d.file.Objects()[0]) },
		},
		{
			"a byte order mark stays",
			"\ufeffä: ö # ü\n", "\ufeffä: x # ü\n",
			func(_ *Draft, r *Node) { Set(r, "ä", String("x")) },
		},
		{
			"UTF-16 stays",
			"\xff\xfea\x00:\x00 \x001\x00\n\x00", "\xff\xfea\x00:\x00 \x002\x00\n\x00",
			func(_ *Draft, r *Node) { Set(r, "a", Int(2)) },
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := parse(t, c.before)
			d := f.Edit()
			c.edit(d, d.Node(f.Docs[0]))
			got, err := d.Result()
			if err != nil {
				t.Fatalf("%v\n%s", err[0], f.Text())
			}
			if diff := cmp.Diff(c.after, string(got.Bytes())); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnAnchorInUseMovesToItsFirstAlias(t *testing.T) {
	for text, want := range map[string]string{
		"a: &v 1\nb: *v\n":                            "b: 1\n",
		"a: &v '1'\nb: *v # one\nc: [*v]\n":           "b: &v '1' # one\nc: [*v]\n",
		"a: &v {x: 1}\nb:\n  <<: *v\n  y: 2\nc: *v\n": "b:\n  <<: &v\n    x: 1\n  y: 2\nc: *v\n",
		"a: &v\n  x: &w 1\nb:\n  - *w\nc: *v\n":       "b:\n  - 1\nc:\n  x: 1\n",
	} {
		f := parse(t, text)
		d := f.Edit()
		Take(d.Node(f.Docs[0]), "a")
		if got, err := d.Result(); err != nil || got.Text() != want {
			t.Errorf("%q: got %+v, %v; want %q", text, got, err, want)
		}
	}
}

func TestRemovingAnAnchorOfAnotherDocumentFails(t *testing.T) {
	f := parse(t, "a: &v 1\n---\nb: *v\n")
	d := f.Edit()
	Take(d.Node(f.Docs[0]), "a")
	if _, err := d.Result(); err == nil {
		t.Fatal("the second document lost its anchor")
	}
}

// checkReprint reprints a file with no edit, and then with a key added to every block mapping, which makes the printer
// take each of them apart. Apart from those keys, no byte may change.
func checkReprint(t *testing.T, f *File, raw []byte) {
	t.Helper()
	const probe = "zz-probe"
	d := f.Edit()
	for _, doc := range f.Docs {
		d.Node(doc)
	}
	got, err := d.Result()
	if err != nil {
		t.Fatalf("%s: %v\n%s", f.Path, err[0], f.Text())
	}
	if diff := cmp.Diff(string(raw), string(got.Bytes())); diff != "" {
		t.Fatalf("%s changed with no edit:\n%s", f.Path, diff)
	}
	for _, doc := range f.Docs {
		Walk(d.Node(doc), func(n *Node) {
			if IsMap(n) && isBlockCollection(n) && len(n.Content) > 2 {
				Insert(n, 1, Pair(probe, Int(1)))
			}
		})
	}
	if got, err = d.Result(); err != nil {
		t.Fatalf("%s: %v\n%s", f.Path, err[0], f.Text())
	}
	probeLine := regexp.MustCompile(` *` + probe + `: 1(\r\n|\r|\n)`)
	if diff := cmp.Diff(f.Text(), probeLine.ReplaceAllString(got.Text(), "")); diff != "" {
		t.Errorf("%s changed beside the edit:\n%s", f.Path, diff)
	}
}

var awkward = []string{
	"",
	"# only a comment",
	"---\n...\n--- # c\n\n\na: 1\nb:   \n  # x\n  c:   1  \n\n  d: ~\n...\n",
	"\"a\" : &x  # c\n  b: !!str 1\n  c:\nd: *x\n",
	"a: 1\r\nb:\r\n  - x: 1\n    y: 2\r\n  -\r\n    x: 1\r\n    y: 2\r\n  - - p: 1\r\n      q: 2\r\n",
	"a: 1\rb:\r  c: 1\r  d: 2\r",
	"a: >-\n\n  one\n    two\n\n # c\nb: |2+\n     x\n  y\n\n\nc: \"x\\\"\n  # y\"\nd: 'it''s\n\n  z'\ne: one\n  two # c\nf: |\n  end",
	"a: {b: [1, {c: d}, e: f], ? g, h: } # c\ni: [\n  1, # one\n]\nj: {}\n",
	"  a: 1\n  b:\n# c\n      c: 1\t# tab\n      d: \"x\u2028y\"\n  é: 🚀 # r\n  f: 1\n",
	"- op: add\n  path: /a\n# c\n- # d\n  op: remove\n  path: /b\n",
}

func TestReprintChangesNothingElse(t *testing.T) {
	for _, text := range awkward {
		checkReprint(t, parse(t, text), []byte(text))
	}
}

func TestSyntaxErrorsNameTheLine(t *testing.T) {
	bomb := "a: &a [1,1,1,1,1,1,1,1,1,1]\n"
	for _, name := range "bcdefgh" {
		bomb += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+",", 10) + "]\n"
	}
	for text, want := range map[string]string{
		"a: 1\nb: c: d\n":                  "line 2: mapping values are not allowed in this context",
		"a: 1\n\nb: *hunter2\n":            "line 3: an alias names no anchor",
		"a: 1\nb: \x01\n":                  "line 2: control characters are not allowed",
		"a: &a [*a]\n":                     "line 1: it nests deeper than the limit of 200 levels",
		bomb:                               "line 6: its aliases expand past the limit of 250000 values",
		"\xff\xfea\x00\x00\xd8":            "line 1: it is not valid UTF-16",
		"a: " + strings.Repeat("[", 20000): "line 1: it nests deeper than the limit of 200 levels",
	} {
		if err := Parse("f", []byte(text)).Err; err == nil || err.Error() != want {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

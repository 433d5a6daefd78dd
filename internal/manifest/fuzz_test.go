package manifest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// FuzzReprint needs a file with no edit to keep its bytes, and one with random edits to keep every comment. Only a
// change of its data may refuse the edit.
func FuzzReprint(f *testing.F) {
	for i, text := range awkward {
		f.Add([]byte(text), uint64(2*i))
		f.Add([]byte(text), uint64(2*i+1))
	}
	for _, text := range []string{"a: yes", "on: 1", "1: a", "a: 2020-01-01", "a: 1\na: 2", "a: &x {b: c}\nd: {<<: *x}", "a: [[], {}, 'no', \"\\u0041\"]"} {
		f.Add([]byte(text), uint64(0))
	}
	f.Fuzz(func(t *testing.T, raw []byte, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		if seed%2 == 1 {
			raw = withComments(raw, random)
		}
		file := Parse("fuzz.yaml", raw)
		if file.Err != nil {
			return
		}
		checkShortcuts(t, file)
		checkParts(t, file.text+"\n---\napiVersion: v1\n"+file.text)
		d := file.Edit()
		var collections []*Node
		for _, doc := range file.Docs {
			Walk(d.Node(doc), func(n *Node) {
				if n.Alias == nil && IsMap(n) && len(n.Content) > 2 {
					collections = append(collections, n)
				}
			})
		}
		if same, problems := d.Result(); problems == nil && !bytes.Equal(same.Bytes(), raw) {
			t.Fatalf("with no edit, it became %q", same.Bytes())
		}
		for _, m := range collections {
			switch at := random.IntN(len(m.Content) / 2); random.IntN(4) {
			case 0:
				m.Content = slices.Delete(m.Content, at*2, at*2+2)
			case 1:
				Insert(m, at, Pair("new", Map(Pair("list", Seq(String("a: b"))))))
			case 2:
				m.Content[at*2+1] = Reuse(m.Content[at*2+1], String("changed"))
			}
		}
		for i, doc := range file.Docs {
			if !IsMap(doc) {
				continue
			}
			o := Object{Node: doc, Doc: i}
			switch random.IntN(8) {
			case 0:
				d.Remove(o)
			case 1:
				d.Retire(o, "retired")
			case 2, 3:
				d.AddAfter(o, Map(Pair("new", Bool(true))))
			}
		}
		edited, problems := d.Result()
		if problems != nil && problems[0].Comment {
			t.Fatalf("the printer loses the comment in line %d", problems[0].Line)
		}
		if problems != nil {
			return
		}
		for _, comment := range commentsOf(file) {
			if !bytes.Contains([]byte(edited.Text()), []byte(comment)) {
				t.Fatalf("%q is lost from %q", comment, edited.Text())
			}
		}
	})
}

// withComments puts numbered comments beside and below random lines, and after random brackets and commas.
func withComments(raw []byte, random *rand.Rand) (out []byte) {
	for i, c := range raw {
		indent, choice := spaces(random.IntN(7)), random.IntN(4)
		switch {
		case c == '\n' && choice == 0:
			out = fmt.Appendf(out, " # beside %d.\n", i)
		case c == '\n' && choice == 1:
			out = fmt.Appendf(out, "\n%s# below %d.\n", indent, i)
		case bytes.IndexByte([]byte("[{,"), c) >= 0 && choice == 0:
			out = fmt.Appendf(out, "%c # within %d.\n        ", c, i)
		default:
			out = append(out, c)
		}
	}
	return out
}

// checkShortcuts compares what saves time and memory with the long way.
func checkShortcuts(t *testing.T, file *File) {
	t.Helper()
	i := 0
	_ = eachDocument(file.text, new(Size), func(unpacked *Node) { // It has parsed before.
		doc := file.Docs[i]
		i++
		if !reflect.DeepEqual(unpacked, doc) {
			t.Fatalf("packing changes document %d", i)
		}
		if ReadsAlike(doc) && (!identical(AsFluxV1(doc), doc) || !reflect.DeepEqual(Respell(Copy(doc)), Dialect{})) {
			t.Fatalf("Flux v1 reads document %d otherwise", i)
		}
		if want := AsFluxV1(doc); !identical(Graft(AsFluxV1(doc), doc), want) {
			t.Fatalf("grafting changes document %d", i)
		}
	})
}

// commentsOf returns the first line of each comment, as the parser sees them.
func commentsOf(f *File) []string {
	var all []string
	for _, doc := range f.Docs {
		Walk(doc, func(n *Node) {
			for _, comment := range []string{n.HeadComment, n.LineComment, n.FootComment} {
				if line, _, _ := bytes.Cut(bytes.TrimSpace([]byte(comment)), []byte("\n")); len(line) > 0 {
					all = append(all, string(line))
				}
			}
		})
	}
	return all
}

package manifest

import "testing"

func TestWithLineComments(t *testing.T) {
	for _, c := range [][2]string{
		{"a: 1.2\nb: c", "a: \"1.2\" # m\nb: c"},
		{"l:\r\n  - a: 1.2   # old\r\n    b: c\r\n", "l:\r\n  # old\r\n  - a: \"1.2\" # m\r\n    b: c\r\n"},
		{"i: {r: x, a: '1.2'} # old\nj: {k: l}\n", "i: # old\n  r: x\n  a: '1.2' # m\nj: {k: l}\n"},
		{"a: &t '1.2'\nb: *t\n", "a: &t '1.2' # m\nb: *t\n"},
		{"a: >-\n  1.2\n", "a: \"1.2\" # m\n"},
		{"a: '1.2'", "a: '1.2' # m"},
	} {
		f, comments := Parse("", []byte(c[0])), map[*Node]string{}
		Walk(f.Docs[0], func(n *Node) {
			if n.Value == "1.2" {
				comments[n] = "# m"
			}
		})
		if got := f.WithLineComments(comments); got == nil {
			t.Errorf("%q cannot be edited", c[0])
		} else if got.Text() != c[1] {
			t.Errorf("got %q, want %q", got.Text(), c[1])
		}
	}
}

package manifest

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyCommentsAreCounted(t *testing.T) {
	for text, want := range map[string][]string{
		"# top\na: b#c # beside \r\n":                   {"# top", "# beside"},
		"a: 'x # y' # z\nb: \"\\x23 # q\" #r\n":         {"# z", "#r"},
		"a: | # header\n  # data\n  #\n# below\nb: 1\n": {"# header", "# below"},
		"a: &x # anchor\n  '#'\n":                       {"# anchor"},
		"a: [ # open\n  b, # first\n] # closed\n":       {"# open", "# first", "# closed"},
		"--- # marker\n# alone\n---\n'#': 1\n...\n#":    {"# marker", "# alone", "#"},
		"# one\u2028a: '#' # two\n":                     {"# one", "# two"},
	} {
		reader := &commentReader{text: text}
		for _, doc := range parse(t, text).Docs {
			reader.exclude(doc)
		}
		var got []string
		for _, comment := range reader.comments() {
			got = append(got, comment)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q has the comments %q, want %q", text, got, want)
		}
	}
}

func TestATextThatLacksACommentIsRefused(t *testing.T) {
	const text = "# why\na: 1 # twice\nb: 2 # twice\nc: |\n  # why\n---\nd: [ # dropped by the parser\n  ]\n"
	for _, c := range []struct {
		old, printed string
		lines        []int
	}{
		{"# why\na", "a", []int{1}},
		{"2 # twice", "2", []int{2, 3}},
		{"# dropped by the parser", "# dropped", []int{7}},
		{"a: 1 # twice", "# twice\na: 1", nil},
		{"a: 1 # twice", "# a: 0 # twice\na: 1 # new", nil},
	} {
		_, problems := parse(t, text).Edit().checked(strings.Replace(text, c.old, c.printed, 1), false)
		var lines []int
		for _, problem := range problems {
			if !problem.Comment {
				t.Fatalf("with %q for %q, the data differs", c.printed, c.old)
			}
			lines = append(lines, problem.Line)
		}
		if !slices.Equal(lines, c.lines) {
			t.Errorf("with %q for %q, comments are lost in the lines %v, want %v", c.printed, c.old, lines, c.lines)
		}
	}
}

package tree

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// Patch returns one change as `git apply` reads it. Its paths start with prefix.
func (t *Tree) Patch(c Change, prefix string) string {
	before, _ := t.Read(c.Path)
	var after []byte
	if c.After != nil {
		after = c.After.Bytes()
	}
	name := path.Join(prefix, c.Path)
	from, to := gitQuote("a/"+name), gitQuote("b/"+name)
	header := "diff --git " + from + " " + to + "\n"
	if strings.Contains(name, " ") { // Git ends such a name with a tab.
		from, to = from+"\t", to+"\t"
	}
	switch {
	case !t.IsFile(c.Path):
		header, from = header+"new file mode 100644\n", "/dev/null"
	case c.After == nil:
		header, to = header+"deleted file mode "+t.gitMode(c.Path)+"\n", "/dev/null"
	}
	_, unified, _ := strings.Cut(string(diff.Diff(from, before, to, after)), "\n") // Its own first line is not Git's.
	return header + unified
}

func (t *Tree) gitMode(name string) string {
	if info, err := os.Stat(filepath.Join(t.dir, name)); t.dir != "" && err == nil && info.Mode()&0o100 != 0 {
		return "100755"
	}
	return "100644"
}

// gitQuote quotes a path that holds a control character, a quote or a backslash, in C's manner.
func gitQuote(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			b.WriteString(`\` + string(c))
		case c < ' ' || c == 0x7F:
			fmt.Fprintf(&b, `\%03o`, c)
		default:
			b.WriteByte(c)
		}
	}
	if b.String() == name {
		return name
	}
	return `"` + b.String() + `"`
}

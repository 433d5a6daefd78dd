package tree

import (
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"fluxmigrate/internal/manifest"
)

// IsIgnored reports whether a .gitignore of the tree keeps a file out of Git.
func (t *Tree) IsIgnored(name string) bool {
	parts := strings.Split(name, "/")
	var patterns []gitignore.Pattern
	for depth := range parts {
		raw, _ := t.Read(path.Join(path.Join(parts[:depth]...), ".gitignore"))
		for line := range strings.Lines(manifest.Text(raw)) {
			line = strings.TrimSpace(line)
			if line != "" && !strings.HasPrefix(line, "#") {
				patterns = append(patterns, gitignore.ParsePattern(line, parts[:depth]))
			}
		}
	}
	return gitignore.NewMatcher(patterns).Match(parts, false)
}

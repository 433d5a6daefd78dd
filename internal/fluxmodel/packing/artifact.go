package packing

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"
	gitconfig "github.com/go-git/go-git/v5/config"

	"fluxmigrate/internal/tree"
)

// Repository is a Git repository, or the part of one that a tree holds.
type Repository struct {
	Tree *tree.Tree
	// Dir is a folder of the tree, and Path is that folder's path from the Git root.
	Dir, Path string
}

// FromRoot turns a path of the tree into one from the Git root.
func (r Repository) FromRoot(name string) string { return path.Join(r.Path, tree.Rel(r.Dir, name)) }

// InTree is the reverse of FromRoot.
func (r Repository) InTree(name string) string { return path.Join(r.Dir, tree.Rel(r.Path, name)) }

// Artifact is the files of a repository that a packer gets to see. Its methods take paths of the tree.
type Artifact struct {
	Repository
	packer Packer
	// submodules are those that the tree has checked out.
	submodules []string
	ignored    gitignore.Matcher
	// hasRules is true if the repository or the source has a pattern of its own.
	hasRules bool
}

// NewArtifact reads a repository's .sourceignore files.
func NewArtifact(r Repository, p Packer) *Artifact {
	a := &Artifact{Repository: r, packer: p}
	a.submodules = slices.DeleteFunc(r.Tree.Nested(), func(dir string) bool { return tree.Within(r.Dir, dir) })
	if !p.IsFlux() {
		return a
	}
	patterns := append(a.ownPatterns(), sourceignore.ReadPatterns(strings.NewReader(p.Ignore), nil)...)
	a.ignored, a.hasRules = sourceignore.NewDefaultMatcher(nil, nil), len(patterns) > 0
	if a.hasRules { // One pattern, in whichever folder, turns off the defaults for all of them.
		a.ignored = sourceignore.NewMatcher(append(sourceignore.VCSPatterns(nil), patterns...))
	}
	return a
}

// ownPatterns returns those of the .sourceignore files, weakest first.
func (a *Artifact) ownPatterns() (patterns []gitignore.Pattern) {
	files := slices.DeleteFunc(append(a.Tree.Files(), a.Tree.Links()...), func(name string) bool {
		return path.Base(name) != sourceignore.IgnoreFile || !tree.Within(name, a.Dir) || a.notCloned(name) != nil
	})
	slices.SortStableFunc(files, func(x, y string) int { return cmp.Compare(strings.Count(x, "/"), strings.Count(y, "/")) })
	for _, name := range files {
		resolved, _ := a.Tree.Resolve(name)
		raw, _ := a.Tree.Read(resolved) // To source-controller too, a link that leads nowhere is no file.
		folders := strings.Split(a.FromRoot(name), "/")
		patterns = append(patterns, sourceignore.ReadPatterns(bytes.NewReader(raw), folders[:len(folders)-1])...)
	}
	return patterns
}

// Omission is something in a repository that a packer does not get.
type Omission struct {
	// Path counts from the Git root. For what is below a link or in a submodule, it is that link or submodule.
	Path  string
	Cause Cause
}

func (o Omission) String() string { return o.Path + " (" + string(o.Cause) + ")" }

// Remedy says how source-controller comes to get it.
func (o Omission) Remedy() string {
	switch o.Cause {
	case Link:
		return "Replace the link " + o.Path + " by a copy of what it leads to, and release that with the Helm Operator first."
	case Submodule:
		return "Set recurseSubmodules on the GitRepository."
	case NotCheckedOut:
		return "Add " + path.Dir(o.Path) + " to the GitRepository's sparseCheckout."
	default:
		return "Add the line `" + o.Keep() + "` to the GitRepository's spec.ignore."
	}
}

// Keep returns the line for spec.ignore that keeps an ignored file, and its like.
func (o Omission) Keep() string {
	for pattern := range strings.SplitSeq(sourceignore.ExcludeExt, ",") {
		if strings.HasSuffix(o.Path, strings.TrimPrefix(pattern, "*")) {
			return "!" + pattern
		}
	}
	return KeepPath(o.Path)
}

// KeepPath returns the line for spec.ignore that keeps one file or folder, by its path from the Git root.
func KeepPath(name string) string { return "!/" + globCharacters.Replace(name) }

var globCharacters = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Cause is why something is left out.
type Cause string

// The causes.
const (
	Link             Cause = "a symbolic link"
	IgnoredByDefault Cause = "ignored by default"
	IgnoredByRule    Cause = "ignored by .sourceignore or spec.ignore"
	Submodule        Cause = "a submodule"
	NotCheckedOut    Cause = "not in sparseCheckout"
)

// Omits returns why the packer does not get a file, or nil if it does.
func (a *Artifact) Omits(name string) *Omission {
	if !a.packer.IsFlux() {
		resolved, _ := a.Tree.Resolve(name)
		return a.notCloned(resolved)
	}
	if o := a.notCloned(name); o != nil {
		return o
	}
	for part := name; part != "." && part != "/" && part != a.Dir; part = path.Dir(part) {
		if a.Tree.IsLink(part) {
			return &Omission{a.FromRoot(part), Link}
		}
	}
	name = a.FromRoot(name)
	switch {
	case !a.ignored.Match(strings.Split(name, "/"), false):
		return nil
	case a.hasRules && !sourceignore.NewMatcher(sourceignore.VCSPatterns(nil)).Match(strings.Split(name, "/"), false):
		return &Omission{name, IgnoredByRule}
	}
	return &Omission{name, IgnoredByDefault}
}

func (a *Artifact) notCloned(name string) *Omission {
	for _, dir := range a.submodules {
		if tree.Within(name, dir) && !a.packer.Submodules {
			return &Omission{a.FromRoot(dir), Submodule}
		}
	}
	if a.packer.Sparse == "" {
		return nil
	}
	for dir := range strings.Lines(a.packer.Sparse) {
		if strings.HasPrefix(a.FromRoot(name), strings.TrimPrefix(strings.TrimSpace(dir), "./")) { // go-git compares the text.
			return nil
		}
	}
	return &Omission{a.FromRoot(name), NotCheckedOut}
}

func (a *Artifact) declaredModules() (*gitconfig.Modules, error) {
	raw, _ := a.Tree.Read(a.InTree(".gitmodules")) // Without the file there are none.
	modules := gitconfig.NewModules()
	return modules, modules.Unmarshal(raw)
}

// SubmoduleOf returns the path from the Git root of the submodule that holds a path, checked out or not, or "".
func (a *Artifact) SubmoduleOf(name string) string {
	modules, _ := a.declaredModules() // Git does nothing with a file that it cannot read either.
	for _, m := range modules.Submodules {
		if dir := path.Clean(m.Path); m.Path != "" && tree.Within(a.FromRoot(name), dir) {
			return dir
		}
	}
	return ""
}

// Unseen names what the packer gets in a folder, and the tree does not hold.
func (a *Artifact) Unseen(dir string) (names []string) {
	dir = a.FromRoot(dir)
	for line := range strings.Lines(a.packer.Included) {
		if included := path.Clean(strings.TrimSpace(line)); tree.Within(included, dir) || tree.Within(dir, included) {
			names = append(names, "what spec.include puts in "+included)
		}
	}
	if !a.packer.Submodules {
		return names
	}
	modules, err := a.declaredModules()
	if err != nil {
		return append(names, "the submodules")
	}
	for _, m := range modules.Submodules {
		if tree.Within(m.Path, dir) && !slices.Contains(a.submodules, a.InTree(m.Path)) {
			names = append(names, "submodule "+m.Path)
		}
	}
	slices.Sort(names)
	return names
}

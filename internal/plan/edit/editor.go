// Package edit collects the edits that a stage of the plan makes to a tree, and prints them as changes. It also builds
// and names the objects that several stages write. It reads no disk, and decides nothing about a release.
package edit

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/tree"
)

// Editor holds drafts of the files of one state of a tree. It assumes that every file that it is given is of that
// state, or was made by Create or Add. It is used by one goroutine, and printed once.
type Editor struct {
	// Owners holds, for each path, the objects for whose sake it is edited.
	Owners map[string][]*inventory.Object
	// Pool holds the nodes that many edited documents have in common, to save memory.
	Pool manifest.Pool

	tree   *tree.Tree
	drafts map[*manifest.File]*manifest.Draft
	// hosts holds, for the file of each inline patch, the string in a kustomization that it came from.
	hosts   map[*manifest.File]overlay.Place
	created map[string]bool
	// whole holds the files that Add gave, and nil for those that are deleted.
	whole map[string]*manifest.File
}

// Problem is an edit that cannot be printed without changing the meaning of its file.
type Problem struct {
	*manifest.EditError
	File *manifest.File
	// ReportLine is the line to show to the user. For an inline patch, it is that of the string which holds the patch.
	ReportLine int
}

// New returns an editor with no edits.
func New(t *tree.Tree) *Editor {
	return &Editor{
		Owners: map[string][]*inventory.Object{}, tree: t, drafts: map[*manifest.File]*manifest.Draft{},
		hosts: map[*manifest.File]overlay.Place{}, created: map[string]bool{}, whole: map[string]*manifest.File{},
	}
}

// Draft returns the one draft of a file, and records some owners of it.
func (e *Editor) Draft(f *manifest.File, owners ...*inventory.Object) *manifest.Draft {
	e.Owners[f.Path] = append(e.Owners[f.Path], owners...)
	if e.drafts[f] == nil {
		e.drafts[f] = f.Edit()
	}
	return e.drafts[f]
}

// PatchDraft is Draft for a patch, which may be inline.
func (e *Editor) PatchDraft(b *overlay.Body, owners ...*inventory.Object) *manifest.Draft {
	if b.Host.Node != nil {
		e.hosts[b.File] = b.Host
	}
	return e.Draft(b.File, owners...)
}

// FreeName returns a path if nothing has it, and otherwise the same with a number before its ending.
func (e *Editor) FreeName(name string) string {
	ending := path.Ext(name)
	stem := strings.TrimSuffix(name, ending)
	for n := 2; e.tree.Exists(name) || e.created[name]; n++ {
		name = fmt.Sprintf("%s-%d%s", stem, n, ending)
	}
	return name
}

// Create starts an empty file with the line endings of another, under the FreeName of a path.
func (e *Editor) Create(name string, like *manifest.File) *manifest.File {
	name = e.FreeName(name)
	e.created[name] = true
	return like.Blank(name)
}

// Add adds a file that has its text already, and that may be edited further. Its path must be free.
func (e *Editor) Add(f *manifest.File, owners ...*inventory.Object) {
	e.created[f.Path], e.whole[f.Path], e.Owners[f.Path] = true, f, owners
}

// Delete deletes a file, whatever its draft says.
func (e *Editor) Delete(name string) { e.whole[name] = nil }

// List adds an item at the end of one of a kustomization's lists.
func (e *Editor) List(k *overlay.Kustomization, key string, item *manifest.Node, owners ...*inventory.Object) {
	d := e.Draft(k.File, owners...)
	root := d.Node(k.Node)
	if root == nil { // The file holds no mapping yet.
		root = manifest.Map()
		d.Append(root)
	}
	key = k.Key(key)
	list := manifest.Open(root, key)
	if !manifest.IsSeq(list) {
		list = manifest.Seq()
		manifest.Set(root, key, list)
		if bases := manifest.Index(root, k.Key("bases")); key == "resources" && bases >= 0 {
			manifest.Insert(root, bases+1, manifest.Take(root, key))
		}
	}
	if len(list.Content) == 0 || !manifest.IsScalar(item) {
		list.Style = 0
	}
	list.Content, list.Anchor = append(list.Content, item), ""
}

// Print returns the changes in the order of their paths. They leave out each draft that has a problem.
func (e *Editor) Print() ([]tree.Change, []Problem) {
	problems := e.printInlinePatches()
	files := slices.SortedFunc(maps.Keys(e.drafts), func(x, y *manifest.File) int { return strings.Compare(x.Path, y.Path) })
	type printed struct {
		file   *manifest.File
		errors []*manifest.EditError
	}
	results := parallel.Map(files, func(f *manifest.File) (p printed) {
		p.file, p.errors = e.drafts[f].SharedResult(&e.Pool)
		return p
	})
	after := e.whole
	for i, f := range files {
		for _, err := range results[i].errors {
			problems = append(problems, Problem{err, f, err.Line})
		}
		added, isWhole := after[f.Path]
		deleted := isWhole && added == nil
		if result := results[i].file; result != nil && result.Text() != f.Text() && !deleted {
			after[f.Path] = result
		}
	}
	e.drafts, e.Pool = nil, manifest.Pool{}
	var changes []tree.Change
	for _, name := range slices.Sorted(maps.Keys(after)) {
		changes = append(changes, tree.Change{Path: name, After: after[name]})
	}
	return changes, problems
}

// printInlinePatches turns the draft of each inline patch into an edit of the string that holds it.
func (e *Editor) printInlinePatches() (problems []Problem) {
	for f, host := range e.hosts {
		result, errors := e.drafts[f].Result()
		delete(e.drafts, f)
		if errors != nil {
			problems = append(problems, Problem{errors[0], f, host.Node.Line})
		} else if result.Text() != f.Text() {
			text := e.Draft(host.File).Node(host.Node)
			text.Value = result.Text()
			if strings.Contains(text.Value, "\n") {
				text.Style = manifest.Literal("").Style
			}
		}
	}
	return problems
}

package releases

import (
	"slices"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	anchorInUse = rules.Declare(rules.Rule{
		ID: "anchor-in-use", Severity: report.Blocker,
		Title:  "A release uses an anchor that is in another document",
		Why:    "YAML defines an anchor for one document only, and Kustomize reads each document by itself.",
		Remedy: "Write the value out where the alias is, and convert again.",
	})
	cannotPrint = rules.Declare(rules.Rule{
		ID: "cannot-edit", Severity: report.Blocker,
		Title:  "A document cannot be edited without changing its meaning or losing a comment",
		Why:    "Each edited file is parsed again and compared with what was intended. This one differed, so it is left as it is.",
		Remedy: "Write the document in plain block style, without `?` keys or tags, and convert again.",
	})
)

// conversion edits the tree, in as many passes as it takes. It assumes that every release has been checked, grouped
// and selected. A pass starts from the original files, and leaves out whatever an earlier one has blocked.
type conversion struct {
	*options
	index      *index
	sources    *sourceIndex
	folders    *place.Folders
	references []*reference
	// uneditable holds the files in which an edit of something else than a release has failed.
	uneditable map[string]bool

	// The rest belongs to the current pass.
	releases []*release
	editor   *edit.Editor
	// annotated holds the files that translate fluxcd.io/ignore for something else than a release.
	annotated []string
	// respelled holds the kustomizations that no longer have bare patches.
	respelled map[string]bool
	// findings concern no one release.
	findings []report.Finding
}

// edit makes one pass. It fails if it has blocked a release or given up a file, and then another pass is needed.
func (c *conversion) edit() ([]tree.Change, bool) {
	c.releases, c.editor, c.annotated, c.findings = nil, edit.New(c.repo.Tree), nil, nil
	for _, r := range c.index.all {
		r.pass = releasePass{}
		if r.group.converts() {
			c.releases = append(c.releases, r)
		}
	}
	w := &documentWriter{conversion: c, mergedBack: map[*overlay.Body]int{}}
	for _, step := range []func(){
		func() { assignSources(c) },
		func() { w.ignoreEdits = translateIgnore(c) },
		func() { writeCopies(c) },
		w.rewriteDocuments,
		func() { keepFluxPatches(c, w.fluxPatchEntries) },
		func() { addPatches(c) },
		func() { rewriteReferences(c) },
		func() { respellBarePatches(c) },
	} {
		step()
		if c.failed() {
			return nil, false
		}
	}
	for _, r := range c.releases { // Printing needs the memory.
		r.pass.want, r.pass.have = nil, nil
	}
	changes, problems := c.editor.Print()
	editors := map[*manifest.File]map[int][]*release{}
	for _, problem := range problems {
		if editors[problem.File] == nil {
			editors[problem.File] = c.ownersByDocument(problem.File)
		}
		c.refuse(problem, editors[problem.File])
	}
	return changes, len(problems) == 0 && c.sparesExcluded(changes)
}

// sparesExcluded blocks the releases for whose sake an excluded file would change, and reports whether there is none.
func (c *conversion) sparesExcluded(changes []tree.Change) bool {
	for _, change := range changes {
		if c.repo.Excludes(change.Path) && c.repo.Tree.IsFile(change.Path) {
			for _, r := range c.index.releasesOf(c.editor.Owners[change.Path]) {
				r.addAt(change.Path, 1, excludedFile, "its conversion would change this file")
			}
		}
	}
	return !c.failed()
}

// failed reports whether this pass has blocked a release.
func (c *conversion) failed() bool {
	return slices.ContainsFunc(c.index.all, func(r *release) bool { return !r.group.blocked && r.blocked() })
}

// ownersByDocument returns the releases for whose sake a file is edited, by the index of each document that they have in it.
func (c *conversion) ownersByDocument(f *manifest.File) map[int][]*release {
	owners := map[int][]*release{}
	for _, r := range c.index.releasesOf(c.editor.Owners[f.Path]) {
		for _, doc := range r.documents {
			if doc.file == f {
				at := f.DocumentAt(doc.node.Line)
				owners[at] = append(owners[at], r)
			}
		}
	}
	return owners
}

// refuse blocks the releases whose edit of a file has failed: those in the document at fault, or else all.
func (c *conversion) refuse(problem edit.Problem, byDocument map[int][]*release) {
	f := problem.File
	var atFault []*release
	if problem.Line > 0 {
		atFault = byDocument[f.DocumentAt(problem.Line)]
	}
	if len(atFault) == 0 {
		c.uneditable[f.Path] = true
		if !slices.Contains(c.annotated, f.Path) { // Otherwise the next pass tries without the annotation.
			atFault = c.index.releasesOf(c.editor.Owners[f.Path])
		}
	}
	for _, r := range atFault {
		switch {
		case problem.Anchor != "":
			r.addAt(f.Path, max(problem.ReportLine, 1), anchorInUse, "the anchor &%s is on a field that changes", problem.Anchor)
		case problem.Comment:
			r.addAt(f.Path, max(problem.ReportLine, 1), cannotPrint, "the edited text would lose a comment")
		default:
			r.addAt(f.Path, max(problem.ReportLine, 1), cannotPrint, "the edited text would not mean what it should")
		}
	}
}

package releases

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/place"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	anchorInUse = rules.Declare(rules.Rule{
		ID: "anchor-in-use", Severity: report.Blocker,
		Title:  "An edit would change an anchor that something else uses",
		Why:    "The anchored field moves or changes in Flux v2, and every alias of it would change too.",
		Remedy: "Write the value out where the alias is, and convert again.",
	})
	cannotPrint = rules.Declare(rules.Rule{
		ID: "cannot-edit", Severity: report.Blocker,
		Title:  "A document cannot be edited without changing its meaning",
		Why:    "Each edited file is parsed again and compared with what was intended. This one differed, so it is left as it is.",
		Remedy: "Write the document in plain block style, without `?` keys or tags, and convert again.",
	})
)

// attempt is one try at converting the selected releases that are not blocked.
type attempt struct {
	*planner
	releases []*release
	// source holds the built name of each release's source.
	source map[*release]manifest.ID
	// suppliers holds the releases that need each place.
	suppliers map[*place.Folder][]*release
	// state holds each release's settings as the documents rewritten so far build them.
	state  map[*release]*manifest.Node
	want   map[*release][]settings
	editor *edit.Editor
	// annotations holds the edit that translates fluxcd.io/ignore in a document.
	annotations map[*manifest.Node]func(*manifest.Draft)
	// annotated holds the files with such an edit in something else than a release.
	annotated []string
	// rejoined holds the entries that no longer name the copy of a split patch.
	rejoined map[*overlay.Body][]*overlay.Patch
	// fixes holds the name in the target of each patch that fixUp adds.
	fixes map[fixKey]*manifest.Node
	// fluxPatchEntries are converted once it is known in which file they end up.
	fluxPatchEntries []fluxPatchEntry

	// These count only if the attempt becomes the plan.
	findings []report.Finding
	notes    map[*release][]report.Finding
	declared map[*release][]verify.Aspect
}

func (p *planner) newAttempt() *attempt {
	return &attempt{
		planner:  p,
		releases: slices.DeleteFunc(slices.Clone(p.releases), func(r *release) bool { return !r.family.converts() }),
		source:   map[*release]manifest.ID{}, suppliers: map[*place.Folder][]*release{},
		state: map[*release]*manifest.Node{}, want: map[*release][]settings{},
		editor: edit.New(p.repo.Tree), annotations: map[*manifest.Node]func(*manifest.Draft){},
		rejoined: map[*overlay.Body][]*overlay.Patch{},
		notes:    map[*release][]report.Finding{}, declared: map[*release][]verify.Aspect{},
	}
}

// make returns the changes. It fails if it has blocked a release, and then a new attempt is needed.
func (a *attempt) make() ([]tree.Change, bool) {
	for _, step := range []func(){a.supply, a.translateIgnore, a.writeCopies, a.rewriteDocuments, a.keepFluxPatches, a.fixUp, a.rewriteReferences} {
		if step(); a.failed() {
			return nil, false
		}
	}
	return a.print()
}

func (a *attempt) failed() bool {
	return slices.ContainsFunc(a.planner.releases, func(r *release) bool { return !r.family.blocked && r.blocked() })
}

func (a *attempt) note(r *release, f report.Finding) { a.notes[r] = append(a.notes[r], f) }

// print returns the changes. It fails if an edit cannot be printed, and then has blocked the cause.
func (a *attempt) print() ([]tree.Change, bool) {
	a.state, a.want = nil, nil
	changes, problems := a.editor.Print()
	for _, problem := range problems {
		a.refuse(problem)
	}
	return changes, len(problems) == 0
}

func objectsOf(releases []*release) []*inventory.Object {
	objects := make([]*inventory.Object, len(releases))
	for i, r := range releases {
		objects[i] = r.Object
	}
	return objects
}

func (p *planner) releasesOf(objects []*inventory.Object) []*release {
	releases := make([]*release, len(objects))
	for i, o := range objects {
		releases[i] = p.byObject[o]
	}
	return releases
}

// refuse blocks the releases whose edit of a file has failed: those in the document at fault, or else all.
func (a *attempt) refuse(problem edit.Problem) {
	f, line, owners := problem.File, problem.ReportLine, a.releasesOf(a.editor.Owners[problem.File.Path])
	culprits := slices.DeleteFunc(slices.Clone(owners), func(r *release) bool {
		return !slices.ContainsFunc(r.stages, func(s stage) bool {
			return s.file == f && problem.Line > 0 && f.DocumentAt(s.node.Line) == f.DocumentAt(problem.Line)
		})
	})
	if len(culprits) == 0 && slices.Contains(a.annotated, f.Path) {
		a.untouchable[f.Path] = true
		return
	}
	if len(culprits) == 0 {
		culprits, a.untouchable[f.Path] = owners, true
	}
	for _, r := range culprits {
		if problem.Anchor != "" {
			r.addAt(f.Path, max(line, 1), anchorInUse, "the anchor &%s is on a field that changes", problem.Anchor)
		} else {
			r.addAt(f.Path, max(line, 1), cannotPrint, "the edited text would not mean what it should")
		}
	}
}

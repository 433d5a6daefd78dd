package convert

import (
	"maps"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/parallel"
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
	suppliers map[*place][]*release
	// state holds each release's settings as the documents rewritten so far build them.
	state map[*release]*manifest.Node
	want  map[*release][]settings
	// pool holds the scalars that many releases have in common.
	pool manifest.Pool

	drafts map[*manifest.File]*manifest.Draft
	// hosts holds the string that each inline patch's file came from.
	hosts   map[*manifest.File]overlay.Place
	created map[string]*manifest.File
	// editors holds the releases for whose sake each path is edited, and touched the reverse.
	editors map[string][]*release
	touched map[*family][]string
	// annotations holds the edit that translates fluxcd.io/ignore in a document.
	annotations map[*manifest.Node]func(*manifest.Draft)
	// annotated holds the files with such an edit in something else than a release.
	annotated []string
	// copies are the files of split patches that are made or deleted, and rejoined the entries that no longer name one.
	copies   []tree.Change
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
		source:   map[*release]manifest.ID{}, suppliers: map[*place][]*release{},
		state: map[*release]*manifest.Node{}, want: map[*release][]settings{},
		drafts: map[*manifest.File]*manifest.Draft{}, hosts: map[*manifest.File]overlay.Place{},
		created: map[string]*manifest.File{},
		editors: map[string][]*release{}, touched: map[*family][]string{}, annotations: map[*manifest.Node]func(*manifest.Draft){},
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

// draft returns the draft of a file, which is edited for the sake of some releases.
func (a *attempt) draft(f *manifest.File, releases ...*release) *manifest.Draft {
	a.editors[f.Path] = append(a.editors[f.Path], releases...)
	for _, r := range releases {
		if !slices.Contains(a.touched[r.family], f.Path) {
			a.touched[r.family] = append(a.touched[r.family], f.Path)
		}
	}
	if a.drafts[f] == nil {
		a.drafts[f] = f.Edit()
	}
	return a.drafts[f]
}

// bodyDraft is draft for a patch, which may be inline.
func (a *attempt) bodyDraft(b *overlay.Body, releases ...*release) *manifest.Draft {
	if b.Host.Node != nil {
		a.hosts[b.File] = b.Host
	}
	return a.draft(b.File, releases...)
}

// create starts a new file with the line endings of another.
func (a *attempt) create(name string, like *manifest.File) *manifest.File {
	a.created[name] = like.Blank(name)
	return a.created[name]
}

// list adds an item at the end of one of a kustomization's lists.
func (a *attempt) list(k *overlay.Kustomization, key string, item *manifest.Node, releases ...*release) {
	d := a.draft(k.File, releases...)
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

// print turns the drafts into changes: first the inline patches, which then change the strings that hold them.
func (a *attempt) print() ([]tree.Change, bool) {
	ok := true
	for f, host := range a.hosts {
		result, problems := a.drafts[f].Result()
		if problems != nil {
			a.refuse(f, host.Node.Line, problems[0])
			ok = false
		} else if result.Text() != f.Text() {
			setText(a.draft(host.File).Node(host.Node), result.Text())
		}
		delete(a.drafts, f)
	}
	files := slices.SortedFunc(maps.Keys(a.drafts), func(x, y *manifest.File) int { return strings.Compare(x.Path, y.Path) })
	type printed struct {
		file     *manifest.File
		problems []*manifest.EditError
	}
	changes := a.copies
	a.state, a.want = nil, nil
	for i, result := range parallel.Map(files, func(f *manifest.File) (p printed) {
		p.file, p.problems = a.drafts[f].SharedResult(&a.pool)
		return p
	}) {
		f := files[i]
		for _, problem := range result.problems {
			a.refuse(f, problem.Line, problem)
			ok = false
		}
		if result.file != nil && result.file.Text() != f.Text() {
			changes = append(changes, tree.Change{Path: f.Path, After: result.file})
		}
	}
	slices.SortFunc(changes, func(x, y tree.Change) int { return strings.Compare(x.Path, y.Path) })
	a.drafts, a.pool = nil, manifest.Pool{}
	return changes, ok
}

// setText changes the string that holds an inline patch.
func setText(host *manifest.Node, text string) {
	if host.Value = text; strings.Contains(text, "\n") {
		host.Style = manifest.Literal("").Style
	}
}

// refuse blocks the releases whose edit of a file has failed: those in the document at fault, or else all.
func (a *attempt) refuse(f *manifest.File, line int, problem *manifest.EditError) {
	culprits := slices.DeleteFunc(slices.Clone(a.editors[f.Path]), func(r *release) bool {
		return !slices.ContainsFunc(r.stages, func(s stage) bool {
			return s.file == f && problem.Line > 0 && f.DocumentAt(s.node.Line) == f.DocumentAt(problem.Line)
		})
	})
	if len(culprits) == 0 && slices.Contains(a.annotated, f.Path) {
		a.untouchable[f.Path] = true
		return
	}
	if len(culprits) == 0 {
		culprits, a.untouchable[f.Path] = a.editors[f.Path], true
	}
	for _, r := range culprits {
		if problem.Anchor != "" {
			r.addAt(f.Path, max(line, 1), anchorInUse, "the anchor &%s is on a field that changes", problem.Anchor)
		} else {
			r.addAt(f.Path, max(line, 1), cannotPrint, "the edited text would not mean what it should")
		}
	}
}

// convertedEarlier reports whether a Flux v2 release looks like the work of an earlier step.
func convertedEarlier(o *inventory.Object) bool {
	if o.ID.Kind != "HelmRelease" || o.Origin.File == nil {
		return false
	}
	spec := manifest.Get(o.Origin.Node, "spec")
	return manifest.Str(spec, "releaseName") != "" &&
		(manifest.Str(spec, "upgrade", "crds") == "Skip" || strings.HasPrefix(manifest.Str(spec, "chartRef", "name"), o.Namespace()+"-"+o.ID.Name))
}

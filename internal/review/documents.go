package review

import (
	"slices"
	"sort"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/report"
)

// identity tells one deployed release from every other of its repository, and survives most edits.
type identity struct{ overlay, file, key string }

func identify(o *inventory.Object) identity {
	id := identity{key: o.Key()}
	if o.Overlay != nil {
		id.overlay = o.Overlay.Root.Dir
	} else {
		id.file, _ = o.Position()
	}
	return id
}

func identifyRow(r report.Release) identity {
	if r.Overlay != "" {
		return identity{overlay: r.Overlay, key: key(r)}
	}
	return identity{file: r.File, key: key(r)}
}

func releasesOf(repo *inventory.Repository) map[identity]*inventory.Object {
	all := map[identity]*inventory.Object{}
	for _, o := range repo.Objects {
		// Of a legacy release and its successor side by side, the first is the one with work left.
		if fluxapi.IsLegacy(o.ID) || (fluxapi.IsRelease(o.ID) && all[identify(o)] == nil) {
			all[identify(o)] = o
		}
	}
	return all
}

// layouts finds the lines of documents, and reads each file once.
type layouts map[*manifest.File]*layout

type layout struct {
	lines []string
	// starts holds the first line of each document and List item, with the comments above it.
	starts []int
}

func (all layouts) of(f *manifest.File) *layout {
	if all[f] != nil {
		return all[f]
	}
	text := strings.TrimSuffix(strings.ReplaceAll(f.Text(), "\r\n", "\n"), "\n")
	l := &layout{lines: strings.Split(text, "\n"), starts: []int{1}}
	for i, text := range l.lines {
		if strings.HasPrefix(text, "---") && len(f.Docs) > 0 && i >= f.Docs[0].Line {
			l.starts = append(l.starts, i+1)
		}
	}
	for _, o := range f.Objects() {
		if line := o.Node.Line; o.List != nil && line <= len(l.lines) {
			for line > 1 && strings.HasPrefix(strings.TrimSpace(l.lines[line-2]), "#") {
				line--
			}
			l.starts = append(l.starts, line)
		}
	}
	slices.Sort(l.starts)
	all[f] = l
	return l
}

// around returns the document that holds a line.
func (all layouts) around(f *manifest.File, line int) report.Span {
	l := all.of(f)
	next := sort.SearchInts(l.starts, max(line, 1)+1)
	span := report.Span{File: f.Path, Line: l.starts[next-1], EndLine: len(l.lines)}
	if next < len(l.starts) {
		span.EndLine = l.starts[next] - 1
	}
	return span
}

// documents returns a release's definition and patches.
func (all layouts) documents(o *inventory.Object) []report.Span {
	var spans []report.Span
	if o.Origin.File != nil {
		spans = append(spans, all.around(o.Origin.File, o.Origin.Node.Line))
	}
	if o.Built != nil {
		for _, step := range o.Built.Steps {
			if step.Patch == nil {
				continue
			}
			body := step.Patch.Body
			span := all.around(body.File, body.Node.Line)
			spans = append(spans, report.Span{File: body.Path(), Line: body.Line(span.Line), EndLine: body.Line(span.EndLine)})
		}
	}
	for _, entry := range o.FluxPatch {
		spans = append(spans, all.around(entry.File, entry.Node.Line))
	}
	return slices.Compact(spans)
}

func (all layouts) lines(repo *inventory.Repository, span report.Span) []string {
	f := repo.Tree.Parse(span.File)
	if f == nil {
		return nil
	}
	lines := all.of(f).lines
	return lines[min(max(span.Line, 1)-1, len(lines)):min(span.EndLine, len(lines))]
}

// locate sets the Documents of each row.
func locate(repo *inventory.Repository, rows []report.Release) {
	objects, all := releasesOf(repo), layouts{}
	for i, row := range rows {
		if o := objects[identifyRow(row)]; o != nil && (o.Origin.Node == nil || o.Origin.Node.Line == row.Line) {
			rows[i].Documents = all.documents(o)
		} else if f := repo.Tree.Parse(row.File); f != nil { // Its overlay does not build, or its name is used twice.
			rows[i].Documents = []report.Span{all.around(f, row.Line)}
		}
	}
}

package imageauto

import (
	"cmp"
	"maps"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
)

// marking holds what the tries at marking a tree have learnt. Each failed try adds to it, so the tries end.
type marking struct {
	*input
	// base is the tree with its releases converted.
	base *inventory.Repository
	// pinned holds the images that get a patch of their own, and skipped those that get no marker, each with the cause.
	pinned, skipped map[imageKey]string
	// split holds the files whose List becomes documents.
	split map[string]bool
}

// patchOrSkip records that images cannot be marked where their tag is. Each gets a patch if it can, and else no marker.
func (m *marking) patchOrSkip(cause string, all ...*automatedImage) {
	for _, a := range all {
		if m.pinned[a.key()] == "" && canPin(m.base, a) {
			m.pinned[a.key()] = cause
		} else {
			m.skipped[a.key()] = cmp.Or(m.pinned[a.key()], cause)
		}
	}
}

// markable returns the images of a state that may still get a marker.
func (m *marking) markable(s *automation) []*automatedImage {
	return subset.Where(s.found, func(a *automatedImage) bool { return !fluxapi.IsLegacy(a.object.ID) && m.skipped[a.key()] == "" })
}

// prepare makes the edits that come before markers. One that cannot be printed is left out, which findTagFields then shows.
// It also returns the objects for whose sake each file is edited.
func (m *marking) prepare() (*inventory.Repository, []tree.Change, map[string][]*inventory.Object) {
	if len(m.pinned)+len(m.split) == 0 {
		return m.base, nil, nil
	}
	editor := edit.New(m.base.Tree)
	all := m.markable(m.readAutomation(m.base))
	pinTags(editor, slices.DeleteFunc(all, func(a *automatedImage) bool { return m.pinned[a.key()] == "" }))
	for name, wanted := range m.split {
		if wanted {
			splitList(editor, m.base.Tree.Parse(name))
		}
	}
	changes, _ := editor.Print()
	return m.base.Later(m.base.Tree.With(reparsed(changes))), changes, editor.Owners
}

// try marks the tree, and returns this stage's own changes. If it fails, it has learnt something for the next try.
func (m *marking) try() (Result, bool) {
	state, prepared, pinned := m.prepare()
	s := m.readAutomation(state)
	if m.skipUnbuilt(s) {
		return Result{}, false
	}
	fields, ok := m.markableFields(s)
	if !ok {
		return Result{}, false
	}
	objects := newObjectSet(s)
	for name, owners := range pinned {
		for _, o := range owners {
			if original := s.originals[keyOf(o)]; original != nil {
				objects.owners[name] = append(objects.owners[name], original)
			}
		}
	}
	marked, ok := m.mark(fields, objects)
	if !ok {
		return Result{}, false
	}
	written, ok := objects.write(state.Tree.With(marked))
	if !ok && m.skipFields(fields, "its policy cannot be added without changing the meaning of a file", anyImage) {
		return Result{}, false
	}
	changes := edit.Merge(prepared, slices.Concat(marked, written))
	if len(changes) > 0 && !m.verified(changes, fields) {
		return Result{}, false
	}
	m.reportUnmarked(s)
	return Result{Changes: changes, Owners: objects.owners, Findings: s.findings, automation: s}, true
}

func anyImage(*automatedImage) bool { return true }

// mark gives each field a policy, and returns the files with their new markers.
func (m *marking) mark(fields []*tagField, objects *objectSet) (marked []tree.Change, ok bool) {
	ok = true
	comments := map[*manifest.File]map[*manifest.Node]string{}
	for _, field := range fields {
		policy, cause := objects.addPolicy(field)
		if cause != "" {
			m.patchOrSkip(cause, field.users...)
			ok = false
		} else if _, hasMarker := images.MarkedBy(field.Node); !hasMarker {
			if comments[field.File] == nil {
				comments[field.File] = map[*manifest.Node]string{}
			}
			comments[field.File][field.Node] = images.Marker(policy, field.shape)
			objects.reportMarked(field, policy)
		}
	}
	for f := range comments {
		after := f.WithLineComments(comments[f])
		marked = append(marked, tree.Change{Path: f.Path, After: after})
		if after != nil {
			continue
		}
		for _, field := range fields {
			if field.File == f {
				m.patchOrSkip(f.Path+" cannot be edited without changing its meaning", field.users...)
				ok = false
			}
		}
	}
	return marked, ok
}

// skipUnbuilt gives up on the images whose overlay no longer builds them, once it has their patch.
func (m *marking) skipUnbuilt(s *automation) (lost bool) {
	built := map[imageKey]bool{}
	for _, a := range s.found {
		built[a.key()] = true
	}
	for key, cause := range m.pinned {
		if m.skipped[key] == "" && !built[key] {
			m.skipped[key], lost = cause, true
		}
	}
	return lost
}

// markableFields returns the fields of the selected images. It fails if one of them needs something else first.
func (m *marking) markableFields(s *automation) (fields []*tagField, ok bool) {
	ok = true
	found := m.markable(s)
	fieldOf := findTagFields(s.state, found)
	seen, tried := map[*tagField]bool{}, maps.Clone(m.split)
	for _, a := range slices.DeleteFunc(found, s.unselected) {
		field := fieldOf[a]
		switch cause := field.obstacle(s.state, a); {
		case cause != "":
			m.patchOrSkip(cause, a)
			ok = false
		case isLoneList(field.File):
			if _, again := tried[field.File.Path]; again {
				m.patchOrSkip(field.File.Path+" is one List, whose items Flux would write to new files, and it cannot be split", a)
			} else {
				m.split[field.File.Path] = true
			}
			ok = false
		case !seen[field]:
			seen[field], fields = true, append(fields, field)
		}
	}
	return fields, ok
}

// skipFields gives up on the suspect images of some fields, and reports whether there were any.
func (m *marking) skipFields(fields []*tagField, cause string, suspect func(*automatedImage) bool) (found bool) {
	for _, field := range fields {
		for _, a := range field.users {
			if suspect(a) {
				m.skipped[a.key()], found = cmp.Or(m.pinned[a.key()], cause), true
				if m.split[field.File.Path] {
					m.split[field.File.Path] = false
				}
			}
		}
	}
	return found
}

// verified checks that the changes add image objects and do nothing else. If not, it skips the likeliest cause.
func (m *marking) verified(changes []tree.Change, fields []*tagField) bool {
	differences := verify.Compare(m.base, m.base.Later(m.base.Tree.With(changes)))
	if len(differences) == 0 {
		return true
	}
	d := differences[0]
	for _, suspect := range []func(*automatedImage) bool{
		func(a *automatedImage) bool { return a.object.File() == d.File },
		func(a *automatedImage) bool { return d.Overlay != nil && a.object.OverlayDir() == d.Overlay.Root.Dir },
		anyImage,
	} {
		if m.skipFields(fields, "with a marker, "+d.Message, suspect) {
			return false
		}
	}
	for name := range m.split {
		m.split[name] = false
	}
	return false
}

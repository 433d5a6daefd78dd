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
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
)

// imageRun holds what the tries at marking a tree have learnt. Each failed try adds to it, so the tries end.
type imageRun struct {
	*input
	// base is the tree with its releases converted.
	base *inventory.Repository
	// pinned holds the images that get a patch of their own, and refused those that get no marker, each with the cause.
	pinned, refused map[imageKey]string
	// split holds the files whose List becomes documents.
	split map[string]bool
}

// setBack records that an image cannot be marked where its tag is. It gets a patch if it can, and else no marker.
func (r *imageRun) setBack(a *automated, cause string) {
	if r.pinned[a.key()] == "" && canPin(r.base.Tree, a) {
		r.pinned[a.key()] = cause
	} else {
		r.refused[a.key()] = cmp.Or(r.pinned[a.key()], cause)
	}
}

// markable returns the images of a survey that may still get a marker.
func (r *imageRun) markable(s *imageSurvey) []*automated {
	return slices.DeleteFunc(slices.Clone(s.found), func(a *automated) bool { return fluxapi.IsLegacy(a.object.ID) || r.refused[a.key()] != "" })
}

// prepare makes the edits that come before markers. One that cannot be printed is left out, which the trace then shows.
func (r *imageRun) prepare() (*inventory.Repository, []tree.Change) {
	if len(r.pinned)+len(r.split) == 0 {
		return r.base, nil
	}
	editor := edit.New(r.base.Tree)
	pinTags(editor, slices.DeleteFunc(r.markable(r.surveyImages(r.base)), func(a *automated) bool { return r.pinned[a.key()] == "" }))
	for name, wanted := range r.split {
		if wanted {
			splitList(editor, r.base.Tree.Parse(name))
		}
	}
	changes, _ := editor.Print()
	return r.base.Later(r.base.Tree.With(reparsed(changes))), changes
}

// try returns the survey with its findings, and the changes. The survey is nil if another try is needed.
func (r *imageRun) try(owners map[string][]*inventory.Object) (*imageSurvey, []tree.Change) {
	state, prepared := r.prepare()
	s := r.surveyImages(state)
	if r.lostPins(s) {
		return nil, nil
	}
	found := r.markable(s)
	traced := traceTags(state, found)
	sites, ok := r.usable(s, slices.DeleteFunc(found, func(a *automated) bool { return !s.selected(a) }), traced)
	if !ok {
		return nil, nil
	}
	supply := r.newImageSupply(s)
	comments := map[*manifest.File]map[*manifest.Node]string{}
	for _, site := range sites {
		policy, cause := supply.serve(site)
		if cause != "" {
			r.setBackAll(site.users, cause)
			ok = false
		} else if _, marked := images.MarkedBy(site.Node); !marked {
			if comments[site.File] == nil {
				comments[site.File] = map[*manifest.Node]string{}
			}
			comments[site.File][site.Node] = images.Marker(policy, site.shape)
			s.reportMarked(site, policy)
		}
	}
	var marked []tree.Change
	for f := range comments {
		after := f.WithLineComments(comments[f])
		if marked = append(marked, tree.Change{Path: f.Path, After: after}); after != nil {
			continue
		}
		for _, site := range sites {
			if ok = false; site.File == f {
				r.setBackAll(site.users, f.Path+" cannot be edited without changing its meaning")
			}
		}
	}
	if !ok {
		return nil, nil
	}
	written, ok := supply.write(state.Tree.With(marked), owners)
	changes := overlaid(overlaid(prepared, marked), written)
	if !ok && r.refuseSites(sites, "its policy cannot be added without changing the meaning of a file", func(*automated) bool { return true }) {
		return nil, nil
	}
	if len(changes) > 0 && !r.verified(changes, sites) {
		return nil, nil
	}
	r.reportLeft(s)
	return s, changes
}

// lostPins refuses the images whose overlay no longer builds them, once it has their patch.
func (r *imageRun) lostPins(s *imageSurvey) (lost bool) {
	for key, cause := range r.pinned {
		if r.refused[key] == "" && !slices.ContainsFunc(s.found, func(a *automated) bool { return a.key() == key }) {
			r.refused[key], lost = cause, true
		}
	}
	return lost
}

func (r *imageRun) setBackAll(all []*automated, cause string) {
	for _, a := range all {
		r.setBack(a, cause)
	}
}

// usable returns the sites of the images. It fails if one of them needs something else first.
func (r *imageRun) usable(s *imageSurvey, found []*automated, traced map[*automated]*tagSite) (sites []*tagSite, ok bool) {
	ok = true
	seen, tried := map[*tagSite]bool{}, maps.Clone(r.split)
	for _, a := range found {
		site := traced[a]
		switch cause := site.obstacle(s.state.Tree, a); {
		case cause != "":
			r.setBack(a, cause)
			ok = false
		case isLoneList(site.File):
			if _, again := tried[site.File.Path]; again {
				r.setBack(a, site.File.Path+" is one List, whose items Flux would write to new files, and it cannot be split")
			} else {
				r.split[site.File.Path] = true
			}
			ok = false
		case !seen[site]:
			seen[site], sites = true, append(sites, site)
		}
	}
	return sites, ok
}

func (r *imageRun) refuseSites(sites []*tagSite, cause string, suspect func(*automated) bool) (found bool) {
	for _, site := range sites {
		for _, a := range site.users {
			if suspect(a) {
				r.refused[a.key()], found = cmp.Or(r.pinned[a.key()], cause), true
				if r.split[site.File.Path] {
					r.split[site.File.Path] = false
				}
			}
		}
	}
	return found
}

// verified checks that the changes add image objects and do nothing else. If not, it refuses the likeliest cause.
func (r *imageRun) verified(changes []tree.Change, sites []*tagSite) bool {
	differences := verify.Compare(r.base, r.base.Later(r.base.Tree.With(changes)))
	if len(differences) == 0 {
		return true
	}
	d := differences[0]
	for _, suspect := range []func(*automated) bool{
		func(a *automated) bool { return keyOf(a.object).file == d.File },
		func(a *automated) bool { return d.Overlay != nil && keyOf(a.object).overlay == d.Overlay.Root.Dir },
		func(*automated) bool { return true },
	} {
		if r.refuseSites(sites, "with a marker, "+d.Message, suspect) {
			return false
		}
	}
	for name := range r.split {
		r.split[name] = false
	}
	return false
}

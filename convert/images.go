package convert

import (
	"cmp"
	"maps"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	imageStops = rules.Declare(rules.Rule{
		ID: "image-automation-stops", Severity: report.Warning,
		Title:  "Image updates stop when fluxd does",
		Why:    "Flux v2 ignores fluxcd.io/automated, and says nothing. The image stays at its tag until it has a policy and a marker.",
		Remedy: "Convert with --images, which writes them.",
	})
	imageBegins = rules.Declare(rules.Rule{
		ID: "image-automation-begins", Severity: report.Warning,
		Title:  "Image automation begins for a custom resource",
		Why:    "Flux v1 never updated this kind, whatever its annotations said. Flux v2 moves it to the newest tag that the policy admits.",
		Remedy: "Check which tag that is, with --check-registry. To keep the image as it is, remove fluxcd.io/automated and the marker.",
	})
	imageMarked = rules.Declare(rules.Rule{
		ID: "image-automated", Severity: report.Note,
		Title:  "An image gets a policy and a marker",
		Why:    "Flux v2 goes on updating it. Its first update prints the file anew, which drops blank lines.",
		Remedy: "Remove the old annotations once fluxd is gone.",
	})
	imageReordered = rules.Declare(rules.Rule{
		ID: "image-order-changes", Severity: report.Warning,
		Title:  "An image follows a key in its tags, not their build time",
		Why:    "Flux v2 sees only the names of tags. The policy admits tags shaped like the deployed one, and takes the highest.",
		Remedy: "Check that every new build has that shape and a higher key. --check-registry shows what the policy picks.",
	})
	imageAdjusted = rules.Declare(rules.Rule{
		ID: "image-range-changes", Severity: report.Warning,
		Title:  "A version range admits other tags than it did",
		Why:    "Flux v2 reads ranges and versions more strictly than Flux v1.",
		Remedy: "Check the policy against the tags that should be deployed. --check-registry shows what it picks.",
	})
)

// automateImages reports the automation that would stop, and with --images adds what carries it over. It works on the
// tree as the changes leave it, so it makes no difference which run converted the releases.
func (p *planner) automateImages(changes []tree.Change) ([]tree.Change, error) {
	catalog, err := p.readCatalog()
	if err != nil {
		return nil, err
	}
	s := p.surveyImages(p.repo)
	if !p.repo.Config.Images || !slices.ContainsFunc(s.found, s.selected) {
		s.reportStops()
	} else {
		run := &imageRun{planner: p, base: p.repo, pinned: map[imageKey]string{}, split: map[string]bool{}, refused: map[imageKey]string{}}
		if len(changes) > 0 {
			run.base = p.repo.Later(p.repo.Tree.With(reparsed(changes)))
		}
		var own []tree.Change
		for s = nil; s == nil; {
			s, own = run.try()
		}
		changes = overlaid(changes, own)
	}
	s.checkTags(catalog)
	p.imageFindings = s.reported
	return changes, nil
}

// reportStops names each image that --images would carry over, unless it has a marker whose policy is there.
func (s *imageSurvey) reportStops() {
	policies := map[manifest.ID]bool{}
	for _, o := range s.state.Objects {
		if o.ID.Kind == fluxapi.ImagePolicy && o.ID.Group() == fluxapi.ImageGroup {
			policies[manifest.ID{Namespace: o.ID.Namespace, Name: o.ID.Name}] = true
		}
	}
	for _, a := range s.found {
		switch {
		case slices.ContainsFunc(tagPlaces(a), func(at overlay.Place) bool { id, _ := images.MarkedBy(at.Node); return policies[id] }):
		case isNewlyAutomated(a):
			s.say(a.object, imageIdle, "Convert with --images to have Flux v2 begin.", "%s: Flux v1 never updated a %s", a.subject(), a.object.ID.Kind)
		default:
			s.say(a.object, imageStops, "", "image updates stop for %s", a.subject())
		}
	}
}

func isNewlyAutomated(a *automated) bool {
	class := images.ClassOf(a.object.ID)
	return class != images.Workload && class != images.Release
}

// describeImages adds the findings, and has each release with a warning among them checked.
func (p *planner) describeImages(r *report.Report) {
	r.Findings = append(r.Findings, p.imageFindings...)
	warned := map[[2]string]bool{}
	for _, f := range p.imageFindings {
		if f.Severity == report.Warning {
			warned[[2]string{f.File, f.Release}] = true
		}
	}
	for i, row := range r.Releases {
		if row.Status == report.Ready && warned[[2]string{row.File, row.Namespace + "/" + row.Name}] {
			r.Releases[i].Status = report.Check
		}
	}
}

// imageRun holds what the tries at marking a tree have learnt. Each failed try adds to it, so the tries end.
type imageRun struct {
	*planner
	// base is the tree with its releases converted.
	base *inventory.Repository
	// pinned holds the images that get a patch of their own, and refused those that get no marker, each with the cause.
	pinned, refused map[imageKey]string
	// split holds the files whose List becomes documents.
	split map[string]bool
}

// stepOn starts an edit of some state of the tree.
func (r *imageRun) stepOn(state *inventory.Repository) *attempt {
	return newPlanner(state, r.target).newAttempt()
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
	step := r.stepOn(r.base)
	step.pinTags(slices.DeleteFunc(r.markable(r.surveyImages(r.base)), func(a *automated) bool { return r.pinned[a.key()] == "" }))
	for name, wanted := range r.split {
		if wanted {
			step.splitList(r.base.Tree.Parse(name))
		}
	}
	changes, _ := step.print()
	return r.base.Later(r.base.Tree.With(reparsed(changes))), changes
}

// try returns the survey with its findings, and the changes. The survey is nil if another try is needed.
func (r *imageRun) try() (*imageSurvey, []tree.Change) {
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
	written, ok := supply.write(state.Tree.With(marked))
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

func (s *imageSurvey) reportMarked(site *tagSite, policy manifest.ID) {
	for _, a := range site.users {
		s.say(a.object, imageMarked, "", "%s follows ImagePolicy %s (%s), with the marker in %s", a.subject(), policy, a.Policy, site.File.Path)
		switch a.Verdict {
		case images.Reordered:
			s.say(a.object, imageReordered, "", "%s: %s, among %s", a.subject(), a.Reason, a.Policy.Pattern)
		case images.Adjusted:
			s.say(a.object, imageAdjusted, "", "%s: %s", a.subject(), a.Reason)
		default:
		}
		if isNewlyAutomated(a) {
			s.say(a.object, imageBegins, "", "automation begins for %s in %s", a.subject(), a.Field)
		}
	}
}

// reportLeft names the images that have a policy in principle and get no marker, and drops them from the survey.
func (r *imageRun) reportLeft(s *imageSurvey) {
	for _, a := range s.found {
		if cause := r.refused[a.key()]; cause != "" {
			s.say(a.object, imageUnmarkable, "", "image updates stop for %s: %s", a.subject(), cause)
		} else if fluxapi.IsLegacy(a.object.ID) {
			s.say(a.object, imageStops, "Clear the release's blocker, and convert again with --images.",
				"image updates stop for %s: the release is not converted, so it gets no marker", a.subject())
		}
	}
	s.found = r.markable(s)
}

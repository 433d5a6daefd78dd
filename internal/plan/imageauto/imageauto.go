// Package imageauto is the second stage of a plan. It reports the image automation that would stop with fluxd, and with
// --images writes the policies and markers that carry it over.
//
// A marker is the comment with which Flux v2 updates a field. The stage finds the automated images (automation.go) and
// the field that gives each its tag (tagfields.go), marks those fields (markers.go), and gives every cluster the image
// objects that its markers name (objects.go).
package imageauto

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	imageStops = rules.Declare(rules.Rule{
		ID: "image-automation-stops", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsUpdates, Unit: "image",
		Title:  "Image updates stop when fluxd does",
		Why:    "Flux v2 ignores fluxcd.io/automated, and says nothing. The image stays at its tag until it has a policy and a marker.",
		Remedy: "Convert with --images, which writes them.",

		Question: "Should Flux v2 go on updating images?",
		Answer:   "Yes. It then needs two more controllers, and a Git key that can write.",
		Settle:   "images: true",
	})
	imageBegins = rules.Declare(rules.Rule{
		ID: "image-automation-begins", Severity: report.Warning,
		Title: "Image automation begins for a custom resource",
		Why: "Flux v1 never updated this kind, whatever its annotations said. " +
			"Flux v2 moves it to the newest tag that the policy admits.",
		Remedy: "Check which tag that is, with --check-registry. To keep the image as it is, remove fluxcd.io/automated and the marker.",
	})
	imageMarked = rules.Declare(rules.Rule{
		ID: "image-automated", Severity: report.Note,
		Title:  "An image gets a policy and a marker",
		Why:    "Flux v2 goes on updating it. Its first update prints the file anew, which drops blank lines.",
		Remedy: "Nothing. --remove-flux-v1 removes the old annotations.",
	})
	imageReordered = rules.Declare(rules.Rule{
		ID: "image-order-changes", Severity: report.Warning, Unit: "image",
		Title:  "An image follows a key in its tags, not their build time",
		Why:    "Flux v2 sees only the names of tags. The policy admits tags shaped like the deployed one, and takes the highest.",
		Remedy: "Check that every new build has that shape and a higher key. --check-registry shows what the policy picks.",
	})
	imageAdjusted = rules.Declare(rules.Rule{
		ID: "image-range-changes", Severity: report.Warning, Unit: "image",
		Title:  "A version range admits other tags than it did",
		Why:    "Flux v2 reads ranges and versions more strictly than Flux v1.",
		Remedy: "Check the policy against the tags that should be deployed. --check-registry shows what it picks.",
	})
)

// Result is what the stage has decided.
type Result struct {
	// Changes are those of the earlier stage, with this one's on top.
	Changes []tree.Change
	// Owners holds, for a new file and the kustomization that lists it, the automated objects that it serves.
	Owners   map[string][]*inventory.Object
	Findings []report.Finding

	automation *automation
}

// Touched returns, for each automated object, the rules of the findings that bear on its images and are not its own.
func (r Result) Touched() map[*inventory.Object][]string {
	s, touched := r.automation, map[*inventory.Object][]string{}
	for _, a := range s.marked {
		if o := s.originals[keyOf(a.object)]; o != nil && s.needsLogin[a.Name] {
			touched[o] = append(touched[o], imageSetup.ID, imageLogin.ID)
		} else if o != nil {
			touched[o] = append(touched[o], imageSetup.ID)
		}
	}
	return touched
}

// input is what the stage is given.
type input struct {
	// repo is the repository as it is on disk.
	repo   *inventory.Repository
	target fluxapi.Target
	// originals holds the automated objects that the user asked about, as they are on disk.
	originals map[objectKey]*inventory.Object
}

// Plan works on the tree as the earlier changes leave it, so it makes no difference which run converted the releases.
// selected holds the legacy releases that the earlier stage took up.
func Plan(repo *inventory.Repository, target fluxapi.Target, changes []tree.Change, selected map[*inventory.Object]bool) Result {
	in := &input{repo: repo, target: target, originals: map[objectKey]*inventory.Object{}}
	for _, o := range repo.Objects {
		if mayBeAutomated(o) && (selected[o] || (repo.WithinPaths(o) && repo.MatchesSelect(o))) {
			in.originals[keyOf(o)] = o
		}
	}
	mayKeepUp := func(o *inventory.Object) bool { return o.ID.Group() == fluxapi.ImageGroup && edit.MayKeepUp(repo, o) }
	if !repo.Config.Images || !slices.ContainsFunc(repo.Objects, mayKeepUp) {
		return in.carryOver(changes)
	}
	// A policy goes before new ones are named, and what served it only once it is clear that they do not need it.
	before := edit.NewSteps(repo, changes)
	before.Do(in.refresh)
	before.Do(removeUnmarkedPolicies)
	result := in.carryOver(before.Changes)
	after := edit.NewSteps(repo, result.Changes)
	after.Do(removeUnusedObjects)
	result.Changes, result.Findings = after.Changes, slices.Concat(result.Findings, before.Findings, after.Findings)
	return result
}

// carryOver gives each automated image a marker and a policy, or without --images says that it has none.
func (in *input) carryOver(changes []tree.Change) Result {
	repo := in.repo
	s := in.readAutomation(repo)
	if !repo.Config.Images || !slices.ContainsFunc(s.found, s.selected) {
		s.reportStops()
		return Result{Changes: changes, Findings: s.findings, automation: s}
	}
	m := &marking{input: in, base: repo, pinned: map[imageKey]string{}, skipped: map[imageKey]string{}, split: map[string]bool{}}
	if len(changes) > 0 {
		m.base = repo.Later(repo.Tree.With(reparsed(changes)))
	}
	for {
		if result, ok := m.try(); ok {
			result.Changes = edit.Merge(changes, result.Changes)
			return result
		}
	}
}

// reportStops names each image that --images would carry over, unless it has a marker whose policy is there.
func (s *automation) reportStops() {
	policies := map[manifest.ID]bool{}
	for _, o := range s.state.Objects {
		if o.ID.Kind == fluxapi.ImagePolicy && o.ID.Group() == fluxapi.ImageGroup {
			policies[manifest.ID{Namespace: o.ID.Namespace, Name: o.ID.Name}] = true
		}
	}
	hasPolicy := func(at overlay.Place) bool {
		id, _ := images.MarkedBy(at.Node)
		return policies[id]
	}
	for _, a := range s.found {
		switch {
		case slices.ContainsFunc(tagPlaces(a), hasPolicy):
		case isNewlyAutomated(a):
			s.raise(a.object, imageIdle, "Convert with --images to have Flux v2 begin.",
				"%s: Flux v1 never updated a %s", a.subject(), a.object.ID.Kind)
		default:
			s.raiseFor(a, imageStops, "", "image updates stop for %s", a.subject())
		}
	}
}

func isNewlyAutomated(a *automatedImage) bool {
	class := images.ClassOf(a.object.ID)
	return class != images.Workload && class != images.Release
}

func (s *automation) reportMarked(field *tagField, policy manifest.ID) {
	for _, a := range field.users {
		s.raise(a.object, imageMarked, "",
			"%s follows ImagePolicy %s (%s), with the marker in %s", a.subject(), policy, a.Policy, field.File.Path)
		s.marked = append(s.marked, a)
		switch a.Verdict {
		case images.Reordered:
			f := s.raiseFor(a, imageReordered, "", "%s: %s, among %s", a.subject(), a.Reason, a.Policy.Pattern)
			if a.ByTimestamp { // That is the order that Flux v1 had.
				f.Severity = report.Note
			}
		case images.Adjusted:
			s.raiseFor(a, imageAdjusted, "", "%s: %s", a.subject(), a.Reason)
		}
		if isNewlyAutomated(a) {
			s.raise(a.object, imageBegins, "", "automation begins for %s in %s", a.subject(), a.Field)
		}
	}
}

// reportUnmarked names the images that have a policy in principle and get no marker, and drops them from the automation.
func (m *marking) reportUnmarked(s *automation) {
	for _, a := range s.found {
		if cause := m.skipped[a.key()]; cause != "" {
			s.raiseFor(a, imageUnmarkable, "", "image updates stop for %s: %s", a.subject(), cause)
		} else if fluxapi.IsLegacy(a.object.ID) {
			s.raiseFor(a, imageStops, "Clear the release's blocker, and convert again with --images.",
				"image updates stop for %s: the release is not converted, so it gets no marker", a.subject()).Scope = report.ScopeRelease
		}
	}
	s.found = m.markable(s)
}

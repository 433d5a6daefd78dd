package imageauto

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"fluxmigrate/internal/images"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	imagePick = rules.Declare(rules.Rule{
		ID: "image-policy-picks", Severity: report.Note,
		Title:  "A policy was tried on the image's tags",
		Why:    "Flux v2 commits the tag that it picks as soon as the automation runs.",
		Remedy: "Nothing, if that tag should be deployed.",
	})
	imageStepsBack = rules.Declare(rules.Rule{
		ID: "image-steps-back", Severity: report.Warning,
		Title:  "A policy would deploy an older image",
		Why:    "The tag that it picks ranks below the deployed one, or was built before it.",
		Remedy: "Push the deployed tag again or narrow the policy, before the automation runs.",
	})
	imageNoTags = rules.Declare(rules.Rule{
		ID: "image-tags-unknown", Severity: report.Warning,
		Title:  "A policy has no tag to pick",
		Why:    "The image's tags could not be listed, or the policy admits none of them. Flux v2 then updates nothing.",
		Remedy: "Check the image's name and the policy. Add the image to --tags, or run `docker login` for its registry.",
	})
)

// readCatalog returns the tags of --tags, or nil.
func readCatalog(name string) (images.Catalog, error) {
	if name == "" {
		return nil, nil
	}
	raw, err := tree.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("--tags: %w", err)
	}
	return images.ParseCatalog(manifest.Parse(name, raw))
}

// tagList is an image's tags, or why its registry did not list them.
type tagList struct {
	tags []string
	err  error
}

// CheckTags returns the result with findings on which tag each policy would pick. It reads the file of --tags, and with
// --check-registry it asks the registries of the other images. It fails only if that file cannot be read.
func (r Result) CheckTags(ctx context.Context) (Result, error) {
	s := *r.automation
	online := s.repo.Config.CheckRegistry
	catalog, err := readCatalog(s.repo.Config.TagsFile)
	if err != nil || (catalog == nil && !online) {
		return r, err
	}
	found := slices.DeleteFunc(slices.Clone(s.found), s.unselected)
	lists := map[string]*tagList{}
	var group errgroup.Group
	group.SetLimit(8)
	for _, a := range found {
		name := images.FullName(a.Name)
		if lists[name] != nil {
			continue
		}
		t := &tagList{tags: catalog[name]}
		lists[name] = t
		if t.tags == nil && online {
			group.Go(func() error {
				t.tags, t.err = images.ListTags(ctx, a.Name)
				return nil
			})
		}
	}
	_ = group.Wait() // Each list keeps its own error.
	for _, a := range found {
		name := images.FullName(a.Name)
		s.reportPick(ctx, a, lists[name], online && catalog[name] == nil)
	}
	r.Findings = s.findings
	return r, nil
}

func (s *automation) reportPick(ctx context.Context, a *automatedImage, t *tagList, online bool) {
	switch picked := a.Policy.Pick(t.tags...); {
	case t.err != nil:
		s.raise(a.object, imageNoTags, "", "%s: %s", a.subject(), rules.Redact(t.err.Error()))
	case len(t.tags) == 0:
		s.raise(a.object, imageNoTags, "", "%s: no tags are listed for it", a.subject())
	case picked == "":
		s.raise(a.object, imageNoTags, "", "%s: the policy admits none of %d tags", a.subject(), len(t.tags))
	case picked == a.Tag || (slices.Contains(t.tags, a.Tag) && a.Policy.Pick(a.Tag, picked) == a.Tag):
		s.raise(a.object, imagePick, "", "%s stays at %s", a.subject(), a.Tag)
	case a.Policy.Pick(picked, a.Tag) == a.Tag:
		s.raise(a.object, imageStepsBack, "", "%s would go back from %s, which is not among its tags, to %s", a.subject(), a.Tag, picked)
	case online && a.Verdict == images.Reordered && builtBefore(ctx, a.Name, picked, a.Tag):
		s.raise(a.object, imageStepsBack, "", "%s would go from %s to %s, which was built earlier", a.subject(), a.Tag, picked)
	default:
		s.raise(a.object, imagePick, "", "%s would go from %s to %s", a.subject(), a.Tag, picked)
	}
}

func builtBefore(ctx context.Context, image, tag, other string) bool {
	built := images.BuildTime(ctx, image, tag)
	return !built.IsZero() && built.Before(images.BuildTime(ctx, image, other))
}

package imageauto

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"fluxmigrate/internal/images"
	"fluxmigrate/internal/rules"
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

// Registries answer for the images of --check-registry.
type Registries interface {
	ListTags(ctx context.Context, image string) ([]string, error)
	// BuildTime is zero if it cannot be told.
	BuildTime(ctx context.Context, image, tag string) time.Time
}

// tagList is an image's tags, or why its registry did not list them.
type tagList struct {
	tags []string
	err  error
	// from is nil if the tags are the catalog's.
	from Registries
}

// CheckTags returns the result with findings on which tag each policy would pick. An image's tags come from the catalog,
// else from the registries. Either may be nil.
func (r Result) CheckTags(ctx context.Context, catalog images.Catalog, registries Registries) Result {
	if catalog == nil && registries == nil {
		return r
	}
	s := *r.automation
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
		if t.tags == nil && registries != nil {
			t.from = registries
			group.Go(func() error {
				t.tags, t.err = registries.ListTags(ctx, a.Name)
				return nil
			})
		}
	}
	_ = group.Wait() // Each list keeps its own error.
	for _, a := range found {
		s.reportPick(ctx, a, lists[images.FullName(a.Name)])
	}
	r.Findings = s.findings
	return r
}

func (s *automation) reportPick(ctx context.Context, a *automatedImage, t *tagList) {
	switch picked := a.Policy.Pick(t.tags...); {
	case t.err != nil:
		s.raise(a.object, imageNoTags, "", "%s: %s", a.subject(), rules.RedactURL(t.err.Error()))
	case len(t.tags) == 0:
		s.raise(a.object, imageNoTags, "", "%s: no tags are listed for it", a.subject())
	case picked == "":
		s.raise(a.object, imageNoTags, "", "%s: the policy admits none of %d tags", a.subject(), len(t.tags))
	case picked == a.Tag || (slices.Contains(t.tags, a.Tag) && a.Policy.Pick(a.Tag, picked) == a.Tag):
		s.raise(a.object, imagePick, "", "%s stays at %s", a.subject(), a.Tag)
	case a.Policy.Pick(picked, a.Tag) == a.Tag:
		s.raise(a.object, imageStepsBack, "", "%s would go back from %s, which is not among its tags, to %s", a.subject(), a.Tag, picked)
	case t.from != nil && a.Verdict == images.Reordered && t.builtBefore(ctx, a.Name, picked, a.Tag):
		s.raise(a.object, imageStepsBack, "", "%s would go from %s to %s, which was built earlier", a.subject(), a.Tag, picked)
	default:
		s.raise(a.object, imagePick, "", "%s would go from %s to %s", a.subject(), a.Tag, picked)
	}
}

func (t *tagList) builtBefore(ctx context.Context, image, tag, other string) bool {
	built := t.from.BuildTime(ctx, image, tag)
	return !built.IsZero() && built.Before(t.from.BuildTime(ctx, image, other))
}

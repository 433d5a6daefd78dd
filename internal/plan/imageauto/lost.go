package imageauto

import (
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/report"
)

// Lost names the images of an object that fluxd updated, and that Flux v2 does not update in its successor. It judges a
// migration that is done, so the two objects are of two states of the repository.
func Lost(before, after *inventory.Repository, was, is *inventory.Object) (findings []report.Finding) {
	if !mayBeAutomated(was) || is.Origin.File == nil {
		return nil
	}
	s := &automation{input: &input{repo: before, target: fluxapi.Newest()}, state: before}
	s.readObject(was)
	for _, a := range s.updated {
		cause := whyNotUpdated(after, successorOf(a, is))
		if cause == "" {
			continue
		}
		f := imageStops.At(is.File(), manifest.Line(is.Origin.Node, a.Field...), "image updates stop for %s: %s", a.subject(), cause)
		f.Remedy = "Give the image an ImageRepository, an ImagePolicy and a marker, and the cluster an ImageUpdateAutomation. " +
			"`migrate convert --images` writes them from Flux v1's annotations."
		if !is.IsRelease() {
			f.Message = fmt.Sprintf("%s %s: %s", is.ID.Kind, is.ID, f.Message)
		}
		findings = append(findings, f)
	}
	return findings
}

// successorOf finds an image in the later object, where its tag may have moved on, or into a field of its own.
func successorOf(a *automatedImage, is *inventory.Object) *automatedImage {
	next := &automatedImage{Image: a.Image, object: is}
	found, _ := images.Find(is.Read(), nil)
	if i := slices.IndexFunc(found, func(image images.Image) bool { return image.Container == a.Container }); i >= 0 {
		next.Image = found[i]
	} else if value := a.Field.In(is.Read()); value != nil { // An annotation that is gone has named the field.
		next.Tag = value.Value[strings.LastIndex(value.Value, ":")+1:]
	}
	return next
}

// whyNotUpdated names the first link that is missing between an image's tag and its registry, or returns "".
func whyNotUpdated(r *inventory.Repository, a *automatedImage) string {
	isFluxV2 := func(o *inventory.Object) bool { return fluxapi.IsFluxV2Group(o.ID.Group()) }
	named := func(kind, key string) *inventory.Object {
		if i := slices.IndexFunc(r.Named(kind, key), isFluxV2); i >= 0 {
			return r.Named(kind, key)[i]
		}
		return nil
	}
	var places []*manifest.Node
	for _, at := range tagPlaces(a) {
		places = append(places, at.Node)
	}
	for _, k := range r.OfKind(fluxapi.Kustomization) { // Its images and variables can hold the tag too.
		if !isFluxV2(k) || k.Origin.File == nil || !strings.Contains(k.Origin.File.Text(), "$imagepolicy") {
			continue
		}
		manifest.Walk(k.Origin.Node, func(n *manifest.Node) {
			if n.Value == a.Tag || strings.HasSuffix(n.Value, ":"+a.Tag) {
				places = append(places, n)
			}
		})
	}
	cause := "its tag has no $imagepolicy marker"
	for _, n := range places {
		id, marked := images.MarkedBy(n)
		if !marked {
			continue
		}
		policy := named(fluxapi.ImagePolicy, id.String())
		if policy == nil {
			cause = fmt.Sprintf("its marker names ImagePolicy %s, which the repository does not have", id)
			continue
		}
		key := repositoryOf(policy)
		usesPolicy := func(automation *inventory.Object) bool {
			return isFluxV2(automation) && automation.Namespace() == id.Namespace
		}
		switch scanned := named(fluxapi.ImageRepository, key); {
		case scanned == nil:
			cause = fmt.Sprintf("ImagePolicy %s needs ImageRepository %s, which the repository does not have", id, key)
		case !slices.ContainsFunc(r.OfKind(fluxapi.ImageUpdateAutomation), usesPolicy):
			cause = "the namespace " + id.Namespace + " has no ImageUpdateAutomation"
		default:
			return ""
		}
	}
	return cause
}

package images

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
)

// Shape says what the field with an image's tag holds.
type Shape int

// The shapes.
const (
	// Whole is "name:tag".
	Whole Shape = iota
	// TagOnly is the tag alone.
	TagOnly
	// Hostless is "path:tag", with the registry in another field. No marker writes that.
	Hostless
)

// Image is one image of an object.
type Image struct {
	// Container is the name by which annotations know it.
	Container string
	Reference
	// Field holds the tag.
	Field Path
	Shape Shape
	// Pod leads to the pod spec that holds it, or is nil.
	Pod Path

	aliases []string
}

// Class says how Flux v1 treated a kind.
type Class int

// The classes. Flux v1 updated workloads and releases only.
const (
	Builtin Class = iota
	Workload
	Release
	Custom
)

// ClassOf returns the class of an object.
func ClassOf(id manifest.ID) Class {
	switch group := id.Group(); {
	case fluxapi.IsLegacy(id) || fluxapi.IsRelease(id):
		return Release
	case strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io"):
		return Custom
	case slices.Contains([]string{"Deployment", "DaemonSet", "StatefulSet", "CronJob"}, id.Kind):
		return Workload
	}
	return Builtin
}

// Find returns an object's images, and each path given by an annotation or in paths that leads to none.
func Find(object *manifest.Node, paths []string) (found []Image, astray []Annotation) {
	id := manifest.IDOf(object)
	switch ClassOf(id) {
	case Release:
		return inRelease(object)
	case Workload:
		return inWorkload(object, id.Kind), nil
	case Builtin, Custom:
	}
	source := "imagePaths"
	if own := manifest.Str(object, "metadata", "annotations", PathAnnotation); own != "" {
		source, paths = PathAnnotation, strings.Split(own, ",")
	}
	for _, text := range paths {
		before := len(found)
		for _, p := range expand(object, strings.TrimSpace(text)) {
			if image, ok := atPath(object, p); ok {
				found = append(found, image)
			}
		}
		if len(found) == before {
			astray = append(astray, Annotation{source, strings.TrimSpace(text)})
		}
	}
	if len(paths) == 0 && ClassOf(id) == Custom {
		found = search(object)
	}
	return named(object, found), astray
}

func inWorkload(object *manifest.Node, kind string) []Image {
	pod := Path{"spec", "template", "spec"}
	if kind == "CronJob" {
		pod = Path{"spec", "jobTemplate"}.With(pod...)
	}
	var found []Image
	for _, list := range []string{"containers", "initContainers"} {
		for i, container := range manifest.Items(pod.In(object), list) {
			// An image that cannot be read is kept, with no name, so that it is reported.
			image, _ := assemble(object, nil, pod.With(list, strconv.Itoa(i), "image"), nil)
			image.Container, image.Pod = manifest.Str(container, "name"), pod
			found = append(found, image)
		}
	}
	return found
}

func isString(n *manifest.Node) bool { return manifest.IsScalar(n) && n.ShortTag() == "!!str" }

// assemble reads an image from its fields. registry and tag may be nil, or lead nowhere.
func assemble(object *manifest.Node, registry, name, tag Path) (Image, bool) {
	image := Image{Field: name}
	if !isString(name.In(object)) {
		return image, false
	}
	text, ok := name.In(object).Value, false
	if n := registry.In(object); isString(n) && n.Value != "" {
		text, image.Shape = n.Value+"/"+text, Hostless
	}
	own, _ := parseReference(text)
	// Flux v1 overlooked a tag that is a number. It is still the tag that the chart deploys.
	if n := tag.In(object); manifest.IsScalar(n) && n.Value != "" && (isString(n) || own.Tag == "") {
		text, image.Field, image.Shape = text+":"+n.Value, tag, TagOnly
	}
	image.Reference, ok = parseReference(text)
	return image, ok
}

// under reads the image of a mapping that has the key "image".
func under(object *manifest.Node, at Path) (Image, bool) {
	if manifest.IsMap(at.With("image").In(object)) {
		return beside(object, at.With("image"), "repository")
	}
	return beside(object, at, "image")
}

func beside(object *manifest.Node, at Path, key string) (Image, bool) {
	return assemble(object, at.With("registry"), at.With(key), at.With("tag"))
}

func inRelease(object *manifest.Node) (found []Image, astray []Annotation) {
	values := Path{"spec", "values"}
	add := func(container string, image Image) {
		image.Container = container
		found = append(slices.DeleteFunc(found, func(other Image) bool {
			return other.Container == container || slices.Equal(other.Field, image.Field)
		}), image)
	}
	if image, ok := under(object, values); ok {
		add("chart-image", image)
	}
	for _, f := range manifest.Fields(values.In(object)) {
		if image, ok := under(object, values.With(f.Key.Value)); ok {
			add(f.Key.Value, image)
		}
	}
	annotations := manifest.Get(object, "metadata", "annotations")
	for _, f := range manifest.Fields(annotations) {
		part, container, ok := strings.Cut(f.Key.Value, ".fluxcd.io/")
		if !ok || !slices.Contains([]string{"registry", "repository", "tag"}, part) {
			continue
		}
		complete := true
		mapped := func(part string) Path {
			text := manifest.Str(annotations, part+".fluxcd.io/"+container)
			if text == "" {
				return nil
			}
			p := values.With(strings.Split(text, ".")...)
			complete = complete && manifest.IsScalar(p.In(object))
			return p
		}
		image, ok := assemble(object, mapped("registry"), mapped("repository"), mapped("tag"))
		if ok && complete {
			add(container, image)
		} else {
			astray = append(astray, Annotation{f.Key.Value, manifest.Str(f.Value)})
		}
	}
	return found, astray
}

// atPath reads the image that a user's path names: its text, its tag, or the mapping that holds its parts.
func atPath(object *manifest.Node, p Path) (Image, bool) {
	parent, key := p[:len(p)-1], p[len(p)-1]
	if key == "tag" {
		p = parent
	}
	if manifest.IsMap(p.In(object)) {
		for _, key := range []string{"repository", "image", "name"} {
			if image, ok := beside(object, p, key); ok && image.Tag != "" {
				return image, true
			}
		}
		return under(object, p)
	}
	if image, ok := assemble(object, parent.With("registry"), p, nil); !ok || image.Tag != "" {
		return image, ok
	}
	return beside(object, parent, key)
}

// search finds the images of a custom resource by the names of their fields.
func search(object *manifest.Node) (found []Image) {
	Walk(object, nil, func(n *manifest.Node, at Path) bool {
		if len(at) == 0 {
			return true
		}
		key := at[len(at)-1]
		if key == "metadata" || (len(at) == 1 && key == "status") {
			return false
		}
		isImageKey := key == "image" || strings.HasSuffix(key, "Image")
		// Elsewhere than under such a key, a repository and tag may be Git's; a URL is no valid image.
		isPair := manifest.Get(n, "tag") != nil && manifest.Get(n, "repository") != nil && !strings.Contains(strings.ToLower(key), "git")
		if !isPair && !isImageKey {
			return true
		}
		image, ok := atPath(object, at.With())
		if ok && (image.Tag != "" || key == "image") {
			found = append(found, image)
		}
		return !ok
	})
	return found
}

// named gives each image of a custom resource a container name: its list item's, else its key's, else the object's.
func named(object *manifest.Node, all []Image) (found []Image) {
	own := manifest.IDOf(object).Name
	for _, image := range all {
		if slices.ContainsFunc(found, func(other Image) bool { return slices.Equal(other.Field, image.Field) }) {
			continue
		}
		p := image.Field
		for len(p) > 0 && slices.Contains([]string{"image", "tag", "repository", "name"}, p[len(p)-1]) {
			p = p[:len(p)-1]
		}
		if len(p) > 2 && manifest.IsSeq(p[:len(p)-2].In(object)) && !strings.HasSuffix(p[len(p)-1], "Image") {
			p = p[:len(p)-1]
		}
		switch {
		case len(p) > 1 && manifest.IsSeq(p[:len(p)-1].In(object)):
			image.Container = cmp.Or(manifest.Str(p.In(object), "name"), own)
			image.Pod = p[:len(p)-2].With()
		case len(p) > 0 && p[len(p)-1] != "spec":
			image.Container = p[len(p)-1]
		default:
			image.Container = own
		}
		found = append(found, image)
	}
	// Flux v1 gave such an image no name, so any pattern of an object with one image is meant for that.
	if filtered := ReadSettings(object).Filtered; len(found) == 1 && len(filtered) == 1 {
		found[0].aliases = filtered
	}
	return found
}

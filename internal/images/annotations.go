// Package images knows Flux v1's image automation: which images an object has, which tags it follows, and the Flux v2
// policy that does the same. It edits nothing.
package images

import (
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
)

// PathAnnotation names the image fields of a custom resource.
const PathAnnotation = "fluxcd.io/image-path"

// prefixes are in the order in which Flux v1 looks for an annotation to write. It read them in no order.
var prefixes = []struct{ text, standsFor string }{{"fluxcd.io/", ""}, {"flux.weave.works/", ""}, {"filter.fluxcd.io/", "tag."}}

// Annotation is one annotation, as it is spelled.
type Annotation struct{ Key, Value string }

// Settings are an object's annotations for Flux v1, by their names without a prefix.
type Settings struct {
	byName map[string]Annotation
	// Conflicts holds each annotation that counts, with another spelling of it that disagrees.
	Conflicts [][2]Annotation
	// Filtered holds the containers that have a tag pattern.
	Filtered []string
}

// ReadSettings reads the annotations of an object.
func ReadSettings(object *manifest.Node) Settings {
	s := Settings{byName: map[string]Annotation{}}
	fields := manifest.Fields(manifest.Get(object, "metadata", "annotations"))
	for _, prefix := range prefixes {
		for _, f := range fields {
			name, ok := strings.CutPrefix(f.Key.Value, prefix.text)
			if !ok {
				continue
			}
			name = prefix.standsFor + name
			own := Annotation{f.Key.Value, manifest.Str(f.Value)}
			container, isFilter := strings.CutPrefix(name, "tag.")
			if first, seen := s.byName[name]; !seen {
				s.byName[name] = own
				if isFilter {
					s.Filtered = append(s.Filtered, container)
				}
			} else if first.Value != own.Value && (isFilter || slices.Contains([]string{"automated", "locked", "ignore"}, name)) {
				s.Conflicts = append(s.Conflicts, [2]Annotation{first, own})
			}
		}
	}
	return s
}

// Get returns the annotation with a name such as "automated" or "tag.web". It is zero if there is none.
func (s Settings) Get(name string) Annotation { return s.byName[name] }

// On reports whether a switch such as "automated" or "locked" is on.
func (s Settings) On(name string) bool { return s.byName[name].Value == "true" }

// Filter returns the annotation with the tag pattern of one of an object's images.
func (s Settings) Filter(image Image) Annotation {
	for _, name := range append([]string{image.Container}, image.aliases...) {
		if a, ok := s.byName["tag."+name]; ok {
			return a
		}
	}
	return Annotation{}
}

package images

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"fluxmigrate/internal/manifest"
)

// Catalog holds the tags of images, by their full names.
type Catalog map[string][]string

// ParseCatalog reads a YAML or JSON mapping from images to lists of tags, or else one name:tag on each line.
func ParseCatalog(f *manifest.File) (Catalog, error) {
	if len(f.Docs) == 1 && manifest.IsMap(f.Docs[0]) {
		return catalogOfMapping(f)
	}
	// Such lines need not be YAML: a comment between two is enough.
	c, err := catalogOfLines(f)
	if f.Err != nil && err != nil && len(c) == 0 {
		return nil, fmt.Errorf("%s:%d: %s; correct the file", f.Path, f.Err.Line, f.Err.Problem)
	}
	return c, err
}

func catalogOfMapping(f *manifest.File) (Catalog, error) {
	c := Catalog{}
	for _, field := range manifest.Fields(f.Docs[0]) {
		if ref, ok := parseReference(field.Key.Value); !ok || ref.Name != field.Key.Value || !manifest.IsSeq(field.Value) {
			return nil, fmt.Errorf("%s:%d: write an image with no tag, and a list of its tags", f.Path, field.Key.Line)
		}
		key := FullName(field.Key.Value)
		c[key] = append([]string{}, c[key]...)
		for _, item := range manifest.Items(field.Value) {
			c[key] = append(c[key], manifest.Str(item))
		}
	}
	if key := manifest.RepeatedKey(f.Docs[0]); key != nil {
		return nil, fmt.Errorf("%s:%d: %s is there twice; join its lists", f.Path, key.Line, key.Value)
	}
	return c, nil
}

// catalogOfLines also returns what it read before an error.
func catalogOfLines(f *manifest.File) (Catalog, error) {
	c := Catalog{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(f.Text()), "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		ref, ok := parseReference(line)
		if !ok || ref.Tag == "" {
			return c, fmt.Errorf("%s:%d: write one image:tag on each line, or a mapping from images to lists of tags", f.Path, i+1)
		}
		c[FullName(ref.Name)] = append(c[FullName(ref.Name)], ref.Tag)
	}
	return c, nil
}

const registryTimeout = time.Minute

func asUser(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
}

// Registries asks container registries, with the user's Docker credentials.
type Registries struct{}

// ListTags asks an image's registry for its tags.
func (Registries) ListTags(ctx context.Context, image string) ([]string, error) {
	repository, err := name.NewRepository(image)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	return remote.List(repository, asUser(ctx)...)
}

// BuildTime asks the registry when a tag was built. It is zero if that cannot be told.
func (Registries) BuildTime(ctx context.Context, image, tag string) time.Time {
	ref, err := name.NewTag(image + ":" + tag)
	if err != nil {
		return time.Time{}
	}
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	found, err := remote.Image(ref, asUser(ctx)...)
	if err != nil {
		return time.Time{}
	}
	config, err := found.ConfigFile()
	if err != nil || config.Created.Unix() <= 0 { // A reproducible build claims 1970.
		return time.Time{}
	}
	return config.Created.Time
}

package config

import (
	"errors"
	"fmt"
	"strings"

	"fluxmigrate/internal/manifest"
)

// ImagePaths names the image fields of one custom kind.
type ImagePaths struct {
	Group, Kind string
	Paths       []string
}

// ImagePathsOf returns the paths that are set for a kind, or nil.
func (c Config) ImagePathsOf(group, kind string) (paths []string) {
	for _, entry := range c.ImagePaths {
		if entry.Group == group && entry.Kind == kind {
			paths = append(paths, entry.Paths...)
		}
	}
	return paths
}

var errImagePaths = errors.New("imagePaths: give a list such as `- {group: openfaas.com, kind: Function, paths: [spec.image]}`")

func (c *Config) readImagePaths(n *manifest.Node) error {
	if !manifest.IsNull(n) && !manifest.IsSeq(n) {
		return errImagePaths
	}
	for _, item := range manifest.Items(n) {
		for _, f := range manifest.Fields(item) {
			if key := f.Key.Value; key != "group" && key != "kind" && key != "paths" {
				return fmt.Errorf("imagePaths: %q is not a key of an entry; use group, kind and paths", key)
			}
		}
		paths, err := texts(manifest.Get(item, "paths"))
		entry := ImagePaths{Group: manifest.Str(item, "group"), Kind: manifest.Str(item, "kind"), Paths: paths}
		if err != nil || entry.Kind == "" || len(paths) == 0 || strings.Contains(entry.Group, "/") {
			return errImagePaths
		}
		c.ImagePaths = append(c.ImagePaths, entry)
	}
	return nil
}

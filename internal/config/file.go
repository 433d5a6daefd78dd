package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/suggest"
)

// version is the format of the file. A file that names none has this one.
const version = "1"

// Parse reads a configuration file. A key is a flag's name, as it is or in camel case.
func Parse(f *manifest.File) (Config, error) {
	var c Config
	fail := func(line int, err error) (Config, error) { return c, fmt.Errorf("%s:%d: %w", f.Path, line, err) }
	if f.Err != nil {
		return fail(f.Err.Line, fmt.Errorf("%s; correct the file", f.Err.Problem))
	}
	seen := map[string]bool{}
	for _, doc := range f.Docs {
		if !manifest.IsNull(doc) && !manifest.IsMap(doc) {
			return fail(doc.Line, errors.New("the file must be a mapping of options, such as `fluxVersion: \"2.3\"`"))
		}
		if v := manifest.Get(doc, "version"); v != nil && v.Value != version {
			const unknown = "version %q is not known to this migrate, which reads version %s; upgrade migrate"
			return fail(v.Line, fmt.Errorf(unknown, v.Value, version))
		}
		if key := manifest.RepeatedKey(doc); key != nil {
			return fail(key.Line, fmt.Errorf("%s is set twice; keep one", key.Value))
		}
		for _, field := range manifest.Fields(doc) {
			if seen[fold(field.Key.Value)] {
				return fail(field.Key.Line, fmt.Errorf("%s is set twice; keep one", field.Key.Value))
			}
			seen[fold(field.Key.Value)] = true
			if err := c.set(field.Key.Value, manifest.Resolve(field.Value)); err != nil {
				return fail(field.Key.Line, err)
			}
		}
	}
	return c, nil
}

// fold is equal for the spellings of one key.
func fold(key string) string { return strings.ToLower(strings.ReplaceAll(key, "-", "")) }

func camel(flag string) string {
	words := strings.Split(flag, "-")
	for i := 1; i < len(words); i++ {
		words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
	}
	return strings.Replace(strings.Join(words, ""), "Url", "URL", 1)
}

func (c *Config) set(key string, n *manifest.Node) error {
	known := []string{"version", "imagePaths", "accept", "clusters"}
	for _, o := range c.options() {
		if fold(o.flag) == fold(key) {
			if err := errors.Join(o.read(n), o.validate()); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
			return nil
		}
		known = append(known, camel(o.flag))
	}
	switch key {
	case "version":
		return nil
	case "accept":
		return c.readAccept(n)
	case "imagePaths", "image-paths":
		return c.readImagePaths(n)
	case "clusters":
		return c.readClusters(n)
	}
	return fmt.Errorf("%q is not an option%s; remove it", key, suggest.Hint(key, known))
}

func (o option) read(n *manifest.Node) (err error) {
	if list, ok := o.value.(*[]string); ok {
		*list, err = texts(n)
		return err
	}
	if manifest.IsNull(n) {
		return nil
	}
	if !manifest.IsScalar(n) {
		return errors.New("give one value, not a list or a mapping")
	}
	switch value := o.value.(type) {
	case *string:
		*value = n.Value // As written, so that 2.0 is not the number 2.
	case *bool:
		on, ok := manifest.Data(manifest.AsFluxV1(n)).(bool)
		if !ok {
			return errors.New("give true or false")
		}
		*value = on
	case *time.Duration:
		*value, err = time.ParseDuration(n.Value)
		if err != nil {
			return fmt.Errorf("%q is not a duration, such as 90s or 10m", n.Value)
		}
	}
	return nil
}

// texts reads a list of strings, or one string.
func texts(n *manifest.Node) ([]string, error) {
	if manifest.IsScalar(n) {
		return []string{n.Value}, nil
	}
	var list []string
	for _, item := range manifest.Items(n) {
		list = append(list, manifest.Str(item))
	}
	if manifest.IsMap(n) || slices.Contains(list, "") {
		return nil, errors.New("give a list of strings")
	}
	return list, nil
}

var errClusters = errors.New("clusters: give a list such as `- {name: prod, paths: [base, clusters/prod]}`")

// readClusters takes a list of names and paths, or a mapping from each name to its paths.
func (c *Config) readClusters(n *manifest.Node) error {
	entries := manifest.Fields(n)
	for _, item := range manifest.Items(n) {
		entries = append(entries, manifest.Pair(manifest.Str(item, "name"), item))
	}
	if manifest.IsScalar(n) {
		return errClusters
	}
	for _, entry := range entries {
		name, list := entry.Key.Value, manifest.Resolve(entry.Value)
		for _, f := range manifest.Fields(list) {
			if f.Key.Value != "name" && f.Key.Value != "paths" {
				return fmt.Errorf("clusters: %q is not a key of a cluster; use name and paths", f.Key.Value)
			}
		}
		if manifest.IsMap(list) {
			list = manifest.Get(list, "paths")
		}
		paths, err := texts(list)
		if err != nil || name == "" || len(paths) == 0 {
			return errClusters
		}
		if slices.ContainsFunc(c.Clusters, func(other Cluster) bool { return other.Name == name }) {
			return fmt.Errorf("clusters: two are named %q; rename one", name)
		}
		c.Clusters = append(c.Clusters, Cluster{name, paths})
	}
	return nil
}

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

const setTwice = "%s is set twice; keep one, with the entries of both if it is a list"

// version is the format of the file. A file that names none has this one.
const version = "1"

// lineError is a mistake on a line of its own within the value of a key.
type lineError struct {
	line int
	error
}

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
			return fail(key.Line, fmt.Errorf(setTwice, key.Value))
		}
		for _, field := range manifest.Fields(doc) {
			if seen[fold(field.Key.Value)] {
				return fail(field.Key.Line, fmt.Errorf(setTwice, field.Key.Value))
			}
			seen[fold(field.Key.Value)] = true
			if err := c.set(field.Key.Value, manifest.Resolve(field.Value)); err != nil {
				within := lineError{field.Key.Line, err}
				errors.As(err, &within)
				return fail(within.line, err)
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
	known := []string{"version", "imagePaths", "accept", MovedChartsKey, "clusters", "templates", HandedOverKey}
	for _, o := range c.options() {
		if fold(o.flag) == fold(key) {
			return o.set(key, n)
		}
		known = append(known, camel(o.flag))
	}
	switch key {
	case "version":
		return nil
	case "accept":
		return c.readAccept(n)
	case MovedChartsKey, "moved-charts":
		return c.readMoves(n)
	case "imagePaths", "image-paths":
		return c.readImagePaths(n)
	case HandedOverKey, "handed-over":
		return c.readHandedOver(key, n)
	case "templates":
		return c.readTemplates(n)
	case "clusters":
		return c.readClusters(n)
	}
	return fmt.Errorf("%q is not an option%s; remove it", key, suggest.Hint(key, known))
}

func (o option) set(key string, n *manifest.Node) error {
	if err := errors.Join(o.read(n), o.validate()); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func (o option) read(n *manifest.Node) (err error) {
	if list, ok := o.value.(*[]string); ok {
		*list, err = texts(n)
		if *list == nil && manifest.IsSeq(n) {
			*list = []string{}
		}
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
		*value, err = boolean(n)
	case **bool:
		*value = new(bool)
		**value, err = boolean(n)
	case *time.Duration:
		*value, err = duration(n.Value)
	}
	return err
}

func boolean(n *manifest.Node) (bool, error) {
	on, ok := manifest.Data(manifest.AsFluxV1(n)).(bool)
	if !ok {
		return false, errors.New("give true or false")
	}
	return on, nil
}

func duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration, such as 90s or 10m", text)
	}
	return d, nil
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

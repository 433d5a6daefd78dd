package config

import (
	"errors"
	"fmt"
	"path"
	"regexp"

	"fluxmigrate/internal/manifest"
)

// Templates are files that a pipeline fills in and commits elsewhere.
type Templates struct {
	// Paths are patterns of files and folders.
	Paths []string
	// Placeholders are the exact texts that the pipeline replaces.
	Placeholders []string
	// Into is the folder in which it commits the results.
	Into string
	// Line is where the file has the entry.
	Line int
}

var errTemplates = errors.New("templates: give a list such as `- {paths: [previews], placeholders: [PULL_ID], into: clusters/test}`")

var plainWord = regexp.MustCompile(`^[a-z0-9.-]{0,3}$`)

func placeholder(text string) error {
	if plainWord.MatchString(text) {
		return fmt.Errorf("%q would match ordinary text; give the whole placeholder, such as ${ID}", text)
	}
	return nil
}

func (c *Config) readTemplates(n *manifest.Node) error {
	if !manifest.IsSeq(n) && !manifest.IsNull(n) {
		return errTemplates
	}
	for _, item := range manifest.Items(n) {
		t := Templates{Line: item.Line}
		keys := []option{{"paths", &t.Paths, glob}, {"placeholders", &t.Placeholders, placeholder}, {"into", &t.Into, insideRepository}}
		if err := readEntry(item, "templates", "an entry", keys); err != nil {
			return err
		}
		if len(t.Paths) == 0 || len(t.Placeholders) == 0 || t.Into == "" {
			return lineError{item.Line, errTemplates}
		}
		t.Into = path.Clean(t.Into)
		c.Templates = append(c.Templates, t)
	}
	return nil
}

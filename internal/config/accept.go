package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/suggest"
)

// Acceptance is a person's word that a warning needs no action.
type Acceptance struct {
	Rule, Reason string
	// Releases and Files hold patterns. An empty list stands for all.
	Releases, Files []string
	// Line is where the file says so.
	Line int
}

var errAccept = errors.New("accept: give a list such as `- {rule: retired-repository, releases: [shop/*], reason: replaced in May}`")

func (c *Config) readAccept(n *manifest.Node) error {
	if !manifest.IsSeq(n) && !manifest.IsNull(n) {
		return errAccept
	}
	for _, item := range manifest.Items(n) {
		a := Acceptance{Rule: manifest.Str(item, "rule"), Reason: strings.TrimSpace(manifest.Str(item, "reason")), Line: item.Line}
		if a.Rule == "" {
			return errAccept
		}
		lists := map[string]*[]string{"releases": &a.Releases, "release": &a.Releases, "files": &a.Files, "file": &a.Files}
		for _, f := range manifest.Fields(item) {
			key := f.Key.Value
			if key == "rule" || key == "reason" {
				continue
			}
			if lists[key] == nil {
				return fmt.Errorf("accept: %q on line %d is not a key%s; use rule, reason, releases and files", key, f.Key.Line,
					suggest.Hint(key, []string{"rule", "reason", "releases", "files"}))
			}
			// An empty list must not come to mean every release.
			patterns, err := texts(manifest.Resolve(f.Value))
			if err != nil || len(patterns) == 0 || slices.ContainsFunc(patterns, func(p string) bool { return p == "" || glob(p) != nil }) {
				return fmt.Errorf("accept: %s on line %d is not a list of patterns, such as [shop/*]", key, f.Key.Line)
			}
			*lists[key] = append(*lists[key], patterns...)
		}
		if a.Reason == "" {
			return fmt.Errorf("accept: the entry on line %d has no reason; say why %s needs no action", item.Line, a.Rule)
		}
		c.Accept = append(c.Accept, a)
	}
	return nil
}

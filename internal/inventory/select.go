package inventory

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// WithinPaths reports whether the user's paths hold an object, or a kustomization that includes it.
func (r *Repository) WithinPaths(o *Object) bool {
	if o.Built != nil {
		for l := o.Built.Layer; l != nil; l = l.Parent {
			if r.Selects(l.File.Path) {
				return true
			}
		}
	}
	return r.Selects(o.File())
}

// MatchesSelect reports whether --select, if given, names an object, and no setting leaves it alone. A template is
// converted only once it is filled in.
func (r *Repository) MatchesSelect(o *Object) bool {
	leftAlone := (r.Config.LeaveUndeployed && !r.IsDeployed(o)) || r.TemplatesOf(o.File()) != nil
	return !leftAlone && r.matchesPatterns(o)
}

func (r *Repository) matchesPatterns(o *Object) bool {
	patterns := r.Config.Select
	return (len(patterns) == 0 || slices.ContainsFunc(patterns, o.Matches)) && (r.Only == nil || r.Only(o))
}

// IsAskedFor reports whether the user's paths and patterns include an object, even if a setting leaves it alone.
func (r *Repository) IsAskedFor(o *Object) bool { return r.WithinPaths(o) && r.matchesPatterns(o) }

// Matches reports whether a pattern of --select names the object.
func (o *Object) Matches(pattern string) bool { return MatchesKey(pattern, o.Key()) }

// MatchesKey reports whether such a pattern names a "namespace/name". It may leave either part out.
func MatchesKey(pattern, key string) bool {
	if !strings.Contains(pattern, "/") {
		pattern = "*/" + pattern
	} else if strings.HasSuffix(pattern, "/") {
		pattern += "*"
	}
	return doublestar.MatchUnvalidated(pattern, key)
}

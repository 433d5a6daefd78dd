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

// MatchesSelect reports whether --select, if given, names an object, and no setting leaves it alone.
func (r *Repository) MatchesSelect(o *Object) bool {
	if r.Config.LeaveUndeployed && !r.IsDeployed(o) {
		return false
	}
	patterns := r.Config.Select
	return (len(patterns) == 0 || slices.ContainsFunc(patterns, o.Matches)) && (r.Only == nil || r.Only(o))
}

// Matches reports whether a pattern of --select names the object.
func (o *Object) Matches(pattern string) bool {
	if !strings.Contains(pattern, "/") {
		pattern = "*/" + pattern
	} else if strings.HasSuffix(pattern, "/") {
		pattern += "*"
	}
	return doublestar.MatchUnvalidated(pattern, o.Key())
}

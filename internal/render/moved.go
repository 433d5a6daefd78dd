package render

import (
	"fluxmigrate/internal/fluxmodel"
)

// prepareLegacy is prepare for the operator's side. A chart that has moved is often gone from its old place. The one at
// the new place, as the state holder of the repository has it, then stands in.
func (r *Renderer) prepareLegacy(release fluxmodel.Release, holder side) (job, error) {
	j, err := r.prepare(r.before, release)
	moved, isMoved := release.Moved(holder.repo)
	if err == nil || !isMoved {
		return j, err
	}
	holder.objects = r.before.objects
	j, err = r.prepare(holder, moved)
	j.missing = append(j.missing, "the chart at its old place to compare with")
	return j, err
}

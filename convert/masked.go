package convert

import (
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/mask"
)

// MaskedDiff returns the hunks of a changed file with secret-looking values hidden, for a report.Change's Diff. It
// returns "" for a file that does not change. Only WriteDiff is exact.
func (p *Plan) MaskedDiff(file string) string {
	after, changed := p.after[file]
	if !changed {
		return ""
	}
	before, _ := p.repo.Tree.Read(file) // A new file has no text yet.
	if after == nil {
		return mask.Diff(manifest.Text(before), "")
	}
	return mask.Diff(manifest.Text(before), after.Text())
}

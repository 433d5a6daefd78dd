package convert

import (
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/mask"
)

// MaskedDiff returns the hunks of a changed file with no values and no comments, for a report.Change's Diff. A value
// that changes is shown by its key. It returns "" for a file that does not change.
func (p *Plan) MaskedDiff(file string) string {
	before, after := p.texts(file)
	return mask.Diff(file, before, after)
}

// UnmaskedDiff is MaskedDiff with nothing left out. It is still for reading only: WriteDiff gives the patch.
func (p *Plan) UnmaskedDiff(file string) string { return mask.Hunks(p.texts(file)) }

func (p *Plan) texts(file string) (before, after string) {
	result, changed := p.after[file]
	if !changed {
		return "", ""
	}
	raw, _ := p.repo.Tree.Read(file) // A new file has no text yet.
	if result != nil {
		after = result.Text()
	}
	return manifest.Text(raw), after
}

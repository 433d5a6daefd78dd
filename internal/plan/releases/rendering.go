package releases

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
)

// checkRendering renders the converted releases whose charts are at hand. It fails if it has blocked one.
func (p *planner) checkRendering(after *inventory.Repository, pairs []verify.Pair) bool {
	asked, ok := p.repo.Config.ChartsDir != "" || p.repo.Config.ChartCache != "", true
	for _, outcome := range p.renderer.Compare(after, pairs) {
		r := p.byObject[outcome.Release]
		switch {
		case !p.converts(outcome.Release):
		case rules.Blocks(outcome.Findings):
			r.findings, ok = append(r.findings, outcome.Findings...), false
		case asked && !outcome.Rendered:
			p.last.note(r, outcome.Note())
		default:
			p.last.notes[r] = slices.Concat(p.last.notes[r], outcome.Findings)
		}
	}
	return ok
}

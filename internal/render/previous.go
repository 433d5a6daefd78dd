package render

import (
	"maps"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
)

// New is for callers that do not use NewPreviewer yet.
func New(repo *inventory.Repository) (*Renderer, error) {
	library, err := charts.Open(repo.Config.ChartsDir, repo.Config.ChartCache)
	return NewRenderer(repo, library), err
}

// Upgrade is for callers that do not use a Previewer yet.
func (r *Renderer) Upgrade(u Upgrade) (*Upgraded, error) {
	return (&Previewer{r.before.checkout, r.library}).Upgrade(u)
}

// MergeValues is for callers that do not use fluxmodel.MergeValues yet.
func MergeValues(into, from map[string]any) {
	maps.Copy(into, fluxmodel.MergeValues(into, charts.CopyValues(from)))
}

package verify

import "fluxmigrate/internal/fluxmodel"

// Chart is for callers that do not use fluxmodel.Chart yet.
type Chart = fluxmodel.Chart

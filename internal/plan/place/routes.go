package place

import (
	"slices"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// routeSummary lets a folder that many clusters apply be judged for a few of them without going through all its routes.
type routeSummary struct {
	byCluster map[*inventory.Cluster][]Route
	// repeated holds the routes of each cluster that has several, and renaming those on which some name changes.
	repeated [][]Route
	renaming []Route
	ignored  bool
}

func (f *Folder) summarise() *routeSummary {
	if f.summary != nil {
		return f.summary
	}
	s := &routeSummary{byCluster: map[*inventory.Cluster][]Route{}}
	for _, route := range f.Routes {
		s.byCluster[route.Cluster], s.ignored = append(s.byCluster[route.Cluster], route), s.ignored || route.isIgnored()
		if len(route.renames) > 0 {
			s.renaming = append(s.renaming, route)
		}
	}
	for _, routes := range s.byCluster {
		if len(routes) > 1 {
			s.repeated = append(s.repeated, routes)
		}
	}
	f.summary = s
	return s
}

// appliesTwice reports whether a cluster would get an object twice under one name.
func (s *routeSummary) appliesTwice(id manifest.ID) bool {
	return slices.ContainsFunc(s.repeated, func(routes []Route) bool {
		names := map[manifest.ID]bool{}
		for _, route := range routes {
			names[route.Rename(id)] = true
		}
		return len(names) < len(routes)
	})
}

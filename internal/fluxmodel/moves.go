package fluxmodel

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
)

// Moved returns a legacy release with the chart that Flux v2 is to fetch for it. That is the operator's, unless an entry
// of movedCharts puts it elsewhere, and then isMoved is true. The paths of such an entry count from the root of repo.
func (r Release) Moved(repo *inventory.Repository) (moved Release, isMoved bool) {
	was := r.Chart
	written := cmp.Or(was.WrittenURL, was.URL)
	location := config.Location{Repository: was.URL, Name: was.Name, Version: was.Version}
	if was.Kind == fluxapi.GitRepository {
		location = config.Location{Git: written, Ref: was.Ref, Path: was.Name}
	}
	to := repo.DestinationOf(r.Object, location)
	if to == nil || was.Kind == "" {
		return r, false
	}
	r.Chart = packagedChart(to.Repository, to.Name, to.Version)
	r.Chart.Insecure = to.Move.Insecure
	if to.Repository == "" {
		address, _ := to.WithoutLogin()
		// Nobody edits an archive, and a chart that was published had a new version for each change.
		r.Chart = gitChart(address, RootedPath(to.Path), to.Ref, was.FollowsCommits && !config.IsArchive(to.Path))
		r.Layers = inFolder(r.Layers, was.Dir, r.Chart.Dir)
	}
	switch {
	case to.Move.Secret != "":
		r.Chart.Secret = Reference{Kind: Secret, Name: to.Move.Secret}
	case !to.Own && to.Git != "" && serverOf(written) == serverOf(to.Git):
		r.Chart.Secret = was.Secret
	}
	return r, true
}

// serverOf returns the scheme, the host and the port of a URL.
func serverOf(address string) string {
	scheme, rest, _ := strings.Cut(strings.ToLower(address), "://")
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + authority[strings.LastIndex(authority, "@")+1:]
}

// inFolder returns the layers of a chart whose folder has moved, along with the values files that count from it.
func inFolder(layers []Layer, was, is string) []Layer {
	layers = slices.Clone(layers)
	for i, l := range layers {
		if relative, err := filepath.Rel(was, l.Name); l.Kind == ChartFile && err == nil {
			layers[i].Name = RootedPath(is, filepath.ToSlash(relative))
		}
	}
	return layers
}

package inventory

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// Exists reports whether a cluster may be a real one. Once clusters are declared, an assumed one only holds what is not
// deployed, so that it can be converted by itself.
func (r *Repository) Exists(c *Cluster) bool {
	return c.IsKnown() || !r.Config.DeclaresClusters() || r.Live.Is(c) || c.onFluxV2
}

// fluxV2Paths returns the folders that the user's own Flux v2 Kustomizations may apply, whatever the clusters' sync paths are.
func (r *Repository) fluxV2Paths() (paths []string) {
	for _, o := range r.Objects {
		if fluxapi.IsKustomization(o.ID) && !tree.Within(o.File(), SyncDir) {
			paths = append(paths, r.fromRoot(manifest.Str(o.Read(), "spec", "path")))
		}
	}
	return paths
}

// markFluxV2 notes the assumed clusters of which such a Kustomization applies a release.
func (r *Repository) markFluxV2() {
	paths := r.fluxV2Paths()
	if len(paths) == 0 {
		return
	}
	for _, o := range r.Releases() {
		if c := o.Clusters[0]; c.Assumed && tree.WithinAny(o.Folder(), paths) {
			c.onFluxV2 = true
		}
	}
}

// IsDeployed reports whether a real cluster may apply an object.
func (r *Repository) IsDeployed(o *Object) bool { return slices.ContainsFunc(o.Clusters, r.Exists) }

// DeployedClusters returns the known clusters and, unless clusters are declared, the assumed ones with a release.
func (r *Repository) DeployedClusters() []*Cluster {
	hasRelease := map[*Cluster]bool{}
	for _, o := range subset.Where(r.Releases(), r.IsDeployed) {
		for _, c := range o.Clusters {
			hasRelease[c] = true
		}
	}
	return subset.Where(r.Clusters, func(c *Cluster) bool { return c.IsKnown() || hasRelease[c] })
}

// DeployedFiles returns a test of whether a declared cluster reads a file or a folder, or might if it could be parsed.
func (r *Repository) DeployedFiles() func(name string) bool {
	paths := r.fluxV2Paths()
	read := map[string]bool{config.FileName: true}
	for _, c := range subset.Where(r.Clusters, r.Exists) {
		paths = append(paths, c.Paths...)
		for _, o := range c.Overlays {
			for _, k := range o.Root.Reach() {
				for _, reference := range k.References {
					read[reference.Path] = true
				}
				for _, file := range k.Files() {
					read[file] = true
				}
			}
		}
	}
	return func(name string) bool {
		// Helm, Terraform and the like deploy what they render, wherever it is kept.
		if r.Tree.IsFile(name) && (r.namesTemplate(name) || !isYAML(name)) {
			return true
		}
		dir := name
		if path.Base(name) == fluxConfigName {
			dir = path.Dir(name)
		}
		holdsPath := slices.ContainsFunc(paths, func(synced string) bool { return tree.Within(synced, dir) })
		isSynced := func(name string) bool { return tree.WithinAny(name, paths) }
		return read[name] || tree.Within(name, SyncDir) || holdsPath || isSynced(name) || slices.ContainsFunc(r.links[name], isSynced)
	}
}

// UndeployedFolders returns the widest folders around some objects that hold nothing which a cluster applies.
func (r *Repository) UndeployedFolders(objects []*Object) []string {
	inUse := map[string]bool{".": true}
	for _, o := range subset.Where(r.Objects, r.IsDeployed) {
		for _, start := range []string{o.Folder(), path.Dir(o.File())} {
			for dir := range upwards(start) {
				inUse[dir] = true
			}
		}
	}
	var folders []string
	for _, o := range objects {
		dir := o.Folder()
		for !inUse[path.Dir(dir)] {
			dir = path.Dir(dir)
		}
		folders = append(folders, dir)
	}
	return subset.SortedSet(folders)
}

// likePlaceholder matches what no name of Kubernetes can hold, and pipelines use to mark what they replace.
var likePlaceholder = regexp.MustCompile(`\$\{\w+\}|\$\(\w+\)|\$\w+|\{\{[^}]*\}\}|[%@]+\w+[%@]+|<\w+>|_*[A-Z][A-Z0-9_]{2,}`)

// Placeholders returns what looks like a placeholder in the names of a release.
func Placeholders(o *Object) []string {
	spec := manifest.Get(o.Node(), "spec")
	names := []string{o.ID.Name, o.ID.Namespace, manifest.Str(spec, "releaseName"), manifest.Str(spec, "targetNamespace")}
	return subset.SortedSet(likePlaceholder.FindAllString(strings.Join(names, " "), -1))
}

// TemplatesOf returns the entry of `templates:` that names a file, or nil.
func (r *Repository) TemplatesOf(file string) *config.Templates {
	for i, t := range r.Config.Templates {
		if matchesPath(t.Paths, file) {
			return &r.Config.Templates[i]
		}
	}
	return nil
}

// MayHoldReleases reports whether a part that a build goes without may hold releases. The configuration can say of a
// remote base that it does not. An entry with no query stands for every ref.
func (r *Repository) MayHoldReleases(gap overlay.Gap) bool {
	address, _, _ := strings.Cut(gap.Name, "?")
	names := []string{gap.Name, address, rules.RedactURL(address)}
	return gap.Kind != overlay.Remote || !slices.ContainsFunc(r.Config.RemoteBasesWithoutReleases, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return name == pattern || doublestar.MatchUnvalidated(pattern, name) })
	})
}

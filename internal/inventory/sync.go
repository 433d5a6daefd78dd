package inventory

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
)

// SyncDir holds a folder for each cluster, with the objects that replace its fluxd.
const SyncDir = "flux-sync"

var notInFolderName = regexp.MustCompile(`[^a-z0-9]+`)

// SyncFile returns the path of the GitRepositories and Kustomizations that `convert --sync` writes for a cluster.
func (r *Repository) SyncFile(c *Cluster) string {
	folder := func(c *Cluster) string {
		if c.Assumed && len(c.Overlays) == 0 { // Its name moves with its releases.
			return "default"
		}
		return cmp.Or(strings.Trim(notInFolderName.ReplaceAllString(strings.ToLower(c.Name), "-"), "-"), "default")
	}
	name, namesakes := folder(c), 0
	for _, other := range r.Clusters {
		if other == c {
			break
		}
		if other.Assumed == c.Assumed && folder(other) == name {
			namesakes++
		}
	}
	if namesakes > 0 {
		name = fmt.Sprintf("%s-%d", name, namesakes+1)
	}
	return path.Join(SyncDir, name, "flux-sync.yaml")
}

// Generation is what a .flux.yaml says of one sync path.
type Generation struct {
	// File is the .flux.yaml.
	File string
	// Roots are the kustomizations that it builds.
	Roots []*overlay.Kustomization
	// Unusable is the first generator that is no plain build of a kustomization in the tree, or nil.
	Unusable *manifest.Node
	// Updaters is true if commands of its own write image updates.
	Updaters bool
}

// GenerationOf returns nil for a sync path that is read as plain manifests.
func (r *Repository) GenerationOf(dir string) *Generation {
	if !r.Tree.IsDir(dir) || r.fluxConfigFor(dir) == nil {
		return nil
	}
	at := dir
	for r.fluxConfigs[at] == nil {
		at = path.Dir(at)
	}
	g := &Generation{File: path.Join(at, fluxConfigName), Roots: r.generated(dir)}
	generators := 0
	for _, doc := range r.Tree.Parse(g.File).Docs {
		g.Updaters = g.Updaters || len(manifest.Items(doc, "commandUpdated", "updaters")) > 0
		for _, kind := range []string{"patchUpdated", "commandUpdated"} {
			for _, generator := range manifest.Items(doc, kind, "generators") {
				generators++
				folder, plain := builtFolder(manifest.Str(generator, "command"))
				if resolved, _ := r.Tree.Resolve(path.Join(dir, folder)); g.Unusable == nil && (!plain || r.Graph.At(resolved) == nil) {
					g.Unusable = generator
				}
			}
		}
	}
	if generators == 0 {
		return nil
	}
	return g
}

// Excludes reports whether --exclude names a file.
func (r *Repository) Excludes(name string) bool { return r.excluded(name) }

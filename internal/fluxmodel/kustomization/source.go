package kustomization

import (
	"cmp"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

// sourceOf returns the definition of a Kustomization's source: the one that its sync applies, else the one that is
// nearest to it in the tree, else nil.
func (b *builder) sourceOf(s *Sync, k *inventory.Object) *inventory.Object {
	ref := manifest.Get(k.Read(), "spec", "sourceRef")
	name := fluxmodel.Reference{
		Kind: manifest.Str(ref, "kind"), Namespace: cmp.Or(manifest.Str(ref, "namespace"), k.Namespace()), Name: manifest.Str(ref, "name"),
	}
	if o := s.byName[name].object; o != nil || len(b.byName[name]) == 0 {
		return o
	}
	nearness := func(o *inventory.Object) int {
		if o.File() == k.File() {
			return len(k.File())
		}
		return len(tree.CommonDir([]string{o.File(), k.File()}))
	}
	return slices.MaxFunc(b.byName[name], func(x, y *inventory.Object) int { return cmp.Compare(nearness(x), nearness(y)) })
}

// isOwnSource reports whether a Kustomization's source is this repository. sure is false if only its path suggests so.
func (b *builder) isOwnSource(s *Sync, k, source *inventory.Object, dir string) (own, sure bool) {
	bootstrapped := manifest.Str(k.Read(), "spec", "sourceRef", "name") == bootstrapName || path.Base(k.File()) == "gotk-sync.yaml"
	switch {
	case b.live != nil && slices.Contains(s.Roots, k), tree.Within(k.File(), inventory.SyncDir):
		return true, true
	case b.live == nil && source == nil && bootstrapped && hasGitSource(k): // `flux bootstrap` makes that source.
		return true, true
	case source == nil || source.ID.Kind != fluxapi.GitRepository:
	case bootstrapped || slices.Contains(b.ownNames, repositoryName(manifest.Str(source.Read(), "spec", "url"))):
		return true, true
	case len(b.ownNames) > 0:
		return false, true
	}
	// A Kustomization of another repository's root would seem to apply all of this one.
	return b.repo.Tree.IsDir(dir) && (dir != "." || bootstrapped), false
}

func hasGitSource(k *inventory.Object) bool {
	return manifest.Str(k.Read(), "spec", "sourceRef", "kind") == fluxapi.GitRepository
}

// ownNames returns the names of the Git repositories that fluxd or `flux bootstrap` was pointed at.
func ownNames(r *inventory.Repository, sources []*inventory.Object) (names []string) {
	urls := []string{r.Config.GitURL}
	for _, c := range r.Clusters {
		urls = append(urls, c.Fluxd.Flag("git-url"))
	}
	for _, source := range sources {
		urls = append(urls, manifest.Str(source.Read(), "spec", "url"))
	}
	for _, url := range urls {
		if url != "" {
			names = append(names, repositoryName(url))
		}
	}
	return names
}

// repositoryName leaves out the host and the owner, which often change along with the Flux.
func repositoryName(url string) string { return path.Base(inventory.RepositoryKey(url)) }

// artifact returns the files that source-controller hands to kustomize-controller. source may be nil.
func (b *builder) artifact(source *inventory.Object) *packing.Artifact {
	var spec map[string]any
	if source != nil {
		spec, _ = manifest.Data(manifest.Get(source.Read(), "spec")).(map[string]any)
	}
	packer := packing.SourceController(b.target, spec)
	if b.artifacts[packer] == nil {
		b.artifacts[packer] = packing.NewArtifact(packing.Repository{Tree: b.repo.Tree, Dir: ".", Path: b.repo.Tree.GitPrefix()}, packer)
	}
	return b.artifacts[packer]
}

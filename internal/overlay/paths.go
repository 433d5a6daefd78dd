package overlay

import (
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
)

// Path is a place where a kustomization may name a file or folder.
type Path struct {
	// Node is a scalar that ends in Name, which counts from the kustomization's folder.
	Node *manifest.Node
	Name string
}

// pathKeys hold a path or a list of paths, at any depth. Kustomize ignores their case.
var pathKeys = strings.Fields(`resources bases components crds configurations generators transformers validators
	patchesstrategicmerge patches path files envs env valuesfile additionalvaluesfiles`)

// textKeys hold mappings whose keys the user chooses.
var textKeys = strings.Fields(`metadata labels annotations commonlabels commonannotations valuesinline`)

// Paths returns each scalar of a kustomization file where Kustomize takes a path. Some hold a URL or inline text instead.
func Paths(f *manifest.File) (paths []Path) {
	var visit func(key string, n *manifest.Node)
	visit = func(key string, n *manifest.Node) {
		switch n = manifest.Resolve(n); {
		case slices.Contains(textKeys, key):
		case manifest.IsScalar(n) && key == "files":
			_, name := splitFileSource(n.Value)
			paths = append(paths, Path{n, name})
		case manifest.IsScalar(n) && slices.Contains(pathKeys, key):
			paths = append(paths, Path{n, n.Value})
		case manifest.IsSeq(n):
			for _, item := range n.Content {
				visit(key, item)
			}
		case manifest.IsMap(n):
			for _, field := range manifest.Fields(n) {
				visit(strings.ToLower(field.Key.Value), field.Value)
			}
		}
	}
	visit("", firstDoc(f))
	return slices.DeleteFunc(paths, func(p Path) bool { return p.Name == "" || strings.HasPrefix(p.Name, "/") })
}

package edit

import (
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// IsEncrypted reports whether SOPS has encrypted a file, so that any edit breaks it. The file must have a document.
func IsEncrypted(f *manifest.File) bool {
	return manifest.HasSOPS(f.Docs[0]) || manifest.HasSOPS(f.Docs[len(f.Docs)-1])
}

// ConvertedEarlier reports whether a Flux v2 release looks like the work of an earlier run.
func ConvertedEarlier(o *inventory.Object) bool {
	if o.ID.Kind != fluxapi.HelmRelease || o.Origin.File == nil {
		return false
	}
	spec := manifest.Get(o.Origin.Node, "spec")
	hasOwnChart := strings.HasPrefix(manifest.Str(spec, "chartRef", "name"), o.Namespace()+"-"+o.ID.Name)
	return manifest.Str(spec, "releaseName") != "" && (manifest.Str(spec, "upgrade", "crds") == "Skip" || hasOwnChart)
}

// The values of fluxcd.io/ignore that had an effect.
const (
	Ignored  = "true"
	SyncOnly = "sync_only"
)

var (
	// IgnoreKeys are the spellings of that annotation, strongest first.
	IgnoreKeys = []string{"fluxcd.io/ignore", "flux.weave.works/ignore"}
	// IgnoreForm holds, for each value, the annotation of Flux v2 that has the same effect when it is "disabled".
	IgnoreForm = map[string]string{Ignored: fluxapi.KustomizeGroup + "/reconcile", SyncOnly: fluxapi.KustomizeGroup + "/prune"}
)

// IgnoreMode returns the value of fluxcd.io/ignore that counts among some annotations, or "".
func IgnoreMode(annotations *manifest.Node) string {
	for _, key := range IgnoreKeys {
		switch n := manifest.Get(annotations, key); {
		case !manifest.IsScalar(n):
		case IgnoreForm[manifest.AsFluxV1(n).Value] != "":
			return manifest.AsFluxV1(n).Value
		case manifest.Data(n) == true:
			return Ignored
		}
	}
	return ""
}

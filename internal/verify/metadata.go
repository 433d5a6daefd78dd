package verify

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

const (
	reconcileKey = "kustomize.toolkit.fluxcd.io/reconcile"
	pruneKey     = "kustomize.toolkit.fluxcd.io/prune"
)

var (
	// ignoreKeys are in the order in which Flux v1 writes them.
	ignoreKeys       = []string{"fluxcd.io/ignore", "flux.weave.works/ignore"}
	annotationsField = []string{"metadata", "annotations"}
	// bookkeeping matches the keys that only Flux v1, the operator or kubectl read.
	bookkeeping = regexp.MustCompile(`^(((filter|tag|repository|registry|helm)\.)?fluxcd\.io/|flux\.weave\.works/|` +
		`kubectl\.kubernetes\.io/last-applied-configuration$)`)
	// forKustomizeController matches the keys that say how Flux v2 applies an object. `convert --sync` writes the last kind.
	forKustomizeController = regexp.MustCompile(`^(kustomize\.toolkit\.fluxcd\.io/substitute$|reconcile\.fluxcd\.io/|flux-sync/)`)
)

// exemption is what a Flux is told to leave undone.
type exemption struct{ skipped, unpruned bool }

func (e exemption) String() string {
	switch {
	case e.skipped:
		return "not applied"
	case e.unpruned:
		return "applied and never pruned"
	}
	return "applied"
}

// or joins two exemptions. What is not applied is not pruned either.
func (e exemption) or(other exemption) exemption {
	skipped := e.skipped || other.skipped
	return exemption{skipped, skipped || e.unpruned || other.unpruned}
}

func exemptionV1(annotation func(key string) string) exemption {
	value := cmp.Or(annotation(ignoreKeys[0]), annotation(ignoreKeys[1]))
	return exemption{value == "true", value == "true" || value == "sync_only"}
}

func exemptionV2(annotation func(key string) string) exemption {
	return exemption{}.or(exemption{annotation(reconcileKey) == "disabled", annotation(pruneKey) == "disabled"})
}

func annotationsOf(n *manifest.Node) func(string) string {
	annotations := manifest.Get(n, "metadata", "annotations")
	return func(key string) string {
		if fluxmodel.IsTrue(annotations, key) {
			return "true"
		}
		return manifest.Str(annotations, key)
	}
}

func exemptionInV1(n *manifest.Node) exemption { return exemptionV1(annotationsOf(n)) }
func exemptionInV2(n *manifest.Node) exemption { return exemptionV2(annotationsOf(n)) }

// exemptionDiffers names the annotation of Flux v2 that is too much, or missing.
func (n *recorder) exemptionDiffers(at *inventory.Object, subject string, was, is exemption) {
	key := pruneKey
	if was.skipped != is.skipped {
		key = reconcileKey
	}
	remedy := "Remove the annotation " + key + "."
	if was.or(is) == was {
		remedy = "Add the annotation " + key + ": disabled. Flux v2 does not read fluxcd.io/ignore."
	} else if was.unpruned {
		remedy = "Replace the annotation " + key + " with " + pruneKey + ": disabled."
	}
	n.add(Ignoring, at, annotationsField, "%s was %s, and is %s (%s)", subject, was, is, key).Remedy = remedy
}

func (p *pairCheck) metadata(was, is *manifest.Node) {
	// Flux v1 picks at random between two spellings that disagree, so the translation of either is right.
	other := exemptionV1(func(string) string { return annotationsOf(was)(ignoreKeys[1]) })
	before, after := exemptionInV1(was).or(exemptionInV2(was)), exemptionInV2(is)
	if before != after && (after != other.or(before) || other == exemption{}) {
		p.exemptionDiffers(p.is.Object, "the manifest", before, after)
	}
	for _, section := range []string{"labels", "annotations"} {
		old, now := entries(manifest.Get(was, "metadata", section)), entries(manifest.Get(is, "metadata", section))
		left, right := map[string]any{}, map[string]any{}
		for key, value := range old {
			left[key] = manifest.Str(value)
		}
		for key, value := range now {
			if previous, ok := old[key]; ok && quotes(manifest.Str(value), previous) {
				right[key] = left[key]
			} else if ok || !p.byHand {
				right[key] = manifest.Str(value)
			}
		}
		if maps.Equal(left, right) {
			continue
		}
		for _, change := range diff([]string{"metadata", section}, left, right) {
			p.addChange(Metadata, p.is.Object, "", change)
		}
	}
}

// entries returns the labels or annotations that must carry over as they are.
func entries(m *manifest.Node) map[string]*manifest.Node {
	all := map[string]*manifest.Node{}
	for _, f := range manifest.Fields(m) {
		if key := f.Key.Value; key != reconcileKey && key != pruneKey && !bookkeeping.MatchString(key) {
			all[key] = f.Value
		}
	}
	return all
}

// quotes reports whether a text spells a value that was no string.
func quotes(text string, value *manifest.Node) bool {
	if _, isString := manifest.Data(value).(string); isString {
		return false
	}
	return slices.ContainsFunc(manifest.Parse("", []byte(text)).Docs, func(n *manifest.Node) bool {
		return manifest.Equal(manifest.AsFluxV1(n), value)
	})
}

// normaliseIgnoring rewrites every map of annotations in an object, so that Flux v1's annotation equals its translation.
// It looks at all depths because commonAnnotations also reaches pod templates.
func normaliseIgnoring(data any) {
	switch v := data.(type) {
	case []any:
		for _, item := range v {
			normaliseIgnoring(item)
		}
	case map[string]any:
		for _, child := range v {
			normaliseIgnoring(child)
		}
		annotations, ok := v["annotations"].(map[string]any)
		if !ok {
			return
		}
		text := func(key string) string {
			if annotations[key] == true {
				return "true"
			}
			s, _ := annotations[key].(string)
			return s
		}
		e := exemptionV2(text)
		for _, key := range ignoreKeys {
			e = e.or(exemptionV1(func(string) string { return text(key) }))
		}
		if e.unpruned {
			for _, key := range append([]string{reconcileKey, pruneKey}, ignoreKeys...) {
				delete(annotations, key)
			}
			annotations[ignoreKeys[0]] = "sync_only"
			if e.skipped {
				annotations[ignoreKeys[0]] = "true"
			}
		}
		// A patch takes back its base's annotation with the value that Flux v2 has by default.
		maps.DeleteFunc(annotations, func(key string, value any) bool {
			return (key == reconcileKey || key == pruneKey) && value == "enabled"
		})
		// With this, Flux v2 leaves others' fields alone, as kubectl did.
		if strings.EqualFold(text(inventory.MergeAnnotation), "merge") {
			delete(annotations, inventory.MergeAnnotation)
		}
		if len(annotations) == 0 {
			delete(v, "annotations")
		}
	}
}

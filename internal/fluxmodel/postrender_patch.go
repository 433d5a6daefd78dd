package fluxmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/tree"
)

// Changes reports whether the release has post-renderers or common metadata of its own.
func (p PostRendering) Changes() bool {
	return len(manifest.Items(p.Spec, "postRenderers")) > 0 || manifest.IsMap(manifest.Get(p.Spec, "commonMetadata"))
}

// Patch applies the release's own post-renderers and common metadata to objects that Read gave. It returns them in
// the same order, with nil for one that a patch deletes. The arguments are not changed.
func (p PostRendering) Patch(objects []map[string]any) ([]map[string]any, error) {
	objects = slices.Clone(objects)
	for _, renderer := range manifest.Items(p.Spec, "postRenderers") {
		for _, group := range []int{withManifest, withHooks} {
			if err := p.kustomize(objects, group, manifest.Get(renderer, "kustomize")); err != nil {
				return nil, err
			}
		}
	}
	for _, field := range []string{"labels", "annotations"} {
		entries, _ := manifest.Data(manifest.Get(p.Spec, "commonMetadata", field)).(map[string]any)
		for i, o := range objects {
			objects[i] = p.withMetadata(o, field, entries)
		}
	}
	return objects, nil
}

// kustomize replaces the objects of one group by what a post-renderer makes of them.
func (p PostRendering) kustomize(objects []map[string]any, group int, renderer *manifest.Node) error {
	var input []byte
	var passed []int
	for i, o := range objects {
		if o == nil || p.groupOf(o) != group {
			continue
		}
		raw, err := json.Marshal(o)
		if err != nil {
			return err
		}
		input, passed, objects[i] = fmt.Appendf(input, "---\n%s\n", raw), append(passed, i), nil
	}
	if len(passed) == 0 {
		return nil
	}
	kustomization := manifest.Map(manifest.Pair("resources", manifest.Seq(manifest.String("objects.yaml"))))
	// The last two are fields of the API versions before v2.
	for _, key := range []string{"patches", "images", "patchesStrategicMerge", "patchesJson6902"} {
		if list := manifest.Get(renderer, key); list != nil {
			manifest.Set(kustomization, key, withPatchesAsText(key, list))
		}
	}
	files := tree.InMemory(map[string][]byte{"kustomization.yaml": []byte(manifest.Encode(kustomization)), "objects.yaml": input}, nil)
	graph := overlay.New(files, files.Files(), nil)
	build := graph.Build(graph.At("."))
	if build.Err != nil {
		return errors.New("a post-renderer does not fit the objects")
	}
	for _, built := range build.Objects {
		objects[passed[built.Origin.Doc]], _ = manifest.Data(built.Node).(map[string]any)
	}
	return nil
}

// withPatchesAsText returns a post-renderer's list for a kustomization, which takes as text what the older fields hold as YAML.
func withPatchesAsText(key string, list *manifest.Node) *manifest.Node {
	converted := manifest.Seq()
	for _, item := range manifest.Items(list) {
		switch key {
		case "patchesStrategicMerge":
			item = manifest.Literal(manifest.Encode(item))
		case "patchesJson6902":
			target, patch := manifest.Get(item, "target"), manifest.Get(item, "patch")
			if target != nil && patch != nil {
				item = manifest.Map(manifest.Pair("target", target), manifest.Pair("patch", manifest.Literal(manifest.Encode(patch))))
			}
		}
		converted.Content = append(converted.Content, item)
	}
	return converted
}

// Label returns an object with the labels that name its HelmRelease. That is the last step.
func (p PostRendering) Label(object map[string]any) map[string]any {
	return p.withMetadata(object, "labels", map[string]any{
		"helm.toolkit.fluxcd.io/name": p.Name, "helm.toolkit.fluxcd.io/namespace": p.Namespace,
	})
}

func (p PostRendering) withMetadata(object map[string]any, field string, entries map[string]any) map[string]any {
	if object == nil || len(entries) == 0 || p.groupOf(object) == notPostRendered {
		return object
	}
	return helmvalues.Merge(object, map[string]any{"metadata": map[string]any{field: entries}})
}

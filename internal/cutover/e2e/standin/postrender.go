//go:build e2e

package main

import (
	"bytes"
	"encoding/json"
	"errors"

	helmv2 "github.com/fluxcd/helm-controller/api/v2beta1" //nolint:staticcheck // The controller that this stands in for serves it.
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// postRenderer applies the post-renderers of a HelmRelease, and then labels each object with its origin. Hooks do not pass it.
type postRenderer struct{ hr *helmv2.HelmRelease }

// fields is a part of a kustomization file.
type fields = map[string]any

func (p postRenderer) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	var steps []fields
	for _, renderer := range p.hr.Spec.PostRenderers {
		if renderer.Kustomize == nil {
			continue
		}
		step, err := kustomization(renderer.Kustomize)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	origin := fields{"helm.toolkit.fluxcd.io/name": p.hr.Name, "helm.toolkit.fluxcd.io/namespace": p.hr.Namespace}
	text := manifest.Bytes()
	for _, step := range append(steps, fields{"labels": []fields{{"pairs": origin}}}) {
		var err error
		if text, err = build(text, step); err != nil {
			return nil, err
		}
	}
	return bytes.NewBuffer(text), nil
}

// kustomization turns into text the patches that a HelmRelease has as objects.
func kustomization(k *helmv2.Kustomize) (fields, error) {
	var merges []string
	for _, patch := range k.PatchesStrategicMerge {
		merges = append(merges, string(patch.Raw))
	}
	var operations []fields
	for _, patch := range k.PatchesJSON6902 {
		text, err := json.Marshal(patch.Patch)
		if err != nil {
			return nil, err
		}
		operations = append(operations, fields{"target": patch.Target, "patch": string(text)})
	}
	return fields{"images": k.Images, "patches": k.Patches, "patchesStrategicMerge": merges, "patchesJson6902": operations}, nil
}

func build(manifest []byte, kustomization fields) ([]byte, error) {
	kustomization["resources"] = []string{"manifest.yaml"}
	text, err := json.Marshal(kustomization)
	files := filesys.MakeFsInMemory()
	if err := errors.Join(err, files.WriteFile("manifest.yaml", manifest), files.WriteFile("kustomization.yaml", text)); err != nil {
		return nil, err
	}
	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	if err != nil {
		return nil, err
	}
	return objects.AsYaml()
}

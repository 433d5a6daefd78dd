package render

import (
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/render/engine"
)

// heritageChanges returns the fields in which Tiller gives way to Helm.
func heritageChanges(old, now *rendering) []field {
	var fields []field
	later := now.data()
	for _, o := range old.objects {
		walk(o.data, nil, func(path []string, text string) {
			if strings.EqualFold(text, engine.Tiller) && strings.EqualFold(textAt(later[o.place], path...), "Helm") && !o.isHook() {
				fields = append(fields, field{o, path})
			}
		})
	}
	return fields
}

// Patch is one entry of a Kustomize post-renderer.
type Patch struct {
	Kind, Name string
	// Operations is a JSON patch, written as YAML.
	Operations string
}

// KeepHeritage returns the patches that keep the word Tiller where a legacy release's first upgrade could not change
// it. There are none if the release needs none. The error says why its chart was not rendered.
func (r *Renderer) KeepHeritage(o *inventory.Object) ([]Patch, error) {
	release := fluxmodel.ReadLegacy(r.repo, o)
	if release.Helm == "v3" {
		return nil, nil
	}
	j, err := r.operatorJob(release, r.before)
	if err != nil || !j.Helm2 {
		return nil, err
	}
	old, err := j.render()
	if err != nil {
		return nil, err
	}
	j.Helm2 = false
	now, err := j.render()
	if err != nil {
		return nil, err
	}
	changes := heritageChanges(old, now)
	// Pods whose selector keeps the word must keep it as a label, and so must all that selects them.
	podsKeepIt := slices.ContainsFunc(changes, func(f field) bool {
		return f.immutable() && (f.within("spec", "selector") || f.within("spec", "template")) && f.object.kind != "PersistentVolumeClaim"
	})
	var patches []Patch
	for _, f := range changes {
		// A ServiceMonitor selects Services, whose own labels do change.
		aboutPods := f.within("spec") && (f.isLabel() || slices.Contains(f.path, "matchExpressions")) && f.object.kind != "ServiceMonitor"
		if !f.immutable() && (!podsKeepIt || !aboutPods) {
			continue
		}
		if last := len(patches) - 1; last < 0 || patches[last].Kind != f.object.kind || patches[last].Name != f.object.name() {
			patches = append(patches, Patch{Kind: f.object.kind, Name: f.object.name()})
		}
		operation := fmt.Sprintf("- op: replace\n  path: %s\n  value: %s\n", manifest.Pointer(f.path...), textAt(f.object.data, f.path...))
		patches[len(patches)-1].Operations += operation
	}
	return patches, nil
}

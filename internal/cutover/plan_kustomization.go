package cutover

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
)

var ruleTransformed = rules.Declare(rules.Rule{
	ID: "kustomization-changes-release", Severity: blocker,
	Title: "The Kustomization that applies a release changes it on the way",
	Why:   "The hand-over applies the objects as the checkout has them, so the first upgrade would lack that change.",
	Remedy: "Write the variables' values into the checkout for the run, with no commit. Move patches, names and namespaces into a " +
		"kustomization.yaml. To go on as it is, pass --allow NAMESPACE/NAME.",
})

// checkTransforms looks at the Kustomizations of the legacy objects. differs is the item's departure from them.
func (s *survey) checkTransforms(ctx context.Context, it *item, differs string) error {
	for _, legacy := range it.legacy {
		r, applied := applierOf(legacy)
		if !applied || slices.Contains(s.Allow, it.key()) {
			continue
		}
		k, err := s.get(ctx, r)
		if err != nil {
			return err
		}
		if k != nil {
			s.checkTransform(it, k, differs)
		}
	}
	return nil
}

func (s *survey) checkTransform(it *item, k *object, differs string) {
	has := func(key string) bool { return !empty(field(k, "spec", key)) }
	dir, namespace := pathOf(text(k, "spec", "path"), s.repo.Tree), text(k, "spec", "targetNamespace")
	for _, o := range append([]*object{it.want}, it.needs...) {
		switch {
		case o != it.want && !s.builds(dir, refOf(o)):
		case field(k, "spec", "postBuild") != nil && hasVariable(o):
			s.flag(it, ruleTransformed, "%s has variables, which %s fills in", refOf(o), refOf(k))
		case namespace != "" && namespace != o.GetNamespace():
			s.flag(it, ruleTransformed, "%s moves %s to the namespace %s", refOf(k), refOf(o), namespace)
		case has("namePrefix") || has("nameSuffix"):
			s.flag(it, ruleTransformed, "%s renames %s", refOf(k), refOf(o))
		}
	}
	if it.blocked || differs == "" {
		return
	}
	if has("components") || has("images") || slices.ContainsFunc(patchedKinds(k), func(kind string) bool { return kind == "" || fluxapi.HelmRelease == kind }) {
		s.flag(it, ruleTransformed, "%s, which %s patches", differs, refOf(k))
	}
}

// builds reports whether the Kustomization of a folder applies an object of the checkout.
func (v *view) builds(dir string, r Ref) bool {
	o := v.byRef[r]
	if o == nil {
		return false
	}
	if o.Overlay != nil {
		return tree.Within(o.Overlay.Root.Dir, dir)
	}
	file, _ := o.Position()
	return tree.Within(file, dir)
}

func hasVariable(o *object) bool {
	const key = fluxapi.KustomizeGroup + "/substitute"
	raw, _ := json.Marshal(o.Object) // It came from JSON.
	return o.GetAnnotations()[key] != "disabled" && o.GetLabels()[key] != "disabled" && bytes.Contains(raw, []byte("${"))
}

// patchedKinds has "" for a patch whose target leaves the kind open.
func patchedKinds(k *object) (kinds []string) {
	var typed struct {
		Spec struct {
			Patches []struct {
				Target struct {
					Kind string `json:"kind"`
				} `json:"target"`
			} `json:"patches"`
		} `json:"spec"`
	}
	_ = decode(k, &typed) // The server has checked it.
	for _, p := range typed.Spec.Patches {
		kinds = append(kinds, p.Target.Kind)
	}
	return kinds
}

package cluster

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/fluxapi"
)

// LegacyKinds are the three generations of the Helm Operator's resource, oldest first.
var LegacyKinds = func() (kinds []schema.GroupKind) {
	for _, api := range fluxapi.LegacyAPIs {
		kinds = append(kinds, schema.GroupKind{Group: api.Group, Kind: api.Kind})
	}
	return slices.Compact(kinds)
}()

// Use says which Helm release a legacy object stands for.
type Use struct {
	// Names has the name that the spec gives, and the one in the status if that differs.
	Names []string
	// Namespace is where the release's objects are.
	Namespace string
	// HelmV2 is true unless the object, or every operator that watches it, asks for Helm v3.
	HelmV2 bool
}

// UseOf reads a live legacy object as the operators would.
func UseOf(legacy *unstructured.Unstructured, operators []Operator) Use {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(legacy.Object, path...)
		return value
	}
	use := Use{Namespace: legacy.GetNamespace(), HelmV2: true}
	name := use.Namespace + "-" + legacy.GetName()
	if legacy.GroupVersionKind().GroupKind() == LegacyKinds[2] {
		if target := text("spec", "targetNamespace"); target != "" && target != use.Namespace {
			name, use.Namespace = use.Namespace+"-"+target+"-"+legacy.GetName(), target
		}
		watching := slices.DeleteFunc(slices.Clone(operators), func(o Operator) bool {
			return o.Watches != "" && o.Watches != legacy.GetNamespace()
		})
		use.HelmV2 = len(watching) == 0 || slices.ContainsFunc(watching, func(o Operator) bool { return o.DefaultHelm != "v3" })
		if chosen := text("spec", "helmVersion"); chosen != "" {
			use.HelmV2 = chosen != "v3"
		}
	}
	name = cmp.Or(text("spec", "releaseName"), name)
	use.Names = slices.Compact([]string{name, cmp.Or(text("status", "releaseName"), name)})
	return use
}

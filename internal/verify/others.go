package verify

import (
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/parallel"
)

// others compares the objects that were not converted. People may change or remove those of Flux v1.
func (c *comparison) others() (all []Difference) {
	changes := parallel.Map(c.kept, c.unchanged)
	touched := slices.Clone(c.gone)
	for i, m := range c.kept {
		if len(changes[i]) > 0 {
			touched = append(touched, m.before)
		}
	}
	fluxV1 := c.fluxV1(touched)
	for i, m := range c.kept {
		if !fluxV1[m.before] {
			all = append(all, changes[i]...)
		}
	}
	return append(all, c.goneAndNew(fluxV1)...)
}

// unchanged compares an object that was not converted.
func (c *comparison) unchanged(m match) []Difference {
	n := recorder{subject: m.before}
	if c.byHand && isFluxV2(m.before) && isFluxV2(m.after) {
		return nil
	}
	c.stillApplied(&n, m)
	c.uncompared(&n, m)
	if c.byHand && !fluxapi.IsLegacy(m.after.ID) {
		if was, is := exemptionInV1(m.before.Read()), exemptionInV2(m.after.Read()); is.or(was) != is {
			n.exemptionDiffers(m.after, describe(m.after), was, is)
		}
	}
	samePatch := slices.EqualFunc(m.before.FluxPatch, m.after.FluxPatch, func(a, b manifest.Object) bool {
		return manifest.Equal(a.Node, b.Node)
	})
	sameNode := m.before.Built == nil && m.after.Built == nil && m.before.Origin.Node == m.after.Origin.Node
	if samePatch && (sameNode || manifest.Equal(m.before.Read(), m.after.Read())) {
		return n.list
	}
	was, is := c.applied(m.before), c.applied(m.after)
	subject := describe(m.after) + " changed"
	if fluxapi.IsLegacy(m.before.ID) {
		subject = "it stays a legacy release, but changed"
	}
	encrypted := manifest.HasSOPS(m.before.Read()) || manifest.HasSOPS(m.after.Read())
	if c.byHand && encrypted && !reflect.DeepEqual(takeEncrypted(was), takeEncrypted(is)) {
		n.add(Unknown, m.after, nil, "%s is encrypted anew, so its values may have changed", describe(m.after))
	}
	for _, change := range diff(nil, was, is) {
		n.addChange(OtherObjects, m.after, subject+": ", change)
	}
	return n.list
}

// takeEncrypted takes what SOPS rewrites out of a Secret, and returns it. The names of its keys stay.
func takeEncrypted(data any) (taken []any) {
	object, _ := data.(map[string]any)
	keys := map[string]any{}
	for _, section := range []string{"data", "stringData"} {
		entries, _ := object[section].(map[string]any)
		for key := range entries {
			keys[key] = ""
		}
		taken = append(taken, entries)
		delete(object, section)
	}
	object["data"] = keys
	delete(object, "sops")
	return taken
}

// applied returns an object that was not converted as the cluster gets it.
func (c *comparison) applied(o *inventory.Object) any {
	data := manifest.Data(o.Read())
	if !o.IsRelease() {
		data = withFluxPatch(o)
	}
	if c.byHand && !o.IsRelease() {
		dropNulls(data)
	}
	normaliseIgnoring(data)
	object, _ := data.(map[string]any)
	if spec, ok := object["spec"].(map[string]any); ok && fluxapi.IsKustomization(o.ID) && c.readsKustomization(o) {
		maps.DeleteFunc(spec, func(key string, _ any) bool { return slices.Contains(kustomization.Fields, key) })
	}
	meta, ok := object["metadata"].(map[string]any)
	if !ok || !c.byHand {
		return data
	}
	meta["namespace"] = o.Namespace()
	if c.scopes.Of(o.ID) == inventory.ClusterWide {
		delete(meta, "namespace")
	}
	for _, section := range []string{"labels", "annotations"} {
		entries, _ := meta[section].(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool {
			return key != ignoreKeys[0] && (bookkeeping.MatchString(key) || forKustomizeController.MatchString(key))
		})
		if len(entries) == 0 {
			delete(meta, section)
		}
	}
	return data
}

// isFluxV2 reports whether `flux install` wrote an object. An upgrade of Flux v2 changes many, and no release.
func isFluxV2(o *inventory.Object) bool {
	partOf := manifest.Str(o.Read(), "metadata", "labels", "app.kubernetes.io/part-of")
	return !o.IsRelease() && (partOf == "flux" || path.Base(o.File()) == "gotk-components.yaml")
}

// dropNulls removes the fields that are null, which mean nothing to the API server and which Kustomize's patches drop.
func dropNulls(data any) {
	switch v := data.(type) {
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	case map[string]any:
		maps.DeleteFunc(v, func(_ string, value any) bool { return value == nil })
		for _, value := range v {
			dropNulls(value)
		}
	}
}

// withFluxPatch applies fluxd's patch file as fluxd did: a strategic merge for Kubernetes' own kinds, else a JSON merge.
func withFluxPatch(o *inventory.Object) any {
	merged := o.Read()
	if !fluxapi.IsToolkit(o.ID) { // Package syncmodel reports the text that Flux v2 reads otherwise.
		merged = manifest.ReadAsFluxV1(merged)
	}
	for _, entry := range o.FluxPatch {
		merged = mergeAsFluxd(o.ID, merged, entry.Node)
	}
	return manifest.Data(merged)
}

func mergeAsFluxd(id manifest.ID, object, patch *manifest.Node) *manifest.Node {
	if typed, err := scheme.Scheme.New(schema.FromAPIVersionAndKind(id.APIVersion, id.Kind)); err == nil {
		// What cannot be encoded is empty, and fails the merge.
		original, _ := json.Marshal(manifest.Data(object))
		changes, _ := json.Marshal(manifest.Data(patch))
		if raw, err := strategicpatch.StrategicMergePatch(original, changes, typed); err == nil {
			if docs := manifest.Parse("", raw).Docs; len(docs) == 1 {
				return docs[0]
			}
		}
	}
	return manifest.MergePatch(object, patch)
}

func (c *comparison) goneAndNew(fluxV1 map[*inventory.Object]bool) []Difference {
	var n recorder
	for _, o := range c.gone {
		n.subject = o
		switch {
		case fluxV1[o], c.byHand && isFluxV2(o):
		case !fluxapi.IsLegacy(o.ID):
			n.add(OtherObjects, o, nil, "%s is gone", describe(o)).Change = Removed
		case !c.byHand || fluxmodel.ReadLegacy(c.before, o).Chart.Kind != "":
			n.add(Presence, o, nil, "the release is gone, and no Flux v2 release takes its place").Change = Removed
		}
	}
	for _, m := range c.doubled {
		n.subject = m.before
		n.add(Presence, m.after, nil, "it is still a legacy release in %s, so two controllers manage it", fileOf(m.before))
	}
	n.subject = nil
	for _, o := range c.added {
		if !c.byHand && (o.IsRelease() || !fluxapi.IsFluxV2Group(o.ID.Group())) {
			d := n.add(OtherObjects, o, nil, "%s is new", describe(o))
			d.Change, d.Overlay = Added, counterpart(c.before, o.Overlay)
		}
	}
	return n.list
}

package verify

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// unchanged compares an object that was not converted.
func (c *comparison) unchanged(m match) []Difference {
	n := recorder{subject: m.before}
	if c.byHand && c.isFluxV1(m.before) {
		return nil
	}
	if c.byHand && !fluxapi.IsLegacy(m.after.ID) {
		if was, is := exemptionInV1(m.before.Read()), exemptionInV2(m.after.Read()); is.or(was) != is {
			n.add(Ignoring, m.after, annotationsField, "%s was %s, and is %s (fluxcd.io/ignore)", describe(m.after), was, is)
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
	for _, change := range diff(nil, was, is, strings.HasSuffix(m.after.ID.Kind, fluxmodel.Secret)) {
		n.add(OtherObjects, m.after, change.field, "%s: %s", subject, change.text)
	}
	return n.list
}

// applied returns an object that was not converted as the cluster gets it.
func (c *comparison) applied(o *inventory.Object) any {
	data := manifest.Data(o.Read())
	if !isAnyRelease(o) {
		data = withFluxPatch(o)
	}
	normaliseIgnoring(data)
	object, _ := data.(map[string]any)
	if meta, ok := object["metadata"].(map[string]any); ok && c.byHand {
		meta["namespace"] = o.Namespace()
		annotations, _ := meta["annotations"].(map[string]any)
		for key := range annotations {
			if key != ignoreKeys[0] && bookkeeping.MatchString(key) {
				delete(annotations, key)
			}
		}
		if len(annotations) == 0 {
			delete(meta, "annotations")
		}
	}
	return data
}

// withFluxPatch applies fluxd's patch file as fluxd did: a strategic merge for Kubernetes' own kinds, else a JSON merge.
func withFluxPatch(o *inventory.Object) any {
	merged := o.Read()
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

func (c *comparison) goneAndNew() []Difference {
	var n recorder
	for _, o := range c.gone {
		n.subject = o
		switch {
		case c.byHand && c.isFluxV1(o):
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
		if !c.byHand && (isAnyRelease(o) || !fluxapi.IsFluxV2Group(o.ID.Group())) {
			d := n.add(OtherObjects, o, nil, "%s is new", describe(o))
			d.Change, d.Overlay = Added, counterpart(c.before, o.Overlay)
		}
	}
	return n.list
}

var (
	fluxV1Name = regexp.MustCompile(`^(flux|fluxd|fluxcd|fluxcloud|tiller|(flux-)?helm-operator|` +
		`flux-(git-deploy|memcached|ssh-config|kube-config|helm-.*)|helm-operator-.*|tiller-.*)$`)
	fluxV1Image = regexp.MustCompile(`(^|/)(fluxcd|weaveworks)/(flux|helm-operator)(-prerelease)?([:@]|$)|/tiller[:@]`)
)

// isFluxV1 reports whether an object is part of Flux v1, the operator or Tiller, all of which a migration removes.
func (c *comparison) isFluxV1(o *inventory.Object) bool {
	n := o.Read()
	switch {
	case fluxapi.IsLegacy(o.ID):
		chart := path.Base(fluxmodel.ReadLegacy(c.before, o).Chart.Name)
		return chart == "flux" || chart == "helm-operator"
	case o.ID.Kind == "CustomResourceDefinition":
		return fluxapi.IsLegacyGroup(manifest.Str(n, "spec", "group"))
	case o.ID.Name == "memcached":
		return slices.ContainsFunc(c.before.Clusters, func(c *inventory.Cluster) bool {
			return c.Fluxd != nil && c.Fluxd.Object.Namespace() == o.Namespace()
		})
	}
	containers := manifest.Items(n, "spec", "template", "spec", "containers")
	return fluxV1Name.MatchString(o.ID.Name) || slices.ContainsFunc(containers, func(container *manifest.Node) bool {
		return fluxV1Image.MatchString(manifest.Str(container, "image"))
	})
}

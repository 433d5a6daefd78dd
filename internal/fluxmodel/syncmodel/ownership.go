package syncmodel

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

var resetsFields = rules.Declare(rules.Rule{
	ID: "sync-resets-fields", Severity: report.Warning,
	Title: "Flux v2's first syncs remove fields that fluxd left alone",
	Why: "kustomize-controller takes over the fields that kubectl has set, and all fields of an object that has no record of " +
		"who set them. It then removes those that the manifest lacks, and replicas go back to 1.",
	Remedy: "Add the fields to the manifest, or give the object the annotation " + inventory.MergeAnnotation + ": merge.",
})

// checkAutoscaled needs no cluster. Whether the replicas are recorded as the autoscaler's shows only there.
func (c *check) checkAutoscaled(objects []*inventory.Object) {
	for _, o := range c.repo.Autoscalers().Scaled(objects) {
		if c.hadFluxd && !isIgnored(o) && !c.patchedToMerge(o) {
			c.add(about(resetsFields, o, "the replicas that its autoscaler has set may go back to 1"),
				"Give it the annotation "+inventory.MergeAnnotation+": merge. `migrate convert --sync` does that with a patch.")
		}
	}
}

// patchedToMerge reports whether a patch of a Kustomization gives an object the MergeAnnotation.
func (c *check) patchedToMerge(o *inventory.Object) bool {
	ids := []manifest.ID{o.ID}
	if o.Origin.File != nil {
		ids = append(ids, manifest.IDOf(o.Origin.Node))
	}
	for _, k := range c.kustomizationsOver(o.Folder()) {
		for _, entry := range manifest.Items(k.Node(), "spec", "patches") {
			patch := overlay.Patch{Target: manifest.Get(entry, "target")}
			if patch.Target != nil && strings.Contains(manifest.Str(entry, "patch"), inventory.MergeAnnotation) &&
				slices.ContainsFunc(ids, patch.Selects) {
				return true
			}
		}
	}
	return false
}

// Live compares manifests with the objects that a cluster has for them.
type Live struct{ *check }

// NewLive prepares to compare the manifests of a repository.
func NewLive(repo *inventory.Repository, target fluxapi.Target) Live {
	return Live{newCheck(repo, target)}
}

// WithoutCluster is Check without its guesses about live objects, which Compare makes needless.
func (l Live) WithoutCluster() []report.Finding {
	l.checkManifests()
	return l.findings
}

// Objects returns those that kustomize-controller will take over from fluxd.
func (l Live) Objects() []*inventory.Object {
	return slices.DeleteFunc(l.applied(), func(o *inventory.Object) bool {
		return o.IsRelease() || fluxapi.IsToolkit(o.ID) || isIgnored(o) || inventory.IsFluxV1(o)
	})
}

// Compare returns what the first syncs do to a live object that fluxd did not.
func (l Live) Compare(o *inventory.Object, live *unstructured.Unstructured) []report.Finding {
	annotation := func(key string) string { return live.GetAnnotations()[key] }
	switch {
	case fluxSkips(annotation):
		return nil
	case fluxdSkips(annotation):
		f := about(changesObject, o, "fluxd skips it, as the live object has fluxcd.io/ignore; Flux v2 applies the manifest")
		f.Remedy = "To keep the object as it is, annotate it with kustomize.toolkit.fluxcd.io/reconcile=disabled."
		return []report.Finding{f}
	case inventory.KeepsForeignFields(annotation(inventory.MergeAnnotation)), l.patchedToMerge(o),
		inventory.KeepsForeignFields(manifest.Str(o.Node(), "metadata", "annotations", inventory.MergeAnnotation)):
		return nil
	}
	documents := []*manifest.Node{o.Node()}
	for _, entry := range o.FluxPatch {
		documents = append(documents, entry.Node)
	}
	if fields := removedFields(live, documents...); len(fields) > 0 {
		return []report.Finding{about(resetsFields, o, "the live object loses %s", rules.Abridge(fields, 6))}
	}
	return nil
}

// removedFields names the fields of a live object that kustomize-controller takes over, and that none of the documents has.
//
// Whoever creates an object also owns the defaults that the server filled in, and those come back at once. So unless a
// command such as `kubectl edit` has set a field, it is named only if it can be no default.
func removedFields(live *unstructured.Unstructured, documents ...*manifest.Node) (names []string) {
	byHand, other, kept := ownersOf(live)
	note := func(p fieldpath.Path, isDeliberate bool) {
		has := 0
		for _, document := range documents {
			has = max(has, presentSteps(document, p))
		}
		end := has + 1
		if !isDeliberate {
			end = endOfNoDefault(live, p, has)
		}
		if has < len(p) && end > 0 && !kept.Has(p) && !isBookkeeping(p) {
			names = append(names, strings.TrimPrefix(p[:max(end, min(len(p), entryDepth(p)))].String(), "."))
		}
	}
	byHand.Leaves().Iterate(func(p fieldpath.Path) { note(p, true) })
	other.Leaves().Iterate(func(p fieldpath.Path) { note(p, false) })
	return subset.SortedSet(names)
}

// ownersOf divides an object's fields into those that kustomize-controller takes over, and those that a manager keeps.
func ownersOf(live *unstructured.Unstructured) (byHand, other, kept *fieldpath.Set) {
	byHand, other, kept = fieldpath.NewSet(), fieldpath.NewSet(), fieldpath.NewSet()
	if len(live.GetManagedFields()) == 0 { // The first apply gives them all to the manager before-first-apply.
		return byHand, fieldpath.SetFromValue(value.NewValueInterface(live.Object)), kept
	}
	for _, entry := range live.GetManagedFields() {
		fields := fieldpath.NewSet()
		if entry.FieldsV1 == nil || fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
			continue
		}
		updated := entry.Operation == metav1.ManagedFieldsOperationUpdate
		switch {
		case entry.Subresource != "":
			kept = kept.Union(fields)
		case slices.Contains([]string{"kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace"}, entry.Manager),
			updated && (entry.Manager == "before-first-apply" || entry.Manager == "kustomize-controller"):
			other = other.Union(fields)
		case strings.HasPrefix(entry.Manager, "kubectl"):
			byHand = byHand.Union(fields)
		default:
			kept = kept.Union(fields)
		}
	}
	return byHand, other, kept
}

func nameAt(p fieldpath.Path, i int) string {
	if i < 0 || i >= len(p) || p[i].FieldName == nil {
		return ""
	}
	return *p[i].FieldName
}

// presentSteps returns how many steps of a path a document has.
func presentSteps(n *manifest.Node, p fieldpath.Path) int {
	if nameAt(p, 0) == "data" && manifest.Get(n, "stringData", nameAt(p, 1)) != nil {
		return len(p)
	}
	for i, step := range p {
		if step.FieldName != nil {
			f := manifest.Lookup(n, *step.FieldName)
			if f.Key == nil {
				return i
			}
			n = f.Value
			continue
		}
		items := manifest.Items(n)
		found := slices.IndexFunc(items, func(item *manifest.Node) bool { return isItem(item, step) })
		switch {
		case step.Index != nil: // The list has no keys, so the manifest's replaces it whole.
			return len(p)
		case found < 0:
			return i
		}
		n = items[found]
	}
	return len(p)
}

// isItem takes a key that an item lacks for a default, such as a port's protocol, and an encrypted one for a match.
func isItem(item *manifest.Node, step fieldpath.PathElement) bool {
	differs := func(written string, live value.Value) bool {
		return written != "" && written != fmt.Sprint(live.Unstructured()) && !strings.HasPrefix(written, "ENC[")
	}
	if step.Value != nil {
		return !differs(manifest.Str(item), *step.Value)
	}
	return step.Key != nil && !slices.ContainsFunc(*step.Key, func(key value.Field) bool { return differs(manifest.Str(item, key.Name), key.Value) })
}

// entryDepth returns the length of the path to a label, an annotation or a key of data, or 0 if a path leads to none.
func entryDepth(p fieldpath.Path) int {
	if slices.Contains([]string{"labels", "annotations", "data"}, nameAt(p, len(p)-2)) {
		return len(p)
	}
	return 0
}

// endOfNoDefault returns the length of the part of a path that is surely no default, or 0. The first steps are in the manifest.
func endOfNoDefault(live *unstructured.Unstructured, p fieldpath.Path, present int) int {
	for i := present; i < len(p); i++ {
		if p[i].Key != nil || p[i].Value != nil {
			return i + 1
		}
	}
	replicas, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	if name := p.String(); name == ".spec.volumeName" || (name == ".spec.replicas" && replicas != 1) {
		return len(p)
	}
	return entryDepth(p)
}

// bookkeeping are the labels and annotations that nobody misses, or that their controller puts back.
var bookkeeping = strings.Fields(`kubectl.kubernetes.io/last-applied-configuration kubernetes.io/change-cause
	fluxcd.io/sync-checksum fluxcd.io/sync-gc-mark flux.weave.works/sync-checksum flux.weave.works/sync-gc-mark
	deployment.kubernetes.io/revision deprecated.daemonset.template.generation kubernetes.io/metadata.name`)

func isBookkeeping(p fieldpath.Path) bool {
	last := nameAt(p, len(p)-1)
	return nameAt(p, 0) == "status" || last == "labels" || last == "annotations" || slices.Contains(bookkeeping, last)
}

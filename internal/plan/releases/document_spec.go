package releases

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
)

// What only an object in a cluster has. fluxd's mark would invite it to prune the new object.
var (
	serverMetadata = []string{
		"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation", "managedFields",
		"resourceVersion", "selfLink", "uid",
	}
	bookkeeping = map[string][]string{
		"annotations": {"kubectl.kubernetes.io/last-applied-configuration", "fluxcd.io/sync-checksum", "flux.weave.works/sync-checksum"},
		"labels":      {"fluxcd.io/sync-gc-mark", "flux.weave.works/sync-gc-mark"},
	}
)

// rewriteEnvelope converts all of a document but its spec.
func rewriteEnvelope(target fluxapi.Target, d *manifest.Draft, doc *manifest.Node) {
	for _, f := range manifest.Respell(doc).Overridden {
		d.Disable(f.Key)
	}
	manifest.Unmerge(doc)
	doc.Anchor = ""
	if id := manifest.IDOf(doc); fluxapi.IsLegacyGroup(id.Group()) {
		manifest.Set(doc, "apiVersion", manifest.String(target.APIVersion(fluxapi.HelmRelease)))
	}
	if manifest.IDOf(doc).Kind == "FluxHelmRelease" {
		manifest.Set(doc, "kind", manifest.String(fluxapi.HelmRelease))
	}
	manifest.Take(doc, "status")
	for _, f := range manifest.Fields(doc) {
		if !slices.Contains(objectKeys, f.Key.Value) {
			d.Disable(manifest.Take(doc, f.Key.Value).Key)
		}
	}
	for _, f := range unknownMetadata(doc) {
		metadata := manifest.Open(doc, "metadata")
		manifest.Unmerge(metadata)
		d.Disable(manifest.Take(metadata, f.Key.Value).Key)
	}
	metadata := manifest.Get(doc, "metadata")
	for _, key := range serverMetadata {
		manifest.Take(metadata, key)
	}
	for section, keys := range bookkeeping {
		entries := manifest.Get(metadata, section)
		for _, key := range keys {
			if manifest.Take(entries, key).Key != nil && len(entries.Content) == 0 {
				manifest.Take(metadata, section)
			}
		}
		// fluxd turned these into strings. The API server refuses anything else.
		for _, f := range manifest.Fields(entries) {
			if manifest.IsScalar(f.Value) && f.Value.Alias == nil && f.Value.Anchor == "" && f.Value.Tag != "!!str" {
				manifest.Quote(f.Value)
			}
		}
	}
}

// rewriteObject converts a definition or a merge patch, so that it sets the given settings and its own values.
func rewriteObject(opt *options, d *manifest.Draft, s *sharedDocument, writes settings) {
	doc, r := d.Node(s.node), s.uses[0].release
	rewriteEnvelope(opt.target, d, doc)
	if namespace := writes[namespaceField]; namespace != nil {
		metadata := manifest.Open(doc, "metadata")
		manifest.Take(metadata, "namespace")
		manifest.Insert(metadata, manifest.Index(metadata, "name")+1, manifest.Pair("namespace", manifest.Copy(namespace)))
		metadata.Anchor = ""
	}
	// fluxd wrote its default namespace into its patch file. Kustomize finds the release as it is written, with none.
	if s.uses[0].index > 0 && s.step.Patch == nil && r.ID.Namespace == "" && r.Namespace() != "default" {
		manifest.Take(manifest.Open(doc, "metadata"), "namespace")
	}
	spec := manifest.Open(doc, "spec")
	if !manifest.IsMap(spec) {
		spec = manifest.Map()
		manifest.Set(doc, "spec", spec)
	}
	w := &specWriter{draft: d, spec: spec, writes: writes, moved: map[string]manifest.Field{}}
	if writes["chartRef.name"] != nil {
		w.chart = manifest.Map()
	}
	w.clear(r.spec.Generation)
	for _, f := range fields {
		if value := writes[f.path]; value != nil && f.path != namespaceField {
			w.put(f.path, value)
		}
	}
	rewriteValuesList(spec)
	if len(spec.Content) == 0 {
		manifest.Take(doc, "spec")
	}
	if w.chart != nil {
		d.AddAfter(r.Origin, helmChart(opt, r, writes, w.chart))
	}
}

// specWriter edits a spec in place. It moves the nodes of legacy fields, so that their comments go along.
type specWriter struct {
	draft *manifest.Draft
	spec  *manifest.Node
	// chart is the spec of a standalone HelmChart, or nil.
	chart  *manifest.Node
	writes settings
	// moved holds the legacy entry that becomes each field.
	moved map[string]manifest.Field
}

// sections are the legacy mappings within a spec.
var sections = []string{"chart", "rollback", "test"}

// clear takes out every legacy field that does not stay where it is.
func (w *specWriter) clear(generation int) {
	w.spec.Anchor = ""
	for _, key := range sections {
		if section := manifest.Open(w.spec, key); section != nil {
			section.Anchor = ""
		}
	}
	w.disableUnknown(generation)
	if wanted := w.writes["valuesFrom"]; manifest.IsSeq(wanted) {
		list := reshapeValuesFrom(w.draft, w.spec, wanted)
		if at := manifest.Index(w.spec, "valueFileSecrets"); at >= 0 && manifest.Index(w.spec, "valuesFrom") < 0 {
			w.spec.Content[at*2].Value = "valuesFrom"
		}
		if at := manifest.Index(w.spec, "valuesFrom"); at >= 0 {
			w.spec.Content[at*2+1] = list
		}
	}
	for _, f := range slices.Backward(fields) { // The parts of chart before chart itself.
		if len(f.from) > 0 && w.writes.under(f.path) && f.path != "valuesFrom" {
			w.take(f)
		}
	}
	for _, f := range manifest.Fields(w.spec) {
		key := f.Key.Value
		switch stays := w.writes.under(key) && (key != "chart" || w.chart == nil); {
		case key == "values", key == "$patch" && f.Value.Value == "replace":
		case !stays || key == namespaceField:
			manifest.Take(w.spec, key)
		case slices.Contains(sections, key):
			for _, inner := range manifest.Fields(f.Value) {
				if w.writes[key+"."+inner.Key.Value] == nil {
					manifest.Take(f.Value, inner.Key.Value)
				}
			}
		}
	}
}

// knownKeys holds, for each generation, the keys of a spec and those of its sections as "section.key".
var knownKeys = func() (all [4]map[string]bool) {
	for generation := range all {
		known := map[string]bool{"$patch": true}
		for _, path := range legacy.Paths(generation) {
			keys := strings.Split(path, ".")
			known[keys[0]], known[keys[0]+".$patch"] = true, true
			known[strings.Join(keys[:min(2, len(keys))], ".")] = true
		}
		all[generation] = known
	}
	return all
}()

// disableUnknown turns what the operator ignored into comments.
func (w *specWriter) disableUnknown(generation int) {
	known := knownKeys[generation]
	for _, f := range manifest.Fields(w.spec) {
		var unknown []manifest.Field
		inner := manifest.Fields(f.Value)
		if slices.Contains(sections, f.Key.Value) {
			unknown = slices.DeleteFunc(slices.Clone(inner), func(i manifest.Field) bool { return known[f.Key.Value+"."+i.Key.Value] })
		}
		if !known[f.Key.Value] || (len(unknown) > 0 && len(unknown) == len(inner)) {
			w.draft.Disable(manifest.Take(w.spec, f.Key.Value).Key)
			continue
		}
		for _, i := range unknown {
			w.draft.Disable(manifest.Take(f.Value, i.Key.Value).Key)
		}
	}
}

// take sets aside the legacy entry from which a field comes.
func (w *specWriter) take(f field) {
	for _, from := range f.from {
		keys := strings.Split(from, ".")
		parent, key := manifest.Get(w.spec, keys[:len(keys)-1]...), keys[len(keys)-1]
		at := manifest.Index(parent, key)
		switch {
		case at < 0 || from == f.path || (manifest.IsNull(parent.Content[at*2+1]) && len(f.from) > 1):
			continue
		case f.path == "chartRef": // It keeps chart's place.
			parent.Content[at*2].Value, parent.Content[at*2+1] = f.path, manifest.Map()
		default:
			w.moved[f.path] = manifest.Take(parent, key)
		}
		return
	}
}

// put sets a field, and creates the mappings above it.
func (w *specWriter) put(path string, value *manifest.Node) {
	parent, from := w.spec, 0
	if w.chart != nil && strings.HasPrefix(path, "chart.spec.") {
		if path == "chart.spec.sourceRef.namespace" {
			return
		}
		parent, from = w.chart, len("chart.spec.")
	}
	for key := range strings.SplitSeq(path[from:], ".") {
		own := path[:from+len(key)]
		last := own == path
		from += len(key) + len(".")
		at := manifest.Index(parent, key)
		if at < 0 {
			entry := w.moved[own]
			entry.Key = cmp.Or(entry.Key, manifest.String(""))
			entry.Key.Value, at = key, position(parent, own)
			manifest.Insert(parent, at, entry)
		}
		slot := &parent.Content[at*2+1]
		switch {
		case last:
			*slot = manifest.Reuse(*slot, manifest.Copy(value))
		case !manifest.IsMap(*slot):
			*slot = manifest.Map()
		case len((*slot).Content) == 0:
			(*slot).Style = 0
		}
		parent = *slot
	}
}

// position returns where a new key goes: after the last one that comes before it in fields, but above the values,
// which may run for pages.
func position(m *manifest.Node, path string) int {
	prefix := path[:strings.LastIndex(path, ".")+1]
	at, own := 0, fieldIndex[path]
	for i := 0; i < len(m.Content); i += 2 {
		key := m.Content[i].Value
		if key == "values" && at > 0 {
			break
		}
		if order, known := fieldIndex[prefix+key]; key == "$patch" || (known && order < own) {
			at = i/2 + 1
		}
	}
	return at
}

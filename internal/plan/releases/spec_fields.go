package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
)

// settings are the fields of a Flux v2 release other than its values, by their dotted path in spec. A nil value
// is an unset one.
type settings map[string]*manifest.Node

// namespaceField stands for metadata.namespace, the one setting outside spec.
const namespaceField = "namespace"

// field is a Flux v2 field.
type field struct {
	path string
	// from lists the legacy fields whose comments move here.
	from []string
	// verbatim is true if it has the legacy field's value, so that a replacement or var can follow it.
	verbatim bool
}

// fields lists every field that a conversion writes, in the order in which it writes them.
var fields = []field{
	{path: namespaceField},
	{path: "interval"},
	{"releaseName", []string{"releaseName"}, true},
	{"targetNamespace", []string{"targetNamespace"}, true},
	{path: "storageNamespace"},
	{"chartRef", []string{"chart"}, false},
	{path: "chartRef.kind"}, {path: "chartRef.name"}, {path: "chartRef.namespace"},
	{path: "chart"}, {path: "chart.spec"},
	{"chart.spec.chart", []string{"chart.name", "chart.path", "chartGitPath"}, true},
	{"chart.spec.version", []string{"chart.version"}, true},
	{path: "chart.spec.reconcileStrategy"},
	{"chart.spec.sourceRef", []string{"chart.repository", "chart.git"}, false},
	{path: "chart.spec.sourceRef.kind"}, {path: "chart.spec.sourceRef.name"}, {path: "chart.spec.sourceRef.namespace"},
	{path: "chart.spec.valuesFiles"}, {path: "chart.spec.ignoreMissingValuesFiles"},
	{"timeout", []string{"timeout"}, false},
	{"maxHistory", []string{"maxHistory"}, true},
	{path: "waitStrategy"}, {path: "waitStrategy.name"},
	{path: "install"},
	{path: "install.createNamespace"},
	{"install.crds", []string{"skipCRDs"}, false},
	{"install.disableOpenAPIValidation", []string{"disableOpenAPIValidation"}, true},
	{path: "install.disableTakeOwnership"},
	{"install.disableWait", []string{"wait"}, false},
	{path: "install.disableWaitForJobs"}, {path: "install.serverSideApply"},
	{path: "upgrade"},
	{path: "upgrade.crds"}, {path: "upgrade.disableTakeOwnership"}, {path: "upgrade.disableWait"}, {path: "upgrade.disableWaitForJobs"},
	{"upgrade.force", []string{"forceUpgrade"}, false},
	{"upgrade.preserveValues", []string{"resetValues"}, false},
	{path: "upgrade.remediation"},
	{"upgrade.remediation.remediateLastFailure", []string{"rollback.enable"}, false},
	{"upgrade.remediation.retries", []string{"rollback.maxRetries", "rollback.retry"}, false},
	{path: "rollback"},
	{"rollback.timeout", []string{"rollback.timeout"}, false},
	{"rollback.disableHooks", []string{"rollback.disableHooks"}, true},
	{"rollback.disableWait", []string{"rollback.wait"}, false},
	{path: "rollback.disableWaitForJobs"},
	{"rollback.recreate", []string{"rollback.recreate"}, true},
	{path: "test"},
	{"test.enable", []string{"test.enable"}, true},
	{"test.timeout", []string{"test.timeout"}, false},
	{"test.ignoreFailures", []string{"test.ignoreFailures"}, true},
	{path: "postRenderStrategy"}, {path: "postRenderers"},
	{"valuesFrom", []string{"valuesFrom", "valueFileSecrets"}, true},
}

var fieldIndex = func() map[string]int {
	index := map[string]int{}
	for i, f := range fields {
		index[f.path] = i
	}
	return index
}()

// leaves are the fields that hold a value, and no other fields.
var leaves = slices.DeleteFunc(slices.Clone(fields), func(f field) bool {
	return slices.ContainsFunc(fields, func(inner field) bool { return strings.HasPrefix(inner.path, f.path+".") })
})

// keys returns the field's path from the object's root.
func (f field) keys() []string {
	if f.path == namespaceField {
		return []string{"metadata", "namespace"}
	}
	return inSpec(strings.Split(f.path, ".")...)
}

// statedBy lists the legacy fields that a patch sets in order to set this one.
func (f field) statedBy() []string {
	if f.path == "chart.spec.sourceRef.name" {
		return []string{"chart.repository", "chart.git", "chart.ref"}
	}
	return f.from
}

func (s settings) text(path, value string) {
	if value != "" {
		s[path] = manifest.String(value)
	}
}

func (s settings) flag(path string, on bool) {
	if on {
		s[path] = enabled
	}
}

// enabled is shared by all releases. No value of a setting is ever changed, and a document gets a copy.
var enabled = manifest.Bool(true)

func (s settings) optional(path string, value *bool) {
	if value != nil {
		s[path] = manifest.Bool(*value)
	}
}

// same reports whether two values of a setting have one effect. Unset is the same as false, but for one field.
func (f field) same(a, b *manifest.Node) bool {
	unset := func(n *manifest.Node) bool {
		return manifest.IsNull(n) || (n.Tag == "!!bool" && n.Value == "false" && f.path != "install.serverSideApply")
	}
	return (unset(a) && unset(b)) || manifest.Equal(a, b)
}

// under reports whether some setting is at a path or below it.
func (s settings) under(path string) bool {
	i, known := fieldIndex[path]
	for ; known && i < len(fields) && isAtOrBelow(fields[i].path, path); i++ {
		if s[fields[i].path] != nil {
			return true
		}
	}
	return false
}

func isAtOrBelow(path, above string) bool {
	rest, found := strings.CutPrefix(path, above)
	return found && (rest == "" || rest[0] == '.')
}

// mapping stands, in the settings that a release has, for a mapping above some field. It stays when its fields go.
var mapping = manifest.Map()

// apply merges what a document writes into the settings that a release has. A null takes a setting out.
func (s settings) apply(writes settings) {
	for path, value := range writes {
		if manifest.IsNull(value) {
			delete(s, path)
			continue
		}
		s[path] = value
		for i := range path {
			if path[i] == '.' {
				s[path[:i]] = mapping
			}
		}
	}
}

// settingsFor returns what a release needs in Flux v2 if its legacy spec is the given one.
func settingsFor(c *conversion, r *release, spec *legacy.Spec) settings {
	s := settings{}
	identitySettings(r, spec, s)
	chartSettings(c, r, spec, s)
	behaviourSettings(c.options, r, spec, s)
	helmSettings(c.options, r, spec, s)
	valuesFromSettings(withRequiredCopies(r, withCopies(r, spec)), s)
	if r.postRenderers != nil {
		s["postRenderers"] = r.postRenderers
	}
	if r.versionPatches != nil {
		s["postRenderers"] = manifest.Seq(append(slices.Clone(manifest.Items(r.postRenderers)), r.versionPatches)...)
	}
	return s
}

// wantedSettings returns the settings of a release after each of its documents.
func wantedSettings(c *conversion, r *release) []settings {
	all := make([]settings, len(r.documents))
	for i, doc := range r.documents {
		all[i] = settingsFor(c, r, doc.spec)
	}
	if r.Built == nil {
		return all
	}
	// The build knows better than applyPatches, but for fields that a replacement, var or generated name changes later:
	// that will happen to the converted release too.
	patched, built := all[len(all)-1], settingsFor(c, r, r.spec)
	for _, f := range leaves {
		derivedName := f.path == "releaseName" && r.spec.ReleaseName == ""
		if f.verbatim && !derivedName && (built[f.path] != nil || patched[f.path] != nil) {
			built[f.path] = patched[f.path]
		}
	}
	all[len(all)-1] = built
	for _, s := range all { // These are kept until all documents are rewritten.
		for path, value := range s {
			s[path] = c.editor.Pool.Share(value)
		}
	}
	return all
}

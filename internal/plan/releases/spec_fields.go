package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
)

// settings are the fields of a Flux v2 release other than its values, by their dotted path in spec.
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
	{path: "install"},
	{"install.crds", []string{"skipCRDs"}, false},
	{"install.disableOpenAPIValidation", []string{"disableOpenAPIValidation"}, true},
	{path: "install.disableTakeOwnership"},
	{"install.disableWait", []string{"wait"}, false},
	{path: "install.disableWaitForJobs"},
	{path: "upgrade"},
	{path: "upgrade.crds"}, {path: "upgrade.disableWait"}, {path: "upgrade.disableWaitForJobs"},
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
	{path: "postRenderers"},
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

// same reports whether two values of a setting have one effect. Unset is the same as false.
func same(a, b *manifest.Node) bool {
	unset := func(n *manifest.Node) bool { return manifest.IsNull(n) || (n.Tag == "!!bool" && n.Value == "false") }
	return (unset(a) && unset(b)) || manifest.Equal(a, b)
}

// under reports whether some setting is at a path or below it.
func (s settings) under(path string) bool {
	i, known := fieldIndex[path]
	for ; known && i < len(fields) && strings.HasPrefix(fields[i].path+".", path+"."); i++ {
		if s[fields[i].path] != nil {
			return true
		}
	}
	return false
}

// settingsFor returns what a release needs in Flux v2 if its legacy spec is the given one.
func (a *attempt) settingsFor(r *release, spec *legacy.Spec) settings {
	s := settings{}
	a.identity(r, spec, s)
	a.chart(r, spec, s)
	a.behaviour(r, spec, s)
	a.valueSources(r.localized(spec), s)
	r.heritage(s)
	for path, value := range s {
		s[path] = a.editor.Pool.Share(value)
	}
	return s
}

// wanted returns the settings of a release after each of its stages.
func (a *attempt) wanted(r *release) []settings {
	all := make([]settings, len(r.stages))
	for i, s := range r.stages {
		all[i] = a.settingsFor(r, s.spec)
	}
	if r.Built == nil {
		return all
	}
	// The build knows better than the replay, but for fields that a replacement, var or generated name changes later:
	// that will happen to the converted release too.
	replayed, built := all[len(all)-1], a.settingsFor(r, r.spec)
	for _, f := range leaves {
		derivedName := f.path == "releaseName" && r.spec.ReleaseName == ""
		if !f.verbatim || derivedName {
			continue
		}
		if delete(built, f.path); replayed[f.path] != nil {
			built[f.path] = replayed[f.path]
		}
	}
	all[len(all)-1] = built
	return all
}

package releases

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var frozenSetting = rules.Declare(rules.Rule{
	ID: "computed-setting-fixed", Severity: report.Warning,
	Title:  "A setting that Kustomize computed is now written out",
	Why:    "A var or generated name decided the chart's source. That is now an object of its own, which keeps today's value.",
	Remedy: "When the value changes, change the source too.",
})

// translatePath returns where a field of a legacy release is in Flux v2, if it has the same value there. Both paths are
// dotted and count from the object's root. spec is needed only for a path with an index into a list of value sources.
func translatePath(path string, spec *legacy.Spec) (string, bool) {
	rest, inSpec := strings.CutPrefix(path, "spec.")
	keys := strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(rest), ".")
	switch {
	case !inSpec:
		return path, path != "spec" && path != "apiVersion"
	case keys[0] == "values":
		return path, true
	case keys[0] == "valuesFrom" || keys[0] == "valueFileSecrets":
		return translateRefPath(keys, spec)
	case rest == "chartGitPath":
		return "", false
	}
	i := slices.IndexFunc(fields, func(f field) bool { return f.verbatim && slices.Contains(f.from, rest) })
	if i < 0 {
		return "", false
	}
	return "spec." + fields[i].path, true
}

// valuesRefKeys holds the Flux v2 name of each key of an item of valuesFrom.
var valuesRefKeys = map[string]string{"name": "name", "key": "valuesKey", "optional": "optional"}

func translateRefPath(keys []string, spec *legacy.Spec) (string, bool) {
	list, keys, index := keys[0], keys[1:], ""
	if len(keys) > 0 && keys[0] == "*" {
		index, keys = "*.", keys[1:]
	} else if old, err := strconv.Atoi(cmp.Or(keys[:min(len(keys), 1)]...)); err == nil {
		if spec == nil {
			return "", false
		}
		refs := slices.DeleteFunc(slices.Clone(spec.ValuesFrom), func(ref legacy.ValuesRef) bool { return objectKinds[ref.Kind] == "" })
		at := slices.IndexFunc(refs, func(ref legacy.ValuesRef) bool { return ref.List == list && ref.Index == old })
		if at < 0 {
			return "", false
		}
		index, keys = strconv.Itoa(at)+".", keys[1:]
	}
	if list == "valuesFrom" {
		if len(keys) == 0 || objectKinds[legacy.RefKind(keys[0])] == "" {
			return "", false
		}
		keys = keys[1:]
	}
	key, ok := valuesRefKeys[strings.Join(keys, ".")]
	return "spec.valuesFrom." + index + key, ok
}

// reference is a part of a replacement or var that names objects and fields of theirs.
type reference struct {
	file *manifest.File
	// holder has the selector under selectorKey, or is the selector if that is "". paths are the fields.
	holder      *manifest.Node
	selectorKey string
	paths       []*manifest.Node
	// list is the list that holds it, if it may select several objects and so may have to be split.
	list *manifest.Node
	// releases are those that it selects, in every overlay.
	releases []*release
}

func (ref *reference) selector() *manifest.Node {
	if ref.selectorKey == "" {
		return ref.holder
	}
	return manifest.Get(ref.holder, ref.selectorKey)
}

func referencesOf(k *overlay.Kustomization) []*reference {
	var all []*reference
	one := func(n *manifest.Node) []*manifest.Node {
		return slices.DeleteFunc([]*manifest.Node{n}, func(n *manifest.Node) bool { return n == nil })
	}
	for _, entry := range k.Replacements {
		if source := manifest.Get(entry.Node, "source"); manifest.IsMap(source) {
			all = append(all, &reference{file: entry.File, holder: source, paths: one(manifest.Get(source, "fieldPath"))})
		}
		for _, target := range manifest.Items(entry.Node, "targets") {
			target = manifest.Resolve(target)
			all = append(all, &reference{
				file: entry.File, holder: target, selectorKey: "select",
				paths: manifest.Items(target, "fieldPaths"), list: manifest.Get(entry.Node, "targets"),
			})
			for _, reject := range manifest.Items(target, "reject") {
				all = append(all, &reference{file: entry.File, holder: manifest.Resolve(reject), list: manifest.Get(target, "reject")})
			}
		}
	}
	for _, v := range k.List("vars") {
		fieldRef := cmp.Or(manifest.Get(v, "fieldref"), manifest.Get(v, "fieldRef"))
		all = append(all, &reference{
			file: k.File, holder: cmp.Or(manifest.Get(v, "objref"), manifest.Get(v, "objRef")),
			paths: one(cmp.Or(manifest.Get(fieldRef, "fieldpath"), manifest.Get(fieldRef, "fieldPath"))),
		})
	}
	return slices.DeleteFunc(all, func(ref *reference) bool { return !manifest.IsMap(ref.selector()) })
}

// selects reports whether a selector may fit a release. It looks at no label.
func selects(selector *manifest.Node, r *release) bool {
	name, apiVersion := manifest.Str(selector, "name"), manifest.Str(selector, "apiVersion")
	if !overlay.SelectsType(selector, r.ID) || (apiVersion != "" && apiVersion != r.ID.APIVersion) {
		return false
	}
	ids := []manifest.ID{r.ID, r.documents[0].id}
	for _, step := range r.Built.Steps {
		ids = append(ids, r.idAt(step.Order))
	}
	return slices.ContainsFunc(ids, func(id manifest.ID) bool { return overlay.Matches(name, id.Name) }) &&
		slices.ContainsFunc(ids, func(id manifest.ID) bool {
			return overlay.Matches(manifest.Str(selector, "namespace"), cmp.Or(id.Namespace, "default"))
		})
}

// findReferences finds the replacements and vars that name releases, and blocks those that name a field with no
// counterpart.
func findReferences(x *index) (all []*reference) {
	byHolder := map[*manifest.Node]*reference{}
	for _, k := range x.repo.Graph.All {
		for _, ref := range referencesOf(k) {
			if byHolder[ref.holder] == nil {
				byHolder[ref.holder], all = ref, append(all, ref)
			}
			ref = byHolder[ref.holder]
			for _, r := range x.all {
				if sees(k, r.Object) && selects(ref.selector(), r) {
					ref.releases = append(ref.releases, r)
					checkReference(ref, r)
				}
			}
		}
	}
	for _, r := range x.all {
		patched, _ := sourceOf(r, r.documents[len(r.documents)-1].spec)
		if r.source.kind != nil && patched != r.source && !r.blocked() {
			r.add(frozenSetting, inSpec("chart"), "its source is %s", r.source)
		}
	}
	return all
}

func checkReference(ref *reference, r *release) {
	if ref.list == nil { // It reads one object, which may be any overlay's copy.
		joinGroups(ref.releases[0].group, r.group)
	}
	if len(ref.paths) > 0 {
		r.inline = true
	}
	for _, path := range ref.paths {
		if _, ok := translatePath(manifest.Str(path), r.spec); !ok {
			r.addAt(ref.file.Path, path.Line, unsupportedPatch, "Flux v2 has no field with the value of %s", manifest.Str(path)).Remedy =
				"Write the value into the release or a merge patch, remove this field path, and convert again."
		}
	}
}

package convert

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/fluxapi"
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
	key, ok := map[string]string{"name": "name", "key": "valuesKey", "optional": "optional"}[strings.Join(keys, ".")]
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
	for _, place := range k.Replacements {
		if source := manifest.Get(place.Node, "source"); manifest.IsMap(source) {
			all = append(all, &reference{file: place.File, holder: source, paths: one(manifest.Get(source, "fieldPath"))})
		}
		for _, target := range manifest.Items(place.Node, "targets") {
			target = manifest.Resolve(target)
			all = append(all, &reference{
				file: place.File, holder: target, selectorKey: "select",
				paths: manifest.Items(target, "fieldPaths"), list: manifest.Get(place.Node, "targets"),
			})
			for _, reject := range manifest.Items(target, "reject") {
				all = append(all, &reference{file: place.File, holder: manifest.Resolve(reject), list: manifest.Get(target, "reject")})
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
	ids := []manifest.ID{r.ID, r.stages[0].id}
	for _, step := range r.Built.Steps {
		ids = append(ids, r.idAt(step.Order))
	}
	return slices.ContainsFunc(ids, func(id manifest.ID) bool { return overlay.Matches(name, id.Name) }) &&
		slices.ContainsFunc(ids, func(id manifest.ID) bool {
			return overlay.Matches(manifest.Str(selector, "namespace"), cmp.Or(id.Namespace, "default"))
		})
}

// checkReferences finds the replacements and vars that name releases, and blocks those that name a field with no
// counterpart.
func (p *planner) checkReferences() {
	byHolder := map[*manifest.Node]*reference{}
	for _, k := range p.repo.Graph.All {
		for _, ref := range referencesOf(k) {
			if byHolder[ref.holder] == nil {
				byHolder[ref.holder], p.references = ref, append(p.references, ref)
			}
			ref = byHolder[ref.holder]
			for _, r := range p.releases {
				if sees(k, r.Object) && selects(ref.selector(), r) {
					ref.releases = append(ref.releases, r)
					checkReference(ref, r)
				}
			}
		}
	}
	for _, r := range p.releases {
		if replayed, _ := r.sourceOf(r.stages[len(r.stages)-1].spec); r.source.kind != "" && replayed != r.source && !r.blocked() {
			r.add(frozenSetting, inSpec("chart"), "its source is %s", r.source)
		}
	}
}

func checkReference(ref *reference, r *release) {
	if ref.list == nil { // It reads one object, which may be any overlay's copy.
		join(ref.releases[0].family, r.family)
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

// rewriteReferences points replacements, vars and configurations at the converted releases.
func (a *attempt) rewriteReferences() {
	for _, ref := range a.references {
		converting := slices.DeleteFunc(slices.Clone(ref.releases), func(r *release) bool { return !r.family.converts() })
		if len(converting) > 0 {
			a.rewriteReference(ref, converting)
		}
	}
	done := map[*manifest.File]bool{}
	for _, k := range a.repo.Graph.All {
		for _, f := range k.Configs {
			a.rewriteFieldSpecs(f, done)
		}
		for _, place := range k.Transformers {
			a.rewriteFieldSpecs(place.File, done)
		}
	}
}

func (a *attempt) rewriteReference(ref *reference, converting []*release) {
	moved := map[string]string{}
	for _, path := range ref.paths {
		if to, _ := translatePath(manifest.Str(path), converting[0].spec); to != manifest.Str(path) {
			moved[manifest.Str(path)] = to
		}
	}
	apiVersion := manifest.Str(ref.selector(), "apiVersion")
	selectsBoth := overlay.SelectsType(ref.selector(), a.convertedID()) && apiVersion == ""
	if selectsBoth && len(moved) == 0 {
		return
	}
	d := a.draft(ref.file, converting...)
	holder := d.Node(ref.holder)
	selectorOf := func(holder *manifest.Node) *manifest.Node {
		if ref.selectorKey == "" {
			return holder
		}
		return manifest.Open(holder, ref.selectorKey)
	}
	// What stays keeps a copy of the original, for each of its groups.
	var groups []string
	for _, r := range ref.releases {
		if !r.family.converts() && !slices.Contains(groups, r.ID.Group()) {
			groups = append(groups, r.ID.Group())
			old, list := manifest.Expand(holder), d.Node(ref.list)
			setGroup(selectorOf(old), r.ID.Group())
			list.Content = slices.Insert(list.Content, slices.Index(list.Content, holder)+1, old)
		}
	}
	a.aim(selectorOf(holder), len(groups) > 0)
	if apiVersion != "" {
		manifest.Set(holder, "apiVersion", manifest.String(a.convertedID().APIVersion))
	}
	for _, path := range ref.paths {
		if to := moved[manifest.Str(path)]; to != "" {
			d.Node(manifest.Resolve(path)).Value = to
		}
	}
	if ref.list != nil {
		dropIfRepeated(d.Node(ref.list), holder)
	}
}

// dropIfRepeated takes an item out of a list that has its like, as from an earlier step.
func dropIfRepeated(list, item *manifest.Node) {
	if count(list.Content, func(n *manifest.Node) bool { return manifest.Equal(n, item) }) > 1 {
		list.Content = slices.DeleteFunc(list.Content, func(n *manifest.Node) bool { return n == item })
	}
}

// rewriteFieldSpecs converts the entries of a file of transformer configurations that name a release's fields.
func (a *attempt) rewriteFieldSpecs(f *manifest.File, done map[*manifest.File]bool) {
	if done[f] {
		return
	}
	done[f] = true
	// A configuration holds for the whole overlay, wherever in it that is named.
	var converting, staying []*release
	for _, o := range a.repo.Overlays {
		if !slices.ContainsFunc(o.Layers, func(l *overlay.Layer) bool { return slices.Contains(l.Files(), f.Path) }) {
			continue
		}
		for _, object := range o.Objects {
			if r := a.byObject[object]; r != nil && r.family.converts() {
				converting = append(converting, r)
			} else if r != nil {
				staying = append(staying, r)
			}
		}
	}
	for _, doc := range f.Docs {
		manifest.Walk(doc, func(list *manifest.Node) {
			for _, spec := range manifest.Items(list) {
				fits := func(r *release) bool { return overlay.SelectsType(spec, r.ID) }
				if list.Alias == nil && spec.Alias == nil && manifest.Str(spec, "path") != "" && slices.ContainsFunc(converting, fits) {
					a.rewriteFieldSpec(f, list, spec, converting, slices.ContainsFunc(staying, fits))
				}
			}
		})
	}
}

func (a *attempt) rewriteFieldSpec(f *manifest.File, list, spec *manifest.Node, converting []*release, keepOld bool) {
	path := manifest.Str(spec, "path")
	to, ok := translatePath(strings.ReplaceAll(strings.ReplaceAll(strings.Trim(path, "/"), "[]", ""), "/", "."), nil)
	if to = strings.ReplaceAll(to, ".", "/"); strings.HasPrefix(to, "spec/values/") || !strings.HasPrefix(to, "spec/") {
		to = path
	}
	// With no kind, a path may be any object's; only those that no other kind has are taken for a release's.
	named := strings.HasSuffix(manifest.Str(spec, "kind"), fluxapi.HelmRelease) || manifest.Str(spec, "group") != ""
	if !ok || (to == path && overlay.SelectsType(spec, a.convertedID())) {
		return
	}
	d := a.draft(f, converting...)
	own, converted := d.Node(list), d.Node(spec)
	if at := slices.Index(own.Content, converted); keepOld || !named {
		converted = manifest.Expand(converted)
		own.Content = slices.Insert(own.Content, at+1, converted)
	}
	a.aim(converted, !named)
	manifest.Set(converted, "path", manifest.String(to))
	dropIfRepeated(own, converted)
}

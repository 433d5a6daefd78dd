package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/subset"
)

// rewriteReferences points replacements, vars and configurations at the converted releases.
func rewriteReferences(c *conversion) {
	for _, ref := range c.references {
		converting := subset.Where(ref.releases, func(r *release) bool { return r.group.converts() })
		if len(converting) > 0 {
			rewriteReference(c, ref, converting)
		}
	}
	done := map[*manifest.File]bool{}
	for _, k := range c.repo.Graph.All {
		for _, f := range k.Configs {
			rewriteFieldSpecs(c, f, done)
		}
		for _, transformer := range k.Transformers {
			rewriteFieldSpecs(c, transformer.File, done)
		}
	}
}

func rewriteReference(c *conversion, ref *reference, converting []*release) {
	moved := map[string]string{}
	for _, path := range ref.paths {
		if to, _ := translatePath(manifest.Str(path), converting[0].spec); to != manifest.Str(path) {
			moved[manifest.Str(path)] = to
		}
	}
	apiVersion := manifest.Str(ref.selector(), "apiVersion")
	selectsBoth := overlay.SelectsType(ref.selector(), convertedID(c.target)) && apiVersion == ""
	if selectsBoth && len(moved) == 0 {
		return
	}
	d := c.editor.Draft(ref.file, objectsOf(converting)...)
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
		if !r.group.converts() && !slices.Contains(groups, r.ID.Group()) {
			groups = append(groups, r.ID.Group())
			old, list := manifest.Expand(holder), d.Node(ref.list)
			setGroup(selectorOf(old), r.ID.Group())
			list.Content = slices.Insert(list.Content, slices.Index(list.Content, holder)+1, old)
		}
	}
	selectConverted(c.target, selectorOf(holder), len(groups) > 0)
	if apiVersion != "" {
		manifest.Set(holder, "apiVersion", manifest.String(convertedID(c.target).APIVersion))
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

// dropIfRepeated takes an item out of a list that has its like, as from an earlier run.
func dropIfRepeated(list, item *manifest.Node) {
	if count(list.Content, func(n *manifest.Node) bool { return manifest.Equal(n, item) }) > 1 {
		list.Content = slices.DeleteFunc(list.Content, func(n *manifest.Node) bool { return n == item })
	}
}

// rewriteFieldSpecs converts the entries of a file of transformer configurations that name a release's fields.
func rewriteFieldSpecs(c *conversion, f *manifest.File, done map[*manifest.File]bool) {
	if done[f] {
		return
	}
	done[f] = true
	// A configuration holds for the whole overlay, wherever in it that is named.
	var converting, staying []*release
	for _, o := range c.repo.Overlays {
		if !readsFile(o, f.Path) {
			continue
		}
		for _, object := range o.Objects {
			if r := c.index.byObject[object]; r != nil && r.group.converts() {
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
					rewriteFieldSpec(c, f, list, spec, converting, slices.ContainsFunc(staying, fits))
				}
			}
		})
	}
}

func rewriteFieldSpec(c *conversion, f *manifest.File, list, spec *manifest.Node, converting []*release, keepOld bool) {
	path := manifest.Str(spec, "path")
	to, ok := translatePath(strings.ReplaceAll(strings.ReplaceAll(strings.Trim(path, "/"), "[]", ""), "/", "."), nil)
	to = strings.ReplaceAll(to, ".", "/")
	if strings.HasPrefix(to, "spec/values/") || !strings.HasPrefix(to, "spec/") {
		to = path
	}
	// With no kind, a path may be any object's; only those that no other kind has are taken for a release's.
	named := strings.HasSuffix(manifest.Str(spec, "kind"), fluxapi.HelmRelease) || manifest.Str(spec, "group") != ""
	if !ok || (to == path && overlay.SelectsType(spec, convertedID(c.target))) {
		return
	}
	d := c.editor.Draft(f, objectsOf(converting)...)
	own, converted := d.Node(list), d.Node(spec)
	if at := slices.Index(own.Content, converted); keepOld || !named {
		converted = manifest.Expand(converted)
		own.Content = slices.Insert(own.Content, at+1, converted)
	}
	selectConverted(c.target, converted, !named)
	manifest.Set(converted, "path", manifest.String(to))
	dropIfRepeated(own, converted)
}

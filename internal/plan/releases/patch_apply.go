package releases

import (
	"slices"

	"sigs.k8s.io/kustomize/api/filters/patchjson6902"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var unsupportedPatch = rules.Declare(rules.Rule{
	ID: "unsupported-patch", Severity: report.Blocker,
	Title:  "A patch or replacement has no Flux v2 form",
	Why:    "Left as it is, it would miss the converted release or break the build.",
	Remedy: "Rewrite it as a merge patch that sets the same fields, and convert again.",
})

// applyPatches applies a release's patches one at a time, to learn what each of them changes. The build has shown which
// patches there are, and has the last word on the result. Values play no part.
func applyPatches(r *release) {
	state := withoutValues(r.Origin.Node)
	r.documents[0].spec, r.documents[0].id = legacy.Read(state), manifest.IDOf(state)
	push := func(doc document) {
		doc.spec, doc.id = legacy.Read(state), manifest.IDOf(state)
		r.documents = append(r.documents, doc)
	}
	for _, step := range r.Built.Steps {
		if step.Patch == nil {
			state = withName(state, step.Apply(manifest.IDOf(state)))
			continue
		}
		body := step.Patch.Body
		if body.IsJSON() {
			state = applyOperations(r, state, body)
		} else {
			state = applyMerge(state, withoutValues(body.Node), manifest.Str(step.Patch.Entry.Node, "options", "allowNameChange") == "true")
		}
		push(document{file: body.File, node: body.Node, step: step})
	}
	for _, entry := range r.FluxPatch {
		state = applyMerge(state, withoutValues(entry.Node), false)
		push(document{file: entry.File, node: entry.Node})
	}
}

// idAt returns the release's name at a point of its build.
func (r *release) idAt(order int) manifest.ID {
	id, patches := r.documents[0].id, r.documents[1:]
	for _, step := range r.Built.Steps {
		switch {
		case step.Order >= order:
		case step.Patch == nil:
			id = step.Apply(id)
		default:
			id, patches = patches[0].id, patches[1:]
		}
	}
	return id
}

// withoutValues returns a document's type, name and settings, as Flux v1 read them.
func withoutValues(n *manifest.Node) *manifest.Node {
	small := manifest.Map()
	for _, f := range manifest.Fields(n) {
		keep := func(inner manifest.Field) bool { return inner.Key.Value != "values" }
		if f.Key.Value == "metadata" {
			keep = func(inner manifest.Field) bool { return inner.Key.Value == "name" || inner.Key.Value == "namespace" }
		}
		if manifest.IsMap(f.Value) {
			f.Value = manifest.Map(slices.DeleteFunc(manifest.Fields(f.Value), func(inner manifest.Field) bool { return !keep(inner) })...)
		}
		small.Content = append(small.Content, f.Key, f.Value)
	}
	return manifest.ReadAsFluxV1(small)
}

func withName(state *manifest.Node, id manifest.ID) *manifest.Node {
	named := manifest.Map(manifest.Fields(state)...)
	manifest.Take(named, "metadata")
	manifest.Set(named, "metadata", manifest.Map(manifest.StringPair("name", id.Name), manifest.StringPair("namespace", id.Namespace)))
	return named
}

// applyMerge applies a merge patch. Kustomize knows no schema for a release, so it replaces lists whole.
func applyMerge(state, patch *manifest.Node, renames bool) *manifest.Node {
	id := manifest.IDOf(state)
	if renames {
		id.Name = manifest.IDOf(patch).Name
	}
	spec := manifest.Lookup(patch, "spec")
	if spec.Key != nil {
		state = mergeWithDirectives(state, manifest.Map(spec))
	}
	return withName(state, id)
}

func mergeWithDirectives(base, patch *manifest.Node) *manifest.Node {
	if manifest.IsSeq(patch) {
		isDirective := func(n *manifest.Node) bool { return manifest.Str(n, "$patch") != "" }
		return manifest.Seq(slices.DeleteFunc(slices.Clone(patch.Content), isDirective)...)
	}
	if !manifest.IsMap(patch) {
		return patch
	}
	merged := manifest.Map()
	if manifest.Str(patch, "$patch") != "replace" {
		merged = manifest.Map(manifest.Fields(base)...)
	}
	for _, f := range manifest.Fields(patch) {
		old := manifest.Take(merged, f.Key.Value)
		if f.Key.Value != "$patch" && !manifest.IsNull(f.Value) && manifest.Str(f.Value, "$patch") != "delete" {
			merged.Content = append(merged.Content, f.Key, mergeWithDirectives(old.Value, f.Value))
		}
	}
	return merged
}

func applyOperations(r *release, state *manifest.Node, body *overlay.Body) *manifest.Node {
	ops := manifest.Seq()
	for _, op := range body.Node.Content {
		switch kindOfOperation(op) {
		case neutralOp:
			switch id, value := manifest.IDOf(state), manifest.Str(op, "value"); manifest.Str(op, "path") {
			case "/metadata/name":
				state = withName(state, manifest.ID{Namespace: id.Namespace, Name: value})
			case "/metadata/namespace":
				state = withName(state, manifest.ID{Namespace: value, Name: id.Name})
			}
		case settingOp:
			if manifest.Str(op, "op") != "test" {
				ops.Content = append(ops.Content, op)
			}
		case unsupportedOp:
			r.addAt(body.Path(), body.Line(op.Line), unsupportedPatch, "`%s` on %q changes more than one kind of setting at once",
				manifest.Str(op, "op"), manifest.Str(op, "path"))
		}
	}
	if len(ops.Content) == 0 {
		return state
	}
	filter := patchjson6902.Filter{Patch: manifest.Encode(manifest.AsFluxV1(ops))}
	patched, err := filter.Filter([]*yaml.RNode{yaml.NewRNode(manifest.Copy(state))})
	if err != nil {
		r.addAt(body.Path(), body.Line(body.Node.Line), unsupportedPatch, "these operations depend on a field that a replacement creates")
		return state
	}
	return patched[0].YNode()
}

// opKind is what a JSON patch operation touches.
type opKind int

const (
	// neutralOp means the same to both Fluxes: it changes values or metadata.
	neutralOp opKind = iota
	settingOp
	unsupportedOp
)

func kindOfOperation(op *manifest.Node) opKind {
	classify := func(path string) opKind {
		switch keys := pointerKeys(path); {
		case len(keys) > 0 && keys[0] == "metadata", len(keys) > 1 && keys[0] == "spec" && keys[1] == "values":
			return neutralOp
		case len(keys) > 1 && keys[0] == "spec", manifest.Str(op, "op") == "test":
			return settingOp
		}
		return unsupportedOp
	}
	kind := classify(manifest.Str(op, "path"))
	if from := manifest.Str(op, "from"); from != "" && classify(from) != kind {
		return unsupportedOp
	}
	return kind
}

package overlay

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
)

// Patch is one kustomization's use of one patch document.
type Patch struct {
	Owner *Kustomization
	// Entry is the item, or the transformer, that names the patch.
	Entry Place
	// Field is the kustomization's key that holds the entry, in its usual spelling.
	Field string
	// Target is the selector, or nil if the body's own name says what it patches.
	Target *manifest.Node
	Body   *Body
}

// The fields that hold patches.
const (
	FieldMerge        = "patchesStrategicMerge"
	FieldPatches      = "patches"
	FieldJSON         = "patchesJson6902"
	FieldTransformers = "transformers"
)

// Body is a merge patch or a list of JSON patch operations. Several patches may share one.
type Body struct {
	// File holds Node. For an inline patch, it is made from the text of Host.
	File *manifest.File
	Node *manifest.Node
	// Host is the string that holds an inline patch. Its nodes are nil otherwise.
	Host Place
}

// IsJSON reports whether the body is a list of operations.
func (b *Body) IsJSON() bool { return manifest.IsSeq(b.Node) }

// Deletes reports whether the body removes the whole object.
func (b *Body) Deletes() bool { return manifest.Str(b.Node, "$patch") == "delete" }

// Path is the file of the tree that holds the body.
func (b *Body) Path() string { return b.File.Path }

// Line turns a line of b.File into one of the file at b.Path.
func (b *Body) Line(line int) int {
	if b.Host.Node == nil {
		return line
	}
	if strings.Contains(b.Host.Node.Value, "\n") {
		return b.Host.Node.Line + line
	}
	return b.Host.Node.Line
}

// Selects reports whether the patch's target, or else its own name, fits an object. It looks at no label.
func (p *Patch) Selects(id manifest.ID) bool {
	if p.Target == nil {
		own := manifest.IDOf(p.Body.Node)
		return own.APIVersion == id.APIVersion && own.Kind == id.Kind && own.Name == id.Name
	}
	return SelectsType(p.Target, id) && Matches(manifest.Str(p.Target, "name"), id.Name)
}

// SelectsType reports whether a selector's group, version and kind fit an object.
func SelectsType(selector *manifest.Node, id manifest.ID) bool {
	return Matches(manifest.Str(selector, "group"), id.Group()) && Matches(manifest.Str(selector, "version"), id.Version()) &&
		Matches(manifest.Str(selector, "kind"), id.Kind)
}

// customStep is one built-in transformer under `transformers`: its patches, or else its configuration.
type customStep struct {
	patches      []*Patch
	config       *manifest.Node
	replacements []Place
}

// passiveTransformers read no file and run no program.
var passiveTransformers = []string{
	"AnnotationsTransformer", "ImageTagTransformer", "LabelTransformer", "NamespaceTransformer",
	"PrefixSuffixTransformer", "PrefixTransformer", "ReplicaCountTransformer", "SuffixTransformer",
}

func (g *Graph) readPatches(k *Kustomization) {
	for _, item := range k.List(FieldMerge) {
		entry := Patch{Owner: k, Entry: Place{k.File, item}, Field: FieldMerge}
		k.Patches = append(k.Patches, g.stringPatches(entry, item)...)
	}
	for _, field := range []string{FieldPatches, FieldJSON} {
		for _, item := range k.List(field) {
			entry := Patch{Owner: k, Entry: Place{k.File, item}, Field: field, Target: selector(item)}
			if manifest.IsScalar(item) {
				k.Patches = append(k.Patches, g.stringPatches(entry, item)...)
				continue
			}
			k.Patches = append(k.Patches, g.patches(entry, manifest.Get(item, "path"), manifest.Get(item, "patch"))...)
		}
	}
	for _, item := range k.List(FieldTransformers) {
		g.readTransformers(k, item)
	}
}

func selector(entry *manifest.Node) *manifest.Node {
	if target := manifest.Get(entry, "target"); manifest.IsMap(target) {
		return target
	}
	return nil
}

// patches returns one patch for each document of the file with that name, or else of the inline text.
func (g *Graph) patches(entry Patch, name, text *manifest.Node) []*Patch {
	var file *manifest.File
	var host Place
	text = manifest.Resolve(text)
	switch {
	case manifest.Str(name) != "":
		file = g.file(entry.Owner, name)
	case manifest.IsScalar(text):
		file, host = g.inline(entry.Entry.File, text), Place{entry.Entry.File, text}
		if file.Err != nil && entry.Owner.Err == nil {
			entry.Owner.Err = &manifest.SyntaxError{Line: text.Line + file.Err.Line, Problem: file.Err.Problem}
		}
	}
	if file == nil {
		return nil
	}
	var found []*Patch
	for _, node := range patchNodes(file) {
		if g.bodies[node] == nil {
			g.bodies[node] = &Body{File: file, Node: node, Host: host}
		}
		p := entry
		p.Body = g.bodies[node]
		found = append(found, &p)
	}
	return found
}

// inline parses the text of a string once, however many aliases name it.
func (g *Graph) inline(holder *manifest.File, text *manifest.Node) *manifest.File {
	if g.bodies[text] == nil {
		g.bodies[text] = &Body{File: manifest.Parse(holder.Path, []byte(text.Value))}
	}
	return g.bodies[text].File
}

func patchNodes(f *manifest.File) []*manifest.Node {
	var nodes []*manifest.Node
	for _, doc := range f.Docs {
		if strings.HasSuffix(manifest.Str(doc, "kind"), "List") && manifest.Get(doc, "items") != nil {
			nodes = append(nodes, manifest.Items(doc, "items")...)
		} else if len(doc.Content) > 0 {
			nodes = append(nodes, doc)
		}
	}
	return nodes
}

func (g *Graph) readTransformers(k *Kustomization, item *manifest.Node) {
	name := manifest.Str(item)
	var files []*manifest.File
	resolved, _ := g.tree.Resolve(path.Join(k.Dir, name))
	switch {
	case strings.Contains(name, "\n"):
		// No edit reaches into an inline transformer, so one that patches counts as a plugin.
		f := g.inline(k.File, manifest.Resolve(item))
		if n := firstDoc(f); len(f.Docs) == 1 && manifest.Str(n, "apiVersion") == "builtin" &&
			slices.Contains(passiveTransformers, manifest.Str(n, "kind")) {
			k.custom = append(k.custom, customStep{config: n})
		} else {
			k.Gaps = append(k.Gaps, Gap{Transformer, "inline", item.Line, slices.ContainsFunc(f.Objects(), isPlugin)})
		}
	case g.tree.IsDir(resolved) && g.load(resolved) != nil:
		g.load(resolved).Users = append(g.load(resolved).Users, k)
		for _, holder := range g.load(resolved).Reach() {
			for _, in := range holder.Inputs {
				files = append(files, in.File)
			}
		}
	default:
		files = append(files, g.file(k, item))
	}
	for _, f := range files {
		if f == nil {
			continue
		}
		for _, o := range f.Objects() {
			if !g.readTransformer(k, Place{f, o.Node}) {
				k.Gaps = append(k.Gaps, Gap{Transformer, name, item.Line, isPlugin(o)})
			}
		}
	}
}

// readTransformer reports whether a build can run the transformer.
func (g *Graph) readTransformer(k *Kustomization, config Place) bool {
	n := config.Node
	if manifest.Str(n, "apiVersion") != "builtin" {
		return false
	}
	entry := Patch{Owner: k, Entry: config, Field: FieldTransformers, Target: selector(n)}
	var step customStep
	switch kind := manifest.Str(n, "kind"); {
	case kind == "PatchTransformer":
		step.patches = g.patches(entry, manifest.Get(n, "path"), manifest.Get(n, "patch"))
	case kind == "PatchJson6902Transformer":
		step.patches = g.patches(entry, manifest.Get(n, "path"), manifest.Get(n, "jsonOp"))
	case kind == "PatchStrategicMergeTransformer":
		for _, name := range manifest.Items(n, "paths") {
			step.patches = append(step.patches, g.patches(entry, name, nil)...)
		}
		step.patches = append(step.patches, g.patches(entry, nil, manifest.Get(n, "patches"))...)
	case kind == "ReplacementTransformer":
		step.replacements = g.replacements(k, config.File, manifest.Items(n, "replacements"))
	case slices.Contains(passiveTransformers, kind):
		step.config = n
		k.Transformers = append(k.Transformers, config)
	default:
		return false
	}
	k.Patches = append(k.Patches, step.patches...)
	k.Replacements = append(k.Replacements, step.replacements...)
	k.custom = append(k.custom, step)
	return true
}

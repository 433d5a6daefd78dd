package overlay

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"fluxmigrate/internal/manifest"
)

func (g *Graph) load(dir string) *Kustomization {
	if k, ok := g.byDir[dir]; ok {
		return k
	}
	var file *manifest.File
	own := Reference{Line: 1}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if resolved, ok := g.tree.Resolve(path.Join(dir, name)); ok && file == nil {
			file, own.Path = g.tree.Parse(resolved), path.Join(dir, name)
		}
	}
	// Flux v2's own Kustomization is often saved under the same file name.
	if file == nil || (len(file.Docs) > 0 && strings.Contains(manifest.Str(firstDoc(file), "apiVersion"), "toolkit.fluxcd.io")) {
		return nil
	}
	return g.read(dir, file, own)
}

// read resolves what a kustomization names. own is left out for one that is no file of the tree.
func (g *Graph) read(dir string, file *manifest.File, own ...Reference) *Kustomization {
	k := &Kustomization{Dir: dir, File: file, References: own}
	g.byDir[dir], g.listed[file.Path] = k, true
	g.All = append(g.All, k)
	if file.Err != nil {
		k.Err = file.Err
		return k
	}
	k.Node = cmp.Or(firstDoc(file), manifest.Map())
	if err := k.Spec.Unmarshal([]byte(manifest.Encode(k.withoutBarePatches()))); err != nil {
		k.Err = err // Its files are still read, so that none is taken for a plain manifest.
	}
	g.readInputs(k)
	g.readPatches(k)
	g.readSettings(k)
	return k
}

func firstDoc(f *manifest.File) *manifest.Node {
	for _, doc := range f.Docs {
		if !manifest.IsNull(doc) {
			return doc
		}
	}
	return nil
}

// holdsValues matches YAML or a KEY=value that stands where Kustomize wants a path. No message may quote it.
var holdsValues = regexp.MustCompile(`[\n=]|: `)

// locate resolves the path that is all or part of an item of k. If the tree does not hold it, k gets a gap and the result is "".
func (g *Graph) locate(k *Kustomization, item *manifest.Node, name string) string {
	if resolved, ok := g.tree.Resolve(path.Join(k.Dir, name)); ok && name != "" && !path.IsAbs(name) && g.tree.Exists(resolved) {
		g.listed[path.Join(k.Dir, name)], g.listed[resolved] = true, true
		k.References = append(k.References, Reference{Path: path.Join(k.Dir, name), Line: item.Line})
		return resolved
	}
	kind := Missing
	if remotePattern.MatchString(name) {
		kind = Remote
	}
	// A generator's "key=path" may be a literal in the wrong list.
	if name != manifest.Str(item) || (kind == Missing && holdsValues.MatchString(name)) {
		name = fmt.Sprintf("the file that line %d names", item.Line)
	}
	k.Gaps = append(k.Gaps, Gap{Kind: kind, Name: name, Line: item.Line})
	return ""
}

// file parses a file that k names, or returns nil.
func (g *Graph) file(k *Kustomization, name *manifest.Node) *manifest.File {
	resolved := g.locate(k, name, manifest.Str(name))
	f := g.tree.Parse(resolved)
	switch {
	case f == nil && resolved != "":
		k.Gaps = append(k.Gaps, Gap{Kind: Missing, Name: manifest.Str(name), Line: name.Line})
	case f != nil && f.Err != nil && k.Err == nil:
		k.Err = fmt.Errorf("%s: %w", f.Path, f.Err)
	}
	return f
}

func (g *Graph) readInputs(k *Kustomization) {
	for _, item := range slices.Concat(k.List("resources"), k.List("bases"), k.List("components")) {
		resolved, _ := g.tree.Resolve(path.Join(k.Dir, manifest.Str(item)))
		if !g.tree.IsDir(resolved) || path.IsAbs(manifest.Str(item)) {
			if f := g.file(k, item); f != nil {
				k.Inputs = append(k.Inputs, Input{File: f})
			}
		} else if base := g.load(resolved); base != nil {
			base.Users = append(base.Users, k)
			k.Inputs = append(k.Inputs, Input{Kustomization: base})
			file := path.Join(k.Dir, manifest.Str(item), path.Base(base.File.Path))
			k.References = append(k.References, Reference{Path: file, Line: item.Line, IsBase: true})
		} else {
			k.Gaps = append(k.Gaps, Gap{Kind: Missing, Name: path.Join(manifest.Str(item), "kustomization.yaml"), Line: item.Line})
		}
	}
}

func (g *Graph) readSettings(k *Kustomization) {
	for _, item := range k.List("configurations") {
		if f := g.file(k, item); f != nil {
			k.Configs = append(k.Configs, f)
		}
	}
	k.Replacements = append(k.Replacements, g.replacements(k, k.File, k.List("replacements"))...)
	for _, item := range slices.Concat(k.List("generators"), k.List("helmCharts"), k.List("helmChartInflationGenerator")) {
		name := manifest.Str(item) + manifest.Str(item, "name")
		if strings.Contains(name, "\n") {
			name = "inline"
		}
		g.listed[path.Join(k.Dir, name)] = true
		config := g.tree.Parse(path.Join(k.Dir, name))
		if name == "inline" {
			config = g.inline(k.File, manifest.Resolve(item))
		}
		runsProgram := manifest.IsMap(item) || (config != nil && slices.ContainsFunc(config.Objects(), isPlugin))
		k.Gaps = append(k.Gaps, Gap{Generator, name, item.Line, runsProgram})
	}
	for _, generator := range slices.Concat(k.List("configMapGenerator"), k.List("secretGenerator")) {
		for _, item := range manifest.Items(generator, "files") {
			_, name := splitFileSource(manifest.Str(item))
			g.locate(k, item, name)
		}
		for _, item := range manifest.Items(generator, "envs") {
			g.locate(k, item, manifest.Str(item))
		}
	}
}

// isPlugin reports whether a generator or transformer needs a program other than Kustomize.
func isPlugin(config manifest.Object) bool {
	id := manifest.IDOf(config.Node)
	return id.APIVersion != "builtin" || id.Kind == "HelmChartInflationGenerator"
}

// splitFileSource reads a generator's "key=path" or "path".
func splitFileSource(source string) (key, name string) {
	if key, name, ok := strings.Cut(source, "="); ok {
		return key, name
	}
	return path.Base(source), source
}

func (g *Graph) replacements(k *Kustomization, holder *manifest.File, items []*manifest.Node) []Place {
	var found []Place
	for _, item := range items {
		name := manifest.Get(item, "path")
		if name == nil {
			found = append(found, Place{holder, item})
			continue
		}
		f := g.file(k, name)
		if f == nil || firstDoc(f) == nil {
			continue
		}
		list := manifest.Items(firstDoc(f))
		if manifest.IsMap(firstDoc(f)) {
			list = []*manifest.Node{firstDoc(f)}
		}
		for _, n := range list {
			found = append(found, Place{f, n})
		}
	}
	return found
}

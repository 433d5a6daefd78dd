package inventory

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

const fluxConfigName = ".flux.yaml"

var generatorCommand = rules.Declare(rules.Rule{
	ID: "generator-command", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsSync, Unit: "file",
	Title: "A .flux.yaml runs a command that Flux v2 cannot",
	Why: "Flux v2 only builds kustomizations. The command was not run here either, so releases are converted as their files " +
		"and kustomizations define them.",
	Remedy: "Check that the command changes no release's name or namespace. Commit its output, or express it with Kustomize.",
})

// fluxConfig is a .flux.yaml, which has fluxd run commands in place of reading plain manifests.
type fluxConfig struct {
	file       *manifest.File
	generators []*manifest.Node
	// builds are the folders that its plain Kustomize generators build, from the sync path.
	builds    []string
	patchFile string
	// updaters is true if commands of its own write image updates.
	updaters bool
}

var (
	plainBuild = regexp.MustCompile(`^(?:kustomize build|kubectl kustomize)((?: [\w./=-]+)*)$`)
	restrictor = regexp.MustCompile(` --load[-_]restrictor[ =]\w+`)
)

// builtFolder returns the folder that a command builds, if that is all that it does.
func builtFolder(command string) (string, bool) {
	m := plainBuild.FindStringSubmatch(strings.Join(strings.Fields(command), " "))
	if m == nil {
		return "", false
	}
	args := strings.Fields(restrictor.ReplaceAllString(m[1], ""))
	if len(args) > 1 || (len(args) == 1 && strings.HasPrefix(args[0], "-")) {
		return "", false
	}
	return path.Join(append(args, ".")...), true
}

func (r *Repository) readFluxConfigs() {
	r.fluxConfigs = map[string]*fluxConfig{}
	for _, name := range r.Tree.Files() {
		if path.Base(name) != fluxConfigName || r.Excludes(name) {
			continue
		}
		c := &fluxConfig{file: r.Tree.Parse(name)}
		r.fluxConfigs[path.Dir(name)] = c
		if err := c.file.Err; err != nil {
			r.Findings = append(r.Findings, unreadableFile.At(name, err.Line, "%s", err.Problem))
		}
		for _, doc := range c.file.Docs {
			c.patchFile += manifest.Str(doc, "patchUpdated", "patchFile")
			c.updaters = c.updaters || len(manifest.Items(doc, "commandUpdated", "updaters")) > 0
			c.generators = slices.Concat(c.generators,
				manifest.Items(doc, "patchUpdated", "generators"), manifest.Items(doc, "commandUpdated", "generators"))
		}
		for _, g := range c.generators {
			command := strings.TrimSpace(manifest.Str(g, "command"))
			if dir, ok := builtFolder(command); ok {
				c.builds = append(c.builds, dir)
			} else {
				r.Findings = append(r.Findings, generatorCommand.At(name, g.Line, "the generator is `%s`", rules.Program(command)))
			}
		}
	}
	r.generatedFrom = map[*overlay.Kustomization][]string{}
	for _, dir := range slices.Sorted(maps.Keys(r.fluxConfigs)) {
		for _, k := range r.generated(dir) {
			r.generatedFrom[k] = append(r.generatedFrom[k], dir)
		}
	}
}

// fluxConfigFor returns the .flux.yaml that fluxd would use for a sync path: the nearest, in it or above it.
func (r *Repository) fluxConfigFor(dir string) *fluxConfig {
	for ; ; dir = path.Dir(dir) {
		if c := r.fluxConfigs[dir]; c != nil || dir == "." {
			return c
		}
	}
}

// BrokenFluxConfig returns the .flux.yaml that fluxd would use for a folder if that does not parse, or else nil.
func (r *Repository) BrokenFluxConfig(dir string) *manifest.File {
	if c := r.fluxConfigFor(dir); c != nil && c.file.Err != nil {
		return c.file
	}
	return nil
}

// generated returns the kustomizations that fluxd builds for a sync path.
func (r *Repository) generated(dir string) []*overlay.Kustomization {
	c := r.fluxConfigFor(dir)
	if c == nil {
		return nil
	}
	var roots []*overlay.Kustomization
	for _, build := range c.builds {
		if k := r.kustomizationAt(dir, build); k != nil {
			roots = append(roots, k)
		}
	}
	if len(c.builds) == 0 && c.patchFile != "" && r.Graph.At(dir) != nil { // Some other command, likely around a build.
		roots = append(roots, r.Graph.At(dir))
	}
	return roots
}

func (r *Repository) kustomizationAt(dir, folder string) *overlay.Kustomization {
	resolved, _ := r.Tree.Resolve(path.Join(dir, folder))
	return r.Graph.At(resolved)
}

// Generation is what a .flux.yaml says of one sync path.
type Generation struct {
	// File is the .flux.yaml.
	File string
	// Roots are the kustomizations that it builds.
	Roots []*overlay.Kustomization
	// Unusable is the first generator that is no plain build of a kustomization in the tree, or nil.
	Unusable *manifest.Node
	// Updaters is true if commands of its own write image updates.
	Updaters bool
}

// GenerationOf returns nil for a sync path that is read as plain manifests.
func (r *Repository) GenerationOf(dir string) *Generation {
	c := r.fluxConfigFor(dir)
	if c == nil || len(c.generators) == 0 || !r.Tree.IsDir(dir) {
		return nil
	}
	g := &Generation{File: c.file.Path, Roots: r.generated(dir), Updaters: c.updaters}
	for _, generator := range c.generators {
		if folder, plain := builtFolder(manifest.Str(generator, "command")); !plain || r.kustomizationAt(dir, folder) == nil {
			g.Unusable = cmp.Or(g.Unusable, generator)
		}
	}
	return g
}

// isGeneratorRoot reports whether a .flux.yaml builds k when its own folder is the sync path.
func (r *Repository) isGeneratorRoot(k *overlay.Kustomization) bool {
	return len(r.generatedFrom[k]) > 0
}

// patchFileAt returns the patch file that fluxd applies for a sync path, or nil.
func (r *Repository) patchFileAt(dir string) *manifest.File {
	if c := r.fluxConfigFor(dir); c != nil && c.patchFile != "" {
		resolved, _ := r.Tree.Resolve(path.Join(dir, c.patchFile))
		return r.Tree.Parse(resolved)
	}
	return nil
}

// patchFileFor returns the patch file of the nearest sync path from which fluxd would build k, or nil.
func (r *Repository) patchFileFor(k *overlay.Kustomization) *manifest.File {
	for _, dir := range append(slices.Collect(upwards(k.Dir)), r.generatedFrom[k]...) {
		if f := r.patchFileAt(dir); f != nil && slices.Contains(r.generated(dir), k) {
			return f
		}
	}
	return nil
}

// IsFluxPatch reports whether a file is where a .flux.yaml would have its patch file.
func (r *Repository) IsFluxPatch(f *manifest.File) bool {
	for dir := range upwards(path.Dir(f.Path)) {
		if len(r.fluxConfigs) > 0 && r.patchFileAt(dir) == f {
			return true
		}
	}
	return false
}

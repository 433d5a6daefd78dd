package inventory

import (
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
	ID: "generator-command", Severity: report.Warning,
	Title: "A .flux.yaml runs a command that Flux v2 cannot",
	Why: "Flux v2 only builds kustomizations. The command was not run here either, so releases are converted as their files " +
		"and kustomizations define them.",
	Remedy: "Check that the command changes no release's name or namespace. Commit its output, or express it with Kustomize.",
})

// fluxConfig is a .flux.yaml.
type fluxConfig struct {
	// builds are the folders that its plain Kustomize generators build, from the sync path.
	builds    []string
	patchFile string
	// broken is the file, if it does not parse.
	broken *manifest.File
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
		if path.Base(name) != fluxConfigName || r.excluded(name) {
			continue
		}
		f, c := r.Tree.Parse(name), &fluxConfig{}
		r.fluxConfigs[path.Dir(name)] = c
		if f.Err != nil {
			c.broken = f
			r.Findings = append(r.Findings, unreadableFile.At(name, f.Err.Line, "%s", f.Err.Problem))
		}
		for _, doc := range f.Docs {
			c.patchFile += manifest.Str(doc, "patchUpdated", "patchFile")
			for _, g := range slices.Concat(manifest.Items(doc, "patchUpdated", "generators"), manifest.Items(doc, "commandUpdated", "generators")) {
				command := manifest.Str(g, "command")
				if dir, ok := builtFolder(command); ok {
					c.builds = append(c.builds, dir)
					continue
				}
				r.Findings = append(r.Findings, generatorCommand.At(name, g.Line, "the generator is `%s`", rules.Redact(strings.TrimSpace(command))))
			}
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
	if c := r.fluxConfigFor(dir); c != nil {
		return c.broken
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
		if resolved, _ := r.Tree.Resolve(path.Join(dir, build)); r.Graph.At(resolved) != nil {
			roots = append(roots, r.Graph.At(resolved))
		}
	}
	if len(c.builds) == 0 && c.patchFile != "" && r.Graph.At(dir) != nil { // Some other command, likely around a build.
		roots = append(roots, r.Graph.At(dir))
	}
	return roots
}

// isGeneratorRoot reports whether a .flux.yaml builds k when its own folder is the sync path.
func (r *Repository) isGeneratorRoot(k *overlay.Kustomization) bool {
	for dir := range r.fluxConfigs {
		if slices.Contains(r.generated(dir), k) {
			return true
		}
	}
	return false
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
	var candidates []string
	for dir := k.Dir; ; dir = path.Dir(dir) {
		if candidates = append(candidates, dir); dir == "." {
			break
		}
	}
	for _, dir := range append(candidates, slices.Sorted(maps.Keys(r.fluxConfigs))...) {
		if f := r.patchFileAt(dir); f != nil && slices.Contains(r.generated(dir), k) {
			return f
		}
	}
	return nil
}

// IsFluxPatch reports whether a file is where a .flux.yaml would have its patch file.
func (r *Repository) IsFluxPatch(f *manifest.File) bool {
	for dir := path.Dir(f.Path); len(r.fluxConfigs) > 0; dir = path.Dir(dir) {
		if r.patchFileAt(dir) == f {
			return true
		}
		if dir == "." {
			break
		}
	}
	return false
}

package fluxsync

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	builtNow = rules.Declare(rules.Rule{
		ID: "sync-builds-kustomization", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "Flux v2 builds a kustomization that fluxd did not",
		Why:    "fluxd applied each file as it stood. Names, namespaces and patches of the kustomization now take effect.",
		Remedy: "Compare `kustomize build` with the files. If they differ, delete the kustomization or set it right.",
	})
	severalPaths = rules.Declare(rules.Rule{
		ID: "sync-several-paths", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "One fluxd becomes several Kustomizations",
		Why:    "Each has one path. Once pruning is on, an object that moves from one to another can be deleted on the way.",
		Remedy: "Turn pruning off for the commit that moves an object between these paths.",
	})
	updaterCommands = rules.Declare(rules.Rule{
		ID: "sync-updaters-dropped", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A .flux.yaml has commands that write image updates",
		Why:    "Flux v2 runs no command.",
		Remedy: "Give each tag that they wrote an $imagepolicy marker.",
	})
)

// syncPath is a folder that one Kustomization applies. fluxd takes many paths, and a Kustomization only one.
type syncPath struct {
	dir string
	// overlays are those that it builds, and files the plain manifests that it comes upon.
	overlays []*inventory.Overlay
	files    []string
	// hidden are the files and folders that it must not come upon. A folder's name ends in a slash.
	hidden []string
	// only is set if fluxd's paths name single files of the folder.
	only    []string
	objects []*inventory.Object
	// name is that of its Kustomization, and source that of its GitRepository.
	name, source string
}

func objectsIn(paths []*syncPath) (all []*inventory.Object) {
	for _, p := range paths {
		all = append(all, p.objects...)
	}
	return all
}

// hides reports whether a source that suits the path lacks a file.
func (p *syncPath) hides(file string) bool {
	if len(p.only) > 0 {
		return tree.Within(file, p.dir) && !slices.Contains(p.only, file)
	}
	return slices.ContainsFunc(p.hidden, func(name string) bool { return tree.Within(file, strings.TrimSuffix(name, "/")) })
}

// reads returns the files that the path's Kustomization reads.
func (p *syncPath) reads() []string { return slices.Concat(p.files, filesOf(p.overlays)) }

func filesOf(overlays []*inventory.Overlay) (needed []string) {
	for _, o := range overlays {
		for _, k := range o.Root.Reach() {
			needed = append(needed, k.Files()...)
			for _, key := range []string{"configMapGenerator", "secretGenerator"} {
				for _, generator := range k.List(key) {
					for _, item := range slices.Concat(manifest.Items(generator, "files"), manifest.Items(generator, "envs")) {
						name := manifest.Str(item)
						needed = append(needed, path.Join(k.Dir, name[strings.Index(name, "=")+1:]))
					}
				}
			}
		}
	}
	return needed
}

// pathReader reads a cluster's paths as Flux v2 will, and reports where that differs from how fluxd read them.
type pathReader struct {
	repo *inventory.Repository
	// previews is true if no source is written. What cannot be read or decrypted then has other findings.
	previews bool
	findings
}

// syncPathsOf divides what a cluster applies among Kustomizations.
func syncPathsOf(repo *inventory.Repository, c *inventory.Cluster) (paths []*syncPath, found findings) {
	s := &pathReader{repo: repo}
	scanned, overlays := s.readings(c)
	for _, name := range scanned {
		switch dir := path.Dir(name); {
		case slices.ContainsFunc(scanned, func(other string) bool { return other != name && tree.Within(name, other) }):
		case s.repo.Tree.IsFile(name):
			i := slices.IndexFunc(paths, func(p *syncPath) bool { return p.dir == dir && len(p.only) > 0 })
			if i < 0 {
				i, paths = len(paths), append(paths, &syncPath{dir: dir})
			}
			paths[i].only, paths[i].files = append(paths[i].only, name), append(paths[i].files, name)
		case s.repo.Graph.At(name) != nil:
			s.checkUnlisted(name)
		default:
			if p := s.scan(name, overlays); len(p.files)+len(p.overlays) > 0 || len(p.hidden) == 0 && s.repo.Tree.IsDir(name) {
				paths = append(paths, p)
			}
		}
	}
	for _, o := range overlays {
		if !slices.ContainsFunc(paths, func(p *syncPath) bool { return slices.Contains(p.overlays, o) }) {
			paths = append(paths, &syncPath{dir: o.Root.Dir, overlays: []*inventory.Overlay{o}})
		}
		if o.Unbuilt {
			s.add(builtNow.At(o.Root.File.Path, 1, "fluxd reads this folder as plain manifests"))
		}
	}
	plain := map[string][]*inventory.Object{}
	for _, o := range c.Plain {
		plain[o.File()] = append(plain[o.File()], o)
	}
	for _, p := range paths {
		for _, file := range p.files {
			p.objects = append(p.objects, plain[file]...)
		}
		for _, o := range p.overlays {
			p.objects = append(p.objects, o.Objects...)
		}
	}
	return paths, s.findings
}

// readings returns the paths of a cluster that are read as plain manifests, and the overlays that it builds.
func (s *pathReader) readings(c *inventory.Cluster) (scanned []string, overlays []*inventory.Overlay) {
	overlays = slices.Clone(c.Overlays)
	if c.Assumed && len(overlays) == 0 {
		var files []string
		for _, o := range s.repo.Objects {
			if o.Overlay == nil && isUsers(o) {
				files = append(files, o.Origin.File.Path)
			}
		}
		scanned = []string{tree.CommonDir(files)}
		return scanned, slices.DeleteFunc(slices.Clone(s.repo.Overlays), func(o *inventory.Overlay) bool {
			return o.HasReleases() || o.Root.IsComponent() || !tree.Within(o.Root.Dir, scanned[0])
		})
	}
	for _, dir := range c.Paths {
		g := s.repo.GenerationOf(dir)
		if g != nil && g.Updaters {
			s.add(updaterCommands.At(g.File, 1, "its updaters will not run"))
		}
		generatesNothing := c.Fluxd != nil && !c.Fluxd.Incomplete && !c.Fluxd.Bool("manifest-generation")
		switch {
		case g == nil || (len(g.Roots) == 0 && generatesNothing):
			if c.Scans(dir) {
				scanned = append(scanned, dir)
			}
		case g.Unusable != nil:
			command := rules.Program(manifest.Str(g.Unusable, "command"))
			s.add(syncSkipped.At(g.File, g.Unusable.Line, "%s gets no Kustomization, as its generator is `%s`", dir, command)).Remedy =
				"Express the command as a kustomization, and convert again."
			overlays = slices.DeleteFunc(overlays, func(o *inventory.Overlay) bool {
				return slices.Contains(g.Roots, o.Root) || (len(g.Roots) == 0 && tree.Within(o.Root.Dir, dir))
			})
		case generatesNothing:
			s.add(builtNow.At(g.File, 1, "fluxd has no --manifest-generation, so it did not read this file"))
		}
	}
	return scanned, overlays
}

// defaultIgnores are source-controller's, which any rule of one's own turns off. The last is this program's.
var defaultIgnores = []string{
	"*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip",
	".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml",
	"codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml", config.FileName,
}

// checkPaths reports what Flux v2 will do otherwise with the cluster's objects.
func (s *clusterSync) checkPaths() {
	first := map[manifest.ID]*inventory.Object{}
	for _, o := range objectsIn(s.paths) {
		id := manifest.ID{APIVersion: o.ID.Group(), Kind: o.ID.Kind, Namespace: o.Namespace(), Name: o.ID.Name}
		if other := first[id]; other != nil {
			file, line := o.Position()
			otherFile, otherLine := other.Position()
			s.add(inventory.SyncWillFail.At(file, line, "%s %s is also defined at %s:%d", o.ID.Kind, o.ID, otherFile, otherLine))
		}
		first[id] = o
	}
	var dirs []string
	for _, p := range s.paths {
		dirs = append(dirs, p.dir)
	}
	if len(dirs) > 1 {
		s.add(severalPaths.At(s.file, 1, "there is one each for %s", rules.List(dirs)))
	}
	for _, o := range s.usersKustomizations {
		if i := slices.IndexFunc(dirs, func(dir string) bool { return overlaps(s.now, o, dir) }); i >= 0 {
			file, line := o.Position()
			s.add(syncedTwice.At(file, line, "its path overlaps %s", dirs[i]))
		}
	}
	for _, name := range s.ignoreFiles {
		reaches := func(dir string) bool { return tree.Within(dir, path.Dir(name)) || tree.Within(name, dir) }
		if slices.ContainsFunc(dirs, reaches) {
			s.add(inventory.SyncFileLeftOut.At(name, 1, "fluxd did not read this file, and Flux v2 leaves out what it names")).Remedy =
				"Check that it names no manifest."
		}
	}
}

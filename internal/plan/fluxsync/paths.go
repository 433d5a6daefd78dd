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
	fileHidden = rules.Declare(rules.Rule{
		ID: "sync-file-left-out", Severity: report.Warning,
		Title:  "A file in a sync path will not be applied",
		Why:    "What it defines stays in the cluster, but no longer follows Git.",
		Remedy: "If it should be applied, correct it, and take it out of the GitRepository's `ignore`.",
	})
	syncFails = rules.Declare(rules.Rule{
		ID: "sync-will-fail", Severity: report.Warning,
		Title:  "Flux v2 will refuse something in a sync path",
		Why:    "Flux v1 passed over what it could not apply. Flux v2 then applies nothing of that Kustomization.",
		Remedy: "Correct or delete what the message names before the hand-over.",
	})
	builtNow = rules.Declare(rules.Rule{
		ID: "sync-builds-kustomization", Severity: report.Warning,
		Title:  "Flux v2 builds a kustomization that fluxd did not",
		Why:    "fluxd applied each file as it stood. Names, namespaces and patches of the kustomization now take effect.",
		Remedy: "Compare `kustomize build` with the files. If they differ, delete the kustomization or set it right.",
	})
	severalPaths = rules.Declare(rules.Rule{
		ID: "sync-several-paths", Severity: report.Warning,
		Title:  "One fluxd becomes several Kustomizations",
		Why:    "Each has one path. Once pruning is on, an object that moves from one to another can be deleted on the way.",
		Remedy: "Turn pruning off for the commit that moves an object between these paths.",
	})
	updaterCommands = rules.Declare(rules.Rule{
		ID: "sync-updaters-dropped", Severity: report.Warning,
		Title:  "A .flux.yaml has commands that write image updates",
		Why:    "Flux v2 runs no command.",
		Remedy: "Give each tag that they wrote an $imagepolicy marker.",
	})
)

// unit is a folder that one Kustomization applies.
type unit struct {
	dir string
	// overlays are those that it builds, and files the plain manifests that it comes upon.
	overlays []*inventory.Overlay
	files    []string
	// hidden are the files and folders that it must not come upon. A folder's name ends in a slash.
	hidden []string
	// only is set if fluxd's paths name single files of the folder.
	only    []string
	objects []*inventory.Object
}

// hides reports whether a source that suits the unit lacks a file.
func (u *unit) hides(file string) bool {
	if len(u.only) > 0 {
		return tree.Within(file, u.dir) && !slices.Contains(u.only, file)
	}
	return slices.ContainsFunc(u.hidden, func(name string) bool { return tree.Within(file, strings.TrimSuffix(name, "/")) })
}

// needs returns the files that the unit reads.
func (s *sequel) needs(u *unit) []string {
	needed := slices.Clone(u.files)
	for _, o := range u.overlays {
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

// unitsOf divides what a cluster applies.
func (s *sequel) unitsOf(c *inventory.Cluster) []*unit {
	scanned, overlays := s.readings(c)
	var units []*unit
	for _, name := range scanned {
		switch dir := path.Dir(name); {
		case slices.ContainsFunc(scanned, func(other string) bool { return other != name && tree.Within(name, other) }):
		case s.now.Tree.IsFile(name):
			i := slices.IndexFunc(units, func(u *unit) bool { return u.dir == dir && len(u.only) > 0 })
			if i < 0 {
				i, units = len(units), append(units, &unit{dir: dir})
			}
			units[i].only, units[i].files = append(units[i].only, name), append(units[i].files, name)
		case s.now.Graph.At(name) != nil:
			s.checkUnlisted(name)
		default:
			if u := s.scan(name, overlays); len(u.files)+len(u.overlays) > 0 || len(u.hidden) == 0 && s.now.Tree.IsDir(name) {
				units = append(units, u)
			}
		}
	}
	for _, o := range overlays {
		if !slices.ContainsFunc(units, func(u *unit) bool { return slices.Contains(u.overlays, o) }) {
			units = append(units, &unit{dir: o.Root.Dir, overlays: []*inventory.Overlay{o}})
		}
		if o.Unbuilt {
			s.add(builtNow.At(o.Root.File.Path, 1, "fluxd reads this folder as plain manifests"))
		}
	}
	plain := map[string][]*inventory.Object{}
	for _, o := range s.now.Objects {
		if o.Overlay == nil && slices.Contains(o.Clusters, c) {
			plain[o.Origin.File.Path] = append(plain[o.Origin.File.Path], o)
		}
	}
	for _, u := range units {
		for _, file := range u.files {
			u.objects = append(u.objects, plain[file]...)
		}
		for _, o := range u.overlays {
			u.objects = append(u.objects, o.Objects...)
		}
	}
	return units
}

// readings returns the paths of a cluster that are read as plain manifests, and the overlays that it builds.
func (s *sequel) readings(c *inventory.Cluster) (scanned []string, overlays []*inventory.Overlay) {
	overlays = slices.Clone(c.Overlays)
	if c.Assumed && len(overlays) == 0 {
		var files []string
		for _, o := range s.now.Objects {
			if o.Overlay == nil && !tree.Within(o.Origin.File.Path, inventory.SyncDir) {
				files = append(files, o.Origin.File.Path)
			}
		}
		scanned = []string{tree.CommonDir(files)}
		return scanned, slices.DeleteFunc(slices.Clone(s.now.Overlays), func(o *inventory.Overlay) bool {
			return o.HasReleases() || o.Root.IsComponent() || !tree.Within(o.Root.Dir, scanned[0])
		})
	}
	for _, dir := range c.Paths {
		g := s.now.GenerationOf(dir)
		if g != nil && g.Updaters {
			s.add(updaterCommands.At(g.File, 1, "its updaters will not run"))
		}
		switch known := c.Fluxd != nil && !c.Fluxd.Incomplete; {
		case g == nil || (len(g.Roots) == 0 && known && !c.Fluxd.Bool("manifest-generation")):
			if c.Scans(dir) {
				scanned = append(scanned, dir)
			}
		case g.Unusable != nil:
			s.add(syncSkipped.At(g.File, g.Unusable.Line, "%s gets no Kustomization, as its generator is `%s`", dir,
				rules.Redact(strings.TrimSpace(manifest.Str(g.Unusable, "command"))))).Remedy = "Express the command as a kustomization, and convert again."
			overlays = slices.DeleteFunc(overlays, func(o *inventory.Overlay) bool {
				return slices.Contains(g.Roots, o.Root) || (len(g.Roots) == 0 && tree.Within(o.Root.Dir, dir))
			})
		case known && !c.Fluxd.Bool("manifest-generation"):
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

// checkUnits reports what Flux v2 will do otherwise with a cluster's objects.
func (s *sequel) checkUnits(c *inventory.Cluster, units []*unit) {
	first := map[manifest.ID]*inventory.Object{}
	var dirs []string
	for _, u := range units {
		dirs = append(dirs, u.dir)
		for _, o := range u.objects {
			id := manifest.ID{APIVersion: o.ID.Group(), Kind: o.ID.Kind, Namespace: o.Namespace(), Name: o.ID.Name}
			if other := first[id]; other != nil {
				file, line := o.Position()
				otherFile, otherLine := other.Position()
				s.add(syncFails.At(file, line, "%s %s is also defined at %s:%d", o.ID.Kind, o.ID, otherFile, otherLine))
			}
			first[id] = o
		}
	}
	if len(dirs) > 1 {
		s.add(severalPaths.At(s.now.SyncFile(c), 1, "there is one each for %s", rules.List(dirs)))
	}
	for _, o := range s.now.Objects {
		if file, line := o.Position(); isKustomization(o) && !tree.Within(file, inventory.SyncDir) {
			if i := slices.IndexFunc(dirs, func(dir string) bool { return s.overlaps(o, dir) }); i >= 0 {
				s.add(syncedTwice.At(file, line, "its path overlaps %s", dirs[i]))
			}
		}
	}
	for _, name := range s.now.Tree.Files() {
		if path.Base(name) == ".sourceignore" && slices.ContainsFunc(dirs, func(dir string) bool { return tree.Within(dir, path.Dir(name)) || tree.Within(name, dir) }) {
			s.add(fileHidden.At(name, 1, "fluxd did not read this file, and Flux v2 leaves out what it names")).Remedy = "Check that it names no manifest."
		}
	}
}

package syncmodel

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// checkFiles compares fluxd's clone, and the key with which it fetched remote bases, with what kustomize-controller has.
func (c *check) checkFiles(objects []*inventory.Object) {
	artifacts := newArtifacts(c)
	for _, o := range c.repo.Overlays {
		if !c.isApplied(o.Clusters) || (!c.repo.Selects(o.Root.Dir) && !slices.ContainsFunc(o.Objects, c.repo.WithinPaths)) {
			continue
		}
		sources, synced := artifacts.of(o.Root.Dir)
		for _, k := range o.Root.Reach() {
			c.checkRemoteBases(k)
			c.checkReferences(k, sources)
		}
		if synced {
			c.checkBuild(o)
		}
	}
	checked := map[string]bool{}
	for _, o := range objects {
		if o.Overlay != nil || checked[o.File()] || !slices.ContainsFunc(o.Clusters, (*inventory.Cluster).IsKnown) {
			continue
		}
		checked[o.File()] = true
		sources, _ := artifacts.of(path.Dir(o.File()))
		if omitted := omittedByAll(sources, o.File()); omitted != nil && omitted.Cause == packing.IgnoredByDefault {
			c.add(inventory.SyncFileLeftOut.At(o.File(), 1, "source-controller leaves it out by default"),
				"Move it, or have `migrate convert --sync` write a source that keeps it.")
		}
	}
}

// artifacts holds what each source makes of the repository.
type artifacts struct {
	*check
	byPacker map[packing.Packer]*packing.Artifact
	// byPath holds those that Kustomizations with a path read, each once.
	byPath map[string][]*packing.Artifact
}

func newArtifacts(c *check) *artifacts {
	a := &artifacts{check: c, byPacker: map[packing.Packer]*packing.Artifact{}, byPath: map[string][]*packing.Artifact{}}
	type source struct {
		*inventory.Object
		artifact *packing.Artifact
	}
	sources := map[string][]source{}
	for _, o := range c.repo.Objects {
		if o.ID.Kind == fluxapi.GitRepository && len(c.kustomizations) > 0 {
			spec, _ := manifest.Data(manifest.Get(o.Node(), "spec")).(map[string]any)
			sources[o.Key()] = append(sources[o.Key()], source{o, a.artifact(spec)})
		}
	}
	for dir, kustomizations := range c.kustomizations {
		var read []*packing.Artifact
		for _, k := range kustomizations {
			ref := manifest.Get(k.Node(), "spec", "sourceRef")
			for _, s := range sources[cmp.Or(manifest.Str(ref, "namespace"), k.Namespace())+"/"+manifest.Str(ref, "name")] {
				if !slices.Contains(read, s.artifact) && (s.File() == k.File() || s.SharesCluster(k)) {
					read = append(read, s.artifact)
				}
			}
		}
		a.byPath[dir] = read
	}
	return a
}

// of returns the artifacts from which Kustomizations read a folder. If none does yet, it returns that of a plain source.
func (a *artifacts) of(dir string) (all []*packing.Artifact, synced bool) {
	for _, at := range a.pathsOver(dir) {
		all = append(all, a.byPath[at]...)
	}
	if len(all) == 0 {
		return []*packing.Artifact{a.artifact(nil)}, false
	}
	// A source that hides the folder is there for another one.
	visible := slices.DeleteFunc(all, func(source *packing.Artifact) bool {
		return source.Omits(path.Join(dir, "kustomization.yaml")) != nil
	})
	if len(visible) == 0 {
		return nil, false
	}
	return visible, true
}

func (a *artifacts) artifact(spec map[string]any) *packing.Artifact {
	packer := packing.SourceController(a.target, spec)
	if a.byPacker[packer] == nil {
		a.byPacker[packer] = packing.NewArtifact(packing.Repository{Tree: a.repo.Tree, Dir: ".", Path: a.repo.Tree.GitPrefix()}, packer)
	}
	return a.byPacker[packer]
}

// pathsOver returns the paths with which a Kustomization applies a folder, widest first.
func (c *check) pathsOver(dir string) []string {
	paths := []string{path.Join(c.repo.Tree.GitPrefix(), dir)}
	for paths[0] != "." {
		paths = slices.Insert(paths, 0, path.Dir(paths[0]))
	}
	return paths
}

// kustomizationsOver returns those of Flux v2 whose path is a folder, or above it.
func (c *check) kustomizationsOver(dir string) (all []*inventory.Object) {
	for _, at := range c.pathsOver(dir) {
		all = append(all, c.kustomizations[at]...)
	}
	return all
}

func omittedByAll(sources []*packing.Artifact, file string) (omitted *packing.Omission) {
	for _, source := range sources {
		if omitted = source.Omits(file); omitted == nil {
			return nil
		}
	}
	return omitted
}

func (c *check) checkReferences(k *overlay.Kustomization, sources []*packing.Artifact) {
	for _, ref := range k.References {
		omitted := omittedByAll(sources, ref.Path)
		if omitted == nil || slices.ContainsFunc(c.repo.Findings, func(f report.Finding) bool { return inventory.IsLink(f, ref.Path) }) {
			continue
		}
		remedy := "Move the file, or keep it with a line `!/" + omitted.Path + "` in the source's `ignore`."
		switch resolved, _ := c.repo.Tree.Resolve(ref.Path); omitted.Cause {
		case packing.Link:
			if ref.IsBase {
				resolved = path.Dir(resolved)
			}
			remedy = "List " + tree.Rel(k.Dir, resolved) + " in the kustomization instead."
		case packing.Submodule:
			remedy = "Give the GitRepository `recurseSubmodules: true`."
		default:
		}
		c.add(inventory.SyncWillFail.At(k.File.Path, ref.Line, "the build needs %s, which source-controller leaves out", omitted), remedy)
	}
}

var overSSH = regexp.MustCompile(`^(git::)?((git\+)?ssh://|[^/:@\s]+@[^/\s]+[:/])`)

func (c *check) checkRemoteBases(k *overlay.Kustomization) {
	for _, gap := range k.Gaps {
		if gap.Kind == overlay.Remote && overSSH.MatchString(gap.Name) {
			c.add(inventory.SyncWillFail.At(k.File.Path, gap.Line, "%s is fetched over SSH, and kustomize-controller has no key",
				inventory.GapName(gap)), "Copy the base into this repository, or bring it in with the GitRepository's `include`.")
		}
	}
}

// checkBuild reports a path that a Kustomization has, and that is known not to build.
func (c *check) checkBuild(o *inventory.Overlay) {
	const remedy = "Make `kustomize build` succeed in that folder, with no plugin and no Helm chart."
	if o.Err != nil {
		c.add(inventory.SyncWillFail.At(o.Root.File.Path, 1, "%s does not build: %v", o.Root.Dir, o.Err), remedy)
	}
	for _, k := range o.Root.Reach() {
		for _, gap := range k.Gaps {
			name := inventory.GapName(gap)
			aboveRoot := c.repo.Tree.GitPrefix() != "." && strings.HasPrefix(path.Join(k.Dir, gap.Name), "../")
			if gap.RunsProgram {
				c.add(inventory.SyncWillFail.At(k.File.Path, gap.Line, "%s does not build: Flux v2 does not run %s", o.Root.Dir, name), remedy)
			} else if gap.Kind == overlay.Missing && !aboveRoot {
				c.add(inventory.SyncWillFail.At(k.File.Path, gap.Line, "%s does not build without %s", o.Root.Dir, name), remedy)
			}
		}
	}
}

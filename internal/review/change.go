package review

import (
	"cmp"
	"path"
	"slices"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var newLegacy = rules.Declare(rules.Rule{
	ID: "new-legacy-release", Severity: report.Warning,
	Title:  "A change adds a legacy release",
	Why:    "It is one more release that depends on the Helm Operator, and one more to hand over.",
	Remedy: "Add it as a Flux v2 release: `migrate convert FILE` writes one. --no-new-legacy makes this fail a run.",
})

// AddsLegacy reports whether the change adds a legacy release that nobody has accepted.
// A changed file that may hold one and cannot be read counts too.
func AddsLegacy(r *report.Report) bool {
	return slices.ContainsFunc(r.Findings, func(f report.Finding) bool {
		return newLegacy.Raised(f) || (r.Since != "" && inventory.IsUnreadableRelease(f))
	})
}

// Change is what has happened to a repository's releases since a revision.
type Change struct {
	revision      string
	before, after *inventory.Repository
	layouts       layouts
	// affected holds every release of either state, and added the legacy ones that are new.
	affected, added map[identity]bool
	// files and folders remember what has been compared.
	files, folders map[string]bool
	// objects holds the ConfigMaps, Secrets and Flux v1 daemons that changed, without their apiVersion.
	objects map[manifest.ID][]*inventory.Object
}

// Since compares a repository on disk with the commit at which it parted from a revision. Releases are compared as
// built, so an edit of a base, a patch or a kustomization affects just those that it changes.
func Since(repo *inventory.Repository, rev string) (*Change, error) {
	earlier, err := revision.LoadBase(repo.Tree.Dir(), rev)
	if err != nil {
		return nil, err
	}
	return compare(repo, earlier, rev), nil
}

func compare(repo *inventory.Repository, earlier *tree.Tree, rev string) *Change {
	c := &Change{
		revision: rev, before: repo.Later(earlier), after: repo, layouts: layouts{},
		affected: map[identity]bool{}, added: map[identity]bool{}, files: map[string]bool{}, folders: map[string]bool{},
	}
	c.compareObjects()
	was, is := releasesOf(c.before), releasesOf(c.after)
	left := map[string]int{}
	for id, o := range was {
		c.affected[id] = true
		if fluxapi.IsLegacy(o.ID) && (is[id] == nil || !fluxapi.IsLegacy(is[id].ID)) {
			left[id.key]++
		}
	}
	for _, o := range repo.Objects {
		id := identify(o)
		if is[id] != o {
			continue
		}
		c.affected[id] = was[id] == nil || c.changed(config.FileName) || c.edited(was[id], o) || c.inputsChanged(o)
		// One that has only moved is not new. Nor is one whose overlay could not be built before.
		if fluxapi.IsLegacy(o.ID) && (was[id] == nil || !fluxapi.IsLegacy(was[id].ID)) {
			left[id.key]--
			c.added[id] = left[id.key] < 0 && !c.wasUnbuilt(o)
		}
	}
	return c
}

func (c *Change) wasUnbuilt(o *inventory.Object) bool {
	file, _ := o.Position()
	failed := func(was *inventory.Overlay) bool { return was.Failed && was.Root.Dir == o.Overlay.Root.Dir }
	return o.Overlay != nil && !c.changed(file) && slices.ContainsFunc(c.before.Overlays, failed)
}

// unversioned is an object's ID with its namespace filled in, and without its apiVersion.
func unversioned(o *inventory.Object) manifest.ID {
	return manifest.ID{Kind: o.ID.Kind, Namespace: o.Namespace(), Name: o.ID.Name}
}

// Affects reports whether the change concerns an object. It may be called concurrently.
func (c *Change) Affects(o *inventory.Object) bool {
	if !fluxapi.IsLegacy(o.ID) && !fluxapi.IsRelease(o.ID) {
		return len(c.objects[unversioned(o)]) > 0
	}
	affected, known := c.affected[identify(o)]
	return affected || !known
}

func (c *Change) changed(file string) bool {
	if _, known := c.files[file]; !known {
		c.files[file] = differs(c.before.Tree, c.after.Tree, file)
	}
	return c.files[file]
}

func (c *Change) edited(was, is *inventory.Object) bool {
	sameCluster := func(a, b *inventory.Cluster) bool { return a.Name == b.Name || (a.Assumed && b.Assumed) }
	return !manifest.Equal(was.Read(), is.Read()) || !slices.EqualFunc(was.Clusters, is.Clusters, sameCluster) ||
		!slices.Equal(c.acceptances(c.before, was), c.acceptances(c.after, is))
}

// acceptances returns what the comments in a release's documents accept, without the lines.
func (c *Change) acceptances(repo *inventory.Repository, o *inventory.Object) []string {
	var texts []string
	for _, a := range acceptedIn(c.layouts, repo, c.layouts.documents(o)) {
		texts = append(texts, a.Rule+" "+a.Reason)
	}
	return texts
}

func (c *Change) compareObjects() {
	type slot struct {
		identity
		kind string
	}
	c.objects = map[manifest.ID][]*inventory.Object{}
	record := func(o *inventory.Object) { c.objects[unversioned(o)] = append(c.objects[unversioned(o)], o) }
	earlier := map[slot]*inventory.Object{}
	for _, o := range c.before.Objects {
		earlier[slot{identify(o), o.ID.Kind}] = o
	}
	for _, o := range c.after.Objects {
		at := slot{identify(o), o.ID.Kind}
		if was := earlier[at]; was == nil || !manifest.Equal(was.Read(), o.Read()) {
			record(o)
		}
		delete(earlier, at)
	}
	for _, o := range earlier {
		record(o)
	}
}

// objectChanged reports whether an object changed in one of a release's clusters.
func (c *Change) objectChanged(release *inventory.Object, kind, namespace, name string) bool {
	id := manifest.ID{Kind: kind, Namespace: cmp.Or(namespace, release.Namespace()), Name: name}
	return slices.ContainsFunc(c.objects[id], func(o *inventory.Object) bool {
		return slices.ContainsFunc(o.Clusters, func(theirs *inventory.Cluster) bool {
			return slices.ContainsFunc(release.Clusters, func(own *inventory.Cluster) bool { return own.Name == theirs.Name })
		})
	})
}

var objectKinds = map[legacy.RefKind]string{legacy.ConfigMap: "ConfigMap", legacy.Secret: "Secret"}

// inputsChanged looks at what a release reads from the rest of the tree.
func (c *Change) inputsChanged(o *inventory.Object) bool {
	if !fluxapi.IsLegacy(o.ID) {
		return c.fluxInputsChanged(o)
	}
	spec, operator := legacy.Read(o.Read()), c.after.OperatorOf(o)
	if d := operator.Daemon; d != nil && len(c.objects[unversioned(d.Object)]) > 0 {
		return true
	}
	chart := spec.Chart.Path
	if spec.Generation == 1 {
		chart = path.Join(operator.ChartsPath, spec.Chart.GitPath)
	}
	return (spec.FromGit() && c.chartChanged(chart)) || slices.ContainsFunc(spec.ValuesFrom, func(ref legacy.ValuesRef) bool {
		if ref.Kind == legacy.URL {
			f := c.after.FileForURL(ref.URL)
			return f != nil && c.changed(f.Path)
		}
		return c.objectChanged(o, objectKinds[ref.Kind], ref.Namespace, ref.Name)
	})
}

func (c *Change) fluxInputsChanged(o *inventory.Object) bool {
	spec := manifest.Get(o.Read(), "spec")
	sources := []*manifest.Node{manifest.Get(spec, "chartRef"), manifest.Get(spec, "chart", "spec", "sourceRef")}
	return slices.ContainsFunc(append(sources, manifest.Items(spec, "valuesFrom")...), func(ref *manifest.Node) bool {
		return c.objectChanged(o, manifest.Str(ref, "kind"), manifest.Str(ref, "namespace"), manifest.Str(ref, "name"))
	})
}

func (c *Change) chartChanged(dir string) bool {
	dir = path.Join(".", dir)
	if _, known := c.folders[dir]; !known {
		c.folders[dir] = c.after.Tree.IsFile(path.Join(dir, "Chart.yaml")) &&
			slices.ContainsFunc(slices.Concat(c.before.Tree.Files(), c.after.Tree.Files()), func(name string) bool {
				return tree.Within(name, dir) && c.changed(name)
			})
	}
	return c.folders[dir]
}

func (c *Change) affectsRow(row report.Release) bool {
	if affected, known := c.affected[identifyRow(row)]; known {
		return affected
	}
	// Its overlay does not build, so any of that overlay's files may be the cause.
	files := []string{row.File}
	if k := c.after.Graph.At(row.Overlay); k != nil {
		for _, reached := range k.Reach() {
			files = append(files, reached.Files()...)
		}
	}
	return slices.ContainsFunc(files, c.changed)
}

// narrow drops what the change does not concern.
func (c *Change) narrow(r *report.Report, keepRelatives bool) {
	r.Since = c.revision
	kept := map[report.Finding]bool{}
	r.Releases = slices.DeleteFunc(r.Releases, func(row report.Release) bool {
		keep := keepRelatives || c.affectsRow(row)
		for _, f := range row.Findings {
			kept[f] = kept[f] || keep
		}
		return !keep
	})
	converted := map[string]bool{}
	for _, change := range r.Changes {
		converted[change.File] = len(r.Releases) > 0
	}
	r.Findings = slices.DeleteFunc(r.Findings, func(f report.Finding) bool {
		if keep, owned := kept[f]; owned {
			return !keep
		}
		return f.File != "" && !converted[f.File] && !c.changed(f.File)
	})
}

// reportAdded names the legacy releases that the change adds.
func (c *Change) reportAdded(r *report.Report) {
	rows := map[identity]*report.Release{}
	for i, row := range r.Releases {
		rows[identifyRow(row)] = &r.Releases[i]
	}
	for _, o := range c.after.Objects {
		row := rows[identify(o)]
		selected := row != nil || (c.after.WithinPaths(o) && c.after.MatchesSelect(o))
		if !c.added[identify(o)] || !fluxapi.IsLegacy(o.ID) || !selected {
			continue
		}
		file, line := o.Position()
		f := newLegacy.At(file, line, "it is a new release of %s", o.ID.APIVersion)
		f.Release = o.Key()
		if o.Overlay != nil {
			f.Message += " in " + o.Overlay.Root.Dir
		}
		r.Findings = append(r.Findings, f)
		if row == nil {
			continue
		}
		row.Findings = append(row.Findings, f)
		if row.Status == report.Ready {
			row.Status = report.Check
		}
	}
}

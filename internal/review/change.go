package review

import (
	"cmp"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/migrated"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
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
	*Base
	before, after *inventory.Repository
	layouts       layouts
	// releases holds those of the later state, and earlier what each of them was.
	releases map[identity]*inventory.Object
	earlier  map[*inventory.Object]*inventory.Object
	// affected holds every release of either state, and added the legacy ones that are new.
	affected, added map[identity]bool
	// converted are the Flux v2 releases that were legacy ones.
	converted []*inventory.Object
	// removed names the releases that the change takes away.
	removed []string
	// files and folders remember what has been compared.
	files, folders map[string]bool
	// objects holds those that changed, without their apiVersion.
	objects map[manifest.ID][]*inventory.Object
	// othersChanged is true if one of those is no release, or is a release of Flux v1 itself.
	othersChanged bool
	// newcomers holds the releases that the change adds, by each name that another could have too.
	newcomers map[string][]*inventory.Object
	// charts holds the HelmCharts of the later state.
	charts map[manifest.ID][]*inventory.Object

	// told are the findings about exemptions that the change alters.
	told []report.Finding
	// broken is what the change has brought about, and inherited what was wrong with Flux v2's objects before.
	broken, inherited []migrated.Finding
	// blockedBefore holds the blockers of legacy releases in the earlier state.
	blockedBefore map[fault]bool
}

// Compare compares a repository on disk with the commit at which it parted from the base, and narrows it to the releases
// that the change affects. Releases are compared as built, so an edit of a base, a patch or a kustomization affects just
// those that it changes.
func (b *Base) Compare(repo *inventory.Repository) (*Change, error) {
	earlier, err := b.git.Files(repo.Tree)
	if err != nil {
		return nil, err
	}
	c := b.compare(repo, earlier)
	return c, b.git.Err() // A file that Git could not read must not pass for one that is new.
}

func (b *Base) compare(repo *inventory.Repository, earlier *tree.Tree) *Change {
	c := &Change{
		Base: b, before: repo.Later(earlier), after: repo, layouts: layouts{}, releases: releasesOf(repo),
		earlier: map[*inventory.Object]*inventory.Object{}, affected: map[identity]bool{}, added: map[identity]bool{},
		files: map[string]bool{}, folders: map[string]bool{}, blockedBefore: map[fault]bool{},
	}
	affectsAll := c.compareSettings()
	if affectsAll {
		c.before.Config = b.configAt(earlier, repo.Config)
	}
	c.compareObjects()
	was := releasesOf(c.before)
	left := map[string]int{}
	var gone, arrived []*inventory.Object
	for _, o := range c.before.Releases() {
		id := identify(o)
		if was[id] != o {
			continue
		}
		c.affected[id] = true
		if c.releases[id] == nil {
			gone = append(gone, o)
		}
		if fluxapi.IsLegacy(o.ID) && (c.releases[id] == nil || !fluxapi.IsLegacy(c.releases[id].ID)) {
			left[id.key]++
		}
	}
	for _, o := range repo.Releases() {
		id := identify(o)
		if c.releases[id] != o {
			continue
		}
		if was[id] == nil {
			arrived = append(arrived, o)
		} else {
			c.earlier[o] = was[id]
		}
		c.affected[id] = was[id] == nil || affectsAll || edited(was[id], o) || c.inputsChanged(o) || c.hasNewNamesake(o)
		// One that has only moved is not new. Nor is one whose overlay could not be built before.
		if fluxapi.IsLegacy(o.ID) && (was[id] == nil || !fluxapi.IsLegacy(was[id].ID)) {
			left[id.key]--
			c.added[id] = left[id.key] < 0 && !c.wasUnbuilt(o)
		}
	}
	c.checkRemoved(c.pairMoved(gone, slices.Clone(arrived)), arrived)
	for _, o := range arrived {
		c.added[identify(o)] = c.added[identify(o)] || (fluxapi.IsLegacy(o.ID) && c.reachesFurtherCluster(o) && !c.wasUnbuilt(o))
	}
	for _, o := range repo.Releases() {
		c.compareAcceptances(o)
		if was := c.earlier[o]; was != nil && fluxapi.IsLegacy(was.ID) && fluxapi.IsRelease(o.ID) && repo.WithinPaths(o) {
			c.converted = append(c.converted, o)
		}
	}
	c.check()
	repo.Only = c.Affects
	return c
}

func (c *Change) wasUnbuilt(o *inventory.Object) bool {
	file, _ := o.Position()
	failed := func(was *inventory.Overlay) bool { return was.Failed && was.Root.Dir == o.Overlay.Root.Dir }
	return o.Overlay != nil && !c.changed(file) && slices.ContainsFunc(c.before.Overlays, failed)
}

// reachesFurtherCluster reports whether a release has moved into a cluster that was there before, and did not apply it.
func (c *Change) reachesFurtherCluster(o *inventory.Object) bool {
	was := c.earlier[o]
	// Unless clusters are declared, one may have applied the earlier file through a path that it no longer has.
	if was == nil || (!c.after.Config.DeclaresClusters() && !slices.ContainsFunc(was.Clusters, (*inventory.Cluster).IsKnown)) {
		return false
	}
	isNewPath := func(name string) bool { return !c.before.Tree.Exists(name) }
	return slices.ContainsFunc(o.Clusters, func(cluster *inventory.Cluster) bool {
		return cluster.IsKnown() && !slices.Contains(inventory.Names(was.Clusters), cluster.Name) &&
			!slices.ContainsFunc(cluster.Paths, isNewPath)
	})
}

// Affects reports whether the change concerns an object. It may be called concurrently.
func (c *Change) Affects(o *inventory.Object) bool {
	if !fluxapi.IsLegacy(o.ID) && !fluxapi.IsRelease(o.ID) {
		return len(c.objects[o.Unversioned()]) > 0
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

func edited(was, is *inventory.Object) bool {
	sameCluster := func(a, b *inventory.Cluster) bool { return a.Name == b.Name || (a.Assumed && b.Assumed) }
	return !isSame(was, is) || !slices.EqualFunc(was.Clusters, is.Clusters, sameCluster)
}

// isSame is quick for the objects of files that the two states share.
func isSame(was, is *inventory.Object) bool {
	return (was.Node() == is.Node() && len(was.FluxPatch)+len(is.FluxPatch) == 0) || manifest.Equal(was.Read(), is.Read())
}

func (c *Change) compareObjects() {
	type slot struct {
		identity
		kind string
	}
	c.objects, c.charts = map[manifest.ID][]*inventory.Object{}, map[manifest.ID][]*inventory.Object{}
	c.newcomers = map[string][]*inventory.Object{}
	record := func(o *inventory.Object) {
		c.objects[o.Unversioned()] = append(c.objects[o.Unversioned()], o)
		c.othersChanged = c.othersChanged || !o.IsRelease() || inventory.IsFluxV1(o)
	}
	earlier := make(map[slot][]*inventory.Object, len(c.before.Objects))
	for _, o := range c.before.Objects {
		at := slot{identify(o), o.ID.Kind}
		earlier[at] = append(earlier[at], o)
	}
	for _, o := range c.after.Objects {
		if o.ID.Kind == fluxapi.HelmChart {
			c.charts[o.Unversioned()] = append(c.charts[o.Unversioned()], o)
		}
		at := slot{identify(o), o.ID.Kind}
		isNew := len(earlier[at]) == 0
		if isNew || !isSame(earlier[at][0], o) {
			record(o)
		}
		if !isNew {
			earlier[at] = earlier[at][1:]
		} else if o.IsRelease() {
			for _, name := range c.namesOf(o) {
				c.newcomers[name] = append(c.newcomers[name], o)
			}
		}
	}
	for _, rest := range earlier {
		for _, o := range rest {
			record(o)
		}
	}
}

// namesOf returns the name of a release's object, and that of its Helm release.
func (c *Change) namesOf(o *inventory.Object) []string {
	id := fluxmodel.ReadIdentity(o, o.Namespace(), fluxmodel.TargetOf(c.after))
	return []string{o.Key(), "helm " + id.Namespace + "/" + id.Name}
}

// hasNewNamesake reports whether the change adds a release that may collide with a legacy one.
func (c *Change) hasNewNamesake(o *inventory.Object) bool {
	return len(c.newcomers) > 0 && fluxapi.IsLegacy(o.ID) && slices.ContainsFunc(c.namesOf(o), func(name string) bool {
		return slices.ContainsFunc(c.newcomers[name], o.SharesCluster)
	})
}

// objectChanged reports whether an object changed in one of a release's clusters.
func (c *Change) objectChanged(release *inventory.Object, kind, namespace, name string) bool {
	id := manifest.ID{Kind: kind, Namespace: cmp.Or(namespace, release.Namespace()), Name: name}
	return slices.ContainsFunc(c.objects[id], func(o *inventory.Object) bool {
		return mayShareCluster(o, release)
	})
}

var objectKinds = map[legacy.RefKind]string{legacy.ConfigMap: "ConfigMap", legacy.Secret: "Secret"}

// inputsChanged looks at what a release reads from the rest of the tree.
func (c *Change) inputsChanged(o *inventory.Object) bool {
	if !fluxapi.IsLegacy(o.ID) {
		return c.fluxInputsChanged(o)
	}
	if !c.othersChanged && !readsFiles(o) { // This spares reading most releases.
		return false
	}
	spec, operator := legacy.Read(o.Read()), c.after.OperatorOf(o)
	if d := operator.Daemon; d != nil && len(c.objects[d.Object.Unversioned()]) > 0 {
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

// readsFiles is false for a legacy release that is sure to take neither its chart nor values from files of the repository.
func readsFiles(o *inventory.Object) bool {
	spec := manifest.Get(o.Node(), "spec")
	hasURL := func(ref *manifest.Node) bool { return manifest.Get(ref, "externalSourceRef") != nil }
	isPackaged := manifest.Get(spec, "chart", "repository") != nil && manifest.Get(spec, "chart", "git") == nil
	return len(o.FluxPatch) > 0 || !isPackaged || slices.ContainsFunc(manifest.Items(spec, "valuesFrom"), hasURL)
}

func (c *Change) fluxInputsChanged(o *inventory.Object) bool {
	spec := manifest.Get(o.Read(), "spec")
	sources := []*manifest.Node{manifest.Get(spec, "chartRef"), manifest.Get(spec, "chart", "spec", "sourceRef")}
	chart := chartRefOf(o)
	if slices.ContainsFunc(c.charts[chart], func(own *inventory.Object) bool {
		source := manifest.Get(own.Read(), "spec", "sourceRef")
		return c.objectChanged(o, manifest.Str(source, "kind"), chart.Namespace, manifest.Str(source, "name"))
	}) {
		return true
	}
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

// sharedChange is the rule that package convert raises for a file of several clusters.
const sharedChange = "reaches-several-clusters"

// narrow drops what the change does not concern. A run that writes keeps the releases that convert along with those that
// the change affects.
func (c *Change) narrow(r *report.Report, writes bool) {
	r.Since, r.Removed = c.revision, c.removed
	kept := map[report.Finding]bool{}
	r.Releases = slices.DeleteFunc(r.Releases, func(row report.Release) bool {
		keep := writes || c.affectsRow(row)
		for _, f := range row.Findings {
			kept[f] = kept[f] || keep
		}
		return !keep
	})
	converted, isHarmless := map[string]bool{}, !writes && len(c.waiting()) == 0
	for _, change := range r.Changes {
		converted[change.File] = len(r.Releases) > 0
	}
	r.Findings = slices.DeleteFunc(r.Findings, func(f report.Finding) bool {
		if keep, owned := kept[f]; owned {
			return !keep
		}
		if releases.MergeUninstalls.Raised(f) || f.Rule == sharedChange { // They advise against a merge.
			return isHarmless
		}
		return f.File != "" && !converted[f.File] && !c.changed(f.File)
	})
	reached := map[string]bool{}
	for _, row := range r.Releases {
		for _, name := range row.Clusters {
			reached[name] = true
		}
	}
	r.Clusters = subset.Where(r.Clusters, func(row report.Cluster) bool { return reached[row.Name] || row.Reached })
}

// reportAdded names the legacy releases that the change adds.
func (c *Change) reportAdded(r *report.Report) {
	rows := map[identity]*report.Release{}
	for i, row := range r.Releases {
		rows[identifyRow(row)] = &r.Releases[i]
	}
	for _, f := range c.after.Findings {
		isNew := inventory.HidesRelease(f) && fluxapi.MentionsLegacy(textOf(c.before.Tree, f.File)) == 0
		if isNew && !inventory.IsUnreadableRelease(f) && c.after.Selects(f.File) && c.changed(f.File) {
			r.Findings = append(r.Findings, newLegacy.At(f.File, f.Line, "this template is new, and holds a legacy release"))
		}
	}
	for _, o := range c.after.Objects {
		if !fluxapi.IsLegacy(o.ID) || !c.added[identify(o)] {
			continue
		}
		row := rows[identify(o)]
		if row == nil && (!c.after.WithinPaths(o) || !c.after.MatchesSelect(o)) {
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

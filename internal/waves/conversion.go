package waves

import (
	"slices"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
)

// convert has the whole legacy tree converted with a side's options, and carries its clusters' edits over.
//
// A later run may lack what this one was given from outside the repository. So the side is planned without that, and
// whatever it changes is kept as an edit by hand is.
func (w *wave) convert(s *side, convert Converter) error {
	repo, err := w.legacyFor(s)
	if err != nil {
		return err
	}
	if waiting := w.sharesFluxV1(s); len(waiting) > 0 {
		convert = withEarlierSync(convert, waiting)
	}
	alone := *repo
	alone.Config.Values, alone.Config.ChartsDir, alone.Config.ChartCache = nil, "", ""
	isSelected := slices.ContainsFunc(s.Clusters, w.isSelected)
	informed := isSelected && (w.disk.Live != nil || len(repo.Config.Values) > 0 || repo.Config.ChartsDir+repo.Config.ChartCache != "")
	if informed || !isSelected { // These only add findings.
		alone.Config.TagsFile, alone.Config.CheckRegistry = "", false
	}
	result, err := convert(&alone)
	if err != nil {
		return err
	}
	s.planned = w.legacy.Tree.With(result.Changes)
	s.written, s.changed = s.planned, paths(result.Changes)
	if informed {
		if result, err = convert(w.withLive(repo)); err != nil {
			return err
		}
		s.written, s.changed = w.legacy.Tree.With(result.Changes), append(s.changed, paths(result.Changes)...)
	}
	s.report, s.refused = result.Report, result.KeptFluxV1
	if s.refused { // Otherwise a later run for another cluster would try again.
		flags, _ := config.Parse(manifest.Parse(LockFile, []byte(s.Flags)))
		flags.RemoveFluxV1 = false
		s.Flags = flags.Beyond(config.Config{})
	}
	edits := w.editsOf(s)
	for _, c := range edits {
		s.changed = append(s.changed, c.origin())
	}
	s.changed = subset.SortedSet(s.changed)
	s.repo = repo.Later(w.carry(s.written, edits, s.changed...))
	return nil
}

// sharesFluxV1 returns the sync files of a side's clusters that cannot yet be rid of fluxd or the operator, because they
// sync its folder along with a cluster that needs it.
func (w *wave) sharesFluxV1(s *side) (syncFiles []string) {
	if !s.config.Sync || !s.config.RemoveFluxV1 {
		return nil
	}
	needsIt := func(c *inventory.Cluster) bool { return !w.sideOf(c.Name).config.RemoveFluxV1 }
	for _, o := range subset.Where(w.legacy.Objects, inventory.IsFluxV1) {
		for _, c := range subset.Where(o.Clusters, s.has) {
			if slices.ContainsFunc(o.Clusters, needsIt) {
				syncFiles = append(syncFiles, w.legacy.SyncFile(c))
			}
		}
	}
	return syncFiles
}

// withEarlierSync takes some sync files from a conversion that removes nothing. They then go on leaving Flux v1 out, so
// that Flux v2 does not start it again.
func withEarlierSync(convert Converter, syncFiles []string) Converter {
	return func(repo *inventory.Repository) (Conversion, error) {
		keeping := *repo
		keeping.Config.RemoveFluxV1 = false
		earlier, err := convert(&keeping)
		if err != nil {
			return earlier, err
		}
		result, err := convert(repo)
		isSync := func(c tree.Change) bool { return slices.Contains(syncFiles, c.Path) }
		result.Changes = append(slices.DeleteFunc(result.Changes, isSync), subset.Where(earlier.Changes, isSync)...)
		return result, err
	}
}

func paths(changes []tree.Change) (names []string) {
	for _, c := range changes {
		names = append(names, c.Path)
	}
	return names
}

// legacyFor returns the legacy repository with a side's options and selections.
func (w *wave) legacyFor(s *side) (*inventory.Repository, error) {
	repo, c := new(*w.legacy), s.config
	if was := repo.Config; !slices.Equal(was.Exclude, c.Exclude) || was.GitURL != c.GitURL || was.DefaultNamespace != c.DefaultNamespace {
		var err error
		if repo, err = w.legacy.Reread(w.legacy.Tree, c); err != nil {
			return nil, err
		}
	}
	c.ForClusters, c.Select = s.Clusters, nil // The stages convert for all clusters, but only these hold up a removal.
	repo.Paths, repo.Only, repo.Held = []string{"."}, nil, w.held()
	switch {
	case len(s.Only) == 1:
		repo.Paths, c.Select = s.Only[0].Paths, s.Only[0].Select
	case len(s.Only) > 1:
		var tests []func(*inventory.Object) bool
		for _, only := range s.Only {
			tests = append(tests, only.selects(repo))
		}
		repo.Only = func(o *inventory.Object) bool {
			return slices.ContainsFunc(tests, func(selects func(*inventory.Object) bool) bool { return selects(o) })
		}
	}
	repo.SetConfig(c)
	return repo, nil
}

// held returns the objects of the files that earlier waves created.
func (w *wave) held() (objects []*inventory.Object) {
	for _, f := range w.lock.Files {
		if f.Legacy != "" || f.After == nil {
			continue
		}
		for _, o := range f.After.file(f.origin()).Objects() {
			objects = append(objects, &inventory.Object{ID: manifest.IDOf(o.Node), Origin: o})
		}
	}
	return objects
}

// withLive joins the legacy repository with what the running cluster has of the releases that are still legacy on disk.
func (w *wave) withLive(repo *inventory.Repository) *inventory.Repository {
	if w.disk.Live == nil {
		return repo
	}
	live, namespace := *w.disk.Live, ""
	var syncs []inventory.LiveSync
	for _, c := range subset.Where(w.disk.Clusters, live.Is) {
		namespace = c.DefaultNamespace
		if c.IsKnown() && c.Fluxd != nil {
			syncs = append(syncs, inventory.LiveSync{Cluster: c.Name, Paths: c.Paths, Fluxd: c.Fluxd})
		}
	}
	running := map[releaseID]*inventory.Running{}
	for o, facts := range live.Releases {
		if fluxapi.IsLegacy(o.ID) {
			running[idOf(o)] = facts
		}
	}
	live.Releases = map[*inventory.Object]*inventory.Running{}
	joined := repo.WithLive(&live, syncs, namespace)
	joined.Only, joined.Held = repo.Only, repo.Held
	for _, o := range joined.Releases() {
		if facts := running[idOf(o)]; facts != nil {
			live.Releases[o] = facts
		}
	}
	return joined
}

// releaseID is the same for a release in each version of the tree.
type releaseID struct{ place, namespace, name string }

func idOf(o *inventory.Object) releaseID {
	if o.Overlay != nil {
		return releaseID{o.OverlayDir(), o.Namespace(), o.ID.Name}
	}
	return releaseID{o.File(), o.Namespace(), o.ID.Name}
}

package waves

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// A side's name ends the names of its forks.
const (
	legacySide    = "flux-v1"
	convertedSide = "flux-v2"
)

// side is some clusters that build from one version of the tree.
type side struct {
	lockedSide
	config config.Config
	// planned is the conversion as any later run can repeat it, and written as this run has made it.
	planned, written *tree.Tree
	// repo is written with people's edits. The side's clusters must build just what they do in it.
	repo *inventory.Repository
	// changed are the paths at which one of those may differ from the legacy tree.
	changed []string
	report  *report.Report
	// refused is true if this run's --remove-flux-v1 was.
	refused bool
}

func (s *side) isLegacy() bool { return s.Name == legacySide }

func (s *side) has(c *inventory.Cluster) bool { return slices.Contains(s.Clusters, c.Name) }

func (w *wave) converted() []*side { return slices.DeleteFunc(slices.Clone(w.sides), (*side).isLegacy) }

func (w *wave) isSelected(cluster string) bool { return w.selected[cluster] }

func (w *wave) sideOf(cluster string) *side {
	return w.sides[slices.IndexFunc(w.sides, func(s *side) bool { return slices.Contains(s.Clusters, cluster) })]
}

// formSides gives each selected cluster this run's options on top of those that it had, and groups the clusters.
func (w *wave) formSides() error {
	file, err := parseOptions(w.disk.Tree.Parse(config.FileName))
	if err != nil {
		return err
	}
	w.selectClusters()
	if err := w.legacy.CheckForClusters(); err != nil {
		return err
	}
	legacy := &side{lockedSide: lockedSide{Name: legacySide}, planned: w.legacy.Tree, written: w.legacy.Tree, repo: w.legacy}
	w.sides = []*side{legacy}
	for _, c := range w.legacy.Clusters {
		was := w.lock.sideOf(c.Name)
		if was.Name == legacySide && !w.selected[c.Name] {
			legacy.Clusters = append(legacy.Clusters, c.Name)
			continue
		}
		s, err := w.sideFor(was, w.selected[c.Name], file)
		if err != nil {
			return fmt.Errorf("%w; restore the file from Git", err)
		}
		s.Clusters = append(s.Clusters, c.Name)
	}
	w.nameSides()
	slices.SortStableFunc(w.sides, func(a, b *side) int { return cmp.Or(a.progress()-b.progress(), strings.Compare(a.Name, b.Name)) })
	return nil
}

// progress orders the sides. Those that still have Flux v1 come before those that have removed it.
func (s *side) progress() (steps int) {
	if s.isLegacy() {
		return -1
	}
	for weight, on := range []bool{s.config.Images, s.config.Sync, s.config.RemoveFluxV1} {
		if on {
			steps += 1 << weight
		}
	}
	return steps
}

func parseOptions(f *manifest.File) (config.Config, error) {
	if f == nil {
		return config.Config{}, nil
	}
	return config.Parse(f)
}

// selectClusters picks the clusters that --for-cluster names, and that apply something within PATH and --select.
func (w *wave) selectClusters() {
	w.selected = map[string]bool{}
	narrowed := w.selection() != nil
	for _, c := range w.legacy.Clusters {
		w.selected[c.Name] = w.disk.IsFor(c) && !narrowed
	}
	if !narrowed {
		return
	}
	for _, repo := range []*inventory.Repository{w.legacy, w.disk} {
		for _, o := range subset.Where(repo.Objects, w.selection().selects(repo)) {
			for _, c := range o.Clusters {
				w.selected[c.Name] = w.disk.IsFor(c)
			}
		}
	}
}

// selection returns this run's, or nil if it is for every release.
func (w *wave) selection() *selection {
	if slices.Contains(w.disk.Paths, ".") && len(w.disk.Config.Select) == 0 {
		return nil
	}
	return &selection{Paths: w.disk.Paths, Select: append([]string(nil), w.disk.Config.Select...)}
}

func (s *selection) selects(repo *inventory.Repository) func(*inventory.Object) bool {
	narrowed := *repo
	narrowed.Paths, narrowed.Config.Select, narrowed.Only = s.Paths, s.Select, nil
	return func(o *inventory.Object) bool {
		inPaths := func(d inventory.Document) bool { return narrowed.Selects(d.File.Path) }
		return (narrowed.WithinPaths(o) || slices.ContainsFunc(o.Documents(), inPaths)) && narrowed.MatchesSelect(o)
	}
}

// sideFor returns the side for a cluster that was on another, or on the same. It adds the side if that is new.
func (w *wave) sideFor(was lockedSide, selected bool, file config.Config) (*side, error) {
	options, err := config.Parse(manifest.Parse(LockFile, []byte(was.Flags)))
	if err != nil {
		return nil, err
	}
	r := was.recipe
	if selected {
		flags, _ := config.Parse(manifest.Parse("", []byte(w.disk.Config.Beyond(file)))) // They have been checked.
		options, _ = flags.Over(options)
		r.Only = widen(was, w.selection())
	}
	options, _ = options.Over(file)
	options.Select, options.NoNewLegacy = file.Select, file.NoNewLegacy
	if selected {
		r.Flags = options.Beyond(file)
	}
	for _, s := range w.converted() {
		if s.equal(r) {
			return s, nil
		}
	}
	w.sides = append(w.sides, &side{lockedSide: lockedSide{recipe: r}, config: w.disk.Config.WithOptions(options)})
	return w.sides[len(w.sides)-1], nil
}

// widen returns a side's selections with one more. A cluster never gives back a release that it has converted.
func widen(was lockedSide, more *selection) []selection {
	switch {
	case more == nil, was.Name != legacySide && len(was.Only) == 0:
		return nil
	case slices.ContainsFunc(was.Only, func(s selection) bool { return reflect.DeepEqual(s, *more) }):
		return was.Only
	}
	all := append(slices.Clone(was.Only), *more)
	slices.SortFunc(all, func(a, b selection) int {
		return cmp.Or(slices.Compare(a.Paths, b.Paths), slices.Compare(a.Select, b.Select))
	})
	return all
}

// nameSides lets each side that has not changed keep its name, and so its folders. The others get the first free ones.
func (w *wave) nameSides() {
	taken := map[string]bool{}
	for _, s := range w.converted() {
		for _, was := range w.lock.Sides {
			if s.Name == "" && was.equal(s.recipe) {
				s.Name, taken[was.Name] = was.Name, true
			}
		}
	}
	for _, s := range w.converted() {
		for name, n := convertedSide, 2; s.Name == ""; name, n = fmt.Sprintf("%s-%d", convertedSide, n), n+1 {
			if !taken[name] {
				s.Name, taken[name] = name, true
			}
		}
	}
}

// takeInUnchanged makes a wave the last if it leaves out only clusters that a conversion does not change.
func (w *wave) takeInUnchanged() {
	legacy, converted := w.sides[0], w.converted()
	if len(converted) == 0 {
		return
	}
	last := converted[len(converted)-1]
	remaining := subset.Where(w.legacy.DeployedClusters(), legacy.has)
	was, is := appliedIn(w.legacy), appliedIn(last.repo)
	for _, c := range remaining {
		if len(was.of(c).compare(is.of(c))) > 0 || slices.Contains(last.changed, w.legacy.SyncFile(c)) {
			return
		}
	}
	for _, name := range legacy.Clusters {
		w.selected[name] = true
	}
	last.Clusters, w.sides = append(last.Clusters, legacy.Clusters...), converted
}

package resolve

import (
	"errors"
	"fmt"
	"slices"

	"fluxmigrate/convert"
	"fluxmigrate/inspect"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/review"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/waves"
	"fluxmigrate/report"
)

// recipe is how the branch was converted.
type recipe struct {
	// flags are those that were given, and those that the branch shows.
	flags config.Config
	paths []string
	// shown holds the latter as they are written on a command line.
	shown []string
	// left holds the releases that the branch has not converted, if it could have converted some of them.
	left map[releaseID]bool
}

// conversion is a commit, and what a recipe makes of it.
type conversion struct {
	recipe
	before, after *inventory.Repository
	report        *report.Report
	// changed are the paths at which the two differ.
	changed []string
}

// converter converts the commits of one merge.
type converter struct {
	*checkout
	given   recipe
	prepare func(*inventory.Repository) error
	// then is the configuration file with which the branch was converted, and now the merged one.
	then, now config.Config
	// waves holds what the branch has done, if it has converted only some clusters.
	waves []waves.Run
}

func newConverter(opts Options, paths []string, c *checkout) (*converter, error) {
	if c.index[config.FileName].Unmerged {
		return nil, errors.New(config.FileName + " has a conflict, and says how to convert; settle it, `git add` it, and run this again")
	}
	now, err := inventory.Configure(c.disk.Dir(), config.Config{})
	if err != nil {
		return nil, err
	}
	conv := &converter{checkout: c, given: recipe{flags: opts.Flags, paths: paths}, prepare: opts.Prepare, then: now, now: now}
	if f := c.branch.Parse(config.FileName); f != nil {
		if conv.then, err = config.Parse(f); err != nil {
			return nil, err
		}
	}
	conv.waves, err = waves.Runs(c.base.Tree, c.branch.Tree)
	return conv, err
}

// convert follows a recipe. earlier is the conversion of the base, or nil if this is to be it.
func (c *converter) convert(t *tree.Tree, saved config.Config, r recipe, earlier *conversion) (*conversion, error) {
	runs := c.waves
	if len(runs) == 0 {
		runs = []waves.Run{{Paths: r.paths}}
	}
	result, err := c.repeat(runs, t, saved, r, earlier)
	if !errors.Is(err, errRefused) || !waves.Begun(t) {
		return result, err
	}
	// Main may have changed a shared file, and not yet the fork of the clusters that moved in earlier waves.
	moved, unread := waves.Runs(tree.InMemory(nil, nil), t)
	if unread != nil {
		return nil, unread
	}
	return c.repeat(append(moved, runs...), t, saved, r, earlier)
}

var errRefused = errors.New("the wave is refused")

func (c *converter) repeat(runs []waves.Run, t *tree.Tree, saved config.Config, r recipe, earlier *conversion) (*conversion, error) {
	result := &conversion{recipe: r}
	for _, run := range runs {
		repo, err := c.open(t, saved, r.flags, run)
		if err != nil {
			return nil, err
		}
		if left := r.left; left != nil {
			if earlier != nil {
				left = followMoves(left, earlier.before, repo)
			}
			repo.Only = func(o *inventory.Object) bool { return !left[idOf(o)] }
		}
		if err := result.add(repo); err != nil {
			return nil, err
		}
		t = result.after.Tree
	}
	return result, nil
}

// open reads a tree for one run. The run's own flags come first, and the file's options last.
func (c *converter) open(t *tree.Tree, saved, flags config.Config, run waves.Run) (*inventory.Repository, error) {
	options, err := flags.Over(saved)
	if err != nil {
		return nil, err
	}
	options, _ = run.Flags.Over(options) // They were checked when they were read.
	options.Clusters = c.withoutBranchPaths(options.Clusters, t)
	repo, err := inventory.New(t, options, run.Paths)
	if err == nil && c.prepare != nil {
		err = c.prepare(repo)
	}
	return repo, err
}

// add converts a repository, which is the commit or what the run before has made of it.
func (c *conversion) add(repo *inventory.Repository) error {
	plan, err := convert.NewPlan((*inspect.Inventory)(inventory.Wrap(repo)), convert.Options{})
	if err != nil {
		return err
	}
	r := plan.Report()
	// A wave that is refused changes nothing, and to follow it would take the branch's conversion back.
	if i := slices.IndexFunc(r.Findings, func(f report.Finding) bool { return f.Severity == report.Blocker && waves.IsOwn(f) }); i >= 0 {
		return fmt.Errorf("%w: %s: %s. %s", errRefused, r.Findings[i].File, r.Findings[i].Message, r.Findings[i].Remedy)
	}
	review.Review{Repository: repo}.Complete(r)
	for _, change := range r.Changes {
		c.changed = append(c.changed, change.File)
	}
	c.after = inventory.Unwrap((*inventory.Handle)(plan.Result()))
	if c.before == nil {
		c.before, c.report = repo, r
		return nil
	}
	c.report.Releases, c.report.Findings = append(c.report.Releases, r.Releases...), append(c.report.Findings, r.Findings...)
	c.report.Changes = append(c.report.Changes, r.Changes...)
	return nil
}

// convertMain follows the recipe that has repeated the branch.
func (c *converter) convertMain(earlier *conversion) (*conversion, error) {
	return c.convert(c.main.Tree, c.now, earlier.recipe, earlier)
}

// withoutBranchPaths leaves out the sync paths that the branch itself has made, which another commit does not have.
func (c *converter) withoutBranchPaths(clusters []config.Cluster, t *tree.Tree) (kept []config.Cluster) {
	isNew := func(name string) bool {
		name, _ = t.Resolve(name)
		return c.branch.Exists(name) && !c.base.Exists(name) && !t.Exists(name)
	}
	for _, cluster := range clusters {
		had := len(cluster.Paths)
		cluster.Paths = slices.DeleteFunc(slices.Clone(cluster.Paths), isNew)
		if had == 0 || len(cluster.Paths) > 0 {
			kept = append(kept, cluster)
		}
	}
	return kept
}

// releaseID is the same for a release in each commit, unless it has moved.
type releaseID struct {
	// place is the overlay that builds it, or else its file.
	place, key string
}

func idOf(o *inventory.Object) releaseID {
	if o.Overlay != nil {
		return releaseID{o.OverlayDir(), o.Key()}
	}
	return releaseID{o.File(), o.Key()}
}

func idOfRow(row report.Release) releaseID {
	if row.Overlay != "" {
		return releaseID{row.Overlay, row.Namespace + "/" + row.Name}
	}
	return releaseID{row.File, row.Namespace + "/" + row.Name}
}

func legacyIn(repo *inventory.Repository) map[releaseID]bool {
	found := map[releaseID]bool{}
	for _, o := range repo.Objects {
		if fluxapi.IsLegacy(o.ID) {
			found[idOf(o)] = true
		}
	}
	return found
}

// leftBy returns the releases that the branch has not converted. It returns nil if a conversion leaves them all too.
func (c *converter) leftBy(whole *conversion) map[releaseID]bool {
	left, blocked, known := legacyIn(whole.before.Later(c.branch.Tree)), legacyIn(whole.after), legacyIn(whole.before)
	for id := range left {
		if known[id] && !blocked[id] {
			return left
		}
	}
	return nil
}

// followMoves returns some releases of the base as main has them.
func followMoves(ids map[releaseID]bool, base, main *inventory.Repository) map[releaseID]bool {
	was, is, vanished := legacyIn(base), legacyIn(main), map[string]bool{}
	for id := range ids {
		vanished[id.key] = vanished[id.key] || !is[id]
	}
	for id := range is {
		is[id] = ids[id] || (!was[id] && vanished[id.key])
	}
	return is
}

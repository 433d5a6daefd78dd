// Package resolve settles a merge of main into a converted branch. It does not merge the text of the two.
//
// It converts the commit at which they parted, and finds the options with which that gives the branch (options.go).
// What the branch still has otherwise was edited by hand. It converts main afresh with the same options, has package
// merge carry those edits over (files.go), and checks the result as `migrate verify` would (check.go). A file that no
// conversion touches stays as Git left it, and so does one that was edited after the merge (checkout.go).
//
// "Main" is whichever side of the merge is not converted. All three commits are read from Git, so it makes no
// difference how Git has fared with the text, nor what a sparse checkout has on disk.
package resolve

import (
	"errors"
	"fmt"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// Options say where the checkout is, and how to convert.
type Options struct {
	// Root and Paths are those of inventory.Open.
	Root  string
	Paths []string
	// Flags come before the configuration file, and both before what the branch shows.
	Flags config.Config
	// Prepare completes a repository before it is converted. It may be nil.
	Prepare func(*inventory.Repository) error
}

// Plan is what settles a merge. Making one changes nothing.
type Plan struct {
	Report *report.Report

	git     *revision.Repository
	disk    *tree.Tree
	changes []tree.Change
	updates []revision.Update
}

// ErrNotStaged is the error of a write that has changed the files, and not the index.
var ErrNotStaged = errors.New("the files are written, but not staged; look for conflict markers, and `git add` the others")

// NewPlan plans the merge that is under way in a checkout, or else the one that HEAD has recorded.
func NewPlan(opts Options) (*Plan, error) {
	disk, paths, err := inventory.LoadTree(opts.Root, opts.Paths)
	if err != nil {
		return nil, err
	}
	git, err := revision.Open(disk.Dir())
	if err != nil {
		return nil, err
	}
	s, err := readSides(git, disk)
	if err != nil {
		return nil, err
	}
	c, err := readCheckout(s, disk)
	if err != nil {
		return nil, err
	}
	conv, err := newConverter(opts, paths, c)
	if err != nil {
		return nil, err
	}
	earlier, err := conv.repeatBranch()
	if err != nil {
		return nil, fmt.Errorf("cannot convert the commit that the branch started from: %w", err)
	}
	fresh, err := conv.convertMain(earlier)
	if err != nil {
		return nil, fmt.Errorf("cannot convert main with the branch's options: %w", err)
	}
	files := mergeFiles(c, earlier, fresh)
	found, err := check(c, earlier, fresh, files)
	if err := errors.Join(err, git.Err()); err != nil {
		return nil, err
	}
	p := &Plan{git: git, disk: disk, Report: newReport(c, earlier, fresh, files, found)}
	for _, f := range files {
		p.add(c, f)
	}
	return p, nil
}

func (p *Plan) add(c *checkout, f *file) {
	if f.state != toWrite {
		return
	}
	p.updates = append(p.updates, revision.Update{Path: f.path, Mode: c.modeOf(f.path), Contents: f.stages(c.reversed)})
	switch text := f.text(c.reversed); {
	case text != nil:
		p.changes = append(p.changes, tree.Change{Path: f.path, After: manifest.ParseAny(f.path, c.withLineBreaks(f.path, text))})
	case p.disk.IsFile(f.path):
		p.changes = append(p.changes, tree.Change{Path: f.path})
	}
}

// Apply writes all the files or none, and stages them. A file with a conflict is left unmerged, as Git would leave it.
func (p *Plan) Apply() error {
	if len(p.updates) == 0 {
		return nil
	}
	staging, err := p.git.Prepare(p.updates)
	if err != nil {
		return err
	}
	if err := p.disk.Write(p.changes); err != nil {
		return err
	}
	if err := staging.Apply(); err != nil {
		return fmt.Errorf("%w: %w", ErrNotStaged, err)
	}
	return nil
}

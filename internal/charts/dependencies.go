package charts

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/fluxmodel/packing"
)

// assembly gives the chart in a folder the subcharts that its packer would.
type assembly struct {
	search
	*view
	into *Chart
	dir  string
}

// assemble loads a folder. decide says which of its subcharts stay, and which are fetched.
func (s search) assemble(into *Chart, v *view, dir string, decide func(*chart.Chart) packing.Subcharts) (err error) {
	into.Committed, err = v.load(dir, into)
	if err != nil {
		return err
	}
	a, plan := assembly{s, v, into, dir}, decide(into.Committed)
	subcharts := slices.Clone(plan.Kept)
	for _, d := range plan.Wanted {
		sub, err := a.dependency(d)
		if err != nil {
			return err
		}
		if sub == nil {
			continue
		}
		sub = Clone(sub)
		sub.Metadata.Name = cmp.Or(d.Alias, sub.Name())
		twin := slices.IndexFunc(subcharts, func(have *chart.Chart) bool {
			return have.Name() == sub.Name() && chartutil.IsCompatibleRange(d.Version, have.Metadata.Version)
		})
		switch {
		case twin < 0:
			subcharts = append(subcharts, sub)
		case twin < len(plan.Kept) && !sameTemplates(subcharts[twin], sub): // Helm takes either, at random.
			into.Missing = append(into.Missing, "knowing which of its two copies of "+d.Name+" the operator took")
		}
	}
	own := *into.Committed
	own.SetDependencies()
	for _, sub := range subcharts {
		own.AddDependency(Clone(sub))
	}
	into.Chart = &own
	sortDependencies(into.Chart)
	return nil
}

// dependency returns nil for one that is not to be had here, which it notes as missing.
func (a assembly) dependency(d chart.Dependency) (*chart.Chart, error) {
	local, isLocal := packing.LocalPath(d)
	if dir := path.Join(a.dir, local); isLocal && !path.IsAbs(local) && a.holdsChart(dir) {
		sub, err := a.load(dir, a.into)
		if err != nil {
			return nil, err
		}
		return sub, a.packer.Accepts(d, sub)
	}
	if isLocal && a.packer.IsFlux() && a.wouldHold(local) {
		return nil, &packing.Failure{
			Cause:  fmt.Sprintf("its dependency %s is not in %s", d.Name, a.FromRoot(path.Join(a.dir, local))),
			Remedy: "Commit the subchart there, or take it out of the chart's dependencies and its lock file.",
		}
	}
	if err := a.packer.Refuses(d); err != nil && !isLocal {
		return nil, err
	}
	if sub := a.published(d); sub != nil {
		return sub, nil
	}
	// What the operator fetched is the committed copy, as long as no other version can be meant.
	for _, sub := range a.into.Committed.Dependencies() {
		if sub.Name() == d.Name && chartutil.IsCompatibleRange(d.Version, sub.Metadata.Version) {
			if isLocal || packing.IsRange(d.Version) {
				a.into.Missing = append(a.into.Missing, "the newest subchart "+d.Name)
			}
			return sub, nil
		}
	}
	a.into.Missing, a.into.Unfetched = append(a.into.Missing, "subchart "+d.Name), append(a.into.Unfetched, d.Name)
	return nil, nil
}

// wouldHold reports whether a folder that the snapshot lacks is sure to be absent from the artifact too.
func (a assembly) wouldHold(local string) bool {
	dir := path.Join(a.dir, local)
	_, inside := a.tree.Resolve(dir)
	return inside && a.Dir == "." && len(a.Unseen(dir)) == 0
}

// published finds a subchart in --charts or in its Helm repository.
func (a assembly) published(d chart.Dependency) *chart.Chart {
	ranges := a.packer.Ranges(d.Version)
	// A folder of --charts that needs another is loaded bare, as two may need each other.
	if a.directory != nil && a.folders == a.directory.folders {
		if dir := a.directory.find(d.Name, d.Version, ranges); a.holdsChart(dir) {
			sub, _ := a.viewOf(dir, ".", packing.Packer{}).load(dir, &Chart{}) // One that does not load is missing.
			return sub
		}
	}
	found, err := a.packaged(download{repository: d.Repository, name: d.Name, version: d.Version, ranges: ranges})
	if err != nil {
		return nil
	}
	a.into.Missing = append(a.into.Missing, found.Missing...)
	return found.Chart
}

func sameTemplates(a, b *chart.Chart) bool {
	byName := func(x, y *chart.File) int { return cmp.Compare(x.Name, y.Name) }
	return a.Metadata.Version == b.Metadata.Version && reflect.DeepEqual(a.Values, b.Values) && slices.EqualFunc(
		slices.SortedFunc(slices.Values(a.Templates), byName), slices.SortedFunc(slices.Values(b.Templates), byName), sameFile)
}

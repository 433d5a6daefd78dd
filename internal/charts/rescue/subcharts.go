package rescue

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

// dependency is a subchart that a stored chart has had.
type dependency struct {
	chart.Dependency
	// names are those under which it may have been published. Helm v3 overwrites the name with the alias.
	names []string
	// exact is the version that was deployed, or else the range that the chart asks for.
	exact string
	// isListed is false for one that only lay in the folder charts/. isOn is true if the release renders it.
	isListed, isOn bool
}

// key is its name in the parent's values, and in a record.
func (d dependency) key() string { return cmp.Or(d.Alias, d.Name) }

func (d dependency) String() string {
	text := strings.TrimSpace("the subchart " + strings.Join(d.names, " or ") + " " + d.exact)
	if d.Alias != "" {
		text += " (as " + d.Alias + ")"
	}
	if d.Repository != "" {
		text += " from " + rules.RedactURL(d.Repository)
	}
	return text
}

// published returns the entry as the chart's author wrote it.
func (d dependency) published(sub *folder) *chart.Dependency {
	entry := d.Dependency
	entry.Name, entry.Enabled = sub.metadata.Name, false
	return &entry
}

// needs lists the subcharts of a stored chart.
func (a *assembler) needs(r *release, c *chart.Chart) (all []dependency) {
	has := func(key string) bool {
		return slices.ContainsFunc(all, func(d dependency) bool { return d.key() == key })
	}
	listed := a.listed(c)
	for _, entry := range listed {
		d := dependency{Dependency: *entry, isListed: true, names: publishedNames(entry, listed, c.Lock)}
		d.exact = deployedVersion(r, d, c.Lock)
		d.isOn = c.IsRoot() && r.turnsOn(d)
		all = append(all, d)
	}
	// Helm v3 takes one that is turned off out of Chart.yaml too. Only the lock file still names it.
	for _, entry := range lockedIn(c.Lock) {
		isKnown := slices.ContainsFunc(all, func(d dependency) bool { return slices.Contains(d.names, entry.Name) })
		if !isKnown && fileOf(c.Files, requirementsFile) == nil {
			all = append(all, dependency{Dependency: chart.Dependency{Name: entry.Name}})
		}
	}
	var unlisted []string
	for _, sub := range c.Dependencies() {
		unlisted = append(unlisted, sub.Name())
	}
	if !r.tiller && c.IsRoot() {
		unlisted = r.renderedSubcharts()
	}
	for _, name := range subset.SortedSet(unlisted) {
		if !has(name) {
			d := dependency{Dependency: chart.Dependency{Name: name}, names: []string{name}, isOn: true}
			d.exact = deployedVersion(r, d, nil)
			all = append(all, d)
		}
	}
	return all
}

// listed returns the dependencies that a chart names. Helm v3's record has those of Chart.yaml only if they are turned
// on, so the others come from the chart in --charts, or from the records of other releases.
func (a *assembler) listed(c *chart.Chart) []*chart.Dependency {
	var file requirements
	if text := fileOf(c.Files, requirementsFile); text != nil && yaml.Unmarshal(text, &file) == nil {
		return slices.DeleteFunc(file.Dependencies, func(d *chart.Dependency) bool { return d == nil })
	}
	lists := [][]*chart.Dependency{c.Metadata.Dependencies}
	for _, other := range a.copies[likeness(c)] {
		lists = append(lists, other.Metadata.Dependencies)
	}
	if original := a.original(c); original != nil {
		lists = append([][]*chart.Dependency{original.Metadata.Dependencies}, lists...)
	}
	slices.SortStableFunc(lists, func(x, y []*chart.Dependency) int { return cmp.Compare(len(y), len(x)) })
	var all []*chart.Dependency
	for _, d := range slices.Concat(lists...) {
		sameKey := func(other *chart.Dependency) bool { return cmp.Or(other.Alias, other.Name) == cmp.Or(d.Alias, d.Name) }
		if own := slices.IndexFunc(c.Metadata.Dependencies, sameKey); own >= 0 && c.Metadata.Dependencies[own].Version != d.Version {
			d = c.Metadata.Dependencies[own]
		}
		if !slices.ContainsFunc(all, sameKey) {
			all = append(all, d)
		}
	}
	return all
}

// original returns the chart itself if --charts holds it, or nil.
func (a *assembler) original(c *chart.Chart) *chart.Chart {
	if a.library == nil {
		return nil
	}
	found, err := a.library.Find(a.checkout, charts.Ref{Kind: fluxapi.HelmRepository, Name: c.Name(), Version: c.Metadata.Version})
	sameTemplates := func(other *chart.Chart) bool {
		bare := func(c *chart.Chart) string {
			return likeness(&chart.Chart{Metadata: c.Metadata, Templates: c.Templates})
		}
		return bare(c) == bare(other)
	}
	if err != nil || !sameTemplates(found.Chart) {
		return nil
	}
	return found.Chart
}

func lockedIn(lock *chart.Lock) []*chart.Dependency {
	if lock == nil {
		return nil
	}
	return lock.Dependencies
}

// publishedNames returns the name of a dependency, or else those in the lock file that can be meant by its alias.
func publishedNames(d *chart.Dependency, all []*chart.Dependency, lock *chart.Lock) []string {
	if d.Name != d.Alias {
		return []string{d.Name}
	}
	var unclaimed, claimed []string
	for _, locked := range lockedIn(lock) {
		switch {
		case locked.Repository != d.Repository || !chartutil.IsCompatibleRange(d.Version, locked.Version):
		case slices.Contains(unclaimed, locked.Name) || slices.Contains(claimed, locked.Name):
		case slices.ContainsFunc(all, func(other *chart.Dependency) bool { return other.Name == locked.Name && other.Alias == "" }):
			claimed = append(claimed, locked.Name)
		default:
			unclaimed = append(unclaimed, locked.Name)
		}
	}
	if local, isLocal := packing.LocalPath(*d); isLocal && len(unclaimed)+len(claimed) == 0 {
		return []string{local[strings.LastIndex(strings.TrimRight(local, "/"), "/")+1:], d.Name}
	}
	if len(unclaimed)+len(claimed) == 0 {
		return []string{d.Name}
	}
	return append(unclaimed, claimed...)
}

// deployedVersion takes the lock file's version, or else the one in the label that most charts give their objects.
func deployedVersion(r *release, d dependency, lock *chart.Lock) string {
	for _, locked := range lockedIn(lock) {
		if slices.Contains(d.names, locked.Name) && chartutil.IsCompatibleRange(d.Version, locked.Version) {
			return locked.Version
		}
	}
	label := regexp.MustCompile(`chart: ["']?` + regexp.QuoteMeta(strings.ToValidUTF8(d.key(), "")) + `-(v?\d+\.\d+\.\d+[\w.-]*)`)
	if m := label.FindStringSubmatch(r.deployed.Manifest); m != nil && packing.IsRange(d.Version) {
		return strings.ReplaceAll(m[1], "_", "+")
	}
	return d.Version
}

var subchartPath = regexp.MustCompile(`(?m)^# Source: [^/\n]+/charts/([^/\n]+)/`)

// renderedSubcharts names those that have given the release an object or a hook.
func (r *release) renderedSubcharts() (names []string) {
	text := r.deployed.Manifest
	for _, hook := range r.deployed.Hooks {
		if hook != nil {
			text += "\n# Source: " + hook.Path
		}
	}
	for _, m := range subchartPath.FindAllStringSubmatch(text, -1) {
		names = append(names, m[1])
	}
	return names
}

// turnsOn reports whether the release needs a dependency of its top chart.
func (r *release) turnsOn(d dependency) bool {
	c := r.deployed.Chart
	isEnabled := func(stored *chart.Dependency) bool { return stored.Enabled }
	switch {
	case r.tiller: // Its record holds each one that was rendered.
		return false
	case slices.Contains(r.renderedSubcharts(), d.key()):
		return true
	case slices.ContainsFunc(c.Metadata.Dependencies, isEnabled) || fileOf(c.Files, requirementsFile) == nil:
		return slices.ContainsFunc(c.Metadata.Dependencies, func(stored *chart.Dependency) bool {
			return cmp.Or(stored.Alias, stored.Name) == d.key()
		})
	}
	// A record that was converted from Tiller's does not say, so the conditions and tags decide again.
	metadata := &chart.Metadata{Name: c.Name(), APIVersion: chart.APIVersionV2}
	metadata.Dependencies = []*chart.Dependency{{Name: d.key(), Condition: d.Condition, Tags: d.Tags}}
	resolved, err := operatorHelm.Resolve(&chart.Chart{Metadata: metadata, Values: c.Values}, nil, helmvalues.Copy(r.deployed.Config))
	return err != nil || len(resolved.Chart.Metadata.Dependencies) > 0
}

// subchart looks in the release's record, then in those of other releases, and then in the library.
func (a *assembler) subchart(r *release, parent *chart.Chart, d dependency) (*folder, error) {
	if len(d.names) == 0 {
		return nil, errors.New("only the lock file names it")
	}
	for _, holder := range append([]*chart.Chart{parent}, a.copies[likeness(parent)]...) {
		for _, sub := range holder.Dependencies() {
			if sub.Name() == d.key() {
				r.borrows = r.borrows || (holder != parent && d.isOn)
				return a.fromRecord(r, sub, d.names[0])
			}
		}
	}
	r.borrows = r.borrows || d.isOn
	if original := a.original(parent); original != nil {
		for _, sub := range original.Dependencies() {
			found := fromLibrary(sub)
			if slices.Contains(d.names, found.metadata.Name) && (d.exact == "" || chartutil.IsCompatibleRange(d.exact, sub.Metadata.Version)) {
				return found, nil
			}
		}
	}
	var first error
	for _, name := range d.names {
		found, err := a.fetch(charts.Ref{Kind: fluxapi.HelmRepository, URL: d.Repository, Name: name, Version: d.exact})
		if err == nil {
			return found, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// fetch returns a chart of --charts, or downloads it if the user has asked for that.
func (a *assembler) fetch(ref charts.Ref) (*folder, error) {
	if a.library == nil {
		return nil, errors.New("no record holds it")
	}
	a.library.Download(a.checkout, ref)
	found, err := a.library.Find(a.checkout, ref)
	switch {
	case err != nil:
		return nil, err
	case len(found.Missing) > 0:
		return nil, fmt.Errorf("the one %s lacks %s", found.Origin, rules.List(found.Missing))
	}
	return fromLibrary(found.Chart), nil
}

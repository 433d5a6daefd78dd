package rescue

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	incomplete = rules.Declare(rules.Rule{
		ID: "rescue-incomplete", Severity: report.Blocker,
		Title: "A release's record lacks a subchart",
		Why: "Helm v3 stores none. Without it, the next upgrade would delete that subchart's objects, so nothing is " +
			"written for the release.",
		Remedy: "Put the subchart, as an archive or a folder, into a folder that you pass as --charts. " +
			"If its repository still serves it, pass --fetch-charts. For an alias whose name is not known, put the whole chart there.",
	})
	subchartLeftOut = rules.Declare(rules.Rule{
		ID: "rescue-subchart-left-out", Severity: report.Warning,
		Title: "A rescued chart lacks a subchart that its release has turned off",
		Why: "Neither Helm stores such a subchart. The archive does not list it as a dependency, so that Helm loads it, and " +
			"turning the subchart on has no effect.",
		Remedy: "Nothing, if it stays off in every cluster that has the release. " +
			"Otherwise pass it in --charts, or pass --fetch-charts, and rescue the chart again.",
	})
)

// assembler turns the charts in records back into charts as they were published. It only reads what it shares.
type assembler struct {
	library  *charts.Library
	checkout *charts.Checkout
	// copies holds the stored charts and subcharts by their likeness, once for each set of subcharts that is turned on.
	copies map[string][]*chart.Chart
}

func newAssembler(library *charts.Library, releases []*release) *assembler {
	a := &assembler{
		library: library, copies: map[string][]*chart.Chart{},
		checkout: charts.NewCheckout(tree.InMemory(nil, nil), ".", func(string) bool { return false }),
	}
	var add func(c *chart.Chart)
	add = func(c *chart.Chart) {
		key := likeness(c)
		isSame := func(other *chart.Chart) bool { return turnedOn(other) == turnedOn(c) }
		if !slices.ContainsFunc(a.copies[key], isSame) {
			a.copies[key] = append(a.copies[key], c)
		}
		for _, sub := range c.Dependencies() {
			add(sub)
		}
	}
	// The same copy must be the first whichever releases are selected.
	for _, r := range slices.SortedStableFunc(slices.Values(releases), func(x, y *release) int { return cmp.Compare(x.key(), y.key()) }) {
		if r.deployed != nil && isWellFormed(r.deployed.Chart) {
			add(r.deployed.Chart)
		}
	}
	return a
}

// turnedOn is equal for stored copies of a chart that have the same subcharts.
func turnedOn(c *chart.Chart) string {
	var names []string
	for _, d := range c.Metadata.Dependencies {
		names = append(names, "listed "+d.Name)
	}
	for _, sub := range c.Dependencies() {
		names = append(names, sub.Name()+"("+turnedOn(sub)+")")
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

// isWellFormed is false for JSON with a null in the place of a file or a dependency.
func isWellFormed(c *chart.Chart) bool {
	return !slices.Contains(c.Templates, nil) && !slices.Contains(c.Files, nil) && !slices.Contains(c.Metadata.Dependencies, nil) &&
		(c.Lock == nil || !slices.Contains(c.Lock.Dependencies, nil))
}

// likeness is equal for stored charts that differ at most in what Helm changes for a release.
func likeness(c *chart.Chart) string {
	parts := []string{c.Name(), c.Metadata.Version}
	for _, f := range slices.Concat(c.Templates, c.Files) {
		if f.Name != requirementsLock {
			parts = append(parts, fmt.Sprintf("%s %x", f.Name, sha256.Sum256(f.Data)))
		}
	}
	slices.Sort(parts[2:])
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// assemble sets the release's chart, unless it lacks something that the release needs.
func (a *assembler) assemble(r *release) *release {
	if r.deployed == nil {
		return r
	}
	if !isWellFormed(r.deployed.Chart) {
		r.add(notRescued, "its record has an empty entry among the chart's files or dependencies")
		return r
	}
	whole, err := a.fromRecord(r, r.deployed.Chart, r.deployed.Chart.Name())
	switch leftOut := whole.allLeftOut(); {
	case err != nil:
		r.add(notRescued, "%v", err)
	case rules.Blocks(r.findings):
	case len(leftOut) > 0:
		r.add(subchartLeftOut, "%s %s is rescued without %s", r.Chart, r.ChartVersion, rules.List(leftOut))
		fallthrough
	default:
		r.chart = whole
	}
	return r
}

// fromRecord returns a stored chart or subchart, which was published under a name.
func (a *assembler) fromRecord(r *release, c *chart.Chart, name string) (*folder, error) {
	f := &folder{metadata: plainMetadata(c), values: helmvalues.Copy(c.Values), files: slices.Concat(c.Templates, c.Files)}
	f.metadata.Name = name
	if len(c.Schema) > 0 {
		f.files = append(f.files, &chart.File{Name: chartutil.SchemafileName, Data: c.Schema})
	}
	var err error
	if c.Lock != nil && fileOf(c.Files, requirementsLock) == nil {
		err = f.setFile(chartLock, c.Lock)
	}
	needed := a.needs(r, c)
	for _, d := range needed {
		sub, missing := a.subchart(r, c, d)
		switch {
		case sub != nil:
			f.addSubchart(sub)
			if d.isListed {
				f.metadata.Dependencies = append(f.metadata.Dependencies, d.published(sub))
			}
		case d.isOn:
			r.add(incomplete, "%s %s needs %s: %v", r.Chart, r.ChartVersion, d, missing)
		default:
			f.leftOut = append(f.leftOut, d.key())
		}
	}
	if len(f.leftOut) > 0 && fileOf(f.files, requirementsFile) != nil {
		err = errors.Join(err, f.setFile(requirementsFile, requirements{f.metadata.Dependencies}))
	}
	if slices.ContainsFunc(needed, func(d dependency) bool { return d.isListed }) {
		a.removeCopies(f, c, tableAt(r.deployed.Config, globals))
	}
	if text := valuesText(c); len(bytes.TrimSpace(text)) > 0 && reflect.DeepEqual(f.values, helmvalues.Copy(c.Values)) {
		f.valuesText = text
	}
	return f, err
}

// requirements is the file of that name.
type requirements struct {
	Dependencies []*chart.Dependency `json:"dependencies"`
}

// plainMetadata returns a chart's metadata as both Helms have it, without the dependencies.
func plainMetadata(c *chart.Chart) chart.Metadata {
	metadata := *c.Metadata
	metadata.APIVersion, metadata.Dependencies = cmp.Or(metadata.APIVersion, chart.APIVersionV1), nil
	if metadata.APIVersion == chart.APIVersionV1 && metadata.Type == "application" { // A conversion from Tiller adds it.
		metadata.Type = ""
	}
	return metadata
}

// fromLibrary returns a chart that was loaded from an archive or a folder.
func fromLibrary(c *chart.Chart) *folder {
	f := &folder{metadata: plainMetadata(c), values: helmvalues.Copy(c.Values), valuesText: valuesText(c)}
	f.metadata.Dependencies = c.Metadata.Dependencies
	var published chart.Metadata
	if yaml.Unmarshal(fileOf(c.Raw, chartutil.ChartfileName), &published) == nil { // A subchart may bear its alias.
		f.metadata.Name = cmp.Or(published.Name, f.metadata.Name)
	}
	f.files = slices.DeleteFunc(slices.Clone(c.Raw), func(file *chart.File) bool {
		return file.Name == chartutil.ChartfileName || file.Name == chartutil.ValuesfileName || strings.HasPrefix(file.Name, "charts/")
	})
	for _, sub := range c.Dependencies() {
		f.addSubchart(fromLibrary(sub))
	}
	return f
}

// addSubchart keeps one copy of a chart that has several aliases.
func (f *folder) addSubchart(sub *folder) {
	isSame := func(other *folder) bool {
		return other.metadata.Name == sub.metadata.Name && other.identity() == sub.identity()
	}
	if !slices.ContainsFunc(f.subcharts, isSame) {
		f.subcharts = append(f.subcharts, sub)
	}
}

// removeCopies undoes what depends on the release in the defaults of a chart with dependencies. Helm copies the globals
// there, and the defaults of the subcharts that are turned on.
func (a *assembler) removeCopies(f *folder, stored *chart.Chart, givenGlobals table) {
	inherited := helmvalues.Merge(tableAt(stored.Values, globals), givenGlobals)
	var records []table
	for _, other := range a.copies[likeness(stored)] {
		records = append(records, other.Values)
	}
	for key, sub := range f.subchartsByKey() {
		defaults := sub.mergedDefaults()
		removeCopied(tableAt(f.values, key), table{globals: defaults[globals]}, []table{nil})
		removeCopied(f.values, table{key: defaults}, records)
	}
	f.sections().removeGlobals(f.values, inherited)
}

// subchartsByKey has each subchart under the keys that it has in the chart's values.
func (f *folder) subchartsByKey() map[string]*folder {
	all := map[string]*folder{}
	for _, sub := range f.subcharts {
		var keys []string
		for _, d := range f.metadata.Dependencies {
			if d.Name == sub.metadata.Name && chartutil.IsCompatibleRange(d.Version, sub.metadata.Version) {
				keys = append(keys, cmp.Or(d.Alias, d.Name))
			}
		}
		if len(keys) == 0 {
			keys = append(keys, sub.metadata.Name)
		}
		for _, key := range keys {
			all[key] = sub
		}
	}
	return all
}

func (f *folder) sections() sections {
	all := sections{}
	for key, sub := range f.subchartsByKey() {
		all[key] = sub.sections()
	}
	// A Helm before 3.13 has copied the globals even into the section of one that is turned off.
	for _, key := range f.leftOut {
		all[key] = nil
	}
	return all
}

// mergedDefaults returns the chart's defaults over those of its subcharts.
func (f *folder) mergedDefaults() table {
	below := table{}
	for key, sub := range f.subchartsByKey() {
		below[key] = sub.mergedDefaults()
	}
	return helmvalues.Merge(below, f.values)
}

// setFile writes a file of the chart as YAML.
func (f *folder) setFile(name string, content any) error {
	text, err := yaml.Marshal(content)
	f.files = slices.DeleteFunc(f.files, func(file *chart.File) bool { return file.Name == name })
	f.files = append(f.files, &chart.File{Name: name, Data: text})
	return err
}

// fileOf returns nil if there is no such file.
func fileOf(files []*chart.File, name string) []byte {
	for _, f := range files {
		if f.Name == name {
			return append([]byte{}, f.Data...)
		}
	}
	return nil
}

func valuesText(c *chart.Chart) []byte { return fileOf(c.Raw, chartutil.ValuesfileName) }

package helmvalues

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// enableSubcharts gives subcharts their aliases, and removes those that a tag or condition turns off. values are those
// of the top chart, and prefix leads from them to this chart's.
func (h helm) enableSubcharts(c *chart.Chart, values table, prefix string) error {
	if c.Metadata.Dependencies == nil {
		return nil
	}
	h.applyAliases(c)
	values, err := h.fill(c, values, removeNulls)
	if err != nil {
		return err
	}
	off := map[string]bool{}
	for _, d := range c.Metadata.Dependencies {
		d.Enabled = h.isEnabled(d, values, prefix)
		off[d.Name] = off[d.Name] || !d.Enabled
	}
	enabled := slices.DeleteFunc(slices.Clone(c.Dependencies()), func(sub *chart.Chart) bool { return off[sub.Name()] })
	for _, sub := range enabled {
		if err := h.enableSubcharts(sub, values, prefix+sub.Name()+"."); err != nil {
			return err
		}
	}
	c.SetDependencies(enabled...)
	c.Metadata.Dependencies = slices.DeleteFunc(slices.Clone(c.Metadata.Dependencies), func(d *chart.Dependency) bool { return off[d.Name] })
	if len(c.Metadata.Dependencies) == 0 && !h.isTiller {
		c.Metadata.Dependencies = nil // Helm then skips importValues, which would change the defaults.
	}
	return nil
}

// applyAliases gives a chart one subchart for each dependency, after those that it holds without naming them.
func (h helm) applyAliases(c *chart.Chart) {
	fits := func(sub *chart.Chart, d *chart.Dependency) bool {
		return sub.Name() == d.Name && chartutil.IsCompatibleRange(d.Version, sub.Metadata.Version)
	}
	subcharts := slices.DeleteFunc(slices.Clone(c.Dependencies()), func(sub *chart.Chart) bool {
		return slices.ContainsFunc(c.Metadata.Dependencies, func(d *chart.Dependency) bool { return fits(sub, d) })
	})
	for _, d := range c.Metadata.Dependencies {
		i := slices.IndexFunc(c.Dependencies(), func(sub *chart.Chart) bool { return fits(sub, d) })
		d.Name = cmp.Or(d.Alias, d.Name)
		if i >= 0 {
			subcharts = append(subcharts, h.renamed(c.Dependencies()[i], d.Name))
		}
	}
	c.SetDependencies(subcharts...)
}

// renamed returns a copy of a chart. In Helm 3 the copies share their subcharts and the list of their dependencies.
func (h helm) renamed(c *chart.Chart, name string) *chart.Chart {
	own := WithOwnMetadata(c)
	own.Metadata.Name = name
	if !h.isTiller && !h.isHelm4 {
		shared := *c
		own.Metadata.Dependencies = c.Metadata.Dependencies
		shared.Metadata = own.Metadata
		return &shared
	}
	for _, sub := range c.Dependencies() {
		own.AddDependency(h.renamed(sub, sub.Name()))
	}
	return own
}

// isEnabled lets the first condition that is set decide, and else the tags.
func (h helm) isEnabled(d *chart.Dependency, values chartutil.Values, prefix string) bool {
	for condition := range strings.SplitSeq(strings.TrimSpace(d.Condition), ",") {
		if condition == "" {
			continue
		}
		value, _ := values.PathValue(prefix + condition) // One that is not set has no say.
		if enabled, ok := value.(bool); ok {
			return enabled
		}
		if value != nil && h.isTiller {
			break
		}
	}
	tags, _ := values["tags"].(table)
	anyTagIs := func(state bool) bool {
		return slices.ContainsFunc(d.Tags, func(tag string) bool { return tags[tag] == state })
	}
	return anyTagIs(true) || !anyTagIs(false)
}

// importValues follows each chart's import-values, from the deepest subchart up. Even with nothing to import, a chart
// that names dependencies takes their defaults in among its own.
func (h helm) importValues(c *chart.Chart) error {
	for _, sub := range c.Dependencies() {
		if err := h.importValues(sub); err != nil {
			return err
		}
	}
	if c.Metadata.Dependencies == nil || (h.isTiller && !c.IsRoot() && len(c.Dependencies()) == 0) {
		return nil
	}
	mode := removeNulls
	if h.defaultsUntouched {
		mode = keepNulls
	}
	own, err := h.fill(c, nil, mode)
	if err != nil {
		return err
	}
	merge := func(values, defaults table) table {
		if h.isTiller {
			return tillerMerge(values, defaults)
		}
		return h.fillTable(values, defaults, mode)
	}
	imported := table{}
	for _, i := range importsOf(c) {
		values, err := chartutil.Values(own).Table(i.child)
		switch {
		case err != nil: // Helm only warns.
		case i.isExport || h.isTiller || h.defaultsUntouched:
			imported = merge(imported, under(i.parent, values))
		default:
			imported = merge(own, under(i.parent, values))
		}
	}
	if h.defaultsUntouched {
		own = Copy(own)
	}
	if h.parentBeatsImports {
		c.Values = merge(own, imported)
	} else {
		c.Values = merge(imported, own)
	}
	return nil
}

// valuesImport is an entry of import-values. Both paths count from the parent's values.
type valuesImport struct {
	child, parent string
	// isExport is true for the short form, which names a key of the subchart's exports.
	isExport bool
}

func importsOf(c *chart.Chart) (all []valuesImport) {
	for _, d := range c.Metadata.Dependencies {
		for _, entry := range d.ImportValues {
			switch e := entry.(type) {
			case string:
				all = append(all, valuesImport{child: d.Name + ".exports." + e, parent: ".", isExport: true})
			case table:
				all = append(all, valuesImport{child: fmt.Sprint(d.Name, ".", e["child"]), parent: fmt.Sprint(e["parent"])})
			}
		}
	}
	return all
}

// under returns a table that has some values at a dotted path.
func under(path string, values table) table {
	if path == "." {
		return values
	}
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		values = table{key: values}
	}
	return values
}

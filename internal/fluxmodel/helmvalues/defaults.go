package helmvalues

import (
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// nulls says whether a step acts on a null, or leaves that to a later one.
type nulls int

const (
	removeNulls nulls = iota
	keepNulls
)

const globals = chartutil.GlobalKey

// fill returns a copy of some values, with the defaults of a chart and its subcharts filled in.
//
// Before Helm 3.13 the result shares maps with the charts' defaults, so a null among those is used up by the first call
// that meets it. What is rendered depends on that, which is why these functions change maps in place.
func (h helm) fill(c *chart.Chart, values table, mode nulls) (table, error) {
	if h.isTiller {
		return tillerFill(c, Copy(values))
	}
	values = Copy(values)
	err := h.fillChart(c, values, mode)
	if err == nil && !h.nestedNullRemoves {
		err = h.fillSubcharts(c, values, mode)
	}
	return values, err
}

func (h helm) fillChart(c *chart.Chart, values table, mode nulls) error {
	defaults := c.Values
	if h.defaultsUntouched {
		defaults = Copy(defaults)
	}
	for key, fallback := range defaults {
		value, given := values[key]
		keyMode := mode
		if given && h.nullReachesSubchart && hasSubchart(c, key) {
			keyMode = keepNulls
		}
		dropsNulls := h.nullDefaultsDropped && keyMode == removeNulls
		if nested, ok := fallback.(table); ok && dropsNulls {
			dropNulls(nested)
		}
		switch {
		case !given && fallback == nil && dropsNulls:
		case !given:
			values[key] = fallback
		case value == nil && mode == removeNulls:
			delete(values, key)
		case isTable(value) && isTable(fallback):
			h.fillTable(value.(table), fallback.(table), keyMode)
		}
	}
	return h.fillSubcharts(c, values, mode)
}

func (h helm) fillSubcharts(c *chart.Chart, values table, mode nulls) error {
	for _, sub := range c.Dependencies() {
		own, err := subchartValues(values, sub)
		if err != nil {
			return err
		}
		h.inheritGlobals(own, values)
		if err := h.fillChart(sub, own, mode); err != nil {
			return err
		}
	}
	return nil
}

// fillTable adds to values what only the defaults have, and returns them.
func (h helm) fillTable(values, defaults table, mode nulls) table {
	for key, fallback := range defaults {
		value, given := values[key]
		removes := mode == removeNulls && h.nestedNullRemoves && (fallback != nil || !h.nullDefaultsDropped)
		switch {
		case !given:
			values[key] = fallback
		case value == nil && removes:
			delete(values, key)
		case isTable(value) && isTable(fallback):
			h.fillTable(value.(table), fallback.(table), mode)
		}
	}
	return values
}

// inheritGlobals lays a parent's globals over those that a subchart was given.
func (h helm) inheritGlobals(values, parent table) {
	own, ownOK := tableAt(values, globals)
	inherited, inheritedOK := tableAt(parent, globals)
	if !ownOK || !inheritedOK {
		return
	}
	mode := removeNulls
	if h.defaultsUntouched {
		mode = keepNulls
	}
	for key, value := range inherited {
		mine, has := own[key]
		switch {
		case isTable(value) && isTable(mine):
			own[key] = h.fillTable(maps.Clone(value.(table)), mine.(table), mode)
		case isTable(mine):
		case !isTable(value) || !h.globalsCopied:
			own[key] = value
		case !has:
			own[key] = maps.Clone(value.(table))
		}
	}
	values[globals] = own
}

// tillerFill is fill for Helm 2, which drops nearly every null that it is given, with or without a default to remove.
func tillerFill(c *chart.Chart, values table) (table, error) {
	if c.Values != nil {
		values = tillerMerge(values, Copy(c.Values))
	}
	for _, sub := range c.Dependencies() {
		own, err := subchartValues(values, sub)
		if err != nil {
			return nil, err
		}
		values[sub.Name()], err = tillerFill(sub, tillerGlobals(own, values))
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// tillerGlobals returns a subchart's values with its parent's globals. If either's globals are no table, such as after
// a bare "global:" in values.yaml, Helm 2 mistakes the subchart's globals for all its values.
func tillerGlobals(values, parent table) table {
	own, ownOK := tableAt(values, globals)
	inherited, inheritedOK := tableAt(parent, globals)
	if !ownOK || !inheritedOK {
		return Copy(own)
	}
	values = maps.Clone(values)
	values[globals] = tillerMerge(inherited, own)
	return values
}

func tillerMerge(values, defaults table) table {
	merged := make(table, len(values)+len(defaults))
	maps.Copy(merged, defaults)
	for key, value := range values {
		switch {
		case value == nil:
			delete(merged, key)
		case isTable(value) && isTable(defaults[key]):
			merged[key] = tillerMerge(value.(table), defaults[key].(table))
		default:
			merged[key] = value
		}
	}
	return merged
}

// subchartValues returns the part of a parent's values that is a subchart's, and adds it if there is none.
func subchartValues(values table, sub *chart.Chart) (table, error) {
	own, ok := tableAt(values, sub.Name())
	if !ok {
		return nil, fmt.Errorf("the value %s is no mapping, though a subchart has that name", sub.Name())
	}
	values[sub.Name()] = own
	return own, nil
}

// tableAt returns the table under a key, or a new one if the key is absent. It fails for any other value, null included.
func tableAt(values table, key string) (table, bool) {
	value, has := values[key]
	if !has {
		return table{}, true
	}
	nested, ok := value.(table)
	return nested, ok
}

func isTable(value any) bool {
	_, ok := value.(table)
	return ok
}

func dropNulls(values table) {
	for key, value := range values {
		if value == nil {
			delete(values, key)
		} else if nested, ok := value.(table); ok {
			dropNulls(nested)
		}
	}
}

func hasSubchart(c *chart.Chart, name string) bool {
	return slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == name })
}

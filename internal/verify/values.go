package verify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
)

func (p *pairCheck) layers() {
	was, is := p.effectiveLayers(p.was), p.effectiveLayers(p.is)
	if !slices.Equal(p.withCopies(was, is), is) {
		p.add(ValueSources, p.is.Object, specField("valuesFrom"),
			"value sources, weakest first: were %s; are %s", p.listLayers(was), p.listLayers(is))
	}
}

// movedValues lets people move values between a release and its ConfigMaps and Secrets. Where the repository holds each
// source in which the two sides differ, the values that come of them are compared in place of their origins.
func (p *pairCheck) movedValues() {
	if !p.byHand || !slices.ContainsFunc(p.list, func(d Difference) bool { return d.Aspect == ValueSources }) {
		return
	}
	was, is := p.effectiveLayers(p.was), p.effectiveLayers(p.is)
	for len(was) > 0 && len(is) > 0 && was[0] == is[0] {
		was, is = was[1:], is[1:]
	}
	compose := func(r fluxmodel.Release, layers []fluxmodel.Layer, objects fluxmodel.ValueObjects) (any, bool) {
		read := func(l fluxmodel.Layer) (string, bool) { return objects.Read(r.Object, l) }
		values, skipped := fluxmodel.ComposeValues(layers, r.InlineValues(), p.target, read)
		raw, err := json.Marshal(values) // So that all numbers are of one type.
		var data any
		ok := err == nil && json.Unmarshal(raw, &data) == nil
		isFile := func(l fluxmodel.Layer) bool { return l.Kind == fluxmodel.ChartFile }
		return data, ok && len(skipped) == 0 && !slices.ContainsFunc(layers, isFile)
	}
	before, knownBefore := compose(p.was, was, p.earlierValues())
	after, knownAfter := compose(p.is, is, p.laterValues())
	if !knownBefore || !knownAfter {
		return
	}
	p.list = slices.DeleteFunc(p.list, func(d Difference) bool { return d.Aspect == ValueSources || d.Aspect == Values })
	for _, change := range diff([]string{"spec", "values"}, before, after) {
		p.addChange(Values, p.is.Object, "with valuesFrom, ", change)
	}
}

// chartDefaults stands for the chart's own values.yaml, wherever the chart is.
var chartDefaults = fluxmodel.Layer{Kind: fluxmodel.ChartFile}

// effectiveLayers puts the chart's defaults in their place. Where the tree holds the chart, it settles which of the
// chart's files exist, so that it no longer matters whether they are optional.
func (p *pairCheck) effectiveLayers(r fluxmodel.Release) []fluxmodel.Layer {
	files, defaults := p.before.Tree, path.Join(r.Chart.Dir, fluxmodel.DefaultsFile)
	local := r.Chart.Dir != "" && files.IsFile(path.Join(r.Chart.Dir, "Chart.yaml"))
	hasDefaults := !local || files.Exists(defaults)
	var layers []fluxmodel.Layer
	if !r.Chart.ReplacesDefaults && hasDefaults {
		layers = append(layers, chartDefaults)
	}
	for _, l := range r.Layers {
		if l.Kind == fluxmodel.ChartFile {
			// Flux v2 builds no chart that lacks its values.yaml, which the rendering reports.
			if local && (l.Optional || l.Name == defaults) && !files.Exists(l.Name) {
				continue
			}
			l.Optional = l.Optional && !local
			if l.Name == defaults {
				l = chartDefaults
			}
		}
		layers = append(layers, l)
	}
	return slices.Compact(layers)
}

func (p *pairCheck) listLayers(layers []fluxmodel.Layer) string {
	var texts []string
	for _, l := range layers {
		text := l.Kind + " " + rules.RedactURL(l.Name)
		if l == chartDefaults {
			text = "the chart's defaults"
		}
		if l.Namespace != "" && (l.Namespace != p.was.Object.Namespace() || l.Namespace != p.is.Object.Namespace()) {
			text = fmt.Sprintf("%s %s/%s", l.Kind, l.Namespace, l.Name)
		}
		if l.Key != "" && l.Key != fluxmodel.DefaultsFile {
			text += " key " + l.Key
		}
		if l.TargetPath != "" {
			text += " into " + l.TargetPath
		}
		if l.Optional {
			text += " (optional)"
		}
		texts = append(texts, text)
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}

// copyOf returns the later tree's ConfigMap if it has what a source out of Flux v2's reach had: a URL, or a ConfigMap in
// another namespace. Both are read from their trees, so no name is taken on trust.
func (c *comparison) copyOf(pair Pair, was, is fluxmodel.Layer) *inventory.Object {
	if is.Kind != fluxmodel.ConfigMap || is.TargetPath != "" || (is.Optional && !was.Optional) {
		return nil
	}
	var text string
	switch {
	case was.Kind == fluxmodel.URL:
		values := c.before.ValuesAt(was.Name)
		if values.From == "" {
			return nil
		}
		text = values.Text
	case was.Kind == fluxmodel.ConfigMap && was.Namespace != is.Namespace:
		var original *inventory.Object
		text, original = c.before.ConfigMapFor(pair.Before.Object, was.Namespace, was.Name, was.Key)
		if original == nil {
			return nil
		}
	default:
		return nil
	}
	copied, holder := c.after.ConfigMapFor(pair.After.Object, is.Namespace, is.Name, is.Key)
	if holder == nil || (copied != text && !sameYAML(copied, text)) {
		return nil
	}
	return holder
}

func sameYAML(a, b string) bool {
	x, y := manifest.Parse("", []byte(a)), manifest.Parse("", []byte(b))
	return x.Err == nil && y.Err == nil && slices.EqualFunc(x.Docs, y.Docs, func(m, n *manifest.Node) bool {
		return manifest.Equal(manifest.AsFluxV1(m), manifest.AsFluxV1(n)) // Helm reads values as YAML 1.1.
	})
}

// withCopies replaces each earlier layer by the later one at its position, if that is a copy of it.
func (p *pairCheck) withCopies(was, is []fluxmodel.Layer) []fluxmodel.Layer {
	for i := range min(len(was), len(is)) {
		if p.copyOf(Pair{Before: p.was, After: p.is}, was[i], is[i]) != nil {
			was[i] = is[i]
		} else if p.awaitsCopy(was[i], is[i]) {
			p.add(ValuesCopy, p.is.Object, specField("valuesFrom"), "%s %s/%s must be a copy of the one in %s, which was not checked",
				is[i].Kind, is[i].Namespace, is[i].Name, was[i].Namespace)
			was[i] = is[i]
		}
	}
	return was
}

// awaitsCopy reports whether a layer has only lost its namespace, on the user's word that the object will be copied.
func (p *pairCheck) awaitsCopy(was, is fluxmodel.Layer) bool {
	local := was
	local.Namespace, local.Optional = is.Namespace, false
	if !p.before.Config.DropValuesNamespace || was.Namespace == is.Namespace || local != is {
		return false
	}
	copied, held := p.laterValues().Read(p.is.Object, is)
	original, _ := p.earlierValues().Read(p.was.Object, was)
	return !held || copied == original
}

// readOriginals has the later release read the objects whose copies it awaits, so that it can be rendered.
func (p *pairCheck) readOriginals() {
	for i, is := range p.is.Layers {
		if j := slices.IndexFunc(p.was.Layers, func(was fluxmodel.Layer) bool { return p.awaitsCopy(was, is) }); j >= 0 {
			p.is.Layers[i] = p.was.Layers[j]
		}
	}
}

// withoutCopies drops the copies from the objects that are new.
func (c *comparison) withoutCopies(pairs []Pair) []*inventory.Object {
	copies := map[*inventory.Object]bool{}
	for _, pair := range pairs {
		for _, was := range pair.Before.Layers {
			for _, is := range pair.After.Layers {
				copies[c.copyOf(pair, was, is)] = true
			}
		}
	}
	return slices.DeleteFunc(c.added, func(o *inventory.Object) bool { return copies[o] })
}

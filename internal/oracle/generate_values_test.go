//go:build peers

package oracle

import (
	"fmt"
	"strings"
)

// keys are few, so that the layers of a case often meet in one.
var keys = []string{"a", "b", "c"}

// tree draws values. A key may be a map in one layer, and a scalar or null in the next.
func (g *generator) tree(depth int) map[string]any {
	values := map[string]any{}
	for _, key := range keys {
		switch {
		case g.chance(45):
		case depth > 1 && g.chance(55):
			values[key] = g.tree(depth - 1)
		case g.chance(15):
			values[key] = nil
		default:
			values[key] = pick[any](g, "red", "green", "", "yes", "1.10", 0, 7, 12345678, 0.5, true, false, []any{"x", 1}, []any{})
		}
	}
	return values
}

// layer draws the values of the chart or of the release, which may reach into subcharts.
func (g *generator) layer() map[string]any {
	values := g.tree(3)
	for _, name := range g.subcharts {
		if g.chance(50) {
			below := g.tree(2)
			if g.chance(30) {
				below["enabled"] = g.chance(60)
			}
			values[name] = below
		}
	}
	if g.chance(20) {
		values["global"] = g.tree(1)
	}
	return values
}

func (g *generator) addValues() {
	defaults, inline := g.layer(), g.layer()
	if g.chance(20) {
		g.addSchema(defaults, inline)
	}
	if g.chance(92) || defaults["size"] != nil {
		g.addToChart("values.yaml", toYAML(defaults))
	}
	g.Spec["values"] = inline

	// The converter blocks a release that has a file after another layer.
	var layers []any
	for i := 0; g.inGit && i < 2 && g.chance(25); i++ {
		name := fmt.Sprintf("profile-%d.yaml", i)
		g.addToChart(name, toYAML(g.layer()))
		layers = append(layers, map[string]any{"chartFileRef": map[string]any{"path": name}})
	}
	for range pick(g, 0, 0, 1, 2) {
		kind, name := g.addObject(toYAML(g.layer()))
		field := strings.ToLower(kind[:1]) + kind[1:] + "KeyRef"
		layers = append(layers, map[string]any{field: map[string]any{"name": name}})
	}
	if len(layers) > 0 {
		g.Spec["valuesFrom"] = layers
	}
}

// addObject adds a ConfigMap or Secret with a text as its values.yaml.
func (g *generator) addObject(text string) (kind, name string) {
	kind, field := "ConfigMap", "data"
	if g.chance(40) {
		kind, field = "Secret", "stringData"
	}
	name = fmt.Sprint("values-", len(g.objects), "-@NAME@")
	g.objects = append(g.objects, toYAML(map[string]any{
		"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name}, field: map[string]any{"values.yaml": text},
	}))
	return kind, name
}

// addSchema draws a schema that the operator's Helm accepts. Helm 2 accepts any, as it reads none.
func (g *generator) addSchema(defaults, inline map[string]any) {
	defaults["size"], defaults["proxy"] = "small", nil
	if g.helm2 {
		inline["size"] = pick[any](g, "large", 3, nil)
	}
	g.addToChart("values.schema.json", pick(g,
		`{"properties": {"size": {"type": "string"}}}`,
		`{"$schema": "http://json-schema.org/draft-07/schema#", "required": ["size"]}`,
		`{"properties": {"size": {"enum": ["small", "large"]}, "proxy": {"type": ["string", "null"]}}}`,
		`{"required": ["proxy"]}`,
	)+"\n")
	if g.chance(20) {
		g.EditRelease["upgrade"] = map[string]any{"disableSchemaValidation": true}
	}
}

// addEdits draws fields of Flux v2 that the converter never writes.
func (g *generator) addEdits() {
	if g.chance(20) {
		kind, name := g.addObject(pick(g, "blue", "42", "true", "'42'", "null", "{x,y}"))
		// Below a key that holds no map, Flux v2 cannot set the path and fails.
		targetPath := pick(g, "a", "b.a", "c.b.a", "fresh.list[1]")
		g.EditRelease["valuesFrom"] = []any{map[string]any{"kind": kind, "name": name, "targetPath": targetPath}}
	}
	if g.chance(8) {
		g.addToChart("extra.yaml", toYAML(g.layer()))
		file := "extra.yaml"
		if g.inGit {
			file = "apps/@NAME@/chart/" + file
		}
		g.EditChart["valuesFiles"] = []any{file}
	}
	if g.chance(20) {
		g.EditRelease["postRenderStrategy"] = pick(g, "nohooks", "combined", "separate")
	}
	if g.chance(10) {
		patch := pick(g, `[{"op": "add", "path": "/data/patched", "value": "here"}]`,
			`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "any", "annotations": {"patched": "here"}}}`)
		patches := []any{map[string]any{"target": map[string]any{"kind": "ConfigMap"}, "patch": patch}}
		g.EditRelease["postRenderers"] = []any{map[string]any{"kustomize": map[string]any{"patches": patches}}}
	}
}

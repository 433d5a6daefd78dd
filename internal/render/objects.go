package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/tree"
)

// rendering is a chart's output.
type rendering struct {
	// text is the manifest as the templates wrote it, hooks included.
	text    string
	objects []object
}

// object is one rendered object.
type object struct {
	place
	data map[string]any
}

// place tells an object from the others without its name, which may be random.
type place struct {
	template, kind string
	ordinal        int
}

func (o object) name() string { return textAt(o.data, "metadata", "name") }

func (o object) String() string { return fmt.Sprintf("%s %s (%s)", o.kind, o.name(), o.template) }

func (o object) isHook() bool { return textAt(o.data, "metadata", "annotations", "helm.sh/hook") != "" }

func parse(files map[string]string) *rendering {
	r, count := &rendering{}, map[place]int{}
	var text strings.Builder
	var add func(template string, data map[string]any)
	add = func(template string, data map[string]any) {
		p := place{template: template, kind: textAt(data, "kind")}
		if items, ok := data["items"].([]any); ok && strings.HasSuffix(p.kind, "List") {
			for _, item := range items {
				object, _ := item.(map[string]any)
				add(template, object)
			}
		} else if p.kind != "" {
			count[p]++
			p.ordinal = count[p]
			r.objects = append(r.objects, object{p, data})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, doc := range hazard.Documents(files[name]) {
			doc = strings.TrimSpace(strings.TrimPrefix(doc, "---"))
			if doc == "" {
				continue
			}
			fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", name, doc)
			var data map[string]any
			if yaml.Unmarshal([]byte(doc), &data) == nil { // The check for hazards reports the others.
				add(name, data)
			}
		}
	}
	r.text = text.String()
	return r
}

func (r *rendering) data() map[place]map[string]any {
	all := make(map[place]map[string]any, len(r.objects))
	for _, o := range r.objects {
		all[o.place] = o.data
	}
	return all
}

// postRender applies a release's Kustomize post-renderers, as helm-controller does, to all but the hooks.
func (r *rendering) postRender(renderers []*manifest.Node) (*rendering, error) {
	for _, renderer := range renderers {
		kustomization := manifest.Map(manifest.Pair("resources", manifest.Seq(manifest.String("objects.yaml"))))
		for _, key := range []string{"patches", "images"} {
			if list := manifest.Get(renderer, "kustomize", key); list != nil {
				manifest.Set(kustomization, key, list)
			}
		}
		var docs []byte
		var passed, kept []object
		for _, o := range r.objects {
			raw, err := json.Marshal(o.data)
			if err != nil || o.isHook() {
				kept = append(kept, o)
				continue
			}
			docs, passed = fmt.Appendf(docs, "---\n%s\n", raw), append(passed, o)
		}
		files := tree.InMemory(map[string][]byte{"kustomization.yaml": []byte(manifest.Encode(kustomization)), "objects.yaml": docs}, nil)
		graph := overlay.New(files, files.Files(), nil)
		build := graph.Build(graph.At("."))
		if build.Err != nil {
			return nil, errors.New("a post-renderer does not fit the objects")
		}
		for _, built := range build.Objects {
			data, _ := manifest.Data(built.Node).(map[string]any)
			kept = append(kept, object{passed[built.Origin.Doc].place, data})
		}
		r.objects = kept
	}
	return r, nil
}

// at returns the value at a path of keys and list indexes, or nil.
func at(data any, path ...string) any {
	for _, key := range path {
		switch v := data.(type) {
		case map[string]any:
			data = v[key]
		case []any:
			i, err := strconv.Atoi(key)
			if err != nil || i < 0 || i >= len(v) {
				return nil
			}
			data = v[i]
		default:
			return nil
		}
	}
	return data
}

func textAt(data any, path ...string) string {
	text, _ := at(data, path...).(string)
	return text
}

// walk visits every string, in the order of the keys.
func walk(data any, path []string, visit func(path []string, text string)) {
	switch v := data.(type) {
	case string:
		visit(slices.Clone(path), v)
	case []any:
		for i, item := range v {
			walk(item, append(path, strconv.Itoa(i)), visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			walk(v[key], append(path, key), visit)
		}
	}
}

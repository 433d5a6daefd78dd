package fluxmodel

import (
	"encoding/base64"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/helmvalues"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
)

// The kinds of Layer.
const (
	ConfigMap = "ConfigMap"
	Secret    = "Secret"
	ChartFile = "file"
	URL       = "URL"
)

// DefaultsFile holds a chart's own values. It is also the key that both Fluxes read from a ConfigMap or Secret by default.
const DefaultsFile = "values.yaml"

// Layer is one source of values.
type Layer struct {
	Kind, Namespace string
	// Name is a path for a ChartFile: from the root of a Git repository, or of a packaged chart.
	Name, Key string
	// TargetPath is the one value that the layer sets, or "".
	TargetPath string
	// Literal is true if that value is the layer's text as it stands.
	Literal  bool
	Optional bool
}

// InlineValues returns the values in a release of either Flux. n is o.Read(), which a caller may have at hand.
func InlineValues(o *inventory.Object, n *manifest.Node) *manifest.Node {
	values := manifest.Get(n, "spec", "values")
	switch {
	case manifest.IsNull(values):
		return manifest.Map()
	case manifest.IsSeq(values) && fluxapi.Generation(o.ID) == 1:
		return listedValues(values)
	}
	return values
}

// InlineValues returns the release's own values. They are read on each call, so that no copy stays in memory.
func (r Release) InlineValues() map[string]any {
	values, _ := manifest.Data(InlineValues(r.Object, r.Object.Read())).(map[string]any)
	return values
}

// Skipped is a layer that ComposeValues left out. An optional ConfigMap or Secret is among them, as only the caller
// knows whether it has seen all that the cluster has.
type Skipped struct {
	Layer
	Why Reason
}

// Reason is why a layer was left out.
type Reason int

// The reasons.
const (
	NotFound Reason = iota
	NotAMap
	BadTargetPath
)

// Reader returns the text of a layer.
type Reader func(Layer) (text string, found bool)

// Compose returns the values that the release's controller passes to Helm. defaults is nil unless the release has
// values files that replace the chart's values.yaml.
func (r Release) Compose(read Reader) (defaults, values map[string]any, skipped []Skipped) {
	layers := r.Layers
	if r.Chart.ReplacesDefaults {
		files := subset.Where(layers, func(l Layer) bool { return l.Kind == ChartFile })
		defaults, skipped = ComposeValues(files, nil, r.Target, read)
		layers = layers[len(files):] // The files come first.
	}
	values, more := ComposeValues(layers, r.InlineValues(), r.Target, read)
	return defaults, values, append(skipped, more...)
}

// ComposeValues merges layers, weakest first, and then the inline values, which may be nil.
func ComposeValues(layers []Layer, inline map[string]any, target fluxapi.Target, read Reader) (map[string]any, []Skipped) {
	values, inline := map[string]any{}, helmvalues.Copy(inline)
	var skipped []Skipped
	for _, l := range layers {
		text, found := read(l)
		switch {
		case !found && l.Optional && l.Kind == ChartFile:
		case !found:
			skipped = append(skipped, Skipped{l, NotFound})
		case l.TargetPath != "":
			if target.Has(fluxapi.TargetPathChangesInline) {
				// helm-controller merges the inline values in here, and again at the end. So the path wins only where it
				// leads into a map or list that this merge shares with them: not at the top, nor in a map that an earlier
				// layer has too.
				values = helmvalues.Merge(values, inline)
			}
			if setValue(values, l, text) != nil {
				skipped = append(skipped, Skipped{l, BadTargetPath})
			}
		default:
			layer, err := chartutil.ReadValues([]byte(text))
			if err != nil {
				skipped = append(skipped, Skipped{l, NotAMap})
				continue
			}
			values = helmvalues.Merge(values, layer)
		}
	}
	return helmvalues.Merge(values, inline), skipped
}

// literally escapes what `helm --set` would take for a list or for the end of a value.
var literally = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// setValue works as helm-controller does: like `helm --set`, or like --set-string for a text in quotes.
func setValue(values map[string]any, l Layer, text string) error {
	if l.Literal {
		return strvals.ParseIntoString(l.TargetPath+"="+literally.Replace(text), values)
	}
	for _, quote := range []string{"'", `"`} {
		if strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			return strvals.ParseIntoString(l.TargetPath+"="+strings.Trim(text, `'"`), values)
		}
	}
	return strvals.ParseInto(l.TargetPath+"="+text, values)
}

// ValueObjects holds a repository's ConfigMaps and Secrets by name.
type ValueObjects map[Reference][]*inventory.Object

// NewValueObjects lists those of a repository.
func NewValueObjects(r *inventory.Repository) ValueObjects {
	all := ValueObjects{}
	for _, o := range r.Objects {
		if o.ID.Kind == ConfigMap || o.ID.Kind == Secret {
			all[ReferenceTo(o)] = append(all[ReferenceTo(o)], o)
		}
	}
	return all
}

// Read returns the text of a layer, if the release's clusters apply it in the clear, and all with the same text.
func (v ValueObjects) Read(release *inventory.Object, l Layer) (text string, found bool) {
	for _, o := range v[Reference{l.Kind, l.Namespace, l.Name}] {
		if !o.SharesCluster(release) {
			continue
		}
		own, ok := dataOf(o.Read(), l)
		if !ok || manifest.HasSOPS(o.Read()) || (found && own != text) {
			return "", false
		}
		text, found = own, true
	}
	return text, found
}

func dataOf(object *manifest.Node, l Layer) (text string, found bool) {
	if value := manifest.Get(object, "stringData", l.Key); value != nil {
		return manifest.Str(value), true
	}
	value := manifest.Get(object, "data", l.Key)
	if l.Kind == ConfigMap || value == nil {
		return manifest.Str(value), value != nil
	}
	raw, err := base64.StdEncoding.DecodeString(manifest.Str(value))
	return string(raw), err == nil
}

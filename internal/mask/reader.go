package mask

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"fluxmigrate/internal/manifest"
)

// seenLine is what starts in one line of a file.
type seenLine struct {
	text       string
	hasSetting bool
	// valuesFrom is the first character that belongs to a value.
	valuesFrom int
	byKey      string
	opener     int
}

// reader notes where the settings and the values of a file start. It notes nothing of a file that does not parse.
type reader struct {
	lines []seenLine
	// above and indent place a patch that is written within a string.
	above, indent int
}

func newReader(text string) reader {
	var r reader
	for content := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		r.lines = append(r.lines, seenLine{text: content, valuesFrom: math.MaxInt, opener: -1})
	}
	return r
}

func (r reader) file(name, text string) {
	for _, root := range manifest.Parse(name, []byte(text)).Docs {
		if known := vocabularyFor(name, root); known != nil {
			r.settings(root, "", known)
		} else if root.Kind == yaml.SequenceNode {
			r.jsonPatch(root)
		} else {
			r.values(root, nil)
		}
	}
}

// at returns a node's line. The parser places an empty node anywhere.
func (r reader) at(n *manifest.Node) *seenLine {
	index := r.above + n.Line - 1
	if n.Line == 0 || index >= len(r.lines) || (n.Kind == yaml.ScalarNode && n.Value == "" && n.Style == 0) {
		return &seenLine{}
	}
	return &r.lines[index]
}

func (r reader) show(n *manifest.Node) {
	seen := r.at(n)
	seen.hasSetting = seen.hasSetting || r.indent+n.Column-1 < seen.valuesFrom
}

func (r reader) settings(n *manifest.Node, parent string, known *vocabulary) {
	switch {
	case n.Kind == yaml.MappingNode:
		for entry := range slices.Chunk(n.Content, 2) {
			r.entry(entry[0], entry[1], parent, known)
		}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			r.settings(item, parent, known)
		}
	case parent == "patch", slices.Contains(inlineLists, parent) && strings.ContainsAny(n.Value, "{\n"):
		r.inlinePatch(n)
	case parent == "envs" && strings.Contains(n.Value, "="): // A literal that stands in the place of a file.
		r.values(n, nil)
	case parent == "ignore" && n.Style == yaml.LiteralStyle:
		for below := range strings.Count(n.Value, "\n") + 1 {
			r.show(&manifest.Node{Line: n.Line + below})
		}
	default:
		r.show(n)
	}
}

// inlineLists are those of a kustomization whose items are files, or else documents.
var inlineLists = []string{"patchesStrategicMerge", "transformers", "generators"}

func (r reader) entry(key, value *manifest.Node, parent string, known *vocabulary) {
	switch {
	case key.Kind == yaml.ScalarNode && (known.has(parent, key.Value) || (key.Value == "patch" && known.keys["patches"])):
		r.show(key)
		r.settings(value, key.Value, known)
	case valueKeys[key.Value]:
		r.show(key)
		r.values(value, key)
	default:
		r.values(&manifest.Node{Kind: yaml.MappingNode, Content: []*manifest.Node{key, value}}, nil)
	}
}

// inlinePatch reads a literal block as a file. In any other string, the places of its parts are not known.
func (r reader) inlinePatch(n *manifest.Node) {
	first := r.above + n.Line
	if n.Style != yaml.LiteralStyle || first >= len(r.lines) {
		r.values(n, nil)
		return
	}
	r.show(n)
	head, _, _ := strings.Cut(n.Value, "\n")
	if margin, fits := strings.CutSuffix(r.lines[first].text, head); fits && head != "" {
		reader{r.lines, first, len(margin)}.file("", n.Value)
	}
}

func (r reader) jsonPatch(operations *manifest.Node) {
	for _, operation := range operations.Content {
		if operation.Kind != yaml.MappingNode || manifest.Str(operation, "op") == "" {
			r.values(operation, nil)
			continue
		}
		for entry := range slices.Chunk(operation.Content, 2) {
			r.operationField(entry[0], entry[1], manifest.Str(operation, "path"))
		}
	}
}

func (r reader) operationField(key, value *manifest.Node, target string) {
	pointer := target
	if key.Value == "from" {
		pointer = value.Value
	}
	field, isSetting := settingAt(pointer)
	switch {
	case !slices.Contains([]string{"op", "path", "from", "value"}, key.Value):
		r.entry(key, value, "", &vocabulary{})
	case key.Value == "op" || isSetting:
		r.show(key)
		r.settings(value, field, ofFlux)
	default:
		r.show(key)
		r.values(value, key)
	}
}

// settingAt returns the last key of a JSON pointer, and whether all its keys are those of settings.
func settingAt(pointer string) (field string, isSetting bool) {
	for key := range strings.SplitSeq(strings.TrimPrefix(pointer, "/"), "/") {
		if _, err := strconv.Atoi(key); err == nil || key == "-" {
			continue
		}
		if !ofFlux.has(field, strings.ReplaceAll(key, "~1", "/")) {
			return "", false
		}
		field = key
	}
	return field, true
}

// values notes a node that may hold a secret. opener is the key that names it, or nil.
func (r reader) values(n, opener *manifest.Node) {
	first, margin := -1, ""
	if opener != nil {
		first, margin = r.above+opener.Line-1, strings.Repeat(" ", r.indent+opener.Column+1)
		r.at(opener).opener = first
	} else if len(n.Content) > 0 {
		margin = strings.Repeat(" ", r.indent+n.Content[0].Column-1)
	}
	var visit func(n *manifest.Node, keys string)
	visit = func(n *manifest.Node, keys string) {
		seen := r.at(n)
		seen.valuesFrom = min(seen.valuesFrom, r.indent+n.Column-1)
		if seen.byKey == "" && keys != "" && (n.Kind == yaml.ScalarNode || n.Kind == yaml.AliasNode) {
			seen.byKey, seen.opener = margin+keys[1:]+": "+stars, first
		}
		for i, child := range n.Content {
			if n.Kind == yaml.MappingNode {
				visit(child, keys+"."+n.Content[i-i%2].Value)
			} else {
				visit(child, keys)
			}
		}
	}
	visit(n, "")
}

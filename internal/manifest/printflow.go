package manifest

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// flow writes a node in flow style, from the middle of a line that is indented by indent.
// If spread, a new collection gets a line for each entry.
func (p *printer) flow(n *Node, indent int, spread bool) { p.flowWithin(n, indent, spread, false) }

func (p *printer) flowWithin(n *Node, indent int, spread, nested bool) {
	o := p.original(n)
	if o != nil && p.copyFlow(n, o, indent, nested) {
		return
	}
	if n.Anchor != "" {
		p.write("&", n.Anchor, " ")
	}
	switch n.Kind {
	case yaml.AliasNode:
		p.write("*", n.Value)
	case yaml.ScalarNode:
		p.write(p.spell(n, nested))
	default:
		if o != nil && len(o.Content) > 0 && o.Style&yaml.FlowStyle != 0 {
			spread = o.Content[0].Line > o.Line
		}
		p.flowCollection(n, indent, spread && len(n.Content) > 0)
	}
}

// copyFlow writes a node's original text, if that is valid here.
func (p *printer) copyFlow(n, o *Node, indent int, nested bool) bool {
	if isBlockCollection(o) || isBlockScalar(o) || isEmpty(o) {
		return false
	}
	if o.Kind == yaml.ScalarNode && o.Style == 0 && nested && strings.ContainsAny(o.Value, ",[]{}?") {
		return false
	}
	changes, same := p.splices(n, o, nested, nil)
	if !same {
		return false
	}
	from, to := p.src.start(o), p.src.end(o, 0)
	by := shift{}
	if strings.ContainsAny(p.src.text[from:to], "\r\n") {
		by = shift{from: indentOf(p.src.line(p.src.lineStart(from))), to: indent, midLine: true}
	}
	p.copy(from, to, by, changes)
	return true
}

func (p *printer) flowCollection(n *Node, indent int, spread bool) {
	brackets, step := "[]", 1
	if n.Kind == yaml.MappingNode {
		brackets, step = "{}", 2
	}
	inner, first, next := indent, "", " "
	if spread {
		inner += p.style.indent
		first = p.style.eol + spaces(inner)
		next = first
	}
	p.write(brackets[:1])
	for i := 0; i < len(n.Content); i += step {
		if i == 0 {
			p.write(first)
		} else {
			p.write(",", next)
		}
		if step == 2 {
			p.flowWithin(n.Content[i], inner, false, true)
			p.write(": ")
		}
		p.flowWithin(n.Content[i+step-1], inner, spread, true)
	}
	if spread {
		p.write(p.style.eol, spaces(indent))
	}
	p.write(brackets[1:])
}

// spell returns a scalar on one line.
func (p *printer) spell(n *Node, inFlow bool) string {
	switch n.Tag {
	case yaml.NodeTagString:
	case yaml.NodeTagNull:
		return "null"
	case yaml.NodeTagBool, yaml.NodeTagInt, yaml.NodeTagFloat, tagTimestamp, tagMerge:
		if n.Style&yaml.TaggedStyle == 0 {
			return n.Value
		}
		fallthrough
	default:
		return n.Tag + " " + doubleQuoted(n.Value)
	}
	switch {
	case p.style.json || n.Style&yaml.DoubleQuotedStyle != 0 || strings.ContainsFunc(n.Value, needsEscape):
	case n.Style&yaml.SingleQuotedStyle != 0:
		return "'" + strings.ReplaceAll(n.Value, "'", "''") + "'"
	case isPlain(n.Value) && (!inFlow || !strings.ContainsAny(n.Value, ":?,[]{}")):
		return n.Value
	}
	return doubleQuoted(n.Value)
}

func needsEscape(r rune) bool { return !unicode.IsPrint(r) }

// isPlain reports whether every YAML reader takes the text, unquoted, for that string.
func isPlain(text string) bool {
	if text == "" || strings.IndexByte(" ?:,[]{}#&*!|>'\"%@`=", text[0]) >= 0 || strings.IndexByte(" :", text[len(text)-1]) >= 0 ||
		text == "-" || text == "<<" || strings.HasPrefix(text, "- ") || strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...") ||
		strings.Contains(text, ": ") || strings.Contains(text, " #") {
		return false
	}
	sexagesimal := strings.Contains(text, ":") && strings.Trim(text, "0123456789_:.-+") == ""
	if _, ok := oldBooleans[text]; ok || sexagesimal {
		return false
	}
	return (&Node{Kind: yaml.ScalarNode, Value: text}).ShortTag() == yaml.NodeTagString
}

// doubleQuoted returns a string that is valid in both JSON and YAML.
func doubleQuoted(text string) string {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(text) // A string always encodes.
	return yamlControls.Replace(strings.TrimSuffix(b.String(), "\n"))
}

// yamlControls escapes what JSON leaves bare and YAML does not.
var yamlControls = strings.NewReplacer("\x7f", `\u007f`, "\u0085", `\u0085`, "\ufeff", `\ufeff`)

// fitsLiteral reports whether a `|` block with no indentation digit can hold the text.
func fitsLiteral(text string) bool {
	content := strings.TrimLeft(text, "\n")
	return content != "" && content[0] != ' ' && content[0] != '\t' &&
		!strings.ContainsFunc(text, func(r rune) bool { return needsEscape(r) && r != '\n' && r != '\t' })
}

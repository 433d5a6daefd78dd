package hazard

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Object identifies one object of a manifest.
type Object struct {
	APIVersion, Kind string
	// Namespace is empty where the manifest leaves it to the release.
	Namespace, Name string
	// Template is the chart's file, from Helm's "# Source:" comment, or empty.
	Template string
}

// String returns the kind and the name.
func (o Object) String() string { return o.Kind + " " + o.Name }

// Objects lists the objects of a manifest, with Lists opened. It leaves out the documents that Check reports as
// unreadable.
func Objects(manifest string) []Object {
	var all []Object
	for _, doc := range parse(manifest) {
		for _, o := range doc.objects {
			all = append(all, o.Object)
		}
	}
	return all
}

type object struct {
	Object
	node *yaml.Node
}

// document is a stretch of the manifest, from its separator on. Joined again, the texts give the manifest.
type document struct {
	text, template string
	number         int
	root           *yaml.Node
	objects        []object
	err            error
}

var (
	sourceComment = regexp.MustCompile(`(?m)^# Source: (\S.*?)\r?$`)
	errorLine     = regexp.MustCompile(`line \d+`)
)

// Documents splits a manifest where Helm does: before each line that begins with three dashes. Joined again, the texts
// give the manifest.
func Documents(manifest string) (texts []string) {
	for manifest != "" {
		end := len(manifest)
		if i := strings.Index(manifest, "\n---"); i >= 0 {
			end = i + 1
		}
		texts, manifest = append(texts, manifest[:end]), manifest[end:]
	}
	return texts
}

// parse reads each document by itself, so that one bad document does not hide the others.
func parse(manifest string) []document {
	var docs []document
	template := ""
	for i, text := range Documents(manifest) {
		doc := document{text: text, number: i + 1, root: &yaml.Node{}}
		if m := sourceComment.FindStringSubmatch(doc.text); m != nil {
			template = m[1]
		}
		doc.template = template
		doc.err = yaml.Unmarshal([]byte(doc.text), doc.root)
		if doc.err == nil && len(doc.root.Content) > 0 {
			doc.collect(doc.root.Content[0])
		}
		docs = append(docs, doc)
	}
	return docs
}

func (d *document) collect(node *yaml.Node) {
	kind := text(node, "kind")
	if list := field(node, "items"); list != nil && strings.HasSuffix(kind, "List") {
		for _, item := range list.Content {
			// An alias is not followed: it could lead back to the list.
			if item.Kind == yaml.MappingNode && field(item, "items") == nil {
				d.collect(item)
			}
		}
		return
	}
	if kind != "" {
		d.objects = append(d.objects, object{node: node, Object: Object{
			APIVersion: text(node, "apiVersion"), Kind: kind, Template: d.template,
			Namespace: text(node, "metadata", "namespace"), Name: text(node, "metadata", "name"),
		}})
	}
}

// unreadable leaves out the parser's own words, which can quote a secret.
func (d *document) unreadable() string {
	message := fmt.Sprintf("document %d of the manifest does not parse", d.number)
	if line := errorLine.FindString(d.err.Error()); line != "" {
		message += " at its " + line
	}
	if d.template != "" {
		message += " (" + d.template + ")"
	}
	return message
}

// field follows a path of keys. Of a repeated key it takes the last, as Helm does.
func field(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		if node == nil || node.Kind != yaml.MappingNode {
			return nil
		}
		var value *yaml.Node
		for i := 0; i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == key {
				value = node.Content[i+1]
			}
		}
		node = value
		if node != nil && node.Alias != nil {
			node = node.Alias
		}
	}
	return node
}

func text(node *yaml.Node, path ...string) string {
	node = field(node, path...)
	if node == nil || node.Kind != yaml.ScalarNode {
		return ""
	}
	return node.Value
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

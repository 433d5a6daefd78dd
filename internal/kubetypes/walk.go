// Package kubetypes reads a manifest of one of Kubernetes' own kinds by the types and the schema that client-go has for it.
// It knows nothing of custom resources.
package kubetypes

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"fluxmigrate/internal/manifest"
)

// Value is a node of a manifest, and what Kubernetes expects there.
type Value struct {
	Node *manifest.Node
	// Path holds the keys and list indexes that lead to it. It is valid only during the visit.
	Path Path
	// Kind is that of the field's Go type.
	Kind reflect.Kind
	// IsEntry is true for an item of a list or an entry of a map, and false for a field that the API declares.
	IsEntry bool

	tag reflect.StructTag
}

// Path leads from an object to one of its values.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// Walk visits the values of an object, outermost first. It passes over the status, fields that client-go does not know,
// and values that may have several types, such as quantities.
func Walk(object *manifest.Node, visit func(Value)) {
	if t := scheme.Scheme.AllKnownTypes()[kindOf(object)]; t != nil {
		walk(Value{Node: object, Path: make(Path, 0, 16)}, t, visit)
	}
}

func kindOf(object *manifest.Node) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(manifest.Str(object, "apiVersion"), manifest.Str(object, "kind"))
}

func walk(v Value, t reflect.Type, visit func(Value)) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct && fieldsOf(t) == nil {
		return
	}
	v.Node, v.Kind = manifest.Resolve(v.Node), t.Kind()
	if t == reflect.TypeFor[[]byte]() { // It is written as text.
		v.Kind = reflect.String
	}
	visit(v)
	if v.Kind == reflect.Slice {
		for i, item := range manifest.Items(v.Node) {
			walk(Value{Node: item, Path: append(v.Path, strconv.Itoa(i)), IsEntry: true}, t.Elem(), visit)
		}
	}
	for _, f := range manifest.Fields(v.Node) {
		child := Value{Node: f.Value, Path: append(v.Path, f.Key.Value), IsEntry: v.Kind == reflect.Map}
		if child.IsEntry {
			walk(child, t.Elem(), visit)
		} else if field, known := fieldsOf(t)[f.Key.Value]; known && f.Key.Value != "status" {
			child.tag = field.Tag
			walk(child, field.Type, visit)
		}
	}
}

type fields = map[string]reflect.StructField

var fieldsByType sync.Map

// fieldsOf returns a struct's fields by their names in JSON. It is nil for a type that decodes itself.
func fieldsOf(t reflect.Type) fields {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(fields)
	}
	var byName fields
	if t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		byName = fields{}
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" {
				byName[name] = field
			} else if field.Anonymous {
				for name, inlined := range fieldsOf(field.Type) {
					byName[name] = inlined
				}
			}
		}
	}
	fieldsByType.Store(t, byName)
	return byName
}

// TextReadAsBoolean returns the unquoted words such as `yes` that stand where an object takes text. Flux v1 made booleans
// of them, so the API server refused the object.
func TextReadAsBoolean(object *manifest.Node) (words []*manifest.Node) {
	Walk(object, func(v Value) {
		if v.Kind == reflect.String && manifest.IsOldBoolean(v.Node) {
			words = append(words, v.Node)
		}
	})
	return words
}

package kubetypes

import (
	"fmt"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/schema"

	"fluxmigrate/internal/manifest"
)

// Repeat is an item of a keyed list whose key an earlier item has. Server-side apply refuses such an object.
type Repeat struct {
	First, Item *manifest.Node
	// List is the list's own name, and Key is as in "containerPort=80, protocol=TCP".
	List, Key string
}

// Repeats returns the repeated items of an object's keyed lists.
func Repeats(object *manifest.Node) (all []Repeat) {
	Walk(object, func(v Value) {
		if v.Kind != reflect.Slice || !strings.Contains(v.tag.Get("patchStrategy"), "merge") {
			return
		}
		// The schema is slow to parse, so it is asked only about a list that repeats the first part of its key.
		if len(repeatsIn(v, []schema.StructField{{Name: v.tag.Get("patchMergeKey")}})) > 0 {
			all = append(all, repeatsIn(v, keysOf(object, v.Path))...)
		}
	})
	return all
}

// repeatsIn compares the items of a list by some fields. A field with no name stands for the item itself.
func repeatsIn(list Value, keys []schema.StructField) (all []Repeat) {
	items := manifest.Items(list.Node)
	if len(items) < 2 || len(keys) == 0 {
		return nil
	}
	first := make(map[string]*manifest.Node, len(items))
	for _, item := range items {
		parts := make([]string, len(keys))
		for i, key := range keys {
			switch text := manifest.Str(item, key.Name); {
			case key.Name == "":
				parts[i] = manifest.Str(item)
			case text == "" && key.Default != nil:
				parts[i] = fmt.Sprintf("%s=%v", key.Name, key.Default)
			default:
				parts[i] = key.Name + "=" + text
			}
		}
		key := strings.Join(parts, ", ")
		if first[key] == nil {
			first[key] = item
		} else {
			all = append(all, Repeat{First: first[key], Item: item, List: list.Path[len(list.Path)-1], Key: key})
		}
	}
	return all
}

var converter = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

// keysOf returns the fields by which server-side apply tells the items of a list apart, or none if it takes the list whole.
func keysOf(object *manifest.Node, path Path) (keys []schema.StructField) {
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(kindOf(object))
	typed, err := converter().ObjectToTyped(empty)
	if err != nil { // The schema lacks the kind.
		return nil
	}
	types := typed.Schema()
	at, _ := types.Resolve(typed.TypeRef())
	for _, step := range path {
		var next schema.TypeRef
		if at.List != nil {
			next = at.List.ElementType
		} else if at.Map != nil {
			field, _ := at.FindField(step)
			next = field.Type
		}
		at, _ = types.Resolve(next)
	}
	if at.List == nil || at.List.ElementRelationship != schema.Associative {
		return nil
	}
	item, _ := types.Resolve(at.List.ElementType)
	if item.Map == nil {
		return []schema.StructField{{}}
	}
	for _, name := range at.Keys {
		key, _ := item.FindField(name)
		keys = append(keys, key)
	}
	return keys
}

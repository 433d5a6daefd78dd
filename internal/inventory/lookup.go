package inventory

import (
	"slices"
	"sync"

	"fluxmigrate/internal/manifest"
)

// lookups holds an objectIndex for each list of objects, since a copy of a Repository may have been given other ones.
type lookups struct{ byList sync.Map }

// objectList tells one slice of objects from another.
type objectList struct {
	first **Object
	count int
}

// objectIndex spares each release a search through all objects. Each part is made when it is first needed.
type objectIndex struct {
	byKind, byName, byValuesName func() map[manifest.ID][]*Object
}

func (r *Repository) index() *objectIndex {
	objects, key := r.Objects, objectList{count: len(r.Objects)}
	if key.count > 0 {
		key.first = &objects[0]
	}
	if known, ok := r.lookups.byList.Load(key); ok {
		return known.(*objectIndex)
	}
	by := func(keys func(*Object) []manifest.ID) func() map[manifest.ID][]*Object {
		return sync.OnceValue(func() map[manifest.ID][]*Object {
			grouped := map[manifest.ID][]*Object{}
			for _, o := range objects {
				for _, id := range keys(o) {
					grouped[id] = append(grouped[id], o)
				}
			}
			return grouped
		})
	}
	known, _ := r.lookups.byList.LoadOrStore(key, &objectIndex{
		byKind:       by(func(o *Object) []manifest.ID { return []manifest.ID{{Kind: o.ID.Kind}} }),
		byName:       by(func(o *Object) []manifest.ID { return []manifest.ID{{Kind: o.ID.Kind, Name: o.Key()}} }),
		byValuesName: by(valuesNames),
	})
	return known.(*objectIndex)
}

// OfKind returns the objects of a kind, in any API group. The result must not be changed.
func (r *Repository) OfKind(kind string) []*Object {
	return r.index().byKind()[manifest.ID{Kind: kind}]
}

// Named is OfKind for the objects with one "namespace/name".
func (r *Repository) Named(kind, key string) []*Object {
	return r.index().byName()[manifest.ID{Kind: kind, Name: key}]
}

// UsersOfValuesName returns the ConfigMaps and Secrets of a namespace that have a name, and its releases whose valuesFrom
// mentions that. The result must not be changed.
func (r *Repository) UsersOfValuesName(namespace, name string) []*Object {
	return r.index().byValuesName()[manifest.ID{Namespace: namespace, Name: name}]
}

func valuesNames(o *Object) (names []manifest.ID) {
	add := func(name string) {
		if id := (manifest.ID{Namespace: o.Namespace(), Name: name}); !slices.Contains(names, id) {
			names = append(names, id)
		}
	}
	if o.ID.Kind == "ConfigMap" || o.ID.Kind == "Secret" {
		add(o.ID.Name)
	} else if list := manifest.Get(o.Read(), "spec", "valuesFrom"); list != nil && o.IsRelease() {
		manifest.Walk(list, func(n *manifest.Node) { add(n.Value) })
	}
	return names
}

package manifest

import "strings"

// Object is a Kubernetes object in a file: a document, or an item of a List.
type Object struct {
	File *File
	Node *Node
	// Doc is the index in File.Docs of the document that holds it.
	Doc int
	// List is the sequence that holds it, or nil.
	List *Node
}

// Objects returns every mapping that has a kind, with the items of a List in the List's place.
func (f *File) Objects() []Object {
	var objects []Object
	var add func(o Object)
	add = func(o Object) {
		kind := Str(o.Node, "kind")
		if items := Get(o.Node, "items"); strings.HasSuffix(kind, "List") && IsSeq(items) {
			for _, item := range items.Content {
				add(Object{File: f, Node: item, Doc: o.Doc, List: items})
			}
		} else if kind != "" {
			objects = append(objects, o)
		}
	}
	for i, doc := range f.Docs {
		add(Object{File: f, Node: doc, Doc: i})
	}
	return objects
}

// HasSOPS reports whether a document has the section that SOPS adds when it encrypts one.
func HasSOPS(doc *Node) bool { return Get(doc, "sops") != nil }

// ID names an object.
type ID struct{ APIVersion, Kind, Namespace, Name string }

// IDOf reads the ID of an object's node.
func IDOf(n *Node) ID {
	meta := Get(n, "metadata")
	return ID{Str(n, "apiVersion"), Str(n, "kind"), Str(meta, "namespace"), Str(meta, "name")}
}

// Group is the API group, "" for the core one.
func (id ID) Group() string {
	if group, _, ok := strings.Cut(id.APIVersion, "/"); ok {
		return group
	}
	return ""
}

// Version is the API version without its group.
func (id ID) Version() string { return id.APIVersion[strings.LastIndex(id.APIVersion, "/")+1:] }

// String is "namespace/name", or the name alone.
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

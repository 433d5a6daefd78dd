package fluxmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/kio"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
)

// The values of spec.postRenderStrategy, which says whether hooks are post-rendered.
const (
	noHooks       = "nohooks"
	hooksCombined = "combined"
	hooksSeparate = "separate"
)

func postRenderStrategy(spec *manifest.Node, target fluxapi.Target) string {
	if !target.Has(fluxapi.PostRendersHooks) {
		return noHooks
	}
	return cmp.Or(manifest.Str(spec, "postRenderStrategy"), hooksCombined)
}

// PostRendering is what helm-controller does to a chart's output before Helm stores and applies it. It always passes
// it through Kustomize, to add two labels. The operator did nothing of the kind.
type PostRendering struct {
	// Spec is that of the HelmRelease, and Namespace and Name are its own.
	Spec            *manifest.Node
	Namespace, Name string
	Target          fluxapi.Target
}

// Refusal is something in a chart's output on which Kustomize fails, and the install or upgrade with it.
type Refusal struct {
	Template string
	// Object is the first of the document as Helm reads it, or nil.
	Object map[string]any
	Cause  Cause
}

// Cause is why Kustomize refuses a document, as the end of a sentence about it.
type Cause string

// The causes.
const (
	RepeatedKey    Cause = "has a key more than once"
	Unreadable     Cause = "is not YAML that Kustomize can read"
	repeatedObject Cause = "is rendered more than once"
	noName         Cause = "has no metadata.name"
	noKind         Cause = "has no kind"
	keyNoString    Cause = "has a key that is a number or a boolean without quotes"
)

// causeOf leaves out Kustomize's own words, which quote the document.
func causeOf(err error) Cause {
	for _, known := range []struct {
		words string
		cause Cause
	}{
		{"missing metadata.name", noName}, {"missing kind", noKind},
		{"already defined", RepeatedKey}, {"unsupported type: map[", keyNoString},
	} {
		if strings.Contains(err.Error(), known.words) {
			return known.cause
		}
	}
	return Unreadable
}

// Read returns the documents with their objects as Kustomize reads them: as YAML 1.2, where Helm reads YAML 1.1. One
// that it refuses stays as it was. The arguments are not changed.
func (p PostRendering) Read(documents []Document) ([]Document, []Refusal) {
	type identity struct {
		group                             int
		apiVersion, kind, namespace, name string
	}
	documents, seen := slices.Clone(documents), map[identity]bool{}
	rewrites := ControllerHelm(p.Target).AtLeast(untrimmedDocuments)
	var refusals []Refusal
	for i, d := range documents {
		var first map[string]any
		if len(d.Objects) > 0 {
			first = d.Objects[0]
		}
		group := p.groupOf(first)
		if group == notPostRendered {
			continue
		}
		objects, err := readAsKustomize(d.Text, rewrites)
		if err != nil {
			refusals = append(refusals, Refusal{d.Template, first, causeOf(err)})
			continue
		}
		documents[i].Objects = objects
		for _, o := range objects {
			metadata, _ := o["metadata"].(map[string]any)
			namespace, _ := metadata["namespace"].(string)
			// Kustomize does not know the release's namespace.
			id := identity{group, fmt.Sprint(o["apiVersion"]), fmt.Sprint(o["kind"]), cmp.Or(namespace, "default"), fmt.Sprint(metadata["name"])}
			if seen[id] {
				refusals = append(refusals, Refusal{d.Template, o, repeatedObject})
			}
			seen[id] = true
		}
	}
	return documents, refusals
}

// The groups in which objects pass through Kustomize.
const (
	notPostRendered = iota
	withManifest
	withHooks
)

func (p PostRendering) groupOf(object map[string]any) int {
	if HookEvents(object) == nil {
		return withManifest
	}
	switch postRenderStrategy(p.Spec, p.Target) {
	case hooksCombined:
		return withManifest
	case hooksSeparate:
		return withHooks
	}
	return notPostRendered
}

// readAsKustomize returns the objects of one document. Helm 4 rewrites the text first, to mark it with its template.
func readAsKustomize(text string, rewritten bool) (objects []map[string]any, err error) {
	if rewritten {
		nodes, err := kio.ParseAll(text)
		if err != nil {
			return nil, err
		}
		text, err = kio.StringAll(nodes)
		if err != nil {
			return nil, err
		}
	}
	nodes, err := resource.NewFactory(nil).RNodesFromBytes([]byte(text))
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		raw, err := node.MarshalJSON()
		if err != nil {
			return nil, err
		}
		var object map[string]any
		if err := json.Unmarshal(raw, &object); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

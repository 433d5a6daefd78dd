package kustomization

import (
	"fmt"
	"path"
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
)

// builder holds what the Kustomizations of one repository share.
type builder struct {
	repo   *inventory.Repository
	target fluxapi.Target
	// live is nil unless the objects are for a running cluster.
	live *Cluster
	// secrets are the values from Secrets that have gone into objects.
	secrets []string
	// pathless becomes State.Pathless.
	pathless []*inventory.Object

	files     []string
	plain     map[string][]*inventory.Object
	overlays  map[string]*inventory.Overlay
	byName    map[fluxmodel.Reference][]*inventory.Object
	ownNames  []string
	scopes    inventory.Scopes
	artifacts map[packing.Packer]*packing.Artifact
}

func newBuilder(r *inventory.Repository, target fluxapi.Target) *builder {
	b := &builder{
		repo: r, target: target, files: r.Tree.Files(), scopes: r.Scopes(), plain: map[string][]*inventory.Object{},
		overlays: map[string]*inventory.Overlay{}, byName: map[fluxmodel.Reference][]*inventory.Object{},
		artifacts: map[packing.Packer]*packing.Artifact{},
	}
	for _, o := range r.Overlays {
		b.overlays[o.Root.Dir] = o
	}
	for _, o := range r.Objects {
		b.byName[fluxmodel.ReferenceTo(o)] = append(b.byName[fluxmodel.ReferenceTo(o)], o)
		if o.Overlay == nil {
			b.plain[o.File()] = append(b.plain[o.File()], o)
		}
	}
	b.ownNames = ownNames(r, b.byName[fluxmodel.Reference{Kind: fluxapi.GitRepository, Namespace: bootstrapName, Name: bootstrapName}])
	return b
}

// output is one object as one Kustomization applies it.
type output struct {
	object, by *inventory.Object
	hidden     []Hidden
	failure    string
}

// job is the work on one Kustomization.
type job struct {
	*builder
	sync *Sync
	// k is the Kustomization, and dir its path in the tree.
	k    output
	spec *manifest.Node
	dir  string
	// failure is the first reason for which it applies nothing.
	failure string
}

func (j *job) failAt(file string, line int, format string, args ...any) {
	f := Failure{j.k.object, file, line, fmt.Sprintf(format, args...)}
	j.sync.Failures = append(j.sync.Failures, f)
	if j.failure == "" {
		j.failure = f.String()
	}
}

func (j *job) fail(format string, args ...any) {
	file, line := j.k.object.Position()
	j.failAt(file, line, format, args...)
}

// apply returns the objects of one Kustomization. There are none if its source is another repository.
func (b *builder) apply(s *Sync, k output) []output {
	dir, inside := Folder(manifest.Str(k.object.Read(), "spec", "path"), b.repo.Tree)
	j := &job{builder: b, sync: s, k: k, spec: manifest.Get(k.object.Read(), "spec"), dir: dir}
	source := b.sourceOf(s, k.object)
	own, sure := b.isOwnSource(s, k.object, source, dir)
	if !own || !b.repo.Tree.IsDir(dir) {
		if own && sure && inside {
			j.fail("its path %s is no folder of the repository", dir)
		}
		if !sure && inside && hasGitSource(k.object) && !b.repo.Tree.IsDir(dir) {
			b.pathless = append(b.pathless, k.object)
		}
		return nil
	}
	s.built[k.object.Key()] = true
	var outputs []output
	for _, o := range j.build(j.scan(b.artifact(source))) {
		outputs = append(outputs, output{object: o, by: k.object})
	}
	j.substitute(outputs)
	for i := range outputs {
		j.setCommonMetadata(outputs[i].object)
		j.checkNamespace(outputs[i].object)
	}
	for i := range outputs {
		outputs[i].failure = j.failure
	}
	return outputs
}

// build returns new objects, with the overlay and the clusters that the inventory has for their definitions.
func (j *job) build(in inputs) []*inventory.Object {
	originals, overlays := j.originals(in)
	for _, o := range originals {
		j.sync.reads[o] = true
	}
	if in.own != nil && in.own.Err != nil {
		j.fail("%s cannot be read", in.own.File.Path)
		return nil
	}
	built := j.repo.Graph.BuildAs(j.dir, j.generate(in))
	// The inventory has reported an overlay that fails by itself.
	if built.Err != nil && (built.Failed || !slices.ContainsFunc(overlays, func(o *inventory.Overlay) bool { return o.Err != nil })) {
		j.fail("%v", built.Err)
	}
	for _, gap := range built.Root.Gaps {
		if gap.Kind == overlay.Missing && slices.Contains(j.components(), gap.Name) {
			j.fail("its component %s is missing", gap.Name)
		}
	}
	var objects []*inventory.Object
	if built.Failed {
		for _, o := range originals {
			objects = append(objects, new(*o))
		}
		return objects
	}
	// What the inventory has not built by itself, such as a base, counts as an overlay of its own.
	whole := &inventory.Overlay{Build: built}
	if len(originals) > 0 {
		whole.Clusters = originals[0].Clusters
	}
	if len(whole.Clusters) == 0 {
		whole.Clusters = []*inventory.Cluster{{Assumed: true, DefaultNamespace: j.repo.Config.DefaultNamespace}}
	}
	for _, b := range built.Objects {
		o := j.objectOf(b, overlays, whole)
		whole.Objects, objects = append(whole.Objects, o), append(objects, o)
	}
	return objects
}

// originals returns the inventory's objects and overlays that a Kustomization reads.
func (j *job) originals(in inputs) (objects []*inventory.Object, overlays []*inventory.Overlay) {
	dirs := slices.Clone(in.overlays)
	if in.own != nil {
		dirs = append(dirs, j.dir)
	}
	for _, name := range j.components() {
		dirs = append(dirs, path.Join(j.dir, name))
	}
	for _, name := range in.files {
		objects = append(objects, j.plain[name]...)
	}
	for _, dir := range dirs {
		o := j.overlays[dir]
		if o != nil {
			objects = append(objects, o.Objects...)
		}
		if o != nil && !o.Root.IsComponent() {
			overlays = append(overlays, o)
		}
	}
	return objects, overlays
}

// objectOf gives a built object its place in the inventory.
func (j *job) objectOf(b *overlay.Object, overlays []*inventory.Overlay, whole *inventory.Overlay) *inventory.Object {
	o := &inventory.Object{ID: manifest.IDOf(b.Node), Origin: b.Origin, Built: b, Overlay: whole}
	for _, each := range overlays {
		if holds(each, b) {
			o.Overlay = each
			break
		}
	}
	o.Clusters = o.Overlay.Clusters
	if b.Layer == nil || b.Layer.Parent != nil || o.Overlay != whole {
		return o
	}
	for _, plain := range j.plain[b.Origin.File.Path] {
		if plain.Origin.Node == b.Origin.Node {
			o.Overlay, o.Clusters = nil, plain.Clusters
		}
	}
	if o.Overlay == nil && manifest.Equal(b.Node, b.Origin.Node) {
		o.Built = nil
	}
	return o
}

// holds reports whether an object of a larger build comes from an overlay.
func holds(o *inventory.Overlay, b *overlay.Object) bool {
	for l := b.Layer; l != nil; l = l.Parent {
		if l.Dir == o.Root.Dir {
			return true
		}
	}
	id := manifest.IDOf(b.Node)
	isGenerated := func(own *inventory.Object) bool {
		return own.Origin.File == nil && own.ID.Kind == id.Kind && own.ID.Name == id.Name
	}
	return b.Layer == nil && slices.ContainsFunc(o.Objects, isGenerated)
}

// setNode gives an object of this package other content.
func setNode(o *inventory.Object, n *manifest.Node) {
	built := overlay.Object{Origin: o.Origin}
	if o.Built != nil {
		built = *o.Built
	}
	built.Node = n
	o.ID, o.Built = manifest.IDOf(n), &built
}

// checkNamespace finds an object that relied on fluxd to fill in its namespace.
func (j *job) checkNamespace(o *inventory.Object) {
	if file, line := o.Position(); o.ID.Namespace == "" && j.scopes.Of(o.ID) == inventory.Namespaced {
		j.failAt(file, line, "%s %s has no namespace", o.ID.Kind, o.ID.Name)
	}
}

// setCommonMetadata is the controller's last step. It reaches only an object's own metadata.
func (j *job) setCommonMetadata(o *inventory.Object) {
	common := manifest.Get(j.spec, "commonMetadata")
	if len(manifest.Fields(common)) > 0 {
		setNode(o, manifest.MergePatch(o.Node(), manifest.Map(manifest.Pair("metadata", common))))
	}
}

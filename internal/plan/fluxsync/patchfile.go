package fluxsync

import (
	"maps"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

var (
	patchInForce = rules.Declare(rules.Rule{
		ID: "sync-patch-file-kept", Severity: report.Note, Scope: report.ScopeRepository,
		Title:  "The rest of fluxd's patch file is now part of the overlay",
		Why:    "It holds the tags and annotations that are really deployed, and Flux v2 does not read .flux.yaml.",
		Remedy: "Nothing. Keep the patch, or move its values into the base.",
	})
	patchNotInForce = rules.Declare(rules.Rule{
		ID: "sync-patch-file-left", Severity: report.Warning, Scope: report.ScopeRepository,
		Title: "An entry of fluxd's patch file will not be applied",
		Why: "Flux v2 does not read .flux.yaml, " +
			"so an object that the entry changed goes back to the images and annotations of its base.",
		Remedy: "Before the hand-over, move what it sets into the overlay, or delete an entry that is out of date.",
	})
)

// enforceFluxPatches has each overlay apply what is left of fluxd's patch file. One that fails does not stop the others.
func (s *stage) enforceFluxPatches(clusters []*inventory.Cluster) {
	var files []string
	for _, c := range clusters {
		for _, o := range c.Overlays {
			if o.FluxPatch != nil && !o.Failed && !slices.Contains(files, o.FluxPatch.Path) && !s.now.Graph.Lists(o.FluxPatch.Path) {
				files = append(files, o.FluxPatch.Path)
			}
		}
	}
	s.enforceTogether(files)
}

// enforceTogether makes one edit for several patch files, since each edit has the whole tree built and compared. If that
// fails, it tries each half.
func (s *stage) enforceTogether(files []string) {
	editor, meant := edit.New(s.now.Tree), intent{patchFiles: map[string]bool{}}
	var always, ifInForce findings
	for _, name := range files {
		f := s.now.Tree.Parse(name)
		if f.Err != nil {
			problem := patchNotInForce.At(f.Path, f.Err.Line, "the file does not parse: %s", f.Err.Problem)
			always, ifInForce = append(always, problem), append(ifInForce, problem)
			continue
		}
		matched, found := enforceFluxPatch(editor, s.now, f)
		always, ifInForce = append(always, found...), append(ifInForce, slices.Concat(found, describeEntries(f, matched))...)
		meant.patchFiles[name] = true
	}
	switch problem := s.commit(editor, meant); {
	case problem == "":
		maps.Copy(s.patched, meant.patchFiles)
		s.findings = append(s.findings, ifInForce...)
	case len(files) > 1:
		s.enforceTogether(files[:len(files)/2])
		s.enforceTogether(files[len(files)/2:])
	default:
		s.findings = append(s.findings, always...)
		s.add(patchNotInForce.At(files[0], 1, "Kustomize would not apply the file as fluxd does: %s", problem))
	}
}

// enforceFluxPatch lists a patch file where it is one overlay's, and all of it applies. Otherwise each overlay's
// entries move to a file of its own, because Kustomize fails on a patch that matches nothing.
func enforceFluxPatch(editor *edit.Editor, repo *inventory.Repository, f *manifest.File) (matched map[*manifest.Node]bool, found findings) {
	users := subset.Where(repo.Overlays, func(o *inventory.Overlay) bool { return o.FluxPatch == f })
	matched = map[*manifest.Node]bool{}
	for _, o := range users {
		objects := map[*manifest.Node]*inventory.Object{}
		for _, object := range o.Objects {
			for _, entry := range object.FluxPatch {
				objects[entry.Node] = object
			}
		}
		if len(objects) == 0 {
			continue
		}
		to := f
		if len(users) > 1 || len(objects) < len(f.Objects()) || !tree.Within(f.Path, o.Root.Dir) {
			// Starting from a copy keeps each comment, and so each image marker, on its line.
			to = manifest.Parse(editor.FreeName(path.Join(o.Root.Dir, "flux-patch-objects.yaml")), f.Bytes())
			editor.Add(to)
		}
		copies := to.Objects()
		for i, entry := range f.Objects() {
			object := objects[entry.Node]
			if object == nil {
				editor.Draft(to).Remove(copies[i])
				continue
			}
			if was := manifest.IDOf(entry.Node).APIVersion; was != object.ID.APIVersion {
				const text = "its apiVersion %s gives way to the object's %s; the rest applies"
				found.add(patchNotInForce.At(f.Path, entry.Node.Line, text, was, object.ID.APIVersion)).Remedy =
					"Check that the cluster serves the object's."
			}
			forKustomize(editor.Draft(to).Node(copies[i].Node), object)
			if to != f && !matched[entry.Node] {
				editor.Draft(f).Remove(entry)
			}
			matched[entry.Node] = true
		}
		editor.ListFluxPatch(repo, o.Root, to)
	}
	return matched, found
}

// describeEntries says which entries of a patch file are in force.
func describeEntries(f *manifest.File, matched map[*manifest.Node]bool) (found findings) {
	if len(matched) > 0 {
		found.add(patchInForce.At(f.Path, 1, "its entries stay in force"))
	}
	for _, entry := range f.Objects() {
		if id := manifest.IDOf(entry.Node); !matched[entry.Node] {
			found.add(patchNotInForce.At(f.Path, entry.Node.Line, "no overlay builds %s %s", id.Kind, id))
		}
	}
	return found
}

// forKustomize edits an entry so that Kustomize applies it as fluxd did, which matched with no regard to the API.
func forKustomize(entry *manifest.Node, object *inventory.Object) {
	if manifest.IDOf(entry).APIVersion != object.ID.APIVersion {
		manifest.Set(entry, "apiVersion", manifest.String(object.ID.APIVersion))
	}
	keepOrder(entry, object.Built.Node, isBuiltIn(object.ID.Group()))
}

const elementOrder = "$setElementOrder/"

// mergeKeys tell the items of Kubernetes' merged lists apart. The first that an item has is its list's.
var mergeKeys = []string{"mountPath", "devicePath", "containerPort", "port", "ip", "name"}

// keepOrder drops each $setElementOrder, which Kustomize would copy into its output. As Kustomize moves the items that
// a patch names to the front, the patch then names those before them too. A custom resource's lists are not merged.
func keepOrder(patch, base *manifest.Node, merged bool) {
	for _, f := range manifest.Fields(patch) {
		key := f.Key.Value
		if strings.HasPrefix(key, elementOrder) {
			continue
		}
		list := manifest.Resolve(f.Value)
		if manifest.IsMap(list) {
			keepOrder(list, manifest.Get(base, key), merged)
		}
		if !manifest.IsSeq(list) || len(list.Content) == 0 {
			continue
		}
		order := manifest.Items(patch, elementOrder+key)
		if len(order) == 0 && merged && (key == "containers" || key == "initContainers") {
			order = manifest.Items(base, key)
		}
		i := slices.IndexFunc(mergeKeys, func(id string) bool { return manifest.Get(list.Content[0], id) != nil })
		if len(order) == 0 || i < 0 {
			continue
		}
		id, rest := mergeKeys[i], slices.Clone(list.Content)
		same := func(a *manifest.Node) func(*manifest.Node) bool {
			return func(b *manifest.Node) bool { return manifest.Str(a, id) == manifest.Str(b, id) }
		}
		list.Content = nil
		for _, wanted := range order {
			var old *manifest.Node
			if j := slices.IndexFunc(manifest.Items(base, key), same(wanted)); j >= 0 {
				old = manifest.Items(base, key)[j]
			}
			if j := slices.IndexFunc(rest, same(wanted)); j >= 0 {
				keepOrder(rest[j], old, merged)
				list.Content, rest = append(list.Content, rest[j]), slices.Delete(rest, j, j+1)
			} else if old != nil && len(rest) > 0 { // Those after the last patched one keep their place by themselves.
				list.Content = append(list.Content, manifest.Map(manifest.Pair(id, manifest.Expand(manifest.Get(old, id)))))
			}
		}
		list.Content = append(list.Content, rest...)
	}
	for _, f := range manifest.Fields(patch) {
		if strings.HasPrefix(f.Key.Value, elementOrder) {
			manifest.Take(patch, f.Key.Value)
		}
	}
}

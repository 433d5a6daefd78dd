package fluxsync

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	stillNeeded = rules.Declare(rules.Rule{
		ID: "flux-v1-still-needed", Severity: report.Blocker, Scope: report.ScopeRepository,
		Title:  "Flux v1 is not removed while a legacy release remains",
		Why:    "Without the operator nothing manages that release, and without its CRD the object cannot be applied.",
		Remedy: "Convert the release or delete it, and run this again.",
	})
	cannotRemove = rules.Declare(rules.Rule{
		ID: "flux-v1-not-removed", Severity: report.Blocker, Scope: report.ScopeRepository,
		Title:  "Flux v1 cannot be removed without changing something else",
		Why:    "The result is built and compared, and must differ by Flux v1's own objects alone. Nothing was removed.",
		Remedy: "Remove by hand what the message names, and run this again.",
	})
	fluxV1Removed = rules.Declare(rules.Rule{
		ID: "flux-v1-removed", Severity: report.Note, Scope: report.ScopeRepository,
		Title: "An object of Flux v1 is deleted from the repository",
		Why: "Whatever prunes will delete it from the cluster. If that is a legacy CRD, its objects go too, and an operator " +
			"that still runs uninstalls their releases.",
		Remedy: "Merge this only when every cluster is handed over, with fluxd and the Helm Operator stopped.",
	})
	nothingSyncs = rules.Declare(rules.Rule{
		ID: "flux-v1-removed-before-sync", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "fluxd is deleted, and the repository has no Flux v2 Kustomization",
		Why:    "Its settings go with it, and --sync can no longer read them from here.",
		Remedy: "Add --sync, unless the objects that replace fluxd are kept elsewhere.",
	})
)

// remoteNames are the objects in the remote bases that install Flux v1.
var remoteNames = []string{"flux", "flux-git-deploy", "memcached", "helm-operator", "flux-helm-operator"}

// removal collects what goes with Flux v1: its documents, the files that are then empty, and the entries that list those.
type removal struct {
	repo   *inventory.Repository
	editor *edit.Editor
	// inline holds the files that are inline patches.
	inline map[*manifest.File]bool
	// docs are the documents that go, by file, and deleted the files that go whole.
	docs    map[*manifest.File][]manifest.Object
	deleted []string
	// entries are the items that go from the lists of kustomizations and transformers.
	entries map[*manifest.Node]*manifest.File
}

// removedFluxds are the fluxds that a removal deletes.
type removedFluxds struct {
	daemons []*inventory.Daemon
	// remote is true if a remote base with one is no longer listed.
	remote bool
}

func (r removedFluxds) none() bool { return len(r.daemons) == 0 && !r.remote }

// removeFluxV1 deletes fluxd, the operator and what only they use, or else nothing.
func (s *stage) removeFluxV1() (removed removedFluxds) {
	if blockers := removalBlockers(s.now); len(blockers) > 0 {
		s.findings = append(s.findings, blockers...)
		return removed
	}
	own := fluxV1Objects(s.now)
	r := &removal{
		repo: s.now, editor: edit.New(s.now.Tree), inline: map[*manifest.File]bool{},
		docs: map[*manifest.File][]manifest.Object{}, entries: map[*manifest.Node]*manifest.File{},
	}
	var notes findings
	keys := map[string]bool{}
	for _, o := range own {
		r.remove(o.Origin)
		r.remove(o.FluxPatch...)
		r.removeValuesFiles(o)
		notes.add(fluxV1Removed.At(o.Origin.File.Path, o.Origin.Node.Line, "%s %s is deleted", o.ID.Kind, o.ID))
		if inventory.IsFluxV1(o) {
			keys[o.Key()] = true
		}
		if d := s.now.FluxdIn(o); d != nil {
			removed.daemons = append(removed.daemons, d)
		}
	}
	removed.remote = r.removeRemoteBases(&notes)
	if len(notes) > 0 {
		notes = append(notes, unreadSources(s.now)...)
	}
	r.removePatches(own, &notes)
	r.edit()
	if problem := s.commit(r.editor, intent{removed: own}); problem != "" {
		s.add(cannotRemove.At("", 0, "%s", problem))
		return removedFluxds{}
	}
	s.Removed, s.findings = keys, append(s.findings, notes...)
	synced := slices.ContainsFunc(s.now.Objects, func(o *inventory.Object) bool { return fluxapi.IsKustomization(o.ID) })
	if !removed.none() && !s.repo.Config.Sync && !synced {
		s.add(nothingSyncs.At("", 0, "nothing in the repository takes its place"))
	}
	return removed
}

func (r *removal) remove(objects ...manifest.Object) {
	for _, o := range objects {
		if !slices.Contains(r.docs[o.File], o) {
			r.docs[o.File] = append(r.docs[o.File], o)
		}
	}
}

// removeValuesFiles deletes the files that a release of Flux v1 read by their URL, if nothing else names them.
func (r *removal) removeValuesFiles(o *inventory.Object) {
	if !fluxapi.IsLegacy(o.ID) {
		return
	}
	for _, ref := range legacy.Read(o.Read()).ValuesFrom {
		if f := r.repo.FileForURL(ref.URL); ref.URL != "" && f != nil && len(f.Objects()) == 0 && !r.repo.Graph.Lists(f.Path) &&
			path.Dir(f.Path) == path.Dir(o.Origin.File.Path) && !slices.Contains(r.deleted, f.Path) {
			r.deleted = append(r.deleted, f.Path)
		}
	}
}

// removeRemoteBases unlists the bases that install Flux v1, and reports whether one of them installs fluxd.
func (r *removal) removeRemoteBases(notes *findings) (fluxd bool) {
	for _, k := range r.repo.Graph.All {
		for _, item := range slices.Concat(k.List("resources"), k.List("bases")) {
			if program := inventory.RemoteFluxV1(item.Value); program != "" {
				r.entries[item], fluxd = k.File, fluxd || program == daemon.Fluxd
				notes.add(fluxV1Removed.At(k.File.Path, item.Line, "the base %s is no longer listed", rules.RedactURL(item.Value)))
			}
		}
	}
	return fluxd
}

// patchesOnly reports whether a patch, which changes the objects hits, is for nothing but Flux v1.
func patchesOnly(p *overlay.Patch, hits, own []*inventory.Object) bool {
	if len(hits) > 0 {
		return !slices.ContainsFunc(hits, func(o *inventory.Object) bool { return !slices.Contains(own, o) })
	}
	selects := func(o *inventory.Object) bool { return p.Selects(o.ID) || p.Selects(manifest.IDOf(o.Origin.Node)) }
	if p.Body.Deletes() && p.Target == nil && slices.ContainsFunc(own, selects) { // A deletion hits nothing that is left to see.
		return true
	}
	name := manifest.Str(p.Target, "name") + manifest.IDOf(p.Body.Node).Name
	return slices.Contains(remoteNames, name) && slices.ContainsFunc(p.Owner.Reach(), func(k *overlay.Kustomization) bool {
		return slices.ContainsFunc(k.Gaps, func(g overlay.Gap) bool { return inventory.RemoteFluxV1(g.Name) != "" })
	})
}

// isDead reports whether a patch can select nothing but legacy releases, and nothing unread may hold one.
func (r *removal) isDead(p *overlay.Patch) bool {
	group := manifest.IDOf(p.Body.Node).Group()
	if p.Target != nil {
		group = manifest.Str(p.Target, "group")
	}
	isLegacy := fluxapi.IsLegacyGroup(group) || manifest.Str(p.Target, "kind") == "FluxHelmRelease"
	editable := r.repo.Selects(p.Entry.File.Path) && !r.repo.IsReadOnly(p.Entry.File.Path) && !r.repo.IsReadOnly(p.Body.Path())
	unread := p.Owner.HasGap(overlay.Remote, overlay.Missing, overlay.Generator)
	return isLegacy && editable && !unread && !p.Body.Deletes() && p.Field != overlay.FieldTransformers && !p.Owner.IsComponent()
}

// removePatches deletes each patch that changes nothing but Flux v1, or that is for legacy releases.
func (r *removal) removePatches(own []*inventory.Object, notes *findings) {
	hits := releases.PatchHits(r.repo)
	stays, entryStays := map[*manifest.Node]bool{}, map[*manifest.Node]bool{}
	var going []*overlay.Patch
	for _, k := range r.repo.Graph.All {
		for _, p := range k.Patches {
			switch {
			case patchesOnly(p, hits[p], own):
				going = append(going, p)
			case len(hits[p]) == 0 && r.isDead(p):
				going = append(going, p)
				notes.add(leftoverRemoved.At(p.Entry.File.Path, p.Entry.Node.Line, "a patch for legacy releases is removed"))
			default:
				stays[p.Body.Node], entryStays[p.Entry.Node] = true, true
			}
		}
	}
	for _, p := range going {
		body := p.Body
		if !entryStays[p.Entry.Node] {
			r.entries[p.Entry.Node] = p.Entry.File
		}
		switch {
		case stays[body.Node] || (body.Host.Node != nil && !entryStays[p.Entry.Node]):
		case body.Host.Node != nil:
			r.editor.PatchDraft(body)
			r.inline[body.File] = true
			fallthrough
		default:
			r.remove(manifest.Object{File: body.File, Node: body.Node, Doc: slices.Index(body.File.Docs, body.Node)})
		}
	}
}

// edit deletes the files that are left with nothing, and whatever lists them.
func (r *removal) edit() {
	for f, docs := range r.docs {
		documents := len(slices.DeleteFunc(slices.Clone(f.Docs), manifest.IsNull))
		if len(docs) >= max(len(f.Objects()), documents) && !r.inline[f] && !r.isPatchFile(f) {
			r.deleted = append(r.deleted, f.Path)
			continue
		}
		for _, o := range docs {
			r.editor.Draft(f).Remove(o)
		}
	}
	for again := true; again; {
		again = false
		for _, k := range r.repo.Graph.All {
			if !slices.Contains(r.deleted, k.File.Path) && r.unlist(k) {
				r.deleted, again = append(r.deleted, k.File.Path), true
			}
		}
	}
	for _, name := range r.deleted {
		r.editor.Delete(name)
	}
	for item, f := range r.entries {
		if !slices.Contains(r.deleted, f.Path) {
			r.removeEntry(f, item)
		}
	}
}

// isPatchFile reports whether a .flux.yaml names a file that no kustomization lists. That file stays, even if empty.
func (r *removal) isPatchFile(f *manifest.File) bool {
	return !r.repo.Graph.Lists(f.Path) && slices.ContainsFunc(r.repo.Overlays, func(o *inventory.Overlay) bool { return o.FluxPatch == f })
}

// unlist takes what is deleted out of a kustomization, and reports whether it can go too. An overlay stays, as a
// cluster may sync its folder.
func (r *removal) unlist(k *overlay.Kustomization) (empty bool) {
	items, left := slices.Concat(k.List("resources"), k.List("bases"), k.List("components")), 0
	for _, item := range items {
		name, _ := r.repo.Tree.Resolve(path.Join(k.Dir, item.Value))
		if inner := r.repo.Graph.At(name); inner != nil {
			name = inner.File.Path
		}
		if slices.Contains(r.deleted, name) {
			r.entries[item] = k.File
		}
		if r.entries[item] == nil {
			left++
		}
	}
	generates := slices.ContainsFunc(manifest.Fields(k.Node), func(f manifest.Field) bool {
		return strings.Contains(strings.ToLower(f.Key.Value), "generator") || f.Key.Value == "helmCharts"
	})
	return len(items) > 0 && left == 0 && len(k.Users) > 0 && !k.IsComponent() && !generates
}

// removeEntry takes an item out of a top-level list. An empty list goes too, but for the resources.
func (r *removal) removeEntry(f *manifest.File, item *manifest.Node) {
	d := r.editor.Draft(f)
	for _, doc := range f.Docs {
		for _, field := range manifest.Fields(doc) {
			if !slices.Contains(field.Value.Content, item) {
				continue
			}
			list := d.Node(field.Value)
			list.Content = slices.DeleteFunc(list.Content, func(n *manifest.Node) bool { return n == d.Node(item) })
			if key := strings.ToLower(field.Key.Value); len(list.Content) == 0 && key != "resources" && key != "bases" {
				manifest.Take(d.Node(doc), field.Key.Value)
			}
		}
	}
}

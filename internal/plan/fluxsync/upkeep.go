package fluxsync

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
)

// earlierSync is a file of sync objects that is there already. The zero value stands for none. A cluster may hold its
// objects, and deleting a Kustomization that prunes deletes all that it applied, so their names and namespace stay.
type earlierSync struct {
	file                    *manifest.File
	sources, kustomizations []manifest.Object
}

func readEarlierSync(f *manifest.File) (e earlierSync) {
	if e.file = f; f == nil {
		return e
	}
	for _, o := range f.Objects() {
		if id := manifest.IDOf(o.Node); fluxapi.IsKustomization(id) {
			e.kustomizations = append(e.kustomizations, o)
		} else if id.Kind == fluxapi.GitRepository {
			e.sources = append(e.sources, o)
		}
	}
	return e
}

// main returns the ID of the first GitRepository, which is zero if there is none.
func (e earlierSync) main() manifest.ID {
	if len(e.sources) == 0 {
		return manifest.ID{}
	}
	return manifest.IDOf(e.sources[0].Node)
}

func (e earlierSync) objects() []manifest.Object { return slices.Concat(e.sources, e.kustomizations) }

// keepNames gives each path the name of the Kustomization that has it, or was written for it. The others keep their
// new names, as far as those are free.
func (s *clusterSync) keepNames() {
	kept, taken := map[*syncPath]bool{}, map[string]bool{}
	for _, p := range s.paths {
		spec := manifest.Map(s.pathField(p))
		for _, o := range s.earlier.kustomizations {
			name := manifest.IDOf(o.Node).Name
			samePath := path.Clean(manifest.Str(o.Node, "spec", "path")) == path.Clean(manifest.Str(spec, "path"))
			if !kept[p] && !taken[name] && !strings.HasSuffix(name, lateSuffix) && (samePath || edit.WasWritten(o.Node, spec, "path")) {
				p.name, kept[p], taken[name] = name, true, true
			}
		}
	}
	for _, o := range s.earlier.kustomizations { // One with no record cannot be pointed at another path.
		taken[manifest.IDOf(o.Node).Name] = taken[manifest.IDOf(o.Node).Name] || (!edit.IsRecorded(o.Node) && len(s.paths) > 1)
	}
	for _, p := range s.paths {
		for stem, n := p.name, 2; !kept[p] && taken[p.name]; n++ {
			p.name = fmt.Sprintf("%s-%d", stem, n)
		}
		taken[p.name] = true
	}
}

// keepUp brings the earlier file in line with the objects that would be written now. It returns nil if nothing changes.
func (s *clusterSync) keepUp(wanted []*manifest.Node) *manifest.File {
	f, editor := s.earlier.file, edit.New(s.now.Tree)
	if f.Err != nil || len(f.Docs) == 0 || edit.IsEncrypted(f) || s.now.Excludes(f.Path) {
		s.add(syncKept.At(s.file, 1, "the file cannot be edited"))
		return nil
	}
	if given := s.repo.Config.SourceNamespace; given != "" && given != s.namespace() {
		s.add(syncKept.At(s.file, 1, "they differ from what would be written for %s now, and stay in %s", s.Name, s.namespace()))
	}
	var found findings
	unwanted := s.earlier.objects()
	for _, n := range wanted {
		id, spec := manifest.IDOf(n), manifest.Get(n, "spec")
		i := slices.IndexFunc(unwanted, func(o manifest.Object) bool {
			return manifest.IDOf(o.Node).Kind == id.Kind && manifest.IDOf(o.Node).Name == id.Name
		})
		switch {
		case s.Assumed && (i < 0 || !sameSpec(unwanted[i].Node, spec)): // The earlier run may have known better.
			s.add(syncKept.At(s.file, 1, "they differ from what would be written for %s now", s.Name))
			return nil
		case i < 0:
			editor.Draft(f).Append(n)
			found.add(edit.GeneratedUpdated.At(s.file, 1, "%s %s is added", id.Kind, id))
			continue
		case edit.IsRecorded(unwanted[i].Node):
			found = append(found, editor.Refresh(s.now, unwanted[i], spec, s.assumedFields(unwanted[i].Node, spec)...)...)
		case !sameSpec(unwanted[i].Node, spec):
			found.add(edit.About(syncKept, unwanted[i], "differs from what would be written for %s now", s.Name))
		}
		unwanted = slices.Delete(unwanted, i, i+1)
	}
	if !s.Assumed {
		found = append(found, removeUnwanted(editor, unwanted)...)
	}
	changes, problems := editor.Print()
	if len(problems) > 0 {
		s.add(syncKept.At(s.file, problems[0].ReportLine, "the file cannot be edited without changing its meaning"))
		return nil
	}
	if s.findings = append(s.findings, found...); len(changes) == 0 {
		return nil
	}
	return changes[0].After
}

// sameSpec reports whether an object has a spec, apart from the pruning that the user is told to turn on.
func sameSpec(object, spec *manifest.Node) bool {
	own := manifest.Map(manifest.Fields(manifest.Get(object, "spec"))...)
	if prune := manifest.Get(spec, "prune"); prune != nil {
		manifest.Take(own, "prune")
		manifest.Set(own, "prune", prune)
	}
	return manifest.Equal(own, spec)
}

// fieldFlags holds the flags of fluxd that decide each field of a kind.
var fieldFlags = map[string]map[string][]string{
	fluxapi.GitRepository: {
		"interval": {"git-poll-interval"}, "timeout": {"git-timeout"}, "ref": {"git-branch"}, "secretRef": {"k8s-secret-name"},
		"verify": {"git-verify-signatures", "git-verify-signatures-mode"},
	},
	fluxapi.Kustomization: {"interval": {"sync-interval"}, "timeout": {"sync-timeout"}, "decryption": {"sops"}},
}

// assumedFields returns the fields that this run can only assume. The one that wrote them may have read the running fluxd.
func (s *clusterSync) assumedFields(object, wanted *manifest.Node) (fields []string) {
	given := map[string]bool{
		"ref":        s.repo.Config.GitBranch != "",
		"secretRef":  s.repo.Config.GitSecret != "" || !edit.WasWritten(object, wanted, "url"),
		"decryption": manifest.Get(wanted, "decryption") != nil,
	}
	for field, flags := range fieldFlags[manifest.IDOf(object).Kind] {
		if !given[field] && !s.Fluxd.Knows(flags...) {
			fields = append(fields, field)
		}
	}
	unbuilt := func(o *inventory.Overlay) bool { return o.Failed }
	if slices.ContainsFunc(s.Overlays, unbuilt) { // Its objects are not known, and fluxd may be among them.
		fields = append(fields, "patches", "dependsOn")
	}
	return fields
}

// removeUnwanted removes those of a file's objects that were generated and not edited, and the file once it is empty.
func removeUnwanted(editor *edit.Editor, unwanted []manifest.Object) (found findings) {
	var gone []manifest.Object
	for _, o := range slices.Backward(unwanted) { // The Kustomizations come last, and decide which sources stay.
		id := manifest.IDOf(o.Node)
		uses := func(other manifest.Object) bool {
			stays := !slices.Contains(gone, other)
			return stays && manifest.Str(editor.Draft(o.File).Node(other.Node), "spec", "sourceRef", "name") == id.Name
		}
		switch {
		case !edit.IsRecorded(o.Node):
			if fluxapi.IsKustomization(id) && strings.HasPrefix(id.Name, "flux-sync") {
				found.add(edit.About(syncKept, o, "would not be written now"))
			}
		case id.Kind == fluxapi.GitRepository && slices.ContainsFunc(o.File.Objects(), uses):
		case edit.IsEdited(o.Node):
			what := cmp.Or(manifest.Str(o.Node, "spec", "path"), "it")
			found.add(edit.About(edit.GeneratedKept, o, "was edited by hand, and the configuration no longer has %s", what)).Remedy =
				"If it prunes, turn that off in the cluster first, or all that it has applied is deleted with it. Then delete it."
		default:
			found.add(edit.About(edit.GeneratedRemoved, o, "is removed"))
			editor.Draft(o.File).Remove(o)
			if gone = append(gone, o); len(gone) == len(o.File.Objects()) {
				editor.Delete(o.File.Path)
			}
		}
	}
	return found
}

// removeUndeclared removes the sync objects of each cluster that the configuration no longer declares.
func (s *stage) removeUndeclared() {
	if c := s.repo.Config; !c.DeclaresClusters() || len(c.Select) > 0 || s.repo.Only != nil || s.repo.Live != nil {
		return
	}
	declared := s.now.SyncFilesOf(s.now.KnownClusters())
	for _, name := range inventory.SyncFiles(s.now.Tree) {
		if declared[name] || !s.now.Selects(name) || s.now.Excludes(name) || s.now.Graph.Lists(name) {
			continue
		}
		editor := edit.New(s.now.Tree)
		found := removeUnwanted(editor, readEarlierSync(s.now.Tree.Parse(name)).objects())
		if changes, problems := editor.Print(); len(problems) == 0 {
			s.Changes, s.findings = edit.Merge(s.Changes, changes), append(s.findings, found...)
		}
	}
}

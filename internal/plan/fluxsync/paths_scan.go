package fluxsync

import (
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/subset"
)

// scan reads a folder as kustomize-controller does, and hides from it what fluxd passed over.
func (s *pathReader) scan(dir string, overlays []*inventory.Overlay) *syncPath {
	p := &syncPath{dir: dir}
	seen := map[string]bool{}
	for _, name := range s.repo.Tree.FilesBelow(dir) {
		if s.repo.Tree.IsNested(name) {
			continue
		}
		folder := s.stopsAt(dir, name)
		k := s.repo.Graph.At(folder)
		i := slices.IndexFunc(overlays, func(o *inventory.Overlay) bool { return o.Root == k })
		switch ending := path.Ext(name); {
		case seen[folder], folder == inventory.SyncDir:
		case folder != "" && i >= 0:
			p.overlays, seen[folder] = append(p.overlays, overlays[i]), true
			s.checkUnlisted(folder)
		case folder != "":
			p.hidden, seen[folder] = append(p.hidden, folder+"/"), true
			if k != nil && len(k.Users) == 0 && !k.IsComponent() && !s.isChart(folder) && knowsClusters(s.repo) {
				s.add(inventory.SyncFileLeftOut.At(k.File.Path, 1, "this overlay defines what another in the same sync path does"))
			}
		case ending != ".yaml" && ending != ".yml":
		case ignoredByDefault(name):
			if knowsClusters(s.repo) && holdsOnlyObjects(s.repo.Tree.Parse(name)) { // fluxd applied it, so the source keeps it.
				p.files = append(p.files, name)
			}
		case s.isManifest(name):
			p.files = append(p.files, name)
		default:
			p.hidden = append(p.hidden, name)
		}
	}
	// What an overlay reads can be neither hidden from it nor applied a second time. It then gets a Kustomization of its own.
	needed := map[string]bool{}
	for _, file := range filesOf(overlays) {
		needed[file] = true
	}
	inside := filesOf(p.overlays)
	if slices.ContainsFunc(inside, func(file string) bool { return p.hides(file) || slices.Contains(p.files, file) }) {
		for _, o := range p.overlays {
			p.hidden = append(p.hidden, o.Root.Dir+"/")
		}
		p.overlays = nil
	}
	isNeeded := func(file string) bool { return needed[file] }
	p.hidden = append(p.hidden, subset.Where(p.files, isNeeded)...)
	p.files = slices.DeleteFunc(p.files, isNeeded)
	slices.Sort(p.hidden)
	return p
}

// stopsAt returns the first folder between dir and a file that is not read file by file, or "".
func (s *pathReader) stopsAt(dir, file string) (folder string) {
	for at := path.Dir(file); at != dir && at != "."; at = path.Dir(at) {
		if s.repo.Graph.At(at) != nil || s.isChart(at) || at == inventory.SyncDir {
			folder = at
		}
	}
	if s.isChart(dir) {
		return dir
	}
	return folder
}

func (s *pathReader) isChart(dir string) bool {
	t := s.repo.Tree
	return t.IsFile(path.Join(dir, "Chart.yaml")) && (t.IsFile(path.Join(dir, "values.yaml")) || t.IsDir(path.Join(dir, "templates")))
}

func ignoredByDefault(file string) bool {
	return slices.ContainsFunc(strings.Split(file, "/"), func(part string) bool {
		return part != config.FileName && slices.ContainsFunc(defaultIgnores, func(pattern string) bool {
			matches, _ := path.Match(strings.TrimSuffix(pattern, "/"), part) // The patterns are well formed.
			return matches
		})
	})
}

func holdsOnlyObjects(f *manifest.File) bool {
	return len(f.Objects()) > 0 && !slices.ContainsFunc(f.Objects(), func(o manifest.Object) bool {
		id := manifest.IDOf(o.Node)
		return id.APIVersion == "" || id.Name == ""
	})
}

// isManifest reports whether Kustomize should be given a file, and says so where something is lost either way.
func (s *pathReader) isManifest(name string) bool {
	f := s.repo.Tree.Parse(name)
	if s.previews && (f.Err != nil || slices.ContainsFunc(f.Docs, manifest.HasSOPS)) {
		return false
	}
	if f.Err != nil {
		s.add(inventory.SyncFileLeftOut.At(name, f.Err.Line, "it does not parse: %s", f.Err.Problem))
		return false
	}
	var stray *manifest.Node
	objects := 0
	for _, doc := range f.Docs {
		id := manifest.IDOf(doc)
		served := id.APIVersion != "" && !strings.HasSuffix(id.Group(), "config.k8s.io")
		switch {
		case manifest.IsNull(doc), manifest.IsMap(doc) && len(doc.Content) == 0:
		case strings.Contains(id.APIVersion+id.Kind+id.Name+id.Namespace, "ENC["):
			s.add(inventory.SyncFileLeftOut.At(name, doc.Line, "SOPS has encrypted its apiVersion, kind or metadata")).Remedy =
				"Encrypt it again with --encrypted-regex '^(data|stringData)$', and take it out of the GitRepository's `ignore`."
			return false
		case served && (strings.HasSuffix(id.Kind, "List") || (id.Kind != "" && id.Name != "")):
			objects++
		case stray == nil:
			stray = doc
		}
	}
	if stray != nil && objects > 0 {
		s.add(inventory.SyncWillFail.At(name, stray.Line, "this document is no Kubernetes object, and others in the file are"))
	} else if stray != nil && manifest.IDOf(stray).Kind != "" {
		s.add(inventory.SyncFileLeftOut.At(name, stray.Line, "its %s has no name, or is of no API that a cluster serves", manifest.IDOf(stray).Kind))
	}
	return stray == nil || objects > 0
}

// checkUnlisted reports the manifests that fluxd applied from below a kustomization that does not list them.
func (s *pathReader) checkUnlisted(dir string) {
	for _, name := range s.repo.Tree.FilesBelow(dir) {
		i, isRead := slices.BinarySearchFunc(s.repo.Files, name, func(f *manifest.File, name string) int {
			return strings.Compare(f.Path, name)
		})
		if !isRead {
			continue
		}
		f := s.repo.Files[i]
		if path.Ext(f.Path) == ".json" || s.repo.Graph.Lists(f.Path) || overlay.IsKustomization(f.Path) {
			continue
		}
		if len(f.Objects()) > 0 && s.repo.GenerationOf(dir) == nil {
			s.add(inventory.SyncFileLeftOut.At(f.Path, 1, "the kustomization in %s does not list it", dir)).Remedy =
				"List it there if it should be applied."
		}
	}
}

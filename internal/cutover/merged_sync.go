package cutover

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
)

var ruleSyncUnused = rules.Declare(rules.Rule{
	ID: "sync-objects-unused", Severity: warning,
	Title:  "None of the revision's sync objects fit this cluster",
	Why:    "They sync other paths than the cluster does, so they are not applied and fluxd goes on.",
	Remedy: "Write them with `migrate convert --sync --cluster`, or name the right file with --sync-file.",
})

// standsFor reports whether a Kustomization of a folder does the work of one of the cluster's sync paths.
func (v *view) standsFor(dir, syncPath string) bool {
	if tree.Within(dir, syncPath) || (v.repo.Tree.IsFile(syncPath) && path.Dir(syncPath) == dir) {
		return true
	}
	built := v.repo.GenerationOf(syncPath)
	return built != nil && slices.ContainsFunc(built.Roots, func(root *overlay.Kustomization) bool { return root.Dir == dir })
}

// unsynced returns a sync path that holds objects, and for which none of the folders stands. It is "" if there is none.
func (v *view) unsynced(dirs []string) string {
	for _, p := range v.repo.Clusters[0].Paths {
		holds := v.repo.GenerationOf(p) != nil || slices.ContainsFunc(v.objects, func(o *inventory.Object) bool {
			file, _ := o.Position()
			return tree.Within(file, p) && !inventory.IsFluxV1(o)
		})
		if holds && !slices.ContainsFunc(dirs, func(dir string) bool { return v.standsFor(dir, p) || tree.Within(p, dir) }) {
			return p
		}
	}
	return ""
}

// kustomizations returns those that take fluxd's place: the ones of the file that syncs all of this cluster's paths,
// and no others. Clusters that share a path each have such a file.
func (v *view) kustomizations(chosen string) ([]*inventory.Object, error) {
	byFile := map[string][]*inventory.Object{}
	for _, o := range v.repo.Objects {
		if o.ID.Group() == fluxapi.KustomizeGroup && o.ID.Kind == kustomization {
			file, _ := o.Position()
			byFile[file] = append(byFile[file], o)
		}
	}
	if chosen != "" {
		if found := byFile[path.Clean(chosen)]; found != nil {
			return found, nil
		}
		return nil, fmt.Errorf("--sync-file %s has no Kustomization in that revision; give a path from the repository's root", chosen)
	}
	var written, others []string
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		var dirs []string
		for _, o := range byFile[file] {
			dirs = append(dirs, pathOf(manifest.Str(o.Read(), "spec", "path"), v.repo.Tree))
		}
		foreign := slices.ContainsFunc(dirs, func(dir string) bool {
			return !slices.ContainsFunc(v.repo.Clusters[0].Paths, func(p string) bool { return v.standsFor(dir, p) })
		})
		switch {
		case foreign || v.unsynced(dirs) != "":
		case tree.Within(file, inventory.SyncDir):
			written = append(written, file)
		case v.byRef[refIn(byFile[file][0])] == byFile[file][0]:
			others = append(others, file)
		}
	}
	if written == nil {
		written = others
	}
	if len(written) > 1 {
		return nil, fmt.Errorf("%s each sync this cluster's paths; name the right one with --sync-file", rules.List(written))
	}
	return byFile[append(written, "")[0]], nil
}

// beside finds the source of a Kustomization: among the cluster's objects, or else in the same file or overlay.
func (m *merge) beside(k *inventory.Object, r Ref) *inventory.Object {
	for _, o := range m.view.repo.Objects {
		if refIn(o) == r && o.Origin.File == k.Origin.File && o.Overlay == k.Overlay {
			return o
		}
	}
	return m.view.byRef[r]
}

func (m *merge) planSync(ctx context.Context) error {
	all, err := m.view.kustomizations(m.SyncFile)
	if err != nil {
		return err
	}
	if len(all) == 0 && m.view.repo.Tree.IsDir(inventory.SyncDir) && running(m.journal.with(roleFluxd)) {
		m.raise(ruleSyncUnused, "no file in %s/ syncs just %s", inventory.SyncDir, rules.List(m.journal.Paths))
	}
	for _, k := range all {
		want, err := toApply(k)
		if err != nil {
			return err
		}
		live, err := m.get(ctx, refOf(want))
		if err != nil {
			return err
		}
		r := sourceOf(want, "spec", "sourceRef")
		liveSource, err := m.get(ctx, r)
		if err != nil {
			return err
		}
		followed := liveSource != nil && m.journal.Branch != "" && liveSource.GetAnnotations()[skipByFlux] != ""
		if live != nil && !followed && !slices.Contains(m.journal.Created, refOf(want)) {
			continue
		}
		if m.replaced = true; live == nil {
			_ = unstructured.SetNestedField(want.Object, false, "spec", "prune")
			m.syncs = append(m.syncs, want)
		} else {
			m.journal.enlist(live, roleKustomization, "")
		}
		defined := m.beside(k, r)
		if defined == nil && liveSource == nil {
			m.raise(ruleMissing, "%s, the source of %s, is neither in the cluster nor in %s", r, refOf(want), short(m.commit))
		}
		if defined == nil || slices.ContainsFunc(m.syncSources, func(o *object) bool { return refOf(o) == r }) {
			continue
		}
		source, err := toApply(defined)
		if err != nil {
			return err
		}
		if m.SyncBranch != "" {
			// Without the annotation, the Kustomization would point its own source back at the unmerged branch.
			_ = unstructured.SetNestedField(source.Object, map[string]any{"branch": m.SyncBranch}, "spec", "ref")
			_ = unstructured.SetNestedField(source.Object, "disabled", "metadata", "annotations", skipByFlux)
		}
		m.syncSources = append(m.syncSources, source)
	}
	return nil
}

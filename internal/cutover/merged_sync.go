package cutover

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
)

var ruleSyncUnused = rules.Declare(rules.Rule{
	ID: "sync-objects-unused", Severity: warning, Scope: clusterScope,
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
		if fluxapi.IsKustomization(o.ID) {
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
			dir, _ := kustomization.Folder(manifest.Str(o.Read(), "spec", "path"), v.repo.Tree)
			dirs = append(dirs, dir)
		}
		foreign := slices.ContainsFunc(dirs, func(dir string) bool {
			return !slices.ContainsFunc(v.repo.Clusters[0].Paths, func(p string) bool { return v.standsFor(dir, p) })
		})
		switch {
		case foreign || v.unsynced(dirs) != "":
		case tree.Within(file, inventory.SyncDir):
			written = append(written, file)
		case slices.Contains(byFile[file][0].Clusters, v.repo.Clusters[0]):
			others = append(others, file)
		}
	}
	if written == nil {
		written = others
	}
	switch len(written) {
	case 0:
		return nil, nil
	case 1:
		return byFile[written[0]], nil
	}
	return nil, fmt.Errorf("%s each sync this cluster's paths; name the right one with --sync-file", rules.List(written))
}

// sourceBeside finds the source of a Kustomization: in the same file or overlay, or else among the cluster's objects.
func (v *view) sourceBeside(k *inventory.Object, r ref) *inventory.Object {
	for _, o := range v.repo.Objects {
		if refIn(o) == r && o.Origin.File == k.Origin.File && o.Overlay == k.Overlay {
			return o
		}
	}
	return v.byRef[r]
}

func (m *merge) planSync(ctx context.Context) error {
	all, err := m.plan.chooseKustomizations()
	if err != nil {
		return err
	}
	for _, defined := range all {
		want, err := toApply(defined)
		if err != nil {
			return err
		}
		live, err := m.client.GetAll(ctx, kube.RefOf(want), sourceOf(want))
		if err != nil {
			return err
		}
		if err := m.plan.addKustomization(defined, want, live); err != nil {
			return err
		}
	}
	return nil
}

func (p *mergePlan) chooseKustomizations() ([]*inventory.Object, error) {
	all, err := p.merged.kustomizations(p.SyncFile)
	if err == nil && len(all) == 0 && p.merged.repo.Tree.IsDir(inventory.SyncDir) && p.journal.WasRunning(journal.Fluxd) {
		p.raise(ruleSyncUnused, "no file in %s/ syncs just %s", inventory.SyncDir, rules.List(p.journal.Paths))
	}
	return all, err
}

// addKustomization plans one that takes fluxd's place, and its source. live has the two as the cluster has them.
func (p *mergePlan) addKustomization(defined *inventory.Object, want *object, live kube.Snapshot) error {
	k, r := kube.RefOf(want), sourceOf(want)
	onMigrationBranch := live[r] != nil && p.journal.Branch != "" && live[r].GetAnnotations()[kube.SkipByFlux] != ""
	if live[k] != nil && !onMigrationBranch && !slices.Contains(p.journal.Created, k) {
		return nil
	}
	p.replacesFluxd = true
	if live[k] == nil {
		_ = unstructured.SetNestedField(want.Object, false, "spec", "prune")
		p.newKustomizations = append(p.newKustomizations, want)
	} else {
		p.journal.AddController(live[k], journal.Kustomization, "")
	}
	definedSource := p.merged.sourceBeside(defined, r)
	if definedSource == nil && live[r] == nil {
		p.raise(ruleMissing, "%s, the source of %s, is neither in the cluster nor in %s", r, k, short(p.commit))
	}
	if definedSource == nil || slices.Contains(kube.RefsOf(p.sources), r) {
		return nil
	}
	source, err := toApply(definedSource)
	if err != nil {
		return err
	}
	if p.SyncBranch != "" {
		// Without the annotation, the Kustomization would point its own source back at the unmerged branch.
		_ = unstructured.SetNestedField(source.Object, map[string]any{"branch": p.SyncBranch}, "spec", "ref")
		_ = unstructured.SetNestedField(source.Object, "disabled", "metadata", "annotations", kube.SkipByFlux)
	}
	p.sources = append(p.sources, source)
	return nil
}

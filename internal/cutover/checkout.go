package cutover

import (
	"encoding/json"
	"fmt"
	"slices"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
)

var ruleUnbuilt = rules.Declare(rules.Rule{
	ID: "sync-path-not-built", Severity: blocker, Scope: clusterScope,
	Title:  "An overlay of this cluster does not build",
	Why:    "What it defines is not known.",
	Remedy: "Make `kustomize build` succeed in that folder.",
})

// view is what this cluster applies of one state of the repository.
type view struct {
	repo    *inventory.Repository
	objects []*inventory.Object
	byRef   map[ref]*inventory.Object
	// state says how Kustomizations apply the objects.
	state *kustomization.State
}

func refIn(o *inventory.Object) ref {
	return ref{Group: o.ID.Group(), Kind: o.ID.Kind, Namespace: o.Namespace(), Name: o.ID.Name}
}

// view reads a tree with the journal's paths, and as the cluster's Kustomizations will apply it.
func (c *command) view(t *tree.Tree) (*view, error) {
	settings := c.Checkout.Config
	settings.Clusters, settings.DefaultNamespace = nil, c.journal.DefaultNamespace
	settings.SetSyncPaths(c.journal.Paths)
	repo, err := inventory.New(t, settings, c.Checkout.Paths)
	if err != nil {
		return nil, err
	}
	v := newView(repo, kustomization.Unapplied(repo))
	if c.syncs != nil {
		v = newView(repo, kustomization.ApplyIn(repo, c.syncs.cluster(v, c.SyncFile)))
		c.secrets = append(c.secrets, v.state.Secrets()...)
	}
	for _, o := range v.objects {
		if other := v.byRef[refIn(o)]; other != o && fluxapi.IsFluxV2Group(o.ID.Group()) {
			file, line := o.Position()
			otherFile, otherLine := other.Position()
			return nil, fmt.Errorf("%s:%d and %s:%d both define %s for this cluster; remove one, or narrow --sync-path",
				file, line, otherFile, otherLine, refIn(o))
		}
	}
	for _, o := range repo.Clusters[0].Overlays {
		if o.Failed {
			c.add(ruleUnbuilt.At(o.Root.File.Path, 1, "%s does not build", o.Root.Dir))
		}
	}
	return v, nil
}

func newView(repo *inventory.Repository, state *kustomization.State) *view {
	v := &view{repo: repo, state: state, byRef: map[ref]*inventory.Object{}}
	for _, o := range state.Objects {
		if slices.Contains(o.Clusters, repo.Clusters[0]) {
			v.objects, v.byRef[refIn(o)] = append(v.objects, o), o
		}
	}
	return v
}

func (v *view) definesAny(refs ...ref) bool {
	return slices.ContainsFunc(refs, func(r ref) bool { return v.byRef[r] != nil })
}

// legacyReleases returns the legacy objects by the Helm release that each stands for.
func (v *view) legacyReleases() map[identity]*inventory.Object {
	all := map[identity]*inventory.Object{}
	for _, o := range v.objects {
		if !fluxapi.IsLegacy(o.ID) {
			continue
		}
		if u, err := toApply(o); err == nil {
			all[legacyIdentity(u)] = o
		}
	}
	return all
}

// toApply returns an object of the repository as it is sent to the server.
func toApply(o *inventory.Object) (*object, error) {
	raw, err := json.Marshal(manifest.Data(o.Read()))
	u := &object{}
	if err != nil || u.UnmarshalJSON(raw) != nil {
		file, line := o.Position()
		return nil, fmt.Errorf("%s:%d: %s is no valid object", file, line, refIn(o))
	}
	u.SetNamespace(o.Namespace())
	delete(u.Object, "status")
	return u, nil
}

// asRepository reads a live object as the only one of a repository.
func asRepository(live *object) *inventory.Repository {
	raw, _ := manifest.JSON(live) // It came from JSON.
	return inventory.FromStream(raw, config.Config{})
}

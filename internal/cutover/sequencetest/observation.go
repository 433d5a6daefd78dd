package sequencetest

import (
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/tiller"
)

// observation is the cluster between two steps.
type observation struct {
	journal        *journal.Journal
	deployments    kube.Snapshot
	kustomizations []*kube.Object
	fluxdHasPod    bool
	gitIsDown      bool
	releases       map[string]*releaseState
}

// releaseState has nil for each object that does not exist.
type releaseState struct {
	legacy, helmRelease, configMap *kube.Object
	// helm3 and helm2 are each Helm's revisions, oldest first.
	helm3, helm2 []*release.Release
}

// revisions are those that the operator goes on from.
func (r *releaseState) revisions() []*release.Release {
	if len(r.helm2) > 0 {
		return r.helm2
	}
	return r.helm3
}

func (s *sequence) get(r kube.Ref) *kube.Object {
	o, err := s.client.Get(s.t.Context(), r)
	s.must(err)
	return o
}

func (s *sequence) list(kinds ...kube.Kind) []*kube.Object {
	all, err := s.client.List(s.t.Context(), kinds...)
	s.must(err)
	return all
}

func (s *sequence) readJournal() *journal.Journal {
	j, err := (&journal.Store{Client: s.client, Namespace: fluxNamespace}).Load(s.t.Context())
	s.must(err)
	return j
}

var legacyKind = kube.Kind{Group: "helm.fluxcd.io", Kind: "HelmRelease"}

func (s *sequence) observe() observation {
	o := observation{journal: s.readJournal(), kustomizations: s.list(kube.Kustomization), releases: map[string]*releaseState{}}
	o.deployments, o.gitIsDown = kube.Snapshot{}, s.gitIsDown
	for _, d := range s.list(kube.Deployment) {
		o.deployments[kube.RefOf(d)] = d
	}
	if d := o.deployments[fluxd]; d != nil {
		pods, err := s.client.PodsOf(s.t.Context(), d)
		s.must(err)
		o.fluxdHasPod = len(pods) > 0
	}
	helm3 := s.readRevisions(cluster.Secrets, cluster.OwnedByHelm, tiller.DecodeV3)
	helm2 := s.readRevisions(cluster.ConfigMaps, cluster.OwnedByTiller, tiller.Decode)
	for _, name := range append(slices.Concat(s.Rounds...), s.Staying...) {
		o.releases[name] = &releaseState{
			legacy:      s.get(kube.NewRef(legacyKind, "shop", name)),
			helmRelease: s.get(kube.NewRef(kube.HelmRelease, "shop", name)),
			configMap:   s.get(kube.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "shop-" + name}),
			helm3:       helm3["shop-"+name], helm2: helm2["shop-"+name],
		}
	}
	return o
}

// readRevisions returns one Helm's, by the release's name.
func (s *sequence) readRevisions(
	driver cluster.Driver, selector string, decode func([]byte) (*release.Release, error),
) map[string][]*release.Release {
	all := map[string][]*release.Release{}
	query := cluster.Query{Store: cluster.Store{Driver: driver}, Selector: selector}
	s.must(s.client.Records(s.t.Context(), query, func(record cluster.Record) error {
		r, err := decode(record.Payload)
		if err == nil {
			all[r.Name] = append(all[r.Name], r)
		}
		return err
	}))
	for _, revisions := range all {
		slices.SortFunc(revisions, func(a, b *release.Release) int { return a.Version - b.Version })
	}
	return all
}

func (o observation) in(phases ...journal.Phase) bool {
	return slices.Contains(phases, o.journal.Phase)
}

func isOn(controller *kube.Object) bool { return controller != nil && kube.Replicas(controller) > 0 }

func (o observation) operatorRuns() bool { return isOn(o.deployments[operator]) }

func (o observation) syncRuns() bool {
	return isOn(o.deployments[fluxd]) || slices.ContainsFunc(o.kustomizations, isOn)
}

func (o observation) syncIsDown() bool { return !o.syncRuns() && !o.fluxdHasPod }

// fluxIsUp also asks that it can reach Git.
func (o observation) fluxIsUp() bool {
	return !o.gitIsDown && !slices.ContainsFunc(fluxControllers, func(name string) bool {
		return !isOn(o.deployments[kube.NewRef(kube.Deployment, fluxNamespace, name)])
	})
}

func (o observation) names() []string { return slices.Sorted(maps.Keys(o.releases)) }

// lost names the releases whose objects are gone.
func (o observation) lost() []string {
	return slices.DeleteFunc(o.names(), func(name string) bool { return o.releases[name].configMap != nil })
}

// hasPending reports whether a helm-controller that was stopped has left an upgrade unfinished.
func (o observation) hasPending() bool {
	return slices.ContainsFunc(o.names(), func(name string) bool {
		return slices.ContainsFunc(o.releases[name].helm3, func(r *release.Release) bool { return r.Info.Status.IsPending() })
	})
}

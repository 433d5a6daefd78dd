package cutover

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tiller"
)

// runBackup is the file of --from-backup, without the content of its records.
type runBackup struct {
	// journal is nil in a backup of the first release of migrate.
	journal *object
	legacy  map[ref]*object
	// objects are the legacy objects and the controllers, in the file's order.
	objects []*object
	// histories are by the release's name.
	histories kube.Histories
}

func (b *runBackup) add(o *object) {
	switch r := kube.RefOf(o); {
	case journal.IsJournal(o):
		b.journal = o
	case r.Group == "":
		b.addRecord(o)
	case fluxapi.IsLegacyGroup(r.Group):
		b.legacy[r], b.objects = o, append(b.objects, o)
	default:
		b.objects = append(b.objects, o)
	}
}

// addRecord assumes the order of the file, which is that of the revisions.
func (b *runBackup) addRecord(o *object) {
	labels := o.GetLabels()
	store := cluster.Store{Namespace: o.GetNamespace(), Driver: cluster.ConfigMaps}
	if o.GetKind() == kube.Secret.Kind {
		store.Driver = cluster.Secrets
	}
	name, version, entry := labels["NAME"], labels["VERSION"], cluster.Entry{Key: o.GetName(), Status: tiller.Status(labels["STATUS"])}
	if labels["owner"] == "helm" {
		name, version, entry.Status = labels["name"], labels["version"], release.Status(labels["status"])
	}
	entry.Version, _ = strconv.Atoi(version) // As in the cluster, a record with no number has version 0.
	h := historyIn(b.histories, name, store)
	if h == nil {
		h = &cluster.History{Store: store, Name: name}
		b.histories[name] = append(b.histories[name], h)
	}
	h.Entries = append(h.Entries, entry)
}

// historyIn returns nil if the store has no records of the release.
func historyIn(all kube.Histories, name string, store cluster.Store) *cluster.History {
	if i := slices.IndexFunc(all[name], func(h *cluster.History) bool { return h.Store == store }); i >= 0 {
		return all[name][i]
	}
	return nil
}

func helm3Store(e *journal.Entry) cluster.Store {
	return cluster.Store{Namespace: e.Storage, Driver: cluster.Secrets}
}

// openBackup reads the file of --from-backup, and takes the journal from it if the cluster has lost its own.
func (s *session) openBackup(ctx context.Context) error {
	if s.FromBackup == "" {
		return nil
	}
	s.backup = &runBackup{legacy: map[ref]*object{}, histories: kube.Histories{}}
	if err := s.readOwnBackup(ctx, s.backup.add); err != nil || s.journal.Phase != journal.NotStarted {
		return err
	}
	if s.backup.journal == nil && len(s.backup.legacy) == 0 {
		return fmt.Errorf("the cluster has no journal, and %s is not the backup of a run; give the newest one of `migrate cutover run`",
			s.FromBackup)
	}
	helmReleases, err := s.client.List(ctx, kube.HelmRelease)
	if err != nil {
		return err
	}
	if s.backup.journal == nil {
		s.backup.rebuild(s.journal, helmReleases)
	} else if s.journal, err = journal.FromObject(s.backup.journal); err != nil {
		return err
	}
	// The backup is from before the first step, so any release may have taken any step.
	s.journal.Phase = journal.HandingOver
	for _, e := range s.journal.Releases {
		e.State = journal.Adopting
	}
	s.say("The cluster has no journal, so the one of %s is used.", s.FromBackup)
	return nil
}

// rebuild fills in a journal from the objects of a backup that has none. It takes the cluster's HelmReleases.
func (b *runBackup) rebuild(j *journal.Journal, helmReleases []*object) {
	j.Round = 1
	for _, o := range b.objects {
		switch r := kube.RefOf(o); {
		case b.legacy[r] != nil:
			b.rebuildEntry(j, o, helmReleases)
		case isKustomization(o):
			j.AddController(o, journal.Kustomization, "")
		case slices.ContainsFunc(containersOf(o), isFluxd):
			j.AddController(o, journal.Fluxd, fluxdOf(o).branch())
		case r.GroupKind() == kube.Deployment:
			j.AddController(o, journal.Operator, "")
		}
	}
}

func isFluxd(c daemon.Container) bool {
	program, _ := c.Program()
	return program == daemon.Fluxd || c.Flags.Has("git-url")
}

func (b *runBackup) rebuildEntry(j *journal.Journal, legacy *object, helmReleases []*object) {
	id := legacyIdentity(legacy)
	i := slices.IndexFunc(j.Releases, func(e *journal.Entry) bool { return entryIdentity(e) == id })
	if i < 0 {
		i = len(j.Releases)
		j.Releases = append(j.Releases, &journal.Entry{
			Namespace: legacy.GetNamespace(), Name: legacy.GetName(), Helm: id.name, Storage: id.namespace,
		})
	}
	e := j.Releases[i]
	e.Legacy, e.Synced = append(e.Legacy, kube.RefOf(legacy)), e.Synced || kube.SyncedByFluxd(legacy)
	for _, o := range helmReleases {
		if other, local := localIdentity(o); local && other == id {
			e.Namespace, e.Name = o.GetNamespace(), o.GetName()
		}
	}
	for _, h := range b.histories[e.Helm] {
		if !isHelm3(h) {
			e.Tiller, e.Before = &h.Store, h.Latest().Version
		} else if h.Store == helm3Store(e) {
			e.Tiller, e.Before = nil, h.Latest().Version
			break
		}
	}
}

// requireNothingStopped keeps a rollback from saying that all is well, when only the journal is gone.
func (s *session) requireNothingStopped(ctx context.Context) error {
	held, err := s.heldControllers(ctx)
	if len(held) > 0 {
		return fmt.Errorf("%s was stopped by a hand-over, whose journal is not in %s; "+
			"pass the run's backup as --from-backup, or its --journal-namespace", kube.RefOf(held[0]), s.Namespace)
	}
	return err
}

// heldControllers returns each fluxd and operator that some hand-over has stopped.
func (s *session) heldControllers(ctx context.Context) ([]*object, error) {
	deployments, err := s.listIfAllowed(ctx, kube.Deployment)
	isOld := func(c daemon.Container) bool { return mayBeOperator(c) || isFluxd(c) }
	return subset.Where(deployments, func(o *object) bool { return isHeld(o) && slices.ContainsFunc(containersOf(o), isOld) }), err
}

package cutover

import (
	"context"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
)

// helmReleaseState says what comes next in deleting a HelmRelease. Deleting an active one uninstalls its release.
type helmReleaseState string

const (
	helmReleaseGone      helmReleaseState = "gone"
	helmReleaseActive    helmReleaseState = "active"
	helmReleaseSuspended helmReleaseState = "suspended"
	helmReleaseDeleting  helmReleaseState = "deleting"
)

func helmReleaseStateOf(o *object) helmReleaseState {
	switch {
	case o == nil:
		return helmReleaseGone
	case o.GetDeletionTimestamp() != nil:
		return helmReleaseDeleting
	case kube.Suspended(o):
		return helmReleaseSuspended
	}
	return helmReleaseActive
}

// deleteKeepingRelease suspends a HelmRelease, and deletes it in the very version that was seen suspended.
func (s *session) deleteKeepingRelease(ctx context.Context, r ref) error {
	return s.client.AwaitObject(ctx, r, func(o *object) (waitingFor string, err error) {
		if helmReleaseStateOf(o) == helmReleaseActive {
			if err := s.suspend(ctx, r); err != nil {
				return "", err
			}
			if o, err = s.client.Get(ctx, r); o == nil {
				return "", err
			}
		}
		if helmReleaseStateOf(o) == helmReleaseSuspended {
			err = s.client.DeleteIfUnchanged(ctx, o)
		}
		return "helm-controller to let " + r.String() + " go", err
	})
}

func (s *session) suspend(ctx context.Context, r ref) error {
	return s.client.Patch(ctx, r, kube.Fields{"suspend": true}, nil)
}

// historyOf returns a release's records as they are now, in Tiller's store or else Helm v3's. It is nil if there are none.
func (s *session) historyOf(ctx context.Context, e *journal.Entry, tiller *cluster.Store) (*cluster.History, error) {
	store, selector := cluster.Store{Namespace: e.Storage, Driver: cluster.Secrets}, cluster.OwnedByHelm+",name="+e.Helm
	if tiller != nil {
		store, selector = *tiller, cluster.OwnedByTiller+",NAME="+e.Helm
	}
	all, err := s.client.Histories(ctx, selector, store.Namespace, store.Driver)
	if len(all[e.Helm]) == 0 {
		return nil, err
	}
	return all[e.Helm][0], nil
}

// hasDeployed takes nil for a release with no records.
func hasDeployed(h *cluster.History) bool {
	return h != nil && slices.ContainsFunc(h.Entries, func(e cluster.Entry) bool { return e.Status == release.StatusDeployed })
}

// forgetUninstalled drops from the journal a release that someone removed before the operator had stopped. It could
// be neither adopted nor given back.
func (s *session) forgetUninstalled(ctx context.Context) error {
	var kept []*journal.Entry
	for _, e := range s.journal.Releases {
		gone, err := s.wasUninstalled(ctx, e)
		if err != nil {
			return err
		}
		if gone {
			s.say("%s was uninstalled before its turn, and is left out.", e.Key())
		} else {
			kept = append(kept, e)
		}
	}
	s.journal.Releases = kept
	return nil
}

func (s *session) wasUninstalled(ctx context.Context, e *journal.Entry) (bool, error) {
	if e.State != journal.Pending {
		return false, nil
	}
	for _, r := range e.Legacy {
		if o, err := s.client.Get(ctx, r); o != nil || err != nil {
			return false, err
		}
	}
	h, err := s.historyOf(ctx, e, nil)
	if h == nil && err == nil && e.Tiller != nil {
		h, err = s.historyOf(ctx, e, e.Tiller)
	}
	return !hasDeployed(h), err
}

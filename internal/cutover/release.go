package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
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
	case !kube.Suspended(o):
		return helmReleaseActive
	case o.GetDeletionTimestamp() != nil:
		return helmReleaseDeleting
	}
	return helmReleaseSuspended
}

// helmControllerGrace is how long a helm-controller that is up gets to finish with a deleted HelmRelease.
const helmControllerGrace = 15 * time.Second

// deleteKeepingReleases suspends HelmReleases, and deletes each in the very version that was seen suspended. It works
// without helm-controller.
func (s *session) deleteKeepingReleases(ctx context.Context, refs ...ref) error {
	if len(refs) == 0 {
		return nil
	}
	deployments, err := s.listIfAllowed(ctx, kube.Deployment)
	if err != nil {
		return err
	}
	down, deleted := isDown(deployments, "helm-controller"), map[ref]time.Time{}
	return s.client.Await(ctx, helmControllerGrace, func() (string, error) {
		var left []ref
		for _, r := range refs {
			o, err := s.suspendAndDelete(ctx, r)
			if o != nil && deleted[r].IsZero() {
				deleted[r] = time.Now()
			}
			if helmReleaseStateOf(o) == helmReleaseDeleting && (down || time.Since(deleted[r]) > helmControllerGrace) {
				err = s.finalizeHelmRelease(ctx, o, down)
			}
			if err != nil {
				return "", err
			}
			if o != nil {
				left = append(left, r)
			}
		}
		if refs = left; len(left) == 0 {
			return "", nil
		}
		return "helm-controller to let " + left[0].String() + " go; if it hangs, scale it to 0", nil
	})
}

// suspendAndDelete returns the HelmRelease as it was last seen, or nil.
func (s *session) suspendAndDelete(ctx context.Context, r ref) (*object, error) {
	o, err := s.client.Get(ctx, r)
	if helmReleaseStateOf(o) == helmReleaseActive {
		if err := s.suspend(ctx, r); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		o, err = s.client.Get(ctx, r)
	}
	if helmReleaseStateOf(o) == helmReleaseSuspended {
		err = s.client.DeleteIfUnchanged(ctx, o)
	}
	return o, err
}

// finalizeHelmRelease does all that helm-controller does for a suspended one. It leaves an upgrade in flight to end first.
func (s *session) finalizeHelmRelease(ctx context.Context, o *object, controllerIsDown bool) error {
	if id, _ := localIdentity(o); !controllerIsDown {
		history, err := s.historyOf(ctx, &journal.Entry{Helm: id.name, Storage: id.namespace}, nil)
		if err != nil || (history != nil && history.Latest().Status.IsPending()) {
			return err
		}
	}
	return s.client.RemoveFluxFinalizer(ctx, o)
}

// inlineChartOf names the HelmChart that helm-controller makes for a HelmRelease. From Flux 2.2, that outlives a suspended one.
func inlineChartOf(hr *object) (chart ref, ok bool) {
	source := kube.SourceOf(hr, "spec", "chart", "spec", "sourceRef")
	chart = ref{Group: source.Group, Kind: fluxapi.HelmChart, Namespace: source.Namespace, Name: hr.GetNamespace() + "-" + hr.GetName()}
	return chart, source.Name != ""
}

func (s *session) suspend(ctx context.Context, r ref) error {
	return s.client.Patch(ctx, r, kube.Fields{"suspend": true}, nil)
}

// historyOf returns a release's records as they are now, in Tiller's store or else Helm v3's. It is nil if there are none.
func (s *session) historyOf(ctx context.Context, e *journal.Entry, tiller *cluster.Store) (*cluster.History, error) {
	store, selector := helm3Store(e), cluster.OwnedByHelm+",name="+e.Helm
	if tiller != nil {
		store, selector = *tiller, cluster.OwnedByTiller+",NAME="+e.Helm
	}
	all, err := s.client.Histories(ctx, selector, store.Namespace, store.Driver)
	if len(all[e.Helm]) == 0 {
		return nil, err
	}
	return all[e.Helm][0], nil
}

// allHistories reads the records' metadata of both Helms at once. A request for one release costs the server as much.
func (s *session) allHistories(ctx context.Context) (helm2, helm3 kube.Histories, err error) {
	if helm2, err = s.client.Histories(ctx, cluster.OwnedByTiller, "", cluster.TillerDrivers...); err != nil {
		return nil, nil, err
	}
	helm3, err = s.client.Histories(ctx, cluster.OwnedByHelm, "", cluster.Secrets)
	return helm2, helm3, err
}

func isHelm3(h *cluster.History) bool {
	return strings.HasPrefix(h.Latest().Key, "sh.helm.release.v1.")
}

// isLost takes Helm v3's records of a release that had a deployed revision there.
func isLost(h *cluster.History) bool {
	return h == nil || h.Latest().Status == release.StatusUninstalled || h.Latest().Status == release.StatusUninstalling
}

var ruleAdoptedGone = rules.Declare(rules.Rule{
	ID: "adopted-release-gone", Severity: blocker,
	Title: "A release has been uninstalled since Flux v2 adopted it",
	Why:   "The sync of the merge would install it anew, with none of its data.",
	Remedy: "`migrate cutover rollback --from-backup FILE` creates its objects and records again. " +
		"To let Flux v2 install it, pass --allow NAMESPACE/NAME.",
})

// checkStillInstalled takes Helm v3's records. Those of a new install, or from the backup, end before the adopting revision.
func (c *command) checkStillInstalled(helm3 kube.Histories) {
	for _, e := range c.journal.Releases {
		h := historyIn(helm3, e.Helm, helm3Store(e))
		if e.IsAdopted() && (isLost(h) || h.Latest().Version < e.After) && !c.allows(e.Key()) {
			c.raiseFor(e, ruleAdoptedGone, "%s has been uninstalled from %s", e.Helm, e.Storage)
		}
	}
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
			s.say("%s was uninstalled before its turn, and is left out.%s", e.Key(), staleCopyAdvice(e))
		} else {
			kept = append(kept, e)
		}
	}
	s.journal.Releases = kept
	return nil
}

func staleCopyAdvice(e *journal.Entry) string {
	if e.ConvertedFrom() == nil {
		return ""
	}
	return fmt.Sprintf(" If its objects are gone too, delete any copy of its history: `kubectl -n %s delete secrets -l owner=helm,name=%s`.",
		e.Storage, e.Helm)
}

// wasUninstalled goes by Tiller's records if the release is Tiller's. Helm v3 may have a copy from before the uninstall.
func (s *session) wasUninstalled(ctx context.Context, e *journal.Entry) (bool, error) {
	tiller := e.ConvertedFrom()
	if e.State != journal.Pending || (tiller != nil && !s.client.Reads(*tiller)) {
		return false, nil
	}
	for _, r := range append(slices.Clone(e.Legacy), e.Ref()) {
		if o, err := s.client.Get(ctx, r); o != nil || err != nil {
			return false, err
		}
	}
	h, err := s.historyOf(ctx, e, tiller)
	return !hasDeployed(h), err
}

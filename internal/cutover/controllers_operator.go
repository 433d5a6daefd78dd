package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

var ruleLeftPending = rules.Declare(rules.Rule{
	ID: "release-left-pending", Severity: warning,
	Title:  "A legacy release was in the middle of an operation when the operator stopped",
	Why:    "Its objects may be half upgraded, and the operator leaves a pending release alone.",
	Remedy: "Look at `helm history`. If the revision is still pending, `helm rollback` to the deployed one.",
})

func containersOf(deployment *object) (all []daemon.Container) {
	var d appsv1.Deployment
	_ = kube.Decode(deployment, &d) // The server has checked it.
	for _, c := range d.Spec.Template.Spec.Containers {
		all = append(all, daemon.Read(c))
	}
	return all
}

// mayBeOperator also goes by flags, which a private image keeps.
func mayBeOperator(c daemon.Container) bool {
	program, _ := c.Program()
	flags := []string{
		"allow-namespace", "charts-sync-interval", "enabled-helm-versions", "git-charts-path", "git-default-ref",
		"helm-repository-import", "log-release-diffs", "update-chart-deps",
	}
	return program == daemon.Operator || (program == "" && slices.ContainsFunc(flags, c.Flags.Has))
}

// mayWatch takes a Deployment for an operator's. Only a flag that plainly names another namespace keeps it from an object.
func mayWatch(deployment, legacy *object) bool {
	containers := containersOf(deployment)
	if operators := subset.Where(containers, mayBeOperator); len(operators) > 0 {
		containers = operators
	}
	return slices.ContainsFunc(containers, func(c daemon.Container) bool {
		only := c.Flags.Value("allow-namespace")
		return only == "" || only == legacy.GetNamespace()
	})
}

// runningTillers counts one that will start with a controller, as its sidecar, and none whose pod does not come up.
func (c *command) runningTillers(all []cluster.Tiller) []cluster.Tiller {
	return subset.Where(all, func(t cluster.Tiller) bool {
		d := t.Deployment
		if d == nil {
			return false
		}
		starts := func(other journal.Controller) bool { return other.Ref == kube.RefOf(d) && other.Replicas > 0 }
		isBroken := kube.Int(d, "status", "unavailableReplicas") > 0 && kube.Int(d, "status", "availableReplicas") == 0
		return slices.ContainsFunc(c.journal.Controllers, starts) || (kube.Replicas(d) > 0 && !isBroken)
	})
}

// checkOperatorsStart warns of each operator that the hand-over stops, and that would not get to work again.
func (c *command) checkOperatorsStart(operators []cluster.Operator, tillers []cluster.Tiller) {
	for _, o := range operators {
		warning, waits := o.CheckTiller(c.runningTillers(tillers))
		if waits && slices.Contains(c.journal.Refs(journal.Operator), kube.RefOf(o.Deployment)) {
			c.add(warning)
		}
	}
}

// strangers returns the Deployments and StatefulSets that look like an operator and may run, and that the hand-over does not stop.
func (c *command) strangers(workloads []*object) []*object {
	return subset.Where(workloads, func(o *object) bool {
		r, state := kube.RefOf(o), controllerStateOf(o)
		known := slices.Contains(c.journal.Refs(journal.Operator), r) || slices.Contains(c.journal.NotOperators, r)
		return !known && state != controllerScaledDown && slices.ContainsFunc(containersOf(o), mayBeOperator)
	})
}

// requireNoStranger notices an operator that has come since the plan.
func requireNoStranger(strangers []*object, legacy *object) error {
	for _, o := range strangers {
		if mayWatch(o, legacy) {
			return fmt.Errorf("%s may be a Helm Operator, and would answer the deletion of %s by uninstalling; scale it to 0",
				kube.RefOf(o), kube.RefOf(legacy))
		}
	}
	return nil
}

// longestOperation is the age from which a pending revision counts as abandoned. The operator's default timeout is a third of it.
const longestOperation = 15 * time.Minute

// pendingRevision is the newest revision of a legacy release, whose operation has not ended.
type pendingRevision struct {
	history *cluster.History
	began   time.Time
}

func (p pendingRevision) String() string {
	latest := p.history.Latest()
	return fmt.Sprintf("revision %d of %s in %s is %s", latest.Version, p.history.Name, p.history.Store, latest.Status)
}

// pendingRevisions looks at the releases of all legacy objects, since the operator stops for all of them.
func (s *session) pendingRevisions(ctx context.Context) (all []pendingRevision, err error) {
	const helm3, helm2 = ",status in (pending-install,pending-upgrade,pending-rollback)",
		",STATUS in (PENDING_INSTALL,PENDING_UPGRADE,PENDING_ROLLBACK)"
	for _, q := range []cluster.Query{
		{Store: cluster.Store{Driver: cluster.Secrets}, Selector: cluster.OwnedByHelm + helm3},
		{Store: cluster.Store{Driver: cluster.Secrets}, Selector: cluster.OwnedByTiller + helm2},
		{Store: cluster.Store{Driver: cluster.ConfigMaps}, Selector: cluster.OwnedByTiller + helm2},
		{Store: cluster.Store{Driver: cluster.SQL}, Selector: cluster.OwnedByTiller + helm2},
	} {
		began := map[*cluster.History]time.Time{}
		found, err := cluster.Index(ctx, s.client.Live, q.Store, q.Selector, func(h *cluster.History, r cluster.Record) {
			created := r.CreationTimestamp.Time
			if seconds, err := strconv.ParseInt(r.Labels["CREATED_AT"], 10, 64); err == nil && created.IsZero() {
				created = time.Unix(seconds, 0) // A row has only Tiller's own time.
			}
			if created.After(began[h]) {
				began[h] = created
			}
		})
		if err != nil {
			return nil, err
		}
		for _, h := range found {
			all = append(all, pendingRevision{h, began[h]})
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	legacy, err := s.client.List(ctx, cluster.LegacyKinds...)
	if err != nil {
		return nil, err
	}
	return s.stillPending(ctx, subset.Where(all, func(p pendingRevision) bool { return isOperated(p.history, legacy) }))
}

// stillPending leaves out a revision that a later one has followed.
func (s *session) stillPending(ctx context.Context, found []pendingRevision) (all []pendingRevision, err error) {
	for _, p := range found {
		e, tiller := &journal.Entry{Helm: p.history.Name, Storage: p.history.Store.Namespace}, &p.history.Store
		if isHelm3(p.history) {
			tiller = nil
		}
		whole, err := s.historyOf(ctx, e, tiller)
		if err != nil {
			return nil, err
		}
		if whole != nil && whole.Latest().Status.IsPending() {
			all = append(all, p)
		}
	}
	return all, nil
}

func isOperated(h *cluster.History, legacy []*object) bool {
	return slices.ContainsFunc(legacy, func(o *object) bool {
		id := legacyIdentity(o)
		return id.name == h.Name && (!isHelm3(h) || id.namespace == h.Store.Namespace)
	})
}

// awaitOperatorIdle lets upgrades end, which the operator itself does not when it is stopped. What outlasts the timeout
// is left to reportPending, so that a busy operator keeps nobody from going on or back.
func (s *session) awaitOperatorIdle(ctx context.Context) error {
	err := s.client.Await(ctx, 0, func() (string, error) {
		all, err := s.pendingRevisions(ctx)
		for _, p := range all {
			if time.Since(p.began) < longestOperation {
				return "the operator's work to end: " + p.String(), nil
			}
		}
		return "", err
	})
	if errors.Is(err, kube.ErrGaveUp) {
		return nil
	}
	return err
}

func (s *session) reportPending(ctx context.Context) error {
	all, err := s.pendingRevisions(ctx)
	for _, p := range all {
		s.raise(ruleLeftPending, "%s", p)
	}
	return err
}

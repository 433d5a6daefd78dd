package sequencetest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/kubetest"
)

// fail takes the number of a point in the package's comment.
func (s *sequence) fail(point int, format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("point %d: %s", point, fmt.Sprintf(format, args...))
}

// checkWrite looks at the cluster just before a request reaches it.
func (c *connection) checkWrite(r *http.Request) {
	// The Lease cannot be held before its namespace exists.
	if !kubetest.IsWrite(r) || isLease(r) || strings.HasSuffix(r.URL.Path, "/v1/namespaces") {
		return
	}
	t, ctx := c.sequence.t, context.WithoutCancel(r.Context())
	held, err := c.client.Get(ctx, lease)
	if held == nil || !strings.HasPrefix(kube.Text(held, "spec", "holderIdentity"), c.holder+" ") {
		t.Errorf("point 3: %s %s comes without the Lease (%v)", r.Method, r.URL.Path, err)
	}
	if r.Method != http.MethodDelete || !strings.Contains(r.URL.Path, "/"+legacyKind.Group+"/") {
		return
	}
	var pods []kube.Object
	deployment, err := c.client.Get(ctx, operator)
	if deployment != nil {
		pods, err = c.client.PodsOf(ctx, deployment)
	}
	if err != nil || len(pods) > 0 {
		t.Errorf("point 2: %s is deleted while the operator has a pod (%v)", r.URL.Path, err)
	}
}

// check observes the cluster after a step.
func (s *sequence) check() {
	s.now = s.observe()
	s.tally["in "+string(s.now.journal.Phase)]++
	for _, name := range s.now.names() {
		s.checkRelease(name, s.now.releases[name])
	}
	s.checkControllers()
}

func (s *sequence) checkRelease(name string, r *releaseState) {
	uid := ""
	if r.configMap != nil {
		uid = string(r.configMap.GetUID())
	}
	if was := s.uids[name]; was != "" && uid != was {
		s.fail(1, "%s has been uninstalled", name)
	}
	s.uids[name] = uid
	if slices.ContainsFunc(r.helm3, func(r *release.Release) bool { return strings.HasPrefix(r.Info.Description, "Rollback") }) {
		s.fail(1, "%s has been rolled back", name)
	}
	if r.legacy != nil && r.helmRelease != nil && s.now.operatorRuns() && !s.operatorRestarted {
		s.fail(2, "both the operator and Flux v2 have %s", name)
	}
}

// checkControllers holds a journal to its word, if it says that nothing is left to do.
func (s *sequence) checkControllers() {
	now := s.now
	if now.in(journal.RolledBack) && !now.journal.SyncStopped {
		s.operatorRestarted = false
	}
	if !now.in(journal.Complete, journal.RolledBack) {
		return
	}
	if !now.syncRuns() && !now.journal.SyncStopped && !s.syncIsGone {
		s.fail(5, "the hand-over is %s, and nothing syncs", now.journal.Phase)
	}
	for name, r := range now.releases {
		if r.legacy != nil && !now.operatorRuns() {
			s.fail(5, "the hand-over is %s, and no operator runs for %s", now.journal.Phase, name)
		}
	}
}

// requireReturned checks that the operator can go on with each release of the last round, from the objects that it left.
func (s *sequence) requireReturned() {
	if s.now.journal.Phase.Open() || !s.now.operatorRuns() {
		s.fail(5, "the rollback ends in %s, and the operator runs: %t", s.now.journal.Phase, s.now.operatorRuns())
	}
	for _, name := range append(slices.Concat(s.Rounds[s.round:]...), s.Staying...) {
		r := s.now.releases[name]
		revisions := r.revisions()
		switch {
		case r.legacy == nil || r.helmRelease != nil:
			s.fail(4, "%s is not the operator's again", name)
		case r.configMap == nil || kube.Text(r.configMap, "data", "greeting") != "hi":
			s.fail(5, "the objects of %s have not been put back", name)
		case len(revisions) == 0 || revisions[len(revisions)-1].Info.Status != release.StatusDeployed:
			s.fail(5, "the newest revision of %s is not deployed", name)
		case len(r.helm2) > 0 && len(r.helm3) > 0 && !s.now.journal.SyncStopped:
			s.fail(5, "%s has a history in both Helms", name)
		}
	}
}

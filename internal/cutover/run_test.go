package cutover

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/rules/rulestest"
)

func TestWhichCommandMayRunInWhichPhase(t *testing.T) {
	for phase, want := range map[journal.Phase]string{
		journal.NotStarted: "run rollback finalize", journal.HandingOver: "run rollback", journal.AwaitingMerge: "run merged rollback",
		journal.Syncing: "merged rollback", journal.FollowingBranch: "run merged rollback", journal.Complete: "run merged rollback finalize",
		journal.RollingBack: "rollback", journal.AwaitingRevert: "rollback", journal.RolledBack: "run rollback finalize",
		journal.Finalized: "run finalize",
	} {
		var got []string
		for i, may := range []func(journal.Phase) error{mayRun, mayMerge, mayRollBack, mayFinalize} {
			if may(phase) == nil {
				got = append(got, []string{"run", "merged", "rollback", "finalize"}[i])
			}
		}
		equal(t, want, strings.Join(got, " "))
	}
}

func TestControllerState(t *testing.T) {
	for o, want := range map[*object]controllerState{
		nil:                                  controllerStopped,
		obj("Kustomization", "a", suspended): controllerStopped,
		obj("Kustomization", "a"):            controllerRunning,
		obj("Deployment", "a", running):      controllerRunning,
		obj("Deployment", "a", stopped, "status: {replicas: 1}"):                                     controllerScalingDown,
		obj("Deployment", "a", stopped, "metadata.generation: 2", "status: {observedGeneration: 1}"): controllerScalingDown,
		obj("Deployment", "a", stopped, "metadata.generation: 2", "status: {observedGeneration: 2}"): controllerScaledDown,
	} {
		equal(t, want, controllerStateOf(o))
	}
}

func TestWhichPodsStillWork(t *testing.T) {
	of := func(replicaSet string) *object {
		return obj("Pod", "a", "metadata.labels: {pod-template-hash: abc}",
			"metadata.ownerReferences: [{kind: ReplicaSet, controller: true, name: "+replicaSet+"}]")
	}
	for pod, want := range map[*object]bool{
		obj("Pod", "a", beingDeleted): true, obj("Pod", "a", "status: {phase: Failed}"): false,
		of("flux-abc"): true, of("flux-memcached-abc"): false, of("unhashed"): true,
	} {
		equal(t, want, worksFor(pod, "flux"))
	}
}

func TestStartPutsAControllerBackAsItWas(t *testing.T) {
	for want, c := range map[string]journal.Controller{
		`[{"replicas":2},"true",null]`:    {Role: journal.Fluxd, Replicas: 2, Annotations: map[string]string{kube.SkipByFluxd: "true"}},
		`[{"suspend":null},null,"token"]`: {Role: journal.Kustomization, Replicas: 1},
		`[null,null,null]`:                {Role: journal.Kustomization},
	} {
		spec, annotations := startPatch(c, "token")
		got, _ := json.Marshal([]any{spec, annotations[kube.SkipByFluxd], annotations[kube.RequestedAt]})
		equal(t, want, string(got))
	}
}

// Only a suspended HelmRelease is ever deleted, and only an active one with the planned spec is taken up again.
func TestHelmReleaseState(t *testing.T) {
	_, rel := newPlan(t)
	for _, c := range []struct {
		live       *object
		want       helmReleaseState
		startsOver bool
	}{
		{nil, helmReleaseGone, false},
		{obj("HelmRelease", "web"), helmReleaseActive, false},
		{obj("HelmRelease", "web", suspended), helmReleaseSuspended, true},
		{obj("HelmRelease", "web", suspended, beingDeleted), helmReleaseDeleting, true},
	} {
		equal(t, c.want, helmReleaseStateOf(c.live))
		rel.State, rel.Digest = journal.Adopting, rel.digest()
		equal(t, c.startsOver, rel.mustStartOver(c.live))
		rel.State = journal.Failed
		equal(t, c.live != nil, rel.mustStartOver(c.live))
		rel.State, rel.Digest = journal.Adopting, "another"
		equal(t, c.live != nil, rel.mustStartOver(c.live))
	}
}

func TestUpgradeState(t *testing.T) {
	yes := func(reason string) metav1.Condition {
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: reason}
	}
	no := func(reason string) metav1.Condition {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason}
	}
	ready := kube.Status{Ready: yes("UpgradeSucceeded"), Released: yes("UpgradeSucceeded")}
	for _, c := range []struct {
		status  kube.Status
		history *cluster.History
		want    string
	}{
		{kube.Status{}, nil, "running"},
		{kube.Status{Ready: no("DependencyNotReady")}, nil, "running"},
		{ready, history(superseded, deployed), "done"},
		{ready, history(deployed), "failed is Ready, but"},
		{ready, history(deployed, failed), "failed is Ready, but"},
		{ready, nil, "failed is Ready, but"},
		{kube.Status{Ready: yes(""), Released: yes("InstallSucceeded")}, history(superseded, deployed), "failed was taken for a new release"},
		{kube.Status{Released: no("UpgradeFailed")}, nil, "failed failed its first upgrade"},
		{kube.Status{Ready: no("TestFailed")}, nil, "failed cannot become Ready (TestFailed)"},
		{kube.Status{Stalled: yes("")}, nil, "failed cannot become Ready"},
	} {
		state, failure := upgradeStateOf(entry("web", journal.Adopting), c.status, c.history)
		if got := string(state) + " " + failure; !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.status, got, c.want)
		}
	}
}

func TestChangesSinceThePlan(t *testing.T) {
	p, rel := newPlan(t, namesWeb)
	web := obj("legacy", "web")
	rel.legacy, rel.Legacy, rel.history = objects(web), kube.RefsOf(objects(web)), history(deployed)
	changes := func(now *cluster.History, legacy ...*object) string {
		p.releases, p.helm3, rel.history = []*plannedRelease{rel}, kube.Histories{}, history(deployed)
		if now != nil {
			p.helm3["shop-web"] = []*cluster.History{now}
		}
		changed, err := p.takeChanges(legacy)
		if err != nil {
			return "a new plan"
		}
		return plural(len(changed), "new preview")
	}
	equal(t, "0 new previews", changes(history(deployed), web, obj("legacy", "cart")))
	equal(t, "1 new preview", changes(history(superseded, deployed), web))
	equal(t, "1 new preview", changes(history(failed), web))
	equal(t, "a new plan", changes(nil, web))
	for _, legacy := range [][]*object{nil, {obj("legacy", "web", "spec: {values: {a: 1}}")}, {web, obj("legacy", "www", namesWeb)}} {
		equal(t, "a new plan", changes(history(deployed), legacy...))
	}
	rel.preview.version = "v1.2.0"
	fails(t, "", p.checkFetched(rel, "1.2.0+abc"))
	fails(t, "accept it with --allow shop/web", p.checkFetched(rel, "1.3.0"))
}

func TestOperatorStartsForNoReleaseOfFluxV2(t *testing.T) {
	web := entry("web", journal.HandedOver)
	for _, c := range []struct {
		legacy, helmRelease *object
		want                rulestest.Want
	}{
		{obj("legacy", "www", namesWeb), obj("HelmRelease", "web"), rulestest.Raises("legacy-object-is-back")},
		{obj("legacy", "www", "status: {releaseName: shop-web}"), obj("HelmRelease", "web"), rulestest.Raises("legacy-object-is-back")},
		{legacy: obj("legacy", "web"), helmRelease: obj("HelmRelease", "cart")},
		{legacy: obj("legacy", "cart"), helmRelease: obj("HelmRelease", "web")},
	} {
		command := newCommand(web)
		command.checkOneOwner(objects(c.legacy), command.journal.Releases, objects(c.helmRelease))
		c.want.Check(t, command.result.Findings)
	}
}

func TestStatusGoesByTheCluster(t *testing.T) {
	c := newCommand(entry("web", journal.Adopted), entry("cart", journal.HandedOver))
	c.describeStatus(objects(obj("legacy", "cart"), obj("legacy", "db"), obj("HelmRelease", "web", suspended), obj("HelmRelease", "cart")),
		snapshot(obj("Deployment", "operator", stopped)))
	var got []string
	for _, r := range c.result.Releases {
		got = append(got, fmt.Sprint(r.Name, "/", r.State, "/", r.Flux))
	}
	equal(t, "[web/handed-over/suspended cart/adopted/no status yet db/legacy/]", got)
	equal(t, "removed stopped", c.result.Controllers[0].State+" "+c.result.Controllers[1].State)
}

package kube

import (
	"cmp"
	"fmt"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Status is what a controller of any Flux v2 reports of any kind. A condition is empty unless the controller has set it
// for the present spec.
type Status struct {
	Ready, Stalled metav1.Condition
	// Released is the outcome of a HelmRelease's last install or upgrade.
	Released metav1.Condition
	// Healthy is set once a Kustomization has applied and pruned, and has gone on to its health checks.
	Healthy metav1.Condition
	// Artifact is the revision that a source has fetched, and Applied the one that a Kustomization has applied.
	Artifact, Applied string
	// Attempted is the revision that a Kustomization has last worked on.
	Attempted string
	// Handled is the token of the last request to reconcile that the controller has seen.
	Handled string
	// Inventory has the objects that a Kustomization has applied.
	Inventory []Ref
}

// StatusOf reads an object's status. One that does not parse is not Ready.
func StatusOf(o *Object) Status {
	var typed struct {
		Status struct {
			ObservedGeneration int64              `json:"observedGeneration"`
			Conditions         []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	_ = Decode(o, &typed)
	condition := func(name string) metav1.Condition {
		c := meta.FindStatusCondition(typed.Status.Conditions, name)
		// Before Flux 2.2, helm-controller's conditions name no generation.
		if c == nil || cmp.Or(c.ObservedGeneration, typed.Status.ObservedGeneration) != o.GetGeneration() {
			return metav1.Condition{}
		}
		return *c
	}
	status := Status{
		Ready: condition("Ready"), Stalled: condition("Stalled"), Released: condition("Released"), Healthy: condition("Healthy"),
		Artifact:  Text(o, "status", "artifact", "revision"),
		Applied:   Text(o, "status", "lastAppliedRevision"),
		Attempted: Text(o, "status", "lastAttemptedRevision"),
		Handled:   Text(o, "status", "lastHandledReconcileAt"),
	}
	for _, entry := range Items(o, "status", "inventory", "entries") {
		if parts := strings.Split(Text(entry, "id"), "_"); len(parts) == 4 {
			status.Inventory = append(status.Inventory, Ref{Namespace: parts[0], Name: parts[1], Group: parts[2], Kind: parts[3]})
		}
	}
	return status
}

// IsReady reports whether the controller has reconciled the present spec.
func (s Status) IsReady() bool { return s.Ready.Status == metav1.ConditionTrue }

// IsStalled reports whether the controller has given up.
func (s Status) IsStalled() bool { return s.Stalled.Status == metav1.ConditionTrue }

// HasApplied reports whether a Kustomization has applied a revision. Its objects need not be healthy: their health may
// need the very controller that starts next.
func (s Status) HasApplied(revision string) bool {
	checksHealth := s.Healthy.Status != "" || s.Ready.Reason == "HealthCheckFailed"
	return (s.IsReady() && s.Applied == revision) || (checksHealth && revision != "" && s.Attempted == revision)
}

// IsApplying reports whether a Kustomization is in the middle of applying or pruning. It also counts work on an earlier
// spec, which goes on after a suspension.
func IsApplying(kustomization *Object) bool {
	inProgress := map[string]bool{}
	for _, condition := range Items(kustomization, "status", "conditions") {
		inProgress[Text(condition, "type")] = Text(condition, "reason") == "Progressing"
	}
	return inProgress["Reconciling"] && !inProgress["Healthy"]
}

// Outcome is what has come of a HelmRelease, in the same words for every helm-controller.
type Outcome string

// The outcomes.
const (
	InProgress Outcome = "in progress"
	// Upgraded is also Ready.
	Upgraded      Outcome = "upgraded"
	UpgradeFailed Outcome = "upgrade failed"
	// Installed has found no release to upgrade, whether the install then worked or not.
	Installed Outcome = "installed"
	// Stuck cannot become Ready, as after a failed test.
	Stuck Outcome = "stuck"
)

// Outcome reads a HelmRelease's status, and gives the controller's reason. Before Flux 2.2, Ready has the same reason
// after an install and an upgrade, nothing is ever Stalled, and a failed test shows in Released.
func (s Status) Outcome() (outcome Outcome, reason string) {
	switch {
	case strings.HasPrefix(s.Released.Reason, "Install"):
		return Installed, s.Released.Reason
	case s.Released.Reason == helmv2.TestFailedReason:
		return Stuck, s.Released.Reason
	case s.Released.Status == metav1.ConditionFalse:
		return UpgradeFailed, s.Released.Reason
	case s.IsStalled() || (s.Ready.Status == metav1.ConditionFalse && s.Ready.Reason == helmv2.TestFailedReason):
		return Stuck, s.Ready.Reason
	case s.IsReady():
		return Upgraded, s.Ready.Reason
	}
	return InProgress, s.Ready.Reason
}

// Reason says why the object is Ready, or is not.
func (s Status) Reason() string { return cmp.Or(s.Ready.Reason, "no status yet") }

// CommitOf reads a revision: "main@sha1:HASH", or "main/HASH" before Flux 2.0.
func CommitOf(revision string) string { return revision[strings.LastIndexAny(revision, ":/")+1:] }

// Describe is a command that shows a controller's own words, which may quote secret values and so are never printed.
func Describe(r Ref) string {
	return fmt.Sprintf("`kubectl -n %s describe %s.%s %s`", r.Namespace, strings.ToLower(r.Kind), r.Group, r.Name)
}

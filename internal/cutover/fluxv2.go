package cutover

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/rules"
)

var ruleNoFlux = rules.Declare(rules.Rule{
	ID: "flux-not-ready", Severity: blocker,
	Title:  "Flux v2 cannot take the releases",
	Why:    "A controller is missing or down, or the cluster does not serve an API version that the checkout uses.",
	Remedy: "Install Flux v2 with `flux install`, or convert again with the --flux-version that is installed.",
})

func (s *survey) checkFlux(ctx context.Context) error {
	return s.requireFlux(ctx, "source-controller", "helm-controller")
}

func (s *session) requireFlux(ctx context.Context, names ...string) error {
	deployments, err := s.list(ctx, Ref{Group: "apps", Kind: "Deployment"}.groupKind())
	for _, name := range names {
		if err == nil && !slices.ContainsFunc(deployments, func(d *object) bool { return runs(d, name) }) {
			s.raise(ruleNoFlux, "no Deployment of %s has an available pod", name)
		}
	}
	return err
}

// runs reports whether a Deployment has an available pod of one of Flux v2's controllers.
func runs(deployment *object, name string) bool {
	var d appsv1.Deployment
	if decode(deployment, &d) != nil || d.Status.AvailableReplicas == 0 {
		return false
	}
	for _, c := range d.Spec.Template.Spec.Containers {
		if strings.Contains(path.Base(c.Image), name) {
			return true
		}
	}
	return d.Name == name
}

// fluxStatus is what all of Flux v2's kinds report.
type fluxStatus struct {
	ObservedGeneration     int64              `json:"observedGeneration"`
	Conditions             []metav1.Condition `json:"conditions"`
	LastAppliedRevision    string             `json:"lastAppliedRevision"`
	LastHandledReconcileAt string             `json:"lastHandledReconcileAt"`
	Artifact               struct {
		Revision string `json:"revision"`
	} `json:"artifact"`
	Inventory struct {
		Entries []struct {
			ID string `json:"id"`
		} `json:"entries"`
	} `json:"inventory"`
	generation int64
}

func statusOf(o *object) fluxStatus {
	var typed struct {
		Status fluxStatus `json:"status"`
	}
	raw, _ := json.Marshal(map[string]any{"status": o.Object["status"]})
	_ = json.Unmarshal(raw, &typed) // A status that does not parse is not Ready.
	typed.Status.generation = o.GetGeneration()
	return typed.Status
}

// condition is empty unless the controller has set it for the present spec. Before Flux 2.2, helm-controller's
// conditions name no generation.
func (s fluxStatus) condition(name string) metav1.Condition {
	for _, c := range s.Conditions {
		if c.Type == name && (c.ObservedGeneration == s.generation || (c.ObservedGeneration == 0 && s.ObservedGeneration == s.generation)) {
			return c
		}
	}
	return metav1.Condition{}
}

func (s fluxStatus) ready() bool { return s.condition("Ready").Status == metav1.ConditionTrue }

// describe is a command that shows a controller's own words, which may quote secret values and so are never printed.
func describe(r Ref) string {
	return fmt.Sprintf("`kubectl -n %s describe %s.%s %s`", r.Namespace, strings.ToLower(r.Kind), r.Group, r.Name)
}

package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

type role string

// The roles, in the order in which they are stopped.
const (
	roleKustomization role = "kustomization"
	roleFluxd         role = "fluxd"
	roleOperator      role = "operator"
)

const (
	kustomization = "Kustomization"
	// Either Flux skips an object that has its annotation in the cluster, so neither can undo a stop.
	skipByFlux  = "kustomize.toolkit.fluxcd.io/reconcile"
	skipByFluxd = "fluxcd.io/ignore"
	requestedAt = "reconcile.fluxcd.io/requestedAt"
)

// controller is something that is stopped for the hand-over, as it was before.
type controller struct {
	Ref
	Role role `json:"role"`
	// Replicas is 0 for one that was not running, and 1 for a Kustomization that was not suspended.
	Replicas int64 `json:"replicas"`
	// Annotations are its own values of the two that hold it.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Branch is the one that a fluxd syncs.
	Branch string `json:"branch,omitempty"`
}

func (c controller) String() string {
	switch c.Role {
	case roleFluxd:
		return "fluxd " + c.key()
	case roleOperator:
		return "the Helm Operator " + c.key()
	}
	return c.Ref.String()
}

func replicasOf(o *object) int64 {
	if o.GetKind() == kustomization {
		if isTrue(o, "spec", "suspend") {
			return 0
		}
		return 1
	}
	replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	return replicas
}

// enlist notes how a controller is, unless the journal knows how it was.
func (j *journal) enlist(o *object, r role, branch string) {
	c := controller{Ref: refOf(o), Role: r, Replicas: replicasOf(o), Branch: branch, Annotations: map[string]string{}}
	if slices.ContainsFunc(j.Controllers, func(other controller) bool { return other.Ref == c.Ref && other.Role == r }) {
		return
	}
	for _, key := range []string{skipByFlux, skipByFluxd} {
		if value, ok := o.GetAnnotations()[key]; ok {
			c.Annotations[key] = value
		}
	}
	j.Controllers = append(j.Controllers, c)
}

func (j *journal) with(roles ...role) (all []controller) {
	for _, r := range roles {
		for _, c := range j.Controllers {
			if c.Role == r {
				all = append(all, c)
			}
		}
	}
	return all
}

var allRoles = []role{roleKustomization, roleFluxd, roleOperator}

var errRestarted = errors.New("has been started again; stop whatever started it, such as an autoscaler or a pipeline")

// stop stops the controllers one after the other. A sync that is under way has not seen the annotations, and can undo
// the stop of its own Deployment before its pod ends, so each gets a few attempts.
func (s *session) stop(ctx context.Context, roles ...role) error {
	for _, c := range s.journal.with(roles...) {
		err := errRestarted
		for attempt := 0; attempt < 3 && errors.Is(err, errRestarted); attempt++ {
			err = s.stopOne(ctx, c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) stopOne(ctx context.Context, c controller) error {
	o, err := s.get(ctx, c.Ref)
	if o == nil {
		return err
	}
	if replicasOf(o) > 0 || o.GetAnnotations()[skipByFlux] != "disabled" {
		spec := map[string]any{"replicas": 0}
		if c.Role == roleKustomization {
			spec = map[string]any{"suspend": true}
		}
		if err := s.patch(ctx, c.Ref, spec, map[string]*string{skipByFlux: new("disabled"), skipByFluxd: new("true")}); err != nil {
			return err
		}
	}
	// The second look catches what a pod did in its last moment.
	for range 2 {
		if err := s.await(ctx, s.Timeout, func() (string, error) { return s.stillRunning(ctx, c) }); err != nil {
			return err
		}
	}
	if replicasOf(o) > 0 {
		s.say("Stopped %s.", c)
	}
	return nil
}

// stillRunning names what is left of a controller, or returns "". A pod that is terminating still works.
func (s *session) stillRunning(ctx context.Context, c controller) (string, error) {
	o, err := s.get(ctx, c.Ref)
	switch {
	case o == nil:
		return "", err
	case replicasOf(o) > 0:
		return "", fmt.Errorf("%s %w", c, errRestarted)
	case c.Role == roleKustomization:
		return "", nil
	}
	var d appsv1.Deployment
	if err := decode(o, &d); err != nil {
		return "", err
	}
	if d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > 0 {
		return c.String() + " to be scaled down", nil
	}
	var pods *unstructured.UnstructuredList
	err = s.request(ctx, "list", Ref{Kind: "Pod", Namespace: c.Namespace}, "", func(client dynamic.ResourceInterface) (err error) {
		pods, err = client.List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
		return err
	})
	if err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		if phase := text(&pod, "status", "phase"); phase != "Failed" && phase != "Succeeded" && !ofAnotherDeployment(&pod, c.Name) {
			return fmt.Sprintf("the pod %s of %s to end", pod.GetName(), c), nil
		}
	}
	return "", nil
}

// ofAnotherDeployment spares a pod that only shares the labels. A ReplicaSet is named after its Deployment and a hash.
func ofAnotherDeployment(pod *object, name string) bool {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return false
	}
	deployment, hashed := strings.CutSuffix(owner.Name, "-"+pod.GetLabels()["pod-template-hash"])
	return hashed && deployment != name
}

// requireStopped is the check before each change that a running controller would answer with harm.
func (s *session) requireStopped(ctx context.Context, roles ...role) error {
	for _, c := range s.journal.with(roles...) {
		what, err := s.stillRunning(ctx, c)
		if err != nil {
			return err
		}
		if what != "" {
			return fmt.Errorf("%s is running again; stop whatever started it", c)
		}
	}
	return nil
}

// start puts controllers back as they were.
func (s *session) start(ctx context.Context, controllers []controller) error {
	for _, c := range controllers {
		o, err := s.get(ctx, c.Ref)
		if err != nil {
			return err
		}
		if o == nil {
			continue
		}
		annotations := map[string]*string{skipByFlux: nil, skipByFluxd: nil}
		for key, value := range c.Annotations {
			annotations[key] = &value
		}
		spec := map[string]any{"replicas": c.Replicas}
		if c.Role == roleKustomization {
			spec = nil
			if c.Replicas > 0 {
				spec, annotations[requestedAt] = map[string]any{"suspend": nil}, new(time.Now().Format(time.RFC3339Nano))
			}
		}
		if err := s.patch(ctx, c.Ref, spec, annotations); err != nil {
			return err
		}
		if c.Replicas > 0 && replicasOf(o) == 0 {
			s.say("Started %s.", c)
		}
	}
	return nil
}

package cutover

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
)

var errRestarted = errors.New("has been started again; stop whatever started it, such as an autoscaler or a pipeline")

// stop stops the controllers one after the other. A sync that is under way has not seen the annotations, and can undo
// the stop of its own Deployment before its pod ends, so each gets a few attempts.
func (s *session) stop(ctx context.Context, roles ...journal.Role) error {
	for _, c := range s.journal.With(roles...) {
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

func (s *session) stopOne(ctx context.Context, c journal.Controller) error {
	o, err := s.client.Get(ctx, c.Ref)
	if o == nil {
		return err
	}
	atWork := c.Role == journal.Operator && kube.Replicas(o) > 0
	if atWork {
		if err := s.awaitOperatorIdle(ctx); err != nil {
			return err
		}
	}
	if !isHeld(o) {
		spec := kube.Fields{"replicas": 0}
		if c.Role == journal.Kustomization {
			spec = kube.Fields{"suspend": true}
		}
		if err := s.client.Patch(ctx, c.Ref, spec, kube.Fields{kube.SkipByFlux: "disabled", kube.SkipByFluxd: "true"}); err != nil {
			return err
		}
	}
	if c.Role == journal.Kustomization && kube.Replicas(o) > 0 {
		if err := s.awaitKustomizationIdle(ctx, c); err != nil {
			return err
		}
	}
	// The second look catches what a pod did in its last moment.
	for range 2 {
		if err := s.client.Await(ctx, 0, func() (string, error) { return s.stillRunning(ctx, c) }); err != nil {
			return err
		}
	}
	if kube.Replicas(o) > 0 {
		s.say("Stopped %s.", c)
	}
	if atWork {
		return s.reportPending(ctx)
	}
	return nil
}

// awaitKustomizationIdle lets a reconcile end that began before the suspension, and could still apply or prune a release.
// A kustomize-controller that is down or hangs keeps nobody from going on or back.
func (s *session) awaitKustomizationIdle(ctx context.Context, c journal.Controller) error {
	err := s.client.AwaitObject(ctx, c.Ref, func(o *object) (string, error) {
		if !kube.IsApplying(o) {
			return "", nil
		}
		deployments, err := s.listIfAllowed(ctx, kube.Deployment)
		if err != nil || isDown(deployments, "kustomize-controller") {
			return "", err
		}
		return c.String() + " to end its reconcile", nil
	})
	if errors.Is(err, kube.ErrGaveUp) {
		s.say("%s still shows a reconcile in progress; going on.", c)
		return nil
	}
	return err
}

// isHeld reports whether a controller is stopped so that no sync starts it.
func isHeld(o *object) bool {
	return kube.Replicas(o) == 0 && o.GetAnnotations()[kube.SkipByFlux] == "disabled"
}

// listIfAllowed returns nothing to a user who may not list the kind.
func (s *session) listIfAllowed(ctx context.Context, kind kube.Kind) ([]*object, error) {
	all, err := s.client.List(ctx, kind)
	if cluster.Refused(err) {
		return nil, nil
	}
	return all, err
}

// isDown is false if the Deployments are not known.
func isDown(deployments []*object, fluxController string) bool {
	return len(deployments) > 0 && len(available(deployments, fluxController)) == 0
}

// controllerState is how far the stop of a controller is, by its own object.
type controllerState string

const (
	controllerStopped     controllerState = "stopped"
	controllerRunning     controllerState = "running"
	controllerScalingDown controllerState = "scaling down"
	// controllerScaledDown may still have a terminating pod, which still works.
	controllerScaledDown controllerState = "scaled down"
)

// controllerStateOf takes a Deployment or a Kustomization, or nil for one that is gone.
func controllerStateOf(o *object) controllerState {
	switch {
	case o == nil:
		return controllerStopped
	case kube.Replicas(o) > 0:
		return controllerRunning
	case o.GetKind() == kube.Kustomization.Kind:
		return controllerStopped
	case kube.Int(o, "status", "observedGeneration") < o.GetGeneration() || kube.Int(o, "status", "replicas") > 0:
		return controllerScalingDown
	}
	return controllerScaledDown
}

// stillRunning names what is left of a controller, or returns "".
func (s *session) stillRunning(ctx context.Context, c journal.Controller) (string, error) {
	o, err := s.client.Get(ctx, c.Ref)
	switch controllerStateOf(o) {
	case controllerStopped:
		return "", err
	case controllerRunning:
		return "", fmt.Errorf("%s %w", c, errRestarted)
	case controllerScalingDown:
		return c.String() + " to be scaled down", nil
	}
	pods, err := s.client.PodsOf(ctx, o)
	for _, pod := range pods {
		if worksFor(&pod, c.Name) {
			return fmt.Sprintf("the pod %s of %s to end", pod.GetName(), c), nil
		}
	}
	return "", err
}

// worksFor spares a pod that has ended, or only shares the labels. A ReplicaSet is named after its Deployment and a hash.
func worksFor(pod *object, deployment string) bool {
	if phase := kube.Text(pod, "status", "phase"); phase == "Failed" || phase == "Succeeded" {
		return false
	}
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return true
	}
	name, hashed := strings.CutSuffix(owner.Name, "-"+pod.GetLabels()["pod-template-hash"])
	return !hashed || name == deployment
}

// requireStopped is the check before each change that a running controller would answer with harm.
func (s *session) requireStopped(ctx context.Context, roles ...journal.Role) error {
	for _, c := range s.journal.With(roles...) {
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
func (s *session) start(ctx context.Context, roles ...journal.Role) error {
	for _, c := range s.journal.With(roles...) {
		o, err := s.client.Get(ctx, c.Ref)
		if o != nil {
			spec, annotations := startPatch(c, kube.NewToken())
			err = s.client.Patch(ctx, c.Ref, spec, annotations)
		}
		if err != nil {
			return err
		}
		if o != nil && c.Replicas > 0 && kube.Replicas(o) == 0 {
			s.say("Started %s.", c)
		}
	}
	return nil
}

func startPatch(c journal.Controller, token string) (spec, annotations kube.Fields) {
	annotations = kube.Fields{kube.SkipByFlux: nil, kube.SkipByFluxd: nil}
	for key, value := range c.Annotations {
		annotations[key] = value
	}
	switch {
	case c.Role != journal.Kustomization:
		spec = kube.Fields{"replicas": c.Replicas}
	case c.Replicas > 0:
		spec = kube.Fields{"suspend": nil}
		annotations[kube.RequestedAt] = token
	}
	return spec, annotations
}

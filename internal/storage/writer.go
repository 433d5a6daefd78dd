package storage

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"fluxmigrate/internal/cluster"
)

// writer makes every change to the cluster. Each is safe to repeat after its answer was lost.
type writer struct {
	live       *cluster.Live
	core       typedcorev1.CoreV1Interface
	allowed    memo[authorizationv1.ResourceAttributes, bool]
	namespaces memo[string, string]
}

func newWriter(live *cluster.Live) (*writer, error) {
	config := live.Config()
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("cannot set up the connection: %w", err)
	}
	return &writer{live: live, core: core}, nil
}

// put creates the record, or replaces the one whose resource version it carries.
func (w *writer) put(ctx context.Context, r cluster.Record) error {
	what := cluster.RequestError{Verb: "create", Resource: r.Driver.Resource(), Namespace: r.Namespace, Name: r.Name}
	update := r.Object.GetResourceVersion() != ""
	if update {
		what.Verb = "update"
	}
	err := w.live.Do(ctx, what, func() error {
		request := w.core.RESTClient().Post()
		if update {
			request = w.core.RESTClient().Put().Name(r.Name)
		}
		return request.Namespace(r.Namespace).Resource(what.Resource).Body(r.Object).Do(ctx).Error()
	})
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		found, getErr := w.live.Record(ctx, r.Store(), r.Name)
		if getErr == nil && bytes.Equal(found.Payload, r.Payload) {
			return nil
		}
	}
	return err
}

// remove deletes a record, provided that it is still as the entry says.
func (w *writer) remove(ctx context.Context, store cluster.Store, e cluster.Entry) error {
	what := cluster.RequestError{Verb: "delete", Resource: store.Driver.Resource(), Namespace: store.Namespace, Name: e.Key}
	opts := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &e.ResourceVersion}}
	err := w.live.Do(ctx, what, func() error {
		return w.core.RESTClient().Delete().Namespace(store.Namespace).Resource(what.Resource).Name(e.Key).Body(opts).Do(ctx).Error()
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// require blocks the job if a permission is missing. Where the server will not say, the write itself does.
func (w *writer) require(ctx context.Context, j *job, verb, resource, namespace string) error {
	plural, group, _ := strings.Cut(resource, ".")
	attributes := authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: plural, Namespace: namespace}
	allowed, err := w.allowed.get(attributes, func() (bool, error) {
		allowed, err := w.live.Allowed(ctx, attributes)
		if cluster.Refused(err) {
			return true, nil
		}
		return allowed, err
	})
	if err == nil && !allowed {
		if namespace != "" {
			resource += " in namespace " + namespace
		}
		j.raise(ruleRefused, "the permission to %s %s is missing", verb, resource)
	}
	return err
}

// requireNamespace blocks the job if a namespace takes no new objects. Where it may not be read, the write says so.
func (w *writer) requireNamespace(ctx context.Context, j *job, name string) error {
	problem, err := w.namespaces.get(name, func() (string, error) {
		var namespace *corev1.Namespace
		err := w.live.Do(ctx, cluster.RequestError{Verb: "get", Resource: "namespaces", Name: name}, func() (err error) {
			namespace, err = w.core.Namespaces().Get(ctx, name, metav1.GetOptions{})
			return err
		})
		switch {
		case apierrors.IsNotFound(err):
			return "does not exist", nil
		case cluster.Refused(err):
			return "", nil
		case err == nil && namespace.DeletionTimestamp != nil:
			return "is being deleted", nil
		}
		return "", err
	})
	if problem != "" {
		j.raise(ruleRefused, "namespace %s %s", name, problem)
	}
	return err
}

// attempt makes one write for the job, and notes whether it may have changed the cluster.
func (j *job) attempt(write func() error) error {
	err := write()
	j.touched = j.touched || !cluster.Refused(err)
	j.unfinished = j.unfinished || err != nil
	return err
}

// blockIfRefused turns a refusal into a blocker, so that the other releases go on. It returns any other error.
func (j *job) blockIfRefused(err error) error {
	if cluster.Refused(err) {
		j.raise(ruleRefused, "%v", err)
		return nil
	}
	return err
}

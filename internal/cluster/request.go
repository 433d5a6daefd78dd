package cluster

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// Request is Do for an object of any kind. It uses the preferred version, unless the kind has one.
func (l *Live) Request(ctx context.Context, verb string, kind schema.GroupVersionKind, namespace, name string,
	request func(dynamic.ResourceInterface) error) error {
	r, err := l.Resource(ctx, kind.GroupKind())
	if err != nil {
		return err
	}
	if kind.Version != "" {
		r.Version = kind.Version
	}
	what := r.Request(verb, namespace, name)
	return l.Do(ctx, what, func() error { return request(l.dynamic.Resource(r.GroupVersionResource).Namespace(what.Namespace)) })
}

// Allowed asks the server whether the user may do something. It first asks for all namespaces and names, once, since
// that spares an administrator one request for each.
func (l *Live) Allowed(ctx context.Context, action authorizationv1.ResourceAttributes) (bool, error) {
	general := action
	general.Namespace, general.Name = "", ""
	granted, asked := l.everywhere.Load(general)
	if !asked {
		allowed, err := l.review(ctx, general)
		if err != nil {
			return false, err
		}
		granted = allowed
		l.everywhere.Store(general, allowed)
	}
	if allowed := granted.(bool); allowed || action == general {
		return allowed, nil
	}
	return l.review(ctx, action)
}

func (l *Live) review(ctx context.Context, action authorizationv1.ResourceAttributes) (allowed bool, err error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action}}
	err = l.Do(ctx, RequestError{Verb: "create", Resource: "selfsubjectaccessreviews.authorization.k8s.io"}, func() error {
		answer, err := l.authorization.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		allowed = err == nil && answer.Status.Allowed
		return err
	})
	return allowed, err
}

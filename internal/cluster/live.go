package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// Page sizes. A record can be 1 MiB, so its pages are short.
const (
	recordPage   = 50
	objectPage   = 200
	metadataPage = 500
)

// Live is a running cluster.
type Live struct {
	// Retries is how often a request is repeated after a failure that may pass.
	Retries int

	config        *rest.Config
	core          corev1.CoreV1Interface
	metadata      metadata.Interface
	dynamic       dynamic.Interface
	authorization authorization.AuthorizationV1Interface
	apis          apiCache
}

// NewLive returns the cluster behind a connection.
func NewLive(config *rest.Config) (*Live, error) {
	l := &Live{Retries: 4, config: rest.CopyConfig(config)}
	binary := rest.CopyConfig(config)
	// Records are compressed already.
	binary.ContentType, binary.DisableCompression = runtime.ContentTypeProtobuf, true
	var errs [4]error
	l.core, errs[0] = corev1.NewForConfig(binary)
	l.metadata, errs[1] = metadata.NewForConfig(config)
	l.dynamic, errs[2] = dynamic.NewForConfig(config)
	l.authorization, errs[3] = authorization.NewForConfig(config)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, fmt.Errorf("cannot set up the connection: %w", err)
	}
	return l, nil
}

// Config returns a copy of the connection, for a package that writes.
func (l *Live) Config() *rest.Config { return rest.CopyConfig(l.config) }

// pages calls fetch for each page, and then the function that it returns, outside the retries.
func (l *Live) pages(ctx context.Context, what RequestError, opts metav1.ListOptions,
	fetch func(metav1.ListOptions) (metav1.ListInterface, func() error, error)) error {
	what.Verb = "list"
	for {
		var list metav1.ListInterface
		var deliver func() error
		err := l.Do(ctx, what, func() (err error) {
			list, deliver, err = fetch(opts)
			return err
		})
		// A snapshot lasts five minutes. After that, the server offers to go on from the same key in a newer one.
		var status apierrors.APIStatus
		if apierrors.IsResourceExpired(err) && errors.As(err, &status) {
			if next := status.Status().Continue; next != "" && next != opts.Continue {
				opts.Continue = next
				continue
			}
		}
		if err != nil {
			return err
		}
		if err := deliver(); err != nil {
			return err
		}
		if opts.Continue = list.GetContinue(); opts.Continue == "" {
			return nil
		}
	}
}

func deliver[Item, View any](items []Item, view func(*Item) View, each func(View) error) func() error {
	return func() error {
		for _, item := range items {
			// item is a copy, so that whoever keeps it does not keep the whole page.
			if err := each(view(&item)); err != nil {
				return err
			}
		}
		return nil
	}
}

// Records implements Source.
func (l *Live) Records(ctx context.Context, q Query, each func(Record) error) error {
	opts := metav1.ListOptions{LabelSelector: q.Selector, Limit: recordPage}
	if q.MetadataOnly {
		opts.Limit = metadataPage
	}
	what := RequestError{Resource: q.Driver.Resource(), Namespace: q.Namespace}
	return l.pages(ctx, what, opts, func(opts metav1.ListOptions) (metav1.ListInterface, func() error, error) {
		switch {
		case q.MetadataOnly:
			list, err := l.metadata.Resource(schema.GroupVersionResource{Version: "v1", Resource: what.Resource}).Namespace(q.Namespace).List(ctx, opts)
			if err != nil {
				return nil, nil, err
			}
			return list, deliver(list.Items, func(m *metav1.PartialObjectMetadata) Record {
				return Record{ObjectMeta: m.ObjectMeta, Driver: q.Driver}
			}, each), nil
		case q.Driver == Secrets:
			list, err := l.core.Secrets(q.Namespace).List(ctx, opts)
			return list, deliver(list.Items, SecretRecord, each), err
		default:
			list, err := l.core.ConfigMaps(q.Namespace).List(ctx, opts)
			return list, deliver(list.Items, ConfigMapRecord, each), err
		}
	})
}

// Record implements Source.
func (l *Live) Record(ctx context.Context, store Store, name string) (record Record, err error) {
	err = l.Do(ctx, RequestError{Verb: "get", Resource: store.Driver.Resource(), Namespace: store.Namespace, Name: name}, func() error {
		if store.Driver == Secrets {
			secret, err := l.core.Secrets(store.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				record = SecretRecord(secret)
			}
			return err
		}
		configMap, err := l.core.ConfigMaps(store.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			record = ConfigMapRecord(configMap)
		}
		return err
	})
	return record, err
}

// Objects implements Source.
func (l *Live) Objects(ctx context.Context, kind schema.GroupKind, namespace string, each func(*unstructured.Unstructured) error) error {
	r, err := l.Resource(ctx, kind)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	what := r.Request("list", namespace, "")
	return l.pages(ctx, what, metav1.ListOptions{Limit: objectPage}, func(opts metav1.ListOptions) (metav1.ListInterface, func() error, error) {
		list, err := l.dynamic.Resource(r.GroupVersionResource).Namespace(what.Namespace).List(ctx, opts)
		if err != nil {
			return nil, nil, err
		}
		return list, deliver(list.Items, func(u *unstructured.Unstructured) *unstructured.Unstructured { return u }, each), nil
	})
}

// Metadata implements Source.
func (l *Live) Metadata(ctx context.Context, kind schema.GroupKind, namespace, name string) (object *metav1.PartialObjectMetadata, err error) {
	r, err := l.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	what := r.Request("get", namespace, name)
	if len(rest.IsValidPathSegmentName(name)) > 0 || name == "" || (r.Namespaced && (namespace == "" || len(rest.IsValidPathSegmentName(namespace)) > 0)) {
		what.Err = apierrors.NewNotFound(r.GroupResource(), name)
		return nil, &what
	}
	err = l.Do(ctx, what, func() (err error) {
		object, err = l.metadata.Resource(r.GroupVersionResource).Namespace(what.Namespace).Get(ctx, name, metav1.GetOptions{})
		return err
	})
	return object, err
}

// ListMetadata lists the metadata of a kind's objects. The namespace is ignored for a kind that has none.
func (l *Live) ListMetadata(ctx context.Context, kind schema.GroupKind, namespace string, each func(*metav1.PartialObjectMetadata) error) error {
	r, err := l.Resource(ctx, kind)
	if err != nil {
		return err
	}
	what := r.Request("list", namespace, "")
	return l.pages(ctx, what, metav1.ListOptions{Limit: metadataPage}, func(opts metav1.ListOptions) (metav1.ListInterface, func() error, error) {
		list, err := l.metadata.Resource(r.GroupVersionResource).Namespace(what.Namespace).List(ctx, opts)
		if err != nil {
			return nil, nil, err
		}
		return list, deliver(list.Items, func(m *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata { return m }, each), nil
	})
}

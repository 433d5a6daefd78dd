package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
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

// Live is a running cluster. It learns which kinds the server has as they are asked for.
type Live struct {
	// Retries is how often a request is repeated after a failure that may pass.
	Retries int
	// Patience is how long a request is repeated beyond that, as through a restart of the control plane.
	Patience time.Duration

	config        *rest.Config
	core          corev1.CoreV1Interface
	metadata      metadata.Interface
	dynamic       dynamic.Interface
	authorization authorization.AuthorizationV1Interface
	apis          apiCache
	databases     []*database
	// everywhere has the answers of Allowed for all namespaces.
	everywhere sync.Map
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

// Wrapped returns the same cluster, with each request to the API server passing through wrap. That holds for its Config too.
func (l *Live) Wrapped(wrap func(http.RoundTripper) http.RoundTripper) (*Live, error) {
	config := l.Config()
	config.Wrap(wrap)
	wrapped, err := NewLive(config)
	if err == nil {
		wrapped.Retries, wrapped.Patience, wrapped.databases = l.Retries, l.Patience, l.databases
	}
	return wrapped, err
}

// Config returns a copy of the connection, for a package that writes.
func (l *Live) Config() *rest.Config { return rest.CopyConfig(l.config) }

// eachPage lists a page at a time. It retries a request, and never the visit of a page.
func eachPage[List metav1.ListInterface](ctx context.Context, l *Live, what RequestError, opts metav1.ListOptions,
	fetch func(context.Context, metav1.ListOptions) (List, error), visit func(List) error) error {
	what.Verb = "list"
	for {
		var list List
		err := l.Do(ctx, what, func() (err error) {
			list, err = fetch(ctx, opts)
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
		if err == nil {
			err = visit(list)
		}
		if err != nil || list.GetContinue() == "" {
			return err
		}
		opts.Continue = list.GetContinue()
	}
}

// eachItem visits copies, so that whoever keeps one does not keep the whole page.
func eachItem[Item any](items []Item, visit func(*Item) error) error {
	for _, item := range items {
		if err := visit(&item); err != nil {
			return err
		}
	}
	return nil
}

// Reads implements Source.
func (l *Live) Reads(store Store) bool { return store.Driver.InCluster() || l.databaseOf(store) != nil }

// Records implements Source.
func (l *Live) Records(ctx context.Context, q Query, each func(Record) error) error {
	if q.Driver == SQL {
		return l.sqlRecords(ctx, q, each)
	}
	opts := metav1.ListOptions{LabelSelector: q.Selector, Limit: recordPage}
	what := RequestError{Resource: q.Driver.Resource(), Namespace: q.Namespace}
	switch {
	case q.MetadataOnly:
		r := Resource{schema.GroupVersionResource{Version: "v1", Resource: what.Resource}, true}
		return l.listMetadata(ctx, r, q.Namespace, q.Selector, func(m *Metadata) error {
			return each(Record{ObjectMeta: m.ObjectMeta, Driver: q.Driver})
		})
	case q.Driver == Secrets:
		return eachPage(ctx, l, what, opts, l.core.Secrets(q.Namespace).List, func(list *v1.SecretList) error {
			return eachItem(list.Items, func(s *v1.Secret) error { return each(SecretRecord(s)) })
		})
	}
	return eachPage(ctx, l, what, opts, l.core.ConfigMaps(q.Namespace).List, func(list *v1.ConfigMapList) error {
		return eachItem(list.Items, func(c *v1.ConfigMap) error { return each(ConfigMapRecord(c)) })
	})
}

// Record implements Source.
func (l *Live) Record(ctx context.Context, store Store, name string) (record Record, err error) {
	if store.Driver == SQL {
		return l.sqlRecord(ctx, store, name)
	}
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

// Objects implements Source. The objects have no managedFields.
func (l *Live) Objects(ctx context.Context, kind schema.GroupKind, namespace string, each func(*unstructured.Unstructured) error) error {
	r, err := l.Resource(ctx, kind)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	what := r.Request("list", namespace, "")
	client := l.dynamic.Resource(r.GroupVersionResource).Namespace(what.Namespace)
	return eachPage(ctx, l, what, metav1.ListOptions{Limit: objectPage}, client.List, func(list *unstructured.UnstructuredList) error {
		// They are often half of an object.
		for i := range list.Items {
			list.Items[i].SetManagedFields(nil)
		}
		return eachItem(list.Items, each)
	})
}

// Metadata implements Source.
func (l *Live) Metadata(ctx context.Context, kind schema.GroupKind, namespace, name string) (object *Metadata, err error) {
	r, err := l.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	what := r.Request("get", namespace, name)
	valid := func(name string) bool { return name != "" && len(rest.IsValidPathSegmentName(name)) == 0 }
	if !valid(name) || (r.Namespaced && !valid(namespace)) {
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
func (l *Live) ListMetadata(ctx context.Context, kind schema.GroupKind, namespace string, each func(*Metadata) error) error {
	r, err := l.Resource(ctx, kind)
	if err != nil {
		return err
	}
	return l.listMetadata(ctx, r, namespace, "", each)
}

func (l *Live) listMetadata(ctx context.Context, r Resource, namespace, selector string, each func(*Metadata) error) error {
	what, opts := r.Request("list", namespace, ""), metav1.ListOptions{LabelSelector: selector, Limit: metadataPage}
	client := l.metadata.Resource(r.GroupVersionResource).Namespace(what.Namespace)
	return eachPage(ctx, l, what, opts, client.List,
		func(list *metav1.PartialObjectMetadataList) error { return eachItem(list.Items, each) })
}

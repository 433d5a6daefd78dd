// Package cluster reads what a cluster holds of Flux v1, Helm and Flux v2, live or from dumps. It never writes.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
)

// Source is a live cluster or a dump of one. An empty namespace means all. Errors of the source are *RequestError;
// one that a callback returns ends the list and is passed on as it is. A Source is safe for concurrent use.
type Source interface {
	// Server returns the version and the APIs, as far as the source knows them.
	Server(ctx context.Context) (Server, error)
	// Reads reports whether the source can read a store. To the other methods, one that it cannot read is empty.
	Reads(store Store) bool
	// Records lists the records that match, a page at a time.
	Records(ctx context.Context, q Query, each func(Record) error) error
	// Record returns one record with its payload.
	Record(ctx context.Context, store Store, name string) (Record, error)
	// Objects lists the objects of a kind. A kind that the server does not have has none.
	Objects(ctx context.Context, kind schema.GroupKind, namespace string, each func(*unstructured.Unstructured) error) error
	// Object returns one object.
	Object(ctx context.Context, kind schema.GroupKind, namespace, name string) (*unstructured.Unstructured, error)
	// Metadata returns one object's metadata. The namespace is ignored for a kind that has none.
	Metadata(ctx context.Context, kind schema.GroupKind, namespace, name string) (*Metadata, error)
}

// Metadata is an object without its content.
type Metadata = metav1.PartialObjectMetadata

// Server is what the API server says of itself.
type Server struct {
	// Version is such as "v1.17.2". A dump has none, unless it holds a Node or the output of `kubectl version -o yaml`.
	Version string
	// APIs are the served group versions, sorted. A dump knows only those of its CRDs.
	APIs []string
}

// Minor returns the x of Kubernetes 1.x, and whether it is known.
func (s Server) Minor() (int, bool) {
	v, err := version.ParseGeneric(s.Version)
	if err != nil || v.Major() != 1 {
		return 0, false
	}
	return int(v.Minor()), true //nolint:gosec // A minor version is small.
}

// RequestError is a request that failed.
type RequestError struct {
	Verb string
	// Resource is as RBAC names it, such as "helmreleases.helm.fluxcd.io".
	Resource        string
	Namespace, Name string
	Err             error
}

// Permission names the permission that is missing, or is empty if the request failed for another reason.
func (e *RequestError) Permission() string {
	// A quota, a webhook or a terminating namespace also answers 403, but not in the authorizer's words.
	if !apierrors.IsForbidden(e.Err) || !strings.Contains(e.Err.Error(), "cannot "+e.Verb) {
		return ""
	}
	return e.Verb + " " + e.Resource + e.scope()
}

func (e *RequestError) scope() string {
	switch {
	case e.Namespace != "":
		return " in namespace " + e.Namespace
	case e.Verb == "list":
		return " in all namespaces"
	}
	return ""
}

func (e *RequestError) Error() string {
	if permission := e.Permission(); permission != "" {
		return "the permission to " + permission + " is missing"
	}
	if apierrors.IsUnauthorized(e.Err) {
		return "the server does not accept the credentials, which may have expired; log in again, or choose another --context"
	}
	return fmt.Sprintf("cannot %s %s%s: %v", e.Verb, strings.TrimSpace(e.Resource+" "+e.Name), e.scope(), e.Err)
}

func (e *RequestError) Unwrap() error { return e.Err }

// Refused reports whether the server understood a request and declined it, so that other requests may still succeed.
func Refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && !transient(err) && !apierrors.IsUnauthorized(err)
}

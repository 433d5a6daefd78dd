package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// Resource is where the server keeps a kind.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

// Request describes a request to the resource. It drops the namespace if the resource has none.
func (r Resource) Request(verb, namespace, name string) RequestError {
	if !r.Namespaced {
		namespace = ""
	}
	return RequestError{Verb: verb, Resource: r.GroupResource().String(), Namespace: namespace, Name: name}
}

// apiCache holds only the groups that were asked for. Discovering all of them takes a request each on an old server,
// and fails whenever an aggregated API is down.
type apiCache struct {
	sync.Mutex
	groups    *metav1.APIGroupList
	resources map[schema.GroupVersion][]metav1.APIResource
}

func (l *Live) discover(ctx context.Context, path string, into any) error {
	return l.Do(ctx, RequestError{Verb: "get", Resource: path}, func() error {
		result := l.core.RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").Do(ctx)
		if err := result.Error(); err != nil {
			return err
		}
		data, _ := result.Raw()
		return json.Unmarshal(data, into)
	})
}

// versions returns the served versions, each group's preferred one first. The caller holds the lock.
func (l *Live) versions(ctx context.Context) ([]schema.GroupVersion, error) {
	if l.apis.groups == nil {
		var groups metav1.APIGroupList
		if err := l.discover(ctx, "/apis", &groups); err != nil {
			return nil, err
		}
		l.apis.groups, l.apis.resources = &groups, map[schema.GroupVersion][]metav1.APIResource{}
	}
	all := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range l.apis.groups.Groups {
		for _, v := range group.Versions {
			all = append(all, schema.GroupVersion{Group: group.Name, Version: v.Version})
		}
	}
	return all, nil
}

// Resource finds a kind's resource. The error is a NotFound if the server does not have the kind.
func (l *Live) Resource(ctx context.Context, kind schema.GroupKind) (Resource, error) {
	l.apis.Lock()
	defer l.apis.Unlock()
	versions, err := l.versions(ctx)
	if err != nil {
		return Resource{}, err
	}
	for _, gv := range versions {
		if gv.Group != kind.Group {
			continue
		}
		if _, known := l.apis.resources[gv]; !known {
			path := "/apis/" + gv.String()
			if gv.Group == "" {
				path = "/api/v1"
			}
			var list metav1.APIResourceList
			if err := l.discover(ctx, path, &list); err != nil && !apierrors.IsNotFound(err) {
				return Resource{}, err
			}
			l.apis.resources[gv] = list.APIResources
		}
		for _, r := range l.apis.resources[gv] {
			if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
				return Resource{gv.WithResource(r.Name), r.Namespaced}, nil
			}
		}
	}
	return Resource{}, &RequestError{Verb: "find", Resource: kind.String(),
		Err: apierrors.NewNotFound(schema.GroupResource{Resource: "kind"}, kind.String())}
}

// Server implements Source. It also forgets which kinds the server had.
func (l *Live) Server(ctx context.Context) (Server, error) {
	var info version.Info
	if err := l.discover(ctx, "/version", &info); err != nil {
		return Server{}, err
	}
	l.apis.Lock()
	defer l.apis.Unlock()
	l.apis.groups = nil
	versions, err := l.versions(ctx)
	server := Server{Version: info.GitVersion}
	for _, gv := range versions {
		server.APIs = append(server.APIs, gv.String())
	}
	slices.Sort(server.APIs)
	return server, err
}

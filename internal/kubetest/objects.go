package kubetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var serial atomic.Int64

func unique(prefix string) string { return fmt.Sprintf("%s-%d", prefix, serial.Add(1)) }

// Namespace creates a namespace whose name begins with prefix, and returns the name.
func (s *Server) Namespace(tb testing.TB, prefix string) string {
	tb.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: unique(prefix)}}
	if err := s.Client.Create(tb.Context(), namespace); err != nil {
		tb.Fatal(err)
	}
	return namespace.Name
}

// Create creates objects, and deletes them when the test ends.
func (s *Server) Create(tb testing.TB, objects ...client.Object) {
	tb.Helper()
	for _, object := range objects {
		if err := s.Client.Create(tb.Context(), object); err != nil {
			tb.Fatal(err)
		}
		tb.Cleanup(func() {
			if err := client.IgnoreNotFound(s.Client.Delete(context.Background(), object)); err != nil {
				tb.Error(err)
			}
		})
	}
}

// CreateYAML is Create for YAML documents. Those that name no namespace get this one.
func (s *Server) CreateYAML(tb testing.TB, namespace, documents string) []*unstructured.Unstructured {
	tb.Helper()
	var created []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents))
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return created
		} else if err != nil {
			tb.Fatal(err)
		}
		if object.Object == nil {
			continue
		}
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		s.Create(tb, object)
		created = append(created, object)
	}
}

// User returns the connection of a new user who may do only this: in each namespace, or under "" everywhere.
func (s *Server) User(tb testing.TB, rules map[string][]rbacv1.PolicyRule) *rest.Config {
	tb.Helper()
	name := unique("user")
	subjects := []rbacv1.Subject{{Kind: "User", Name: name}}
	for namespace, granted := range rules {
		meta := metav1.ObjectMeta{Name: unique(name), Namespace: namespace}
		if namespace == "" {
			s.Create(tb, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: granted},
				&rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole",
					Name: meta.Name}})
		} else {
			s.Create(tb, &rbacv1.Role{ObjectMeta: meta, Rules: granted},
				&rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}})
		}
		// The authorizer learns of a binding a moment later.
		Eventually(tb, func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: name, ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: namespace, Verb: granted[0].Verbs[0], Group: granted[0].APIGroups[0], Resource: granted[0].Resources[0],
				}}}
			if err := s.Client.Create(tb.Context(), review); err != nil || review.Status.Allowed {
				return err
			}
			return errors.New("the role binding has no effect")
		})
	}
	config := rest.CopyConfig(s.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: name}
	return config
}

// Allow returns a rule. Verbs and resources are separated by spaces.
func Allow(verbs, group, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources)}
}

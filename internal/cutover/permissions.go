package cutover

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/rules"
)

var rulePermission = rules.Declare(rules.Rule{
	ID: "permission-missing", Severity: blocker, Scope: clusterScope,
	Title:  "A permission that the hand-over needs is missing",
	Why:    "It would stop partway, with the old controllers down.",
	Remedy: "Grant it; docs/cutover-rbac.yaml has the roles.",
})

// permission is some verbs, separated by spaces, on an object. One with no name stands for all of its kind.
type permission struct {
	verbs string
	on    ref
}

// onKindsOf returns the same verbs on the kind and namespace of each object.
func onKindsOf(verbs string, refs []ref) (all []permission) {
	for _, r := range refs {
		all = append(all, permission{verbs, r.AnyName()})
	}
	return all
}

// controlPermissions are what it takes to keep the journal, and to stop and start the controllers.
func (c *command) controlPermissions() []permission {
	lease := ref{Group: "coordination.k8s.io", Kind: "Lease", Namespace: c.Namespace, Name: journal.Name}
	stored := journal.Ref(c.Namespace)
	needed := []permission{{"get update", lease}, {"create", lease.AnyName()}, {"update", stored}, {"create", stored.AnyName()}}
	for _, controller := range c.journal.Controllers {
		needed = append(needed, permission{"get patch", controller.Ref})
		if controller.Role != journal.Kustomization {
			needed = append(needed, permission{"list", ref{Kind: "Pod", Namespace: controller.Namespace}})
		}
	}
	return needed
}

// require raises each permission that the user lacks. It passes over kinds that the cluster does not serve.
func (s *session) require(ctx context.Context, needed []permission) error {
	asked := map[authorizationv1.ResourceAttributes]bool{}
	for _, p := range needed {
		resource, err := s.client.Resource(ctx, p.on.GroupKind())
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		action := authorizationv1.ResourceAttributes{Group: resource.Group, Resource: resource.Resource}
		action.Namespace, action.Name = p.on.Namespace, p.on.Name
		for action.Verb = range strings.FieldsSeq(p.verbs) {
			if asked[action] {
				continue
			}
			asked[action] = true
			allowed, err := s.client.Allowed(ctx, action)
			if err != nil {
				return err
			}
			if !allowed {
				missing := fmt.Sprintf("%s %s in namespace %s", action.Verb, resource.GroupResource(), action.Namespace)
				s.raise(rulePermission, "%s", strings.TrimSuffix(missing, " in namespace "))
			}
		}
	}
	return nil
}

package cutover

import (
	"context"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
)

var rulePermission = rules.Declare(rules.Rule{
	ID: "permission-missing", Severity: blocker,
	Title:  "A permission that the hand-over needs is missing",
	Why:    "It would stop partway, with the old controllers down.",
	Remedy: "Grant it; docs/cutover-rbac.yaml has the roles.",
})

// permission is some verbs, separated by spaces, on an object. One with no name stands for all of its kind.
type permission struct {
	verbs string
	on    Ref
}

func anyLike(r Ref) Ref { return Ref{r.Group, r.Kind, r.Namespace, ""} }

func (s *session) require(ctx context.Context, needed []permission) error {
	client, err := authorization.NewForConfig(s.Config())
	if err != nil {
		return err
	}
	asked := map[authorizationv1.ResourceAttributes]bool{}
	for _, p := range needed {
		resource, err := s.Resource(ctx, p.on.groupKind())
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		for verb := range strings.FieldsSeq(p.verbs) {
			question := authorizationv1.ResourceAttributes{Verb: verb, Group: resource.Group, Resource: resource.Resource, Namespace: p.on.Namespace, Name: p.on.Name}
			if asked[question] {
				continue
			}
			asked[question] = true
			var answer *authorizationv1.SelfSubjectAccessReview
			err := s.Do(ctx, cluster.RequestError{Verb: "create", Resource: "selfsubjectaccessreviews.authorization.k8s.io"}, func() (err error) {
				review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &question}}
				answer, err = client.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
				return err
			})
			if err != nil {
				return err
			}
			if !answer.Status.Allowed {
				s.raise(rulePermission, "%s", strings.TrimSuffix(verb+" "+resource.GroupResource().String()+" in namespace "+p.on.Namespace, " in namespace "))
			}
		}
	}
	return nil
}

// toControl is what it takes to keep the journal, and to stop and start the controllers.
func (s *session) toControl() []permission {
	lease := Ref{"coordination.k8s.io", "Lease", s.Namespace, journalName}
	needed := []permission{{"get update", lease}, {"create", anyLike(lease)}, {"update", s.journalRef()}, {"create", anyLike(s.journalRef())}}
	for _, c := range s.journal.Controllers {
		if needed = append(needed, permission{"get patch", c.Ref}); c.Role != roleKustomization {
			needed = append(needed, permission{"list", Ref{Kind: "Pod", Namespace: c.Namespace}})
		}
	}
	return needed
}

func (s *survey) checkAccess(ctx context.Context) error {
	needed := append(s.toControl(), permission{"get create update", Ref{Kind: "Secret", Namespace: s.Namespace}},
		permission{"get", Ref{Kind: "Namespace", Name: "kube-system"}})
	for _, it := range s.items {
		needed = append(needed, permission{"get create patch delete", anyLike(it.ref())})
		for _, r := range it.Legacy {
			needed = append(needed, permission{"get delete", anyLike(r)})
		}
		for _, o := range it.needs {
			if needed = append(needed, permission{"get create patch", anyLike(refOf(o))}); isProbe(refOf(o)) {
				needed = append(needed, permission{"delete", anyLike(refOf(o))})
			}
		}
	}
	return s.require(ctx, needed)
}

func isProbe(r Ref) bool { return strings.HasPrefix(r.Name, probePrefix) }

package cutover

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules"
)

var ruleRejected = rules.Declare(rules.Rule{
	ID: "object-rejected", Severity: blocker,
	Title:  "The server rejects a new object",
	Why:    "A dry run failed, so the hand-over would stop at it.",
	Remedy: "Correct the object. `kubectl apply --server-side --dry-run=server` shows the server's own words.",
})

// accept makes a dry run, and returns the object as it would be. It is nil if the dry run fails, or was made before.
func (s *survey) accept(ctx context.Context, it *item, o *object) (*object, error) {
	if s.accepted[refOf(o)] {
		return nil, nil
	}
	if !slices.Contains(s.facts.Server.APIs, o.GetAPIVersion()) {
		s.flag(it, ruleNoFlux, "the cluster does not serve %s, which %s uses", o.GetAPIVersion(), refOf(o))
		return nil, nil
	}
	after, err := s.dryRun(ctx, o)
	if cluster.Refused(err) {
		s.flag(it, ruleRejected, "%s: %s", refOf(o), refusal(err))
		return nil, nil
	}
	if cause := undeclaredField(err); cause != "" {
		s.flag(it, ruleRejected, "%s: %s", refOf(o), cause)
		return nil, nil
	}
	s.accepted[refOf(o)] = err == nil
	return after, err
}

// undeclaredField recognises the one mistake in an object that the server answers with 500.
func undeclaredField(err error) string {
	if err == nil || !strings.Contains(err.Error(), "failed to create typed patch object") {
		return ""
	}
	if before, _, ok := strings.Cut(err.Error(), ": field not declared in schema"); ok {
		return "its API has no field " + before[strings.LastIndex(before, " ")+1:]
	}
	return "a field has the wrong type"
}

// refusal names the fields, and never their values.
func refusal(err error) string {
	var request *cluster.RequestError
	if errors.As(err, &request) && request.Permission() != "" {
		return err.Error()
	}
	if policy := deniedBy(err); policy != "" {
		return "the " + policy + " denies it"
	}
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return "no reason is given"
	}
	var causes []string
	if details := status.Status().Details; details != nil {
		for _, c := range details.Causes {
			causes = append(causes, strings.TrimSpace(c.Field+" "+string(c.Type)))
		}
		if apierrors.IsNotFound(err) && details.Kind == "namespaces" {
			return "the namespace " + details.Name + " does not exist"
		}
	}
	return cmp.Or(strings.Join(causes, ", "), string(status.Status().Reason), "no reason is given")
}

var denial = regexp.MustCompile(`(admission webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+')( with binding '[\w.-]+')? denied `)

// deniedBy names the webhook or policy that has denied a request, or returns "".
func deniedBy(err error) string {
	if !cluster.Refused(err) {
		return ""
	}
	return append(denial.FindStringSubmatch(err.Error()), "", "")[1]
}

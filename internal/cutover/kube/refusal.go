package kube

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fluxmigrate/internal/cluster"
)

// refusedWrite is a refusal without the server's own words.
type refusedWrite struct{ write, why string }

func (e *refusedWrite) Error() string { return "the server refuses to " + e.write + ": " + e.why }

// Rejection says why the server has rejected an object. It is "" for any other outcome, such as a lost connection.
func Rejection(err error) string {
	if refused, ok := errors.AsType[*refusedWrite](err); ok {
		return refused.why
	}
	if why := cmp.Or(undeclaredField(err), silentWebhook(err)); why != "" || !cluster.Refused(err) {
		return why
	}
	return refusal(err)
}

// TakesNoDryRun reports a dry run that tells nothing of its object. Up to Kubernetes 1.21, a webhook need not declare its
// side effects, and the server then refuses each dry run that the webhook would see.
func TakesNoDryRun(err error) bool {
	return apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "does not support dry run")
}

var failedCall = regexp.MustCompile(`failed calling (webhook "[\w.-]+")`)

// silentWebhook recognises the 500 of a webhook that is down, which holds up only the objects that it sees.
func silentWebhook(err error) string {
	if apierrors.IsInternalError(err) {
		if match := failedCall.FindStringSubmatch(err.Error()); match != nil {
			return "the " + match[1] + " does not answer"
		}
	}
	return ""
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
	if cluster.Refused(err) {
		if match := denial.FindStringSubmatch(err.Error()); match != nil {
			return match[1]
		}
	}
	return ""
}

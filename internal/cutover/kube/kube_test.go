package kube

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func TestStatusOfEachFlux(t *testing.T) {
	for status, want := range map[string]bool{
		`{conditions: [{type: Ready, status: "True", observedGeneration: 2, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`: true,
		`{observedGeneration: 2, conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`:                      false,
		`{observedGeneration: 2, conditions: [{type: Ready, status: "True"}]}`:                                             true,
		`{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`:                                             false,
		`{observedGeneration: 2, conditions: [{type: Ready, status: "False"}, {type: Released, status: "True"}]}`:          false,
		`{conditions: damaged}`: false,
		`null`:                  false,
	} {
		o := &Object{}
		if err := yaml.Unmarshal([]byte("{kind: HelmRelease, metadata: {generation: 2}, status: "+status+"}"), o); err != nil {
			t.Fatal(err)
		}
		if got := StatusOf(o).IsReady(); got != want {
			t.Errorf("%s: got %t", status, got)
		}
	}
}

func TestCommitOfEachFlux(t *testing.T) {
	for _, revision := range []string{"team/main@sha1:abc", "team/main/abc", "sha1:abc"} {
		if got := CommitOf(revision); got != "abc" {
			t.Errorf("%s: got %s", revision, got)
		}
	}
}

func TestRejectionQuotesNoValue(t *testing.T) {
	for err, want := range map[error]string{
		nil: "", io.EOF: "",
		apierrors.NewBadRequest(`admission webhook "policy.example" denied the request: hunter2`):                            `the admission webhook "policy.example" denies it`,
		apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "shop"):                                          "the namespace shop does not exist",
		apierrors.NewInternalError(errors.New("failed to create typed patch object: .spec.x: field not declared in schema")): "its API has no field .spec.x",
		apierrors.NewInternalError(errors.New("failed to create typed patch object: expected map, got hunter2")):             "a field has the wrong type",
	} {
		if got := Rejection(err); got != want {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
	}
}

func TestAwait(t *testing.T) {
	looks := 0
	c := &Client{Waiting: func(string) { looks++ }}
	forever := func() (string, error) { return "nothing", nil }
	if err := c.Await(t.Context(), 0, forever); err == nil || err.Error() != "gave up after 0s of waiting for nothing" {
		t.Errorf("err = %v", err)
	}
	if err := c.Await(t.Context(), time.Hour, func() (string, error) { return "xx"[looks:], nil }); err != nil || looks != 2 {
		t.Errorf("err = %v after %d looks", err, looks)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := c.Await(ctx, time.Hour, forever); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
}

func statusFrom(t *testing.T, status string) Status {
	t.Helper()
	o := &Object{}
	if err := yaml.Unmarshal([]byte("{kind: A, metadata: {generation: 2}, status: {observedGeneration: 2, "+status+"}}"), o); err != nil {
		t.Fatal(err)
	}
	return StatusOf(o)
}

func TestOutcomeOfEachHelmController(t *testing.T) {
	both := func(status, ready, released string) string {
		return "{type: Ready, status: '" + status + "', reason: " + ready + "}, {type: Released, status: '" + status + "', reason: " + released + "}"
	}
	for conditions, want := range map[string]Outcome{
		// Before Flux 2.2.
		both("True", "ReconciliationSucceeded", "UpgradeSucceeded"): Upgraded,
		both("True", "ReconciliationSucceeded", "InstallSucceeded"): Installed,
		both("False", "TestFailed", "TestFailed"):                   Stuck,
		"{type: Ready, status: 'False', reason: ArtifactFailed}":    InProgress,
		// From then on.
		both("True", "UpgradeSucceeded", "UpgradeSucceeded"):                                     Upgraded,
		both("False", "UpgradeFailed", "UpgradeFailed"):                                          UpgradeFailed,
		both("False", "InstallFailed", "InstallFailed"):                                          Installed,
		"{type: Stalled, status: 'True'}":                                                        Stuck,
		"{type: Ready, status: 'False', reason: TestFailed}, {type: Released, status: 'True'}":   Stuck,
		"{type: Ready, status: 'True', observedGeneration: 1}, {type: Released, status: 'True'}": InProgress,
	} {
		if got, _ := statusFrom(t, "conditions: ["+conditions+"]").Outcome(); got != want {
			t.Errorf("%s: got %s, want %s", conditions, got, want)
		}
	}
}

func TestAKustomizationNeedNotBeHealthyToHaveApplied(t *testing.T) {
	for status, want := range map[string]bool{
		"lastAppliedRevision: new, conditions: [{type: Ready, status: 'True'}]":                               true,
		"lastAppliedRevision: old, conditions: [{type: Ready, status: 'True'}]":                               false,
		"lastAttemptedRevision: new, conditions: [{type: Ready, status: 'False', reason: HealthCheckFailed}]": true,
		"lastAttemptedRevision: new, conditions: [{type: Healthy, status: Unknown}]":                          true,
		"lastAttemptedRevision: old, conditions: [{type: Healthy, status: Unknown}]":                          false,
		"lastAttemptedRevision: new, conditions: [{type: Healthy, status: 'False', observedGeneration: 1}]":   false,
		"lastAttemptedRevision: new, conditions: [{type: Ready, status: 'False', reason: BuildFailed}]":       false,
	} {
		if got := statusFrom(t, status).HasApplied("new"); got != want {
			t.Errorf("%s: got %t", status, got)
		}
	}
}

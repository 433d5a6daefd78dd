package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fluxmigrate/internal/rules"
)

// supply applies what the releases need, and waits for every chart.
func (s *survey) supply(ctx context.Context) error {
	applied := map[Ref]bool{}
	for _, it := range s.remaining() {
		// A chart that comes before its source is tried again only after a while.
		for _, o := range slices.Backward(it.needs) {
			if !applied[refOf(o)] {
				if err := s.apply(ctx, o); err != nil {
					return err
				}
			}
			applied[refOf(o)] = true
		}
	}
	for _, it := range s.remaining() {
		if err := s.awaitChart(ctx, it); err != nil {
			return err
		}
	}
	if err := s.discard(ctx, slices.DeleteFunc(slices.Clone(s.journal.Created), func(r Ref) bool { return !isProbe(r) })...); err != nil {
		return err
	}
	if n := len(s.remaining()); n > 0 {
		s.say("Flux v2 has fetched the charts of %s.", plural(n, "release"))
	}
	return nil
}

// nudge spares the wait for a controller's next attempt, and returns the token that its status will show.
func (s *session) nudge(ctx context.Context, r Ref) (string, error) {
	token := time.Now().Format(time.RFC3339Nano)
	return token, s.patch(ctx, r, nil, map[string]*string{requestedAt: &token})
}

// awaitArtifact returns the revision of a source's artifact.
func (s *session) awaitArtifact(ctx context.Context, r Ref) (revision string, err error) {
	token := ""
	err = s.await(ctx, s.Timeout, func() (string, error) {
		o, err := s.get(ctx, r)
		if o == nil {
			return r.String() + " to exist", err
		}
		status := statusOf(o)
		ready := status.condition("Ready")
		switch revision = status.Artifact.Revision; {
		case status.ready() && revision != "":
			return "", nil
		case ready.Status == metav1.ConditionFalse && token == "":
			token, err = s.nudge(ctx, r)
		case status.condition("Stalled").Status == metav1.ConditionTrue && status.LastHandledReconcileAt == token:
			return "", fmt.Errorf("%s has failed: %s", r, rules.RedactURL(ready.Message))
		}
		return strings.TrimSuffix(fmt.Sprintf("the artifact of %s: %s", r, rules.RedactURL(ready.Message)), ": "), err
	})
	return revision, err
}

func (s *survey) awaitChart(ctx context.Context, it *item) error {
	// A HelmRepository for OCI has no artifact of its own.
	if text(it.source, "spec", "type") != "oci" {
		if _, err := s.awaitArtifact(ctx, refOf(it.source)); err != nil {
			return err
		}
	}
	if it.chart == nil {
		return nil
	}
	fetched, err := s.awaitArtifact(ctx, refOf(it.chart))
	fetched, _, _ = strings.Cut(fetched, "+")
	planned, _, _ := strings.Cut(it.preview.version, "+")
	if err == nil && planned != "" && strings.TrimPrefix(fetched, "v") != strings.TrimPrefix(planned, "v") && !slices.Contains(s.Allow, it.key()) {
		return fmt.Errorf("version %s of the chart of %s was fetched, and the plan showed %s; pin the version, pass --fetch-charts, or accept it with --allow %[2]s",
			fetched, it.key(), planned)
	}
	return err
}

// refetch returns once a source has looked at its origin anew, and is Ready.
func (s *session) refetch(ctx context.Context, r Ref) error {
	if o, err := s.get(ctx, r); o == nil || isTrue(o, "spec", "suspend") {
		return err
	}
	token, err := s.nudge(ctx, r)
	if err != nil {
		return err
	}
	return s.await(ctx, s.Timeout, func() (string, error) {
		o, err := s.get(ctx, r)
		if o == nil || (statusOf(o).LastHandledReconcileAt == token && statusOf(o).ready()) {
			return "", err
		}
		return fmt.Sprintf("%s to fetch anew; see %s", r, describe(r)), nil
	})
}

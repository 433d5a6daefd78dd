package cutover

import (
	"bytes"
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/cutover/kube"
)

// maxLastApplied leaves room for an object's other annotations.
const maxLastApplied = validation.TotalAnnotationSizeLimitB - 8<<10

// noteLastApplied comes before the first `kubectl apply`, fluxd's or a pipeline's. Without a last-applied copy, that takes
// a null in the values for a deletion, and never removes a setting that the run had and Git lacks.
func (s *session) noteLastApplied(ctx context.Context, helmReleases []*object) error {
	for _, o := range helmReleases {
		r := kube.RefOf(o)
		if s.journal.Entry(r.Key()) == nil || o.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != "" {
			continue
		}
		spec, _, _ := unstructured.NestedMap(o.Object, "spec")
		delete(spec, "suspend") // Whoever has suspended it since resumes it.
		metadata := kube.Fields{"namespace": r.Namespace, "name": r.Name}
		// It came from JSON.
		applied, _ := json.Marshal(kube.Fields{"apiVersion": o.GetAPIVersion(), "kind": r.Kind, "metadata": metadata, "spec": spec})
		if len(applied) > maxLastApplied { // kubectl cannot apply such an object either.
			continue
		}
		err := s.client.Patch(ctx, r, nil, kube.Fields{corev1.LastAppliedConfigAnnotation: string(applied)})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// hasNullValue may also take a string for one.
func hasNullValue(helmRelease *object) bool {
	values, _ := json.Marshal(kube.Field(helmRelease, "spec", "values")) // They came from JSON.
	return bytes.Contains(values, []byte(":null"))
}

package cutover

import (
	"bytes"
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"fluxmigrate/internal/cutover/kube"
)

// maxLastApplied leaves room for an object's other annotations.
const maxLastApplied = validation.TotalAnnotationSizeLimitB - 8<<10

// protectNulls comes before the first `kubectl apply`, fluxd's or a pipeline's, which takes a null for a deletion unless
// the object's last-applied copy has it too. A null in the values turns off a default of the chart.
func (s *session) protectNulls(ctx context.Context, helmReleases []*object) error {
	for _, o := range helmReleases {
		r := kube.RefOf(o)
		if s.journal.Entry(r.Key()) == nil || o.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != "" {
			continue
		}
		values := kube.Field(o, "spec", "values")
		applied, _ := json.Marshal(kube.Fields{ // It came from JSON.
			"apiVersion": o.GetAPIVersion(), "kind": r.Kind, "metadata": kube.Fields{"namespace": r.Namespace, "name": r.Name},
			"spec": kube.Fields{"values": values},
		})
		// kubectl cannot apply an object whose copy is too large either.
		if values == nil || !bytes.Contains(applied, []byte(":null")) || len(applied) > maxLastApplied {
			continue
		}
		if err := s.client.Patch(ctx, r, nil, kube.Fields{corev1.LastAppliedConfigAnnotation: string(applied)}); err != nil {
			return err
		}
	}
	return nil
}

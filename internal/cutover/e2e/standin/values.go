//go:build e2e

package main

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2beta1" //nolint:staticcheck // The controller that this stands in for serves it.
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var quoted = regexp.MustCompile(`(?s)^(".*"|'.*')$`)

// values lays each entry of valuesFrom over those before it, and the inline values over all.
func (r reconciliation) values(ctx context.Context) (chartutil.Values, error) {
	all := map[string]any{}
	for _, ref := range r.hr.Spec.ValuesFrom {
		text, err := r.read(ctx, ref)
		switch {
		case apierrors.IsNotFound(err) && ref.Optional:
			continue
		case err != nil:
		case ref.TargetPath == "":
			var layer chartutil.Values
			layer, err = chartutil.ReadValues([]byte(text))
			all = merge(all, layer)
		case quoted.MatchString(text):
			err = strvals.ParseIntoString(ref.TargetPath+"="+strings.Trim(text, `"'`), all)
		default:
			err = strvals.ParseInto(ref.TargetPath+"="+text, all)
		}
		if err != nil {
			return nil, fmt.Errorf("%s '%s/%s': %w", ref.Kind, r.hr.Namespace, ref.Name, err)
		}
	}
	return merge(all, r.hr.GetValues()), nil
}

// read takes a missing key for an error, even if the entry is optional.
func (r reconciliation) read(ctx context.Context, ref helmv2.ValuesReference) (string, error) {
	var configMap corev1.ConfigMap
	var secret corev1.Secret
	var object client.Object = &configMap
	if ref.Kind == "Secret" {
		object = &secret
	}
	if err := r.Get(ctx, client.ObjectKey{Namespace: r.hr.Namespace, Name: ref.Name}, object); err != nil {
		return "", err
	}
	if text, found := configMap.Data[ref.GetValuesKey()]; found {
		return text, nil
	}
	if raw, found := secret.Data[ref.GetValuesKey()]; found {
		return string(raw), nil
	}
	return "", fmt.Errorf("missing key '%s'", ref.GetValuesKey())
}

func merge(below, above map[string]any) map[string]any {
	merged := maps.Clone(below)
	for key, value := range above {
		lower, lowerIsMap := below[key].(map[string]any)
		upper, upperIsMap := value.(map[string]any)
		if lowerIsMap && upperIsMap {
			value = merge(lower, upper)
		}
		merged[key] = value
	}
	return merged
}

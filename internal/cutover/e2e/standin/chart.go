//go:build e2e

package main

import (
	"context"
	"fmt"
	"net/http"

	helmv2 "github.com/fluxcd/helm-controller/api/v2beta1" //nolint:staticcheck // The controller that this stands in for serves it.
	sourcev1 "github.com/fluxcd/source-controller/api/v1beta2"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func chartKey(hr *helmv2.HelmRelease) client.ObjectKey {
	return client.ObjectKey{Namespace: hr.Spec.Chart.GetNamespace(hr.Namespace), Name: hr.GetHelmChartName()}
}

// applyChart makes a HelmChart of the template. One that is there already and fits is used, but the status does not
// name it, so it outlives the HelmRelease.
func (r reconciliation) applyChart(ctx context.Context) (*sourcev1.HelmChart, error) {
	key, template := chartKey(r.hr), r.hr.Spec.Chart.Spec
	if r.hr.Status.HelmChart != key.String() {
		if err := r.deleteChart(ctx); err != nil {
			return nil, err
		}
	}
	spec := sourcev1.HelmChartSpec{
		Chart: template.Chart, Version: template.Version, ReconcileStrategy: template.ReconcileStrategy,
		SourceRef:   sourcev1.LocalHelmChartSourceReference{Kind: template.SourceRef.Kind, Name: template.SourceRef.Name},
		Interval:    r.hr.Spec.Chart.GetInterval(r.hr.Spec.Interval),
		ValuesFiles: template.ValuesFiles, ValuesFile: template.ValuesFile,
	}
	source := &sourcev1.HelmChart{}
	err := r.Get(ctx, key, source)
	switch {
	case apierrors.IsNotFound(err):
		source.Namespace, source.Name, source.Spec = key.Namespace, key.Name, spec
		err = r.Create(ctx, source)
	case err != nil || equality.Semantic.DeepEqual(source.Spec, spec):
		return source, err
	default:
		source.Spec = spec
		err = r.Update(ctx, source)
	}
	if err == nil {
		r.hr.Status.HelmChart = key.String()
	}
	return source, err
}

// deleteChart deletes the HelmChart that the status names, also for a suspended HelmRelease.
func (r reconciliation) deleteChart(ctx context.Context) error {
	if r.hr.Status.HelmChart == "" {
		return nil
	}
	source := &sourcev1.HelmChart{}
	source.Namespace, source.Name = r.hr.Status.GetHelmChart()
	if err := r.Delete(ctx, source); client.IgnoreNotFound(err) != nil {
		return err
	}
	r.hr.Status.HelmChart = ""
	return nil
}

func download(ctx context.Context, source *sourcev1.HelmChart) (*chart.Chart, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.Status.Artifact.URL, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	return loader.LoadArchive(response.Body)
}

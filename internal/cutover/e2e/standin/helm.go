//go:build e2e

package main

import (
	"bytes"
	"errors"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2beta1" //nolint:staticcheck // The controller that this stands in for serves it.
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
)

// helm runs Helm's actions with the settings of a HelmRelease. None of them takes over an object that lacks Helm's marks.
type helm struct {
	config *action.Configuration
	hr     *helmv2.HelmRelease
}

func newHelm(hr *helmv2.HelmRelease) (helm, error) {
	spec, crds := hr.Spec, hr.Spec.GetUpgrade().CRDs
	replacesCRDs := spec.GetInstall().CRDs == helmv2.CreateReplace || crds == helmv2.CreateReplace
	if spec.KubeConfig != nil || spec.ServiceAccountName != "" || spec.GetTest().Enable || replacesCRDs {
		return helm{}, errors.New("the stand-in has no kubeConfig, serviceAccountName, test.enable or CreateReplace")
	}
	flags := genericclioptions.NewConfigFlags(true)
	flags.Namespace = new(hr.GetReleaseNamespace())
	flags.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.QPS = -1
		return config
	}
	h := helm{&action.Configuration{}, hr}
	return h, h.config.Init(flags, hr.GetStorageNamespace(), "secret", func(string, ...any) {})
}

// lastRevision returns 0 if there is no release.
func (h helm) lastRevision() (int, error) {
	last, err := h.config.Releases.Last(h.hr.GetReleaseName())
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return last.Version, nil
}

func (h helm) install(c *chart.Chart, values chartutil.Values) (*release.Release, error) {
	a, spec := action.NewInstall(h.config), h.hr.Spec.GetInstall()
	a.ReleaseName, a.Namespace = h.hr.GetReleaseName(), h.hr.GetReleaseNamespace()
	a.Timeout, a.Wait, a.WaitForJobs = spec.GetTimeout(h.hr.GetTimeout()).Duration, !spec.DisableWait, !spec.DisableWaitForJobs
	a.DisableHooks, a.DisableOpenAPIValidation, a.Replace = spec.DisableHooks, spec.DisableOpenAPIValidation, spec.Replace
	a.CreateNamespace = spec.CreateNamespace && h.hr.Spec.TargetNamespace != ""
	a.SkipCRDs = spec.CRDs == helmv2.Skip || spec.CRDs == "" && spec.SkipCRDs
	a.PostRenderer = postRenderer{h.hr}
	return a.Run(c, values)
}

func (h helm) upgrade(c *chart.Chart, values chartutil.Values) (*release.Release, error) {
	a, spec := action.NewUpgrade(h.config), h.hr.Spec.GetUpgrade()
	a.Namespace, a.MaxHistory = h.hr.GetReleaseNamespace(), h.hr.GetMaxHistory()
	a.Timeout, a.Wait, a.WaitForJobs = spec.GetTimeout(h.hr.GetTimeout()).Duration, !spec.DisableWait, !spec.DisableWaitForJobs
	a.DisableHooks, a.DisableOpenAPIValidation = spec.DisableHooks, spec.DisableOpenAPIValidation
	a.ReuseValues, a.ResetValues = spec.PreserveValues, !spec.PreserveValues
	a.Force, a.CleanupOnFail = spec.Force, spec.CleanupOnFail
	a.PostRenderer = postRenderer{h.hr}
	if spec.CRDs == helmv2.Create {
		if err := h.createCRDs(c); err != nil {
			return nil, err
		}
	}
	return a.Run(h.hr.GetReleaseName(), c, values)
}

// createCRDs creates those that are missing, which Helm's upgrade never does.
func (h helm) createCRDs(c *chart.Chart) error {
	for _, file := range c.CRDObjects() {
		crds, err := h.config.KubeClient.Build(bytes.NewReader(file.File.Data), false)
		if err != nil {
			return err
		}
		for i := range crds {
			if _, err := h.config.KubeClient.Create(crds[i : i+1]); err != nil && !apierrors.IsAlreadyExists(err) {
				return err
			}
		}
		if err := h.config.KubeClient.Wait(crds, time.Minute); err != nil {
			return err
		}
	}
	return nil
}

// rollback names no revision, so Helm takes the one before the last, whatever its status.
func (h helm) rollback() error {
	a, spec := action.NewRollback(h.config), h.hr.Spec.GetRollback()
	a.Timeout, a.Wait, a.WaitForJobs = spec.GetTimeout(h.hr.GetTimeout()).Duration, !spec.DisableWait, !spec.DisableWaitForJobs
	a.DisableHooks, a.Force, a.Recreate, a.CleanupOnFail = spec.DisableHooks, spec.Force, spec.Recreate, spec.CleanupOnFail
	return a.Run(h.hr.GetReleaseName())
}

func (h helm) uninstall() error {
	a, spec := action.NewUninstall(h.config), h.hr.Spec.GetUninstall()
	a.Timeout, a.Wait = spec.GetTimeout(h.hr.GetTimeout()).Duration, !spec.DisableWait
	a.DisableHooks, a.KeepHistory = spec.DisableHooks, spec.KeepHistory
	_, err := a.Run(h.hr.GetReleaseName())
	return err
}

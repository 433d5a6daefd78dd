package storage_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/release"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	hapi "k8s.io/helm/pkg/proto/hapi/release"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tiller/tillertest"
)

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (f *fixture) helm() *action.Configuration {
	config := new(action.Configuration)
	flags := &genericclioptions.ConfigFlags{KubeConfig: &f.Kubeconfig, Namespace: &f.apps, CacheDir: new(f.t.TempDir())}
	f.must(config.Init(flags.WithDiscoveryBurst(300).WithDiscoveryQPS(300), f.apps, "secret", func(string, ...any) {}))
	return config
}

func (f *fixture) upgrade(build, maxHistory int) (*release.Release, error) {
	shop, err := loader.Load("testdata/shop")
	f.must(err)
	upgrade := action.NewUpgrade(f.helm())
	upgrade.Namespace, upgrade.MaxHistory = f.apps, maxHistory
	return upgrade.Run("web", shop, map[string]any{"build": build})
}

// installShop stands in for Tiller: it stores two revisions of the test chart, and creates the objects of the second.
func (f *fixture) installShop(edit func(manifest string) string) {
	const name = "web"
	history := tillertest.History(f.apps, name, superseded, deployed)
	for _, rel := range history {
		shop, err := loader.Load("testdata/shop")
		f.must(err)
		render := action.NewInstall(&action.Configuration{Log: func(string, ...any) {}})
		render.ClientOnly, render.DryRun, render.ReleaseName, render.Namespace = true, true, name, f.apps
		rendered, err := render.Run(shop, map[string]any{"build": rel.Version})
		f.must(err)
		rel.Manifest = strings.ReplaceAll(rendered.Manifest, "heritage: Helm", "heritage: Tiller")
	}
	f.CreateYAML(f.t, f.apps, history[1].Manifest)
	for _, rel := range history {
		rel.Manifest = edit(rel.Manifest)
	}
	f.store(history...)
}

// observe returns what must not change, and the build that the ConfigMap has.
func (f *fixture) observe() (identity, build string) {
	const name = "web"
	var settings corev1.ConfigMap
	var service corev1.Service
	var deployment appsv1.Deployment
	for _, object := range []client.Object{&settings, &service, &deployment} {
		f.must(f.Client.Get(f.t.Context(), client.ObjectKey{Namespace: f.apps, Name: name}, object))
		identity += string(object.GetUID()) + " "
	}
	return identity + service.Spec.ClusterIP + asJSON(f.t, deployment.Spec.Template), settings.Data["build"]
}

// useHelmV3 runs history, get values, upgrade and rollback on a converted release of the test chart.
func (f *fixture) useHelmV3(revisions, build int) {
	const name = "web"
	identity, _ := f.observe()
	check := func(build int) {
		f.t.Helper()
		now, live := f.observe()
		equal(f.t, identity, now)
		equal(f.t, strconv.Itoa(build), live)
	}
	history, err := action.NewHistory(f.helm()).Run(name)
	f.must(err)
	equal(f.t, revisions, len(history))
	values, err := action.NewGetValues(f.helm()).Run(name)
	f.must(err)
	equal(f.t, strconv.Itoa(build), fmt.Sprint(values["build"]))

	upgraded, err := f.upgrade(50, 0)
	f.must(err)
	equal(f.t, revisions+1, upgraded.Version)
	check(50)

	rollback := action.NewRollback(f.helm())
	rollback.Version = 1
	f.must(rollback.Run(name))
	check(1)
}

func unedited(manifest string) string { return manifest }

func TestHelmV3WorksWithAConvertedRelease(t *testing.T) {
	f := newFixture(t)
	f.installShop(unedited)
	expect(t, f.convert(), list("web converted"), rulestest.Raises("ownership-missing"))
	f.useHelmV3(2, 2)

	before := f.snapshot(f.apps, true)
	expect(t, f.convert(), list("web continued"))
	equal(t, before, f.snapshot(f.apps, true))

	f.store(tillertest.Revision(f.apps, "web", 3, hapi.Status_DEPLOYED))
	expect(t, f.convert(), list("web blocked"), rulestest.Raises("helm-histories-diverged"))
	equal(t, before, f.snapshot(f.apps, true))
}

func TestMapAPIsMendsAnEarlierConversion(t *testing.T) {
	f := newFixture(t)
	f.installShop(func(manifest string) string { return strings.ReplaceAll(manifest, "apps/v1", "extensions/v1beta1") })
	expect(t, f.convert(), list("web converted"), rulestest.Raises("ownership-missing"), rulestest.Raises("removed-api"))
	if _, err := f.upgrade(3, 0); err == nil || !strings.Contains(err.Error(), "current release manifest") {
		t.Fatalf("the upgrade should fail on the stored manifest: %v", err)
	}
	f.opts.MapAPIs = true
	expect(t, f.convert(), list("web converted"), rulestest.Raises("api-mapped"), rulestest.Raises("ownership-missing"))
	f.opts.MapAPIs = false
	expect(t, f.convert(), list("web unchanged"), rulestest.Raises("ownership-missing"))
	f.useHelmV3(2, 2)
}

func TestAdoptLetsAnUpgradeChangeAnAPIVersion(t *testing.T) {
	f := newFixture(t)
	const scaler = `
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 2, scaleTargetRef: {kind: Deployment, name: web, apiVersion: apps/v1}}
`
	f.installShop(func(manifest string) string { return manifest + scaler })
	f.CreateYAML(t, f.apps, scaler)
	upgrade := func() error {
		shop, err := loader.Load("testdata/shop")
		f.must(err)
		newer := "autoscaling/v2"
		if f.Minor < 23 {
			newer = "autoscaling/v2beta2"
		}
		_, err = action.NewUpgrade(f.helm()).Run("web", shop, map[string]any{"extra": strings.Replace(scaler, "autoscaling/v1", newer, 1)})
		return err
	}
	f.convert()
	if err := upgrade(); err == nil || !strings.Contains(err.Error(), "invalid ownership metadata") {
		t.Fatalf("the upgrade should fail on ownership: %v", err)
	}
	identity, _ := f.observe()
	f.opts.Adopt = true
	r := f.convert()
	expect(t, r, list("web converted"))
	equal(t, 5, r.Releases[0].Adopted)
	expect(t, f.convert(), list("web unchanged"))
	f.must(upgrade())
	now, _ := f.observe()
	equal(t, identity, now)
}

func TestAdoptLeavesAnotherReleasesObject(t *testing.T) {
	f := newFixture(t)
	f.release("web", deployed)
	f.CreateYAML(t, f.apps, "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, annotations: {meta.helm.sh/release-name: other}}}")
	before := f.snapshot(f.apps, true)["configmap/web"]
	f.opts.Adopt = true
	expect(t, f.convert(), list("web converted"), rulestest.Raises("object-of-another-release"))
	equal(t, before, f.snapshot(f.apps, true)["configmap/web"])
}

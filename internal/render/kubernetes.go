package render

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/client-go/kubernetes/scheme"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/inventory"
)

// minorVersion is the Kubernetes that the options name, or else the oldest on which the target Flux runs.
func minorVersion(r *inventory.Repository) int {
	minor, _ := fluxapi.ParseKubernetes(cmp.Or(r.Config.KubeVersion, fluxmodel.TargetOf(r).Kubernetes)) // Both were checked.
	return minor
}

// on returns the renderer for the clusters of a release. Of several versions it takes the newest, which has removed most.
func (r *Renderer) on(release *inventory.Object) *Renderer {
	newest := 0
	for _, c := range release.Clusters {
		minor, _ := fluxapi.ParseKubernetes(r.repo.KubeVersionOf(c)) // It is 0 if it is not known.
		newest = max(newest, minor)
	}
	own := *r
	own.minor = cmp.Or(newest, r.minor)
	return &own
}

// knownCapabilities holds the result of capabilities by minor version.
var knownCapabilities sync.Map

func (r *Renderer) capabilities() *chartutil.Capabilities {
	known, ok := knownCapabilities.Load(r.minor)
	if !ok {
		known, _ = knownCapabilities.LoadOrStore(r.minor, Capabilities(r.minor))
	}
	return known.(*chartutil.Capabilities)
}

// unlisted are the APIs that charts ask for and that client-go does not hold, with the version that brought them.
var unlisted = []struct {
	apiVersion, kind string
	since            int
}{
	{"policy/v1beta1", "PodSecurityPolicy", 10},
	{"autoscaling/v2beta1", "HorizontalPodAutoscaler", 8},
	{"autoscaling/v2beta2", "HorizontalPodAutoscaler", 12},
	{"apiregistration.k8s.io/v1beta1", "APIService", 7},
	{"apiregistration.k8s.io/v1", "APIService", 10},
}

// Capabilities lists only what Kubernetes 1.minor serves. Helm's own list holds every API there ever was, with which a
// chart that asks before it chooses would pick a removed one.
func Capabilities(minor int) *chartutil.Capabilities {
	c := chartutil.DefaultCapabilities.Copy()
	c.KubeVersion = chartutil.KubeVersion{Version: fmt.Sprintf("v1.%d.0", minor), Major: "1", Minor: strconv.Itoa(minor)}
	c.APIVersions = nil
	add := func(apiVersion, kind string, since int) {
		if _, removedIn := hazard.Successor(apiVersion, kind, minor); removedIn == 0 && since <= minor {
			c.APIVersions = append(c.APIVersions, apiVersion, apiVersion+"/"+kind)
		}
	}
	for gvk, t := range scheme.Scheme.AllKnownTypes() {
		object := reflect.New(t).Interface()
		introduced, ok := object.(interface{ APILifecycleIntroduced() (int, int) })
		if _, named := object.(interface{ GetName() string }); !ok || !named || strings.Contains(gvk.Version, "alpha") {
			continue
		}
		if removed, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
			if _, in := removed.APILifecycleRemoved(); in <= minor {
				continue
			}
		}
		// A beta API that came with 1.24 or later is off by default.
		if _, since := introduced.APILifecycleIntroduced(); since < 24 || !strings.Contains(gvk.Version, "beta") {
			add(gvk.GroupVersion().String(), gvk.Kind, since)
		}
	}
	for _, api := range unlisted {
		add(api.apiVersion, api.kind, api.since)
	}
	slices.Sort(c.APIVersions)
	c.APIVersions = slices.Compact(c.APIVersions)
	return c
}

package inventory

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
)

var (
	fluxV1Charts = regexp.MustCompile(`^(charts\.fluxcd\.io|(fluxcd|weaveworks)\.github\.io/(flux|helm-operator)|github\.com/(fluxcd|weaveworks)/(flux|helm-operator))(/|$)`)
	fluxV1Image  = regexp.MustCompile(`(^|/)(fluxcd|weaveworks)/(flux|helm-operator)(-prerelease)?([:@]|$)`)
	// fluxV1Values are, for each chart, values that another chart of its name is unlikely to have.
	fluxV1Values = map[string][]string{
		"flux":          {"git.url", "syncGarbageCollection", "manifestGeneration", "helmOperator.create", "registry.disableScanning", "registry.automationInterval"},
		"helm-operator": {"helm.versions", "chartsSyncInterval", "tillerNamespace", "configureRepositories", "updateChartDeps", "git.ssh.secretName"},
	}
)

// IsSurelyFluxV1 is IsFluxV1, but a chart's name is not enough: its repository, image or values must be Flux's too.
func (r *Repository) IsSurelyFluxV1(o *Object) bool {
	if is := IsFluxV1(o); !is || o.ID.Kind == "Deployment" {
		return is
	}
	chart := manifest.Get(o.Read(), "spec", "chart")
	addresses := []string{manifest.Str(chart, "repository"), manifest.Str(chart, "git")}
	if ref := manifest.Get(chart, "spec", "sourceRef"); fluxapi.IsRelease(o.ID) {
		for _, source := range r.Objects {
			if source.ID.Kind == manifest.Str(ref, "kind") && source.ID.Name == manifest.Str(ref, "name") && source.SharesCluster(o) &&
				source.Namespace() == cmp.Or(manifest.Str(ref, "namespace"), o.Namespace()) {
				addresses = append(addresses, manifest.Str(source.Read(), "spec", "url"))
			}
		}
	}
	values, _ := r.ValuesOf(o)
	return slices.ContainsFunc(addresses, func(address string) bool { return fluxV1Charts.MatchString(RepositoryKey(address)) }) ||
		fluxV1Image.MatchString(manifest.Str(values, "image", "repository")) ||
		slices.ContainsFunc(fluxV1Values[chartName(o)], func(key string) bool { return manifest.Get(values, strings.Split(key, ".")...) != nil })
}

// FluxdIn returns the fluxd that an object surely runs, whether or not it is a cluster's, or nil.
func (r *Repository) FluxdIn(o *Object) *Daemon {
	if !r.IsSurelyFluxV1(o) {
		return nil
	}
	if o.ID.Kind != "Deployment" {
		fluxd, _ := r.fromChart(o, chartName(o), r.Objects)
		return fluxd
	}
	fluxd, operator := FromDeployment(o)
	if fluxd == nil && operator == nil { // Only its image tells.
		return &Daemon{Object: o, Incomplete: true}
	}
	return fluxd
}

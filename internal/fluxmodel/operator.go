package fluxmodel

import (
	"cmp"
	"strings"
	"time"

	helmchart "helm.sh/helm/v3/pkg/chart"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// ReadLegacy reads a legacy release as the Helm Operator did.
func ReadLegacy(r *inventory.Repository, o *inventory.Object) Release {
	return ReadLegacySpec(r, o, manifest.Get(o.Read(), "spec"))
}

// ReadLegacySpec is ReadLegacy for a caller that has read the object's spec already.
func ReadLegacySpec(r *inventory.Repository, o *inventory.Object, spec *manifest.Node) Release {
	operator := r.OperatorOf(o)
	release := Release{Object: o, Identity: legacyIdentity(o.ID, o.Namespace(), spec), Helm: "v2"}
	if fluxapi.Generation(o.ID) == 3 {
		release.Helm = cmp.Or(manifest.Str(spec, "helmVersion"), operator.HelmVersion)
	}
	release.Chart = legacyChart(o, spec, operator)
	if release.Chart.Kind == fluxapi.GitRepository {
		remote, _ := operator.Remote(release.Chart.URL)
		if remote.URL != release.Chart.URL {
			release.Chart.URL, release.Chart.WrittenURL = remote.URL, release.Chart.URL
		}
		release.Chart.Packer = operatorPacker(r, release, spec, operator)
	}
	release.Layers = legacyLayers(o, spec, release.Chart)
	return release
}

func legacyIdentity(id manifest.ID, namespace string, spec *manifest.Node) Identity {
	name, target := namespace+"-"+id.Name, manifest.Str(spec, "targetNamespace")
	if fluxapi.Generation(id) == 3 && target != "" && target != namespace {
		name, namespace = namespace+"-"+target+"-"+id.Name, target
	}
	return Identity{Name: cmp.Or(manifest.Str(spec, "releaseName"), name), Namespace: namespace, Storage: namespace}
}

func legacyChart(o *inventory.Object, spec *manifest.Node, operator inventory.Operator) Chart {
	generation, chart := fluxapi.Generation(o.ID), manifest.Get(spec, "chart")
	url, dir, ref := manifest.Str(chart, "git"), manifest.Str(chart, "path"), manifest.Str(chart, "ref")
	switch {
	case generation == 1:
		return gitChart(operator.GitURL, RootedPath(operator.ChartsPath, manifest.Str(spec, "chartGitPath")), operator.GitBranch, true)
	case generation == 2 && url != "":
		return gitChart(url, RootedPath(dir), cmp.Or(ref, "master"), true)
	case url != "" && dir != "":
		git := gitChart(url, RootedPath(dir), cmp.Or(ref, operator.DefaultRef, "master"), true)
		if name := manifest.Str(chart, "secretRef", "name"); name != "" && strings.HasPrefix(strings.ToLower(url), "https://") {
			git.Secret = Reference{Secret, cmp.Or(manifest.Str(chart, "secretRef", "namespace"), o.Namespace()), name}
		}
		return git
	case manifest.Str(chart, "repository") == "":
		return Chart{}
	}
	return packagedChart(manifest.Str(chart, "repository"), manifest.Str(chart, "name"), manifest.Str(chart, "version"))
}

// operatorPacker returns how the operator prepared a Git chart.
func operatorPacker(r *inventory.Repository, release Release, spec *manifest.Node, operator inventory.Operator) packing.Packer {
	turnedOff := operator.Daemon != nil && !operator.Daemon.Flags.Bool("update-chart-deps", true)
	switch {
	case turnedOff || IsTrue(spec, "chart", "skipDepUpdate"):
		return packing.Packer{}
	case fluxapi.Generation(release.Object.ID) < 3:
		return packing.Packer{Refresh: packing.Build}
	}
	helm := OperatorHelm(r, release, &helmchart.Metadata{APIVersion: helmchart.APIVersionV2})
	return packing.Packer{Refresh: packing.Update, PrunesArchives: helm == operatorHelms[0].helm, Helm2ByDefault: release.Helm == ""}
}

func legacyLayers(o *inventory.Object, spec *manifest.Node, chart Chart) []Layer {
	var layers []Layer
	for _, item := range manifest.Items(spec, "valueFileSecrets") {
		layers = append(layers, Layer{Kind: Secret, Namespace: o.Namespace(), Name: manifest.Str(item, "name"), Key: DefaultsFile})
	}
	if fluxapi.Generation(o.ID) == 1 {
		return layers
	}
	for _, item := range manifest.Items(spec, "valuesFrom") {
		l, ok := legacyLayer(o, item, chart)
		// A packaged chart is an archive, in which the operator finds no file.
		neverFound := l.Kind == ChartFile && chart.Dir == ""
		if ok && (!neverFound || !l.Optional) {
			layers = append(layers, l)
		}
	}
	return layers
}

// legacyLayer reads an entry of valuesFrom. Of several sources in one entry, the operator takes the first in this order.
func legacyLayer(o *inventory.Object, entry *manifest.Node, chart Chart) (Layer, bool) {
	for _, source := range []struct{ field, kind string }{
		{"configMapKeyRef", ConfigMap}, {"secretKeyRef", Secret}, {"externalSourceRef", URL}, {"chartFileRef", ChartFile},
	} {
		ref := manifest.Get(entry, source.field)
		if manifest.IsNull(ref) {
			continue
		}
		l := Layer{Kind: source.kind, Optional: IsTrue(ref, "optional")}
		switch l.Kind {
		case URL:
			l.Name = manifest.Str(ref, "url")
		case ChartFile:
			l.Name = RootedPath(chart.Dir, manifest.Str(ref, "path"))
		default:
			l.Namespace, l.Name, l.Key = o.Namespace(), manifest.Str(ref, "name"), cmp.Or(manifest.Str(ref, "key"), DefaultsFile)
			if fluxapi.Generation(o.ID) == 3 {
				l.Namespace = cmp.Or(manifest.Str(ref, "namespace"), l.Namespace)
			}
		}
		return l, true
	}
	return Layer{}, false
}

// listedValues reads the first generation's earliest form, in which each name is one key and each value a string.
func listedValues(list *manifest.Node) *manifest.Node {
	values := manifest.Map()
	for _, item := range list.Content {
		if name := strings.TrimSpace(manifest.Str(item, "name")); name != "" {
			manifest.Set(values, name, manifest.String(strings.TrimSpace(manifest.Str(item, "value"))))
		}
	}
	return values
}

// OperatorSettings returns how the operator of a generation ran Helm for a release with this spec.
func OperatorSettings(generation int, spec *manifest.Node) Settings {
	c := Settings{Timeout: defaultTimeout, History: 10, InstallCRDs: "Create", UpgradeCRDs: "Skip"}
	if generation == 1 {
		return c
	}
	seconds := func(field ...string) time.Duration { return time.Duration(intOr(300, spec, field...)) * time.Second }
	rollback := manifest.Get(spec, "rollback")
	c.Timeout, c.RollbackTimeout = seconds("timeout"), seconds("rollback", "timeout")
	c.RollsBack, c.Recreates = IsTrue(rollback, "enable"), IsTrue(rollback, "recreate")
	c.Upgrade = Action{Waits: c.RollsBack, Forces: IsTrue(spec, "forceUpgrade")}
	c.Rollback = Action{Waits: IsTrue(rollback, "wait"), Forces: IsTrue(rollback, "force"), SkipsHooks: IsTrue(rollback, "disableHooks")}
	if generation == 2 {
		return c
	}
	c.Tests, c.IgnoresTestFailures = IsTrue(spec, "test", "enable"), IsTrue(spec, "test", "ignoreFailures")
	c.TestTimeout = seconds("test", "timeout")
	c.Upgrade.Waits = boolOr(c.RollsBack || c.Tests, spec, "wait")
	c.Install = Action{Waits: c.Upgrade.Waits, SkipsValidation: IsTrue(spec, "disableOpenAPIValidation")}
	c.History = max(intOr(10, spec, "maxHistory"), 0) // Helm prunes only above 0.
	c.ReusesValues = !boolOr(true, spec, "resetValues")
	if IsTrue(spec, "skipCRDs") {
		c.InstallCRDs = "Skip"
	}
	if c.RollsBack && IsTrue(rollback, "retry") {
		maxRetries := intOr(5, rollback, "maxRetries")
		c.Retries = max(maxRetries, 0)
		if maxRetries == 0 {
			c.Retries = unlimited
		}
	}
	return c
}

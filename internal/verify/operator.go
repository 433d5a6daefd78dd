package verify

import (
	"cmp"
	"strings"
	"time"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// ReadLegacy reads a legacy release as the Helm Operator did.
func ReadLegacy(r *inventory.Repository, o *inventory.Object) Release {
	return readLegacy(r, o, o.Read())
}

func readLegacy(r *inventory.Repository, o *inventory.Object, n *manifest.Node) Release {
	spec, generation, operator := manifest.Get(n, "spec"), fluxapi.Generation(o.ID), r.OperatorOf(o)
	release := Release{Object: o, Namespace: o.Namespace(), Helm: "v2", Name: o.Namespace() + "-" + o.ID.Name}
	if generation == 3 {
		release.Helm = cmp.Or(manifest.Str(spec, "helmVersion"), operator.HelmVersion)
		if target := manifest.Str(spec, "targetNamespace"); target != "" && target != o.Namespace() {
			release.Namespace, release.Name = target, o.Namespace()+"-"+target+"-"+o.ID.Name
		}
	}
	release.Name = cmp.Or(manifest.Str(spec, "releaseName"), release.Name)
	release.Storage = release.Namespace
	release.Chart = legacyChart(o, spec, operator)
	release.Layers = legacyLayers(o, spec, release.Chart)
	return release
}

func legacyChart(o *inventory.Object, spec *manifest.Node, operator inventory.Operator) Chart {
	generation, chart := fluxapi.Generation(o.ID), manifest.Get(spec, "chart")
	git := Chart{
		Kind: fluxapi.GitRepository, URL: manifest.Str(chart, "git"), Name: rooted(manifest.Str(chart, "path")),
		Ref: cmp.Or(manifest.Str(chart, "ref"), "master"), FollowsCommits: true,
	}
	switch {
	case generation == 1:
		git.URL, git.Ref = operator.GitURL, operator.GitBranch
		git.Name = rooted(operator.ChartsPath, manifest.Str(spec, "chartGitPath"))
		return git
	case generation == 2 && git.URL != "":
		return git
	case git.URL != "" && manifest.Str(chart, "path") != "":
		git.Ref = cmp.Or(manifest.Str(chart, "ref"), operator.DefaultRef, "master")
		if name := manifest.Str(chart, "secretRef", "name"); name != "" && strings.HasPrefix(strings.ToLower(git.URL), "https://") {
			git.secret = reference{Secret, cmp.Or(manifest.Str(chart, "secretRef", "namespace"), o.Namespace()), name}
		}
		return git
	case manifest.Str(chart, "repository") == "":
		return Chart{}
	}
	return Chart{
		Kind: fluxapi.HelmRepository, URL: manifest.Str(chart, "repository"),
		Name: manifest.Str(chart, "name"), Version: manifest.Str(chart, "version"),
	}
}

func legacyLayers(o *inventory.Object, spec *manifest.Node, chart Chart) []Layer {
	var layers []Layer
	for _, item := range manifest.Items(spec, "valueFileSecrets") {
		layers = append(layers, Layer{Kind: Secret, Namespace: o.Namespace(), Name: manifest.Str(item, "name"), Key: defaultsFile})
	}
	generation := fluxapi.Generation(o.ID)
	if generation == 1 {
		return layers
	}
	for _, item := range manifest.Items(spec, "valuesFrom") {
		// Of several sources in one entry, the operator takes the first in this order.
		for _, source := range []struct{ field, kind string }{
			{"configMapKeyRef", ConfigMap}, {"secretKeyRef", Secret}, {"externalSourceRef", URL}, {"chartFileRef", ChartFile},
		} {
			ref := manifest.Get(item, source.field)
			if manifest.IsNull(ref) {
				continue
			}
			l := Layer{Kind: source.kind, Optional: boolAt(ref, "optional")}
			switch l.Kind {
			case URL:
				l.Name = manifest.Str(ref, "url")
			case ChartFile:
				if l.Name = rooted(manifest.Str(ref, "path")); chart.Kind == fluxapi.GitRepository {
					l.Name = rooted(chart.Name, manifest.Str(ref, "path"))
				}
			default:
				l.Namespace, l.Name, l.Key = o.Namespace(), manifest.Str(ref, "name"), cmp.Or(manifest.Str(ref, "key"), defaultsFile)
				if generation == 3 {
					l.Namespace = cmp.Or(manifest.Str(ref, "namespace"), l.Namespace)
				}
			}
			// A packaged chart is an archive, in which the operator finds no file.
			if l.Kind != ChartFile || !l.Optional || chart.Kind == fluxapi.GitRepository {
				layers = append(layers, l)
			}
			break
		}
	}
	return layers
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

func legacyConduct(generation int, spec *manifest.Node) conduct {
	c := conduct{timeout: defaultTimeout, history: 10, installCRDs: "Create", updateCRDs: "Skip"}
	if generation == 1 {
		return c
	}
	seconds := func(field ...string) time.Duration { return time.Duration(intOr(300, spec, field...)) * time.Second }
	rollback := manifest.Get(spec, "rollback")
	c.timeout, c.rollbackTimeout = seconds("timeout"), seconds("rollback", "timeout")
	c.rollsBack, c.recreates = boolAt(rollback, "enable"), boolAt(rollback, "recreate")
	c.upgrade = action{waits: c.rollsBack, forces: boolAt(spec, "forceUpgrade")}
	c.undo = action{waits: boolAt(rollback, "wait"), forces: boolAt(rollback, "force"), skipsHooks: boolAt(rollback, "disableHooks")}
	if generation == 2 {
		return c
	}
	c.tests, c.ignoresTestFailures = boolAt(spec, "test", "enable"), boolAt(spec, "test", "ignoreFailures")
	c.testTimeout = seconds("test", "timeout")
	c.upgrade.waits = boolOr(c.rollsBack || c.tests, spec, "wait")
	c.install = action{waits: c.upgrade.waits, skipsValidation: boolAt(spec, "disableOpenAPIValidation")}
	c.history = max(intOr(10, spec, "maxHistory"), 0) // Helm prunes only above 0.
	c.reusesValues = !boolOr(true, spec, "resetValues")
	if boolAt(spec, "skipCRDs") {
		c.installCRDs = "Skip"
	}
	if c.rollsBack && boolAt(rollback, "retry") {
		if c.retries = max(intOr(5, rollback, "maxRetries"), 0); intOr(5, rollback, "maxRetries") == 0 {
			c.retries = unlimited
		}
	}
	return c
}

const unlimited = -1

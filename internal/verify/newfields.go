package verify

import (
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
)

// comparedInReleases are the fields of a release's spec that another check compares, or that make no difference. Any
// other field is new, so one that a later Flux adds is reported too.
var comparedInReleases = strings.Fields(`interval releaseName targetNamespace storageNamespace timeout maxHistory values valuesFrom
	chartRef waitStrategy postRenderStrategy persistentClient chart.spec.chart chart.spec.version chart.spec.sourceRef chart.spec.interval
	chart.spec.reconcileStrategy chart.spec.valuesFile chart.spec.valuesFiles chart.spec.ignoreMissingValuesFiles
	install.timeout install.crds install.skipCRDs install.createNamespace install.disableWait install.disableWaitForJobs
	install.disableHooks install.disableOpenAPIValidation install.disableTakeOwnership install.serverSideApply
	upgrade.timeout upgrade.crds upgrade.force upgrade.preserveValues upgrade.disableWait upgrade.disableWaitForJobs
	upgrade.disableHooks upgrade.disableOpenAPIValidation upgrade.disableTakeOwnership upgrade.serverSideApply
	upgrade.remediation.retries upgrade.remediation.remediateLastFailure upgrade.remediation.ignoreTestFailures
	rollback.timeout rollback.force rollback.recreate rollback.disableWait rollback.disableWaitForJobs rollback.disableHooks
	rollback.serverSideApply test.enable test.timeout test.ignoreFailures`)

// comparedInSources are those of a HelmChart or a source, with the ones that only say how to reach it.
var comparedInSources = strings.Fields(`interval timeout suspend url ref type ignore recurseSubmodules sparseCheckout accessFrom
	secretRef certSecretRef proxySecretRef passCredentials provider serviceAccountName gitImplementation
	chart version sourceRef reconcileStrategy valuesFile valuesFiles ignoreMissingValuesFiles`)

// statedDefaults are the values that some fields have anyway. For the others that is false, zero or nothing.
var statedDefaults = map[string]string{
	"driftDetection.mode": "disabled", "upgrade.remediation.strategy": "rollback", "uninstall.deletionPropagation": "background",
	"install.strategy.name": "RemediateOnFailure", "upgrade.strategy.name": "RemediateOnFailure",
	"upgrade.chartNameChangeStrategy": "Reinstall",
}

// harmful says what the new fields do that change the deployed objects, or who deploys them.
var harmful = map[string]string{
	"suspend":                      "the release is no longer upgraded",
	"kubeConfig":                   "the release goes to another cluster",
	"serviceAccountName":           "Helm runs with other permissions",
	"commonMetadata":               "every object gets other labels or annotations",
	"driftDetection.mode":          "edits to live objects are undone",
	"upgrade.cleanupOnFail":        "a failed upgrade deletes its new objects",
	"rollback.cleanupOnFail":       "a failed rollback deletes its new objects",
	"upgrade.remediation.strategy": "a failed upgrade uninstalls the release",
	"postRenderers":                "the rendered objects are changed",
}

// newFields finds the fields that make helm-controller do what the operator could not.
func (p *pairCheck) newFields(spec *manifest.Node) {
	compared := comparedInReleases
	if !manifest.IsNull(manifest.Get(spec, "postRenderers")) &&
		!slices.ContainsFunc(manifest.Items(spec, "postRenderers"), changesMoreThanHeritage) {
		compared = append(slices.Clone(compared), "postRenderers")
	}
	p.newFieldsOf(p.is.Object, compared)
}

// newFieldsOf walks the spec of the release, or of an object that it refers to.
func (p *pairCheck) newFieldsOf(o *inventory.Object, compared []string) {
	subject := ""
	if !fluxapi.IsRelease(o.ID) {
		subject = describe(o) + ": "
	}
	images.Walk(manifest.Get(o.Read(), "spec"), nil, func(n *manifest.Node, at images.Path) bool {
		name := at.String()
		if slices.Contains(compared, name) || isUnset(n) || (n.Value != "" && n.Value == statedDefaults[name]) {
			return false
		}
		effect, isHarmful := harmful[name]
		field := append([]string{"spec"}, at...)
		switch {
		case isHarmful && n.Value != "warn":
			d := p.add(Behaviour, o, field, "%sspec.%s is new: %s", subject, name, effect)
			d.Remedy = "Remove the field. If it is wanted, add it in a change of its own after the migration."
		case manifest.IsMap(n):
			return true
		case name == "dependsOn":
			p.add(NewFields, o, field, "spec.dependsOn is new: no upgrade starts before %s is Ready", rules.List(dependenciesOf(o)))
		default:
			p.add(NewFields, o, field, "%sspec.%s is new", subject, name)
		}
		return false
	})
}

func isUnset(n *manifest.Node) bool {
	if !manifest.IsScalar(n) {
		return len(n.Content) == 0
	}
	value := manifest.Data(n)
	return value == nil || value == false || value == "" || value == 0.0
}

// changesMoreThanHeritage is false for a post-renderer that only writes back the word that Helm 2 rendered.
func changesMoreThanHeritage(renderer *manifest.Node) bool {
	patches := manifest.Items(renderer, "kustomize", "patches")
	if len(manifest.Fields(manifest.Get(renderer, "kustomize"))) != 1 || len(patches) == 0 {
		return true
	}
	writesOther := func(op *manifest.Node) bool { return !strings.EqualFold(manifest.Str(op, "value"), "Tiller") }
	return slices.ContainsFunc(patches, func(patch *manifest.Node) bool {
		docs := manifest.Parse("", []byte(manifest.Str(patch, "patch"))).Docs
		return len(docs) != 1 || !manifest.IsSeq(docs[0]) || slices.ContainsFunc(docs[0].Content, writesOther)
	})
}

package fluxmodel

import (
	"cmp"
	"path"
	"strings"
	"time"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// WithChart completes a Flux v2 release from the spec of its HelmChart or template, and from its source. Either may be
// nil. For a kind of source that the model does not know it returns an error, and a chart with only Kind, URL and Secret.
func (r Release) WithChart(chart *manifest.Node, source *inventory.Object) (Release, error) {
	var err error
	r.Chart = Chart{}
	if source != nil {
		r.Chart, err = readChart(chart, source, r.Target)
	}
	var files []string
	if file := manifest.Str(chart, "valuesFile"); file != "" {
		files = append(files, file)
	}
	for _, file := range manifest.Items(chart, "valuesFiles") {
		files = append(files, manifest.Str(file))
	}
	r.Layers = ValuesFiles(files, IsTrue(chart, "ignoreMissingValuesFiles"))
	r.Chart.ReplacesDefaults = len(r.Layers) > 0
	for _, item := range manifest.Items(r.Object.Read(), "spec", "valuesFrom") {
		r.Layers = append(r.Layers, Layer{
			Kind: manifest.Str(item, "kind"), Namespace: r.Object.Namespace(), Name: manifest.Str(item, "name"),
			Key: cmp.Or(manifest.Str(item, "valuesKey"), DefaultsFile), TargetPath: manifest.Str(item, "targetPath"),
			Literal: IsTrue(item, "literal"), Optional: IsTrue(item, "optional"),
		})
	}
	return r, err
}

// ValuesFiles returns the layers for the valuesFiles of a HelmChart.
func ValuesFiles(names []string, optional bool) (layers []Layer) {
	if len(names) == 1 && path.Clean(names[0]) == DefaultsFile { // source-controller takes this list for none.
		return nil
	}
	for _, name := range names {
		layers = append(layers, Layer{Kind: ChartFile, Name: RootedPath(name), Optional: optional})
	}
	return layers
}

// ChecksSchema reports whether the target checks an upgrade's values against the chart's values.schema.json.
func ChecksSchema(spec *manifest.Node, target fluxapi.Target) bool {
	return !target.Has(fluxapi.DisableSchemaValidation) || !IsTrue(spec, "upgrade", "disableSchemaValidation")
}

// ControllerSettings returns how the target's helm-controller runs Helm for a release with this spec.
func ControllerSettings(spec *manifest.Node, target fluxapi.Target) Settings {
	duration := func(fallback time.Duration, field ...string) time.Duration {
		if d, err := time.ParseDuration(manifest.Str(spec, field...)); err == nil {
			return d
		}
		return fallback
	}
	read := func(name string) Action {
		n := manifest.Get(spec, name)
		waits := !IsTrue(n, "disableWait")
		return Action{
			Waits: waits, WaitsForJobs: waits && !IsTrue(n, "disableWaitForJobs"), Forces: IsTrue(n, "force"),
			SkipsHooks: IsTrue(n, "disableHooks"), SkipsValidation: IsTrue(n, "disableOpenAPIValidation"),
			// Flux 2.4 takes ownership too, but has no field that stops it.
			TakesOwnership: target.Has(fluxapi.DisableTakeOwnership) && !IsTrue(n, "disableTakeOwnership"),
			// Left alone, an upgrade or rollback applies as the revision before it did.
			ServerSide: target.Has(fluxapi.InstallsServerSide) && manifest.Str(n, "serverSideApply") == "enabled",
		}
	}
	c := Settings{
		Timeout: duration(defaultTimeout, "timeout"), History: max(intOr(5, spec, "maxHistory"), 0),
		Install: read("install"), Upgrade: read("upgrade"), Rollback: read("rollback"),
		InstallCRDs: "Create", UpgradeCRDs: "Create",
		ReusesValues:     IsTrue(spec, "upgrade", "preserveValues"),
		WaitsWithKstatus: target.Has(fluxapi.WaitsWithKstatus) && manifest.Str(spec, "waitStrategy", "name") != "legacy",
		PostRendersHooks: postRenderStrategy(spec, target) != noHooks,
		CreatesNamespace: IsTrue(spec, "install", "createNamespace") && manifest.Str(spec, "targetNamespace") != "",
		Recreates:        IsTrue(spec, "rollback", "recreate"),
		Tests:            IsTrue(spec, "test", "enable"),
	}
	c.Install.ServerSide = target.Has(fluxapi.InstallsServerSide) && boolOr(true, spec, "install", "serverSideApply")
	if !target.Has(fluxapi.UpgradeCreatesCRDs) {
		c.UpgradeCRDs = "Skip"
		if IsTrue(spec, "install", "skipCRDs") {
			c.InstallCRDs = "Skip"
		}
	}
	c.InstallCRDs = cmp.Or(manifest.Str(spec, "install", "crds"), c.InstallCRDs)
	c.UpgradeCRDs = cmp.Or(manifest.Str(spec, "upgrade", "crds"), c.UpgradeCRDs)
	c.InstallTimeout, c.UpgradeTimeout = duration(c.Timeout, "install", "timeout"), duration(c.Timeout, "upgrade", "timeout")
	c.RollbackTimeout, c.TestTimeout = duration(c.Timeout, "rollback", "timeout"), duration(c.Timeout, "test", "timeout")

	remediation := manifest.Get(spec, "upgrade", "remediation")
	c.IgnoresTestFailures = boolOr(IsTrue(spec, "test", "ignoreFailures"), remediation, "ignoreTestFailures")
	c.Retries = max(intOr(0, remediation, "retries"), unlimited)
	c.RollsBack = c.Retries == unlimited || boolOr(c.Retries > 0, remediation, "remediateLastFailure")
	uninstalls := strings.EqualFold(manifest.Str(remediation, "strategy"), "uninstall")
	if uninstalls || manifest.Str(spec, "upgrade", "strategy", "name") == "RetryOnFailure" {
		c.RollsBack = false
	}
	return c
}

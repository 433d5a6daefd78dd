package verify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

const maxReleaseName = 53

// readIdentity reads a Flux v2 release as helm-controller does, without its chart.
func readIdentity(o *inventory.Object, target fluxapi.Target) Release {
	spec := manifest.Get(o.Read(), "spec")
	r := Release{
		Object: o, Name: o.ID.Name,
		Namespace: cmp.Or(manifest.Str(spec, "targetNamespace"), o.Namespace()),
		Storage:   cmp.Or(manifest.Str(spec, "storageNamespace"), o.Namespace()),
	}
	if manifest.Str(spec, "targetNamespace") != "" {
		r.Name = r.Namespace + "-" + r.Name
	}
	if len(r.Name) > maxReleaseName && target.Has(fluxapi.ShortensReleaseName) {
		sum := sha256.Sum256([]byte(r.Name))
		r.Name = fmt.Sprintf("%s-%x", r.Name[:40], sum[:6])
	}
	r.Name = cmp.Or(manifest.Str(spec, "releaseName"), r.Name)
	return r
}

// withChart completes a release from the spec of its HelmChart or template, which may be nil, and from its source.
func (r Release) withChart(chart *manifest.Node, source *inventory.Object) Release {
	r.Chart, r.Layers = Chart{}, nil
	if source != nil {
		spec := manifest.Get(source.Read(), "spec")
		r.Chart = Chart{Kind: source.ID.Kind, URL: manifest.Str(spec, "url"), Name: manifest.Str(chart, "chart")}
		if name := manifest.Str(spec, "secretRef", "name"); name != "" {
			r.Chart.secret = reference{Secret, source.Namespace(), name}
		}
		if source.ID.Kind == fluxapi.GitRepository {
			r.Chart.Name, r.Chart.Ref = rooted(r.Chart.Name), gitRef(manifest.Get(spec, "ref"))
			r.Chart.FollowsCommits = manifest.Str(chart, "reconcileStrategy") == "Revision"
		} else {
			r.Chart.Version = cmp.Or(manifest.Str(chart, "version"), "*")
		}
	}
	files := manifest.Items(chart, "valuesFiles")
	if manifest.Str(chart, "valuesFile") != "" {
		files = append([]*manifest.Node{manifest.Get(chart, "valuesFile")}, files...)
	}
	for _, file := range files {
		r.Chart.ReplacesDefaults = true
		r.Layers = append(r.Layers, Layer{Kind: ChartFile, Name: rooted(manifest.Str(file)), Optional: boolAt(chart, "ignoreMissingValuesFiles")})
	}
	for _, item := range manifest.Items(r.Object.Read(), "spec", "valuesFrom") {
		r.Layers = append(r.Layers, Layer{
			Kind: manifest.Str(item, "kind"), Namespace: r.Object.Namespace(), Name: manifest.Str(item, "name"),
			Key: cmp.Or(manifest.Str(item, "valuesKey"), defaultsFile), TargetPath: manifest.Str(item, "targetPath"),
			Optional: boolAt(item, "optional"),
		})
	}
	return r
}

// gitRef returns the one revision that source-controller checks out.
func gitRef(ref *manifest.Node) string {
	for _, kind := range []struct{ field, prefix string }{
		{"commit", ""}, {"name", ""}, {"tag", "refs/tags/"}, {"semver", "the newest tag in "}, {"branch", "refs/heads/"},
	} {
		if value := manifest.Str(ref, kind.field); value != "" {
			return kind.prefix + value
		}
	}
	return "refs/heads/master"
}

func controllerConduct(spec *manifest.Node, target fluxapi.Target) conduct {
	duration := func(fallback time.Duration, field ...string) time.Duration {
		if d, err := time.ParseDuration(manifest.Str(spec, field...)); err == nil {
			return d
		}
		return fallback
	}
	read := func(name string) action {
		n := manifest.Get(spec, name)
		waits := !boolAt(n, "disableWait")
		return action{
			waits: waits, waitsForJobs: waits && !boolAt(n, "disableWaitForJobs"), forces: boolAt(n, "force"),
			skipsHooks: boolAt(n, "disableHooks"), skipsValidation: boolAt(n, "disableOpenAPIValidation"),
		}
	}
	c := conduct{
		timeout: duration(defaultTimeout, "timeout"), history: max(intOr(5, spec, "maxHistory"), 0),
		install: read("install"), upgrade: read("upgrade"), undo: read("rollback"),
		installCRDs: "Create", updateCRDs: "Create",
		reusesValues: boolAt(spec, "upgrade", "preserveValues"),
		// Flux 2.4 takes ownership too, but has no field that stops it.
		takesOwnership: target.Has(fluxapi.DisableTakeOwnership) && !boolAt(spec, "install", "disableTakeOwnership"),
		recreates:      boolAt(spec, "rollback", "recreate"),
		tests:          boolAt(spec, "test", "enable"),
	}
	if !target.Has(fluxapi.UpgradeCreatesCRDs) {
		if c.updateCRDs = "Skip"; boolAt(spec, "install", "skipCRDs") {
			c.installCRDs = "Skip"
		}
	}
	c.installCRDs = cmp.Or(manifest.Str(spec, "install", "crds"), c.installCRDs)
	c.updateCRDs = cmp.Or(manifest.Str(spec, "upgrade", "crds"), c.updateCRDs)
	c.rollbackTimeout, c.testTimeout = duration(c.timeout, "rollback", "timeout"), duration(c.timeout, "test", "timeout")

	remediation := manifest.Get(spec, "upgrade", "remediation")
	c.ignoresTestFailures = boolOr(boolAt(spec, "test", "ignoreFailures"), remediation, "ignoreTestFailures")
	c.retries = max(intOr(0, remediation, "retries"), unlimited)
	c.rollsBack = c.retries == unlimited || boolOr(c.retries > 0, remediation, "remediateLastFailure")
	if strings.EqualFold(manifest.Str(remediation, "strategy"), "uninstall") || manifest.Str(spec, "upgrade", "strategy", "name") == "RetryOnFailure" {
		c.rollsBack = false
	}
	return c
}

// HelmName returns the name under which Helm keeps a release of either Flux.
func HelmName(r *inventory.Repository, o *inventory.Object) string {
	if fluxapi.IsLegacy(o.ID) {
		return ReadLegacy(r, o).Name
	}
	target, _ := fluxapi.ParseTarget(r.Config.FluxVersion) // The configuration was checked when it was read.
	return readIdentity(o, target).Name
}

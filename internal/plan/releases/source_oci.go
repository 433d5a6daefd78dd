package releases

import (
	"strings"

	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var ociRepository = rules.Declare(rules.Rule{
	ID: "oci-repository", Severity: report.Warning,
	Title:  "A chart is in an OCI registry",
	Why:    "No operator could pull from one, so this manifest never deployed. Flux v2 can, and will install or upgrade the release.",
	Remedy: "Check with `helm list` what runs now.",
})

// ociRegistry is a registry that holds charts. To Flux v2 it is a HelmRepository of the type oci, and it differs from
// any other only as the methods here say.
type ociRegistry struct {
	helmRepository
	// insecure is true for one that is reached over plain HTTP.
	insecure bool
}

func (ociRegistry) holdsChart(spec *legacy.Spec) bool {
	return hasScheme(trimURL(spec.Chart.Repository), "oci")
}

func (o ociRegistry) keyFor(_ *release, spec *legacy.Spec) (sourceKey, string) {
	address := trimURL(spec.Chart.Repository)
	o.insecure = spec.Moved != nil && spec.Moved.Insecure
	return sourceKey{kind: o, url: address}, address
}

func (o ociRegistry) keyOf(spec *manifest.Node) sourceKey {
	if manifest.Str(spec, "type") != "oci" {
		return sourceKey{}
	}
	o.insecure = manifest.Str(spec, "insecure") == "true"
	return sourceKey{kind: o, url: strings.TrimRight(manifest.Str(spec, "url"), "/")}
}

func (o ociRegistry) check(r *release) {
	if r.spec.Moved == nil {
		key, _ := o.keyFor(r, r.spec)
		r.add(ociRepository, inSpec("chart", "repository"), "its repository is %s", key)
	}
	o.helmRepository.check(r)
}

func (o ociRegistry) spec(s *source) *manifest.Node {
	spec := o.helmRepository.spec(s)
	manifest.Insert(spec, manifest.Index(spec, "url"), manifest.StringPair("type", "oci"))
	if o.insecure {
		manifest.Set(spec, "insecure", manifest.Bool(true))
	}
	return spec
}

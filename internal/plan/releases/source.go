package releases

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	unsupportedURL = rules.Declare(rules.Rule{
		ID: "unsupported-url", Severity: report.Blocker,
		Title:  "Flux v2 cannot fetch from a chart's URL",
		Why:    "It takes http, https and oci URLs for a chart repository, and http, https and ssh URLs for Git. It runs no Helm plugin.",
		Remedy: "Serve the chart over one of those, and change the URL in the legacy release first.",
	})
	// URLCredentials is raised after the conversion too.
	URLCredentials = rules.Declare(rules.Rule{
		ID: "credentials-in-url", Severity: report.Warning,
		Title:  "A chart's URL holds credentials",
		Why:    "They move to the source along with the URL, where anyone who may read sources can see them.",
		Remedy: "Move them to a Secret with username and password, name that in the source's secretRef, and change the password.",
	})
)

// sourceKind is all that differs between the kinds of source that a chart can come from. A new one is a file
// source_KIND.go and an entry in sourceKinds; CONTRIBUTING.md says what other packages need of it.
// Its values must be comparable, as they are part of a sourceKey.
type sourceKind interface {
	// objectKind is the kind of the Flux v2 object.
	objectKind() string
	// holdsChart reports whether a legacy spec takes its chart from this kind of source.
	holdsChart(spec *legacy.Spec) bool
	// keyFor returns the source that such a spec needs, with its URL as Flux v2 gets it. The key is zero if the
	// location is not valid.
	keyFor(r *release, spec *legacy.Spec) (sourceKey, string)
	// keyOf reads the spec of an object of objectKind that is there already. The key is zero if it is another kind's.
	keyOf(spec *manifest.Node) sourceKey
	// check raises the findings about a release's chart and source, and sets r.source if both are valid.
	check(r *release)
	// chartSettings writes the fields that name the chart within its source.
	chartSettings(opt *options, r *release, spec *legacy.Spec, s settings)
	// nameWords returns the words for a short name of a source, and those for a long one.
	nameWords(key sourceKey, u *url.URL) (short, long []string)
	// spec returns the spec of a new source.
	spec(s *source) *manifest.Node
}

// sourceKinds lists every kind. The first that holds a release's chart is its kind.
var sourceKinds = []sourceKind{gitRepository{}, helmRepository{}, ociRegistry{}}

// sourceKindOf returns nil if no kind holds the chart.
func sourceKindOf(spec *legacy.Spec) sourceKind {
	for _, kind := range sourceKinds {
		if kind.holdsChart(spec) {
			return kind
		}
	}
	return nil
}

// checkUnknownSource blocks a release whose chart no kind of source holds.
func checkUnknownSource(r *release) {
	address := r.spec.Chart.Repository
	if address == "" {
		r.add(missingChart, inSpec("chart"), "it has neither chart.repository nor chart.git")
		return
	}
	rule := unsupportedURL
	if HasVariable(address) {
		rule = variableName
	}
	if checkNameAndVersion(r) {
		r.add(rule, inSpec("chart", "repository"), "its repository is %s", rules.RedactURL(address))
	}
}

// sourceKey is what makes a source: releases with equal keys share one.
type sourceKey struct {
	kind sourceKind
	// url has no final slash. For Git it has no .git either.
	url          string
	refKind, ref string
	// secret is the Secret that the source needs. secretNamespace is set if the release itself named it.
	secret, secretNamespace string
}

// String is the URL, fit for a report.
func (k sourceKey) String() string { return rules.RedactURL(k.url) }

func (k sourceKey) isSSH() bool { return strings.HasPrefix(k.url, "ssh://") }

// takesLogin reports whether the operator may have had a login for the source in its repositories.yaml.
func (k sourceKey) takesLogin() bool { return k.kind.objectKind() == fluxapi.HelmRepository }

// location is the key without its Secret.
func (k sourceKey) location() sourceKey {
	k.secret, k.secretNamespace = "", ""
	return k
}

// sourceOf is keyFor of the spec's own kind. The key is zero if it has none.
func sourceOf(r *release, spec *legacy.Spec) (sourceKey, string) {
	if kind := sourceKindOf(spec); kind != nil {
		key, address := kind.keyFor(r, spec)
		return withMovedSecret(key, spec), address
	}
	return sourceKey{}, ""
}

// existingKey returns the location of a source in the tree. It is zero for any other object.
func existingKey(o *inventory.Object) (key sourceKey) {
	for _, kind := range sourceKinds {
		if fluxapi.IsSource(o.ID) && o.ID.Kind == kind.objectKind() {
			key = cmp.Or(key, kind.keyOf(manifest.Get(o.Read(), "spec")))
		}
	}
	return key
}

// trimURL gives one spelling to the URLs that people write for one place.
func trimURL(address string) string { return strings.TrimRight(strings.TrimSpace(address), "/") }

func hasScheme(address string, schemes ...string) bool {
	scheme, _, _ := strings.Cut(address, "://")
	u, err := url.Parse(address)
	hasVariable := strings.Contains(address, "${") || strings.Contains(address, "$(")
	return err == nil && u.Host != "" && slices.Contains(schemes, scheme) && !hasVariable
}

func checkURLCredentials(r *release, where fieldPath) {
	u, err := url.Parse(r.source.url)
	if err == nil && u.User != nil && r.source.String() != r.source.url && !repourl.NamesAccount(r.source.url) {
		r.add(URLCredentials, where, "its URL is %s", r.source)
	}
}

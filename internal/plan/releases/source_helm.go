package releases

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/charts/availability"
	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	chartNameRefused = rules.Declare(rules.Rule{
		ID: "chart-name-refused", Severity: report.Warning, Harm: report.StopsRelease,
		Title: "Flux v2 refuses a chart's name",
		Why: "source-controller takes no upper-case letter or underscore in it, and before Flux 2.3 no dot. " +
			"The release will not get its chart.",
		Remedy: "Publish the chart under another name before the hand-over: changing it afterwards reinstalls the release.",
	})
	rangeSkips = rules.Declare(rules.Rule{
		ID: "range-skips-versions", Severity: report.Warning, Harm: report.StopsRelease,
		Title: "A version range does not match versions with a leading zero",
		Why: "Helm matched a version such as 21.03.7. Before Flux 2.7, source-controller finds one only by its exact text, " +
			"so the release gets an older chart or none.",
		Remedy: "Name the exact version, as `helm list` shows it.",
	})
)

// helmRepository is a chart repository with an index.yaml, served over HTTP.
type helmRepository struct{}

func (helmRepository) objectKind() string { return fluxapi.HelmRepository }

func (helmRepository) holdsChart(spec *legacy.Spec) bool {
	return hasScheme(trimURL(spec.Chart.Repository), "http", "https")
}

func (h helmRepository) keyFor(_ *release, spec *legacy.Spec) (sourceKey, string) {
	address := repourl.Current(trimURL(spec.Chart.Repository))
	return sourceKey{kind: h, url: address}, address
}

func (h helmRepository) keyOf(spec *manifest.Node) sourceKey {
	if manifest.Str(spec, "type") == "oci" {
		return sourceKey{}
	}
	return sourceKey{kind: h, url: strings.TrimRight(manifest.Str(spec, "url"), "/")}
}

func (helmRepository) check(r *release) {
	if !checkNameAndVersion(r) {
		return
	}
	chart, where := r.spec.Chart, inSpec("chart", "repository")
	r.source, _ = sourceOf(r, r.spec)
	if r.source.url != trimURL(chart.Repository) {
		r.add(availability.Retired, where, "its repository is now %s", r.source).Subject = r.source.String()
	}
	checkURLCredentials(r, where)
	checkUnused(r, "repository", "git", chart.Git)
	checkUnused(r, "repository", "ref", chart.Ref)
	checkUnused(r, "repository", "path", chart.Path)
	checkUnused(r, "repository", "secretRef", chart.SecretName)
}

var (
	validChartName = regexp.MustCompile(`^([-a-z0-9]+/?\.?)+$`)
	leadingZero    = regexp.MustCompile(`(^|[\s.,|<>=~^v])0\d`)
	oneVersion     = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)
)

// checkPublished reports a name or a range by which the target does not find a chart in a Helm repository.
func checkPublished(target fluxapi.Target, r *release) {
	if r.source.kind == nil || r.source.kind.objectKind() != fluxapi.HelmRepository {
		return
	}
	for _, f := range LookupFaults(target, r.spec.Chart.Name, r.spec.Chart.Version) {
		r.add(f.Rule, inSpec("chart", f.Field), "%s", f.Message)
	}
}

// LookupFault is a reason for which source-controller does not find a chart in a Helm repository.
type LookupFault struct {
	Rule *rules.Rule
	// Field is "name" or "version".
	Field, Message string
}

// LookupFaults returns those of a chart's name and version in the target Flux.
func LookupFaults(target fluxapi.Target, name, version string) (faults []LookupFault) {
	switch {
	case HasVariable(name):
	case !validChartName.MatchString(name):
		faults = append(faults, LookupFault{chartNameRefused, "name", fmt.Sprintf("the chart is called %q", name)})
	case strings.Contains(name, ".") && !target.Has(fluxapi.DotInChartName):
		message := fmt.Sprintf("the chart is called %q, and a dot needs Flux %s", name, fluxapi.DotInChartName.Since())
		faults = append(faults, LookupFault{chartNameRefused, "name", message})
	}
	if leadingZero.MatchString(version) && !oneVersion.MatchString(version) && !target.Has(fluxapi.RangesTakeLeadingZeros) {
		message := fmt.Sprintf("in Flux %s, the range %s skips every version with a leading zero", target.Name, version)
		faults = append(faults, LookupFault{rangeSkips, "version", message})
	}
	return faults
}

// checkNameAndVersion blocks a packaged chart that lacks one of the two, and reports whether it has both.
func checkNameAndVersion(r *release) bool {
	complete := r.spec.Chart.Name != "" && r.spec.Chart.Version != ""
	if !complete {
		r.add(missingChart, inSpec("chart"), "chart.repository needs both chart.name and chart.version")
	}
	return complete
}

func (helmRepository) chartSettings(_ *options, _ *release, spec *legacy.Spec, s settings) {
	nameAndVersion(spec, s)
}

func (helmRepository) nameWords(_ sourceKey, u *url.URL) (short, long []string) {
	host := u.Hostname()
	isAddress := strings.Trim(host, "0123456789.") == ""
	if i := strings.LastIndex(host, "."); i > 0 && !isAddress {
		host = host[:i]
	}
	for _, word := range edit.Words(host + " " + u.Path) {
		helmItself := word == "helm" && host == "charts.helm"
		repeated := slices.Contains(short, word) && word[0] > '9' // The numbers of an address may repeat.
		if (isSpecific(word) || helmItself) && !repeated {
			short = append(short, word)
		}
	}
	return short, edit.Words(u.Hostname() + " " + u.Path)
}

func (helmRepository) spec(s *source) *manifest.Node {
	return manifest.Map(
		s.interval(func(o inventory.Operator) time.Duration { return o.Interval }),
		manifest.StringPair("url", s.address),
		manifest.Pair("secretRef", edit.NameRef(s.secretName)),
		manifest.Pair("certSecretRef", edit.NameRef(s.certSecretName)),
		manifest.Pair("passCredentials", s.passCredentials()),
	)
}

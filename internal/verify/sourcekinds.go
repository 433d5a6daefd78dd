package verify

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// sourceKind is what the comparison knows of one kind of chart source.
type sourceKind struct {
	// compare checks a chart that comes from this kind of source on both sides.
	compare     func(*pairCheck, chartObjects)
	constraints []constraint
}

// sourceKinds has an entry for each kind that fluxmodel reads.
var sourceKinds = map[string]sourceKind{
	fluxapi.HelmRepository: {(*pairCheck).helmRepository, []constraint{
		{"interval", false, duration}, {"url", true, regexp.MustCompile(`^(https?|oci)://`)},
	}},
	fluxapi.GitRepository: {(*pairCheck).gitRepository, []constraint{
		{"interval", true, duration}, {"url", true, regexp.MustCompile(`^(https?|ssh)://`)},
		{"timeout", false, regexp.MustCompile(`^([0-9]+(\.[0-9]+)?(ms|s|m))+$`)},
	}},
}

// chartObjects are the objects of the later tree that name a release's chart.
type chartObjects struct {
	// holder is the release or its HelmChart, and spec the path of the chart's spec in it.
	holder *inventory.Object
	spec   []string
	source *inventory.Object
}

func (c chartObjects) field(key string) []string { return append(slices.Clone(c.spec), key) }

func (p *pairCheck) helmRepository(at chartObjects) {
	was, is := p.was.Chart, p.is.Chart
	if repourl.Helm(was.URL) != repourl.Helm(is.URL) {
		p.chartDiffers(at.source, specField("url"), "chart repository", was.URL, is.URL)
	}
	if strings.HasPrefix(is.URL, "oci://") != (manifest.Str(at.source.Read(), "spec", "type") == "oci") {
		p.add(ChartSource, at.source, specField("type"), "the type of %s does not fit its URL", describe(at.source))
	}
	if was.Insecure && !is.Insecure {
		p.add(ChartSource, at.source, specField("insecure"), "movedCharts declares plain HTTP, and %s does not", describe(at.source))
	}
	if !p.sameVersion() {
		p.chartDiffers(at.holder, at.field("version"), "chart version", was.Version, is.Version)
	}
}

// sameVersion allows for Kustomize, which may respell a version that was written as a number.
func (p *pairCheck) sameVersion() bool {
	if p.was.Chart.Version == p.is.Chart.Version {
		return true
	}
	if p.was.Object.Built == nil {
		return false
	}
	number, err := strconv.ParseFloat(p.is.Chart.Version, 64)
	return err == nil && manifest.Data(manifest.Get(p.was.Object.Read(), "spec", "chart", "version")) == number
}

func (p *pairCheck) gitRepository(at chartObjects) {
	was, is := p.was.Chart, p.is.Chart
	// A FluxHelmRelease names no repository, so without the operator's settings any may be right.
	if was.URL != "" {
		otherProtocol := p.byHand && inventory.RepositoryKey(was.URL) == inventory.RepositoryKey(is.URL)
		if repourl.Git(was.URL) != repourl.Git(is.URL) && !otherProtocol {
			p.chartDiffers(at.source, specField("url"), "Git repository", was.URL, is.URL)
		}
		if !sameRef(was.Ref, is.Ref) {
			p.chartDiffers(at.source, specField("ref"), "Git ref", was.Ref, is.Ref)
		}
	}
	if was.FollowsCommits && !is.FollowsCommits && !fullHash.MatchString(is.Ref) {
		p.add(FollowsCommits, at.holder, at.field("reconcileStrategy"),
			"a commit to the chart upgrades the release: was true, is false (reconcileStrategy)")
	}
}

var (
	fullHash  = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	shortHash = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)
)

// sameRef reports whether Git could resolve the operator's revision to the ref that Flux v2 checks out.
func sameRef(was, is string) bool {
	if shortHash.MatchString(was) && fullHash.MatchString(is) {
		return strings.HasPrefix(strings.ToLower(is), strings.ToLower(was))
	}
	return !fullHash.MatchString(was) && strings.HasPrefix(is, "refs/") &&
		(is == was || is == "refs/"+was || is == "refs/heads/"+was || is == "refs/tags/"+was)
}

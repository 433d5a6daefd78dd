package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var (
	filesKept = rules.Declare(rules.Rule{
		ID: "chart-files-kept", Severity: report.Note,
		Title: "A GitRepository keeps files that Flux v2 would ignore",
		Why: "source-controller leaves out pictures, archives, CI files and what .sourceignore names, and the chart may need " +
			"some of them. Any line in spec.ignore also turns off the default patterns, so the artifact can grow.",
		Remedy: "Nothing.",
	})
	versionPinned = rules.Declare(rules.Rule{
		ID: "chart-version-pinned", Severity: report.Warning,
		Title: "A post-renderer keeps today's chart version in some labels",
		Why: "Flux v2 appends + and the commit, or a number, to this chart's version, and every upgrade would fail. The patched " +
			"fields keep their value when the version is raised, and an object that the chart gains later needs a patch too.",
		Remedy: "In the templates, pass the version through `replace \"+\" \"_\" | trunc 63`, and then remove the post-renderer. " +
			"Keep it for a selector or another immutable field.",
	})
	// FollowsVersions declares that a release is upgraded only when its chart has a new version.
	FollowsVersions = rules.Declare(rules.Rule{
		ID: "chart-follows-versions", Severity: report.Warning,
		Title: "A change to a Git chart deploys only with a new version",
		Why: "The operator deployed every change. reconcileStrategy: Revision would too, but it appends + and the commit to " +
			"the version, which this chart puts in a name, an image or a hook. No post-renderer mends that.",
		Remedy: "Raise the version in Chart.yaml with each change. Or take the version out of those fields, or in a label " +
			"pass it through `replace \"+\" \"_\" | trunc 63`, and then set reconcileStrategy: Revision.",
	})
)

// keepFiles finds the ignored files that a release's chart needs. It does so for an unselected release too, so that
// converting in steps writes the same source as converting at once.
func keepFiles(opt *options, renderer *render.Renderer, r *release) *release {
	if r.source.kind == (gitRepository{}) {
		r.keepFiles = renderer.KeepFiles(r.Object, opt.target)
	}
	if len(r.keepFiles) > 0 {
		r.add(filesKept, inSpec("chart"), "its source gets %s in spec.ignore", rules.List(r.keepFiles))
	}
	return r
}

// keepLines returns the lines of spec.ignore that the users of a source need.
func (s *source) keepLines() (lines []string) {
	for _, r := range s.users {
		lines = append(lines, r.keepFiles...)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// ignore returns the spec.ignore of a new source, or nil.
func (s *source) ignore() *manifest.Node {
	lines := s.keepLines()
	if len(lines) == 0 {
		return nil
	}
	return manifest.Literal(strings.Join(lines, "\n") + "\n")
}

// keepsFilesIn reports whether the spec of an existing source ignores nothing of its own, and keeps all that s would.
func (s *source) keepsFilesIn(spec *manifest.Node) bool {
	lines := strings.FieldsFunc(manifest.Str(spec, "ignore"), func(r rune) bool { return r == '\n' })
	ignores := func(line string) bool { return !strings.HasPrefix(line, "!") }
	isLacking := func(line string) bool { return !slices.Contains(lines, line) }
	return !slices.ContainsFunc(lines, ignores) && !slices.ContainsFunc(s.keepLines(), isLacking)
}

// mendVersion tries the next way to keep a longer chart version from breaking a release, and reports whether one was left.
func mendVersion(opt *options, r *release, outcome render.Outcome) bool {
	switch {
	case r.followsVersions:
		return false
	case r.versionPatches == nil && len(outcome.VersionPatches) > 0:
		r.versionPatches = postRenderer(outcome.VersionPatches)
		r.add(versionPinned, inSpec("chart"), "the chart's version gains a +, which Kubernetes rejects in %s; a post-renderer patches that",
			outcome.VersionBreaks)
		return true
	case !opt.followsCommits() || len(chartFiles(r.spec)) > 0: // valuesFiles add to the version with either strategy.
		return false
	}
	r.followsVersions, r.versionPatches = true, nil
	r.findings = slices.DeleteFunc(r.findings, func(f report.Finding) bool { return followsCommits.Raised(f) || versionPinned.Raised(f) })
	r.declared = append(r.declared, verify.FollowsCommits)
	r.add(FollowsVersions, inSpec("chart"), "it gets reconcileStrategy: ChartVersion, as its chart cannot take a commit in its version")
	return true
}

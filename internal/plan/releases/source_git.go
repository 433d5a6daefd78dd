package releases

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	unsupportedRef = rules.Declare(rules.Rule{
		ID: "unsupported-ref", Severity: report.Blocker,
		Title:  "Flux v2 cannot check out a chart's Git ref",
		Why:    "It takes a branch, a tag, a full ref or a full commit hash, and no other revision.",
		Remedy: "Replace it by the full hash that `git rev-parse` prints for it.",
	})
	gitURLNeeded = rules.Declare(rules.Rule{
		ID: "git-url-needed", Severity: report.Blocker,
		Title:  "A FluxHelmRelease does not say where its chart is",
		Why:    "Its operator was given one Git repository for all charts, and that setting is not in this repository.",
		Remedy: "Pass the operator's --git-url, and --git-branch or --git-charts-path if it had those.",
	})
	gitURLUsed = rules.Declare(rules.Rule{
		ID: "chart-source-from-settings", Severity: report.Note,
		Title:  "A FluxHelmRelease's chart source comes from settings",
		Why:    "The manifest names only a folder. The repository and branch were the operator's.",
		Remedy: "If they are wrong, pass --git-url, --git-branch or --git-charts-path.",
	})
	refGuessed = rules.Declare(rules.Rule{
		ID: "ref-assumed-tag", Severity: report.Warning,
		Title:  "A Git ref is taken for a tag",
		Why:    "The manifest does not tell a tag from a branch, and Flux v2 must. A wrong guess fails the fetch, and harms nothing.",
		Remedy: "If it is a branch, write the ref as refs/heads/NAME and convert again.",
	})
	refAssumedBranch = rules.Declare(rules.Rule{
		ID: "ref-assumed-branch", Severity: report.Warning, First: true,
		Title:  "A Git ref is taken for a branch",
		Why:    refGuessed.Why,
		Remedy: "If it is a tag, write the ref as refs/tags/NAME and convert again.",
	})
	refDefault = rules.Declare(rules.Rule{
		ID: "default-ref", Severity: report.Note,
		Title:  "A Git chart names no ref",
		Why:    "The operator's --git-default-ref decided it, which is master unless it was set.",
		Remedy: "If the operator had another, pass --git-default-ref.",
	})
	relativePath = rules.Declare(rules.Rule{
		ID: "ssh-path-absolute", Severity: report.Warning,
		Title:  "A Git path within a home folder becomes absolute",
		Why:    "Flux v2 takes only ssh:// URLs. Git hosts read both forms alike, but a plain SSH server looks in another folder.",
		Remedy: "On a plain SSH server, write the URL as ssh://user@host/full/path, and convert again.",
	})
)

// DefaultSSHSecret is for an operator whose own Secret is not known.
const DefaultSSHSecret = "flux-git-deploy" //nolint:gosec // It is a name.

// gitRepository is a Git repository with a chart in one of its folders.
type gitRepository struct{}

func (gitRepository) objectKind() string { return fluxapi.GitRepository }

func (gitRepository) holdsChart(spec *legacy.Spec) bool { return spec.FromGit() }

func (g gitRepository) keyFor(r *release, spec *legacy.Spec) (sourceKey, string) {
	address, ref := gitLocation(r, spec)
	remote, _ := remoteOf(r, spec, address)
	address, urlProblem := GitURL(remote.URL)
	key := sourceKey{kind: g, url: strings.TrimSuffix(address, ".git")}
	key.refKind, key.ref = gitRef(ref)
	if urlProblem != "" || key.refKind == "" {
		return sourceKey{}, ""
	}
	if spec.ChartGeneration() == 1 {
		key.refKind, key.ref = "branch", ref
	}
	switch {
	case key.isSSH(): // Flux v2 needs a key and known_hosts even for a public repository.
		key.secret = sshSecretName(r.operator, remote)
	case spec.Chart.SecretName != "" && strings.HasPrefix(address, "https://"):
		key.secret, key.secretNamespace = spec.Chart.SecretName, cmp.Or(spec.Chart.SecretNamespace, r.Namespace())
	case remote.InNetrc:
		key.secret = netrcSecretName(address)
	}
	return key, address
}

func (g gitRepository) keyOf(spec *manifest.Node) sourceKey {
	address := strings.TrimSuffix(strings.TrimRight(manifest.Str(spec, "url"), "/"), ".git")
	key := sourceKey{kind: g, url: address, refKind: "branch", ref: "master"}
	for _, kind := range []string{"branch", "semver", "tag", "name", "commit"} { // Weakest first.
		if ref := manifest.Str(spec, "ref", kind); ref != "" {
			key.refKind, key.ref = kind, ref
		}
	}
	return key
}

func (gitRepository) check(r *release) {
	switch chart := r.spec.Chart; {
	case r.spec.ChartGeneration() == 1 && chart.GitPath == "":
		r.add(missingChart, inSpec(), "it has no chartGitPath")
	case chart.Path+chart.GitPath == "":
		r.add(missingChart, inSpec("chart"), "chart.git has no chart.path beside it")
	case strings.HasPrefix(chartPath(r, r.spec), ".."):
		r.add(missingChart, inSpec("chart", "path"), "its path leads out of the Git repository")
	default:
		checkGitLocation(r)
		checkUnused(r, "git", "repository", chart.Repository)
		checkUnused(r, "git", "name", chart.Name)
		checkUnused(r, "git", "version", chart.Version)
	}
}

func (gitRepository) chartSettings(opt *options, r *release, spec *legacy.Spec, s settings) {
	if spec.Chart.Path+spec.Chart.GitPath != "" {
		s.text("chart.spec.chart", chartPath(r, spec))
		valuesFiles(spec, chartPath(r, spec), s)
	}
	if r.followsVersions || !followsItsCommits(spec) || opt.asksFor(config.ChartVersion) {
		s.text("chart.spec.reconcileStrategy", "ChartVersion")
	} else if opt.followsCommits() { // Without it, even moving a pinned ref does nothing until Chart.yaml has a new version.
		s.text("chart.spec.reconcileStrategy", "Revision")
	}
}

func (gitRepository) nameWords(key sourceKey, u *url.URL) (short, long []string) {
	ref := edit.Words(strings.TrimPrefix(key.ref, "refs/"))
	if key.refKind == "commit" {
		ref = []string{key.ref[:min(7, len(key.ref))]}
	}
	name := edit.Words(path.Base(u.Path))
	if !slices.ContainsFunc(name, isSpecific) {
		name = slices.Concat(edit.Words(path.Base(path.Dir(u.Path))), name)
	}
	return slices.Concat(name, ref), slices.Concat(edit.Words(u.Path), ref, edit.Words(key.secretNamespace))
}

func (gitRepository) spec(s *source) *manifest.Node {
	var timeout time.Duration
	for _, r := range s.users {
		timeout = max(timeout, r.operator.GitTimeout)
	}
	return manifest.Map(
		s.interval(func(o inventory.Operator) time.Duration { return o.GitInterval }),
		manifest.StringPair("url", s.address),
		manifest.Pair("ref", manifest.Map(manifest.StringPair(s.refKind, s.ref))),
		manifest.Pair("secretRef", edit.NameRef(s.secretName)),
		manifest.StringPair("timeout", edit.Seconds(timeout)),
		manifest.Pair("ignore", s.ignore()),
	)
}

// chartPath returns a Git chart's folder, from the root of its repository.
func chartPath(r *release, spec *legacy.Spec) string {
	if spec.ChartGeneration() == 1 {
		return path.Join(r.operator.ChartsPath, spec.Chart.GitPath)
	}
	return path.Clean(cmp.Or(strings.TrimLeft(spec.Chart.Path, "/"), "."))
}

func gitLocation(r *release, spec *legacy.Spec) (address, ref string) {
	switch spec.ChartGeneration() {
	case 1:
		return r.operator.GitURL, r.operator.GitBranch
	case 2: // Its operator had no setting for this.
		return spec.Chart.Git, cmp.Or(spec.Chart.Ref, "master")
	}
	return spec.Chart.Git, cmp.Or(spec.Chart.Ref, r.operator.DefaultRef, "master")
}

var (
	scpURL   = regexp.MustCompile(`^((?:[^@/:]+@)?[^@/:]+):([^/].*|/[^/].*)$`)
	portLike = regexp.MustCompile(`^\d+/`)
)

// GitURL returns an address as Flux v2 takes it, or else why there is none.
func GitURL(address string) (converted, problem string) {
	address = trimURL(address)
	if m := scpURL.FindStringSubmatch(address); m != nil && !strings.Contains(address, "://") {
		if portLike.MatchString(m[2]) {
			return "", "Git reads the number after the colon as a folder, but it looks like a port"
		}
		address = "ssh://" + m[1] + "/" + strings.TrimPrefix(m[2], "/")
	}
	for _, alias := range []string{"git+ssh://", "ssh+git://"} {
		if rest, ok := strings.CutPrefix(address, alias); ok {
			address = "ssh://" + rest
		}
	}
	if !hasScheme(address, "http", "https", "ssh") {
		return "", "it is no valid http, https or ssh URL"
	}
	return address, ""
}

var (
	fullHash    = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	shortHash   = regexp.MustCompile(`^[0-9a-f]{7,39}$`)
	fullVersion = regexp.MustCompile(`(^|[-/_@])v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)
	// tagLike holds a number or a word that people also use for tags, and branchLike starts as only branches do.
	tagLike      = regexp.MustCompile(`\d|^(stable|latest|release)$`)
	branchLike   = regexp.MustCompile(`^(feat|feature|fix|bugfix|hotfix|release|chore)/`)
	remoteBranch = regexp.MustCompile(`^((refs/)?remotes/[^/]+|origin)/`)
	revision     = regexp.MustCompile(`^(HEAD|@)$|[~^:?*\[\\\s]|\.\.|@\{|\$[({]`)
)

// gitRef returns the field of a GitRepository's ref that takes a revision, or "" if none does.
func gitRef(ref string) (kind, value string) {
	switch {
	case fullHash.MatchString(ref):
		return "commit", strings.ToLower(ref)
	case shortHash.MatchString(ref), revision.MatchString(ref):
		return "", ""
	}
	for _, known := range [][2]string{{"refs/heads/", "branch"}, {"refs/tags/", "tag"}, {"heads/", "branch"}, {"tags/", "tag"}} {
		if name, ok := strings.CutPrefix(ref, known[0]); ok {
			return known[1], name
		}
	}
	switch {
	case strings.HasPrefix(ref, "refs/"):
		return "name", ref
	case fullVersion.MatchString(ref) && !strings.HasPrefix(ref, "release/") && !strings.HasPrefix(ref, "hotfix/"):
		return "tag", ref
	}
	return "branch", ref
}

// checkGitLocation raises the findings about the URL and the ref.
func checkGitLocation(r *release) {
	spec, where := r.spec, inSpec("chart", "git")
	address, ref := gitLocation(r, spec)
	var depends []string
	if spec.ChartGeneration() == 1 {
		where, depends = inSpec("chartGitPath"), []string{"git-url", "git-branch", "git-charts-path"}
	} else if spec.ChartGeneration() == 3 && spec.Chart.Ref == "" {
		depends = []string{"git-default-ref"}
	}
	if i := slices.IndexFunc(depends, func(flag string) bool { return slices.Contains(r.operator.Conflicts, flag) }); i >= 0 {
		r.add(settingsConflict, where, "the operators in this repository disagree on --%s", depends[i])
		return
	}
	remote, agreed := remoteOf(r, spec, address)
	if !agreed {
		r.add(settingsConflict, where, "the SSH configurations of the operators in this repository disagree on %s", address)
		return
	}
	r.source, _ = sourceOf(r, spec)
	switch _, problem := GitURL(address); {
	case address == "":
		r.add(gitURLNeeded, where, "its chart is %s in an unknown repository", chartPath(r, spec))
	case problem != "" && HasVariable(address):
		r.add(variableName, where, "its repository is %s", rules.RedactURL(address))
	case problem != "":
		r.add(unsupportedURL, where, "%s: %s", rules.RedactURL(address), problem).Remedy =
			"Write it as ssh://git@host:port/path or https://host/path in the legacy release, and convert again."
	case r.source.kind == nil && shortHash.MatchString(ref):
		r.add(unsupportedRef, inSpec("chart", "ref"), "%s looks like a short commit hash, and Flux v2 needs the full one", ref).Remedy =
			"Replace it by the output of `git rev-parse " + ref + "`, or by refs/heads/" + ref + " if it is a branch."
	case r.source.kind == nil:
		r.add(unsupportedRef, inSpec("chart", "ref"), "its ref is %s", ref)
	case spec.ChartGeneration() == 1:
		r.add(gitURLUsed, where, "its source is %s, branch %s, from %s", r.source, ref, r.operator.GitURLFrom)
	case spec.ChartGeneration() == 3 && spec.Chart.Ref == "" && r.operator.DefaultRef == "":
		r.add(refDefault, inSpec("chart"), "the branch master is assumed")
	case r.source.refKind == "tag" && r.source.ref == ref:
		r.add(refGuessed, inSpec("chart", "ref"), "%s may be a tag or a branch, and is written as a tag", ref)
	case remoteBranch.MatchString(ref):
		f := r.add(refAssumedBranch, inSpec("chart", "ref"),
			"%s names a branch only in a clone, so the operator did not find it either", ref)
		f.Remedy = "Write the ref as " + remoteBranch.ReplaceAllString(ref, "") + ", and convert again."
	case r.source.refKind == "branch" && r.source.ref == ref && ref != r.operator.GitBranch &&
		tagLike.MatchString(ref) && !branchLike.MatchString(ref):
		r.add(refAssumedBranch, inSpec("chart", "ref"), "%s may be a tag or a branch, and is written as a branch", ref)
	}
	// Hosts have one account for all, and it is nearly always called git. Azure DevOps names it after the organisation.
	scp := scpURL.FindStringSubmatch(address)
	inHomeFolder := scp != nil && !strings.Contains(address, "://") && !strings.HasPrefix(scp[2], "/")
	isGitHost := strings.HasPrefix(r.source.url, "ssh://git") || repourl.IsAzureDevOps(r.source.url)
	if r.source.isSSH() && inHomeFolder && !isGitHost {
		r.add(relativePath, where, "%s becomes %s", address, r.source)
	}
	if r.source.kind != nil && remote.URL != address {
		r.add(sshAlias, where, "%s becomes %s", address, r.source)
	}
	if spec.Chart.SecretName != "" && r.source.kind != nil && r.source.secretNamespace == "" {
		r.add(noEffect, inSpec("chart", "secretRef"), "chart.secretRef is dropped: the operator used it only for https")
	}
	checkURLCredentials(r, where)
}

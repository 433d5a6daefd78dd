package releases

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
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
	retiredRepository = rules.Declare(rules.Rule{
		ID: "retired-repository", Severity: report.Warning,
		Title:  "A chart comes from a retired repository",
		Why:    "The old address has been shut since 2020. The source gets the address of its archive, where charts get no more fixes.",
		Remedy: "Move to the chart's maintained successor after the hand-over.",
	})
	ociRepository = rules.Declare(rules.Rule{
		ID: "oci-repository", Severity: report.Warning,
		Title:  "A chart is in an OCI registry",
		Why:    "No operator could pull from one, so this manifest never deployed. Flux v2 can, and will install or upgrade the release.",
		Remedy: "Check with `helm list` what runs now.",
	})
	pullSecret = rules.Declare(rules.Rule{
		ID: "chart-pull-secret", Severity: report.Warning,
		Title:  "A chartPullSecret never had an effect",
		Why:    "No operator read it, so it is not turned into a secretRef, which would begin to send it.",
		Remedy: "If the repository needs credentials, give its HelmRepository a secretRef to a Secret with username and password.",
	})
	urlCredentials = rules.Declare(rules.Rule{
		ID: "credentials-in-url", Severity: report.Warning,
		Title:  "A chart's URL holds credentials",
		Why:    "They move to the source along with the URL, where anyone who may read sources can see them.",
		Remedy: "Move them to a Secret with username and password, name that in the source's secretRef, and change the password.",
	})
)

// sourceKey is what makes a source: releases with equal keys share one.
type sourceKey struct {
	kind string
	// url has no final slash. For Git it has no .git either.
	url          string
	refKind, ref string
	// secret is the Secret that the source needs. secretNamespace is set if the release itself named it.
	secret, secretNamespace string
}

// String is the URL, fit for a report.
func (k sourceKey) String() string { return rules.RedactURL(k.url) }

func (k sourceKey) isSSH() bool { return strings.HasPrefix(k.url, "ssh://") }

// DefaultSSHSecret is for an operator whose own Secret is not known.
const DefaultSSHSecret = "flux-git-deploy" //nolint:gosec // It is a name.

// sourceOf returns the source that a spec needs, with its URL as Flux v2 gets it. The key is zero if there is none.
func (r *release) sourceOf(spec *legacy.Spec) (sourceKey, string) {
	if !spec.FromGit() {
		address, ok := helmURL(spec.Chart.Repository)
		if !ok {
			return sourceKey{}, ""
		}
		return sourceKey{kind: fluxapi.HelmRepository, url: address}, address
	}
	address, ref := r.gitLocation(spec)
	address, urlProblem := GitURL(address)
	key := sourceKey{kind: fluxapi.GitRepository, url: strings.TrimSuffix(address, ".git")}
	if key.refKind, key.ref = gitRef(ref); urlProblem != "" || key.refKind == "" {
		return sourceKey{}, ""
	}
	if spec.Generation == 1 {
		key.refKind, key.ref = "branch", ref
	}
	if key.isSSH() { // Flux v2 needs a key and known_hosts even for a public repository.
		key.secret = cmp.Or(r.operator.SSHSecret, DefaultSSHSecret)
	} else if spec.Chart.SecretName != "" && strings.HasPrefix(address, "https://") {
		key.secret, key.secretNamespace = spec.Chart.SecretName, cmp.Or(spec.Chart.SecretNamespace, r.Namespace())
	}
	return key, address
}

func (r *release) gitLocation(spec *legacy.Spec) (address, ref string) {
	switch spec.Generation {
	case 1:
		return r.operator.GitURL, r.operator.GitBranch
	case 2: // Its operator had no setting for this.
		return spec.Chart.Git, cmp.Or(spec.Chart.Ref, "master")
	}
	return spec.Chart.Git, cmp.Or(spec.Chart.Ref, r.operator.DefaultRef, "master")
}

var retiredURL = regexp.MustCompile(`^https?://(?:kubernetes-charts(-incubator)?\.storage\.googleapis\.com|storage\.googleapis\.com/kubernetes-charts(-incubator)?)$`)

func helmURL(address string) (string, bool) {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	if m := retiredURL.FindStringSubmatch(address); m != nil {
		return "https://charts.helm.sh/" + cmp.Or(strings.TrimPrefix(m[1]+m[2], "-"), "stable"), true
	}
	return address, hasScheme(address, "http", "https", "oci")
}

func hasScheme(address string, schemes ...string) bool {
	scheme, _, _ := strings.Cut(address, "://")
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && slices.Contains(schemes, scheme) && !strings.Contains(address, "${") && !strings.Contains(address, "$(")
}

var (
	scpURL   = regexp.MustCompile(`^((?:[^@/:]+@)?[^@/:]+):([^/].*|/[^/].*)$`)
	portLike = regexp.MustCompile(`^\d+/`)
)

// GitURL returns an address as Flux v2 takes it, or else why there is none.
func GitURL(address string) (converted, problem string) {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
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
	revision    = regexp.MustCompile(`^(HEAD|@)$|[~^:?*\[\\\s]|\.\.|@\{|\$[({]`)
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

func (r *release) checkHelmSource() {
	address, where := r.spec.Chart.Repository, inSpec("chart", "repository")
	r.source, _ = r.sourceOf(r.spec)
	switch {
	case r.source.kind == "" && HasVariable(address):
		r.add(variableName, where, "its repository is %s", rules.RedactURL(address))
	case r.source.kind == "":
		r.add(unsupportedURL, where, "its repository is %s", rules.RedactURL(address))
	case retiredURL.MatchString(strings.TrimRight(address, "/")):
		r.add(retiredRepository, where, "its repository is now %s", r.source)
	case strings.HasPrefix(address, "oci://"):
		r.add(ociRepository, where, "its repository is %s", r.source)
	}
	r.checkURLCredentials(where)
}

func (r *release) checkURLCredentials(where at) {
	if u, err := url.Parse(r.source.url); err == nil && u.User != nil && r.source.String() != r.source.url {
		r.add(urlCredentials, where, "its URL is %s", r.source)
	}
}

func (r *release) checkGitSource() {
	spec, where := r.spec, inSpec("chart", "git")
	address, ref := r.gitLocation(spec)
	var depends []string
	if spec.Generation == 1 {
		where, depends = inSpec("chartGitPath"), []string{"git-url", "git-branch", "git-charts-path"}
	} else if spec.Generation == 3 && spec.Chart.Ref == "" {
		depends = []string{"git-default-ref"}
	}
	if i := slices.IndexFunc(depends, func(flag string) bool { return slices.Contains(r.operator.Conflicts, flag) }); i >= 0 {
		r.add(settingsConflict, where, "the operators in this repository disagree on --%s", depends[i])
		return
	}
	r.source, _ = r.sourceOf(spec)
	switch _, problem := GitURL(address); {
	case address == "":
		r.add(gitURLNeeded, where, "its chart is %s in an unknown repository", r.chartPath(spec))
	case problem != "" && HasVariable(address):
		r.add(variableName, where, "its repository is %s", rules.RedactURL(address))
	case problem != "":
		r.add(unsupportedURL, where, "%s: %s", rules.RedactURL(address), problem).Remedy =
			"Write it as ssh://git@host:port/path or https://host/path in the legacy release, and convert again."
	case r.source.kind == "" && shortHash.MatchString(ref):
		r.add(unsupportedRef, inSpec("chart", "ref"), "%s looks like a short commit hash, and Flux v2 needs the full one", ref).Remedy =
			"Replace it by the output of `git rev-parse " + ref + "`, or by refs/heads/" + ref + " if it is a branch."
	case r.source.kind == "":
		r.add(unsupportedRef, inSpec("chart", "ref"), "its ref is %s", ref)
	case spec.Generation == 1:
		r.add(gitURLUsed, where, "its source is %s, branch %s, from %s", r.source, ref, r.operator.GitURLFrom)
	case spec.Generation == 3 && spec.Chart.Ref == "" && r.operator.DefaultRef == "":
		r.add(refDefault, inSpec("chart"), "the branch master is assumed")
	case r.source.refKind == "tag" && r.source.ref == ref:
		r.add(refGuessed, inSpec("chart", "ref"), "%s may be a tag or a branch, and is written as a tag", ref)
	}
	// Hosts have one account for all, and it is nearly always called git.
	if m := scpURL.FindStringSubmatch(address); m != nil && r.source.isSSH() && !strings.Contains(address, "://") && m[2][0] != '/' && !strings.HasPrefix(m[1], "git") {
		r.add(relativePath, where, "%s becomes %s", address, r.source)
	}
	if spec.Chart.SecretName != "" && r.source.kind != "" && r.source.secretNamespace == "" {
		r.add(noEffect, inSpec("chart", "secretRef"), "chart.secretRef is dropped: the operator used it only for https")
	}
	r.checkURLCredentials(where)
}

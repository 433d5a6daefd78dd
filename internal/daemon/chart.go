package daemon

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/manifest"
)

// The charts that install Flux v1. The first could once install the operator too.
const (
	FluxChart     = "flux"
	OperatorChart = "helm-operator"
)

// chartFlag says which value of a chart sets which flag.
type chartFlag struct{ value, flag string }

// fluxdFlags are those of the flux chart. Of two values for one flag, the later wins.
var fluxdFlags = []chartFlag{
	{"git.url", "git-url"}, {"git.branch", "git-branch"}, {"git.path", "git-path"},
	{"git.pollInterval", "git-poll-interval"}, {"git.timeout", "git-timeout"},
	{"git.pollInterval", "sync-interval"}, {"sync.interval", "sync-interval"}, {"sync.timeout", "sync-timeout"},
	{"syncGarbageCollection.enabled", "sync-garbage-collection"}, {"syncGarbageCollection.dry", "sync-garbage-collection-dry"},
	{"git.secretName", "k8s-secret-name"}, {"git.secretDataKey", "k8s-secret-data-key"},
	{"git.readonly", "git-readonly"}, {"git.user", "git-user"}, {"git.email", "git-email"}, {"git.ciSkip", "git-ci-skip"},
	{"git.signingKey", "git-signing-key"}, {"git.label", "git-label"}, {"git.secret.enabled", "git-secret"},
	{"git.verifySignatures", "git-verify-signatures"}, {"git.verifySignaturesMode", "git-verify-signatures-mode"},
	{"sops.enabled", "sops"}, {"manifestGeneration", "manifest-generation"}, {"defaultNamespace", "k8s-default-namespace"},
	{"registry.disableScanning", "registry-disable-scanning"},
	{"registry.automationInterval", "automation-interval"}, {"registry.pollInterval", "automation-interval"},
	{"registry.excludeImage", "registry-exclude-image"}, {"registry.includeImage", "registry-include-image"},
	{"registry.ecr.region", "registry-ecr-region"}, {"registry.ecr.includeId", "registry-ecr-include-id"},
	{"registry.ecr.excludeId", "registry-ecr-exclude-id"}, {"registry.insecureHosts", "registry-insecure-host"},
	{"registry.dockercfg.enabled", "docker-config"}, {"token", "token"},
	{"git.setAuthor", "git-set-author"}, {"gpgKeys.secretName", "git-gpg-key-import"}, {"sync.state", "sync-state"},
	{"registry.rps", "registry-rps"}, {"registry.burst", "registry-burst"}, {"registry.useTimestampLabels", "registry-use-labels"},
}

// The operator's flags. In the flux chart these values are under helmOperator, and those for Git default to fluxd's.
var operatorGitFlags = []chartFlag{
	{"git.url", "git-url"}, {"git.branch", "git-branch"}, {"git.chartsPath", "git-charts-path"},
	{"git.defaultRef", "git-default-ref"}, {"git.pollInterval", "git-poll-interval"}, {"git.timeout", "git-timeout"},
}

var operatorFlags = []chartFlag{
	{"chartsSyncInterval", "charts-sync-interval"}, {"helm.versions", "enabled-helm-versions"},
	{"tillerNamespace", "tiller-namespace"}, {"allowNamespace", "allow-namespace"}, {"updateChartDeps", "update-chart-deps"},
}

// Release is a release of one of the two charts.
type Release struct {
	Chart, Version string
	// Namespace is where it is installed, or "" if that is not known.
	Namespace string
	Values    *manifest.Node
	// Incomplete is true if it has more values than these.
	Incomplete bool
}

// confined reports whether the chart keeps its daemons to the release's namespace.
func (r Release) confined() bool {
	return manifest.Str(r.Values, "clusterRole", "create") == "false" && r.Namespace != ""
}

// Fluxd returns the settings that the chart gives fluxd, or nil if it installs none.
func (r Release) Fluxd() *Settings {
	if r.Chart != FluxChart {
		return nil
	}
	flags := Flags{}
	if r.confined() { // The chart then gives fluxd a kubeconfig that names this namespace.
		flags["k8s-default-namespace"] = []string{r.Namespace}
		flags["k8s-allow-namespace"] = append(texts(r.Values, "allowedNamespaces"), r.Namespace)
	}
	flags.setFromValues(r.Values, fluxdFlags)
	flags.parse(texts(r.Values, "additionalArgs"))
	login := slices.ContainsFunc(flags["git-url"], variableCredentials.MatchString)
	s := &Settings{
		Flags: flags, Incomplete: r.Incomplete, SSHSecret: flags.Value("k8s-secret-name"), Login: login,
		Version: manifest.Str(r.Values, "image", "tag"),
	}
	s.mountFluxdFiles(r.Values)
	return s
}

// Operator returns the settings that the chart gives the operator, or nil if it installs none.
func (r Release) Operator() *Settings {
	s, values := &Settings{Flags: Flags{}, Incomplete: r.Incomplete, Version: r.Version}, r.Values
	if fluxd := r.Fluxd(); fluxd != nil {
		s.Flags.setFromValues(values, operatorGitFlags)
		s.Version, s.SSHSecret, values = "", fluxd.SSHSecret, manifest.Get(values, "helmOperator")
		if manifest.Str(values, "create") != "true" {
			return nil
		}
	}
	// From 1.0, the operator's chart has the operator's version. Earlier charts ran release candidates.
	if strings.HasPrefix(s.Version, "0.") {
		s.Version = "1.0.0-rc9"
	}
	s.Version = cmp.Or(manifest.Str(values, "image", "tag"), s.Version)
	s.Flags.setFromValues(values, slices.Concat(operatorGitFlags, operatorFlags))
	s.Flags.parse(texts(values, "additionalArgs"))
	if r.confined() {
		s.Flags["allow-namespace"] = []string{r.Namespace}
	}
	s.HelmVersions = helmVersions(s.Flags["enabled-helm-versions"]...)
	s.SSHSecret = cmp.Or(manifest.Str(values, "git", "ssh", "secretName"), manifest.Str(values, "git", "secretName"), s.SSHSecret)
	s.ImportsRepositories = manifest.Str(values, "configureRepositories", "enable") == "true"
	s.mountOperatorFiles(r.Values, values)
	return s
}

func (f Flags) setFromValues(values *manifest.Node, table []chartFlag) {
	for _, row := range table {
		if value := manifest.Str(values, strings.Split(row.value, ".")...); value != "" {
			f[row.flag] = []string{value}
		}
	}
}

// tellingValues are, for each chart, values that another chart of its name is unlikely to have.
var tellingValues = map[string][]string{
	FluxChart: {
		"git.url", "syncGarbageCollection", "manifestGeneration", "helmOperator.create",
		"registry.disableScanning", "registry.automationInterval",
	},
	OperatorChart: {
		"helm.versions", "chartsSyncInterval", "tillerNamespace", "configureRepositories", "updateChartDeps", "git.ssh.secretName",
	},
}

// HasFluxValues reports whether the values show that the chart is Flux's, and not another of the same name.
func (r Release) HasFluxValues() bool {
	isSet := func(key string) bool { return manifest.Get(r.Values, strings.Split(key, ".")...) != nil }
	return officialImage.MatchString(manifest.Str(r.Values, "image", "repository")) || slices.ContainsFunc(tellingValues[r.Chart], isSet)
}

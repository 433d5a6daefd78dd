package inventory

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"path"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
)

// chartFlags says which value of the flux chart sets which flag of fluxd. Of two values for one flag, the later wins.
var chartFlags = [][2]string{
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

// operatorChartFlags is the same for the operator. The flux chart once held these values under helmOperator.
var operatorChartFlags = [][2]string{
	{"git.url", "git-url"}, {"git.branch", "git-branch"}, {"git.chartsPath", "git-charts-path"},
	{"git.defaultRef", "git-default-ref"}, {"git.pollInterval", "git-poll-interval"}, {"git.timeout", "git-timeout"},
	{"chartsSyncInterval", "charts-sync-interval"}, {"helm.versions", "enabled-helm-versions"},
	{"tillerNamespace", "tiller-namespace"}, {"allowNamespace", "allow-namespace"}, {"updateChartDeps", "update-chart-deps"},
}

// chartName returns the chart of a release of either Flux that has it inline, or "".
func chartName(o *Object) string {
	if !strings.HasSuffix(o.ID.Kind, fluxapi.HelmRelease) {
		return ""
	}
	n := o.Origin.Node
	if o.Built != nil {
		n = o.Built.Node
	}
	spec := manifest.Get(n, "spec")
	return path.Base(cmp.Or(manifest.Str(spec, "chart", "path"), manifest.Str(spec, "chart", "name"),
		manifest.Str(spec, "chartGitPath"), manifest.Str(spec, "chart", "spec", "chart")))
}

func (r *Repository) fromChart(o *Object, chart string, all []*Object) (fluxd, operator *Daemon) {
	values, complete := r.valuesOf(o, all)
	newDaemon := func() *Daemon { return &Daemon{Object: o, Flags: map[string][]string{}, Incomplete: !complete} }
	namespace := cmp.Or(manifest.Str(o.Read(), "spec", "targetNamespace"), o.ID.Namespace)
	confined := manifest.Str(values, "clusterRole", "create") == "false" && namespace != ""
	own := values
	if chart == "flux" {
		fluxd = newDaemon()
		if confined { // The chart then gives fluxd a kubeconfig that names this namespace.
			fluxd.Flags["k8s-default-namespace"] = []string{namespace}
			fluxd.Flags["k8s-allow-namespace"] = append(texts(manifest.Items(values, "allowedNamespaces")), namespace)
		}
		fluxd.addValues(values, chartFlags)
		fluxd.addArgs(texts(manifest.Items(values, "additionalArgs")))
		fluxd.SSHSecret = fluxd.Flag("k8s-secret-name")
		if own = manifest.Get(values, "helmOperator"); manifest.Str(own, "create") != "true" {
			return fluxd, nil
		}
	}
	operator = newDaemon()
	if chart == "flux" {
		operator.addValues(values, operatorChartFlags[:6]) // Its Git settings default to fluxd's.
	}
	operator.Version = manifest.Str(own, "image", "tag")
	if chart == "helm-operator" { // From 1.0, the chart and the operator have one version. Earlier charts ran release candidates.
		version := manifest.Str(o.Read(), "spec", "chart", "version")
		if strings.HasPrefix(version, "0.") {
			version = "1.0.0-rc9"
		}
		operator.Version = cmp.Or(operator.Version, version)
	}
	operator.addValues(own, operatorChartFlags)
	operator.addArgs(texts(manifest.Items(own, "additionalArgs")))
	if confined {
		operator.Flags["allow-namespace"] = []string{namespace}
	}
	operator.SSHSecret = cmp.Or(manifest.Str(own, "git", "ssh", "secretName"), manifest.Str(own, "git", "secretName"), fluxd.Flag("k8s-secret-name"))
	operator.ImportsRepositories = manifest.Str(own, "configureRepositories", "enable") == "true"
	for _, repository := range manifest.Items(own, "configureRepositories", "repositories") {
		if operator.ImportsRepositories && manifest.Str(repository, "username")+manifest.Str(repository, "password") != "" {
			operator.Private = append(operator.Private, strings.TrimRight(manifest.Str(repository, "url"), "/"))
		}
	}
	return fluxd, operator
}

func texts(nodes []*manifest.Node) []string {
	list := make([]string, len(nodes))
	for i, n := range nodes {
		list[i] = manifest.Str(n)
	}
	return list
}

func (d *Daemon) addValues(values *manifest.Node, table [][2]string) {
	for _, row := range table {
		if value := manifest.Str(values, strings.Split(row[0], ".")...); value != "" {
			d.Flags[row[1]] = []string{value}
		}
	}
}

// valuesOf merges a release's values, as far as the tree holds them.
func (r *Repository) valuesOf(o *Object, all []*Object) (values *manifest.Node, complete bool) {
	n := o.Read()
	if !fluxapi.IsLegacy(o.ID) {
		return manifest.Get(n, "spec", "values"), len(manifest.Items(n, "spec", "valuesFrom")) == 0
	}
	spec, complete := legacy.Read(n), true
	for _, ref := range spec.ValuesFrom {
		f := r.FileForURL(ref.URL)
		if ref.URL == "" {
			f = valuesInObject(o, ref, all)
		}
		if f == nil || f.Err != nil {
			complete = false
			continue
		}
		for _, doc := range f.Docs {
			if manifest.IsMap(doc) {
				values = manifest.MergePatch(values, manifest.AsFluxV1(doc))
			}
		}
	}
	if manifest.IsMap(spec.Values) {
		values = manifest.MergePatch(values, spec.Values)
	}
	return values, complete
}

// FileForURL returns the file of the tree in which a URL's path ends, the longest if there are several, or nil.
// One that Git ignores does not count: no URL of the repository serves it, and it may hold secrets.
func (r *Repository) FileForURL(address string) *manifest.File {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	for rest, more := u.Path, true; more; _, rest, more = strings.Cut(rest, "/") {
		if f := r.Tree.Parse(rest); f != nil && !r.Tree.IsIgnored(rest) && (strings.Contains(rest, "/") || !r.isOtherRepository(address)) {
			return f
		}
	}
	return nil
}

// isOtherRepository reports whether fluxd's Git URL is known and an address lacks its name. Many repositories have a
// values.yaml at their root.
func (r *Repository) isOtherRepository(address string) (other bool) {
	for _, c := range r.Clusters {
		if own := c.Fluxd.Flag("git-url"); own != "" {
			if strings.Contains(strings.ToLower(address), "/"+path.Base(RepositoryKey(own))) {
				return false
			}
			other = true
		}
	}
	return other
}

func valuesInObject(release *Object, ref legacy.ValuesRef, all []*Object) *manifest.File {
	kind := map[legacy.RefKind]string{legacy.ConfigMap: "ConfigMap", legacy.Secret: "Secret"}[ref.Kind]
	var found *manifest.File
	for _, o := range all {
		if o.ID.Kind != kind || o.ID.Name != ref.Name || o.ID.Namespace != cmp.Or(ref.Namespace, release.ID.Namespace) ||
			o.Overlay != release.Overlay {
			continue
		}
		n, key := o.Read(), cmp.Or(ref.Key, "values.yaml")
		text := manifest.Str(n, "data", key)
		if kind == "Secret" {
			decoded, _ := base64.StdEncoding.DecodeString(text)
			text = cmp.Or(manifest.Str(n, "stringData", key), string(decoded))
		}
		if text == "" || manifest.Get(n, "sops") != nil || (found != nil && found.Text() != text) {
			return nil
		}
		found = manifest.Parse("", []byte(text))
	}
	return found
}

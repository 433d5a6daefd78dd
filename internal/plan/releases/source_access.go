package releases

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	// SSHSecret is raised after the conversion too.
	SSHSecret = rules.Declare(rules.Rule{
		ID: "ssh-secret-needed", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.StopsRelease,
		Title:  "An SSH source needs a Secret with a key and known_hosts",
		Why:    "The operator had one key and its image's host keys. Flux v2 needs both beside each source, even for a public repository.",
		Remedy: "Create the Secret before the hand-over, with the keys identity and known_hosts.",

		Question: "With which SSH key will Flux v2 fetch charts from Git?",
		Answer:   "The operator's, in a new Secret that also has known_hosts.",
		Settle:   "migrate plan",
	})
	// SourceSecret is raised after the conversion too.
	SourceSecret = rules.Declare(rules.Rule{
		ID: "source-secret-needed", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.StopsRelease,
		Title:  "A source needs its Secret beside it",
		Why:    "Flux v2 reads a source's credentials only from the source's own namespace, and gets no chart without them.",
		Remedy: "Create the Secret there before the hand-over, with the keys username and password.",

		Question: "With which credentials will Flux v2 fetch private charts?",
		Answer:   "The operator's, in a Secret beside each source. The command lists them for each cluster.",
		Settle:   "migrate plan",
	})
	sshAlias = rules.Declare(rules.Rule{
		ID: "ssh-host-resolved", Severity: report.Note,
		Title:  "A Git URL gets its host from the operator's SSH configuration",
		Why:    "A GitRepository takes no SSH configuration, so its URL has the host, port and user that the operator connected to.",
		Remedy: "Nothing.",
	})
	dependencyApart = rules.Declare(rules.Rule{
		ID: "dependency-source-apart", Severity: report.Warning, Scope: report.ScopeCluster,
		Title:  "The HelmRepository for a dependency is in another namespace than its chart",
		Why:    "source-controller takes a dependency's credentials only from a HelmRepository in the namespace of the HelmChart.",
		Remedy: "Copy the HelmRepository and its Secret to the chart's namespace before the hand-over.",
	})
)

// remoteOf returns how the operator reached a Git URL, and whether all of a release's operators agree on it.
func remoteOf(r *release, spec *legacy.Spec, address string) (daemon.Remote, bool) {
	if spec.Moved != nil { // The operator never fetched from there.
		return daemon.Remote{URL: address}, true
	}
	return r.operator.Remote(address)
}

// sshSecretName gives each key a Secret of its own, since Flux v2 reads only the entry identity.
func sshSecretName(operator inventory.Operator, remote daemon.Remote) string {
	name := cmp.Or(remote.Secret, operator.SSHSecret, DefaultSSHSecret)
	if remote.Key == "" || remote.Key == "identity" {
		return name
	}
	return edit.Name(edit.Words(name+" "+remote.Key), edit.MaxName)
}

func netrcSecretName(address string) string {
	u, _ := url.Parse(address) // GitURL has parsed it.
	return edit.Name(edit.Words(u.Hostname()), edit.MaxName-len("-auth")) + "-auth"
}

// findAccess finds the private repositories of a chart's dependencies, and where an index puts the chart itself.
func findAccess(renderer *render.Renderer, r *release) *release {
	if r.source.kind == nil || !r.operator.HasPrivateRepositories() {
		return r
	}
	if r.source.kind != (gitRepository{}) {
		r.archiveHost = renderer.ArchiveHost(r.Object)
		return r
	}
	for _, address := range renderer.DependencyURLs(r.Object) {
		// Unlike a release's own URL, this one must stay as it is written: source-controller finds the source by it.
		key := sourceKey{kind: helmRepository{}, url: trimURL(address)}
		if hasScheme(key.url, "oci") {
			key.kind = ociRegistry{}
		}
		isFetchable := hasScheme(key.url, "http", "https", "oci")
		switch {
		case !isFetchable || !r.operator.Repository(key.url).IsPrivate() || slices.Contains(r.dependencySources, key):
		case holdsCredentials(key.url):
			f := r.add(SourceSecret, inSpec("chart"), "its dependency's URL %s holds credentials, so no HelmRepository is written for it, "+
				"and the operator's settings for that repository do not carry over", rules.RedactURL(key.url))
			f.Scope = report.ScopeRelease
			f.Remedy = "Take the credentials out of the chart's dependencies and its lock file, and convert again."
		default:
			r.dependencySources = append(r.dependencySources, key)
		}
	}
	return r
}

// holdsCredentials takes any query for a token.
func holdsCredentials(address string) bool {
	return repourl.UserInfo(address) != "" || strings.Contains(address, "?")
}

func (s *source) servesDependencyOf(r *release) bool { return s.sourceKey != r.source }

// nameAccessSecrets names the Secrets for a repository's login and certificates.
func (s *source) nameAccessSecrets(target fluxapi.Target) {
	if !s.entry.IsPrivate() {
		return
	}
	stem, hasOwnSecret := s.nameChoices()[1], target.Has(fluxapi.CertSecretRef)
	if s.entry.HasTLS() && hasOwnSecret {
		s.certSecretName = stem + "-tls"
	}
	if s.entry.HasLogin() || !hasOwnSecret {
		s.secretName = cmp.Or(s.secretName, stem+"-auth")
	}
}

// passCredentials is nil unless the operator was told to send the login to other hosts too.
func (s *source) passCredentials() *manifest.Node {
	if s.entry.PassesCredentials && s.entry.HasLogin() {
		return manifest.Bool(true)
	}
	return nil
}

// noteSecrets says which Secrets a source needs in the namespace in which it is built.
func noteSecrets(s *source, r *release, namespace string) {
	where := inSpec("chart")
	if r.spec.Generation == 1 {
		where = inSpec("chartGitPath")
	}
	switch {
	case s.isSSH():
		noteSSHKey(s, r, namespace, where)
	case s.secretNamespace != "" && (s.secretNamespace != namespace || s.secret != s.secretName):
		r.note(SourceSecret, inSpec("chart", "secretRef"), "copy the Secret %s/%s to %s/%s",
			s.secretNamespace, s.secret, namespace, s.secretName)
	case r.spec.Moved != nil && r.spec.Moved.Secret != "" && !s.servesDependencyOf(r):
		r.note(SourceSecret, where, "%s needs the Secret %s/%s", s, namespace, s.secretName)
	case s.entry.HasLogin():
		noteLogin(s, r, namespace, where)
	case s.secret != "" && s.secretNamespace == "":
		r.note(SourceSecret, where, "the operator's .netrc has a login for %s; put it in the Secret %s/%s", s, namespace, s.secretName)
	}
	if s.entry.HasTLS() {
		noteCertificates(s, r, namespace, where)
	}
	if s.servesDependencyOf(r) && namespace != r.pass.source.Namespace {
		r.note(dependencyApart, where, "that for %s is in %s, and the chart is built in %s", s, namespace, r.pass.source.Namespace)
	}
}

func noteSSHKey(s *source, r *release, namespace string, where fieldPath) {
	f := r.note(SSHSecret, where, "%s needs the Secret %s/%s, with identity and known_hosts", s, namespace, s.secretName)
	f.Remedy = fmt.Sprintf("flux create secret git %s --namespace=%s --url=%s --private-key-file=KEY",
		s.secretName, namespace, edit.ShellQuote(rules.RedactURL(s.address)))
	address, _ := gitLocation(r, r.spec)
	switch remote, _ := remoteOf(r, r.spec, address); {
	case remote.Secret != "":
		f.Message += fmt.Sprintf("; identity is the key %s of the operator's Secret %s", remote.Key, remote.Secret)
	case remote.Key != "":
		f.Message += "; identity is the operator's key " + remote.Key
	}
}

func noteLogin(s *source, r *release, namespace string, where fieldPath) {
	f := r.note(SourceSecret, where, "the operator has a login for %s; put it in the Secret %s/%s", s.forUser(r), namespace, s.secretName)
	switch {
	case s.entry.PassesCredentials || s.kind != (helmRepository{}):
	case r.archiveHost != "":
		f.Message += fmt.Sprintf("; the index puts the chart on %s, which gets the login only with passCredentials: true", r.archiveHost)
		f.Remedy += " If that host needs the login, and you trust it, add `passCredentials: true` to the HelmRepository."
	default:
		f.Remedy += " Where the index names another host or port for a chart, the HelmRepository also needs `passCredentials: true`."
	}
}

// forUser is the URL, with the reason for which a release needs a source that it does not name.
func (s *source) forUser(r *release) string {
	if s.servesDependencyOf(r) {
		return s.String() + ", which holds a dependency of the chart"
	}
	return s.String()
}

func noteCertificates(s *source, r *release, namespace string, where fieldPath) {
	authority := s.entry.CAFile
	if authority == "" && s.entry.SkipsVerification {
		authority = "the server's certificate authority, since Flux v2 has no insecure_skip_tls_verify"
	}
	var keys, contents []string
	for _, file := range []struct{ key, earlyKey, path string }{
		{"ca.crt", "caFile", authority}, {"tls.crt", "certFile", s.entry.CertFile}, {"tls.key", "keyFile", s.entry.KeyFile},
	} {
		if s.certSecretName == "" {
			file.key = file.earlyKey
		}
		if file.path != "" {
			keys, contents = append(keys, "--from-file="+file.key+"=FILE"), append(contents, file.key+" ("+file.path+")")
		}
	}
	name := cmp.Or(s.certSecretName, s.secretName)
	f := r.note(SourceSecret, where, "the operator has certificate settings for %s; the Secret %s/%s needs %s",
		s.forUser(r), namespace, name, rules.List(contents))
	if s.certSecretName == "" && s.entry.HasLogin() {
		keys = append(keys, "--from-literal=username=USER --from-literal=password=PASSWORD")
	}
	f.Remedy = fmt.Sprintf("kubectl create secret generic %s --namespace=%s %s", name, namespace, strings.Join(keys, " "))
}

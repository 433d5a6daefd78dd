package inventory

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"slices"

	"fluxmigrate/internal/access"
	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

var mountedFile = rules.Declare(rules.Rule{
	ID: "mounted-file-not-read", Severity: report.Warning, Scope: report.ScopeCluster, Harm: report.StopsRelease,
	Title: "A file that is mounted into fluxd or the operator was not read",
	Why: "It may hold a login, a certificate, a host name or a default namespace on which releases depend. " +
		"Flux v2's controllers do not get it.",
	Remedy: "Pass --cluster, or a dump with the ConfigMap or Secret, to have a repositories.yaml, SSH configuration, .netrc or " +
		"kubeconfig read. Put what any other file sets into the sources or their Secrets.",

	Question: "Do releases depend on files mounted into fluxd or the operator?",
	Answer:   "Yes, if a chart repository is private. The command reads the files from a cluster.",
	Settle:   "migrate inspect --cluster",
})

// ReadMounted reads the files that are mounted into a running daemon. Where the cluster does not give one, the tree's
// own daemons do, if they agree on it.
func (r *Repository) ReadMounted(d *Daemon, program daemon.Program, objects daemon.Objects) {
	peers := r.operators
	if program == daemon.Fluxd {
		peers = fluxdsOf(r.Clusters)
	}
	agreed := map[string]string{}
	for i, peer := range peers {
		if i == 0 {
			maps.Copy(agreed, peer.Files.Texts)
		}
		maps.DeleteFunc(agreed, func(file, text string) bool { return peer.Files.Texts[file] != text })
	}
	d.ReadFiles(program, objects, agreed)
}

// objectsBeside finds the ConfigMaps and Secrets that a Deployment, or a release of a daemon's chart, can mount.
func objectsBeside(user *Object, all []*Object) daemon.Objects {
	namespace := cmp.Or(manifest.Str(user.Read(), "spec", "targetNamespace"), user.ID.Namespace)
	return func(kind, name string) (map[string]string, error) {
		found := subset.Where(all, func(o *Object) bool {
			inNamespace := o.ID.Namespace == namespace || o.ID.Namespace == "" || namespace == ""
			return o.ID.Name == name && o.ID.Kind == kind && inNamespace && (o.Overlay == user.Overlay || !o.buildsDaemon())
		})
		if nearest := subset.Where(found, func(o *Object) bool { return o.Folder() == user.Folder() }); len(nearest) > 0 {
			found = nearest
		}
		if len(found) == 0 {
			return nil, errors.New("the repository does not hold it")
		}
		keys, err := KeysOf(found[0].Read())
		for _, other := range found[1:] {
			if otherKeys, _ := KeysOf(other.Read()); !maps.Equal(keys, otherKeys) {
				return nil, errors.New("the repository has several that differ")
			}
		}
		return keys, err
	}
}

// buildsDaemon reports whether an object's overlay has a daemon of its own, and so stands for a cluster of its own.
func (o *Object) buildsDaemon() bool {
	return o.Overlay != nil && slices.ContainsFunc(o.Overlay.Objects, IsFluxV1)
}

// KeysOf returns the text of each key of a ConfigMap or a Secret.
func KeysOf(n *manifest.Node) (map[string]string, error) {
	if manifest.HasSOPS(n) {
		return nil, errors.New("it is encrypted")
	}
	plain, encoded := "data", "binaryData"
	if manifest.Str(n, "kind") == "Secret" {
		plain, encoded = "stringData", "data"
	}
	keys := map[string]string{}
	for _, f := range manifest.Fields(manifest.Get(n, encoded)) {
		decoded, err := base64.StdEncoding.DecodeString(manifest.Str(f.Value))
		if err != nil {
			return nil, errors.New("its key " + f.Key.Value + " is not in base64")
		}
		keys[f.Key.Value] = string(decoded)
	}
	for _, f := range manifest.Fields(manifest.Get(n, plain)) {
		keys[f.Key.Value] = manifest.Str(f.Value)
	}
	return keys, nil
}

// UnreadFiles returns a finding for each mounted file of some daemons whose settings are not carried over.
func UnreadFiles(fluxds, operators []*Daemon) (findings []report.Finding) {
	for i, d := range slices.Concat(fluxds, operators) {
		program := "fluxd"
		if i >= len(fluxds) {
			program = "the operator"
		}
		for _, u := range d.Files.Unread {
			file, line := d.Object.Position()
			f := mountedFile.At(file, line, "%s gets %s from %s, and %s", program, u.Path, u.From, u.Why)
			if !slices.Contains(findings, f) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// Repository returns what the operators' repositories.yaml has for reaching a chart repository. It is zero if nothing.
func (op Operator) Repository(url string) access.Repository { return op.repositories().At(url) }

// HasPrivateRepositories reports whether that file has a login or a certificate for any repository.
func (op Operator) HasPrivateRepositories() bool {
	return slices.ContainsFunc(op.repositories(), access.Repository.IsPrivate)
}

func (op Operator) repositories() (all access.Repositories) {
	for _, d := range op.daemons {
		all = append(all, d.Files.Repositories...)
	}
	return all
}

// builtInRepositories are the names that the operator's image has for its Helm 2.
var builtInRepositories = map[string]string{
	"stable":   "https://charts.helm.sh/stable",
	"bitnami":  "https://charts.bitnami.com/bitnami",
	"flagger":  "https://flagger.app",
	"fluxcd":   "https://charts.fluxcd.io",
	"openfaas": "https://openfaas.github.io/faas-netes",
	"eks":      "https://aws.github.io/eks-charts",
}

// AliasURL returns the URL of the repository that a chart's dependency calls @name, or "".
func (op Operator) AliasURL(name string) string {
	return cmp.Or(op.repositories().Named(name).URL, builtInRepositories[name])
}

// Remote returns how the operators reach a Git repository, and whether they agree on its URL.
func (op Operator) Remote(url string) (remote daemon.Remote, agreed bool) {
	if len(op.daemons) == 0 {
		return daemon.Remote{URL: url}, true
	}
	remote = op.daemons[0].Remote(url)
	for _, d := range op.daemons[1:] {
		other := d.Remote(url)
		if other.URL != remote.URL {
			return remote, false
		}
		remote.InNetrc = remote.InNetrc || other.InNetrc
	}
	return remote, true
}

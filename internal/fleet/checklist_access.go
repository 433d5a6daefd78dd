package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/images"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

// secretUse is one reference to a Secret, with what that must hold and how it is made.
type secretUse struct {
	namespace, name string
	kind, holds     string
	// command comes before the name and the namespace, and flags after them.
	command, flags string
	// host is the server that it is for, or "".
	host string
}

const createGeneric = "kubectl create secret generic"

// secretsOf returns the Secrets that a Flux v2 object names.
func secretsOf(o *inventory.Object) (uses []secretUse) {
	spec := manifest.Get(o.Read(), "spec")
	address := manifest.Str(spec, "url")
	host := ""
	if u, err := url.Parse(address); err == nil {
		host = u.Host
	}
	add := func(use secretUse, field ...string) {
		use.namespace, use.name, use.kind = o.Namespace(), manifest.Str(spec, append(field, "name")...), cmp.Or(use.kind, "secret")
		if use.name != "" {
			uses = append(uses, use)
		}
	}
	const login, loginFlags = "a username and password", " --username=USER --password=TOKEN"
	forURL := "--url=" + edit.ShellQuote(rules.RedactURL(address))
	switch kind := o.ID.Kind; {
	case kind == fluxapi.GitRepository && strings.HasPrefix(address, "ssh://"):
		add(secretUse{holds: "an SSH key and known_hosts", host: host, command: "flux create secret git",
			flags: forURL + " --private-key-file=KEY"}, "secretRef")
	case kind == fluxapi.GitRepository:
		add(secretUse{holds: login, host: host, command: "flux create secret git", flags: forURL + loginFlags}, "secretRef")
	case kind == fluxapi.HelmRepository && manifest.Str(spec, "type") == "oci":
		add(registryLogin(host), "secretRef")
	case kind == fluxapi.HelmRepository:
		add(secretUse{holds: login, host: host, command: "flux create secret helm", flags: strings.TrimSpace(loginFlags)}, "secretRef")
	case kind == fluxapi.ImageRepository:
		host, _ = images.Canonical(manifest.Str(spec, "image"))
		add(registryLogin(host), "secretRef")
	}
	add(secretUse{holds: "TLS certificates", host: host, command: createGeneric,
		flags: "--from-file=ca.crt=CA --from-file=tls.crt=CERT --from-file=tls.key=KEY"}, "certSecretRef")
	add(secretUse{holds: "the public keys of those who may sign", command: createGeneric, flags: "--from-file=AUTHOR.asc"},
		"verify", "secretRef")
	add(secretUse{holds: "the key that signs image updates", command: createGeneric, flags: "--from-file=git.asc=KEY"},
		"git", "commit", "signingKey", "secretRef")
	add(secretUse{kind: "sops", holds: "the SOPS keys, unless a cloud's KMS has them", command: createGeneric,
		flags: "--from-file=sops.asc=KEY"}, "decryption", "secretRef")
	return uses
}

func registryLogin(host string) secretUse {
	return secretUse{
		holds: "a registry login", host: host, command: "kubectl create secret docker-registry",
		flags: "--from-file=.dockerconfigjson=CONFIG",
	}
}

// secrets adds each Secret that a cluster's Flux v2 objects name, once, however many of them do.
func (t *tasks) secrets(c *inventory.Cluster, objects []*inventory.Object) {
	uses, inGit := map[string][]secretUse{}, map[string]bool{}
	for _, o := range objects {
		inGit[o.Key()] = inGit[o.Key()] || strings.HasSuffix(o.ID.Kind, "Secret")
		if fluxapi.IsFluxV2Group(o.ID.Group()) {
			for _, use := range secretsOf(o) {
				uses[use.namespace+"/"+use.name] = append(uses[use.namespace+"/"+use.name], use)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(uses)) {
		use := slices.MinFunc(uses[key], func(a, b secretUse) int { return cmp.Compare(a.host+a.flags, b.host+b.flags) })
		isSSH := strings.Contains(use.holds, "known_hosts") // Flux v1's Secret of that name has none.
		if inGit[key] && !isSSH {
			continue
		}
		var hosts []string
		for _, other := range subset.Where(uses[key], func(other secretUse) bool { return other.host != "" }) {
			hosts = append(hosts, other.host)
		}
		text := fmt.Sprintf("The Secret %s, with %s", key, use.holds)
		if hosts = subset.SortedSet(hosts); len(hosts) > 0 {
			text += " for " + rules.List(hosts)
		}
		if isSSH && len(hosts) > 1 {
			text += "; the command scans only the first, so add the others with ssh-keyscan"
		}
		command := fmt.Sprintf("%s %s --namespace=%s %s", use.command, edit.ShellQuote(use.name), edit.ShellQuote(use.namespace), use.flags)
		t.addSecret(c, use.kind, text, command)
	}
}

// addSecret gives every cluster the same command for one Secret. A URL in it only says which host to scan.
func (t *tasks) addSecret(c *inventory.Cluster, kind, text, command string) {
	for _, other := range t.all {
		if other.Text == text {
			command = other.Command
		}
	}
	t.add([]string{c.Name}, kind, text, command)
}

// identityAnnotations bind a service account to an identity of each cloud.
var identityAnnotations = map[string]string{
	"aws":   "eks.amazonaws.com/role-arn=ROLE_ARN",
	"azure": "azure.workload.identity/client-id=CLIENT_ID",
	"gcp":   "iam.gke.io/gcp-service-account=ACCOUNT",
}

// identities adds the cloud identities with which controllers log in, and the check of the chart repositories.
func (t *tasks) identities(c *inventory.Cluster, objects []*inventory.Object) {
	type identity struct{ controller, cloud string }
	needed := map[identity]bool{}
	for _, o := range objects {
		provider := manifest.Str(o.Node(), "spec", "provider")
		switch {
		case o.ID.Kind == fluxapi.ImageRepository:
			needed[identity{"image-reflector-controller", provider}] = true
		case fluxapi.IsSource(o.ID):
			needed[identity{"source-controller", provider}] = true
		case o.Origin.File != nil:
			for key, cloud := range map[string]string{"kms": "aws", "gcp_kms": "gcp", "azure_kv": "azure"} {
				if len(manifest.Items(o.Origin.Node, "sops", key)) > 0 {
					needed[identity{"kustomize-controller", cloud}] = true
				}
			}
		}
	}
	for _, purpose := range []struct{ controller, what string }{
		{"source-controller", "pull charts"},
		{"kustomize-controller", "decrypt with the SOPS key"},
		{"image-reflector-controller", "list image tags"},
	} {
		for _, cloud := range slices.Sorted(maps.Keys(identityAnnotations)) {
			if needed[identity{purpose.controller, cloud}] {
				text := fmt.Sprintf("An identity in %s with which %s may %s", cloudNames[cloud], purpose.controller, purpose.what)
				command := fmt.Sprintf("kubectl annotate serviceaccount %s --namespace=flux-system %s",
					purpose.controller, identityAnnotations[cloud])
				t.add([]string{c.Name}, "identity", text, command)
			}
		}
	}
	if hasKind(objects, fluxapi.HelmRelease) {
		t.add([]string{c.Name}, "charts", "Access to every chart; this says which are gone or need a login", "migrate charts check")
	}
}

var cloudNames = map[string]string{"aws": "AWS", "azure": "Azure", "gcp": "Google Cloud"}

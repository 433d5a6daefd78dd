package migrated

import (
	"strings"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
)

// bootstrapName is the name and the namespace of the Secret that `flux bootstrap` makes outside Git.
const bootstrapName = "flux-system"

// secrets knows which Secrets and ConfigMaps a repository defines, or has a controller make.
type secrets struct {
	repo    *inventory.Repository
	defined map[fluxmodel.Reference]bool
	// somewhere holds one namespace for each kind and name.
	somewhere map[fluxmodel.Reference]string
}

func newSecrets(repo *inventory.Repository) *secrets {
	s := &secrets{repo: repo, defined: map[fluxmodel.Reference]bool{}, somewhere: map[fluxmodel.Reference]string{}}
	for _, o := range repo.Objects {
		kind, name := o.ID.Kind, o.ID.Name
		switch {
		case kind == fluxmodel.ConfigMap:
		case kind == "Certificate":
			kind, name = fluxmodel.Secret, manifest.Str(o.Read(), "spec", "secretName")
		case strings.HasSuffix(kind, fluxmodel.Secret): // Such as a SealedSecret or an ExternalSecret.
			kind = fluxmodel.Secret
			if target := manifest.Str(o.Read(), "spec", "target", "name"); target != "" {
				name = target
			}
		default:
			continue
		}
		s.defined[fluxmodel.Reference{Kind: kind, Namespace: o.Namespace(), Name: name}] = true
		s.somewhere[fluxmodel.Reference{Kind: kind, Name: name}] = o.Namespace()
	}
	return s
}

// lacks reports whether an object's cluster may lack one that it names. A hand-over has shown that it does not.
func (s *secrets) lacks(o *inventory.Object, kind, name string) bool {
	isBootstrap := name == bootstrapName && o.Namespace() == bootstrapName
	isDefined := s.defined[fluxmodel.Reference{Kind: kind, Namespace: o.Namespace(), Name: name}]
	return name != "" && !isBootstrap && !isDefined && !s.repo.Stream && len(s.repo.NotHandedOver(o.Clusters)) > 0
}

// ofSource returns the findings about a source's credentials.
func (s *secrets) ofSource(o *inventory.Object) (all []Finding) {
	spec, subject := manifest.Get(o.Read(), "spec"), fluxmodel.ReferenceTo(o)
	add := func(rule *rules.Rule, field, format string, args ...any) {
		file, line := PositionOf(o, "spec", field)
		all = append(all, About(nil, rule.At(file, line, format, args...)))
	}
	address, rule := manifest.Str(spec, "url"), releases.SourceSecret
	isSSH := o.ID.Kind == fluxapi.GitRepository && strings.HasPrefix(address, "ssh://")
	if isSSH {
		rule = releases.SSHSecret
	}
	if isSSH && manifest.Str(spec, "secretRef", "name") == "" {
		add(rule, "url", "%s has no secretRef", subject)
	}
	if !isSSH && repourl.UserInfo(address) != "" && !repourl.NamesAccount(address) {
		add(releases.URLCredentials, "url", "the URL of %s is %s", subject, rules.RedactURL(address))
	}
	for _, field := range []string{"secretRef", "certSecretRef"} {
		if name := manifest.Str(spec, field, "name"); s.lacks(o, fluxmodel.Secret, name) {
			add(rule, field, "%s needs the Secret %s/%s, which the repository does not define", subject, o.Namespace(), name)
			if field == "certSecretRef" {
				all[len(all)-1].Remedy = "Create the Secret there before the hand-over, with the key ca.crt, or tls.crt and tls.key."
			}
		}
	}
	return all
}

// ofValues finds the values that the repository defines only in another namespace, where Flux v2 does not read them.
func (s *secrets) ofValues(release, applied *inventory.Object) (all []Finding) {
	for _, ref := range manifest.Items(applied.Read(), "spec", "valuesFrom") {
		kind, name := manifest.Str(ref, "kind"), manifest.Str(ref, "name")
		other := s.somewhere[fluxmodel.Reference{Kind: kind, Name: name}]
		if other != "" && s.lacks(applied, kind, name) && !fluxmodel.IsTrue(ref, "optional") {
			file, line := PositionOf(release, "spec", "valuesFrom")
			const text = "it reads %s %s/%s, and the repository has one of that name only in other namespaces, such as %s"
			all = append(all, About(release, releases.ValuesCopyNeeded.At(file, line, text, kind, applied.Namespace(), name, other)))
		}
	}
	return all
}

// PositionOf returns where an object's definition has a field, or comes closest to it.
func PositionOf(o *inventory.Object, field ...string) (file string, line int) {
	file, line = o.Position()
	if o.Origin.Node != nil {
		line = manifest.Line(o.Origin.Node, field...)
	}
	return file, line
}

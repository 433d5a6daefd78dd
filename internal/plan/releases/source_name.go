package releases

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
)

// sources holds the name of every source that a release of the tree needs. Unselected and blocked releases count too,
// so that no name depends on the order in which releases convert.
type sources struct {
	wanted map[sourceKey]*source
	// existing holds the tree's own sources, by their key without its Secret.
	existing map[sourceKey][]*inventory.Object
}

// source is a HelmRepository or GitRepository to write.
type source struct {
	sourceKey
	name, secretName string
	// address is the URL as it is written.
	address string
	users   []*release
}

func (k sourceKey) location() sourceKey {
	k.secret, k.secretNamespace = "", ""
	return k
}

// existingKey reads a source of the tree.
func existingKey(o *inventory.Object) sourceKey {
	spec := manifest.Get(o.Read(), "spec")
	key := sourceKey{kind: o.ID.Kind, url: strings.TrimRight(manifest.Str(spec, "url"), "/")}
	if key.kind == fluxapi.GitRepository {
		key.url, key.refKind, key.ref = strings.TrimSuffix(key.url, ".git"), "branch", "master"
		for _, kind := range []string{"branch", "semver", "tag", "name", "commit"} { // Weakest first.
			if ref := manifest.Str(spec, "ref", kind); ref != "" {
				key.refKind, key.ref = kind, ref
			}
		}
	}
	return key
}

func secretOf(o *inventory.Object) string { return manifest.Str(o.Read(), "spec", "secretRef", "name") }

// fits reports whether an existing source at the same location can stand in for s.
func (p *planner) fits(s *source, o *inventory.Object) bool {
	spec := manifest.Get(o.Read(), "spec")
	partial := slices.ContainsFunc([]string{"ignore", "sparseCheckout", "accessFrom"}, func(key string) bool { return manifest.Get(spec, key) != nil })
	if !p.target.Serves(o.ID) || partial || manifest.Str(spec, "suspend") == "true" || edit.IgnoreMode(manifest.Get(o.Read(), "metadata", "annotations")) == edit.Ignored ||
		strings.HasPrefix(s.url, "oci://") != (manifest.Str(spec, "type") == "oci") || o.ID.Namespace == "" {
		return false
	}
	switch secret := secretOf(o); {
	case s.secretNamespace != "":
		own := slices.ContainsFunc(s.candidates(), func(name string) bool { return name == manifest.IDOf(o.Origin.Node).Name })
		return (secret == s.secret && o.ID.Namespace == s.secretNamespace) || (secret == s.secretName && own)
	case s.secretName != "":
		return secret == s.secretName || (secret != "" && !isSourcesFile(o))
	default:
		return secret == "" || s.kind == fluxapi.HelmRepository || !isSourcesFile(o)
	}
}

func (p *planner) nameSources() *sources {
	all := &sources{wanted: map[sourceKey]*source{}, existing: map[sourceKey][]*inventory.Object{}}
	for _, r := range p.releases {
		if r.source.kind == "" {
			continue
		}
		_, address := r.sourceOf(r.spec)
		s := cmp.Or(all.wanted[r.source], &source{sourceKey: r.source, address: address})
		all.wanted[r.source], s.users, s.address = s, append(s.users, r), max(s.address, address)
	}
	taken := map[manifest.ID][]*inventory.Object{}
	for _, o := range p.repo.Objects {
		if fluxapi.IsSource(o.ID) && o.Origin.File != nil && (o.ID.Kind == fluxapi.HelmRepository || o.ID.Kind == fluxapi.GitRepository) {
			all.existing[existingKey(o)] = append(all.existing[existingKey(o)], o)
			for _, name := range slices.Compact([]string{o.ID.Name, manifest.IDOf(o.Origin.Node).Name}) {
				taken[manifest.ID{Kind: o.ID.Kind, Name: name}] = append(taken[manifest.ID{Kind: o.ID.Kind, Name: name}], o)
			}
		}
	}
	p.nameSecrets(all)
	claims := p.claims(all)
	for _, s := range all.wanted {
		names := s.candidates()
		for n := 2; s.name == ""; n++ {
			if len(names) == 0 {
				names = []string{fmt.Sprintf("%s-%d", s.candidates()[2], n)}
			}
			id := manifest.ID{Kind: s.kind, Name: names[0]}
			// An earlier step may have written this very source for another cluster.
			foreign := func(o *inventory.Object) bool {
				return (o.ID.Namespace == p.sourceNamespace || o.Built != nil || o.ID.Namespace == "") &&
					(existingKey(o) != s.location() || !isSourcesFile(o) || !p.fits(s, o))
			}
			if claims[id] <= 1 && !slices.ContainsFunc(taken[id], foreign) {
				s.name = names[0]
			}
			names = names[1:]
		}
	}
	return all
}

// claims counts the sources that could have each name, with those that an earlier step has written.
func (p *planner) claims(all *sources) map[manifest.ID]int {
	claims := map[manifest.ID]int{}
	claim := func(key sourceKey) {
		for _, name := range slices.Compact(key.candidates()) {
			claims[manifest.ID{Kind: key.kind, Name: name}]++
		}
	}
	written := map[*inventory.Object]bool{}
	for key, s := range all.wanted {
		claim(key)
		for _, o := range all.existing[key.location()] {
			written[o] = written[o] || p.fits(s, o)
		}
	}
	for key, objects := range all.existing {
		if slices.ContainsFunc(objects, func(o *inventory.Object) bool { return isSourcesFile(o) && !written[o] }) {
			claim(key)
		}
	}
	return claims
}

// nameSecrets names each source's Secret. Two that had one name in different namespaces need two names beside the sources.
func (p *planner) nameSecrets(all *sources) {
	namespaces := map[string]map[string]bool{}
	note := func(name, namespace string) {
		if namespaces[name] == nil {
			namespaces[name] = map[string]bool{}
		}
		namespaces[name][namespace] = true
	}
	for key := range all.wanted {
		if key.secretNamespace != "" {
			note(key.secret, key.secretNamespace)
		}
	}
	for _, objects := range all.existing {
		for _, o := range objects {
			for name := range namespaces {
				if namespace, ok := strings.CutSuffix(secretOf(o), "-"+name); ok && isSourcesFile(o) {
					note(name, namespace)
				}
			}
		}
	}
	for key, s := range all.wanted {
		s.secretName = key.secret
		if key.secretNamespace != "" && key.secretNamespace != p.sourceNamespace && len(namespaces[key.secret]) > 1 {
			s.secretName = key.secretNamespace + "-" + key.secret
		}
		if slices.ContainsFunc(s.users, (*release).hasRepositoryLogin) {
			s.secretName = key.candidates()[1] + "-auth"
		}
	}
}

// hasRepositoryLogin reports whether the operator is known to have credentials for the release's chart repository.
func (r *release) hasRepositoryLogin() bool {
	return r.operator.Daemon != nil && slices.Contains(r.operator.Daemon.Private, r.source.url)
}

// filler are the words of a URL that tell no repository from another.
var filler = []string{
	"api", "artifactory", "azurecr", "blob", "chart", "charts", "core", "git", "github", "githubusercontent", "gitlab", "googleapis", "helm",
	"main", "master", "raw", "repo", "repository", "scm", "storage", "v1", "v3", "v4", "windows", "www",
}

// candidates returns a short name, a longer one, and one that no other source has.
func (k sourceKey) candidates() []string {
	u, err := url.Parse(k.url)
	if err != nil {
		u = &url.URL{}
	}
	host := u.Hostname()
	full := edit.Words(host + " " + u.Path)
	var short []string
	if k.kind == fluxapi.GitRepository {
		ref := edit.Words(strings.TrimPrefix(k.ref, "refs/"))
		if k.refKind == "commit" {
			ref = []string{k.ref[:min(7, len(k.ref))]}
		}
		short = slices.Concat(edit.Words(path.Base(u.Path)), ref)
		if !slices.ContainsFunc(edit.Words(path.Base(u.Path)), isTelling) {
			short = slices.Concat(edit.Words(path.Base(path.Dir(u.Path))), short)
		}
		full = slices.Concat(edit.Words(u.Path), ref, edit.Words(k.secretNamespace))
	} else {
		if i := strings.LastIndex(host, "."); i > 0 && strings.Trim(host, "0123456789.") != "" {
			host = host[:i]
		}
		for _, word := range edit.Words(host + " " + u.Path) {
			if (isTelling(word) || (word == "helm" && host == "charts.helm")) && (!slices.Contains(short, word) || word[0] <= '9') {
				short = append(short, word)
			}
		}
	}
	if len(short) == 0 {
		short = full
	}
	// Credentials in the URL stay out of the hash, which would otherwise help to guess them.
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s %s %s", u.User.Username(), k, k.refKind, k.ref, k.secret, k.secretNamespace))
	return []string{edit.Name(short, edit.MaxName), edit.Name(full, edit.MaxName-len("-auth")), fmt.Sprintf("%s-%x", edit.Name(short, 50), sum[:3])}
}

func isTelling(word string) bool {
	return !slices.Contains(filler, word) && word != "config" && word != "deploy"
}

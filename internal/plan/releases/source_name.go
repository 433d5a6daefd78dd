package releases

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/access"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
)

// sourceIndex holds the name of every source that a release of the tree needs. Unselected and blocked releases count
// too, so that no name depends on the order in which releases convert.
type sourceIndex struct {
	*options
	wanted map[sourceKey]*source
	// existing holds the tree's own sources, by their location.
	existing map[sourceKey][]*inventory.Object
}

// source is one to write, with the releases that need it.
type source struct {
	sourceKey
	name, secretName string
	// address is the URL as it is written.
	address string
	users   []*release
	// entry is what the operators' repositories.yaml has for a private repository.
	entry          access.Repository
	certSecretName string
}

// interval returns the shortest of some interval among the operators of the source's users.
func (s *source) interval(of func(inventory.Operator) time.Duration) manifest.Field {
	shortest := slices.MinFunc(s.users, func(a, b *release) int { return cmp.Compare(of(a.operator), of(b.operator)) })
	return manifest.StringPair("interval", edit.Duration(of(shortest.operator)))
}

func secretOf(o *inventory.Object) string { return manifest.Str(o.Read(), "spec", "secretRef", "name") }

// fits reports whether an existing source at the same location can stand in for s.
func (x *sourceIndex) fits(s *source, o *inventory.Object) bool {
	spec := manifest.Get(o.Read(), "spec")
	partial := cmp.Or(manifest.Get(spec, "sparseCheckout"), manifest.Get(spec, "accessFrom")) != nil || !s.keepsFilesIn(spec)
	idle := manifest.Str(spec, "suspend") == "true" || edit.IgnoreMode(manifest.Get(o.Read(), "metadata", "annotations")) == edit.Ignored
	if !x.target.Serves(o.ID) || partial || idle || o.ID.Namespace == "" {
		return false
	}
	// Someone else's source may have the certificates beside the login.
	hasCertificates := manifest.Get(spec, "certSecretRef") != nil || (secretOf(o) != "" && !isSourcesFile(o))
	if s.certSecretName != "" && !hasCertificates {
		return false
	}
	switch secret := secretOf(o); {
	case s.secretNamespace != "":
		own := slices.Contains(s.nameChoices(), manifest.IDOf(o.Origin.Node).Name)
		return (secret == s.secret && o.ID.Namespace == s.secretNamespace) || (secret == s.secretName && own)
	case s.secretName != "":
		return secret == s.secretName || (secret != "" && !isSourcesFile(o))
	default:
		return secret == "" || s.takesLogin() || !isSourcesFile(o)
	}
}

// idFor returns the source that a release names if its spec is the given one, and whether there is one.
func (x *sourceIndex) idFor(r *release, spec *legacy.Spec) (manifest.ID, bool) {
	key, _ := sourceOf(r, spec)
	switch {
	case key == r.source:
		return r.pass.source, true
	case key.kind == nil:
		return manifest.ID{}, false
	case x.wanted[key] != nil:
		return key.id(x.sourceNamespace, x.wanted[key].name), true
	}
	// A later patch replaces this one, so it need not exist.
	return key.id(x.sourceNamespace, key.nameChoices()[0]), true
}

func (k sourceKey) id(namespace, name string) manifest.ID {
	return manifest.ID{Kind: k.kind.objectKind(), Namespace: namespace, Name: name}
}

// nameSources gives each source the first of its names that no other source has or could have.
func nameSources(opt *options, releases []*release) *sourceIndex {
	x := &sourceIndex{options: opt, wanted: map[sourceKey]*source{}, existing: map[sourceKey][]*inventory.Object{}}
	for _, r := range releases {
		if r.source.kind != nil {
			_, address := sourceOf(r, r.spec)
			x.want(r.source, address, r)
		}
		for _, key := range r.dependencySources {
			x.want(key, key.url, r)
		}
	}
	taken := map[manifest.ID][]*inventory.Object{}
	for _, o := range opt.repo.Objects {
		if key := existingKey(o); key.kind != nil && o.Origin.File != nil {
			x.existing[key] = append(x.existing[key], o)
			for _, name := range slices.Compact([]string{o.ID.Name, manifest.IDOf(o.Origin.Node).Name}) {
				taken[key.id("", name)] = append(taken[key.id("", name)], o)
			}
		}
	}
	x.nameSecrets()
	claims := x.claims()
	for _, s := range x.wanted {
		// An earlier run may have written this very source for another cluster.
		inTheWay := func(o *inventory.Object) bool {
			mayShareNamespace := o.ID.Namespace == opt.sourceNamespace || o.Built != nil || o.ID.Namespace == ""
			return mayShareNamespace && (existingKey(o) != s.location() || !isSourcesFile(o) || !x.fits(s, o))
		}
		names := s.nameChoices()
		s.name = x.heldName(s)
		for i := 0; s.name == ""; i++ {
			// Past its own three names, a source gets the last of them with a number.
			names = append(names, fmt.Sprintf("%s-%d", names[2], len(names)+2))
			if id := s.id("", names[i]); claims[id] <= 1 && !slices.ContainsFunc(taken[id], inTheWay) {
				s.name = names[i]
			}
		}
	}
	return x
}

func (x *sourceIndex) want(key sourceKey, address string, r *release) {
	s := cmp.Or(x.wanted[key], &source{sourceKey: key})
	s.users, s.address = append(s.users, r), max(s.address, address) // Of two spellings, the one with .git wins.
	if key.takesLogin() {
		s.entry = cmp.Or(s.entry, r.operator.Repository(key.url))
	}
	x.wanted[key] = s
}

// heldName returns the name under which clusters that have moved hold a source, or "". A release that is added later
// can make a short name ambiguous, and must not take it from them.
func (x *sourceIndex) heldName(s *source) string {
	for _, o := range x.repo.Held {
		if existingKey(o) == s.location() && secretOf(o) == s.secretName && x.fits(s, o) && slices.Contains(s.nameChoices(), o.ID.Name) &&
			!x.hasTwin(s) {
			return o.ID.Name
		}
	}
	return ""
}

// hasTwin reports whether another source has the same location and Secret, so that a written one could be either.
func (x *sourceIndex) hasTwin(s *source) bool {
	for _, other := range x.wanted {
		if other != s && other.location() == s.location() && other.secretName == s.secretName {
			return true
		}
	}
	return false
}

// claims counts the sources that could have each name, with those that an earlier run has written.
func (x *sourceIndex) claims() map[manifest.ID]int {
	claims := map[manifest.ID]int{}
	claim := func(key sourceKey) {
		for _, name := range slices.Compact(key.nameChoices()) {
			claims[key.id("", name)]++
		}
	}
	written := map[*inventory.Object]bool{}
	for key, s := range x.wanted {
		claim(key)
		for _, o := range x.existing[key.location()] {
			written[o] = written[o] || x.fits(s, o)
		}
	}
	for key, objects := range x.existing {
		if slices.ContainsFunc(objects, func(o *inventory.Object) bool { return isSourcesFile(o) && !written[o] }) {
			claim(key)
		}
	}
	return claims
}

// nameSecrets names each source's Secret. Two that had one name in different namespaces need two names beside the sources.
func (x *sourceIndex) nameSecrets() {
	namespaces := map[string]map[string]bool{}
	note := func(name, namespace string) {
		if namespaces[name] == nil {
			namespaces[name] = map[string]bool{}
		}
		namespaces[name][namespace] = true
	}
	for key := range x.wanted {
		if key.secretNamespace != "" {
			note(key.secret, key.secretNamespace)
		}
	}
	for _, objects := range x.existing {
		for _, o := range objects {
			for name := range namespaces {
				if namespace, ok := strings.CutSuffix(secretOf(o), "-"+name); ok && isSourcesFile(o) {
					note(name, namespace)
				}
			}
		}
	}
	for key, s := range x.wanted {
		s.secretName = key.secret
		if key.secretNamespace != "" && key.secretNamespace != x.sourceNamespace && len(namespaces[key.secret]) > 1 {
			s.secretName = key.secretNamespace + "-" + key.secret
		}
		s.nameAccessSecrets(x.target)
	}
}

// genericWords are the words of a URL that tell no repository from another.
var genericWords = strings.Fields(`api artifactory azurecr blob chart charts config core deploy git github githubusercontent
	gitlab googleapis helm main master raw repo repository scm storage v1 v3 v4 windows www`)

// nameChoices returns a short name, a longer one, and one that no other source has.
func (k sourceKey) nameChoices() []string {
	u, err := url.Parse(k.url)
	if err != nil {
		u = &url.URL{}
	}
	short, long := k.kind.nameWords(k, u)
	if len(short) == 0 {
		short = long
	}
	// A number names nothing without the word before it, however generic that is.
	if len(short) > 0 && isNumber(short[0]) {
		if i := slices.Index(long, short[0]); i > 0 {
			short = slices.Insert(short, 0, long[i-1])
		}
	}
	// Credentials in the URL stay out of the hash, which would otherwise help to guess them.
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s %s %s", u.User.Username(), k, k.refKind, k.ref, k.secret, k.secretNamespace))
	return []string{
		edit.Name(short, edit.MaxName),
		edit.Name(long, edit.MaxName-len("-auth")),
		fmt.Sprintf("%s-%x", edit.Name(short, 50), sum[:3]),
	}
}

func isNumber(word string) bool { return strings.Trim(word, "0123456789") == "" }

func isSpecific(word string) bool { return !slices.Contains(genericWords, word) }

package live

import (
	"cmp"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	twoCandidates = rules.Declare(rules.Rule{
		ID: "two-live-releases", Severity: report.Blocker,
		Title:  "Two Helm releases in the cluster fit one object",
		Why:    "Flux v2 would upgrade the one that it is told of. If that is the wrong one, it overwrites live objects.",
		Remedy: "Find out which one runs, with `helm history` of each Helm, and remove the other's records.",
	})
	otherIdentity = rules.Declare(rules.Rule{
		ID: "live-identity-used", Severity: report.Warning,
		Title:  "A release runs under another name or namespace than its manifest gives",
		Why:    "The converted release names the one that runs. With the manifest's, Flux v2 would install a second copy.",
		Remedy: "Check that this is the release that you mean to keep.",
	})
	noRelease = rules.Declare(rules.Rule{
		ID: "object-without-release", Severity: report.Warning,
		Title:  "No Helm holds a release for an object",
		Why:    "It was never installed, or was uninstalled. Flux v2 has nothing to adopt, and will install it.",
		Remedy: "Delete the manifest if it should not run. Otherwise see in the operator's log why it does not.",
	})
	valuesDiffer = rules.Declare(rules.Rule{
		ID: "live-values-not-in-git", Severity: report.Warning,
		Title:  "A release runs with values that are not in Git",
		Why:    "Flux v2's first upgrade takes the values from the manifest, so these change or go.",
		Remedy: "Compare `helm get values` with the manifest, and commit what should stay before the hand-over.",
	})
	valuesUnknown = rules.Declare(rules.Rule{
		ID: "live-values-not-compared", Severity: report.Note,
		Title:  "Some values that run may come from outside the repository",
		Why:    "The release reads values from a Secret, ConfigMap, URL or chart file whose content was not compared.",
		Remedy: "Check that those sources set these keys.",
	})
)

// identity names a Helm release.
type identity struct{ namespace, name string }

func (id identity) String() string { return id.namespace + "/" + id.name }

// identityOf returns the Helm release that an object of either Flux asks for, if the object is in that namespace.
func identityOf(o *inventory.Object, namespace string) identity {
	// An older Flux does not shorten a long name, but then Helm refuses it, and there is no release to find.
	id := fluxmodel.ReadIdentity(o, namespace, fluxapi.Newest())
	return identity{id.Namespace, id.Name}
}

// identities adds the releases that a live object's status names.
func identities(o *inventory.Object) []identity {
	own, status := identityOf(o, o.Namespace()), manifest.Get(o.Origin.Node, "status")
	all := []identity{own, {own.namespace, cmp.Or(manifest.Str(status, "releaseName"), own.name)}}
	if history := manifest.Items(status, "history"); len(history) > 0 {
		all = append(all, identity{manifest.Str(history[0], "namespace"), manifest.Str(history[0], "name")})
	}
	return slices.Compact(all)
}

// history is one release of either Helm.
type history struct {
	*cluster.Release
	helm report.Holder
}

func (h history) id() identity { return identity{h.Namespace, h.Name} }

func (h history) installed() bool { return h.Status != release.StatusUninstalled }

func (h history) row() report.StoredRelease {
	return report.StoredRelease{
		Namespace: h.Namespace, Name: h.Name, Helm: h.helm, StorageNamespace: h.Store.Namespace,
		Revision: h.Revisions[len(h.Revisions)-1], Status: string(h.Status), Chart: h.Chart, ChartVersion: h.ChartVersion,
	}
}

// matcher pairs the releases of a tree with a cluster's objects and histories.
type matcher struct {
	*Cluster
	repo *inventory.Repository
	// releases are those of the tree that the cluster should have.
	releases []*inventory.Object
	// objects are the cluster's own, of either Flux, by "namespace/name".
	objects   map[string][]*inventory.Object
	histories []history
	byName    map[string][]history
	// askers holds the "namespace/name" of each object, here or there, that asks for a Helm release.
	askers map[identity][]string
	// taken holds the histories that a release of the tree was found to have.
	taken map[history]bool
}

func newMatcher(repo *inventory.Repository, c *Cluster) *matcher {
	m := &matcher{
		Cluster: c, repo: repo, objects: map[string][]*inventory.Object{}, byName: map[string][]history{},
		askers: map[identity][]string{}, taken: map[history]bool{},
	}
	m.releases = applied(repo)
	for _, o := range m.releases {
		id := identityOf(o, o.Namespace())
		m.askers[id] = append(m.askers[id], o.Key())
	}
	for _, u := range slices.Concat(c.Legacy, c.HelmReleases) {
		o := asObject(u)
		m.objects[o.Key()] = append(m.objects[o.Key()], o)
		for _, id := range identities(o) {
			m.askers[id] = append(m.askers[id], o.Key())
		}
	}
	for i := range c.V2 {
		m.histories = append(m.histories, history{&c.V2[i], report.HeldByV2})
	}
	for i := range c.V3 {
		m.histories = append(m.histories, history{&c.V3[i], report.HeldByV3})
	}
	for _, h := range m.histories {
		m.byName[h.Name] = append(m.byName[h.Name], h)
	}
	return m
}

// stored returns a release's histories, Helm v2's first. Of one that cannot be read, only the name is known.
func (m *matcher) stored(id identity) []history {
	elsewhere := func(h history) bool { return h.Namespace != id.namespace && h.Namespace != "" }
	return slices.DeleteFunc(slices.Clone(m.byName[id.name]), elsewhere)
}

// candidates returns the installed releases that an object may stand for.
func (m *matcher) candidates(o *inventory.Object) []identity {
	own := identityOf(o, o.Namespace())
	asked := []identity{own}
	for _, twin := range m.objects[o.Key()] {
		if fluxapi.IsLegacy(twin.ID) == fluxapi.IsLegacy(o.ID) {
			asked = append(asked, identities(twin)...)
		}
	}
	var found []identity
	for _, id := range asked {
		if slices.ContainsFunc(m.stored(id), history.installed) && !slices.Contains(found, id) {
			found = append(found, id)
		}
	}
	if len(found) > 0 || len(asked) == 1 || !fluxapi.IsLegacy(o.ID) || m.helmOf(o) == "v3" {
		return found
	}
	// Tiller finds a release by its name alone, and leaves it in the namespace of its first install.
	for _, h := range m.byName[own.name] {
		if h.helm == report.HeldByV2 && h.installed() && len(m.askers[h.id()]) == 0 && !slices.Contains(found, h.id()) {
			found = append(found, h.id())
		}
	}
	return found
}

// helmOf returns the Helm that an object's controller uses, or "" if that is not known.
func (m *matcher) helmOf(o *inventory.Object) string {
	switch fluxapi.Generation(o.ID) {
	case 0:
		return "v3"
	case 3:
		return cmp.Or(manifest.Str(o.Read(), "spec", "helmVersion"), m.repo.OperatorOf(o).HelmVersion)
	}
	return "v2"
}

// running returns what the cluster has of one release of the tree.
func (m *matcher) running(o *inventory.Object) *inventory.Running {
	r := &inventory.Running{Located: slices.Contains(m.namespacesOf(o), o.Namespace())}
	raise := func(rule *rules.Rule, format string, args ...any) {
		file, line := o.Position()
		f := rule.At(file, line, format, args...)
		f.Release = o.Key()
		r.Findings = append(r.Findings, f)
	}
	id, found := identityOf(o, o.Namespace()), m.candidates(o)
	switch {
	case len(found) > 1:
		raise(twoCandidates, "both %s and %s are installed", found[0], found[1])
	case len(found) == 1 && found[0] != id && fluxapi.IsLegacy(o.ID):
		raise(otherIdentity, "it runs as %s, and its manifest gives %s", found[0], id)
		r.Name, r.Namespace = found[0].name, found[0].namespace
	}
	if len(found) > 0 {
		id = found[0]
	}
	var v2, v3 []history
	for _, h := range m.stored(id) {
		m.taken[h], r.Stored = true, append(r.Stored, h.row())
		if h.installed() && h.helm == report.HeldByV2 {
			v2 = append(v2, h)
		} else if h.installed() {
			v3 = append(v3, h)
		}
	}
	for _, same := range [][]history{v2, v3} {
		if len(same) > 1 {
			raise(twoCandidates, "Helm %s has %s both in %s and in %s", same[0].helm, id, same[0].Store, same[1].Store)
		}
	}
	current := slices.Concat(v3, v2)
	switch {
	case len(v2) > 0 && len(v3) > 0:
		r.Helm = report.HeldByBoth
		if m.helmOf(o) != "v3" {
			current = v2
		}
	case len(current) > 0:
		r.Helm = current[0].helm
	case !m.seesAll(m.helmOf(o)):
		r.Helm = report.HolderUnknown
	default:
		r.Helm = report.HeldByNone
		raise(noRelease, "%s", m.whyNone(o, id, len(r.Stored) > 0))
	}
	if len(current) == 0 || current[0].Unreadable != "" || !fluxapi.IsLegacy(o.ID) {
		return r
	}
	r.Findings = append(r.Findings, m.removedAPIs(o, current[0])...)
	differing, unknown := compareValues(m.repo, o, current[0].Values)
	r.ValuesNotInGit, r.ValuesCompared = differing, len(unknown) == 0
	const mostKeys = 8
	if len(differing) > 0 {
		raise(valuesDiffer, "the manifest lacks, or has another value for, %s", rules.Abridge(differing, mostKeys))
	}
	if len(unknown) > 0 {
		raise(valuesUnknown, "the manifest itself does not set %s", rules.Abridge(unknown, mostKeys))
	}
	return r
}

func (m *matcher) whyNone(o *inventory.Object, id identity, uninstalled bool) string {
	switch {
	case uninstalled:
		return fmt.Sprintf("the release %s was uninstalled", id)
	case len(m.objects[o.Key()]) == 0 && !m.Dump && m.Complete(cluster.TopicLegacy) && m.Complete(cluster.TopicHelmReleases):
		return fmt.Sprintf("the cluster has neither this object nor the release %s", id)
	case len(m.byName[id.name]) > 0:
		return fmt.Sprintf("there is no release %s, though there is %s", id, m.byName[id.name][0].id())
	}
	return fmt.Sprintf("there is no release %s", id)
}

// seesAll reports whether a release that was not found does not exist. A corrupt record hides no release's name.
func (m *matcher) seesAll(helm string) bool {
	if m.Dump && (len(m.histories) == 0 || (helm == "v2" && len(m.V2) == 0) || (helm == "v3" && len(m.V3) == 0)) {
		return false
	}
	return !slices.ContainsFunc(m.Gaps, func(g cluster.Gap) bool {
		return (g.Topic == cluster.TopicV3 || (g.Topic == cluster.TopicV2 && helm != "v3")) &&
			!slices.ContainsFunc(m.histories, func(h history) bool { return h.Unreadable == g.Reason })
	})
}

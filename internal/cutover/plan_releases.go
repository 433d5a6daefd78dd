package cutover

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

var (
	ruleIdentity = rules.Declare(rules.Rule{
		ID: "release-identity-differs", Severity: blocker,
		Title: "A HelmRelease does not name the release that runs",
		Why: "Flux v2 would install over the live objects or beside them, and uninstall them when someone corrects " +
			"the name.",
		Remedy: "Set releaseName, targetNamespace and storageNamespace as the message says.",
	})
	ruleNoRelease = rules.Declare(rules.Rule{
		ID: "nothing-to-adopt", Severity: blocker,
		Title: "There is no deployed release to adopt",
		Why:   "Flux v2 would install, or clear a pending operation by itself.",
		Remedy: "Let the operator deploy it, or `helm rollback` to a good revision. " +
			"A new release can wait for the merge: leave it out with --select.",
	})
	ruleTillerUnread = rules.Declare(rules.Rule{
		ID: "history-not-readable", Severity: blocker,
		Title:  "Tiller's history of a release cannot be read, or told from a stale one",
		Why:    "Without its history, Flux v2 would install over the live objects, or upgrade from a stale copy.",
		Remedy: cluster.HowToReadSQL + " Leave out a release that is in memory with --select.",
	})
	ruleTwoOwners = rules.Declare(rules.Rule{
		ID: "release-has-two-owners", Severity: blocker,
		Title: "Something else would manage the release too",
		Why:   "Two controllers undo each other's upgrades, and deleting either's object uninstalls the release.",
		Remedy: "Keep one owner in the checkout. If a Flux v2 HelmRelease is in the cluster already, suspend it and only " +
			"then delete it, which keeps the release.",
	})
	ruleUnselected = rules.Declare(rules.Rule{
		ID: "converted-not-selected", Severity: warning,
		Title:  "A converted release is outside this run",
		Why:    "The merge would give it two owners, so `run --merged` refuses until it is handed over.",
		Remedy: "Hand it over with another run before you merge, or convert only the selected releases.",
	})
)

func (p *plan) selects(rel *plannedRelease) bool {
	file, _ := rel.origin.Position()
	return p.checkout.repo.Selects(file) && p.checkout.repo.MatchesSelect(rel.origin)
}

// definedReleases returns the checkout's HelmReleases, each with its legacy objects, and also by the release that they name.
func (p *plan) definedReleases() (all []*plannedRelease, byIdentity map[identity][]*plannedRelease, err error) {
	byIdentity = map[identity][]*plannedRelease{}
	for _, o := range p.checkout.objects {
		if !fluxapi.IsRelease(o.ID) {
			continue
		}
		rel := &plannedRelease{origin: o}
		if rel.want, err = toApply(o); err != nil {
			return nil, nil, err
		}
		if kube.Decode(rel.want, &rel.typed) != nil {
			file, line := o.Position()
			return nil, nil, fmt.Errorf("%s:%d: a field of %s has the wrong type; `migrate verify` names it", file, line, refIn(o))
		}
		id := identityOf(&rel.typed, p.target(rel))
		rel.Entry = &journal.Entry{Namespace: o.Namespace(), Name: o.ID.Name, Helm: id.name, Storage: id.namespace, State: journal.Pending}
		all = append(all, rel)
		byIdentity[id] = append(byIdentity[id], rel)
	}
	for _, legacy := range p.facts.Legacy {
		owners := byIdentity[p.runningIdentities(legacy)[0]]
		if len(owners) == 0 {
			owners = subset.Where(all, func(rel *plannedRelease) bool { return rel.Key() == kube.RefOf(legacy).Key() })
		}
		for _, rel := range owners {
			rel.legacy = append(rel.legacy, legacy)
		}
	}
	return all, byIdentity, nil
}

// chooseReleases takes each HelmRelease of the checkout that is selected or in the journal, and not yet Flux v2's.
func (p *plan) chooseReleases() error {
	all, byIdentity, err := p.definedReleases()
	if err != nil {
		return err
	}
	live := kube.RefsOf(p.facts.HelmReleases)
	for _, rel := range all {
		known := p.journal.Entry(rel.Key())
		switch {
		case known == nil && len(rel.legacy) == 0 && slices.Contains(live, rel.Ref()):
			continue
		case known == nil && !p.selects(rel):
			if len(rel.legacy) > 0 {
				p.raiseAt(rel, ruleUnselected, "it stays the operator's")
			}
			continue
		}
		p.releases = append(p.releases, rel)
		if first := byIdentity[identityOf(&rel.typed, p.target(rel))][0]; first != rel {
			p.raiseAt(rel, ruleTwoOwners, "%s names the same release", first.Ref())
		}
		p.checkIdentity(rel, known)
	}
	for _, e := range p.journal.Releases {
		if !p.has(e.Key()) {
			return fmt.Errorf("the journal has %s, which this checkout does not define; check out the migration branch", e.Ref())
		}
	}
	for _, key := range p.Allow {
		if !p.has(key) {
			return fmt.Errorf("--allow %s names no release of this hand-over; give NAMESPACE/NAME as the plan shows it", key)
		}
	}
	if patterns := p.checkout.repo.Config.Select; len(patterns) > 0 && !slices.ContainsFunc(all, p.selects) {
		return fmt.Errorf("--select %s matches no Flux v2 HelmRelease in %s", strings.Join(patterns, ","), rules.List(p.journal.Paths))
	}
	if len(p.releases) == 0 && p.journal.Phase.Open() {
		return errors.New("no release is left to hand over, and the old controllers may be down; `migrate cutover rollback` starts them")
	}
	p.others = subset.Where(p.facts.Legacy, func(o *object) bool {
		return !slices.ContainsFunc(p.releases, func(rel *plannedRelease) bool { return slices.Contains(rel.legacy, o) })
	})
	p.releases = dependenciesFirst(p.releases)
	return nil
}

// checkIdentity makes sure that the HelmRelease names the release that runs, and that nothing else does. known is its
// entry from an earlier run, or nil.
func (p *plan) checkIdentity(rel *plannedRelease, known *journal.Entry) {
	id := identityOf(&rel.typed, p.target(rel))
	running := id
	if known != nil {
		running, rel.Entry = entryIdentity(known), known
	}
	for _, legacy := range rel.legacy {
		if all := p.runningIdentities(legacy); !slices.Contains(all, id) {
			running = all[0]
		}
		rel.Legacy = appendNew(rel.Legacy, kube.RefOf(legacy))
		rel.Synced = rel.Synced || kube.SyncedByFluxd(legacy)
	}
	if stored := rel.typed.GetStorageNamespace(); running != id || stored != running.namespace {
		p.raiseAt(rel, ruleIdentity,
			"it has releaseName %s, targetNamespace %s and storageNamespace %s; the release that runs needs %s, %s and %[5]s",
			id.name, id.namespace, stored, running.name, running.namespace)
		return
	}
	if rel.typed.Spec.KubeConfig != nil {
		p.raiseAt(rel, ruleIdentity, "its kubeConfig leads away from the cluster in which the release runs")
	}
	for _, r := range rel.Legacy {
		if p.checkout.definesAny(r) {
			p.raiseAt(rel, ruleTwoOwners, "the checkout still defines %s", r)
		}
	}
	for _, o := range p.facts.HelmReleases {
		sameObject := kube.RefOf(o) == rel.Ref()
		if sameObject && rel.State != journal.Pending {
			continue
		}
		if other, local := localIdentity(o); sameObject || (local && other == id) {
			p.raiseAt(rel, ruleTwoOwners, "%s is in the cluster already", kube.RefOf(o))
		}
	}
	p.chooseHistory(rel, known)
	if !rel.IsAdopted() && p.checkTillers(rel) {
		p.checkHistory(rel)
	}
}

// runningIdentities is legacyIdentities, but for a release that Tiller has in another namespace than the legacy object
// gives. Tiller finds a release by its name alone, and never moves it.
func (p *plan) runningIdentities(legacy *object) []identity {
	all := legacyIdentities(legacy)
	var stored []identity
	for i := range p.facts.V2 {
		if r := &p.facts.V2[i]; r.Name == all[0].name {
			stored = append(stored, identity{cmp.Or(r.Namespace, all[0].namespace), r.Name})
		}
	}
	if len(stored) != 1 || stored[0] == all[0] || !cluster.UseOf(legacy, p.facts.Operators).HelmV2 {
		return all
	}
	// It may be another team's, in a Tiller of their own.
	if slices.ContainsFunc(p.facts.Legacy, func(o *object) bool { return legacyIdentity(o) == stored[0] }) {
		return all
	}
	return stored
}

// localIdentity returns the release of a live HelmRelease, unless that is in another cluster. It shortens a long name
// whichever Flux is installed, since an upgrade of Flux would make the object that release's owner.
func localIdentity(o *object) (id identity, ok bool) {
	var hr helmv2.HelmRelease
	ok = kube.Decode(o, &hr) == nil && hr.Spec.KubeConfig == nil
	return identityOf(&hr, fluxapi.Newest()), ok
}

func appendNew(refs []ref, r ref) []ref {
	if slices.Contains(refs, r) {
		return refs
	}
	return append(refs, r)
}

// mayUseHelm3 is also true where only an operator's settings would tell, and no operator was recognised.
func (p *plan) mayUseHelm3(legacy *object) bool {
	operators := subset.Where(p.facts.Operators, func(o cluster.Operator) bool { return watches(o, legacy) })
	if len(operators) == 0 {
		operators = []cluster.Operator{{DefaultHelm: "v3"}}
	}
	return !cluster.UseOf(legacy, operators).HelmV2
}

// chooseHistory takes Tiller's records if the operator uses them or Helm v3 has none, and otherwise Helm v3's.
func (p *plan) chooseHistory(rel *plannedRelease, known *journal.Entry) {
	for _, h := range p.helm3[rel.Helm] {
		if h.Store.Namespace == rel.Storage {
			rel.history = h
		}
	}
	rel.mayUseCopy = rel.history != nil && (known == nil || known.Continued) && slices.ContainsFunc(rel.legacy, p.mayUseHelm3)
	if rel.State != journal.Pending || (!p.usesHelm2(rel) && rel.history != nil) {
		return
	}
	all := p.tillerHistories(rel)
	if len(all) > 1 {
		p.raiseAt(rel, ruleTillerUnread, "it has records in %s and %s, and the operator may use either; delete the stale ones",
			all[0].Store, all[1].Store)
	}
	if len(all) > 0 {
		rel.history, rel.Tiller, rel.Continued = all[0], &all[0].Store, false
	}
}

// tillerHistories returns the Helm v2 histories that may be a release's. Records stay behind when a Tiller changes its
// storage, or a release moves to another Tiller, so those of the operator's Tiller outrank any others.
func (p *plan) tillerHistories(rel *plannedRelease) []*cluster.History {
	all := subset.Where(p.helm2[rel.Helm], func(h *cluster.History) bool {
		return slices.ContainsFunc(p.facts.V2, func(r cluster.Release) bool {
			return r.Name == rel.Helm && r.Store == h.Store && cmp.Or(r.Namespace, rel.Storage) == rel.Storage
		})
	})
	called := subset.Where(p.facts.Tillers, func(t cluster.Tiller) bool {
		return slices.ContainsFunc(p.facts.Operators, func(o cluster.Operator) bool {
			return o.MayCall(t) && slices.ContainsFunc(rel.legacy, func(legacy *object) bool { return watches(o, legacy) })
		})
	})
	inUse := subset.Where(all, func(h *cluster.History) bool {
		return slices.ContainsFunc(called, func(t cluster.Tiller) bool { return t.Store == h.Store })
	})
	if len(inUse) > 0 || slices.ContainsFunc(called, func(t cluster.Tiller) bool { return t.Unreadable }) {
		return inUse
	}
	return all
}

func (p *plan) usesHelm2(rel *plannedRelease) bool {
	return slices.ContainsFunc(rel.legacy, func(o *object) bool { return cluster.UseOf(o, p.facts.Operators).HelmV2 })
}

// checkTillers blocks a release whose history may be with a Tiller that cannot be read. Whatever Helm v3 has under its
// name may be a stale copy.
func (p *plan) checkTillers(rel *plannedRelease) (ok bool) {
	foundWithTiller := rel.history != nil && rel.Tiller != nil && rel.history.Store == *rel.Tiller
	if rel.State != journal.Pending || !p.usesHelm2(rel) || foundWithTiller {
		return true
	}
	for _, t := range p.facts.Tillers {
		if t.Unreadable {
			p.raiseAt(rel, ruleTillerUnread, "it runs on Helm v2, and %s", t.WhyUnreadable())
			return false
		}
	}
	return true
}

func (p *plan) checkHistory(rel *plannedRelease) {
	if rel.State != journal.Pending {
		p.checkAttempt(rel)
	} else if rel.history == nil {
		p.raiseAt(rel, ruleNoRelease, "neither Helm has a release %s in %s", rel.Helm, rel.Storage)
	}
	if rel.history == nil {
		return
	}
	latest := rel.history.Latest()
	madeByFlux := rel.State != journal.Pending && latest.Version > rel.Before
	settled := latest.Status == release.StatusDeployed || latest.Status == release.StatusFailed
	if !madeByFlux && (!hasDeployed(rel.history) || !settled) {
		p.raiseAt(rel, ruleNoRelease, "revision %d of %s is %s", latest.Version, rel.Helm, latest.Status)
	}
	if rel.State == journal.Pending {
		rel.Before = latest.Version
	}
}

// dependencies names the HelmReleases of spec.dependsOn.
func (rel *plannedRelease) dependencies() (all []ref) {
	for _, d := range rel.typed.Spec.DependsOn {
		all = append(all, kube.NewRef(kube.HelmRelease, cmp.Or(d.Namespace, rel.Namespace), d.Name))
	}
	return all
}

// dependenciesFirst keeps the order otherwise. A release in a batch before its dependency would wait for ever.
func dependenciesFirst(releases []*plannedRelease) (ordered []*plannedRelease) {
	unvisited := map[ref]*plannedRelease{}
	for _, rel := range releases {
		unvisited[rel.Ref()] = rel
	}
	var visit func(ref)
	visit = func(r ref) {
		if rel := unvisited[r]; rel != nil {
			delete(unvisited, r)
			for _, dependency := range rel.dependencies() {
				visit(dependency)
			}
			ordered = append(ordered, rel)
		}
	}
	for _, rel := range releases {
		visit(rel.Ref())
	}
	return ordered
}

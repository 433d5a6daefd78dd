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
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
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
		Title:  "There is no deployed release to adopt",
		Why:    "Flux v2 would install, or clear a pending operation by itself.",
		Remedy: "Let the operator deploy it, or `helm rollback` to a good revision. A new release can wait for the merge: leave it out with --select.",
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

func (s *survey) selects(o *inventory.Object) bool {
	file, _ := o.Position()
	return s.repo.Selects(file) && s.repo.MatchesSelect(o)
}

// identity is the namespace and name of a Helm release.
type identity struct{ namespace, name string }

func identityOf(hr *helmv2.HelmRelease) identity {
	return identity{hr.GetReleaseNamespace(), hr.GetReleaseName()}
}

func usesOf(legacy *object) (all []identity) {
	use := cluster.UseOf(legacy, nil)
	for _, name := range use.Names {
		all = append(all, identity{use.Namespace, name})
	}
	return all
}

// join makes an item of each HelmRelease of the checkout that is selected or in the journal, and not yet Flux v2's.
func (s *survey) join() error {
	var all []*item
	claimed := map[identity][]*item{}
	for _, o := range s.objects {
		if !fluxapi.IsRelease(o.ID) {
			continue
		}
		it := &item{origin: o}
		var err error
		if it.want, err = toApply(o); err != nil {
			return err
		}
		if decode(it.want, &it.spec) != nil {
			file, line := o.Position()
			return fmt.Errorf("%s:%d: a field of %s has the wrong type; `migrate verify` names it", file, line, refIn(o))
		}
		id := identityOf(&it.spec)
		it.entry = &entry{Namespace: o.Namespace(), Name: o.ID.Name, Helm: id.name, Storage: id.namespace, State: Pending}
		all, claimed[id] = append(all, it), append(claimed[id], it)
	}
	for _, legacy := range s.facts.Legacy {
		owners := claimed[usesOf(legacy)[0]]
		if len(owners) == 0 {
			owners = slices.DeleteFunc(slices.Clone(all), func(it *item) bool { return it.key() != refOf(legacy).key() })
		}
		for _, it := range owners {
			it.legacy = append(it.legacy, legacy)
		}
	}
	for _, it := range all {
		known := s.journal.entry(it.key())
		live := slices.IndexFunc(s.facts.HelmReleases, func(o *object) bool { return refOf(o) == it.ref() })
		switch {
		case known == nil && live >= 0 && len(it.legacy) == 0:
			continue
		case known == nil && !s.selects(it.origin):
			if len(it.legacy) > 0 {
				s.flag(it, ruleUnselected, "it stays the operator's")
			}
			continue
		}
		s.items = append(s.items, it)
		if rivals := claimed[identityOf(&it.spec)]; len(rivals) > 1 && rivals[0] != it {
			s.flag(it, ruleTwoOwners, "%s names the same release", rivals[0].ref())
		}
		s.checkIdentity(it, known)
	}
	for _, e := range s.journal.Releases {
		if !slices.ContainsFunc(s.items, func(it *item) bool { return it.key() == e.key() }) {
			return fmt.Errorf("the journal has %s, which this checkout does not define; check out the migration branch", e.ref())
		}
	}
	s.others = slices.DeleteFunc(slices.Clone(s.facts.Legacy), func(o *object) bool {
		return slices.ContainsFunc(s.items, func(it *item) bool { return slices.Contains(it.legacy, o) })
	})
	for _, key := range s.Allow {
		if !slices.ContainsFunc(s.items, func(it *item) bool { return it.key() == key }) {
			return fmt.Errorf("--allow %s names no release of this hand-over; give NAMESPACE/NAME as the plan shows it", key)
		}
	}
	if patterns := s.repo.Config.Select; len(patterns) > 0 && !slices.ContainsFunc(all, func(it *item) bool { return s.selects(it.origin) }) {
		return fmt.Errorf("--select %s matches no Flux v2 HelmRelease in %s", strings.Join(patterns, ","), rules.List(s.journal.Paths))
	}
	if len(s.items) == 0 && s.journal.Phase.open() {
		return errors.New("no release is left to hand over, and the old controllers may be down; `migrate cutover rollback` starts them")
	}
	s.items = dependenciesFirst(s.items)
	return nil
}

func (s *survey) checkIdentity(it *item, known *entry) {
	id := identityOf(&it.spec)
	running := id
	if known != nil {
		running = known.identity()
		it.entry = known
	}
	for _, legacy := range it.legacy {
		if uses := usesOf(legacy); !slices.Contains(uses, id) {
			running = uses[0]
		}
		if !slices.Contains(it.Legacy, refOf(legacy)) {
			it.Legacy = append(it.Legacy, refOf(legacy))
		}
		it.Synced = it.Synced || syncedByFluxd(legacy)
	}
	if storage := it.spec.GetStorageNamespace(); running != id || storage != running.namespace {
		s.flag(it, ruleIdentity, "it has releaseName %s, targetNamespace %s and storageNamespace %s; the release that runs needs %s, %s and %[5]s",
			id.name, id.namespace, storage, running.name, running.namespace)
		return
	}
	if it.spec.Spec.KubeConfig != nil {
		s.flag(it, ruleIdentity, "its kubeConfig leads away from the cluster in which the release runs")
	}
	for _, r := range it.Legacy {
		if s.byRef[r] != nil {
			s.flag(it, ruleTwoOwners, "the checkout still defines %s", r)
		}
	}
	for _, o := range s.facts.HelmReleases {
		var other helmv2.HelmRelease
		ours := refOf(o) == it.ref() && it.State != Pending
		if !ours && (refOf(o) == it.ref() || (decode(o, &other) == nil && other.Spec.KubeConfig == nil && identityOf(&other) == id)) {
			s.flag(it, ruleTwoOwners, "%s is in the cluster already", refOf(o))
		}
	}
	s.findHistory(it, known)
}

// surelyHelm2 is false where only an operator's settings would tell, and no operator was recognised.
func (s *survey) surelyHelm2(legacy *object) bool {
	operators := slices.DeleteFunc(slices.Clone(s.facts.Operators), func(o cluster.Operator) bool {
		return o.Watches != "" && o.Watches != legacy.GetNamespace()
	})
	if len(operators) == 0 {
		operators = []cluster.Operator{{DefaultHelm: "v3"}}
	}
	return cluster.UseOf(legacy, operators).HelmV2
}

func (s *survey) findHistory(it *item, known *entry) {
	if i := slices.IndexFunc(s.helms[it.Helm], func(h *cluster.History) bool { return h.Store.Namespace == it.Storage }); i >= 0 {
		it.history = s.helms[it.Helm][i]
	}
	it.mayUseCopy = it.history != nil && (known == nil || known.Continued) &&
		slices.ContainsFunc(it.legacy, func(o *object) bool { return !s.surelyHelm2(o) })
	helm2 := slices.ContainsFunc(it.legacy, func(o *object) bool { return cluster.UseOf(o, s.facts.Operators).HelmV2 })
	if it.State == Pending && (helm2 || it.history == nil) {
		for _, h := range s.tillers[it.Helm] {
			if slices.ContainsFunc(s.facts.V2, func(r cluster.Release) bool {
				return r.Name == it.Helm && r.Store == h.Store && cmp.Or(r.Namespace, it.Storage) == it.Storage
			}) {
				it.history, it.Tiller, it.Continued = h, &h.Store, false
			}
		}
	}
	if it.adopted() {
		return
	}
	if it.history == nil {
		s.flag(it, ruleNoRelease, "neither Helm has a release %s in %s", it.Helm, it.Storage)
		return
	}
	latest := it.history.Latest()
	_, deployed := it.history.Deployed()
	ours := it.State != Pending && latest.Version > it.Before
	if !ours && (!deployed || (latest.Status != release.StatusDeployed && latest.Status != release.StatusFailed)) {
		s.flag(it, ruleNoRelease, "revision %d of %s is %s", latest.Version, it.Helm, latest.Status)
	}
	if it.State == Pending {
		it.Before = latest.Version
	}
}

// dependenciesFirst keeps the order otherwise. A release in a batch before its dependency would wait for ever.
func dependenciesFirst(items []*item) (ordered []*item) {
	byKey := map[string]*item{}
	for _, it := range items {
		byKey[it.key()] = it
	}
	var visit func(key string)
	visit = func(key string) {
		if it := byKey[key]; it != nil {
			delete(byKey, key)
			for _, d := range it.spec.Spec.DependsOn {
				visit(cmp.Or(d.Namespace, it.Namespace) + "/" + d.Name)
			}
			ordered = append(ordered, it)
		}
	}
	for _, it := range items {
		visit(it.key())
	}
	return ordered
}

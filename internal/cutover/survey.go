package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/storage"
	"fluxmigrate/report"
)

const (
	blocker = report.Blocker
	warning = report.Warning
)

var (
	ruleNoFlux = rules.Declare(rules.Rule{
		ID: "flux-not-ready", Severity: blocker,
		Title:  "Flux v2 cannot take the releases",
		Why:    "A controller is missing or down, or the cluster does not serve an API version that the checkout uses.",
		Remedy: "Install Flux v2 with `flux install`, or convert again with the --flux-version that is installed.",
	})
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
	ruleOwnRelease = rules.Declare(rules.Rule{
		ID: "release-runs-flux-v1", Severity: blocker,
		Title:  "A release holds a controller that must stay stopped",
		Why:    "Its upgrade would start that controller in the middle of the hand-over.",
		Remedy: "Leave it a legacy release. `migrate convert --remove-flux-v1` and `migrate cutover finalize` remove it.",
	})
	ruleUnselected = rules.Declare(rules.Rule{
		ID: "converted-not-selected", Severity: warning,
		Title:  "A converted release is outside this run",
		Why:    "The merge would give it two owners, so `run --merged` refuses until it is handed over.",
		Remedy: "Hand it over with another run before you merge, or convert only the selected releases.",
	})
	ruleUnseen = rules.Declare(rules.Rule{
		ID: "cluster-not-readable", Severity: blocker,
		Title:  "A part of the cluster cannot be read",
		Why:    "A controller or a release may be hidden in it.",
		Remedy: "Grant what the message names; docs/cutover-rbac.yaml has the roles.",
	})
)

// item is one release of the checkout, joined with the cluster.
type item struct {
	*entry
	origin *inventory.Object
	want   *object
	spec   helmv2.HelmRelease
	legacy []*object
	// history is in Tiller's store for a release that is still to be converted.
	history *cluster.History
	// chart is the HelmChart, or one made from the inline template. It is nil for an OCIRepository.
	chart, source *object
	// needs are the objects to apply first.
	needs   []*object
	preview preview
	blocked bool
}

// adopted is true once the release must no longer be touched.
func (it *item) adopted() bool { return it.State == Adopted || it.State == HandedOver }

// survey is a plan.
type survey struct {
	*session
	*view
	facts *cluster.Facts
	// stored has both Helms' histories by release name.
	tillers, helms map[string][]*cluster.History
	items          []*item
	// others are the legacy objects that stay.
	others []*object
	// accepted has the outcome of each object's dry run.
	accepted map[Ref]bool
}

func (s *survey) flag(it *item, rule *rules.Rule, format string, args ...any) {
	file, line := it.origin.Position()
	f := rule.At(file, line, format, args...)
	f.Release = it.key()
	it.blocked = it.blocked || f.Severity == blocker
	s.add(f)
}

// Plan says what Run would do, and changes nothing.
func Plan(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	s, err := newSession(live, "plan", opts)
	if err == nil {
		err = s.load(ctx)
	}
	if err != nil {
		return nil, err
	}
	p, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	s.result.Phase = s.journal.Phase
	if !rules.Blocks(s.result.Findings) && len(p.items) > 0 {
		s.result.NextSteps = []string{"Run `migrate cutover run` with the same options. Do not merge before it tells you to."}
	}
	return s.result, nil
}

func (s *session) survey(ctx context.Context) (*survey, error) {
	if phase := s.journal.Phase; phase == Syncing || phase == RollingBack || phase == AwaitingRevert {
		return nil, fmt.Errorf("the hand-over is %s, which must be finished first", phase)
	}
	s.journal = s.journal.next()
	p := &survey{session: s, accepted: map[Ref]bool{}}
	var err error
	if p.facts, err = cluster.Read(ctx, s.Live, cluster.Options{}); err != nil {
		return nil, err
	}
	for _, gap := range p.facts.Gaps {
		if gap.Permission != "" || (gap.Topic != cluster.TopicV2 && gap.Topic != cluster.TopicV3) {
			s.raise(ruleUnseen, "%s: %s", gap.Topic, gap.Reason)
		}
	}
	if rules.Blocks(s.result.Findings) {
		return p, nil
	}
	fluxds, err := s.locate(ctx, p.facts.Controllers, p.facts.Legacy)
	if err != nil {
		return nil, err
	}
	if p.view, err = s.view(s.Checkout.Tree); err != nil {
		return nil, err
	}
	if p.tillers, err = s.index(ctx, cluster.OwnedByTiller, "", cluster.ConfigMaps, cluster.Secrets); err != nil {
		return nil, err
	}
	if p.helms, err = s.index(ctx, cluster.OwnedByHelm, "", cluster.Secrets); err != nil {
		return nil, err
	}
	if err := p.join(); err != nil {
		return nil, err
	}
	var legacy []*object
	for _, it := range p.items {
		legacy = append(legacy, it.legacy...)
	}
	if len(p.items) > 0 {
		if err := s.enlistControllers(ctx, p.facts.Controllers, fluxds, legacy); err != nil {
			return nil, err
		}
		for _, check := range []func(context.Context) error{p.checkFlux, p.checkStorage, p.checkReleases, p.checkAccess} {
			if err := check(ctx); err != nil {
				return nil, err
			}
		}
	}
	p.describe()
	return p, nil
}

func (s *session) index(ctx context.Context, selector, namespace string, drivers ...cluster.Driver) (map[string][]*cluster.History, error) {
	byName := map[string][]*cluster.History{}
	for _, driver := range drivers {
		all, err := cluster.Index(ctx, s.Live, cluster.Store{Namespace: namespace, Driver: driver}, selector, nil)
		if err != nil {
			return nil, err
		}
		for _, h := range all {
			byName[h.Name] = append(byName[h.Name], h)
		}
	}
	return byName, nil
}

// historyOf returns a release's records as they are now, in Tiller's store or else Helm v3's. It is nil if there are none.
func (s *session) historyOf(ctx context.Context, e *entry, tiller *cluster.Store) (*cluster.History, error) {
	store, selector := cluster.Store{Namespace: e.Storage, Driver: cluster.Secrets}, cluster.OwnedByHelm+",name="+e.Helm
	if tiller != nil {
		store, selector = *tiller, cluster.OwnedByTiller+",NAME="+e.Helm
	}
	all, err := s.index(ctx, selector, store.Namespace, store.Driver)
	if len(all[e.Helm]) == 0 {
		return nil, err
	}
	return all[e.Helm][0], nil
}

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
	s.items = dependenciesFirst(s.items)
	return nil
}

func (s *survey) checkIdentity(it *item, known *entry) {
	id := identityOf(&it.spec)
	running := id
	if known != nil {
		running = identity{known.Storage, known.Helm}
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
	s.findHistory(it)
}

func (s *survey) findHistory(it *item) {
	if i := slices.IndexFunc(s.helms[it.Helm], func(h *cluster.History) bool { return h.Store.Namespace == it.Storage }); i >= 0 {
		it.history = s.helms[it.Helm][i]
	}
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

func (s *survey) checkFlux(ctx context.Context) error {
	return s.requireFlux(ctx, "source-controller", "helm-controller")
}

func (s *session) requireFlux(ctx context.Context, names ...string) error {
	deployments, err := s.list(ctx, Ref{Group: "apps", Kind: "Deployment"}.groupKind())
	for _, name := range names {
		if err == nil && !slices.ContainsFunc(deployments, func(d *object) bool { return runs(d, name) }) {
			s.raise(ruleNoFlux, "no Deployment of %s has an available pod", name)
		}
	}
	return err
}

// conversions groups the releases that Tiller still holds by what one call of package storage can take.
func (s *survey) conversions() (groups []storage.Options) {
	for _, it := range s.items {
		if it.convertedFrom() == nil || it.State != Pending || it.blocked {
			continue
		}
		i := slices.IndexFunc(groups, func(o storage.Options) bool { return o.Tiller == *it.Tiller })
		if i < 0 {
			i, groups = len(groups), append(groups, storage.Options{MapAPIs: true})
		}
		groups[i].Tiller, groups[i].Names = *it.Tiller, append(groups[i].Names, it.Helm)
	}
	return groups
}

// checkStorage keeps only the blockers. The preview says more exactly what the warnings guess at.
func (s *survey) checkStorage(ctx context.Context) error {
	for _, opts := range s.conversions() {
		r, err := storage.Plan(ctx, s.Live, opts)
		if err != nil {
			return err
		}
		for _, f := range r.Findings {
			if f.Severity != blocker {
				continue
			}
			for _, it := range s.items {
				if f.Release == it.Storage+"/"+it.Helm || f.Release == it.Helm {
					it.blocked, f.Release = true, it.key()
					f.File, f.Line = it.origin.Position()
					break
				}
			}
			s.add(f)
		}
		for _, o := range r.Releases {
			for _, it := range s.items {
				// Helm v3 has gone on from the conversion, so its history is the one that Flux v2 adopts.
				if o.State == storage.Continued && it.Helm == o.Name && it.Storage == o.Namespace {
					if it.history, err = s.historyOf(ctx, it.entry, nil); err != nil || it.history == nil {
						return err
					}
					it.Continued, it.Before = true, it.history.Latest().Version
				}
			}
		}
	}
	return nil
}

func (s *survey) checkReleases(ctx context.Context) error {
	previewer, err := s.newPreviewer()
	if err != nil {
		return err
	}
	for _, it := range s.items {
		if it.adopted() || it.blocked {
			continue
		}
		if s.Waiting != nil {
			s.Waiting("the checks of " + inert(it.key()))
		}
		values, err := s.checkNeeds(ctx, it)
		if err == nil && !it.blocked {
			err = previewer.preview(ctx, it, values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describe fills in the result.
func (s *survey) describe() {
	s.result.Paths = s.journal.Paths
	for _, it := range s.items {
		row := it.row()
		row.Effects, row.Chart = it.preview.effects, it.preview.chart
		if it.State == Pending && it.convertedFrom() != nil {
			row.Steps = append(row.Steps, "convert from Helm v2")
		}
		if !it.adopted() {
			row.Steps = append(row.Steps, "fetch the chart", "adopt by an upgrade")
		}
		if len(it.legacy) > 0 {
			row.Steps = append(row.Steps, "remove the legacy object")
		}
		if it.blocked {
			row.State, row.Steps = Blocked, nil
		}
		s.result.Releases = append(s.result.Releases, row)
	}
	s.result.addLegacy(s.others)
	if len(s.items) == 0 {
		s.result.NextSteps = []string{"Nothing to hand over: " + strings.Join(s.journal.Paths, ", ") +
			" has no selected HelmRelease that the cluster lacks. Run this in a checkout that `migrate convert --write` has changed."}
		return
	}
	s.act("back up the legacy objects and the release records")
	for _, c := range s.journal.with(allRoles...) {
		s.act("stop %s", c)
	}
	s.act("take each release through its steps, %d at a time", s.BatchSize)
	s.act("wait for the merge, with the old controllers down")
}

package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

var (
	ruleNoOperator = rules.Declare(rules.Rule{
		ID: "operator-not-found", Severity: blocker, Scope: clusterScope,
		Title: "No Helm Operator was found for a legacy release",
		Why:   "One that runs unseen would uninstall the release when its legacy object is removed.",
		Remedy: "Name its Deployment with --operator NAMESPACE/NAME, or scale its StatefulSet to 0. " +
			"If no other runs, in the cluster or outside, add --operator none.",
	})
	ruleNoApplier = rules.Declare(rules.Rule{
		ID: "fluxd-not-found", Severity: blocker, Scope: clusterScope,
		Title:  "A legacy object was applied by a fluxd that was not found",
		Why:    "One that runs unseen would bring the legacy object back.",
		Remedy: "Name its Deployment with --fluxd NAMESPACE/NAME. If none runs any more, pass --fluxd none.",
	})
	ruleOnePod = rules.Declare(rules.Rule{
		ID: "controllers-share-a-pod", Severity: blocker, Scope: clusterScope,
		Title:  "One Deployment runs fluxd and the Helm Operator",
		Why:    "They must start one after the other: an operator that runs while fluxd prunes a legacy object uninstalls its release.",
		Remedy: "Move the operator's container into a Deployment of its own first.",
	})
	ruleJournalGone = rules.Declare(rules.Rule{
		ID: "journal-gone", Severity: blocker, Scope: clusterScope,
		Title: "A hand-over has stopped a controller, and its journal is not there",
		Why:   "A new journal would take the controller for one that never ran, and no command would start it again.",
		Remedy: "Pass that hand-over's --journal-namespace, or go back first with `migrate cutover rollback --from-backup FILE`. " +
			"If the controller is to stay stopped, take its annotation " + kube.SkipByFluxd + " off.",
	})
	ruleSyncNotReady = rules.Declare(rules.Rule{
		ID: "sync-not-ready", Severity: warning, Scope: clusterScope,
		Title:  "A Kustomization that applies the legacy objects is not Ready",
		Why:    "`run --merged` waits until it has applied the merge. A failed build or apply holds that up; failed health checks do not.",
		Remedy: "Unless only its health checks fail, mend it before the run.",
	})
	ruleFinalizer = rules.Declare(rules.Rule{
		ID: "legacy-object-has-finalizer", Severity: warning, Scope: clusterScope,
		Title:  "Another controller acts when a legacy object is deleted",
		Why:    "The operator sets no finalizer. The run waits for this one with the old controllers down, and its owner may clean up.",
		Remedy: "Unless its controller runs and leaves the release alone, take the finalizer off before the run.",
	})
	ruleUnknownApplier = rules.Declare(rules.Rule{
		ID: "applier-unknown", Severity: warning, Scope: clusterScope,
		Title:  "Neither fluxd nor a Kustomization applies the legacy objects",
		Why:    "Whatever does would bring them back, and the operator and Flux v2 would then undo each other's upgrades.",
		Remedy: "Pause that pipeline until the merge.",
	})
)

// fluxd is a Deployment with its settings, which are nil if they cannot be read.
type fluxd struct {
	deployment *object
	settings   *inventory.Daemon
}

func fluxdOf(deployment *object) fluxd {
	f := fluxd{deployment: deployment}
	if objects := asRepository(deployment).Objects; len(objects) > 0 {
		f.settings, _ = inventory.FromDeployment(objects[0])
	}
	return f
}

func (f fluxd) branch() string { return cmp.Or(f.settings.Flag("git-branch"), "master") }

// findFluxds settles which paths the cluster syncs, and returns the fluxds that sync them.
func (s *session) findFluxds(ctx context.Context, found cluster.Controllers, legacy []*object) ([]fluxd, error) {
	named, err := s.namedDeployments(ctx, "fluxd", s.Fluxds)
	if err != nil {
		return nil, err
	}
	fluxds, err := s.chooseFluxds(found.Fluxd, named, legacy)
	if err != nil || len(s.journal.Paths) > 0 {
		return fluxds, err
	}
	kustomizations, err := s.client.GetAll(ctx, kube.KustomizationsOf(legacy...)...)
	if err == nil {
		s.journal.Paths, err = s.pathsWithoutFluxd(kustomizations)
	}
	return fluxds, err
}

// namedDeployments returns those that a flag names.
func (s *session) namedDeployments(ctx context.Context, flag string, keys []string) (all []*object, err error) {
	for _, key := range keys {
		if key == "none" {
			continue
		}
		var o *object
		if namespace, name, _ := strings.Cut(key, "/"); namespace != "" && name != "" {
			o, err = s.client.Get(ctx, kube.NewRef(kube.Deployment, namespace, name))
		}
		if o == nil {
			return nil, cmp.Or(err, fmt.Errorf("--%s %s names no Deployment; give NAMESPACE/NAME, or none", flag, key))
		}
		all = append(all, o)
	}
	return all, nil
}

// chooseFluxds leaves other teams' alone, unless they are named. It puts their paths into a journal that has none.
func (c *command) chooseFluxds(deployments, named, legacy []*object) ([]fluxd, error) {
	if len(named) > 0 {
		deployments = named
	}
	var all, ours []fluxd
	var daemons []*inventory.Daemon
	for _, o := range deployments {
		f := fluxdOf(o)
		all = append(all, f)
		if f.settings != nil {
			daemons = append(daemons, f.settings)
		}
	}
	syncs, err := c.Checkout.MatchFluxds(daemons)
	if err != nil {
		return nil, err
	}
	var paths []string
	namespace := c.Checkout.Config.DefaultNamespace
	for _, sync := range syncs {
		paths = append(paths, sync.Paths...)
		namespace = cmp.Or(namespace, sync.Fluxd.Flag("k8s-default-namespace"))
		ours = append(ours, subset.Where(all, func(f fluxd) bool { return f.settings != nil && f.settings == sync.Fluxd })...)
	}
	if len(named) > 0 || (len(ours) == 0 && slices.ContainsFunc(legacy, kube.SyncedByFluxd)) {
		ours = all
	}
	j := c.journal
	if len(c.Checkout.Config.Clusters) > 0 && len(c.Checkout.KnownClusters()) == 1 && len(j.Paths) > 0 {
		declared := subset.SortedSet(c.Checkout.Clusters[0].Paths)
		if j.Phase.Open() && !slices.Equal(declared, j.Paths) {
			return nil, fmt.Errorf("this hand-over began with the paths %s; pass those to --sync-path, or roll back",
				strings.Join(j.Paths, ", "))
		}
		j.Paths = declared
	}
	if len(j.Paths) == 0 {
		j.Paths, j.DefaultNamespace = subset.SortedSet(paths), namespace
	}
	return ours, nil
}

// pathsWithoutFluxd are those of the Kustomizations that apply the legacy objects, or else of the repository's only cluster.
func (c *command) pathsWithoutFluxd(kustomizations kube.Snapshot) (paths []string, err error) {
	t := c.Checkout.Tree
	for _, k := range kustomizations {
		if k != nil && t.Exists(folderOf(k, t)) {
			paths = append(paths, folderOf(k, t))
		}
	}
	if len(paths) > 0 {
		return subset.SortedSet(paths), nil
	}
	if clusters := c.Checkout.Clusters; len(clusters) == 1 {
		return subset.SortedSet(clusters[0].Paths), nil
	}
	return nil, fmt.Errorf("cannot tell which paths of %s this cluster syncs; "+
		"run this in the converted checkout, and pass them to --sync-path", t.Dir())
}

func watches(operator cluster.Operator, legacy *object) bool {
	return operator.Watches == "" || operator.Watches == legacy.GetNamespace()
}

// addOperators matches each legacy object to the operators that may watch it, and adds those to the journal.
func (p *plan) addOperators(named, legacy []*object) {
	j := p.journal
	for _, o := range named {
		j.AddController(o, journal.Operator, "")
	}
	operators := subset.Where(p.deployments, func(o *object) bool { return slices.Contains(j.Refs(journal.Operator), kube.RefOf(o)) })
	for _, recognised := range p.facts.Operators {
		operators = append(operators, recognised.Deployment)
	}
	noOther := slices.Contains(p.Operators, "none")
	for _, o := range legacy {
		watching := subset.Where(operators, func(operator *object) bool { return mayWatch(operator, o) })
		for _, operator := range watching {
			j.AddController(operator, journal.Operator, "")
		}
		if len(watching) == 0 && !noOther {
			p.raise(ruleNoOperator, "no Deployment is known to act on %s", kube.RefOf(o))
		}
	}
	for _, stranger := range p.strangers(slices.Concat(p.deployments, p.statefulSets)) {
		i := slices.IndexFunc(legacy, func(o *object) bool { return mayWatch(stranger, o) })
		if i >= 0 && noOther {
			j.NotOperators = append(j.NotOperators, kube.RefOf(stranger))
		} else if i >= 0 {
			p.raise(ruleNoOperator, "%s has an operator's flags, and may act on %s", kube.RefOf(stranger), kube.RefOf(legacy[i]))
		}
	}
}

// addControllers adds to the journal whatever applies or acts on these legacy objects.
func (p *plan) addControllers(namedOperators []*object, fluxds []fluxd, legacy []*object) {
	j := p.journal
	p.addOperators(namedOperators, legacy)
	for _, f := range fluxds {
		j.AddController(f.deployment, journal.Fluxd, f.branch())
	}
	for _, o := range legacy {
		if finalizers := o.GetFinalizers(); len(finalizers) > 0 {
			p.raise(ruleFinalizer, "%s has %s", kube.RefOf(o), rules.List(finalizers))
		}
		if r, applied := kube.AppliedBy(kube.Kustomization, o); applied {
			j.AddController(p.kustomizations[r], journal.Kustomization, "")
		} else if kube.SyncedByFluxd(o) && len(p.Fluxds) == 0 && len(j.With(journal.Fluxd)) == 0 {
			p.raise(ruleNoApplier, "%s has fluxd's annotation", kube.RefOf(o))
		}
	}
	for _, r := range j.Refs(journal.Fluxd) {
		if slices.Contains(j.Refs(journal.Operator), r) {
			p.raise(ruleOnePod, "%s runs both", r)
		}
	}
	for _, r := range j.Refs(journal.Kustomization) {
		if k := p.kustomizations[r]; k != nil && !kube.Suspended(k) && !kube.StatusOf(k).IsReady() {
			p.raise(ruleSyncNotReady, "%s is not Ready (%s); see %s", r, kube.StatusOf(k).Reason(), kube.Describe(r))
		}
	}
	if len(legacy) > 0 && len(j.With(journal.Kustomization, journal.Fluxd)) == 0 {
		p.raise(ruleUnknownApplier, "nothing is stopped but the operator")
	}
	if j.Phase == journal.NotStarted {
		p.checkNoneHeld()
	}
}

// checkNoneHeld finds the controllers that an earlier hand-over has left down. That is as it should be for a fluxd whose
// work a Kustomization does.
func (p *plan) checkNoneHeld() {
	j := p.journal
	for _, o := range subset.Where(p.deployments, func(o *object) bool { return isHeld(o) && kube.IgnoredByFluxd(o) }) {
		watchesOne := slices.ContainsFunc(p.releases, func(rel *plannedRelease) bool { return mayWatch(o, rel.want) })
		isOperator := watchesOne && slices.ContainsFunc(containersOf(o), mayBeOperator)
		isSync := slices.Contains(j.Refs(journal.Fluxd), kube.RefOf(o)) && !j.WasRunning(journal.Kustomization)
		if isOperator || isSync {
			p.add(p.heldFinding(o))
		}
	}
}

func (c *command) heldFinding(deployment *object) report.Finding {
	return ruleJournalGone.At("", 0, "%s is held at 0 replicas, and %s has no journal", kube.RefOf(deployment), c.Namespace)
}

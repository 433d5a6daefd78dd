package cutover

import (
	"context"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

var (
	ruleOwnRelease = rules.Declare(rules.Rule{
		ID: "release-runs-flux-v1", Severity: blocker,
		Title:  "A release holds a controller that must stay stopped",
		Why:    "Its upgrade would start that controller in the middle of the hand-over.",
		Remedy: "Leave it a legacy release. `migrate convert --remove-flux-v1` and `migrate cutover finalize` remove it.",
	})
	ruleUnseen = rules.Declare(rules.Rule{
		ID: "cluster-not-readable", Severity: blocker, Scope: clusterScope,
		Title:  "A part of the cluster cannot be read",
		Why:    "A controller or a release may be hidden in it.",
		Remedy: "Grant what the message names; docs/cutover-rbac.yaml has the roles.",
	})
)

// plannedRelease is one HelmRelease of the checkout, joined with the cluster.
type plannedRelease struct {
	*journal.Entry
	origin *inventory.Object
	// want is the HelmRelease as it is applied, and typed the same with its fields.
	want   *object
	typed  helmv2.HelmRelease
	legacy []*object
	// history is in Tiller's store for a release that is still to be converted.
	history *cluster.History
	// chart is the HelmChart, or one made from the inline template. It is nil for an OCIRepository.
	chart, source *object
	// needs are the objects to apply first.
	needs   []*object
	preview preview
	blocked bool
	// mayUseCopy is true if an operator may work on Helm v3 records that look like a mere copy of Tiller's.
	mayUseCopy bool
	// unmarked are the live objects that need Helm's marks before the first upgrade.
	unmarked []ref
	// isConverted is true once this run has given Helm v3 a copy of history.
	isConverted bool
	// hasOwnSettings is true once this run has kept the finalizer, and applied what forAdoption left out.
	hasOwnSettings bool
}

// plan decides what a run does, from the checkout and from what the planner has observed. It makes no request.
type plan struct {
	*command
	checkout    *view
	facts       *cluster.Facts
	deployments []*object
	// statefulSets are only searched for an operator.
	statefulSets []*object
	// kustomizations are those that applied the releases' legacy objects.
	kustomizations kube.Snapshot
	// helm2 and helm3 have each Helm's histories by release name.
	helm2, helm3 kube.Histories
	releases     []*plannedRelease
	// first goes alone. It is nil if an upgrade has worked in this round.
	first *plannedRelease
	// others are the legacy objects that stay.
	others []*object
}

// planner makes the requests that a plan needs. It changes nothing.
type planner struct {
	*session
	plan   *plan
	reader *kube.Reader
	// accepted has the objects whose dry run has passed.
	accepted map[ref]bool
}

func newPlanner(s *session, p *plan) *planner {
	return &planner{session: s, plan: p, reader: kube.NewReader(s.client), accepted: map[ref]bool{}}
}

// raiseAt adds a finding at a release's place in the checkout. A blocker ends the checks of that release.
func (p *plan) raiseAt(rel *plannedRelease, rule *rules.Rule, format string, args ...any) {
	file, line := rel.origin.Position()
	f := rule.At(file, line, format, args...)
	f.Release = rel.Key()
	rel.blocked = rel.blocked || f.Severity == blocker
	p.add(f)
}

func (p *plan) unadopted() []*plannedRelease {
	return subset.Where(p.releases, func(rel *plannedRelease) bool { return !rel.IsAdopted() })
}

// has reports whether a release, given as namespace/name, is part of the run.
func (p *plan) has(key string) bool {
	return slices.ContainsFunc(p.releases, func(rel *plannedRelease) bool { return rel.Key() == key })
}

// Plan says what Run would do, and changes nothing.
func Plan(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	s, err := readOnly(ctx, live, "plan", opts)
	if err != nil {
		return nil, err
	}
	p, err := makePlan(ctx, s)
	if err != nil {
		return nil, err
	}
	s.result.Phase = s.journal.Phase
	if s.blocked() == nil && len(p.releases) > 0 {
		s.result.NextSteps = []string{"Run `migrate cutover run` with the same options. Do not merge before it tells you to."}
	}
	return s.result, nil
}

func makePlan(ctx context.Context, s *session) (*plan, error) {
	if err := mayRun(s.journal.Phase); err != nil {
		return nil, err
	}
	s.journal = s.journal.Next()
	p := newPlanner(s, &plan{command: s.command})
	if err := inOrder(ctx, s.forgetUninstalled, p.readCluster); err != nil || s.blocked() != nil {
		return p.plan, err
	}
	err := p.findReleases(ctx)
	if err == nil && len(p.plan.releases) > 0 {
		p.plan.checkFlux()
		p.plan.notePairing()
		p.checkOperatorsStart(p.plan.facts.Operators, p.plan.facts.Tillers)
		p.plan.checkStillInstalled(p.plan.helm3)
		err = inOrder(ctx, p.checkStorage, p.checkReleases, p.checkPermissions, p.checkSync)
	}
	if err == nil {
		p.plan.leastRiskyFirst()
		p.plan.checkJournalFits()
		p.plan.describe()
	}
	return p.plan, err
}

func (p *planner) readCluster(ctx context.Context) (err error) {
	if p.plan.facts, err = cluster.Read(ctx, p.client.Live, cluster.Options{KeepRecords: true}); err == nil {
		p.plan.checkGaps()
	}
	return err
}

// checkGaps leaves a gap in a Helm's records to the releases that it concerns, unless a permission is missing.
func (p *plan) checkGaps() {
	for _, gap := range p.facts.Gaps {
		if gap.Permission != "" || (gap.Topic != cluster.TopicV2 && gap.Topic != cluster.TopicV3) {
			p.raise(ruleUnseen, "%s: %s", gap.Topic, gap.Reason)
		}
	}
}

// findReleases settles the paths, the releases and the controllers of the run.
func (p *planner) findReleases(ctx context.Context) error {
	plan := p.plan
	fluxds, err := p.findFluxds(ctx, plan.facts.Controllers, plan.facts.Legacy)
	if err != nil {
		return err
	}
	target, known := plan.facts.Flux.Target()
	if !known {
		target = fluxmodel.TargetOf(p.Checkout)
	}
	if err := p.readSyncs(ctx, plan.facts.Legacy, target); err != nil {
		return err
	}
	if plan.checkout, err = p.view(p.Checkout.Tree); err != nil {
		return err
	}
	if plan.helm2, plan.helm3, err = p.allHistories(ctx); err != nil {
		return err
	}
	if plan.deployments, err = p.client.List(ctx, kube.Deployment); err != nil {
		return err
	}
	if plan.statefulSets, err = p.listIfAllowed(ctx, kube.StatefulSet); err != nil {
		return err
	}
	if err := plan.chooseReleases(); err != nil || len(plan.releases) == 0 {
		return err
	}
	var legacy []*object
	for _, rel := range plan.releases {
		legacy = append(legacy, rel.legacy...)
	}
	operators, err := p.namedDeployments(ctx, "operator", p.Operators)
	if err != nil {
		return err
	}
	if plan.kustomizations, err = p.client.GetAll(ctx, kube.KustomizationsOf(legacy...)...); err == nil {
		plan.addControllers(operators, fluxds, legacy)
	}
	return err
}

func (p *planner) checkReleases(ctx context.Context) error {
	previewer, err := newPreviewer(p)
	if err != nil {
		return err
	}
	for _, rel := range p.plan.unadopted() {
		p.plan.checkApplied(rel, rel.origin)
		if rel.blocked {
			continue
		}
		p.waitingFor("the checks of " + rel.Key())
		p.plan.checkRemediation(rel)
		values, err := p.checkReferences(ctx, rel)
		if err == nil && !rel.blocked {
			err = p.checkAgainstLegacy(ctx, rel)
		}
		if err == nil && !rel.blocked {
			err = p.checkChart(ctx, rel, previewer.renderer.Check(p.plan.chartOf(rel)))
		}
		if err == nil && !rel.blocked {
			err = previewer.preview(ctx, rel, values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) checkPermissions(ctx context.Context) error {
	needed := append(p.controlPermissions(),
		permission{"get create update", kube.NewRef(kube.Secret, p.Namespace, "")},
		permission{"get", ref{Kind: "Namespace", Name: "kube-system"}})
	for _, rel := range p.plan.releases {
		needed = append(needed, permission{"get create patch delete", rel.Ref().AnyName()})
		needed = append(needed, onKindsOf("get delete", rel.Legacy)...)
		needed = append(needed, onKindsOf("get patch", slices.Concat(rel.unmarked, mappedRecords(rel.Entry)))...)
		// A source that has failed is asked to try again.
		for _, source := range subset.Where([]*object{rel.chart, rel.source}, func(o *object) bool { return o != nil }) {
			needed = append(needed, permission{"get patch", kube.RefOf(source).AnyName()})
		}
		for _, r := range kube.RefsOf(rel.needs) {
			needed = append(needed, permission{"get create patch", r.AnyName()})
			if isProbe(r) {
				needed = append(needed, permission{"delete", r.AnyName()})
			}
		}
	}
	return p.require(ctx, needed)
}

// describe fills in the result.
func (p *plan) describe() {
	p.result.Paths = p.journal.Paths
	for _, rel := range p.releases {
		row := rowOf(rel.Entry)
		row.Effects, row.Chart = rel.preview.effects, rel.preview.chart
		if !rel.IsAdopted() {
			row.Steps = append(row.Steps, "fetch the chart")
		}
		if rel.State == journal.Pending && rel.ConvertedFrom() != nil {
			row.Steps = append(row.Steps, "convert from Helm v2")
		}
		if len(rel.unmarked) > 0 {
			row.Steps = append(row.Steps, "give "+plural(len(rel.unmarked), "object")+" Helm's marks")
		}
		if !rel.IsAdopted() && rel.typed.Spec.Suspend {
			row.Steps = append(row.Steps, "apply it suspended")
		} else if !rel.IsAdopted() {
			row.Steps = append(row.Steps, "adopt by an upgrade")
		}
		if len(rel.legacy) > 0 {
			row.Steps = append(row.Steps, "remove the legacy object")
		}
		if rel.blocked {
			row.State, row.Steps = journal.Blocked, nil
		}
		p.result.Releases = append(p.result.Releases, row)
	}
	p.result.addLegacy(p.others)
	if len(p.releases) == 0 {
		p.result.NextSteps = []string{"Nothing to hand over: " + strings.Join(p.journal.Paths, ", ") +
			" has no selected HelmRelease that the cluster lacks. Run this in a checkout that `migrate convert --write` has changed."}
		return
	}
	p.announce("back up the legacy objects and the release records")
	p.announce("have Flux v2 fetch the charts")
	if len(p.toConvert()) > 0 {
		p.announce("convert the Helm v2 histories")
	}
	for _, c := range p.journal.With(journal.AllRoles...) {
		if c.Replicas > 0 {
			p.announce("stop %s", c)
		} else {
			p.announce("leave %s stopped, as it was; no later command starts it", c)
		}
	}
	if p.first != nil && len(p.unadopted()) > 1 {
		p.announce("adopt %s alone, and go on only if that works", p.first.Key())
	}
	p.announce("take each release through its steps, %d at a time", p.BatchSize)
	p.announce("wait for the merge, with the old controllers down")
	p.result.Estimate = p.estimate()
}

package cutover

import (
	"context"
	"fmt"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

const (
	blocker = report.Blocker
	warning = report.Warning
)

var (
	ruleOwnRelease = rules.Declare(rules.Rule{
		ID: "release-runs-flux-v1", Severity: blocker,
		Title:  "A release holds a controller that must stay stopped",
		Why:    "Its upgrade would start that controller in the middle of the hand-over.",
		Remedy: "Leave it a legacy release. `migrate convert --remove-flux-v1` and `migrate cutover finalize` remove it.",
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
	// mayUseCopy is true if an operator may work on Helm v3 records that look like a mere copy of Tiller's.
	mayUseCopy bool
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
	err := s.forgetUninstalled(ctx)
	if err != nil {
		return nil, err
	}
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
		for _, check := range []func(context.Context) error{p.checkFlux, p.checkLockdown, p.checkStorage, p.checkReleases, p.checkAccess} {
			if err := check(ctx); err != nil {
				return nil, err
			}
		}
	}
	p.describe()
	return p, nil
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
			s.Waiting("the checks of " + rules.Inert(it.key()))
		}
		values, err := s.checkNeeds(ctx, it)
		if err == nil && !it.blocked {
			err = s.checkCurrent(ctx, it)
		}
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
		if !it.adopted() && it.spec.Spec.Suspend {
			row.Steps = append(row.Steps, "fetch the chart", "apply it suspended")
		} else if !it.adopted() {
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

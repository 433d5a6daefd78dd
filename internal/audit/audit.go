// Package audit turns the comparison and the rendering of a migration into the report of `migrate verify`.
//
// It gives each difference its rule, keeps what concerns the releases that the user selected, and names what could not
// be compared.
package audit

import (
	"slices"
	"strings"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fleet"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/imageauto"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/verify"
	"fluxmigrate/internal/waves"
	"fluxmigrate/report"
)

// audit gathers the findings of one run by release.
type audit struct {
	// plan is the converter's report if it made the later tree, and nil if people did.
	plan          *report.Report
	before, after *inventory.Repository
	findings      []report.Finding
	own           map[*inventory.Object][]report.Finding
	verdicts      map[*inventory.Object]*verdict
}

// verdict is the result for one legacy release. Each finding can only make it worse.
type verdict struct {
	report.Verification
	status report.Status
	// versionMended is true if its post-renderers, or its not following commits, keep the chart's version from breaking it.
	versionMended bool
}

// Run compares two states of a repository. after comes from before.Later. plan is the converter's report, or nil for a
// migration that people made.
func Run(before, after *inventory.Repository, plan *report.Report) (*report.Report, error) {
	a := &audit{plan: plan}
	a.verdicts, a.own = map[*inventory.Object]*verdict{}, map[*inventory.Object][]report.Finding{}
	if plan == nil && before.Config.FluxVersion == "" {
		before, after = a.withTargetOf(before, after)
	}
	others := waves.CheckOthers(before, after)
	earlier, later := kustomization.Apply(before, fluxmodel.TargetOf(before)), kustomization.Apply(after, fluxmodel.TargetOf(before))
	before, after = earlier.Repository, later.Repository
	a.before, a.after = before, after
	// --sync and --remove-flux-v1 also edit and delete other objects.
	result := verify.Applied(earlier, later, plan == nil || before.Config.Sync || before.Config.RemoveFluxV1)
	pairs := slices.DeleteFunc(result.Pairs, func(p verify.Pair) bool { return !a.selects(p.Before.Object) && !a.selects(p.After.Object) })
	library, err := render.FetchPairs(before, after, pairs)
	if err != nil {
		return nil, err
	}
	for i, outcome := range render.NewRenderer(before, library).Compare(after, pairs) {
		outcome.Unknown = outcome.Unknown || pairs[i].Unknown
		a.rendered(outcome)
		a.chartLookup(pairs[i])
		a.move(pairs[i])
	}
	for _, d := range result.Differences {
		a.difference(d)
	}
	if plan == nil {
		a.imageAutomation(earlier, later, result)
	}
	stayed := slices.DeleteFunc(result.Stayed, func(o *inventory.Object) bool { return !a.selects(o) })
	a.unconverted(stayed)
	a.unmatched(result.New)
	a.synced(pairs)
	if plan == nil {
		a.findings = append(a.findings, others...)
	} else {
		a.repeat(waves.IsOwn)
	}
	a.unread()
	a.findings = slices.DeleteFunc(a.findings, waves.OfOthers(a.before, a.after))
	a.findings = append(a.findings, fleet.CheckVersions(before, fluxmodel.TargetOf(before))...)
	return a.report(stayed), nil
}

// selects reports whether the user's paths and patterns include an object of either tree.
func (a *audit) selects(o *inventory.Object) bool {
	patched := o.Built != nil && slices.ContainsFunc(o.Built.Steps, func(s overlay.Step) bool {
		return s.Patch != nil && a.before.Selects(s.Patch.Body.Path())
	})
	return (patched || a.before.WithinPaths(o)) && a.before.MatchesSelect(o) && a.before.IsForAny(o.Clusters)
}

func (a *audit) verdict(release *inventory.Object) *verdict {
	if a.verdicts[release] == nil {
		a.verdicts[release] = &verdict{Verification: report.Verification{Same: true, Detail: "it has no Flux v2 release"}, status: report.Ready}
	}
	return a.verdicts[release]
}

// add records a finding. release may be nil.
func (a *audit) add(release *inventory.Object, f report.Finding) {
	if release != nil {
		f.Release = release.Key()
		if release.Overlay != nil && f.Severity != report.Note {
			f.Message = "in " + release.Overlay.Root.Dir + ": " + f.Message
		}
		a.own[release] = append(a.own[release], f)
		switch v := a.verdicts[release]; {
		case v == nil:
		case f.Severity == report.Blocker:
			v.status, v.Same = report.Blocked, false
		case f.Severity == report.Warning && v.status == report.Ready:
			v.status = report.Check
		}
	}
	a.findings = append(a.findings, f)
}

func (a *audit) rendered(o render.Outcome) {
	v := a.verdict(o.Release)
	v.Rendered, v.Detail, v.Unknown = o.Rendered, o.Detail, o.Unknown
	v.Same, v.versionMended = v.Same && !o.Changes, o.VersionMended
	a.add(o.Release, o.Note())
	for _, f := range o.Findings {
		a.add(o.Release, f)
	}
}

// chartLookup finds a chart that is named as before, and that the target Flux does not find by that name or range.
func (a *audit) chartLookup(p verify.Pair) {
	was, is := p.Before.Chart, p.After.Chart
	if is.Kind != fluxapi.HelmRepository || is.Name == "" || is.Name != was.Name || is.Version != was.Version {
		return
	}
	file, line := p.After.Object.Position()
	for _, f := range releases.LookupFaults(p.After.Target, is.Name, is.Version) {
		a.add(p.Before.Object, f.Rule.At(file, line, "%s", f.Message))
	}
}

// move says that a release's chart was compared with the one that movedCharts declares.
func (a *audit) move(p verify.Pair) {
	if p.Move != nil {
		file, line := p.Before.Object.Position()
		chart := strings.TrimSpace(p.Move.Name + " " + p.Move.Version)
		a.add(p.Before.Object, ruleMoveDeclared.At(file, line, "its chart is declared to be %s in %s", chart, rules.RedactURL(p.Move.URL)))
	}
}

func (a *audit) difference(d verify.Difference) {
	if a.plan != nil && d.Aspect == verify.Sources && a.before.Config.SourcesDir != "" { // The plan has warned of it.
		a.repeat(releases.SourcesDirNotApplied.Raised)
		return
	}
	keptUp := func(f report.Finding) bool { return edit.KeepsUp(f) && f.File == d.File }
	if a.plan != nil && d.Release == nil && d.Aspect != verify.Build && slices.ContainsFunc(a.plan.Findings, keptUp) {
		a.repeat(keptUp)
		return
	}
	versionMended := a.verdicts[d.Release] != nil && a.verdicts[d.Release].versionMended
	switch {
	case versionMended && d.At("spec", "postRenderers"): // The rendering has reported whatever else they change.
		return
	case d.Release != nil && (a.verdicts[d.Release] != nil || a.selects(d.Release)):
		v, unsettled := a.verdict(d.Release), d.Aspect == verify.Unapplied || d.Aspect == verify.ValuesCopy
		v.Same = v.Same && (d.Latent || d.Aspect == verify.Unknown || unsettled)
		v.Unknown = v.Unknown || unsettled
	case d.Release != nil:
		return
	case !a.before.Selects(d.File) && (d.Overlay == nil || !slices.ContainsFunc(d.Overlay.Objects, a.before.WithinPaths)):
		return
	}
	rule := ruleFor(d.Aspect)
	if d.Minor || (d.Aspect.IsDefault() && strings.EqualFold(a.before.Config.Defaults, config.FluxDefaults)) {
		rule = ruleAccepted
	}
	if d.Aspect == verify.FollowsCommits && strings.EqualFold(a.before.Config.ReconcileStrategy, config.ChartVersion) {
		rule = ruleAccepted
	}
	if versionMended && d.Aspect == verify.FollowsCommits {
		rule = releases.FollowsVersions
	}
	if d.Latent {
		rule = ruleLatent
	}
	f := rule.At(d.File, d.Line, "%s", d.Message)
	if a.before.Config.ShowValues && d.Unmasked != "" {
		f.Message = d.Unmasked
	}
	if d.Remedy != "" {
		f.Remedy = d.Remedy
	}
	if d.Release == nil && d.Overlay != nil && d.Aspect != verify.Build {
		f.Message = "in " + d.Overlay.Root.Dir + ": " + f.Message
	}
	a.add(d.Release, f)
}

// imageAutomation names the images that fluxd updated, and that nothing updates any more.
func (a *audit) imageAutomation(earlier, later *kustomization.State, result verify.Result) {
	for _, o := range a.before.Objects {
		for _, successor := range result.Successors[o] {
			// A fluxd that still applies a manifest goes on by its annotations. It does not know Flux v2's releases.
			leftFluxd := fluxapi.IsRelease(successor.ID) || (len(later.Of(successor).By) > 0 && len(earlier.Of(o).By) == 0)
			if !leftFluxd || fluxapi.IsRelease(o.ID) || !a.selects(o) {
				continue
			}
			var release *inventory.Object
			if o.IsRelease() {
				release = o
			}
			for _, f := range imageauto.Lost(a.before, a.after, o, successor) {
				a.add(release, f)
			}
		}
	}
}

// repeat takes over some of the plan's findings.
func (a *audit) repeat(wanted func(report.Finding) bool) {
	a.findings = append(a.findings, subset.Where(a.plan.Findings, wanted)...)
}

// unconverted says why each release stays. The converter leaves a release alone if its own comparison fails, and that
// difference is this command's result too.
func (a *audit) unconverted(stayed []*inventory.Object) {
	reasons := map[string][]string{}
	if a.plan != nil {
		a.repeat(func(f report.Finding) bool { return releases.NotEquivalent.Raised(f) || render.IsBlocker(f) })
		for _, f := range a.plan.Findings {
			if f.Severity == report.Blocker && !slices.Contains(reasons[f.Release], f.Rule) {
				reasons[f.Release] = append(reasons[f.Release], f.Rule)
			}
		}
	}
	for _, o := range stayed {
		file, line := o.Position()
		f := ruleUnconverted.At(file, line, "it is still a legacy release")
		if blockers := reasons[o.Key()]; len(blockers) > 0 {
			f.Message = "it is blocked by " + rules.List(blockers)
		}
		f.Release = o.Key()
		a.own[o] = append(a.own[o], f)
		a.findings = append(a.findings, f)
	}
}

// unmatched keeps a wrong earlier state from passing for a clean result.
func (a *audit) unmatched(added []*inventory.Object) {
	selectedLegacy := func(o *inventory.Object) bool { return fluxapi.IsLegacy(o.ID) && a.selects(o) }
	if a.plan == nil && len(a.verdicts) == 0 && !slices.ContainsFunc(a.before.Objects, selectedLegacy) {
		a.add(nil, ruleNothingBefore.At("", 0, "no legacy release was compared"))
	}
	unmigrated := func(r report.Release) bool { return r.Status != report.Migrated }
	if a.plan != nil && len(a.plan.Releases) > 0 && !slices.ContainsFunc(a.plan.Releases, unmigrated) {
		f := ruleNothingBefore.At("", 0, "every release is on Flux v2 already, so nothing was compared")
		f.Remedy = "To judge that migration, pass --before-ref with a revision from before it."
		a.add(nil, f)
	}
	for _, o := range added {
		if file, line := o.Position(); a.selects(o) {
			a.add(o, ruleNew.At(file, line, "it stands for no earlier release"))
		}
	}
}

// unread names what the comparison could not see, so that silence is not taken for proof.
func (a *audit) unread() {
	type place struct{ rule, file string }
	seen := map[place]bool{}
	for _, r := range []*inventory.Repository{a.after, a.before} {
		found := subset.Where(r.Findings, func(f report.Finding) bool {
			return inventory.IsUnread(f) && r.Selects(f.File) && !seen[place{f.Rule, f.File}]
		})
		for _, f := range found {
			seen[place{f.Rule, f.File}] = true
		}
		a.findings = append(a.findings, found...)
	}
}

func (a *audit) report(stayed []*inventory.Object) *report.Report {
	target := fluxmodel.TargetOf(a.before)
	r := &report.Report{
		Command: "verify", Target: &report.Target{Flux: target.Name, Kubernetes: target.Kubernetes},
		Findings: a.findings, Rules: rules.Named(a.findings),
	}
	for _, c := range a.before.Clusters {
		if a.before.IsFor(c) {
			r.Clusters = append(r.Clusters, report.Cluster{Name: c.Name, Paths: c.Paths, Assumed: c.Assumed})
		}
	}
	stays := map[*inventory.Object]bool{}
	for _, o := range stayed {
		stays[o] = true
	}
	for _, o := range a.before.Objects {
		v, migrated := a.verdicts[o], fluxapi.IsRelease(o.ID) && a.selects(o)
		if v == nil && !migrated && !stays[o] {
			continue
		}
		release := releases.Row(o)
		release.HelmName, release.Findings, release.Status = verify.HelmName(a.before, o), a.own[o], report.Blocked
		if v != nil {
			release.Status, release.Verification = v.status, &v.Verification
		} else if migrated {
			release.Status = report.Migrated
		}
		r.Releases = append(r.Releases, release)
	}
	return r
}

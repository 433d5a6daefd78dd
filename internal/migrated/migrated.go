// Package migrated checks the releases that are on Flux v2 already, whether this program or people wrote them: their
// schema and API versions, their sources, charts and Secrets, and the patches that are meant for them.
//
// It needs no earlier state. A cluster may get objects from other repositories too, so what is only likely to be wrong
// is a warning. Package review makes a blocker of that where a change has brought it about.
package migrated

import (
	"slices"
	"sync"

	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/chartcheck"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/kustomization"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/plan/imageauto"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/tree"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

var sourceInDoubt = rules.Declare(rules.Rule{
	ID: "source-in-doubt", Severity: report.Warning, Scope: report.ScopeRepository, Harm: report.StopsRelease,
	Title: "A cluster may not apply a source exactly once",
	Why: "Without it, a release gets no chart, and a duplicate fails the whole sync. The repository does not show whether " +
		"something else applies it, or which cluster applies each copy.",
	Remedy: "Keep one definition for each cluster, and list the clusters' paths under `clusters:` in .migrate.yaml. " +
		"If another repository has the source, accept this rule with that reason.",

	Question: "Does something outside this repository apply these sources, once in each cluster?",
	Answer:   "Yes, if the releases run today.",
	Settle:   "accept: [{rule: source-in-doubt, reason: another repository has the sources}]",
})

// Finding is one about a Flux v2 object.
type Finding struct {
	report.Finding
	// Release is the repository's object that the finding belongs to. It is nil for one about a source.
	Release *inventory.Object
	// IfNew is nil unless the finding is a warning for lack of knowledge. It is then the blocker that holds if a change
	// has brought in the Cause.
	IfNew *rules.Rule
	Cause string
}

// Check holds what the checks of one state of a repository share.
type Check struct {
	repo *inventory.Repository
	// State has the objects as Flux v2's Kustomizations apply them.
	State *kustomization.State
	// applied holds those objects for each release of the repository.
	applied map[*inventory.Object][]*inventory.Object
	// isWhole reports whether the tree has all the repository's files.
	isWhole func() bool
}

// New applies a repository's Kustomizations.
func New(repo *inventory.Repository) *Check {
	c := &Check{repo: repo, applied: map[*inventory.Object][]*inventory.Object{}}
	c.State = kustomization.Apply(repo, fluxmodel.TargetOf(repo))
	c.isWhole = sync.OnceValue(func() bool {
		isAbsent := func(name string) bool { return !repo.Tree.Exists(name) }
		return len(repo.Unlisted()) == 0 && (repo.Tree.Dir() == "" || !slices.ContainsFunc(revision.LeftOut(repo.Tree.Dir()), isAbsent))
	})
	type place struct {
		node    *manifest.Node
		overlay *inventory.Overlay
	}
	written := map[place]*inventory.Object{}
	for _, o := range repo.Objects {
		if fluxapi.IsRelease(o.ID) && o.Origin.File != nil && !repo.InChart(o.File()) {
			written[place{o.Origin.Node, o.Overlay}] = o
		}
	}
	for _, o := range c.State.Objects {
		if own := written[place{o.Origin.Node, o.Overlay}]; own != nil {
			c.applied[own] = append(c.applied[own], o)
		}
	}
	return c
}

// Identities returns what Helm knows a release of either Flux by. Kustomizations may make several of one manifest.
func (c *Check) Identities(release *inventory.Object) (all []fluxmodel.Identity) {
	objects := c.applied[release]
	if len(objects) == 0 {
		objects = []*inventory.Object{release}
	}
	for _, o := range objects {
		all = append(all, fluxmodel.ReadIdentity(o, o.Namespace(), fluxmodel.TargetOf(c.repo)))
	}
	return all
}

// Selects reports whether the user's paths and patterns include a release.
func (c *Check) Selects(o *inventory.Object) bool {
	return c.repo.WithinPaths(o) && c.repo.MatchesSelect(o) && c.repo.IsForAny(o.Clusters)
}

// releases returns the selected ones, in the repository's order.
func (c *Check) releases() []*inventory.Object {
	return subset.Where(c.repo.Objects, func(o *inventory.Object) bool { return c.applied[o] != nil && c.Selects(o) })
}

// Manifests returns what is wrong with the selected releases, and with the sources that they use or that lie in the
// user's paths. It makes no request.
func (c *Check) Manifests() (all []Finding) {
	if !slices.ContainsFunc(c.State.Objects, func(o *inventory.Object) bool { return fluxapi.IsToolkit(o.ID) }) {
		return nil
	}
	standing, secrets := verify.NewStanding(c.State, fluxmodel.TargetOf(c.repo)), newSecrets(c.State.Repository)
	type result struct {
		findings []Finding
		used     []*inventory.Object
	}
	isUsed := map[*inventory.Object]bool{}
	for _, r := range parallel.Map(c.releases(), func(release *inventory.Object) (r result) {
		for _, o := range c.applied[release] {
			faults, used := standing.Release(o)
			r.used = append(r.used, used...)
			r.findings = slices.Concat(r.findings, c.findings(release, faults), secrets.ofValues(release, o))
		}
		r.findings = append(r.findings, latePatches(release)...)
		for _, f := range imageauto.Lost(c.repo, c.repo, release, release) { // Flux v1's annotations are still there.
			r.findings = append(r.findings, About(release, f))
		}
		return r
	}) {
		all = append(all, r.findings...)
		for _, o := range r.used {
			isUsed[o] = true
		}
	}
	sources := slices.DeleteFunc(slices.Clone(c.State.Objects), func(o *inventory.Object) bool {
		isAskedFor := len(c.repo.Config.Select) == 0 && c.repo.WithinPaths(o) && c.repo.IsForAny(o.Clusters)
		return !fluxapi.IsSource(o.ID) || (!isUsed[o] && !isAskedFor) || c.repo.TemplatesOf(o.File()) != nil || c.repo.InChart(o.File())
	})
	for i, faults := range parallel.Map(sources, standing.Source) {
		all = append(all, c.findings(nil, faults)...)
		if isUsed[sources[i]] {
			all = append(all, secrets.ofSource(sources[i])...)
		}
	}
	return all
}

// Charts returns what keeps Flux v2 from getting the charts of the selected releases. With --fetch-charts it asks their servers.
func (c *Check) Charts() (all []Finding, err error) {
	var written, applied []*inventory.Object
	for _, release := range c.releases() {
		for _, o := range c.applied[release] {
			written, applied = append(written, release), append(applied, o)
		}
	}
	if len(applied) == 0 {
		return nil, nil
	}
	found, err := chartcheck.OfMigrated(c.State.Repository, applied)
	for i, findings := range found {
		for _, f := range findings {
			all = append(all, About(written[i], f))
		}
	}
	return all, err
}

// About gives a finding to a release, which may be nil.
func About(release *inventory.Object, f report.Finding) Finding {
	if release != nil {
		f.Release = release.Key()
	}
	return Finding{Finding: f, Release: release}
}

func (c *Check) findings(release *inventory.Object, faults []verify.Fault) (all []Finding) {
	for _, fault := range faults {
		if c.repo.Stream && fault.Problem == verify.NoSource { // A stream is a part of a repository.
			continue
		}
		rule, ifNew := c.rulesFor(fault)
		f := About(release, rule.At(fault.File, fault.Line, "%s", fault.Message))
		if fault.Problem == verify.Unserved { // It is about the target, and the converter words it so too.
			file, line := fault.Object.Position()
			f.Finding = rule.At(file, line, "%s", fault.Cause)
		}
		f.IfNew, f.Cause = ifNew, fault.Cause
		all = append(all, f)
	}
	return all
}

func (c *Check) rulesFor(fault verify.Fault) (rule, ifNew *rules.Rule) {
	switch fault.Problem {
	case verify.Invalid:
		return audit.Invalid, nil
	case verify.Unserved:
		if c.repo.Config.FluxVersion == "" { // The newest Flux is only assumed.
			return releases.UnservedAPI, nil
		}
		return releases.UnservedAPI, audit.Invalid
	case verify.ReleaseTwice:
		return releases.NameCollision, nil
	case verify.SourceTwice:
		return audit.SourceNotOnce, nil
	case verify.NoSource:
		if c.isSureToLack(fault) {
			return audit.SourceNotOnce, nil
		}
	case verify.SourceMaybeTwice:
	}
	return sourceInDoubt, audit.SourceNotOnce
}

// isSureToLack reports whether nothing but this repository can give a release its source. A conversion writes the source
// along with the release, or uses one that is there.
func (c *Check) isSureToLack(fault verify.Fault) bool {
	o, config := fault.Object, c.repo.Config
	isApart := config.SourcesDir != "" && fault.DefinedIn != "" && tree.Within(fault.DefinedIn, config.SourcesDir)
	hasGaps := o.Overlay != nil && (o.Overlay.Err != nil || o.Overlay.Root.HasGap(overlay.Remote, overlay.Missing, overlay.Generator))
	return edit.ConvertedEarlier(o) && !isApart && !hasGaps && c.isWhole()
}

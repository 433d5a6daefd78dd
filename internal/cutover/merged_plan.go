package cutover

import (
	"fmt"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/util/sets"

	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
)

// mergePlan decides what `run --merged` does. It makes no request.
type mergePlan struct {
	*revisionCheck
	// merged is the revision, and legacy the cluster's legacy objects.
	merged *view
	legacy []*object
	// flux is the installed one, or else the checkout's target.
	flux fluxapi.Target
	// sources and newKustomizations are the sync objects to apply.
	sources, newKustomizations []*object
	// replacesFluxd is true if the revision's Kustomizations sync the cluster's paths.
	replacesFluxd bool
}

// checkMerged raises what in a revision would give a release two owners or none.
func (p *mergePlan) checkMerged(v *view, commit string) {
	for _, o := range v.objects {
		for _, problem := range p.problemsOf(v, o) {
			file, line := o.Position()
			f := ruleRevision.At(file, line, "%s %s", short(commit), problem)
			f.Release = o.Key()
			p.add(f)
		}
	}
	for _, e := range p.journal.Releases {
		if !v.definesAny(e.Ref()) && (p.journal.Merged == "" || p.journal.Phase != journal.Complete) {
			p.raise(ruleRevision, "%s does not define %s", short(commit), e.Ref())
		}
	}
	p.checkEarlierRounds(v, commit)
}

// problemsOf says what is wrong with one object of a revision. Each problem completes a sentence about the commit.
func (p *mergePlan) problemsOf(v *view, o *inventory.Object) (problems []string) {
	if !fluxapi.IsLegacy(o.ID) && !fluxapi.IsRelease(o.ID) {
		return nil
	}
	j, r := p.journal, refIn(o)
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	u, err := toApply(o)
	var hr helmv2.HelmRelease
	if err != nil || (fluxapi.IsRelease(o.ID) && kube.Decode(u, &hr) != nil) {
		return []string{"has no valid " + r.String()}
	}
	id := identityOf(&hr, p.flux)
	hasFirst := func(e *journal.Entry) bool { return entryIdentity(e) == id && v.definesAny(e.Ref()) }
	namesIt := func(legacy *object) bool { return legacyIdentity(legacy) == id }
	isNamesake := func(legacy *object) bool {
		return kube.RefOf(legacy).Key() == o.Key() && !names(j.AllRounds(), legacyIdentity(legacy))
	}
	switch e := j.Entry(o.Key()); {
	case fluxapi.IsLegacy(o.ID):
		if names(j.Releases, legacyIdentity(u)) || p.wasHandedOver(u) {
			add("still defines %s, which was handed over", r)
		}
	case e != nil:
		if id != entryIdentity(e) || hr.GetStorageNamespace() != e.Storage {
			add("changes the releaseName or a namespace of %s", r)
		}
		if chart := v.chartOf(u); chart != "" && e.Chart != "" && chart != e.Chart {
			add("changes the chart of %s from %s to %s", r, e.Chart, chart)
		}
	case hr.Spec.KubeConfig == nil && slices.ContainsFunc(j.Releases, hasFirst):
		add("defines %s as a second HelmRelease for the release %s", r, hr.GetReleaseName())
	case !names(j.AllRounds(), id) && slices.ContainsFunc(p.legacy, namesIt):
		add("defines %s, which was not handed over; run `migrate cutover run` for it first", r)
	case slices.ContainsFunc(p.legacy, isNamesake):
		add("defines %s, and the legacy release of that name was not handed over", r)
	}
	return problems
}

// names reports whether one of the entries is this Helm release.
func names(entries []*journal.Entry, id identity) bool {
	return slices.ContainsFunc(entries, func(e *journal.Entry) bool { return entryIdentity(e) == id })
}

func (v *view) chartOf(hr *object) string {
	if chart := v.byRef[kube.SourceOf(hr, "spec", "chartRef")]; chart != nil {
		return manifest.Str(chart.Read(), "spec", "chart")
	}
	return kube.Text(hr, "spec", "chart", "spec", "chart")
}

func (p *mergePlan) syncObjects() []*object { return slices.Concat(p.sources, p.newKustomizations) }

// checkSyncObject takes the outcome of the object's dry run, and the Secrets that it refers to.
func (p *mergePlan) checkSyncObject(o *object, rejection string, secrets kube.Snapshot) error {
	r := kube.RefOf(o)
	if rejection != "" {
		p.raise(ruleRejected, "%s: %s", r, rejection)
	}
	for _, secret := range kube.SecretsOf(o) {
		if secrets[secret] == nil {
			p.raise(ruleMissing, "%s, which %s refers to, is not in the cluster", secret, r)
		}
	}
	if branchOf(o) == "" {
		p.announce("apply %s, with pruning off", r)
		return nil
	}
	p.announce("apply %s, and wait until it has fetched %s from %s", r, short(p.commit), branchOf(o))
	return p.checkBranch(branchOf(o))
}

// describeStart also checks the branch of each controller that starts.
func (p *mergePlan) describeStart() error {
	if p.replacesFluxd {
		for _, c := range p.journal.With(journal.Fluxd) {
			p.announce("leave %s stopped", c)
		}
	}
	for _, c := range p.journal.With(p.toStart()...) {
		if c.Replicas == 0 {
			continue
		}
		if err := p.checkBranch(c.Branch); err != nil {
			return err
		}
		p.announce("start %s, and wait until it has synced %s", c, short(p.commit))
	}
	if n := p.leftToOperator(p.legacy); n > 0 && p.journal.WasRunning(journal.Operator) {
		p.announce("then start the Helm Operator, for %s", plural(n, "legacy release"))
	}
	return nil
}

func (p *mergePlan) permissions() []permission {
	needed := p.controlPermissions()
	for _, source := range p.journal.BranchSources {
		needed = append(needed, permission{"patch", source.Ref})
	}
	return append(needed, onKindsOf("get create patch", kube.RefsOf(p.syncObjects()))...)
}

// toStop are the controllers that must be down while the sources change.
func (p *mergePlan) toStop() []journal.Role {
	roles := []journal.Role{journal.Kustomization}
	if p.replacesFluxd {
		roles = append(roles, journal.Fluxd)
	}
	// A legacy object that was handed over has come back, and can go only while the operator is down.
	if slices.ContainsFunc(p.legacy, p.wasHandedOver) {
		roles = append(roles, journal.Operator)
	}
	return roles
}

// toStart are the controllers that sync the merge.
func (p *mergePlan) toStart() []journal.Role {
	if p.replacesFluxd {
		return []journal.Role{journal.Kustomization}
	}
	return []journal.Role{journal.Kustomization, journal.Fluxd}
}

func (p *mergePlan) keepsFluxd() bool { return !p.replacesFluxd && p.journal.WasRunning(journal.Fluxd) }

// operated leaves out what was handed over, and Flux v1's own releases: an upgrade of those would start fluxd.
func (p *mergePlan) operated(legacy []*object) []*object {
	return subset.Where(legacy, func(o *object) bool { return !isFluxV1(o) && !p.wasHandedOver(o) })
}

func (p *mergePlan) wasHandedOver(legacy *object) bool {
	r := kube.RefOf(legacy)
	return slices.ContainsFunc(p.journal.Releases, func(e *journal.Entry) bool { return slices.Contains(e.Legacy, r) })
}

// leftToOperator also counts the legacy releases that are new in the revision, which the sync may not have reached yet.
func (p *mergePlan) leftToOperator(legacy []*object) int {
	refs := sets.New(kube.RefsOf(p.operated(legacy))...)
	for _, o := range p.merged.objects {
		if fluxapi.IsLegacy(o.ID) && !p.merged.repo.IsSurelyFluxV1(o) {
			refs.Insert(refIn(o))
		}
	}
	return len(refs)
}

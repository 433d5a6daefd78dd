package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/report"
)

// Conversion is a whole conversion with --sync, --images and --drop-values-namespace, from which the checklist is read.
type Conversion struct {
	Result *inventory.Repository
	Report *report.Report
}

// Plan returns the plan for a repository. It covers the clusters that --for-cluster names, or else all.
func Plan(repo *inventory.Repository, whole Conversion) *report.Plan {
	target, _ := fluxapi.ParseTarget(repo.Config.FluxVersion) // It was checked when it was read.
	e, p := gatherEvidence(repo), &report.Plan{}
	for _, t := range slices.Backward(fluxapi.Targets()) {
		f := e.fit(t)
		row := report.PlanTarget{Target: report.Target{Flux: t.Name, Kubernetes: t.Kubernetes}, Fits: !f.isRuledOut(), FixFirst: f.tasks()}
		p.Targets = append(p.Targets, row)
	}
	for _, o := range e.fit(fluxapi.Newest()).removed {
		old := report.RemovedAPI{API: o.ID.APIVersion + " " + o.ID.Kind, RemovedIn: fmt.Sprintf("1.%d", removedIn(o))}
		old.File, old.Line = o.Position()
		p.RemovedAPIs = append(p.RemovedAPIs, old)
	}
	slices.SortStableFunc(p.RemovedAPIs, func(a, b report.RemovedAPI) int { return cmp.Compare(a.RemovedIn, b.RemovedIn) })
	install := e.fit(target)
	if install.isRuledOut() {
		p.RuledOut = e.ruledOut(install)
		if repo.Config.FluxVersion == "" { // Nobody chose it, so the checklist does not have it installed.
			install = e.best()
		}
	}
	p.Waves, p.Done = planWaves(repo, e.clusters, whole.Report)
	p.Checklist = checklist(repo, e.clusters, whole, install)
	return p
}

// AdviseTarget says which Flux to take where the manifests rule a target out, and gives the line that sets it, if it is another.
func AdviseTarget(repo *inventory.Repository, target fluxapi.Target) (advice, setting string) {
	best := gatherEvidence(repo).best()
	if best.Name == target.Name {
		return best.advice(), ""
	}
	return best.advice(), best.setting()
}

func (e evidence) ruledOut(f fit) *report.RuledOut {
	role := "the target"
	if e.repo.Config.FluxVersion == "" {
		role = "the default target"
	}
	best := e.best()
	out := &report.RuledOut{Why: fmt.Sprintf("Flux %s, %s, is ruled out: %s.", f.Name, role, e.objection(f)), Advice: best.advice()}
	if best.Name != f.Name {
		out.Advice += " Write this in " + config.FileName + ":"
		out.Setting = best.setting()
	}
	return out
}

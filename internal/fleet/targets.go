package fleet

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

// evidence is what a repository shows of the Kubernetes and the Flux that its clusters can run.
type evidence struct {
	repo     *inventory.Repository
	clusters []*inventory.Cluster
	// objects holds each document that those clusters apply, once.
	objects []*inventory.Object
	// specs are those of the legacy releases among them.
	specs []*legacy.Spec
}

func gatherEvidence(repo *inventory.Repository) evidence {
	e := evidence{repo: repo, clusters: subset.Where(repo.DeployedClusters(), repo.IsFor)}
	type place struct {
		file string
		line int
	}
	seen := map[place]bool{}
	for _, o := range repo.Objects {
		file, line := o.Position()
		if seen[place{file, line}] || !repo.IsDeployed(o) || !repo.IsForAny(o.Clusters) {
			continue
		}
		seen[place{file, line}], e.objects = true, append(e.objects, o)
		if fluxapi.IsLegacy(o.ID) {
			e.specs = append(e.specs, legacy.Read(o.Read()))
		}
	}
	return e
}

// fit is what stands between the clusters and one target.
type fit struct {
	fluxapi.Target
	// tooOld are the clusters whose Kubernetes it does not run on, and otherFlux those that are declared to run an older Flux.
	tooOld, otherFlux []*inventory.Cluster
	// removed are the objects whose API its Kubernetes no longer has, and unserved the Flux v2 objects that it does not serve.
	removed, unserved []*inventory.Object
	// charts counts the releases whose chart it cannot find or read as they name it.
	charts int
}

func (e evidence) fit(target fluxapi.Target) fit {
	f := fit{Target: target}
	for _, c := range e.clusters {
		if minor, err := fluxapi.ParseKubernetes(e.repo.KubeVersionOf(c)); err == nil && minor < target.KubernetesMinor() {
			f.tooOld = append(f.tooOld, c)
		}
		if c.FluxVersion != "" && !target.RunsOn(c.FluxVersion) {
			f.otherFlux = append(f.otherFlux, c)
		}
	}
	for _, o := range e.objects {
		if since := removedIn(o); since > 0 && since <= target.KubernetesMinor() && e.mayServe(o, since) {
			f.removed = append(f.removed, o)
		}
		if slices.Contains(servedKinds, o.ID.Kind) && fluxapi.IsToolkit(o.ID) && !target.Serves(o.ID) {
			f.unserved = append(f.unserved, o)
		}
	}
	for _, spec := range e.specs {
		isOptionalFile := func(ref legacy.ValuesRef) bool { return ref.Kind == legacy.ChartFile && ref.Optional }
		lacksFiles := !target.Has(fluxapi.OptionalValuesFiles) && slices.ContainsFunc(spec.ValuesFrom, isOptionalFile)
		if lacksFiles || (spec.Chart.Name != "" && len(releases.LookupFaults(target, spec.Chart.Name, spec.Chart.Version)) > 0) {
			f.charts++
		}
	}
	return f
}

// removedIn returns the minor version of Kubernetes that removed an object's API, or 0.
func removedIn(o *inventory.Object) int {
	_, minor := hazard.Successor(o.ID.APIVersion, o.ID.Kind, math.MaxInt)
	return minor
}

var servedKinds = []string{fluxapi.HelmRelease, fluxapi.HelmChart, fluxapi.HelmRepository, fluxapi.GitRepository}

// isRuledOut reports whether the clusters, as they are, cannot run the target.
func (f fit) isRuledOut() bool {
	return len(f.tooOld)+len(f.otherFlux)+len(f.removed)+len(f.unserved) > 0
}

func (f fit) alwaysTakesOver() bool {
	return f.Has(fluxapi.TakesOwnership) && !f.Has(fluxapi.DisableTakeOwnership)
}

// upgradeNeeded returns the minor version to which some cluster must be upgraded for the target, or 0.
func (f fit) upgradeNeeded() int {
	if len(f.tooOld)+len(f.removed) == 0 {
		return 0
	}
	return f.KubernetesMinor()
}

// mayServe reports whether a cluster of an object may still be older than the Kubernetes 1.minor that removed its API.
func (e evidence) mayServe(o *inventory.Object, minor int) bool {
	return slices.ContainsFunc(o.Clusters, func(c *inventory.Cluster) bool {
		runs, _ := fluxapi.ParseKubernetes(e.repo.KubeVersionOf(c)) // It is 0 if it is not known.
		return runs < minor
	})
}

// best returns the newest of the targets that leave the least to do first. A cluster counts for more than any manifests.
func (e evidence) best() fit {
	var fits []fit
	for _, target := range slices.Backward(fluxapi.Targets()) {
		if f := e.fit(target); !f.alwaysTakesOver() {
			fits = append(fits, f)
		}
	}
	return slices.MinFunc(fits, func(a, b fit) int {
		return cmp.Or(
			len(a.otherFlux)-len(b.otherFlux),
			len(a.tooOld)-len(b.tooOld),
			len(a.removed)+len(a.unserved)-len(b.removed)-len(b.unserved),
			a.upgradeNeeded()-b.upgradeNeeded(),
		)
	})
}

// tasks says what must be done before the clusters can move to the target.
func (f fit) tasks() (tasks []string) {
	if len(f.tooOld) > 0 {
		tasks = append(tasks, "upgrade Kubernetes in "+rules.Abridge(inventory.Names(f.tooOld), 2))
	}
	if len(f.otherFlux) > 0 {
		tasks = append(tasks, "change the Flux of "+rules.Abridge(inventory.Names(f.otherFlux), 2))
	}
	if len(f.removed) > 0 {
		tasks = append(tasks, "update "+rules.Count(len(f.removed), "manifest with a removed API", "manifests with removed APIs"))
	}
	if len(f.unserved) > 0 {
		tasks = append(tasks, "change the apiVersion of "+rules.Count(len(f.unserved), "Flux v2 object", "Flux v2 objects"))
	}
	if f.charts > 0 {
		tasks = append(tasks, "change how "+rules.Count(f.charts, "release names its chart", "releases name their charts"))
	}
	if f.alwaysTakesOver() {
		tasks = append(tasks, "accept that it always takes over existing objects")
	}
	return tasks
}

// objection says why a target is ruled out, by its strongest evidence.
func (e evidence) objection(f fit) string {
	needs := fmt.Sprintf("it needs Kubernetes %s, and ", f.Kubernetes)
	switch {
	case len(f.otherFlux) > 0:
		return fmt.Sprintf("the cluster %s runs Flux %s", f.otherFlux[0].Name, f.otherFlux[0].FluxVersion)
	case len(f.tooOld) > 0 && f.tooOld[0].Assumed:
		return needs + "the cluster runs " + e.repo.KubeVersionOf(f.tooOld[0])
	case len(f.tooOld) > 0:
		return needs + fmt.Sprintf("the cluster %s runs %s", f.tooOld[0].Name, e.repo.KubeVersionOf(f.tooOld[0]))
	case len(f.removed) > 0:
		o := slices.MinFunc(f.removed, func(a, b *inventory.Object) int { return removedIn(a) - removedIn(b) })
		return needs + fmt.Sprintf("%s has %s %s, which 1.%d removed", o.File(), o.ID.APIVersion, o.ID.Kind, removedIn(o))
	}
	return fmt.Sprintf("it does not serve the %s of %s", f.unserved[0].ID.APIVersion, f.unserved[0].File())
}

// advice says what speaks for a target where another is ruled out.
func (f fit) advice() string {
	if !f.isRuledOut() {
		return fmt.Sprintf("Flux %s is the newest that fits.", f.Name)
	}
	const closest = "No target fits yet. Flux %s, on Kubernetes %s or later, is the closest: %s first."
	return fmt.Sprintf(closest, f.Name, f.Kubernetes, strings.Join(f.tasks(), ", and "))
}

func (f fit) setting() string { return fmt.Sprintf("fluxVersion: %q", f.Name) }

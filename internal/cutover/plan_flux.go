package cutover

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/rules"
)

var ruleNoFlux = rules.Declare(rules.Rule{
	ID: "flux-not-ready", Severity: blocker, Scope: clusterScope,
	Title:  "Flux v2 cannot take the releases",
	Why:    "A controller is missing or down, or the cluster does not serve an API version that the checkout uses.",
	Remedy: "Install Flux v2 with `flux install`, or convert again with the --flux-version that is installed.",
})

var (
	ruleLockedOut = rules.Declare(rules.Rule{
		ID: "helm-controller-confined", Severity: blocker,
		Title: "helm-controller's flags keep it from a release",
		Why:   "The HelmRelease would never be Ready, and the hand-over would stop with the old controllers down.",
		Remedy: "For --no-cross-namespace-refs, convert each namespace by itself, with --select 'NAME/*' and --source-namespace NAME. " +
			"For --watch-label-selector, give the HelmRelease its shard's label. Otherwise let helm-controller watch all namespaces.",
	})
	ruleImpersonated = rules.Declare(rules.Rule{
		ID: "default-service-account", Severity: warning,
		Title:  "helm-controller upgrades a release with its namespace's account",
		Why:    "The operator used its own rights. An upgrade that lacks one fails partway.",
		Remedy: "Give that account rights to all objects of the release and to its Helm records, or set serviceAccountName.",
	})
)

func (p *plan) checkFlux() {
	p.requireFlux(p.deployments, "source-controller", "helm-controller")
	p.checkLockdown(p.deployments)
	p.checkFluxVersion()
}

func (p *plan) checkFluxVersion() {
	if warning, tooNew := p.facts.Flux.TooNew(fluxapi.Newest()); tooNew {
		p.add(warning)
	}
}

// target returns the Flux that will run a release: the installed one, else the one that the checkout names.
// If it names none, or one that does not fit the release and the cluster, it is the oldest that the cluster's APIs allow.
func (p *plan) target(rel *plannedRelease) fluxapi.Target {
	if installed, known := p.facts.Flux.Target(); known {
		return installed
	}
	target := fluxmodel.TargetOf(p.checkout.repo)
	fits := target.Serves(rel.origin.ID) && slices.Contains(p.facts.Server.APIs, target.APIVersion(fluxapi.HelmRelease))
	if oldest, ok := fluxapi.OldestServing(p.facts.Server.APIs); ok && (!fits || p.checkout.repo.Config.FluxVersion == "") {
		return oldest
	}
	return target
}

// requireFlux raises each of Flux v2's controllers that none of the Deployments runs.
func (c *command) requireFlux(deployments []*object, names ...string) {
	for _, name := range names {
		if len(available(deployments, name)) == 0 {
			c.raise(ruleNoFlux, "no Deployment of %s has an available pod", name)
		}
	}
}

// available returns the Deployments that have an available pod of one of Flux v2's controllers.
func available(deployments []*object, name string) (all []appsv1.Deployment) {
	hasImage := func(c corev1.Container) bool { return strings.Contains(path.Base(c.Image), name) }
	for _, o := range deployments {
		var d appsv1.Deployment
		up := kube.Decode(o, &d) == nil && d.Status.AvailableReplicas > 0
		if up && (d.Name == name || slices.ContainsFunc(d.Spec.Template.Spec.Containers, hasImage)) {
			all = append(all, d)
		}
	}
	return all
}

// lockdown is how a helm-controller is confined for multi-tenancy.
type lockdown struct {
	// watches is "" for all namespaces.
	watches, account string
	sameNamespace    bool
	// selector is the label selector of a shard, or "".
	selector string
}

func lockdownOf(d appsv1.Deployment) (l lockdown) {
	flags := daemon.Flags{}
	for _, c := range d.Spec.Template.Spec.Containers {
		maps.Copy(flags, daemon.Read(c).Flags)
	}
	l.sameNamespace, l.account = flags.Bool("no-cross-namespace-refs", false), flags.Last("default-service-account")
	l.selector = flags.Last("watch-label-selector")
	if !flags.Bool("watch-all-namespaces", true) {
		l.watches = d.Namespace
	}
	return l
}

// refuses says why this controller would not reconcile a release, or returns "".
func (l lockdown) refuses(rel *plannedRelease) string {
	if l.watches != "" && l.watches != rel.Namespace {
		return "it watches only the namespace " + l.watches
	}
	if selector, err := labels.Parse(l.selector); err == nil && !selector.Matches(labels.Set(rel.want.GetLabels())) {
		return "it watches only objects with the labels " + l.selector
	}
	if l.sameNamespace && rel.chartRef().Namespace != rel.Namespace {
		return fmt.Sprintf("it runs with --no-cross-namespace-refs, and the release refers to %s", rel.chartRef())
	}
	return ""
}

// checkLockdown takes the word of the most willing controller, as a cluster may run several.
func (p *plan) checkLockdown(deployments []*object) {
	var all []lockdown
	for _, d := range available(deployments, "helm-controller") {
		all = append(all, lockdownOf(d))
	}
	for _, rel := range p.unadopted() {
		willing := slices.IndexFunc(all, func(l lockdown) bool { return l.refuses(rel) == "" })
		switch {
		case willing >= 0 && all[willing].account != "" && rel.typed.Spec.ServiceAccountName == "":
			p.raiseAt(rel, ruleImpersonated, "it is upgraded as %s/%s", rel.Namespace, all[willing].account)
		case willing < 0 && len(all) > 0:
			p.raiseAt(rel, ruleLockedOut, "%s", all[0].refuses(rel))
		}
	}
}

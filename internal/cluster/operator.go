package cluster

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// Operator is a Helm Operator.
type Operator struct {
	Deployment *unstructured.Unstructured
	// DefaultHelm is "v2" or "v3": the Helm for a HelmRelease with no helmVersion.
	DefaultHelm string
	// Watches is the one namespace that it serves, or empty if it may serve any.
	Watches string
	// HelmV2 is true if Helm v2 is among its enabled versions.
	HelmV2 bool
	// TillerNamespace is where it looks for Tiller, or empty if an address or a variable decides.
	TillerNamespace string
}

func operatorOf(deployment *unstructured.Unstructured, c daemon.Container) Operator {
	versions := c.HelmVersions()
	o := Operator{
		Deployment: deployment, DefaultHelm: append(versions, "v2")[0], Watches: c.Flags.Value("allow-namespace"),
		HelmV2: len(versions) == 0 || slices.Contains(versions, "v2"),
	}
	switch {
	case c.Flags.Has("tiller-ip"):
	case c.Flags.Has("tiller-namespace"):
		o.TillerNamespace = c.Flags.Value("tiller-namespace")
	default:
		o.TillerNamespace = "kube-system"
	}
	return o
}

// MayCall reports whether the operator may use a Tiller.
func (o Operator) MayCall(t Tiller) bool {
	return t.Deployment != nil && (o.TillerNamespace == "" || o.TillerNamespace == t.Deployment.GetNamespace())
}

var ruleWaitsForTiller = rules.Declare(rules.Rule{
	ID: "operator-waits-for-tiller", Severity: report.Warning, Scope: report.ScopeCluster,
	Title:  "A Helm Operator will find no Tiller at its next start",
	Why:    "With Helm v2 enabled, it waits for Tiller before it does anything, also for releases on Helm v3.",
	Remedy: "If it has releases left, give it --enabled-helm-versions=v3, or keep a Tiller running.",
})

// CheckTiller returns a warning if the operator needs a Tiller to start, and may call none of these.
func (o Operator) CheckTiller(running []Tiller) (warning report.Finding, waits bool) {
	warning = ruleWaitsForTiller.At("", 0, "%s/%s has Helm v2 enabled", o.Deployment.GetNamespace(), o.Deployment.GetName())
	return warning, o.HelmV2 && !slices.ContainsFunc(running, o.MayCall)
}

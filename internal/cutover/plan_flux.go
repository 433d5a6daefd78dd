package cutover

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"

	"fluxmigrate/internal/rules"
)

var (
	ruleLockedOut = rules.Declare(rules.Rule{
		ID: "helm-controller-confined", Severity: blocker,
		Title: "helm-controller's flags keep it from a release",
		Why:   "The HelmRelease would never be Ready, and the hand-over would stop with the old controllers down.",
		Remedy: "For --no-cross-namespace-refs, convert each namespace by itself, with --select 'NAME/*' and --source-namespace NAME. " +
			"Otherwise let helm-controller watch all namespaces.",
	})
	ruleImpersonated = rules.Declare(rules.Rule{
		ID: "default-service-account", Severity: warning,
		Title:  "helm-controller upgrades a release with its namespace's account",
		Why:    "The operator used its own rights. An upgrade that lacks one fails partway.",
		Remedy: "Give that account rights to all objects of the release and to its Helm records, or set serviceAccountName.",
	})
)

// lockdown is how a helm-controller is confined for multi-tenancy.
type lockdown struct {
	// watches is "" for all namespaces.
	watches, account string
	sameNamespace    bool
}

func lockdownOf(deployment *object) (l lockdown) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.BoolVar(&l.sameNamespace, "no-cross-namespace-refs", false, "")
	flags.StringVar(&l.account, "default-service-account", "", "")
	everywhere := flags.Bool("watch-all-namespaces", true, "")
	var d appsv1.Deployment
	_ = decode(deployment, &d) // The server has checked it.
	for _, c := range d.Spec.Template.Spec.Containers {
		_ = flags.Parse(c.Args) // With a wrong flag it would not run.
	}
	if !*everywhere {
		l.watches = d.Namespace
	}
	return l
}

// refuses says why this controller would not reconcile an item, or returns "".
func (l lockdown) refuses(it *item) string {
	if l.watches != "" && l.watches != it.Namespace {
		return "it watches only the namespace " + l.watches
	}
	source := sourceOf(it.want, "spec", "chartRef")
	if it.spec.Spec.Chart != nil {
		source = sourceOf(it.want, "spec", "chart", "spec", "sourceRef")
	}
	if l.sameNamespace && source.Namespace != it.Namespace {
		return fmt.Sprintf("it runs with --no-cross-namespace-refs, and the release refers to %s", source)
	}
	return ""
}

// checkLockdown takes the word of the most willing controller, as a cluster may run several.
func (s *survey) checkLockdown(ctx context.Context) error {
	deployments, err := s.list(ctx, Ref{Group: "apps", Kind: "Deployment"}.groupKind())
	var all []lockdown
	for _, d := range deployments {
		if runs(d, "helm-controller") {
			all = append(all, lockdownOf(d))
		}
	}
	for _, it := range s.remaining() {
		willing := slices.IndexFunc(all, func(l lockdown) bool { return l.refuses(it) == "" })
		switch {
		case willing >= 0 && all[willing].account != "" && it.spec.Spec.ServiceAccountName == "":
			s.flag(it, ruleImpersonated, "it is upgraded as %s/%s", it.Namespace, all[willing].account)
		case willing < 0 && len(all) > 0:
			s.flag(it, ruleLockedOut, "%s", all[0].refuses(it))
		}
	}
	return err
}

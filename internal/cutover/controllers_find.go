package cutover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules"
)

var (
	ruleNoOperator = rules.Declare(rules.Rule{
		ID: "operator-not-found", Severity: blocker,
		Title:  "No Helm Operator was found for a legacy release",
		Why:    "One that runs unseen would uninstall the release when its legacy object is removed.",
		Remedy: "Name its Deployment with --operator NAMESPACE/NAME. If none runs, in the cluster or outside, pass --operator none.",
	})
	ruleNoApplier = rules.Declare(rules.Rule{
		ID: "fluxd-not-found", Severity: blocker,
		Title:  "A legacy object was applied by a fluxd that was not found",
		Why:    "One that runs unseen would bring the legacy object back.",
		Remedy: "Name its Deployment with --fluxd NAMESPACE/NAME. If none runs any more, pass --fluxd none.",
	})
	ruleOnePod = rules.Declare(rules.Rule{
		ID: "controllers-share-a-pod", Severity: blocker,
		Title:  "One Deployment runs fluxd and the Helm Operator",
		Why:    "They must start one after the other: an operator that runs while fluxd prunes a legacy object uninstalls its release.",
		Remedy: "Move the operator's container into a Deployment of its own first.",
	})
	ruleUnknownApplier = rules.Declare(rules.Rule{
		ID: "applier-unknown", Severity: warning,
		Title:  "Neither fluxd nor a Kustomization applies the legacy objects",
		Why:    "Whatever does would bring them back, and the operator and Flux v2 would then undo each other's upgrades.",
		Remedy: "Pause that pipeline until the merge.",
	})
)

type fluxd struct {
	deployment *object
	settings   *inventory.Daemon
}

func daemonOf(deployment *object) *inventory.Daemon {
	for _, o := range asRepository(deployment).Objects {
		d, _ := inventory.FromDeployment(o)
		return d
	}
	return nil
}

// named returns the Deployments that a flag names.
func (s *session) named(ctx context.Context, flag string, keys []string) (all []*object, err error) {
	for _, key := range keys {
		if key == "none" {
			continue
		}
		var o *object
		if namespace, name, _ := strings.Cut(key, "/"); namespace != "" && name != "" {
			if o, err = s.get(ctx, Ref{"apps", "Deployment", namespace, name}); err != nil {
				return nil, err
			}
		}
		if o == nil {
			return nil, fmt.Errorf("--%s %s names no Deployment; give NAMESPACE/NAME, or none", flag, key)
		}
		all = append(all, o)
	}
	return all, nil
}

// locate settles which paths the cluster syncs, and returns the fluxds that sync them. Other teams' are left alone.
func (s *session) locate(ctx context.Context, found cluster.Controllers, legacy []*object) ([]fluxd, error) {
	given, err := s.named(ctx, "fluxd", s.Fluxds)
	if err != nil {
		return nil, err
	}
	candidates := found.Fluxd
	if len(given) > 0 {
		candidates = given
	}
	var fluxds []fluxd
	var daemons []*inventory.Daemon
	for _, o := range candidates {
		if fluxds = append(fluxds, fluxd{o, daemonOf(o)}); fluxds[len(fluxds)-1].settings != nil {
			daemons = append(daemons, fluxds[len(fluxds)-1].settings)
		}
	}
	syncs, err := s.Checkout.MatchFluxds(daemons)
	if err != nil {
		return nil, err
	}
	var paths []string
	var ours []fluxd
	namespace := s.Checkout.Config.DefaultNamespace
	for _, sync := range syncs {
		paths, namespace = append(paths, sync.Paths...), cmp.Or(namespace, sync.Fluxd.Flag("k8s-default-namespace"))
		ours = append(ours, slices.DeleteFunc(slices.Clone(fluxds), func(f fluxd) bool { return f.settings == nil || f.settings != sync.Fluxd })...)
	}
	if len(given) > 0 || (len(ours) == 0 && slices.ContainsFunc(legacy, syncedByFluxd)) {
		ours = fluxds
	}
	j := s.journal
	if declared := s.Checkout.Config.Clusters; len(declared) == 1 && len(j.Paths) > 0 {
		if want := slices.Compact(slices.Sorted(slices.Values(s.Checkout.Clusters[0].Paths))); !j.Phase.open() {
			j.Paths = want
		} else if !slices.Equal(want, j.Paths) {
			return nil, fmt.Errorf("this hand-over began with the paths %s; pass those to --sync-path, or roll back", strings.Join(j.Paths, ", "))
		}
	}
	if len(j.Paths) == 0 {
		if len(paths) == 0 {
			if paths, err = s.otherPaths(ctx, legacy); err != nil {
				return nil, err
			}
		}
		j.Paths, j.DefaultNamespace = slices.Compact(slices.Sorted(slices.Values(paths))), namespace
	}
	return ours, nil
}

// otherPaths are those of the Kustomizations that apply the legacy objects, or else of the repository's only cluster.
func (s *session) otherPaths(ctx context.Context, legacy []*object) (paths []string, err error) {
	seen := map[Ref]bool{}
	for _, o := range legacy {
		if r, ok := applierOf(o); ok && !seen[r] {
			seen[r] = true
			k, err := s.get(ctx, r)
			if err != nil {
				return nil, err
			}
			if k != nil && s.Checkout.Tree.Exists(pathOf(text(k, "spec", "path"), s.Checkout.Tree)) {
				paths = append(paths, pathOf(text(k, "spec", "path"), s.Checkout.Tree))
			}
		}
	}
	if len(paths) > 0 {
		return paths, nil
	}
	if clusters := s.Checkout.Clusters; len(clusters) == 1 {
		return clusters[0].Paths, nil
	}
	return nil, fmt.Errorf("cannot tell which paths of %s this cluster syncs; run this in the converted checkout, and pass them to --sync-path", s.Checkout.Tree.Dir())
}

// enlistControllers adds to the journal whatever applies or acts on these legacy objects.
func (s *session) enlistControllers(ctx context.Context, found cluster.Controllers, fluxds []fluxd, legacy []*object) error {
	j := s.journal
	operators, err := s.named(ctx, "operator", s.Operators)
	if err != nil {
		return err
	}
	for _, o := range operators {
		j.enlist(o, roleOperator, "")
	}
	for _, f := range fluxds {
		j.enlist(f.deployment, roleFluxd, cmp.Or(f.settings.Flag("git-branch"), "master"))
	}
	seen := map[Ref]bool{}
	for _, o := range legacy {
		watched := len(s.Operators) > 0
		for _, operator := range found.Operators {
			if operator.Watches == "" || operator.Watches == o.GetNamespace() {
				j.enlist(operator.Deployment, roleOperator, "")
				watched = true
			}
		}
		// An operator that an earlier run was told of may be the one. One that is confined to another namespace is not.
		if !watched && len(j.with(roleOperator)) <= len(found.Operators) {
			s.raise(ruleNoOperator, "no Deployment is known to act on %s", refOf(o))
		}
		r, applied := applierOf(o)
		if applied && !seen[r] {
			seen[r] = true
			k, err := s.get(ctx, r)
			if err != nil {
				return err
			}
			if k != nil {
				j.enlist(k, roleKustomization, "")
			}
		}
		if !applied && syncedByFluxd(o) && len(fluxds)+len(s.Fluxds)+len(j.with(roleFluxd)) == 0 {
			s.raise(ruleNoApplier, "%s has fluxd's annotation", refOf(o))
		}
	}
	for _, c := range j.with(roleFluxd) {
		if slices.ContainsFunc(j.with(roleOperator), func(operator controller) bool { return operator.Ref == c.Ref }) {
			s.raise(ruleOnePod, "%s runs both", c.Ref)
		}
	}
	if len(legacy) > 0 && len(j.with(roleKustomization, roleFluxd)) == 0 {
		s.raise(ruleUnknownApplier, "nothing is stopped but the operator")
	}
	return nil
}

package cutover

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/charts/availability"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/fluxmodel/packing"
	"fluxmigrate/internal/manifest"
)

// chartOf returns the chart that source-controller is to fetch for a release whose source has been found.
func (p *plan) chartOf(rel *plannedRelease) fluxmodel.Chart {
	sourceSpec, _ := rel.source.Object["spec"].(map[string]any)
	c := fluxmodel.Chart{
		Kind: rel.source.GetKind(), URL: kube.Text(rel.source, "spec", "url"), Insecure: kube.IsTrue(rel.source, "spec", "insecure"),
		Packer: packing.SourceController(p.target(rel), sourceSpec),
	}
	if rel.chart == nil {
		return c
	}
	c.Name = fluxmodel.RootedPath(kube.Text(rel.chart, "spec", "chart"))
	c.FollowsCommits = kube.Text(rel.chart, "spec", "reconcileStrategy") == "Revision"
	if c.Kind != fluxapi.GitRepository {
		c.Version = cmp.Or(kube.Text(rel.chart, "spec", "version"), "*")
		return c
	}
	gitRef := manifest.Map()
	fields, _ := sourceSpec["ref"].(map[string]any)
	for key := range fields {
		manifest.Set(gitRef, key, manifest.String(kube.Text(rel.source, "spec", "ref", key)))
	}
	c.Ref = fluxmodel.GitRef(gitRef)
	return c
}

// checkChart blocks a release whose chart Flux v2 cannot get. No consent lifts that, and neither does a copy of the chart
// in --charts or in the release's record.
func (p *planner) checkChart(ctx context.Context, rel *plannedRelease, answers []charts.Answer) error {
	var private []string
	for _, a := range answers[1:] {
		source, err := p.findDependencySource(ctx, rel, a.Ref.URL)
		if err != nil {
			return err
		}
		if len(kube.SecretsOf(source)) > 0 {
			private = append(private, a.Ref.URL)
		}
	}
	use := availability.Use{
		Purpose: availability.HandingOver, Operator: p.plan.checkout.repo.OperatorOf(rel.origin),
		HasSecret: len(kube.SecretsOf(rel.source)) > 0 || cmp.Or(kube.Text(rel.source, "spec", "provider"), "generic") != "generic",
		Private:   func(url string) bool { return slices.Contains(private, url) },
	}
	for _, f := range use.Findings(answers) {
		f.File, f.Line = rel.origin.Position()
		f.Release, rel.blocked = rel.Key(), rel.blocked || f.Severity == blocker
		p.plan.add(f)
	}
	return nil
}

// findDependencySource returns the checkout's HelmRepository from which source-controller takes the credentials for a
// dependency, or nil. Nothing refers to it by name, and still it must be there with its Secrets before the chart is built.
func (p *planner) findDependencySource(ctx context.Context, rel *plannedRelease, url string) (*object, error) {
	if !packing.IsFetchable(url) {
		return nil, nil
	}
	for _, o := range p.plan.checkout.objects {
		if o.ID.Kind != fluxapi.HelmRepository || o.Namespace() != rel.source.GetNamespace() ||
			strings.TrimRight(manifest.Str(o.Read(), "spec", "url"), "/") != strings.TrimRight(url, "/") {
			continue
		}
		source, err := p.find(ctx, rel, refIn(o), false)
		for _, secret := range kube.SecretsOf(source) {
			if err == nil {
				_, err = p.find(ctx, rel, secret, false)
			}
		}
		return source, err
	}
	return nil, nil
}

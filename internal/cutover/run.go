package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/subset"
)

// Run hands the selected releases over, up to the merge. With Options.Revision it does what follows the merge.
func Run(ctx context.Context, live *cluster.Live, opts Options) (*Result, error) {
	if opts.Revision != "" {
		return locked(ctx, live, "run", opts, runMerged)
	}
	return locked(ctx, live, "run", opts, runToMerge)
}

// run carries out a plan that has no blocker, under the Lease. Each step passes over what an earlier run has done.
type run struct {
	*session
	plan *plan
}

func runToMerge(ctx context.Context, s *session) error {
	p, err := makePlan(ctx, s)
	if err != nil || (len(p.releases) == 0 && s.blocked() == nil) {
		return err
	}
	if err := s.confirm(); err != nil {
		return err
	}
	r := &run{s, p}
	return inOrder(ctx, r.begin, r.deleteEarlierAttempts, r.fetchCharts, r.convertEarly,
		r.stopControllers, r.catchUp, r.convertRest, r.mapStoredAPIs, r.adoptAll, r.finish)
}

// begin backs up, and saves the journal. The backup alone is enough to go back: it has the journal, and every release of the round.
func (r *run) begin(ctx context.Context) error {
	j := r.journal
	r.plan.addTo(j)
	if !slices.ContainsFunc(j.Releases, func(e *journal.Entry) bool { return e.State == journal.Pending }) {
		return r.enter(ctx, journal.HandingOver)
	}
	held := []*object{j.Object(r.Namespace)}
	var legacy, records []ref
	for _, rel := range r.plan.releases {
		for _, removed := range subset.Where(rel.Legacy, func(l ref) bool { return !slices.Contains(kube.RefsOf(rel.legacy), l) }) {
			kept, err := r.copyOf(ctx, removed)
			if err != nil {
				return err
			}
			if kept != nil {
				held = append(held, kept)
			}
		}
		legacy = append(legacy, kube.RefsOf(rel.legacy)...)
		records = append(records, r.plan.recordsToKeep(rel)...)
	}
	if err := r.backUp(ctx, slices.Concat(legacy, j.Refs(journal.AllRoles...), records), held...); err != nil {
		return err
	}
	return r.enter(ctx, journal.HandingOver)
}

// addTo puts the releases into a journal, with the objects that are created for them.
func (p *plan) addTo(j *journal.Journal) {
	for _, rel := range p.releases {
		if j.Entry(rel.Key()) == nil {
			j.Releases = append(j.Releases, rel.Entry)
		}
		for _, o := range rel.needs {
			j.Created = appendNew(j.Created, kube.RefOf(o))
		}
	}
}

// recordsToKeep names the records that the operator would go on from.
func (p *plan) recordsToKeep(rel *plannedRelease) (all []ref) {
	if rel.Tiller != nil {
		all = recordsOf(historyIn(p.helm2, rel.Helm, *rel.Tiller))
	}
	if rel.ConvertedFrom() == nil {
		all = append(all, recordsOf(historyIn(p.helm3, rel.Helm, helm3Store(rel.Entry)))...)
	}
	return all
}

func (r *run) stopControllers(ctx context.Context) error { return r.stop(ctx, journal.AllRoles...) }

// fetchCharts applies what the releases need, and waits for every chart. The old controllers still run, so a chart that
// cannot be fetched costs no time with nothing syncing.
func (r *run) fetchCharts(ctx context.Context) error {
	releases, applied := r.plan.unadopted(), map[ref]bool{}
	var needs []*object
	for _, rel := range releases {
		// A chart that comes before its source is tried again only after a while.
		for _, o := range slices.Backward(rel.needs) {
			if !applied[kube.RefOf(o)] {
				applied[kube.RefOf(o)] = true
				needs = append(needs, o)
			}
		}
	}
	if err := r.client.Apply(ctx, needs...); err != nil {
		return err
	}
	for _, rel := range releases {
		if err := r.awaitChart(ctx, rel); err != nil {
			return err
		}
	}
	err := r.client.Delete(ctx, subset.Where(r.journal.Created, isProbe)...)
	if err == nil && len(releases) > 0 {
		r.say("Flux v2 has fetched the charts of %s.", plural(len(releases), "release"))
	}
	return err
}

func (r *run) awaitChart(ctx context.Context, rel *plannedRelease) error {
	// A HelmRepository for OCI has no artifact of its own.
	if kube.Text(rel.source, "spec", "type") != "oci" {
		if _, err := r.client.AwaitArtifact(ctx, kube.RefOf(rel.source)); err != nil {
			return err
		}
	}
	if rel.chart == nil {
		return nil
	}
	fetched, err := r.client.AwaitArtifact(ctx, kube.RefOf(rel.chart))
	if err != nil {
		return err
	}
	return r.plan.checkFetched(rel, fetched)
}

// checkFetched refuses a version of the chart that the preview did not show.
func (p *plan) checkFetched(rel *plannedRelease, fetched string) error {
	fetched, _, _ = strings.Cut(fetched, "+")
	planned, _, _ := strings.Cut(rel.preview.version, "+")
	if planned == "" || strings.TrimPrefix(fetched, "v") == strings.TrimPrefix(planned, "v") || p.allows(rel.Key()) {
		return nil
	}
	return fmt.Errorf("version %s of the chart of %s was fetched, and the plan showed %s; "+
		"pin the version, pass --fetch-charts, or accept it with --allow %[2]s", fetched, rel.Key(), planned)
}

// finish comes only once every release is adopted.
func (r *run) finish(ctx context.Context) error {
	var adopted []*journal.Entry
	var forKubectl []*object
	for _, rel := range r.plan.releases {
		adopted = append(adopted, rel.Entry)
		// The others wait for `run --merged`, which keeps this run short.
		if hasNullValue(rel.want) && len(kube.KustomizationsOf(rel.legacy...)) == 0 {
			forKubectl = append(forKubectl, rel.want)
		}
	}
	if err := r.noteLastApplied(ctx, forKubectl); err != nil {
		return err
	}
	if err := r.removeLegacy(ctx, adopted); err != nil {
		return err
	}
	return r.conclude(ctx, journal.AwaitingMerge, r.plan.others)
}

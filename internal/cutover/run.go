package cutover

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/journal"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/storage"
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
	return inOrder(ctx, r.begin, r.checkUnchanged, r.convertStorage, r.deleteEarlierAttempts, r.fetchCharts, r.adoptAll, r.finish)
}

// begin backs up, puts the releases into the journal, and stops the old controllers.
func (r *run) begin(ctx context.Context) error {
	j := r.journal
	var legacy, records []ref
	var added []*journal.Entry
	for _, rel := range r.plan.releases {
		if j.Entry(rel.Key()) == nil {
			added = append(added, rel.Entry)
			legacy = append(legacy, rel.Legacy...)
			records = append(records, recordsOf(rel.history)...)
		}
	}
	if len(added) > 0 {
		if err := r.backUp(ctx, slices.Concat(legacy, j.Refs(journal.AllRoles...), records)); err != nil {
			return err
		}
		j.Releases = append(j.Releases, added...)
	}
	for _, rel := range r.plan.releases {
		for _, o := range rel.needs {
			j.Created = appendNew(j.Created, kube.RefOf(o))
		}
	}
	if err := r.enter(ctx, journal.HandingOver); err != nil {
		return err
	}
	return r.stop(ctx, journal.AllRoles...)
}

// checkUnchanged notices what the sync and the operator did between the plan and their stop.
func (r *run) checkUnchanged(ctx context.Context) error {
	legacy, err := r.client.List(ctx, cluster.LegacyKinds...)
	if err != nil {
		return err
	}
	for _, rel := range r.plan.releases {
		if rel.State != journal.Pending {
			continue
		}
		history, err := r.historyOf(ctx, rel.Entry, rel.ConvertedFrom())
		if err != nil {
			return err
		}
		if !rel.isAsPlanned(history, legacy) {
			return fmt.Errorf("the release or the legacy object of %s has changed since the plan was made; "+
				"the next run makes a new one", rel.Key())
		}
	}
	return nil
}

// isAsPlanned takes the release's records and all legacy objects, as they are now.
func (rel *plannedRelease) isAsPlanned(history *cluster.History, legacy []*object) bool {
	specs := func(all []*object) map[ref]any {
		own := map[ref]any{}
		for _, o := range all {
			if slices.Contains(rel.Legacy, kube.RefOf(o)) || legacyIdentity(o) == entryIdentity(rel.Entry) {
				own[kube.RefOf(o)] = o.Object["spec"]
			}
		}
		return own
	}
	was := rel.history.Latest()
	sameRevision := history != nil && history.Latest().Version == was.Version && history.Latest().Status == was.Status
	return sameRevision && reflect.DeepEqual(specs(rel.legacy), specs(legacy))
}

func (r *run) convertStorage(ctx context.Context) error {
	for _, opts := range r.plan.conversions() {
		if err := r.lease.Check(ctx); err != nil {
			return err
		}
		converted, err := storage.Convert(ctx, r.client.Live, opts)
		if err != nil {
			return err
		}
		if blockers := blockersOf(converted); len(blockers) > 0 {
			r.result.Findings = append(r.result.Findings, blockers...)
			return errBlocked
		}
		r.say("Converted the Helm v2 history of %s; Tiller's records are unchanged.", plural(len(opts.Names), "release"))
	}
	return nil
}

// fetchCharts applies what the releases need, and waits for every chart.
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
	err := r.client.Delete(ctx, filter(r.journal.Created, isProbe)...)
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
	for _, rel := range r.plan.releases {
		adopted = append(adopted, rel.Entry)
	}
	if err := r.removeLegacy(ctx, adopted); err != nil {
		return err
	}
	return r.conclude(ctx, journal.AwaitingMerge, r.plan.others)
}

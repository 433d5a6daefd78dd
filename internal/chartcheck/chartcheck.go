// Package chartcheck makes the report of `migrate charts check`: for each distinct chart of the selected releases, and
// each of its dependencies, whether Flux v2 can get it.
//
// For a legacy release it asks about the chart that a conversion would name, whether or not anything blocks that.
package chartcheck

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/charts"
	"fluxmigrate/internal/charts/availability"
	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/plan/releases"
	"fluxmigrate/internal/render"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// user is a release, with the chart that it needs.
type user struct {
	*inventory.Object
	chart fluxmodel.Chart
	availability.Use
}

// Run checks the charts. With --fetch-charts it asks their servers, and calls progress after each distinct chart.
func Run(repo *inventory.Repository, progress func(done, total int)) (*report.Report, error) {
	users := usersIn(repo)
	answers, err := ask(repo, users, progress)
	if err != nil {
		return nil, err
	}
	target := fluxmodel.TargetOf(repo)
	r := &report.Report{Command: report.ChartsCheck, Target: &report.Target{Flux: target.Name, Kubernetes: target.Kubernetes}}
	rows := table{}
	for i, u := range users {
		settled := u.settle(answers[i])
		row := u.row(repo, settled)
		r.Releases, r.Findings = append(r.Releases, row), append(r.Findings, row.Findings...)
		rows.add(u.Key(), settled)
	}
	r.Charts = rows.sorted()
	// A file that was not read may hold a release.
	isUnread := func(f report.Finding) bool { return inventory.IsUnread(f) && repo.Selects(f.File) }
	r.Findings = append(r.Findings, subset.Where(repo.Findings, isUnread)...)
	if repo.Config.ChartCache == "" {
		r.Unseen = []string{"Chart repositories, registries and Git remotes; add `--fetch-charts`."}
	}
	r.Findings = releases.Unique(r.Findings)
	return r, nil
}

func ask(repo *inventory.Repository, users []user, progress func(done, total int)) ([][]charts.Answer, error) {
	wanted := make([]fluxmodel.Chart, len(users))
	for i, u := range users {
		wanted[i] = u.chart
	}
	return render.CheckCharts(repo, wanted, progress)
}

// OfMigrated returns the findings about the chart of each of some Flux v2 releases, as grave as they were before its conversion.
func OfMigrated(repo *inventory.Repository, migrated []*inventory.Object) ([][]report.Finding, error) {
	objects, users := newSources(repo), make([]user, len(migrated))
	for i, o := range migrated {
		users[i] = user{Object: o, Use: availability.Use{Operator: repo.OperatorOf(o)}}
		if repo.Config.Inspecting {
			users[i].Purpose = availability.Inspecting
		}
		objects.resolve(&users[i])
	}
	answers, err := ask(repo, users, nil)
	findings := make([][]report.Finding, len(answers))
	for i, own := range answers {
		findings[i] = users[i].row(repo, users[i].settle(own)).Findings
	}
	return findings, err
}

// usersIn leaves out the releases of Flux v1 itself, which Flux v2 never takes over.
func usersIn(repo *inventory.Repository) (users []user) {
	objects := newSources(repo)
	for _, o := range slices.Concat(releases.Legacy(repo), objects.releases) {
		if !repo.WithinPaths(o) || !repo.MatchesSelect(o) || !repo.IsForAny(o.Clusters) || inventory.IsFluxV1(o) {
			continue
		}
		u := user{Object: o, Use: availability.Use{Purpose: availability.Inspecting, Operator: repo.OperatorOf(o)}}
		if fluxapi.IsLegacy(o.ID) {
			u.chart = render.ConvertedChart(repo, o)
			u.HasSecret = u.chart.Secret.Name != ""
		} else {
			u.Purpose = availability.HandingOver // No conversion will correct its source.
			objects.resolve(&u)
		}
		users = append(users, u)
	}
	slices.SortStableFunc(users, func(a, b user) int {
		return cmp.Or(cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.ID.Name, b.ID.Name))
	})
	return users
}

// settle also knows, with no server asked, that a chart needs the credentials that the operator had for it.
func (u user) settle(answers []charts.Answer) (settled []charts.Answer) {
	for _, a := range answers {
		a = u.Settle(a)
		if a.State == charts.NotChecked && !a.Asked && a.Submodule == "" && fluxapi.IsLegacy(u.ID) && u.HasCredentials(a) {
			a.State, a.Detail = charts.NeedsAccess, "the operator has credentials for it, which Flux v2 needs in a Secret"
		}
		settled = append(settled, a)
	}
	return settled
}

// row calls a release ready only if all that it needs is known to be available.
func (u user) row(repo *inventory.Repository, answers []charts.Answer) report.Release {
	row := releases.Row(u.Object)
	row.HelmName, row.Status = verify.HelmName(repo, u.Object), report.Ready
	findings := u.Findings(answers)
	if u.chart.Kind == fluxapi.HelmRepository && u.chart.Name != "" { // The server may have what source-controller does not ask for.
		for _, fault := range releases.LookupFaults(fluxmodel.TargetOf(repo), u.chart.Name, u.chart.Version) {
			findings = append(findings, fault.Rule.At("", 0, "%s", fault.Message))
		}
	}
	for _, f := range findings {
		f.File, f.Line = render.ChartPosition(u.Object)
		f.Release = u.Key()
		row.Findings = append(row.Findings, f)
	}
	switch {
	case rules.Blocks(row.Findings):
		row.Status = report.Blocked
	case len(row.Findings) > 0, slices.ContainsFunc(answers, func(a charts.Answer) bool { return a.State != charts.Available }):
		row.Status = report.Check
	}
	return row
}

// table has a row for each distinct chart and answer. Two releases may have other credentials for one chart.
type table map[rowKey]*report.Chart

type rowKey struct {
	source, name, version, of string
	state                     charts.State
}

func (t table) add(release string, answers []charts.Answer) {
	of := ""
	for _, a := range answers {
		row := report.Chart{
			Name: a.Ref.Name, Version: cmp.Or(a.Ref.Version, a.Ref.Revision), DependencyOf: of,
			URL: rules.RedactURL(strings.TrimRight(a.Ref.URL, "/")), State: string(a.State),
			Detail: rules.RedactURL(availability.Describe(a)), MovedTo: a.MovedTo,
		}
		key := rowKey{repourl.Git(a.Ref.URL), row.Name, strings.TrimPrefix(row.Version, "refs/heads/"), of, a.State}
		t[key] = cmp.Or(t[key], &row)
		if n := len(t[key].Releases); n == 0 || t[key].Releases[n-1] != release { // They come in order.
			t[key].Releases = append(t[key].Releases, release)
		}
		of = cmp.Or(of, strings.TrimSpace(row.Name+" "+row.Version))
	}
}

// sorted puts the most urgent first.
func (t table) sorted() []report.Chart {
	urgency := []charts.State{charts.Gone, charts.Moved, charts.NeedsAccess, charts.NotChecked, charts.Available}
	rank := func(c report.Chart) int { return slices.Index(urgency, charts.State(c.State)) }
	var rows []report.Chart
	for _, row := range t {
		rows = append(rows, *row)
	}
	slices.SortFunc(rows, func(a, b report.Chart) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.URL, b.URL), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version),
			cmp.Compare(a.DependencyOf, b.DependencyOf), slices.Compare(a.Releases, b.Releases))
	})
	return rows
}

//go:build corpus

package convert_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/convert"
	"fluxmigrate/inspect"
	"fluxmigrate/internal/audit"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

func planWithOtherURL(t *testing.T, dir string) (before, after *inventory.Repository, r *report.Report) {
	t.Helper()
	inv, err := inspect.Load([]string{dir}, inspect.Options{Root: dir, GitURL: "ssh://git@git.example.org/unrelated/config"})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := convert.NewPlan(inv, convert.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return inventory.Unwrap((*inventory.Handle)(inv)), inventory.Unwrap((*inventory.Handle)(plan.Result())), plan.Report()
}

// TestVerifyCorpus judges each conversion as the converter's and as one done by hand.
func TestVerifyCorpus(t *testing.T) {
	trees, _ := filepath.Glob(filepath.Join(os.Getenv("MIGRATE_CORPUS"), "corpus", "*"))
	cases, _ := filepath.Glob(filepath.Join(os.Getenv("MIGRATE_CORPUS"), "cases", "*", "input"))
	if len(trees) == 0 || len(cases) == 0 {
		t.Fatal("set MIGRATE_CORPUS to a folder with corpus/ and cases/")
	}
	for _, dir := range append(trees, cases...) {
		if filepath.Ext(dir) == ".md" {
			continue
		}
		before, after, plan := planWithOtherURL(t, dir)
		for _, plan := range []*report.Report{plan, nil} {
			r, err := audit.Run(before, after, plan)
			if err != nil {
				t.Fatal(err)
			}
			for _, f := range r.Findings {
				if f.Severity == report.Blocker || f.Rule == "default-accepted" {
					t.Errorf("%s: %s:%d %s: %s", dir, f.File, f.Line, f.Release, f.Message)
				}
			}
		}
	}
}

func TestChartInRepositoryCorpus(t *testing.T) {
	before, after, r := planWithOtherURL(t, filepath.Join(os.Getenv("MIGRATE_CORPUS"), "cases", "chart-in-repository", "input"))
	for _, want := range []struct {
		release, rule, says string
		found               bool
	}{
		{"jobs/queue", "chart-version-pinned", "metadata.labels.chart", true},
		{"jobs/queue", "immutable-heritage", "volumeClaimTemplates", true},
		{"jobs/queue", "helm-2-storage", "", true},
		{"jobs/portal", "helm-2-storage", "", true},
		{"jobs/portal", "", "git.example.org/unrelated/config", true},
		{"jobs/portal", "chart-version-", "", false},
		{"jobs/portal", "immutable-heritage", "", false},
	} {
		if slices.ContainsFunc(r.Findings, func(f report.Finding) bool {
			return f.Release == want.release && strings.HasPrefix(f.Rule, want.rule) && strings.Contains(f.Message, want.says)
		}) != want.found {
			t.Errorf("want %+v", want)
		}
	}
	var got []string
	for _, p := range verify.Converted(before, after).Pairs {
		if p.After.Chart.FollowsCommits {
			got = append(got, p.After.Name+" "+p.After.Chart.Name)
		}
	}
	if want := []string{"jobs-portal charts/portal", "jobs-queue charts/queue"}; !slices.Equal(got, want) {
		t.Errorf("the releases that follow commits are %q, want %q", got, want)
	}
	inCharts := func(file string) bool { return strings.HasPrefix(file, "charts/") }
	if slices.ContainsFunc(r.Changes, func(c report.Change) bool { return inCharts(c.File) }) ||
		slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return inCharts(f.File) }) {
		t.Error("a file under charts/ is changed or reported")
	}
}

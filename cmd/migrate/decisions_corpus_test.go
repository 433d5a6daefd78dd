//go:build corpus

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"fluxmigrate/report"
)

func TestDecisionsCorpus(t *testing.T) {
	for _, name := range []string{"cnp-flux-config", "bjw-s", "billimek-v1"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(filepath.Join(os.Getenv("MIGRATE_CORPUS"), "corpus", name))))
			r := readinessOf(t, "migrate", dir)
			convertible, noLook := 0, 0
			isOwn := func(f report.Finding) bool { return f.Severity != report.Note && f.Scope == report.ScopeRelease }
			for _, release := range r.Releases {
				if release.Status == report.Ready || release.Status == report.Check {
					convertible++
					if !slices.ContainsFunc(release.Findings, isOwn) {
						noLook++
					}
				}
			}
			lines := bytes.Count(runReporting(t, "migrate", dir, "inspect"), []byte("\n"))
			t.Logf("%d of %d need no look, with %d decisions and %d lines", noLook, convertible, len(r.Decisions), lines)
			if convertible == 0 || noLook*100 < convertible*75 || len(r.Decisions) > 12 || lines > 60 {
				t.Error("want at least 75%, with at most 12 decisions and 60 lines")
			}
			if earlier := os.Getenv("MIGRATE_EARLIER"); earlier != "" {
				keepsFindings(t, readinessOf(t, earlier, dir), r)
			} else {
				t.Log("MIGRATE_EARLIER names no earlier program, so the findings are not compared with its")
			}
		})
	}
}

// keepsFindings checks that each finding is still there, at its place and with its severity, and each release keeps its status.
func keepsFindings(t *testing.T, before, now readiness) {
	t.Helper()
	identify := func(f report.Finding) report.Finding {
		return report.Finding{Rule: f.Rule, Severity: f.Severity, File: f.File, Line: f.Line, Release: f.Release}
	}
	left := map[report.Finding]int{}
	for _, f := range now.Findings {
		left[identify(f)]++
	}
	for _, f := range before.Findings {
		if left[identify(f)]--; left[identify(f)] < 0 {
			t.Errorf("dropped or lowered: %+v", f)
		}
	}
	if !slices.EqualFunc(before.Releases, now.Releases, func(a, b report.Release) bool { return a.Name == b.Name && a.Status == b.Status }) {
		t.Error("the releases or their statuses differ")
	}
	t.Logf("the earlier program has %d findings, and this one %d", len(before.Findings), len(now.Findings))
}

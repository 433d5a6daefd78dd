package audit

import (
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

const (
	legacy = `apiVersion: helm.fluxcd.io/v1
kind: HelmRelease
metadata: {name: db, namespace: shop}
spec:
  chart: {repository: "https://charts.example", name: db, version: 1.0.0}
`
	migrated = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: db, namespace: shop}
spec:
  interval: 5m
  releaseName: shop-db
  maxHistory: 10
  chart: {spec: {chart: db, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}
  install: {disableWait: true, disableTakeOwnership: true}
  upgrade: {disableWait: true, crds: Skip}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: shop}
spec: {url: "https://charts.example"}
`
)

func run(t *testing.T, options config.Config, later string, plan *report.Report) *report.Report {
	t.Helper()
	file := func(text string) *tree.Tree { return tree.InMemory(map[string][]byte{"db.yaml": []byte(text)}, nil) }
	before, err := inventory.New(file(legacy), options, []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	r, err := Run(before, before.Later(file(later)), plan)
	if err != nil {
		t.Fatal(err)
	}
	if len(r.Releases) != 1 || r.Releases[0].HelmName != "shop-db" {
		t.Fatalf("the releases are %+v", r.Releases)
	}
	return r
}

func TestVerdicts(t *testing.T) {
	const history = "  maxHistory: 10\n"
	for name, c := range map[string]struct {
		old, replacement, defaults string
		want                       rulestest.Want
		status                     report.Status
	}{
		"the same":         {"", "", "", rulestest.Raises("not-rendered"), report.Ready},
		"later default":    {"", "", "", rulestest.Raises("default-matters-later").Saying("server-side apply"), report.Ready},
		"other name":       {"shop-db", "db", "", rulestest.Raises("identity-differs"), report.Blocked},
		"unknown source":   {"HelmRepository", "Bucket", "", rulestest.Raises("chart-differs").Saying("is Bucket"), report.Blocked},
		"default":          {history, "", "", rulestest.Raises("default-differs"), report.Blocked},
		"accepted default": {history, "", config.FluxDefaults, rulestest.Raises("default-accepted"), report.Check},
		"chosen setting":   {history, "  maxHistory: 3\n", config.FluxDefaults, rulestest.Raises("behaviour-differs"), report.Blocked},
	} {
		t.Run(name, func(t *testing.T) {
			r := run(t, config.Config{Defaults: c.defaults}, strings.ReplaceAll(migrated, c.old, c.replacement), nil)
			c.want.Check(t, r.Releases[0].Findings)
			if got := r.Releases[0]; got.Status != c.status || got.Verification.Same != (c.status == report.Ready) {
				t.Errorf("the release is %s, with %+v", got.Status, got.Verification)
			}
		})
	}
}

func TestThePlansReasonsAreRepeated(t *testing.T) {
	blocker := report.Finding{Rule: "not-equivalent", Severity: report.Blocker, Release: "shop/db"}
	r := run(t, config.Config{}, legacy, &report.Report{Findings: []report.Finding{blocker}})
	rulestest.Raises("not-converted").Saying("blocked by not-equivalent").Check(t, r.Findings)
	if r.Findings[0].Rule != blocker.Rule || r.Releases[0].Status != report.Blocked {
		t.Errorf("the release is %s, with %+v", r.Releases[0].Status, r.Findings)
	}
}

package config

import (
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestAFileOfTheFirstReleaseOpensWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/first-release.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := Config{
		FluxVersion: "2.3", Defaults: FluxDefaults, ChartStyle: Inline, SourceNamespace: "sources", SourcesDir: "base/sources",
		Select: []string{"shop/*", "cart"}, Exclude: []string{"docs/**"}, KubeVersion: "1.29",
		KeepHeritage: true, LocalizeValues: true, NoNewLegacy: true, Images: true, Sync: true, RemoveFluxV1: true,
		GitURL: "ssh://git@git.example.com/shop/config", GitBranch: "live", GitChartsPath: "helm", GitDefaultRef: "trunk",
		GitSecret: "deploy-key", HelmVersion: "v3", DefaultNamespace: "shop",
		Interval: 90 * time.Second, GitPollInterval: 2 * time.Minute, GitTimeout: 45 * time.Second,
		Clusters: []Cluster{
			{Name: "production", Paths: []string{"base", "clusters/production"}, Line: 28},
			{Name: "staging", Paths: []string{"base", "clusters/staging"}, Line: 30},
		},
		Accept: []Acceptance{{
			Rule: "chart-follows-commits", Reason: "the chart's repository holds nothing else",
			Releases: []string{"shop/*"}, Files: []string{"base/**"}, Line: 33,
		}},
		ImagePaths: []ImagePaths{{"example.com", "Runner", []string{"spec.program"}}},
	}
	got, err := parse(string(text))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

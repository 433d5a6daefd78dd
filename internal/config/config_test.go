package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/manifest"
)

func parse(text string) (Config, error) { return Parse(manifest.Parse(FileName, []byte(text))) }

func TestParse(t *testing.T) {
	for text, want := range map[string]Config{
		"":                                     {},
		"version: 1\ninterval:":                {},
		"fluxVersion: 2.0":                     {FluxVersion: "2.0"},
		"flux-version: '2.3'":                  {FluxVersion: "2.3"},
		"\ufeffgitURL: x\r\ninterval: 90s\r\n": {GitURL: "x", Interval: 90 * time.Second},
		"images: yes\nsync: false":             {Images: true},
		"select: shop/*\nexclude: [a, b/**]":   {Select: []string{"shop/*"}, Exclude: []string{"a", "b/**"}},
		"clusters: {prod: [a, b], test: c}": {
			Clusters: []Cluster{{Name: "prod", Paths: []string{"a", "b"}, Line: 1}, {Name: "test", Paths: []string{"c"}, Line: 1}},
		},
		"clusters:\n- envs/{env}\n- {name: prod, prune: no, kube-version: 1.20, fluxdArgs: []}": {Clusters: []Cluster{
			{Paths: []string{"envs/{env}"}, Line: 2},
			{Name: "prod", Prune: new(false), KubeVersion: "1.20", FluxdArgs: []string{}, Line: 3},
		}},
		"clusters: [{name: prod, paths: [a]}]": {Clusters: []Cluster{{Name: "prod", Paths: []string{"a"}, Line: 1}}},
		"imagePaths: [{group: g, kind: K, paths: spec.image}]": {
			ImagePaths: []ImagePaths{{"g", "K", []string{"spec.image"}}},
		},
		"accept:\n- {rule: r, reason: why, release: a, files: [b]}": {
			Accept: []Acceptance{{Rule: "r", Reason: "why", Releases: []string{"a"}, Files: []string{"b"}, Line: 2}},
		},
	} {
		got, err := parse(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestParseNamesTheLineAndTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"[a]":                                  ":1: the file must be a mapping",
		"version: 2":                           `:1: version "2" is not known to this migrate, which reads version 1`,
		"gitURL: a\ngit-url: b":                ":2: git-url is set twice",
		"sync: true\nchartStile: inline":       `:2: "chartStile" is not an option (did you mean "chartStyle"?)`,
		"defaults: none":                       `"none" is not one of preserve, flux`,
		"images: maybe":                        "give true or false",
		"interval: 5":                          `"5" is not a duration`,
		"interval: -5m":                        "is negative",
		"gitBranch: [a]":                       "give one value",
		"sourcesDir: a/../../b":                "is outside the repository",
		"sourceNamespace: Flux":                "cannot be a namespace",
		"exclude: '[a'":                        "is not a valid pattern",
		"clusters: {prod: []}":                 "clusters: give a list",
		"clusters: [{name: a, path: b}]":       `"path" is not a key of a cluster`,
		"imagePaths: [{group: g/v1, kind: K}]": "imagePaths: give a list",
		"accept: [{rule: r}]":                  "has no reason",
		"accept: [{rule: r, reason: x, releases: []}]": "is not a list of patterns",

		"clusters: [prod]":                                "clusters: give a list",
		"clusters:\n- name: a\n  brunch: b":               `:3: clusters: "brunch" is not a key of a cluster (did you mean "branch"?)`,
		"clusters: {a: {prune: maybe}}":                   "prune: give true or false",
		"clusters: {a: {fluxVersion: 1.25}}":              "is not a supported Flux version",
		"clusters: {a: {fluxdArgs: [sops]}}":              "write each as --flag or --flag=value",
		"clusters: {a: {fluxdArgs: [--git-branch=b]}}":    "has a key of its own; use branch",
		"clusters: {a: {fluxdArgs: [--sync-interval=5]}}": `"5" is not a duration`,
		// No repository may send a run to the network or outside itself.
		"chartCache: /tmp":    "is not an option",
		"checkRegistry: true": "is not an option",
		"tags: /etc/tags":     "is not an option",
	} {
		_, err := parse(text)
		if err == nil || !strings.HasPrefix(err.Error(), FileName) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestFlagsWinOverTheFile(t *testing.T) {
	file := Config{
		FluxVersion: "2.3", GitBranch: "main", Images: true, Interval: time.Minute, GitTimeout: time.Second,
		Select: []string{"a"}, Exclude: []string{"b"}, Clusters: []Cluster{{Name: "prod", Paths: []string{"prod"}}},
		Accept: []Acceptance{{Rule: "r"}}, ImagePaths: []ImagePaths{{Kind: "K"}}, Values: map[string]Values{"url": {}},
		ChartsDir: "charts", ChartCache: "cache", Inspecting: true, TagsFile: "tags", CheckRegistry: true,
	}
	flags := Config{FluxVersion: "2.4", Sync: true, Interval: time.Hour, Select: []string{"c"}, Exclude: []string{}}
	flags.SetSyncPaths([]string{"site"})

	want := file
	want.FluxVersion, want.Sync, want.Interval, want.Select = "2.4", true, time.Hour, []string{"c"}
	want.Clusters = []Cluster{{Name: "default", Paths: []string{"site"}}}
	got, err := flags.Over(file)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}

	if _, err := (Config{HelmVersion: "v4"}).Over(file); err == nil || !strings.HasPrefix(err.Error(), "--helm-version: ") {
		t.Errorf("a wrong flag gives %v", err)
	}
}

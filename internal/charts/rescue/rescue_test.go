package rescue

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/anypb"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	helmrelease "helm.sh/helm/v3/pkg/release"
	hapichart "k8s.io/helm/pkg/proto/hapi/chart"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tiller/tillertest"
	"fluxmigrate/report"
)

var reportOptions = report.Options{Format: report.Text, Verbose: true}

const secret = "hunter2-hunter2"

// umbrella has the chart store twice under aliases, and metrics if a release turns that on.
var umbrella = plainChart("shop", "1.0.0").with(files{
	"Chart.yaml": `{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [
  {name: store, alias: orders, version: ^2.0.0, repository: "https://gone.example"},
  {name: store, alias: carts, version: ^2.0.0, repository: "https://gone.example"},
  {name: metrics, version: 0.5.0, repository: "https://gone.example", condition: metrics.enabled}]}`,
	"Chart.lock": `{digest: "sha256:0", generated: "2020-01-02T03:04:05Z", dependencies: [
  {name: store, version: 2.1.0, repository: "https://gone.example"},
  {name: store, version: 2.1.0, repository: "https://gone.example"},
  {name: metrics, version: 0.5.0, repository: "https://gone.example"}]}`,
	"values.yaml": "{size: 1, orders: {size: 5}, metrics: {enabled: false}}",
}).with(plainChart("store", "2.1.0").below("charts/store")).with(plainChart("metrics", "0.5.0").below("charts/metrics"))

func TestHelm3SubchartsComeFromElsewhereOrAreNamed(t *testing.T) {
	r := newRecords(t)
	r.install("eu", umbrella, "carts: {size: 9}")

	bare := r.rescue(Options{})
	equal(t, "archives without the subcharts", len(bare.Charts), 0)
	expect(t, bare.Findings, rulestest.Raises("rescue-incomplete").Saying(`store 2.1.0 \(as carts\) from https://gone.example`))

	stores := plainChart("store", "2.1.0").below("a").with(plainChart("store", "2.9.0").below("newer"))
	partly := r.rescue(Options{Library: library(t, stores)})
	equal(t, "the subcharts at the lock file's version", subcharts(only(t, partly)), "store 2.1.0")
	expect(t, partly.Findings, rulestest.Raises("rescue-subchart-left-out").Saying("without metrics"))

	whole := r.rescue(Options{Library: library(t, umbrella)})
	equal(t, "the subcharts of the original", subcharts(only(t, whole)), "metrics 0.5.0, store 2.1.0")

	other := r.rescue(Options{Library: library(t, plainChart("store", "2.1.0").with(files{"templates/map.yaml": ""}))})
	equal(t, "archives with another subchart", len(other.Charts), 0)
	expect(t, other.Findings, rulestest.Raises("rescue-differs").Saying("ConfigMap eu-.* is not rendered.*not written"))
}

func TestReleasesWithOtherSubchartsTurnedOnShareAnArchive(t *testing.T) {
	r := newRecords(t)
	r.install("eu", umbrella, "global: {token: "+secret+"}")
	r.install("us", umbrella, "metrics: {enabled: true}")
	found := library(t, plainChart("store", "2.1.0").below("a").with(plainChart("metrics", "0.5.0").below("b")))

	both, one := r.rescue(Options{Library: found}), r.rescue(Options{Library: found, Names: []string{"shop/eu"}})
	equal(t, "the subcharts", subcharts(only(t, both)), "metrics 0.5.0, store 2.1.0")
	lacks(t, only(t, both), secret)
	equal(t, "the digest for one release", one.Charts[0].Digest, both.Charts[0].Digest)
}

// A chart may read the defaults of a subchart that is turned off, and have keys called global that are no globals.
func TestAChartKeepsItsOwnDefaults(t *testing.T) {
	shop := umbrella.with(files{
		"values.yaml": "{global: {zone: a}, metrics: {enabled: false, size: 1}, alerts: {global: {}}, " +
			"scrape: {global: {zone: b}}}",
		"charts/metrics/values.yaml": "{enabled: false, size: 1, resources: {}, global: {own: 1}}",
		"templates/own.yaml": `{kind: ConfigMap, metadata: {name: own}, data: ` +
			`{{ dict "a" .Values.alerts "s" .Values.scrape "m" .Values.metrics.size | toJson }}}`,
	})
	r := newRecords(t)
	r.install("eu", shop, "")
	r.install("us", shop, "metrics: {enabled: true}")
	// Helm before 3.13 stored a release's globals in the sections of the subcharts.
	r.install("asia", shop, "{metrics: {enabled: true}, global: {token: "+secret+"}}")
	r.edit("asia", func(stored *helmrelease.Release) { tableAt(stored.Chart.Values, "orders", globals)["token"] = secret })

	c := only(t, r.rescue(Options{Library: library(t, shop)}))
	equal(t, "the defaults of metrics", fmt.Sprint(c.Values["metrics"]), "map[enabled:false size:1]")
	lacks(t, c, secret)
}

func TestASubchartThatNoListNamesIsMissed(t *testing.T) {
	r := newRecords(t)
	r.install("eu", plainChart("shop", "1.0.0").with(plainChart("store", "2.1.0").below("charts/store")), "")
	expect(t, r.rescue(Options{}).Findings, rulestest.Raises("rescue-incomplete").Saying("the subchart store"))

	// A post-renderer drops the comments that name each object's template.
	r.edit("eu", func(stored *helmrelease.Release) {
		stored.Manifest = strings.ReplaceAll(stored.Manifest, "# Source:", "#")
	})
	equal(t, "archives", len(r.rescue(Options{}).Charts), 0)
}

// tillerRecord is the umbrella as Helm 2's client sent it: with aliases for names, and without what is turned off.
func tillerRecord(name string, withMetrics bool) *hapi.Release {
	stored := func(name, version string) *hapichart.Chart {
		return &hapichart.Chart{
			Metadata: &hapichart.Metadata{Name: name, Version: version}, Values: &hapichart.Config{Raw: "# The size.\nsize: 1\n"},
			Templates: []*hapichart.Template{{Name: "templates/map.yaml", Data: []byte(plainChart("", "")["templates/map.yaml"])}},
		}
	}
	object := func(chart string, size int) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s-%s}, data: {size: \"%d\"}}\n", name, chart, size)
	}
	r := tillertest.Revision("shop", name, 1, hapi.Status_DEPLOYED)
	r.Chart, r.Config.Raw = stored("shop", "1.0.0"), "password: "+secret
	r.Manifest = object("shop", 1) + object("orders", 5) + object("carts", 1)
	r.Chart.Values.Raw = "{size: 1, orders: {size: 5, global: {}}, carts: {size: 1, global: {}}, metrics: {enabled: false}}"
	r.Chart.Dependencies = []*hapichart.Chart{stored("orders", "2.1.0"), stored("carts", "2.1.0")}
	logo := &anypb.Any{TypeUrl: "logo.png", Value: []byte{0x89, 0, 0xff}}
	r.Chart.Files = []*anypb.Any{logo, {TypeUrl: "requirements.yaml", Value: []byte(`dependencies:
  - {name: store, alias: orders, version: ^2.0.0}
  - {name: store, alias: carts, version: ^2.0.0}
  - {name: metrics, version: 0.5.0, condition: metrics.enabled}`)}}
	if withMetrics {
		r.Chart.Values.Raw = strings.Replace(r.Chart.Values.Raw, "enabled: false", "enabled: false, size: 1, global: {}", 1)
		r.Chart.Dependencies = append(r.Chart.Dependencies, stored("metrics", "0.5.0"))
		r.Config.Raw, r.Manifest = "metrics: {enabled: true}", r.Manifest+object("metrics", 1)
	}
	return r
}

func TestTillersRecordsGiveTheSubchartsBack(t *testing.T) {
	r := newRecords(t)
	r.others = append(r.others, tillertest.ConfigMap("kube-system", tillerRecord("eu", false)))
	alone := r.rescue(Options{})
	c := only(t, alone)
	equal(t, "the subcharts", subcharts(c), "store 2.1.0")
	equal(t, "a binary file", string(fileOf(c.Files, "logo.png")), "\x89\x00\xff")
	equal(t, "a subchart's values.yaml", string(valuesText(c.Dependencies()[0])), "# The size.\nsize: 1\n")
	equal(t, "what is left out", fmt.Sprint(alone.Charts[0].LeftOut), "[metrics]")
	lacks(t, c, secret)

	r.others = append(r.others, tillertest.Secret("team", tillerRecord("us", true)))
	equal(t, "the subcharts of both releases", subcharts(only(t, r.rescue(Options{}))), "metrics 0.5.0, store 2.1.0")
	equal(t, "the subcharts for one of them", subcharts(only(t, r.rescue(Options{Names: []string{"eu"}}))), "metrics 0.5.0, store 2.1.0")
}

func TestReusedValuesStayOutOfTheArchive(t *testing.T) {
	app := plainChart("app", "1.0.0").with(files{"values.yaml": "{size: 1, db: {user: app}}"})
	r := newRecords(t)
	r.install("eu", app, "{size: 2, db: {password: "+secret+"}, extra: {hosts: [inner.example]}}")
	r.upgrade("eu", app, "size: 3", true)
	r.upgrade("eu", app, "size: 4", true)
	must(t, action.NewRollback(r.config).Run("eu"))
	r.install("us", app, "size: 1")

	result := r.rescue(Options{})
	equal(t, "the defaults", fmt.Sprint(only(t, result).Values), "map[db:map[user:app] size:1]")
	expect(t, result.Findings, rulestest.Raises("rescue-defaults-restored").Saying("db.password, extra.hosts and size .* revision 1"))

	for revision := range 3 {
		r.prune("eu", revision+1)
		result = r.rescue(Options{Names: []string{"eu"}})
		lacks(t, only(t, result), secret)
		lacks(t, only(t, result), "inner.example")
		expect(t, result.Findings, rulestest.Raises("rescue-defaults-lost").Saying("db.password"))
	}
}

func TestAValueThatEqualsItsDefaultStays(t *testing.T) {
	app := plainChart("app", "1.0.0").with(files{"values.yaml": "{size: 1, image: app}"})
	r := newRecords(t)
	r.install("eu", app, "{size: 2, image: app}")
	r.upgrade("eu", app, "{size: 3, image: app}", false)
	equal(t, "the defaults", fmt.Sprint(only(t, r.rescue(Options{})).Values), "map[image:app size:1]")

	r.prune("eu", 1)
	result := r.rescue(Options{})
	equal(t, "the defaults without the first record", fmt.Sprint(only(t, result).Values), "map[image:app size:1]")
	expect(t, result.Findings, rulestest.Raises("rescue-defaults-unconfirmed").Saying("both have image"))
}

func TestFieldsThatVaryAreNamed(t *testing.T) {
	app := plainChart("app", "1.0.0").with(files{"templates/more.yaml": `apiVersion: v1
kind: Secret
metadata: {name: "token-{{ randAlpha 12 | lower }}"}
stringData:
  key: {{ randAlphaNum 20 | quote }}
  year: "in {{ now | date "2006" }}"
  first: "{{ .Release.IsInstall }} {{ .Release.Revision }} now"
  old: "{{ semverCompare "<1.16-0" .Capabilities.KubeVersion.Version }}"
`})
	r := newRecords(t)
	r.config.Capabilities.KubeVersion.Version = "v1.14.3"
	r.install("eu", app, "")
	r.edit("eu", func(stored *helmrelease.Release) {
		stored.Manifest = strings.Replace(stored.Manifest, `"in 2`, `"in 1`, 1)
	})

	result := r.rescue(Options{})
	only(t, result)
	expect(t, result.Findings, rulestest.Raises("rescue-fields-vary").
		Saying(`^random: metadata.name of Secret \S+ and stringData.key of Secret \S+; time-dependent: stringData.year of Secret \S+$`))
}

func TestADifferenceIsShownWithoutItsValue(t *testing.T) {
	r := newRecords(t)
	r.install("eu", plainChart("app", "1.0.0"), "size: "+secret)
	r.install("us", plainChart("asks", "1.0.0").with(files{"templates/_ask.tpl": `{{ lookup "v1" "Secret" "a" "b" }}`}), "size: "+secret)
	for _, name := range []string{"eu", "us"} {
		r.edit(name, func(stored *helmrelease.Release) {
			stored.Manifest = strings.Replace(stored.Manifest, secret, secret+"!", 1)
		})
	}
	result := r.rescue(Options{})
	expect(t, result.Findings, rulestest.Raises("rescue-differs").Saying("^data.size of ConfigMap eu-app$"),
		rulestest.Raises("rescue-not-confirmed").Saying("^data.size of ConfigMap us-asks$"))
	equal(t, "archives", len(result.Charts), 2)
	equal(t, "an entry for the chart that differs", strings.Contains(result.MovedCharts, "app"), false)
	equal(t, "a value in the report", strings.Contains(printed(t, result), secret), false)
}

func TestChartsOfOneNameAndVersionAreAllKept(t *testing.T) {
	r := newRecords(t)
	edited := plainChart("app", "1.0.0").with(files{"README.md": "edited"})
	for name, f := range map[string]files{"a": plainChart("app", "1.0.0"), "b": plainChart("app", "1.0.0"), "c": edited} {
		r.install(name, f, "")
		r.legacy(name, `{repository: "https://user:`+secret+`@gone.example/", name: app, version: 1.0.0}`)
	}
	dir := filepath.Join(t.TempDir(), "vendor")
	must(t, os.Mkdir(filepath.Join(filepath.Dir(dir), ".git"), 0o700))
	plan := r.rescue(Options{Dir: dir})
	if _, err := os.Stat(dir); err == nil {
		t.Error("a plan has made the folder")
	}
	first, again := r.rescue(Options{Dir: dir, Write: true}), r.rescue(Options{Dir: dir, Write: true, Names: []string{"c"}})
	second := "app-1.0.0-" + first.Charts[1].Digest[7:15] + ".tgz"
	equal(t, "the states", fmt.Sprint(plan.Charts[1].FileState, " ", first.Charts[1].FileState, " ", again.Charts[0].FileState),
		"to-write written unchanged")
	equal(t, "the file of the second run", again.Charts[0].File, filepath.Join(dir, second))
	expect(t, first.Findings, rulestest.Raises("rescue-name-shared"))
	equal(t, "the entries", first.MovedCharts, `movedCharts:
  - from: {repository: "https://gone.example", name: "app", version: "1.0.0"}
    to: {path: "vendor/app-1.0.0.tgz"}
    releases: ["shop/a", "shop/b"]
  - from: {repository: "https://gone.example", name: "app", version: "1.0.0"}
    to: {path: "vendor/`+second+`"}
    releases: ["shop/c"]
`)
}

func TestAnEntryIsForTheVersionThatRuns(t *testing.T) {
	for asked, from := range map[string]string{"2.0.0": "1.0.0", "^2": "1.0.0", "^1": "^1", "v1.0.0": "v1.0.0"} {
		r := newRecords(t)
		r.install("a", plainChart("app", "1.0.0"), "")
		r.legacy("a", fmt.Sprintf(`{repository: "https://gone.example", name: app, version: %q}`, asked))
		result := r.rescue(Options{})
		equal(t, "the entry for "+asked, strings.Contains(result.MovedCharts, fmt.Sprintf("version: %q}", from)), true)
		if from == asked {
			equal(t, "the findings for "+asked, len(result.Findings), 0)
		} else {
			expect(t, result.Findings, rulestest.Raises("rescue-other-version").Saying("asks for app .*, and runs 1.0.0$"))
		}
	}
}

func TestAReplacedPasswordIsNotLeftAmongTheDefaults(t *testing.T) {
	r := newRecords(t)
	r.install("a", plainChart("app", "1.0.0"), "password: "+secret)
	r.upgrade("a", plainChart("app", "1.0.0"), "password: another", true)
	r.prune("a", 1)
	result := r.rescue(Options{})
	lacks(t, only(t, result), secret)
	expect(t, result.Findings, rulestest.Raises("rescue-defaults-lost").Saying("password"))
}

func TestAPartialChartIsOnlyForItsOwnReleases(t *testing.T) {
	r := newRecords(t)
	r.install("off", plainChart("umbrella", "1.0.0").with(plainChart("db", "1.0.0").below("charts/db")).with(files{
		"requirements.yaml": "dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]",
		"Chart.yaml":        "{apiVersion: v1, name: umbrella, version: 1.0.0}",
	}), "db: {enabled: false}")
	r.install("reused", plainChart("app", "1.0.0"), "size: "+secret)
	r.upgrade("reused", plainChart("app", "1.0.0"), "", true)
	r.prune("reused", 1)
	r.install("whole", plainChart("plain", "1.0.0"), "")
	entries := r.rescue(Options{}).MovedCharts
	for name, want := range map[string]bool{"off": true, "reused": true, "whole": false} {
		equal(t, "whether an entry is narrowed to "+name, strings.Contains(entries, `releases: ["shop/`+name+`"]`), want)
	}
}

func TestNothingIsWrittenOutsideTheFolder(t *testing.T) {
	r := newRecords(t)
	file := func(name string) func(*chart.Chart) {
		return func(c *chart.Chart) { c.Files = append(c.Files, &chart.File{Name: name}) }
	}
	changes := []func(*chart.Chart){
		func(c *chart.Chart) { c.Metadata.Name = "../app" },
		func(c *chart.Chart) { c.Metadata.Name = `..\app` },
		func(c *chart.Chart) { c.Metadata.Version = "1/../../x" },
		func(c *chart.Chart) { c.Metadata.Version = "latest" },
		func(c *chart.Chart) { c.Templates = append(c.Templates, nil) },
		file("../x"), file("/x"), file(`a\..\..\x`), file("a/../../x"), file(""), file("Chart.yaml"),
	}
	for i, change := range changes {
		r.install(fmt.Sprint("r", i), plainChart("app", "1.0.0"), "")
		r.edit(fmt.Sprint("r", i), func(stored *helmrelease.Release) { change(stored.Chart) })
	}
	r.install("good", plainChart("good", "1.0.0"), "")
	outer := t.TempDir()
	dir := filepath.Join(outer, "charts")
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.Symlink(filepath.Join(outer, "target"), filepath.Join(dir, "good-1.0.0.tgz")))

	result := r.rescue(Options{Dir: dir, Write: true})
	expect(t, result.Findings, rulestest.Raises("rescue-failed").Saying("leads out of the chart's folder"))
	equal(t, "the releases that fail", strings.Count(fmt.Sprint(result.Findings), "rescue-failed"), len(changes))
	outside, _ := os.ReadDir(outer)
	inside, _ := os.ReadDir(dir)
	equal(t, "entries outside and inside", fmt.Sprint(len(outside), len(inside)), "1 2")
}

func TestOnlyTheLastDeployedRevisionCounts(t *testing.T) {
	r := newRecords(t)
	r.install("eu", plainChart("newer", "2.0.0"), "")
	r.others = append(r.others, tillertest.ConfigMap("kube-system", tillerRecord("eu", true)),
		tillertest.ConfigMap("kube-system", tillertest.Revision("shop", "gone", 1, hapi.Status_DELETED)),
		parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: tiller-deploy, namespace: team}, spec: {template: {spec: `+
			`{containers: [{name: tiller, image: "ghcr.io/helm/tiller:v2.17.0", args: [--storage=memory]}]}}}}`))
	result := r.rescue(Options{})
	equal(t, "the chart", fmt.Sprint(len(result.Charts), result.Charts[0].Name), "1newer")
	expect(t, result.Findings, rulestest.Raises("rescue-not-deployed").Saying("uninstalled"),
		rulestest.Raises("rescue-records-not-read").Saying("memory"), rulestest.Raises("rescue-entry-assumed").Saying("shop/eu"))

	_, err := Run(t.Context(), r.source(), Options{Names: []string{"gome"}})
	equal(t, "the error for a wrong name", strings.Contains(fmt.Sprint(err), `did you mean "gone"`), true)
}

package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/report"
)

var (
	someWarning = rules.Declare(rules.Rule{ID: "some-warning", Severity: report.Warning})
	someBlocker = rules.Declare(rules.Rule{ID: "some-blocker", Severity: report.Blocker})
)

type files map[string]string

func (f files) open(t *testing.T, c config.Config) *inventory.Repository {
	t.Helper()
	return inventorytest.Read(t, c, f)
}

func release(name, spec string) string {
	const text = "---\napiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: %s, namespace: shop}\nspec: %s\n"
	return fmt.Sprintf(text, name, spec)
}

// warnOfEach returns a report with one warning for each legacy release.
func warnOfEach(repo *inventory.Repository) *report.Report {
	r := &report.Report{Findings: slices.Clone(repo.Findings)}
	for _, o := range repo.Objects {
		if fluxapi.IsLegacy(o.ID) {
			file, line := o.Position()
			f := someWarning.At(file, line, "a warning")
			f.Release = o.Key()
			r.Findings = append(r.Findings, f)
			row := report.Release{Namespace: "shop", Name: o.ID.Name, File: file, Line: line, Status: report.Check}
			r.Releases = append(r.Releases, row)
		}
	}
	return r
}

func names(releases []report.Release, keep func(report.Release) bool) string {
	var kept []string
	for _, row := range releases {
		if keep(row) {
			kept = append(kept, row.Name)
		}
	}
	return strings.Join(kept, " ")
}

func TestAcceptances(t *testing.T) {
	for _, tc := range []struct {
		name, spec string
		configured config.Acceptance
		ready      string
		fault      rulestest.Want
	}{
		{name: "a comment counts for its document", spec: "{} # migrate: accept some-warning: known", ready: "cart"},
		{name: "a value is no comment", spec: "\n  values:\n    a: 'x # migrate: accept some-warning: known'"},
		{name: "every release", spec: "{}", configured: config.Acceptance{Rule: "some-warning"}, ready: "cart mail"},
		{name: "by name", spec: "{}", configured: config.Acceptance{Rule: "some-warning", Releases: []string{"m*"}}, ready: "mail"},
		{name: "by namespace", spec: "{}", configured: config.Acceptance{Rule: "some-warning", Releases: []string{"blog/"}}},
		{name: "by folder", spec: "{}", configured: config.Acceptance{Rule: "some-warning", Files: []string{"apps/"}}, ready: "cart mail"},
		{
			name: "no reason", spec: "{} # migrate: accept some-warning",
			fault: rulestest.Raises("acceptance-ignored").Saying("no reason for some-warning"),
		},
		{
			name: "a blocker", spec: "{} # migrate: accept " + someBlocker.ID + ": known",
			fault: rulestest.Raises("acceptance-ignored").Saying("is a blocker"),
		},
		{
			name: "a misspelt rule", spec: "{} # migrate: accept some-warming: known",
			fault: rulestest.Raises("acceptance-ignored").Saying(`did you mean "some-warning"`),
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var c config.Config
			if tc.configured.Rule != "" {
				tc.configured.Reason = "known"
				c.Accept = []config.Acceptance{tc.configured}
			}
			repo := files{"apps/r.yaml": release("cart", tc.spec) + release("mail", "{}")}.open(t, c)
			r := warnOfEach(repo)
			Review{Repository: repo}.Complete(r)
			ready := names(r.Releases, func(row report.Release) bool { return row.Status == report.Ready })
			if ready != tc.ready || len(r.Accepted) != len(strings.Fields(tc.ready)) {
				t.Errorf("%q are ready, want %q; accepted: %v", ready, tc.ready, r.Accepted)
			}
			tc.fault.Check(t, slices.DeleteFunc(r.Findings, someWarning.Raised))
		})
	}
}

func TestOnlyTheCurrentTreesCommentsCount(t *testing.T) {
	const accepts = "{} # migrate: accept some-warning: known"
	earlier := files{"r.yaml": release("cart", accepts) + release("mail", "{}")}.open(t, config.Config{})
	current := files{"r.yaml": release("mail", accepts) + release("cart", "{}")}.open(t, config.Config{})
	r := warnOfEach(earlier)
	Review{Repository: earlier, Current: current}.Complete(r)
	if len(r.Accepted) != 1 || r.Accepted[0].Release != "shop/mail" {
		t.Errorf("accepted: %v", r.Accepted)
	}
}

func TestAChangeNarrowsTheReport(t *testing.T) {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {a: %s}}"
	before := files{
		"cart.yaml":              release("cart", "{chart: {git: 'https://git.example/config', path: charts/cart}}"),
		"mail.yaml":              release("mail", "{valuesFrom: [{configMapKeyRef: {name: settings}}]}"),
		"settings.yaml":          fmt.Sprintf(settings, "x"),
		"charts/cart/Chart.yaml": "name: cart",
	}
	for _, tc := range []struct {
		name string
		// edits holds "" for a file that is deleted.
		edits    files
		affected string
		adds     bool
	}{
		{name: "a comment", edits: files{"cart.yaml": "# why\n" + before["cart.yaml"]}},
		{name: "a release", edits: files{"cart.yaml": release("cart", "{wait: true}")}, affected: "cart"},
		{name: "its chart", edits: files{"charts/cart/values.yaml": "a: 1"}, affected: "cart"},
		{name: "its values", edits: files{"settings.yaml": fmt.Sprintf(settings, "z")}, affected: "mail"},
		{name: "a move", edits: files{"cart.yaml": "", "moved.yaml": before["cart.yaml"]}, affected: "cart"},
		{name: "a new release", edits: files{"wiki.yaml": release("wiki", "{}")}, affected: "wiki", adds: true},
		{name: "a release that does not parse", edits: files{"wiki.yaml": release("wiki", "{")}, adds: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			after := maps.Clone(before)
			maps.Copy(after, tc.edits)
			maps.DeleteFunc(after, func(_, text string) bool { return text == "" })
			repo := after.open(t, config.Config{})
			r := warnOfEach(repo)
			Review{Repository: repo, Change: (&Base{revision: "main"}).compare(repo, before.open(t, config.Config{}).Tree)}.Complete(r)
			affected := names(r.Releases, func(report.Release) bool { return true })
			if affected != tc.affected || AddsLegacy(r) != tc.adds {
				t.Errorf("it affects %q, want %q; findings: %v", affected, tc.affected, r.Findings)
			}
		})
	}
}

func TestCompleteSaysWhatWasNotSeenAndMasksMessages(t *testing.T) {
	repo := files{
		"kustomization.yaml": "resources: ['https://git.example/a', 'https://git.example/b', absent.yaml]",
	}.open(t, config.Config{Exclude: []string{"old"}})
	r := warnOfEach(repo)
	r.Findings = append(r.Findings, someWarning.At("", 0, "it reads https://bot:hunter2@values.example"))
	Review{Repository: repo}.Complete(r)
	want := []string{
		"Helm's storage and the cluster; add `--cluster` or `--from`.",
		"In the repository, remote bases (2) and missing files (1).",
		"The excluded paths old.",
	}
	if !slices.Equal(r.Unseen, want) {
		t.Errorf("not seen: %q", r.Unseen)
	}
	if got := r.Findings[len(r.Findings)-1].Message; got != "it reads https://***@values.example" {
		t.Errorf("the message is %q", got)
	}
}

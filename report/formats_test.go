package report

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

var allFormats = []Format{Text, JSON, Markdown, SARIF, HTML, GitHub, JUnit}

func written(t *testing.T, r *Report, format Format) string {
	t.Helper()
	var b strings.Builder
	if err := r.Write(&b, Options{Format: format, Verbose: true}); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// filled returns a report that has a text in every field that a manifest or a cluster can fill.
func filled(text string) *Report {
	f := Finding{Rule: "r", Severity: Blocker, Message: text, File: text, Line: 3, Release: text, Remedy: text}
	accepted := Finding{Rule: "r", Severity: Warning, Message: text, Reason: text}
	stored := StoredRelease{text, text, HeldByV2, text, 7, text, text, text}
	r := &Report{
		Command: "inspect", Root: "sub", Since: text, Target: &Target{"2.9", "1.33"}, Clusters: []Cluster{{Name: text}},
		Findings: []Finding{f, {Rule: "r", Severity: Note, Message: text}}, Accepted: []Finding{accepted}, Unseen: []string{text},
		Rules:   []Rule{{ID: "r", Severity: Blocker, Title: "Title", Why: "Why", Remedy: "Remedy"}},
		Changes: []Change{{File: text, Action: "edit", Diff: "@@ -1,2 +1,2 @@\n " + strings.ReplaceAll(text, "\n", "\n ") + "\n"}},
		Live: &Live{
			Source: text, Kubernetes: text, Flux: text, Clusters: []string{text},
			Tillers: []Tiller{{text, "sql", false, true, 41}}, Unowned: []StoredRelease{stored}, Unseen: []string{text},
		},
		NextSteps: []string{text}, Repository: &Repository{text, text}, Baseline: &Report{Repository: &Repository{text, text}},
	}
	for _, name := range []string{text, "other"} {
		r.Releases = append(r.Releases, Release{
			Namespace: name, Name: text, APIVersion: text, HelmName: text, File: text, Line: 1, Overlay: name, Clusters: []string{name},
			Status: Blocked, Findings: []Finding{f}, Accepted: []Finding{accepted},
			BlockedBy: []string{"r"}, Documents: []Span{{text, 1, 9}}, ChangedFiles: []string{text},
			Live: &LiveRelease{HeldByV2, []StoredRelease{stored}, []string{text}}, Verification: &Verification{Detail: text},
		})
	}
	return r
}

const hostile = "::error::a <script>alert(1)</script> `b` ``` | c\n::error::d\r\n```\n\x1b[31m\u009b\u202e ##[error]e ]]> [f](g) %0A"

func TestTextStaysText(t *testing.T) {
	command := regexp.MustCompile(`(?m)^\s*::.*`)
	for _, format := range allFormats {
		got := written(t, filled(hostile), format)
		for _, active := range []string{"\x1b", "\r", "\u009b", "\u202e", "##["} {
			if strings.Contains(got, active) {
				t.Errorf("%s holds %q", format, active)
			}
		}
		commands := command.FindAllString(got, -1)
		if format == GitHub && (len(commands) != 2 || strings.Contains(got, "::error::d\n") || !strings.Contains(commands[0], "%250A")) {
			t.Errorf("want one annotation for each finding, got %q", commands)
		} else if format != GitHub && len(commands) > 0 {
			t.Errorf("%s gives the runner %q", format, commands)
		}
		if format == Markdown {
			got = regexp.MustCompile("(?s)````diff\n.*?\n````\n").ReplaceAllString(got, "")
		}
		if format != Text && format != GitHub && strings.Contains(got, "<script>alert") {
			t.Errorf("%s holds a script", format)
		}
	}
	var decoded Report
	if err := json.Unmarshal([]byte(written(t, filled(hostile), JSON)), &decoded); err != nil || decoded.Findings[0].Message != hostile {
		t.Errorf("JSON must decode to the exact text: %v", err)
	}
	var suites junitSuites
	if err := xml.Unmarshal([]byte(written(t, filled(hostile), JUnit)), &suites); err != nil || suites.Tests != 4 || suites.Failures != 2 {
		t.Errorf("got %d cases and %d failures: %v", suites.Tests, suites.Failures, err)
	}
}

func TestEveryFormatShowsTheClusterAndIsRepeatable(t *testing.T) {
	for _, format := range allFormats {
		r := filled("x")
		r.Live.Unseen = []string{"forbidden here"}
		got := written(t, r, format)
		if !strings.Contains(got, "forbidden here") || !strings.Contains(got, "41") || !strings.Contains(got, "sql") {
			t.Errorf("%s lacks the cluster:\n%s", format, got)
		}
		slices.Reverse(r.Findings)
		if written(t, r, format) != got {
			t.Errorf("%s depends on the order of the findings", format)
		}
	}
}

func TestJSONFitsItsSchema(t *testing.T) {
	raw, err := os.ReadFile("../docs/report.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	// The published schema lets new fields in. Here each must be in it.
	strict := strings.ReplaceAll(string(raw), `"type": "object"`, `"type": "object", "additionalProperties": false`)
	compiler := jsonschema.NewCompiler()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(strict))
	if err == nil {
		err = compiler.AddResource("report.json", document)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range []*Report{filled(hostile), {Command: "verify"}, many(3)} {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(written(t, r, JSON)))
		if err == nil {
			err = compiler.MustCompile("report.json").Validate(value)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func many(n int) *Report {
	r := &Report{Command: "convert"}
	for i := range n {
		name := fmt.Sprintf("リリース-%d", i)
		f := Finding{Rule: fmt.Sprint("rule-", i%30), Severity: Warning, Message: name, File: name + ".yaml", Line: 1, Release: "n/" + name}
		r.Findings = append(r.Findings, f)
		r.Releases = append(r.Releases, Release{Namespace: name, Name: name, File: f.File, Status: Check, Findings: []Finding{f}})
		r.Changes = append(r.Changes, Change{File: f.File, Action: "edit", Diff: "@@ -1 +1 @@\n-a\n+b\n"})
	}
	return r
}

func TestMarkdownFitsACommentAndCountsTheRest(t *testing.T) {
	r := many(2000)
	r.Changes[0].Diff = strings.Repeat("+x\n", 30000)
	got := written(t, r, Markdown)
	if len(got) >= 65536 || strings.Count(got, "<details") != strings.Count(got, "</details>") {
		t.Errorf("%d bytes, or a section is left open", len(got))
	}
	for _, want := range []string{
		fmt.Sprintf("%d diffs", 2000-strings.Count(got, "```diff")), fmt.Sprintf("%d findings", 2000-strings.Count(got, "\n- `")),
		fmt.Sprintf("%d releases,", 2000-strings.Count(got, "` | to check |")), "`rule-9`", "```diff",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in a comment that ends %s", want, got[len(got)-200:])
		}
	}
	if strings.Contains(written(t, many(3), Markdown), "Left out") {
		t.Error("a small report is whole")
	}
}

func sarifOf(t *testing.T, r *Report) sarifRun {
	t.Helper()
	var log sarifLog
	if err := json.Unmarshal([]byte(written(t, r, SARIF)), &log); err != nil {
		t.Fatal(err)
	}
	return log.Runs[0]
}

func TestFingerprintsSurviveMovedLines(t *testing.T) {
	at := func(line int) []sarifResult {
		f := Finding{Rule: "r", Severity: Note, File: "a b.yaml", Line: line, Message: fmt.Sprintf("also at b.yaml:%d", line)}
		twin := f
		twin.Line++
		return sarifOf(t, &Report{Root: "sub", Findings: []Finding{f, twin}}).Results
	}
	before, after := at(3), at(30)
	if !cmp.Equal(before[1].Fingerprints, after[1].Fingerprints) || cmp.Equal(before[0].Fingerprints, before[1].Fingerprints) {
		t.Errorf("got %v, then %v", before, after)
	}
	if uri := before[0].Locations[0].Physical.Artifact.URI; uri != "sub/a%20b.yaml" {
		t.Errorf("got %s", uri)
	}
}

func TestSARIFKeepsTheMostSerious(t *testing.T) {
	r := many(maxResults)
	r.Findings = append(r.Findings, Finding{Rule: "z", Severity: Blocker})
	run := sarifOf(t, r)
	if len(run.Results) != maxResults || run.Results[0].Level != "error" || !strings.Contains(fmt.Sprint(run.Invocations), "1 finding.") {
		t.Errorf("%d results, and %v", len(run.Results), run.Invocations)
	}
}

func TestActionsUnblockTheMostFirst(t *testing.T) {
	r := &Report{Rules: []Rule{{ID: "z", Last: true}}}
	for _, ids := range [][]string{{"z"}, {"z"}, {"z"}, {"a", "b"}, {"a", "b"}, {"a", "b"}, {"c"}, {"c"}, {"b"}} {
		r.Releases = append(r.Releases, Release{Status: Blocked, BlockedBy: ids})
	}
	mild := []Finding{{Rule: "w", Severity: Warning}, {Rule: "n", Severity: Note}}
	r.Releases = append(r.Releases, Release{Status: Check, Findings: mild})
	want := []string{"c clears 2 of 2", "b clears 1 of 4", "a clears 3 of 3", "w clears 1 of 1", "z clears 3 of 3"}
	got := each(r.actions(), func(a action) string { return fmt.Sprintf("%s clears %d of %d", a.Rule, a.Clears, a.Releases) })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

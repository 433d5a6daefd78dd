package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheAgendaRanksByHarm(t *testing.T) {
	r := &Report{Rules: []Rule{
		{ID: "common", Scope: ScopeCluster, Question: "?"},
		{ID: "grave", Scope: ScopeCluster, Question: "?", Harm: LosesRelease},
		{ID: "unsynced", Scope: ScopeRepository, Harm: StopsSync},
		{ID: "tags", Harm: StopsUpdates, Unit: "image"},
		{ID: "tidy", First: true},
		{ID: "itself", Last: true},
	}}
	add := func(status Status, findings ...Finding) {
		r.Releases = append(r.Releases, Release{Status: status, Findings: findings, TouchedBy: []string{"grave"}[:len(r.Releases)%2]})
		r.Findings = append(r.Findings, findings...)
	}
	for i := range 4 {
		add(Check, Finding{Rule: "common", Severity: Warning, Scope: ScopeCluster, Line: i},
			Finding{Rule: "tags", Severity: Warning, Scope: ScopeRepository, Line: i, Subject: fmt.Sprint("image-", i/3)})
	}
	add(Check, Finding{Rule: "tidy", Severity: Warning, Scope: ScopeRelease},
		Finding{Rule: "common", Severity: Warning, Scope: ScopeRelease})
	add(Blocked, Finding{Rule: "stuck", Severity: Blocker, Scope: ScopeRelease})
	add(Blocked, Finding{Rule: "itself", Severity: Blocker, Scope: ScopeCluster})
	r.Findings = append(r.Findings, Finding{Rule: "grave", Severity: Warning, Scope: ScopeCluster},
		Finding{Rule: "unsynced", Severity: Warning})
	var got []string
	for _, part := range r.agenda().sections() {
		for _, it := range part.items {
			got = append(got, fmt.Sprintf("%s: %s (%s)", part.title, it.Rule.ID, it.Extent()))
		}
	}
	want := []string{
		"Decisions: grave (3 releases)", "Decisions: common (4 releases)",
		"Do first: tidy (1 release)",
		"Then: unsynced (1 finding)", "Then: stuck (unblocks 1 release)", "Then: tags (2 images, 4 releases)", "Then: common (1 release)",
		"Last: itself (1 release)",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if n := r.looks(); n != (looks{Convertible: 5, NoLook: 4}) {
		t.Errorf("got %+v", n)
	}
}

func TestADecisionSetsAListOnce(t *testing.T) {
	r := &Report{Rules: []Rule{{ID: "moved", Scope: ScopeRepository, Question: "?"}}}
	for i, line := range []string{"moves: [{from: b}]", "migrate charts check", "moves: [{from: a}]"} {
		r.Findings = append(r.Findings, Finding{Rule: "moved", Severity: Warning, Scope: ScopeRepository, Line: i, Settle: line})
	}
	if diff := cmp.Diff([]string{"migrate charts check", "moves: [{from: a}, {from: b}]"}, r.agenda().Decisions[0].Settle); diff != "" {
		t.Error(diff)
	}
}

func TestTextFitsAScreenAndVerboseListsAll(t *testing.T) {
	for _, n := range []int{1, 8, 20, 29, 100, 2000} {
		r := many(n)
		r.Command = "inspect"
		var short strings.Builder
		if err := r.Write(&short, Options{}); err != nil {
			t.Fatal(err)
		}
		if lines := strings.Count(short.String(), "\n"); lines > screenful || strings.Count(short.String(), "[rule-") != min(n, 30) {
			t.Errorf("%d releases take %d lines, or a rule is missing:\n%s", n, lines, &short)
		}
		if listed := strings.Count(written(t, r, Text), ".yaml:1 n/"); listed != n {
			t.Errorf("--verbose lists %d of %d findings", listed, n)
		}
	}
}

func TestProgressOutlastsMovedLines(t *testing.T) {
	at := func(rule string, line int) Finding {
		return Finding{Rule: rule, Severity: Warning, Scope: ScopeRelease, Release: "shop/web", Line: line, Message: fmt.Sprint(line)}
	}
	r := &Report{
		Releases: []Release{{Status: Migrated}, {Status: Check}}, Findings: []Finding{at("stays", 9), at("comes", 1)},
		Baseline: &Report{
			Repository: &Repository{Commit: "0123456789abcdef"},
			Releases:   []Release{{Status: Blocked}, {Status: Check}}, Findings: []Finding{at("stays", 3), at("goes", 1), at("goes", 2)},
		},
	}
	const want = "since commit 0123456789ab: 1 on Flux v2 (was 0), 0 blocked (was 1); 2 findings resolved, 1 new"
	for _, format := range allFormats {
		if got := written(t, r, format); format != JSON && !strings.Contains(got, want) {
			t.Errorf("%s lacks the progress:\n%s", format, got)
		}
	}
}

func BenchmarkAgenda(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		r := many(n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				r.agenda()
			}
		})
	}
}

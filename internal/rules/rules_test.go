package rules

import (
	"slices"
	"testing"

	"fluxmigrate/report"
)

var (
	stops = Declare(Rule{ID: "stops", Severity: report.Blocker, Remedy: "Mend it."})
	hints = Declare(Rule{ID: "hints", Severity: report.Note})
)

func TestAFindingCarriesItsRule(t *testing.T) {
	got := stops.At("a.yaml", 3, "it is %s", "wrong")
	want := report.Finding{
		Rule: "stops", Severity: report.Blocker, File: "a.yaml", Line: 3, Message: "it is wrong", Remedy: "Mend it.",
		Scope: report.ScopeRelease,
	}
	if got != want || !stops.Raised(got) || hints.Raised(got) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	note := hints.At("", 0, "")
	if !Blocks([]report.Finding{note, got}) || Blocks([]report.Finding{note}) {
		t.Error("only a blocker blocks")
	}
	if named := Named([]report.Finding{got, note, got}); !slices.Equal(named, []report.Rule{report.Rule(*hints), report.Rule(*stops)}) {
		t.Errorf("the findings name %v", named)
	}
}

func TestAnIDIsDeclaredOnce(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("a second declaration passed")
		}
	}()
	Declare(Rule{ID: "stops"})
}

func TestTextForMessages(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{List(nil), ""},
		{List([]string{"a", "b", "c"}), "a, b and c"},
		{Inert("größe"), "größe"},
		{Inert("a\x1b[2J"), `"a\x1b[2J"`},
		{RedactURL("https://token@example.com/a?key=1"), "https://***@example.com/a?***"},
		{RedactURL("ssh://git@example.com/a"), "ssh://git@example.com/a"},
		{RedactURL("postgres://app:a/b@db/app https://example.com:8080/a@b"), "postgres://***@db/app https://example.com:8080/a@b"},
		{RedactURL("https://app:open sesame@example.com/a"), "https://***@example.com/a"},
		{RedactURL("https://example.com:8080, says ops@example.com"), "https://example.com:8080, says ops@example.com"},
		{Program("./login -p hunter2"), "./login …"},
		{Program("KEY=hunter2 ./login"), "…"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

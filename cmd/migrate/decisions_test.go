package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

// readiness is the part of a JSON report that these tests read.
type readiness struct {
	report.Report
	Decisions []struct{ Rule string }
	Work      []struct{ Rule, When string }
}

// runReporting runs a program in a folder, and takes findings for no failure.
func runReporting(t *testing.T, program, dir string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(program, append(args, "--root="+dir)...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if exit := new(exec.ExitError); !errors.As(err, &exit) || exit.ExitCode() != exitFindings {
		must(t, err)
	}
	return out
}

func readinessOf(t *testing.T, program, dir string, flags ...string) (r readiness) {
	t.Helper()
	must(t, json.Unmarshal(runReporting(t, program, dir, append([]string{"inspect", "-o", "json"}, flags...)...), &r))
	return r
}

func (r readiness) warnings() (rules []string) {
	for _, f := range r.Findings {
		if f.Severity.AtLeast(report.Warning) {
			rules = append(rules, f.Rule)
		}
	}
	return rules
}

// TestDoFirstBringsNoWarning follows the advice of every rule that "Do first" can hold, one after another.
func TestDoFirstBringsNoWarning(t *testing.T) {
	archive, err := txtar.ParseFile("../../testdata/fixtures/do-first.txtar")
	must(t, err)
	type edit struct{ file, old, mended string }
	advice := map[string]edit{
		"early-operator":           {"live/till.yaml", "  resetValues: false\n", ""},
		"patch-matches-nothing":    {"live/web/kustomization.yaml", "- {target:", "# {target:"},
		"patch-not-listed":         {"spare/web.yaml", "", ""},
		"patches-older-spelling":   {"live/jobs/kustomization.yaml", "- more.yaml", "- path: more.yaml"},
		"ref-assumed-branch":       {"live/till.yaml", "ref: stable", "ref: refs/heads/stable"},
		"release-not-built":        {"live/old", "", ""},
		"repeated-key":             {"live/till.yaml", "    replicas: 1\n", ""},
		"repeated-key-in-manifest": {"live/settings.yaml", "  colour: red\n", ""},
		"zero-timeout":             {"live/till.yaml", "timeout: 0", "timeout: 300"},
	}
	for _, rule := range rules.All() {
		if _, tested := advice[rule.ID]; rule.First != tested || (rule.First && rule.Severity != report.Warning) {
			t.Errorf("%s: a rule is first if, and only if, it is a warning whose advice is followed here", rule.ID)
		}
	}
	for _, flags := range [][]string{nil, {"--images"}} {
		dir := t.TempDir()
		must(t, txtar.Write(archive, dir))
		followed := 0
		for r := readinessOf(t, "migrate", dir, flags...); len(r.Work) > 0 && r.Work[0].When == "first"; followed++ {
			id, before := r.Work[0].Rule, r.warnings()
			name := filepath.Join(dir, advice[id].file)
			if advice[id].old == "" {
				must(t, os.RemoveAll(name))
			} else {
				text, err := os.ReadFile(name)
				must(t, err)
				must(t, os.WriteFile(name, []byte(strings.Replace(string(text), advice[id].old, advice[id].mended, 1)), 0o600))
			}
			r = readinessOf(t, "migrate", dir, flags...)
			if after := r.warnings(); len(after) >= len(before) || slices.Contains(after, id) {
				t.Fatalf("the advice of %s turns %v into %v", id, before, after)
			}
		}
		if followed != len(advice) {
			t.Errorf("only %d of %d rules came first", followed, len(advice))
		}
	}
}

func TestEachDecisionCanBeSettled(t *testing.T) {
	for _, rule := range rules.All() {
		isDecision := rule.Question != ""
		if isDecision != (rule.Answer != "") || isDecision != (rule.Settle != "") || (isDecision && rule.Scope == report.ScopeRelease) {
			t.Errorf("%s needs a wider scope, a question, an answer and what settles it, or no question", rule.ID)
		}
		switch words := strings.Fields(rule.Settle); {
		case len(words) == 0 || words[0] == "flux":
		case words[0] == "migrate":
			cmd, flags, err := newRoot().Find(words[1:])
			if err == nil {
				err = cmd.ParseFlags(flags)
			}
			if err != nil || len(cmd.Flags().Args()) > 0 {
				t.Errorf("%s: %q is no command: %v", rule.ID, rule.Settle, err)
			}
		default:
			if _, err := config.Parse(manifest.Parse(config.FileName, []byte(rule.Settle))); err != nil {
				t.Errorf("%s: %v", rule.ID, err)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

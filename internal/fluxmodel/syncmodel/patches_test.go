package syncmodel_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/fluxmodel/syncmodel"
)

// patchedOverlay returns an overlay that a fluxd builds with a command.
func patchedOverlay(fluxd, command string) map[string]string {
	return map[string]string{
		".flux.yaml":         "version: 1\ncommandUpdated: {generators: [{command: " + command + " .}]}\n",
		"kustomization.yaml": "resources: [base.yaml]\npatchesStrategicMerge: [patch.yaml]\n",
		"base.yaml": object("example.com/v1", "Widget",
			"spec:\n  unset: null\n  bare:\n  quoted: \"80\"\n  plain: text\n  number: 1\n  list: [{a: null}]\n  untouched: \"1\"\n  flag: 'true'"),
		"patch.yaml": widget(`{quoted: 8080, plain: 5, number: "2", flag: false}`),
		"fluxd.yaml": object("apps/v1", "Deployment",
			"spec: {template: {spec: {containers: [{image: 'fluxcd/flux:"+fluxd+"', args: [--git-url=x, --manifest-generation]}]}}}"),
	}
}

var changeMessage = regexp.MustCompile(`spec\.(\w+) was (.*) (?:under|if) fluxd.*, and is (.*) under`)

// predicted returns "WAS, then IS" for each field that changes, with a question mark if that is not certain.
func predicted(t *testing.T, files map[string]string, flux string) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, change := range syncmodel.Patches(repository(t, files), target(t, flux)) {
		m := changeMessage.FindStringSubmatch(change.Message)
		if m == nil {
			t.Fatalf("cannot read %q", change.Message)
		}
		all[m[1]] = m[2] + ", then " + m[3]
		if !change.Certain {
			all[m[1]] += "?"
		}
	}
	return all
}

func TestPatches(t *testing.T) {
	type changed = map[string]string
	const bare, flag = "null, then absent", "a boolean, then text"
	for _, c := range []struct {
		fluxd, command, flux string
		twice                bool
		want                 changed
	}{
		{"1.20.2", "kustomize build", "2.9", false, changed{"bare": bare, "quoted": "a number, then text", "flag": flag}},
		{"1.21.0", "kustomize build", "2.9", true, changed{"unset": "absent, then null", "plain": "text, then a number"}},
		{"1.23.2", "kubectl kustomize", "2.9", false, changed{"bare": bare, "quoted": "a number, then text", "flag": flag}},
		{"1.24.0", "kubectl kustomize", "2.9", false, changed{"unset": "absent, then null"}},
		{"1.24.0", "kubectl kustomize", "0.41", false, changed{}},
		{"1.24.0", "kubectl kustomize", "2.2", false, changed{"unset": "absent, then null"}},
		{"1.24.0", "kubectl kustomize", "2.2", true, changed{"unset": `absent, then the text "null"`}},
		{"latest", "kustomize build", "2.9", false, changed{
			"unset": "absent, then null?", "bare": "null, then absent?", "quoted": "a number, then text?", "plain": "text, then a number?",
			"flag": flag + "?",
		}},
	} {
		files := patchedOverlay(c.fluxd, c.command)
		if c.twice {
			files["patch.yaml"] += "---\n" + widget("{other: 1}")
		}
		if diff := cmp.Diff(c.want, predicted(t, files, c.flux)); diff != "" {
			t.Errorf("fluxd %s with %s, to Flux %s:\n%s", c.fluxd, c.command, c.flux, diff)
		}
	}
}

func TestUnpatchedObjectKeepsItsNulls(t *testing.T) {
	files := patchedOverlay("1.25.4", "kustomize build")
	files["kustomization.yaml"] = strings.Replace(files["kustomization.yaml"], "patchesStrategicMerge: [patch.yaml]", "namespace: other", 1)
	if got := predicted(t, files, "2.9"); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

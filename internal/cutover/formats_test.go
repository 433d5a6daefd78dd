package cutover

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The samples are what users have stored. Never edit one; a new format gets a new sample.
func sample(t *testing.T, name string) []byte {
	t.Helper()
	raw, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func TestJournalVersion1Opens(t *testing.T) {
	raw := sample(t, "journal-v1.json")
	j, err := parseJournal(raw)
	if err != nil {
		t.Fatal(err)
	}
	cart := j.entry("shop/cart")
	got := fmt.Sprintln(j.Phase, j.with(allRoles...), j.Controllers[0].Replicas, cart.State, cart.Tiller, cart.Before, cart.After, cart.Legacy)
	if want := "rolled-back [fluxd flux/flux the Helm Operator flux/helm-operator] 1 returned kube-system/configmaps 1 2 [legacy HelmRelease shop/cart]\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	var before, after map[string]any
	again, _ := json.Marshal(j)
	if json.Unmarshal(raw, &before) != nil || json.Unmarshal(again, &after) != nil || !cmp.Equal(before, after) {
		t.Errorf("saving loses something:\n%s", cmp.Diff(before, after))
	}
}

func TestJournalRefused(t *testing.T) {
	for text, want := range map[string]string{
		``: "damaged", `{}`: "damaged", `{"version": 1, "phase": "complete", "releases": [null]}`: "damaged",
		`{"version": 2, "phase": {}}`: "use a newer migrate",
	} {
		if _, err := parseJournal([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestBackupVersion1Opens(t *testing.T) {
	raw := sample(t, "backup-v1.jsonl")
	var objects []*object
	if err := readBackup(bytes.NewReader(raw), func(o *object) { objects = append(objects, o) }); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(refOf(objects[0]), " ", text(objects[0], "spec", "helmVersion"), ", ", refOf(objects[len(objects)-1])); got != "legacy HelmRelease shop/cart v2, ConfigMap kube-system/shop-cart.v1" {
		t.Error(got)
	}
	lines := strings.SplitAfter(string(raw), "\n")
	for name, damaged := range map[string]string{
		"empty": "", "cut in a line": string(raw[:len(raw)/2]), "cut after a line": lines[0] + lines[1],
		"a line is lost": lines[0] + strings.Join(lines[2:], ""), "newer": strings.Replace(string(raw), `"version":1`, `"version":2`, 1),
	} {
		if readBackup(strings.NewReader(damaged), func(*object) {}) == nil {
			t.Errorf("%s: it opens", name)
		}
	}
}

package storage_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/storage"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/internal/tiller/tillertest"
)

// newHelm3Fixture has a release that only Helm v3 holds, with a removed API in its manifest.
func newHelm3Fixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	f.installShop(func(manifest string) string { return strings.ReplaceAll(manifest, "apps/v1", "extensions/v1beta1") })
	f.convert()
	f.must(f.Clientset.CoreV1().ConfigMaps(f.tiller).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	f.opts = storage.Options{MapAPIs: true, MapHelm3: true, Backup: filepath.Join(t.TempDir(), "backup.jsonl")}
	f.opts.Namespace, f.opts.Names = f.apps, list("web")
	return f
}

func TestHelm3sOwnRecordsAreMappedAfterABackup(t *testing.T) {
	f := newHelm3Fixture(t)
	before, backup := f.snapshot(f.apps, false), f.opts.Backup
	restore := func(write bool) *storage.Result {
		r, err := storage.Restore(t.Context(), f.live, storage.RestoreOptions{Backup: backup, Write: write})
		f.must(err)
		return r
	}
	plan, err := storage.Plan(t.Context(), f.live, f.opts)
	f.must(err)
	equal(t, list("map the APIs in revision 2 of Helm v3's "+f.apps+"/web"), plan.Actions)

	f.opts.Backup = filepath.Join(backup, "missing")
	if _, err := storage.Convert(t.Context(), f.live, f.opts); err == nil {
		t.Fatal("a run without a backup must fail")
	}
	equal(t, before, f.snapshot(f.apps, false))

	f.opts.Backup = backup
	mapped := f.convert()
	expect(t, mapped, nil, rulestest.Raises("api-mapped").Saying("extensions/v1beta1 becomes apps/v1"))
	equal(t, "mapped "+backup, fmt.Sprint(mapped.Helm3[0].State, " ", mapped.Backup))
	equal(t, 0, len(f.convert().Helm3))

	expect(t, restore(false), list("web to-restore"))
	expect(t, restore(true), list("web restored"))
	equal(t, before, f.snapshot(f.apps, false))
	expect(t, restore(true), list("web unchanged"))
	if _, err := f.upgrade(3, 0); err == nil {
		t.Fatal("the upgrade should fail on the stored manifest")
	}

	// Once Helm has gone on, the revision gets its manifest back and keeps its new status.
	f.must(os.Remove(backup))
	f.convert()
	_, err = f.upgrade(3, 0)
	f.must(err)
	expect(t, restore(true), list("web restored"))
	equal(t, list("1 superseded", "2 superseded", "3 deployed"), f.history("web"))
}

func TestHelm3sOwnRecordsAreMappedFromADump(t *testing.T) {
	f := newHelm3Fixture(t)
	record, err := f.live.Record(t.Context(), cluster.Store{Namespace: f.apps, Driver: cluster.Secrets}, "sh.helm.release.v1.web.v2")
	f.must(err)
	dump, err := cluster.OpenDumps(list("-"), strings.NewReader(asJSON(t, record.Object)))
	f.must(err)
	var out bytes.Buffer
	_, err = storage.Export(t.Context(), dump, f.opts, &out)
	f.must(err)
	f.must(yaml.Unmarshal(out.Bytes(), record.Object))
	f.must(f.Client.Update(t.Context(), record.Object.(client.Object)))
	_, err = f.upgrade(3, 0)
	f.must(err)
}

func TestMappingKeepsWhatAnotherHelmHasStored(t *testing.T) {
	const hook = "apiVersion: %s\nkind: %s\nmetadata: {name: a}\n"
	text, err := json.Marshal(map[string]any{
		"info": struct{}{}, "chart": map[string]any{"metadata": struct{}{}}, "apply_method": "ssa",
		"config": json.RawMessage(`{"id":9007199254740993}`),
		"hooks": []map[string]string{
			{"manifest": fmt.Sprintf(hook, "policy/v1beta1", "PodSecurityPolicy")},
			{"manifest": fmt.Sprintf(hook, "batch/v1beta1", "CronJob"), "later_field": "kept"},
		},
	})
	equal(t, nil, err)
	payload, mapped, err := storage.MapHelm3([]byte(tillertest.Pack(text)), 25)
	equal(t, nil, err)
	equal(t, 2, len(mapped))
	got, err := tiller.Unpack(payload)
	equal(t, nil, err)
	equal(t, `{"apply_method":"ssa","chart":{"metadata":{}},"config":{"id":9007199254740993},`+
		`"hooks":[{"later_field":"kept","manifest":"apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: a}\n"}],`+
		`"info":{},"manifest":""}`, string(got))
}

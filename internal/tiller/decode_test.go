package tiller_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"helm.sh/helm/v3/pkg/release"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/tiller"
	"fluxmigrate/internal/tiller/tillertest"
)

func full() *hapi.Release {
	rel := tillertest.Revision("apps", "web", 3, hapi.Status_DELETED)
	rel.Config.Raw = "debug: yes\nsize: 1\nsize: 2\n"
	rel.Chart.Files = []*anypb.Any{
		{TypeUrl: "logo", Value: []byte{0, 0xff}},
		{TypeUrl: "requirements.yaml", Value: []byte("dependencies: [{name: cache, alias: c}]")},
		{TypeUrl: "requirements.lock", Value: []byte("digest: sha256:1")},
	}
	rel.Hooks = []*hapi.Hook{
		{Name: "a", Events: []hapi.Hook_Event{hapi.Hook_PRE_UPGRADE, hapi.Hook_CRD_INSTALL}, LastRun: &timestamppb.Timestamp{Seconds: 5},
			DeletePolicies: []hapi.Hook_DeletePolicy{hapi.Hook_SUCCEEDED}},
		{Name: "b", Events: []hapi.Hook_Event{hapi.Hook_RELEASE_TEST_FAILURE}},
	}
	rel.Info.Status.LastTestSuiteRun = &hapi.TestSuite{Results: []*hapi.TestRun{{Name: "b", Status: hapi.TestRun_FAILURE}}}
	return rel
}

func TestDecode(t *testing.T) {
	data := tillertest.Marshal(full())
	for name, payload := range map[string]string{"compressed": tillertest.Pack(data), "plain": base64.StdEncoding.EncodeToString(data)} {
		rel, err := tiller.Decode([]byte(payload))
		if err != nil {
			t.Fatal(name, err)
		}
		want := []any{
			release.StatusUninstalled, int64(1_560_000_003_000_000_007), true, map[string]any{"debug": true, "size": 2.0},
			"v1", []byte{0, 0xff}, "c", "sha256:1",
			[]release.HookEvent{"pre-upgrade", "crd-install"}, []release.HookDeletePolicy{"hook-succeeded"}, int64(5),
			[]release.HookEvent{"test-failure"}, release.HookPhaseFailed,
		}
		got := []any{
			rel.Info.Status, rel.Info.LastDeployed.UnixNano(), rel.Info.Deleted.IsZero(), rel.Config,
			rel.Chart.Metadata.APIVersion, rel.Chart.Files[0].Data, rel.Chart.Metadata.Dependencies[0].Alias, rel.Chart.Lock.Digest,
			rel.Hooks[0].Events, rel.Hooks[0].DeletePolicies, rel.Hooks[0].LastRun.StartedAt.Unix(),
			rel.Hooks[1].Events, rel.Hooks[1].LastRun.Phase,
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(name, diff)
		}
	}
}

// broken maps a part of the error to a payload.
func broken() map[string]string {
	edit := func(change func(*hapi.Release)) string {
		rel := full()
		change(rel)
		return tillertest.Pack(tillertest.Marshal(rel))
	}
	return map[string]string{
		"missing or empty":      "",
		"not base64":            "hunter2!",
		"does not decompress":   edit(func(*hapi.Release) {})[:80],
		"protobuf":              tillertest.Pack([]byte("hunter2")),
		"no status":             edit(func(r *hapi.Release) { r.Info = nil }),
		"no chart":              edit(func(r *hapi.Release) { r.Chart = nil }),
		"unknown status 77":     edit(func(r *hapi.Release) { r.Info.Status.Code = 77 }),
		"unknown event 77":      edit(func(r *hapi.Release) { r.Hooks[0].Events[0] = 77 }),
		"out of range":          edit(func(r *hapi.Release) { r.Info.LastDeployed.Seconds = 1 << 60 }),
		"not valid YAML at lin": edit(func(r *hapi.Release) { r.Config.Raw = "a: 1\nb: [hunter2" }),
		"not a YAML map":        edit(func(r *hapi.Release) { r.Config.Raw = "a: *hunter2" }),
	}
}

func TestDecodeSaysWhatIsWrongAndQuotesNothing(t *testing.T) {
	cases := broken()
	cases["limit of 32 MiB"] = tillertest.Pack(make([]byte, tiller.MaxSize+1))
	aliased := full()
	aliased.Config.Raw = "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 20) + "]"
	cases["aliases that expand past the limit"] = tillertest.Pack(tillertest.Marshal(aliased))
	for want, payload := range cases {
		if _, err := tiller.Decode([]byte(payload)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// FuzzDecode mutates what is inside the base64, where a mutation can reach the protobuf. Whatever decodes must also
// survive Helm v3's format.
func FuzzDecode(f *testing.F) {
	f.Add(tillertest.Marshal(full()))
	for _, payload := range broken() {
		data, _ := base64.StdEncoding.DecodeString(payload)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rel, err := tiller.Decode(base64.StdEncoding.AppendEncode(nil, data))
		if err != nil {
			return
		}
		text, err := json.Marshal(rel)
		if err != nil {
			t.Fatal(err)
		}
		again, err := tiller.DecodeV3(base64.StdEncoding.AppendEncode(nil, text))
		if err != nil || again.Manifest != rel.Manifest || !again.Info.LastDeployed.Equal(rel.Info.LastDeployed) {
			t.Fatalf("the release did not survive: %v", err)
		}
	})
}

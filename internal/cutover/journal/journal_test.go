package journal

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover/kube"
	"fluxmigrate/internal/kubetest"
)

// The samples are what users have stored. Never edit one; a new format gets a new sample.
func sample(t *testing.T, name string) (*Journal, []byte) {
	t.Helper()
	raw, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	j, err := parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	return j, raw
}

func TestVersion1OpensWhole(t *testing.T) {
	for name, want := range map[string]string{
		"journal-v1.json": "rolled-back [fluxd flux/flux the Helm Operator flux/helm-operator] true false " +
			"returned kube-system/configmaps 1 2 [legacy HelmRelease shop/cart]\n",
		"journal-v1-second-round.json": "following-branch [Kustomization flux-system/eu] false true " +
			"handed-over kube-system/secrets 4 5 [legacy HelmRelease shop/cart]\n",
	} {
		j, raw := sample(t, name)
		e := j.AllRounds()[0]
		got := fmt.Sprintln(j.Phase, j.With(AllRoles...), j.WasRunning(Fluxd), j.FollowsSinceThisRound(), e.State, e.Tiller, e.Before, e.After, e.Legacy)
		if got != want {
			t.Errorf("got  %swant %s", got, want)
		}
		var before, after map[string]any
		again, _ := json.Marshal(j)
		if json.Unmarshal(raw, &before) != nil || json.Unmarshal(again, &after) != nil || !cmp.Equal(before, after) {
			t.Errorf("saving loses something:\n%s", cmp.Diff(before, after))
		}
	}
}

func TestRefused(t *testing.T) {
	for text, want := range map[string]string{
		``: "damaged", `{}`: "damaged", `{"version": 1, "phase": "complete", "releases": [null]}`: "damaged",
		`{"version": 2, "phase": {}}`: "use a newer migrate",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestNextRound(t *testing.T) {
	for phase, want := range map[Phase]string{HandingOver: "2 1 1 1", Complete: "3 0 2 0", RolledBack: "3 0 1 0"} {
		j, _ := sample(t, "journal-v1-second-round.json")
		j.Phase = phase
		next := j.Next()
		if got := fmt.Sprint(next.Round, len(next.Releases), len(next.Earlier), len(next.Controllers)); got != want {
			t.Errorf("%s: got %s, want %s", phase, got, want)
		}
	}
}

// A second run sees the controller stopped, and must not take that for how it was.
func TestAControllerIsNotedOnce(t *testing.T) {
	j := &Journal{}
	for _, replicas := range []int64{2, 0} {
		o := NewObject("apps/v1", kube.NewRef(kube.Deployment, "flux", "flux"))
		o.Object["spec"] = map[string]any{"replicas": replicas}
		j.AddController(o, Fluxd, "main")
	}
	if len(j.Controllers) != 1 || j.Controllers[0].Replicas != 2 {
		t.Error(j.Controllers)
	}
}

func TestOneWriterAtATime(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	live, err := cluster.NewLive(kubetest.Start(t).Config)
	must(err)
	first, err := NewLease(live, "default", "first")
	must(err)
	second, err := NewLease(live, "default", "second")
	must(err)
	release, err := first.Hold(ctx, t.Logf)
	must(err)
	client, err := kube.NewClient(live)
	must(err)
	client.BeforeWrite = first.Check
	store := &Store{Client: client, Namespace: "default"}
	for _, want := range []Phase{NotStarted, HandingOver, HandingOver} {
		j, err := store.Load(ctx)
		must(err)
		if j.Phase != want {
			t.Errorf("got %s, want %s", j.Phase, want)
		}
		j.Phase = HandingOver
		must(store.Save(ctx, j, "first"))
	}
	if _, err := second.Hold(ctx, t.Logf); err == nil || !strings.Contains(err.Error(), "at work on this cluster (first") {
		t.Errorf("err = %v", err)
	}
	release()
	release, err = second.Hold(ctx, t.Logf)
	must(err)
	defer release()
	if err := first.renew(ctx, 0, first.holder); err == nil || !strings.Contains(err.Error(), "taken over") {
		t.Errorf("err = %v", err)
	}
}

func TestALargeJournalIsPacked(t *testing.T) {
	for releases, fits := range map[int]bool{1: true, 5000: true, 20000: false} {
		j := &Journal{Version: version, Phase: HandingOver}
		for i := range releases {
			name := fmt.Sprintf("a-release-whose-name-is-as-long-as-helm-allows-%d", i)
			j.Releases = append(j.Releases, &Entry{Namespace: "shop", Name: name, Helm: name, Legacy: []kube.Ref{{Name: name}}})
		}
		o := j.Object("default")
		again, err := FromObject(o)
		if err != nil || !cmp.Equal(j, again) || j.Fits() != fits {
			t.Errorf("%d releases: err = %v, and Fits is %t", releases, err, j.Fits())
		}
		if size := len(kube.Text(o, "data", dataKey)) + len(kube.Text(o, "binaryData", packedKey)); fits && size > 1<<20 {
			t.Errorf("%d releases take %d bytes", releases, size)
		}
	}
}

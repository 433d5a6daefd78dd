//go:build peers

package syncmodel_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fluxmigrate/internal/rules/rulestest"
)

// TestPeersManifests applies each manifest as fluxd did, and then has kustomize-controller take it over.
func TestPeersManifests(t *testing.T) {
	c := startCluster(t)
	c.InstallCRD(t, "example.com", "v1", "Widget")
	for _, m := range manifests {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			text := strings.ReplaceAll(m.text, "NAME", m.name)
			refused := c.kubectl(text, "apply", "-f", "-")
			before := c.content(t, text)
			refusal := c.sync(t, m.name, text)
			got := same
			if refusal != nil {
				got = fails
			} else if !cmp.Equal(before, c.content(t, text)) {
				got = changes
			}
			if got != m.outcome {
				t.Errorf("it %s, and the model says %s\nkubectl: %v\nkustomize-controller: %v", got, m.outcome, refused, refusal)
			}
		})
	}
}

// TestPeersOwnership changes a Deployment that fluxd has applied, and looks at what two syncs leave of the change.
func TestPeersOwnership(t *testing.T) {
	c := startCluster(t)
	type step func(t *testing.T, name string)
	patchAs := func(manager, patch string) step {
		return func(t *testing.T, name string) {
			t.Helper()
			_, err := c.Clientset.AppsV1().Deployments("default").Patch(t.Context(), name, types.MergePatchType, []byte(patch),
				metav1.PatchOptions{FieldManager: manager})
			must(t, err)
		}
	}
	kubectl := func(args ...string) step {
		return func(t *testing.T, name string) {
			t.Helper()
			must(t, c.kubectl("", strings.Fields(strings.ReplaceAll(strings.Join(args, " "), "NAME", "deployment/"+name))...))
		}
	}
	autoscale := func(t *testing.T, name string) {
		t.Helper()
		live := c.get(t, strings.ReplaceAll(deployment("", "", ""), "NAME", name))
		scale := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 5}}`))
		must(t, c.Client.SubResource("scale").Patch(t.Context(), live, scale, client.FieldOwner("kube-controller-manager"),
			client.WithSubResourceBody(parse(t, "{apiVersion: autoscaling/v1, kind: Scale}"))))
	}
	// An object from before Kubernetes 1.18 has no record of who set its fields.
	forget := patchAs("", `{"metadata": {"managedFields": [{}]}}`)
	const merge = "  annotations: {kustomize.toolkit.fluxcd.io/ssa: merge}\n"
	for name, tc := range map[string]struct {
		metadata string
		steps    []step
		lost     string
	}{
		"untouched":             {},
		"untouched-no-record":   {steps: []step{forget}},
		"autoscaled":            {steps: []step{autoscale}},
		"autoscaled-no-record":  {steps: []step{autoscale, forget}, lost: "spec.replicas"},
		"autoscaled-with-merge": {metadata: merge, steps: []step{autoscale, forget}},
		"owned-by-the-creator":  {steps: []step{patchAs("kubectl-client-side-apply", `{"spec": {"replicas": 5}}`)}, lost: "spec.replicas"},
		"by-a-controller":       {steps: []step{patchAs("tuner", `{"spec": {"replicas": 5}}`)}},
		"scaled-by-hand":        {steps: []step{kubectl("scale NAME --replicas=5")}},
		"variable-by-hand":      {steps: []step{kubectl("set env NAME A=b")}, lost: `containers\[name="main"\].env`},
		"restarted-by-hand":     {steps: []step{kubectl("rollout restart NAME")}, lost: "annotations.kubectl.kubernetes.io/restartedAt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := strings.Replace(strings.ReplaceAll(deployment("", "", ""), "NAME", name), "spec:", tc.metadata+"spec:", 1)
			must(t, c.kubectl(text, "apply", "-f", "-"))
			for _, step := range tc.steps {
				step(t, name)
			}
			before := c.content(t, text)
			must(t, c.kubectl(text, "apply", "-f", "-"))
			if diff := cmp.Diff(before, c.content(t, text)); diff != "" {
				t.Fatalf("fluxd would not have left it alone either:\n%s", diff)
			}
			var want rulestest.Want
			if tc.lost != "" {
				want = rulestest.Raises("sync-resets-fields").Saying(tc.lost)
			}
			want.Check(t, compareLive(t, text, c.get(t, text)))
			// The first sync of an object with no record only makes one. The second removes the fields.
			must(t, c.sync(t, name+"-1", text))
			must(t, c.sync(t, name+"-2", text))
			if diff := cmp.Diff(before, c.content(t, text)); (diff != "") != (tc.lost != "") {
				t.Errorf("the model says that it loses %q, and the syncs changed:\n%s", tc.lost, diff)
			}
		})
	}
}

// TestPeersPatches builds one overlay with a Kustomize of each range that fluxd had, and with today's.
func TestPeersPatches(t *testing.T) {
	for _, c := range []struct{ fluxd, command, program string }{
		{"1.20.2", "kubectl kustomize", "kubectl-1.17/bin/kubectl"},
		{"1.25.4", "kustomize build", "kustomize3"},
		{"1.25.4", "kubectl kustomize", "kubectl-1.21/bin/kubectl"},
	} {
		files, dir := patchedOverlay(c.fluxd, c.command), t.TempDir()
		for name, text := range files {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		build := func(program, verb string) map[string]any {
			out, err := exec.Command(filepath.Join(root, "bin", program), verb, dir).Output()
			must(t, err)
			return parse(t, string(out)).Object["spec"].(map[string]any)
		}
		was, is := build(c.program, strings.Fields(c.command)[1]), build("kustomize", "build")
		observed := map[string]string{}
		for _, field := range []string{"unset", "bare", "quoted", "plain", "number", "list", "untouched", "flag"} {
			if describe(was, field) != describe(is, field) || !cmp.Equal(was[field], is[field]) {
				observed[field] = describe(was, field) + ", then " + describe(is, field)
			}
		}
		if diff := cmp.Diff(observed, predicted(t, files, "2.9")); diff != "" || len(observed) == 0 {
			t.Errorf("%s: observed, and predicted:\n%s", c.program, diff)
		}
	}
}

func describe(spec map[string]any, field string) string {
	value, has := spec[field]
	if !has {
		return "absent"
	}
	switch value.(type) {
	case nil:
		return "null"
	case string:
		return "text"
	case bool:
		return "a boolean"
	case int64:
		return "a number"
	}
	return "something else"
}

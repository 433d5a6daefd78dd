//go:build e2e

package e2e

import (
	"bytes"
	stdcmp "cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/cutover"
	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/peertest"
)

// addUsers gives each command the roles that the manual lists for it, and no more.
func (w *world) addUsers() {
	raw, err := os.ReadFile(filepath.Join(peertest.Root, "docs", "cutover-rbac.yaml"))
	w.must(err)
	roles := map[string][]rbacv1.PolicyRule{}
	for document := range bytes.SplitSeq(raw, []byte("---\n")) {
		var role rbacv1.ClusterRole
		w.must(yaml.UnmarshalStrict(document, &role))
		roles[strings.TrimPrefix(role.Name, "migrate-cutover-")] = role.Rules
	}
	w.users = map[string]string{}
	for command, names := range map[string]string{
		"status": "status", "plan": "status plan", "run": "status plan journal run", "rollback": "status journal rollback", "finalize": "status journal finalize",
	} {
		// The first rule is the one that User waits for, and everybody has it.
		granted := map[string][]rbacv1.PolicyRule{"": {kubetest.Allow("get", "apps", "deployments")}}
		for name := range strings.FieldsSeq(names) {
			namespace := map[string]string{"journal": "flux-system"}[name]
			granted[namespace] = append(granted[namespace], roles[name]...)
		}
		config, err := clientcmd.LoadFromFile(w.Kubeconfig)
		w.must(err)
		for _, user := range config.AuthInfos {
			user.Impersonate = w.User(w.t, granted).Impersonate.UserName
		}
		w.users[command] = filepath.Join(w.dir, command+".kubeconfig")
		w.must(clientcmd.WriteToFile(*config, w.users[command]))
	}
}

// user prepares migrate in the checkout, or the file of bin/ that E2E_PROGRAM names. A plan is made by whoever will run it.
func (w *world) user(args ...string) *exec.Cmd {
	cmd := w.programs.Command(stdcmp.Or(w.program, os.Getenv("E2E_PROGRAM"), "migrate"), args...)
	cmd.Dir = w.checkout
	if args[0] == "cutover" {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+w.users[strings.Replace(args[1], "plan", "run", 1)])
	}
	return cmd
}

func (w *world) migrate(exit int, args ...string) string {
	w.t.Helper()
	cmd := w.user(args...)
	// Progress would spoil a report in JSON, so the two streams are joined only for text.
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stdout
	if slices.Contains(args, "json") {
		cmd.Stderr = &stderr
	}
	_ = cmd.Run() // The exit code tells.
	out := slices.Concat(stdout.Bytes(), stderr.Bytes())
	if args[0] == "cutover" && !slices.Contains(args, "json") {
		w.t.Logf("\n$ migrate %s\n%s", strings.Join(args, " "), out)
	}
	if got := cmd.ProcessState.ExitCode(); got != exit {
		w.t.Fatalf("migrate %v exits %d, want %d:\n%s", args, got, exit, out)
	}
	if bytes.Contains(out, []byte(password)) {
		w.t.Fatal("the output shows a secret value")
	}
	return stdout.String()
}

// cutover runs a command, and looks for phrases in what it prints.
func (w *world) cutover(exit int, line string, phrases ...string) {
	w.t.Helper()
	w.says(w.migrate(exit, strings.Fields("cutover "+line)...), phrases...)
}

func (w *world) says(out string, phrases ...string) {
	w.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), phrase) {
			w.t.Fatalf("the output lacks %q:\n%s", phrase, out)
		}
	}
}

func (w *world) report(args ...string) (r cutover.Result) {
	w.t.Helper()
	w.must(json.Unmarshal([]byte(w.migrate(0, slices.Concat([]string{"cutover"}, args, []string{"-o", "json"})...)), &r))
	return r
}

func (w *world) equal(what string, want, got any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) get(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	w.t.Helper()
	o := &unstructured.Unstructured{}
	o.SetAPIVersion(w.flux.served(apiVersion, kind))
	o.SetKind(kind)
	if err := w.Client.Get(w.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, o); err != nil {
		w.must(client.IgnoreNotFound(err))
		return nil
	}
	return o
}

func (w *world) patch(o *unstructured.Unstructured, patch string) {
	w.t.Helper()
	w.must(w.Client.Patch(w.t.Context(), o, client.RawPatch("application/merge-patch+json", []byte(patch))))
}

func (w *world) jsonPatch(o *unstructured.Unstructured, operation string) {
	w.t.Helper()
	w.must(w.Client.Patch(w.t.Context(), o, client.RawPatch("application/json-patch+json", []byte("["+operation+"]"))))
}

func (w *world) legacyObject(r legacy) *unstructured.Unstructured {
	apiVersion, kind := r.kind()
	return w.get(apiVersion, kind, r.home(), r.name)
}

func (w *world) helmRelease(r legacy) *unstructured.Unstructured {
	return w.get("helm.toolkit.fluxcd.io/v2", "HelmRelease", r.home(), r.name)
}

func (w *world) workload(r legacy) *unstructured.Unstructured {
	return w.get("apps/v1", "Deployment", r.storage(), r.helmName())
}

func at(o *unstructured.Unstructured, path ...string) string {
	if o == nil {
		return "absent"
	}
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return fmt.Sprint(value)
}

func (w *world) replicas(name string) string {
	return at(w.get("apps/v1", "Deployment", "flux", name), "spec", "replicas")
}

func (w *world) awaitPods(name string, replicas int) {
	w.t.Helper()
	w.eventually("the pods of "+name, fmt.Sprint(replicas), func() string {
		pods := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "PodList"}}
		w.must(w.Client.List(w.t.Context(), pods))
		return fmt.Sprint(strings.Count(fmt.Sprint(pods.Items), "generateName:"+name+"- "))
	})
}

// ready returns the status and reason of the Ready condition. The first helm-controller gives one reason for every
// success, so there it is that of Released.
func ready(o *unstructured.Unstructured) string {
	state := condition(o, "Ready")
	if state == "True ReconciliationSucceeded" && o.GetKind() == "HelmRelease" {
		return condition(o, "Released")
	}
	return state
}

// condition returns a status and a reason, if they are of the object's generation. The first helm-controller names that
// only once, for the whole status.
func condition(o *unstructured.Unstructured, kind string) string {
	if o == nil {
		return "none"
	}
	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	for _, c := range conditions {
		c := c.(map[string]any)
		observed, named := c["observedGeneration"]
		if !named {
			observed, _, _ = unstructured.NestedFieldNoCopy(o.Object, "status", "observedGeneration")
		}
		if c["type"] == kind && observed == o.GetGeneration() {
			return fmt.Sprint(c["status"], " ", c["reason"])
		}
	}
	return "none"
}

func (w *world) eventually(what, want string, got func() string) {
	w.t.Helper()
	kubetest.Eventually(w.t, func() error {
		if value := got(); value != want {
			return fmt.Errorf("%s is %q, want %q", what, value, want)
		}
		return nil
	})
}

// uids has the UID of each object of the releases, which is how a recreation shows.
func (w *world) uids(releases ...legacy) map[string]string {
	all := map[string]string{}
	for _, r := range releases {
		all[r.name+" Deployment"] = at(w.workload(r), "metadata", "uid")
		all[r.name+" ConfigMap"] = at(w.get("v1", "ConfigMap", r.storage(), r.helmName()), "metadata", "uid")
		service := w.get("v1", "Service", r.storage(), r.helmName())
		all[r.name+" Service"] = at(service, "metadata", "uid") + " " + at(service, "spec", "clusterIP")
	}
	return all
}

// history lists Helm v3's revisions of a release.
func (w *world) history(r legacy) string {
	w.t.Helper()
	live, err := cluster.NewLive(w.Config)
	w.must(err)
	all, err := cluster.Index(w.t.Context(), live, cluster.Store{Namespace: r.storage(), Driver: cluster.Secrets}, "owner=helm,name="+r.helmName(), nil)
	w.must(err)
	var revisions []string
	for _, h := range all {
		for _, e := range h.Entries {
			revisions = append(revisions, fmt.Sprint(e.Version, " ", e.Status))
		}
	}
	return strings.Join(revisions, ", ")
}

func (w *world) requireHandedOver(releases ...legacy) {
	w.t.Helper()
	for _, r := range releases {
		w.eventually(r.name, "True UpgradeSucceeded", func() string { return ready(w.helmRelease(r)) })
		w.equal("the finalizers of "+r.name, []string{"finalizers.fluxcd.io"}, w.helmRelease(r).GetFinalizers())
		w.equal("the legacy object of "+r.name, "absent", at(w.legacyObject(r)))
	}
}

// requireReturned also checks that no trace of the hand-over is left on the old controllers.
func (w *world) requireReturned(releases ...legacy) {
	w.t.Helper()
	for _, r := range releases {
		w.equal("the HelmRelease of "+r.name, "absent", at(w.helmRelease(r)))
		w.equal("the legacy object of "+r.name, r.name, at(w.legacyObject(r), "metadata", "name"))
		if r.helm2 {
			w.equal("Helm v3's history of "+r.name, "", w.history(r))
		}
	}
	for _, name := range []string{"flux", "helm-operator"} {
		w.equal("the replicas of "+name, "1", w.replicas(name))
		w.equal("the hold on "+name, "", w.get("apps/v1", "Deployment", "flux", name).GetAnnotations()["fluxcd.io/ignore"])
	}
}

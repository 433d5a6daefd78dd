//go:build peers

package oracle

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/peertest"
	"fluxmigrate/internal/tiller"
)

var (
	legacyKind  = schema.GroupVersionKind{Group: "helm.fluxcd.io", Version: "v1", Kind: "HelmRelease"}
	releaseKind = schema.GroupVersionKind{Group: "helm.toolkit.fluxcd.io", Version: "v2", Kind: "HelmRelease"}
	chartKind   = schema.GroupVersionKind{Group: "source.toolkit.fluxcd.io", Version: "v1", Kind: "HelmChart"}
)

// observation is what a real controller did with a release.
type observation struct {
	// stored is false if it failed before it stored a revision.
	stored          bool
	manifest, hooks string
	// err is the controller's message. With a stored revision, the API server has refused an object.
	err error
}

// installWithOperator runs an operator until it has dealt with each release, and stops it, as a hand-over does. Each
// fleet has an operator of its own, because one makes only five requests a second.
func (f *fleet) installWithOperator() map[string]observation {
	for _, o := range f.load(f.before, clusterDir, "*.yaml") {
		must(f.t, f.Client.Create(f.t.Context(), o))
	}
	repositories := filepath.Join(f.t.TempDir(), "repositories.yaml")
	must(f.t, f.repositories.WriteFile(repositories, 0o600))
	host, port, _ := net.SplitHostPort(f.tiller)
	// Two workers would write the same cached index at once.
	cmd := f.programs.Command("helm-operator", "--allow-namespace="+f.namespace, "--workers=1",
		"--listen=127.0.0.1:0", "--tiller-ip="+host, "--tiller-port="+port, "--helm-repository-import=v2:"+repositories,
		"--charts-sync-interval=1h", "--status-update-interval=1h", "--git-poll-interval=1h", "--git-timeout=5m")
	// This leaves out kubectl, which the operator would start for each release, only to annotate the live objects.
	cmd.Env = append(cmd.Env, "PATH="+peertest.Git(f.t, f.dir, "--exec-path"))
	operator := f.programs.Run(cmd)
	defer operator.Stop()

	failures := f.await("the operator", f.operatorResults)
	for _, c := range f.cases {
		if c.Upgraded && failures[c.name] == nil {
			touch := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"timeout": 300}}`))
			must(f.t, f.Client.Patch(f.t.Context(), f.legacyObject(c), touch))
		}
	}
	failures = f.await("the operator", f.operatorResults)
	all := map[string]observation{}
	for _, c := range f.cases {
		all[c.name] = f.observe(c.name, c.helm, c.operatorRevision(), failures[c.name])
	}
	return all
}

func (f *fleet) legacyObject(c *testCase) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(legacyKind)
	o.SetNamespace(f.namespace)
	o.SetName(c.name)
	return o
}

// operatorResults has an entry for each release whose current spec the operator has dealt with: nil, or why it failed.
func (f *fleet) operatorResults() map[string]error {
	failed := metav1.ListOptions{FieldSelector: "reason=FailedReleaseSync"}
	events, err := f.Clientset.CoreV1().Events(f.namespace).List(f.t.Context(), failed)
	must(f.t, err)
	results := map[string]error{}
	for _, e := range events.Items {
		// The first attempt for a chart in Git only starts the clone.
		if !strings.Contains(e.Message, "chart not ready") {
			results[e.InvolvedObject.Name] = errors.New(e.Message)
		}
	}
	for name, s := range f.statuses(legacyKind) {
		if s.Phase == "Succeeded" {
			results[name] = nil
		}
	}
	return results
}

// upgradeWithFlux applies the converted manifests as kustomize-controller would, and waits for each release.
func (f *fleet) upgradeWithFlux() map[string]observation {
	objects := f.load(f.after, clusterDir, "*.yaml")
	// A release that came before its chart or values would fail at first.
	for _, kinds := range [][]string{{"ConfigMap", "Secret", "GitRepository", "HelmRepository"}, {"HelmChart"}, {"HelmRelease"}} {
		for _, o := range objects {
			if slices.Contains(kinds, o.GetKind()) {
				fields := client.ApplyConfigurationFromUnstructured(o)
				must(f.t, f.Client.Apply(f.t.Context(), fields, client.FieldOwner("sync"), client.ForceOwnership))
			}
		}
	}
	failures := f.await("Flux v2", f.fluxResults)
	commit := peertest.Git(f.t, f.after, "rev-parse", "HEAD")[:len(fluxmodel.SampleCommit)]
	all := map[string]observation{}
	for _, c := range f.cases {
		o := f.observe(c.name, "v3", c.operatorRevision()+1, failures[c.name])
		o.manifest = strings.ReplaceAll(o.manifest, commit, fluxmodel.SampleCommit)
		o.hooks = strings.ReplaceAll(o.hooks, commit, fluxmodel.SampleCommit)
		all[c.name] = o
	}
	return all
}

// fluxResults is operatorResults for source-controller and helm-controller.
func (f *fleet) fluxResults() map[string]error {
	results := map[string]error{}
	for name, s := range f.statuses(chartKind) {
		for _, failure := range []string{"BuildFailed", "FetchFailed"} {
			c := meta.FindStatusCondition(s.Conditions, failure)
			if c != nil && c.Reason != "NoSourceArtifact" {
				results[strings.TrimPrefix(name, f.namespace+"-")] = errors.New(c.Message)
			}
		}
	}
	for name, s := range f.statuses(releaseKind) {
		switch c := meta.FindStatusCondition(s.Conditions, "Ready"); {
		case c == nil:
		case c.Status == metav1.ConditionTrue:
			results[name] = nil
		case slices.Contains([]string{"UpgradeFailed", "InstallFailed", "ValuesError"}, c.Reason):
			results[name] = errors.New(c.Message)
		}
	}
	return results
}

type status struct {
	Phase              string             `json:"phase"`
	ObservedGeneration int64              `json:"observedGeneration"`
	Conditions         []metav1.Condition `json:"conditions"`
}

// statuses returns the status of each object of a kind, by name. A phase that is of an earlier spec is left out.
func (f *fleet) statuses(kind schema.GroupVersionKind) map[string]status {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	must(f.t, f.Client.List(f.t.Context(), list, client.InNamespace(f.namespace)))
	all := map[string]status{}
	for _, o := range list.Items {
		var s status
		fields, _ := o.Object["status"].(map[string]any)
		must(f.t, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &s))
		if s.ObservedGeneration != o.GetGeneration() {
			s.Phase = ""
		}
		all[o.GetName()] = s
	}
	return all
}

// await returns the results once each case has one. It is patient, as all fleets queue for one helm-controller.
func (f *fleet) await(who string, results func() map[string]error) map[string]error {
	f.t.Helper()
	for done, lastProgress := 0, time.Now(); ; {
		began := time.Now()
		all := results()
		if len(all) == len(f.cases) {
			return all
		}
		if len(all) > done {
			done, lastProgress = len(all), time.Now()
		}
		if time.Since(lastProgress) > 20*time.Minute {
			statuses := f.statuses(releaseKind)
			maps.DeleteFunc(statuses, func(name string, _ status) bool { _, ended := all[name]; return ended })
			f.t.Fatalf("%s has dealt with only %v of %d releases\n%+v", who, slices.Sorted(maps.Keys(all)), len(f.cases), statuses)
		}
		// Asking must not take the processors from the controllers, least of all on a busy machine.
		time.Sleep(min(time.Second+50*time.Since(began), 15*time.Second))
	}
}

// observe reads a revision from the storage of a Helm.
func (f *fleet) observe(name, helm string, revision int, failure error) observation {
	live, err := cluster.NewLive(f.Config)
	must(f.t, err)
	store, key, decode := cluster.Store{Namespace: f.namespace, Driver: cluster.Secrets}, "sh.helm.release.v1."+name, tiller.DecodeV3
	if helm == "v2" {
		store, key, decode = cluster.Store{Namespace: "kube-system", Driver: cluster.ConfigMaps}, name, tiller.Decode
	}
	record, err := live.Record(f.t.Context(), store, fmt.Sprint(key, ".v", revision))
	if err != nil {
		if failure == nil {
			failure = fmt.Errorf("the controller reports success, but stored no revision %d: %w", revision, err)
		}
		return observation{err: failure}
	}
	stored, err := decode(record.Payload)
	must(f.t, err)
	o := observation{stored: true, manifest: stored.Manifest, err: failure}
	for _, hook := range stored.Hooks {
		o.hooks += "---\n" + hook.Manifest + "\n"
	}
	return o
}

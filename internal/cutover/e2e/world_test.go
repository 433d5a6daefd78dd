//go:build e2e

// Package e2e runs the migrate program against a real API server, with the real controllers of both Fluxes and a real
// Tiller as local processes. `make e2e` builds them, and `make e2e-old-flux` a stand-in for helm-controller 0.31.
package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/peertest"
)

// world is one cluster, its Git repository and its chart repository.
type world struct {
	*kubetest.Server
	t        testing.TB
	programs *peertest.Programs
	flux     flux
	// url serves charts/ and git/. checkout is the user's clone.
	dir, url, checkout, tiller string
	// users has a kubeconfig for each command, with that command's roles.
	users map[string]string
	// program is the file in bin/ that the user runs, if that is not migrate.
	program string
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// in returns the world for a subtest.
func (w *world) in(t *testing.T) *world {
	t.Helper()
	sub := *w
	sub.t = t
	return &sub
}

// cases returns a function that runs a subtest in this world, and then after. Each case starts from the state that the last
// has left, so none runs once one has failed.
func (w *world) cases(t *testing.T, after ...func(*world)) func(name string, test func(*world)) {
	t.Helper()
	return func(name string, test func(*world)) {
		if t.Failed() {
			return
		}
		t.Run(name, func(t *testing.T) {
			sub := w.in(t)
			test(sub)
			for _, step := range after {
				step(sub)
			}
		})
	}
}

func (w *world) write(name, content string) {
	w.t.Helper()
	w.must(os.MkdirAll(filepath.Dir(name), 0o700))
	w.must(os.WriteFile(name, []byte(content), 0o600))
}

func deployment(namespace, name, image string, args ...string) string {
	quoted := ""
	for _, arg := range args {
		quoted += fmt.Sprintf("\n            - %q", arg)
	}
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[2]s
  namespace: %[1]s
spec:
  replicas: 1
  selector:
    matchLabels: {name: %[2]s}
  template:
    metadata:
      labels: {name: %[2]s}
    spec:
      containers:
        - name: %[2]s
          image: %[3]s
          args:%[4]s
`, namespace, name, image, quoted)
}

// layout departs from a repository of plain manifests in the folder cluster.
type layout struct {
	fluxdArgs, tillerArgs []string
	// arrange changes the checkout before its first commit.
	arrange func(*world)
}

func newWorld(t *testing.T, releases ...legacy) *world {
	t.Helper()
	return layout{}.start(t, releases...)
}

// start starts everything, and waits until the releases are deployed.
func (l layout) start(t *testing.T, releases ...legacy) *world {
	t.Helper()
	t.Parallel()
	for _, program := range []string{"git", "kubectl"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("fluxd and the operator need %s on PATH", program)
		}
	}
	w := &world{t: t, dir: t.TempDir(), Server: kubetest.Start(t)}
	w.programs = peertest.New(t, w.Server)
	peertest.InstallCRDs(t, w.Server, "helm-operator")
	w.installFlux()
	w.InstallCRD(t, "helm.integrations.flux.weave.works", "v1alpha2", "FluxHelmRelease")
	w.InstallCRD(t, "flux.weave.works", "v1beta1", "HelmRelease")
	for _, name := range []string{"flux", "flux-system", "shop", "ops", "monitoring"} {
		w.must(w.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	w.serve()
	w.tiller = peertest.FreeAddress(t)
	_, tillerPort, _ := net.SplitHostPort(w.tiller)
	fluxV1 := deployment("flux", "flux", "fluxcd/flux:1.25.4", append(l.fluxdArgs, "--git-url="+w.gitURL(), "--git-path=cluster", "--git-poll-interval=2s",
		"--sync-interval=1m", "--sync-garbage-collection", "--registry-disable-scanning", "--registry-ecr-region=none", "--listen="+peertest.FreeAddress(t))...) +
		deployment("flux", "helm-operator", "fluxcd/helm-operator:1.4.4", "--enabled-helm-versions=v2,v3", "--tiller-ip=127.0.0.1",
			"--tiller-port="+tillerPort, "--update-chart-deps=false", "--listen="+peertest.FreeAddress(t))
	w.fillRepository(fluxV1, releases, l.arrange)
	artifacts := peertest.FreeAddress(t)
	flux := func(name string, args ...string) string {
		return w.flux.deployment(name, append(args, "--metrics-addr=0", "--health-addr="+peertest.FreeAddress(t))...)
	}
	w.create(deployment("kube-system", "tiller", "ghcr.io/helm/tiller:v2.17.0", append(l.tillerArgs, "-listen="+w.tiller, "-probe=false")...) + fluxV1 +
		flux("source-controller", "--storage-path=.", "--storage-addr="+artifacts, "--storage-adv-addr="+artifacts) +
		flux("helm-controller", "--requeue-dependency=1s") + flux("kustomize-controller", "--requeue-dependency=1s") + valuesSecret)
	w.runKubelet()
	w.addUsers()
	for _, r := range releases {
		w.awaitDeployed(r)
	}
	return w
}

func parse(tb testing.TB, documents string) (all []*unstructured.Unstructured) {
	tb.Helper()
	for document := range strings.SplitSeq(documents, "---\n") {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), &o.Object); err != nil {
			tb.Fatal(err)
		}
		if o.Object != nil {
			all = append(all, o)
		}
	}
	return all
}

func (w *world) create(documents string) {
	w.t.Helper()
	for _, o := range parse(w.t, documents) {
		o.SetAPIVersion(w.flux.served(o.GetAPIVersion(), o.GetKind()))
		w.must(w.Client.Create(w.t.Context(), o))
	}
}

// programs are what runs for a Deployment of that name.
var programs = map[string]string{
	"flux": "fluxd", "helm-operator": "helm-operator", "tiller": "tiller",
	"source-controller": "source-controller", "helm-controller": "helm-controller", "kustomize-controller": "kustomize-controller",
}

// pod is a running process. Like a real pod, it is gone only some time after its Deployment has no replicas.
type pod struct {
	object *corev1.Pod
	*peertest.Process
	ending bool
}

// noKubelet is the label of a Deployment that runKubelet leaves alone.
const noKubelet = "no-kubelet"

// runKubelet stands in for the Deployment controller and the kubelet.
func (w *world) runKubelet() {
	ctx, cancel := context.WithCancel(context.Background())
	pods := map[string]*pod{}
	var loop sync.WaitGroup
	loop.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if list, err := w.Clientset.AppsV1().Deployments("").List(ctx, metav1.ListOptions{LabelSelector: "!" + noKubelet}); err == nil {
				w.reconcile(ctx, list.Items, pods)
			}
		}
	})
	w.t.Cleanup(func() {
		cancel()
		loop.Wait()
		for _, p := range pods {
			p.Stop()
		}
	})
}

func (w *world) reconcile(ctx context.Context, deployments []appsv1.Deployment, pods map[string]*pod) {
	wanted := map[string]bool{}
	for _, d := range deployments {
		n := *d.Spec.Replicas
		if wanted[d.Name] = n > 0; n > 0 && programs[d.Name] != "" && pods[d.Name] == nil {
			if p := w.startPod(ctx, &d); p != nil {
				pods[d.Name] = p
			}
		}
		if d.Status.ObservedGeneration != d.Generation {
			d.Status = appsv1.DeploymentStatus{
				ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
				Conditions: []appsv1.DeploymentCondition{{Type: "Available", Status: "True"}, {Type: "Progressing", Status: "True", Reason: "NewReplicaSetAvailable"}},
			}
			_, _ = w.Clientset.AppsV1().Deployments(d.Namespace).UpdateStatus(ctx, &d, metav1.UpdateOptions{}) // The next round tries again.
		}
	}
	for name, p := range pods {
		select {
		case <-p.Ended:
			if client.IgnoreNotFound(w.Client.Delete(ctx, p.object)) == nil {
				delete(pods, name)
			}
		default:
			if !wanted[name] && !p.ending {
				p.ending = true
				_ = p.Signal(syscall.SIGTERM)
			}
		}
	}
}

func (w *world) startPod(ctx context.Context, d *appsv1.Deployment) *pod {
	p := &pod{}
	p.object = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: d.Name + "-", Namespace: d.Namespace, Labels: d.Spec.Template.Labels}, Spec: d.Spec.Template.Spec}
	if w.Client.Create(ctx, p.object) != nil {
		return nil
	}
	process, err := w.programs.Start(w.flux.adapt(w.programs.Command(programs[d.Name], d.Spec.Template.Spec.Containers[0].Args...)))
	if err != nil {
		w.t.Error(err)
		return nil
	}
	p.Process = process
	return p
}

// awaitOperator returns a function that waits until the operator has looked at a release once more.
func (w *world) awaitOperator(r legacy) func() {
	seen := len(w.programs.Log("helm-operator"))
	return func() {
		w.t.Helper()
		kubetest.Eventually(w.t, func() error {
			for line := range bytes.Lines(w.programs.Log("helm-operator")[seen:]) {
				if bytes.Contains(line, []byte("release="+r.helmName()+" ")) && (bytes.Contains(line, []byte("no changes")) || bytes.Contains(line, []byte("upgrade succeeded"))) {
					return nil
				}
			}
			return fmt.Errorf("the operator has not synced %s", r.name)
		})
	}
}
